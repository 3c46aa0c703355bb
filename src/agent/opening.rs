//! What the model is shown before it asks: the likeliest files and functions, and the failing tests.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::browse::{Browser, excerpt};
use crate::code::{FileRanking, Mentions, relevant_definitions};
use crate::error::Result;
use crate::lang::Parsed;
use crate::record::Intent;
use crate::verify::FailingCheck;
use crate::{lang, runner, text};

/// How many files of code, of tests and of other kinds are named.
const NAMED_CODE: usize = 6;
const NAMED_TESTS: usize = 3;
const NAMED_OTHERS: usize = 3;

/// No file that is shown whole may take more than one in so many parts of the room.
const FILE_SHARE: usize = 4;

/// The most functions that are pointed to in files too long to be shown whole.
const MOST_FUNCTIONS: usize = 20;

/// The most searches for names that the request writes as code.
const MOST_SEARCHES: usize = 4;

/// The most failing examples, and the most failing tests, that are shown.
const MOST_TESTS: usize = 2;

/// The most places in a check's output that are looked up. A long run of failures names the same few
/// tests over and over.
const MOST_PLACES: usize = 20;

/// The paths of the files that may matter to a request, the likeliest of each kind first.
#[derive(Default)]
struct LikelyFiles {
    code: Vec<String>,
    tests: Vec<String>,
    others: Vec<String>,
    /// Whether the repository has so few files that these are all of them.
    is_everything: bool,
}

impl LikelyFiles {
    fn new(FileRanking(ranked): FileRanking) -> Self {
        let mut likely = Self {
            is_everything: ranked.len() <= NAMED_CODE + NAMED_TESTS + NAMED_OTHERS,
            ..Self::default()
        };
        for file in ranked {
            let (group, most) = if lang::is_test(&file.path) {
                (&mut likely.tests, NAMED_TESTS)
            } else if file.is_named || lang::is_program(&file.path) {
                (&mut likely.code, NAMED_CODE)
            } else {
                (&mut likely.others, NAMED_OTHERS)
            };
            if likely.is_everything || file.score > 0.0 && group.len() < most {
                group.push(file.path);
            }
        }
        likely
    }
}

/// The paragraphs of the opening message so far.
struct Opening {
    parts: Vec<String>,
    /// How many more bytes it may have.
    room: usize,
}

impl Opening {
    /// Adds `text` if it has at most `most` bytes. Returns whether it did.
    fn add_within(&mut self, text: String, most: usize) -> bool {
        let fits = text.len() <= most;
        if fits {
            self.room = self.room.saturating_sub(text.len());
            self.parts.push(text);
        }
        fits
    }
}

/// A check's output in about `room` bytes: all of it, or else its telling lines and its end.
fn shortened_output(output: &str, room: usize) -> String {
    let whole = runner::strip_noise(output);
    if whole.len() <= room {
        return whole;
    }
    let end = &whole[whole.ceil_char_boundary(whole.len() - room / 2)..];
    // The cut may fall in the middle of a line, so the first one is left out.
    let last_lines = end.split_once('\n').map_or(end, |(_, lines)| lines);
    format!("{}\n[…]\n{last_lines}", runner::useful_lines(output))
}

impl Browser<'_> {
    /// The ranked files, and as much of their code as one tool's answer may have.
    pub fn likely_code(&self, words: &Mentions) -> Result<String> {
        let likely = LikelyFiles::new(FileRanking::new(self.repo, self.tree, words)?);
        let mut opening = Opening {
            parts: Vec::new(),
            room: self.room,
        };
        let names = [&likely.code[..], &likely.tests, &likely.others].concat();
        if !names.is_empty() {
            opening
                .parts
                .push(format!("Files that may matter: {}", names.join(", ")));
        }
        if !likely.is_everything {
            self.add_places(words, &mut opening)?;
        }
        self.add_code(&likely, words, &mut opening);
        Ok(opening.parts.join("\n\n"))
    }

    /// Adds where the names appear that the request writes as code.
    fn add_places(&self, words: &Mentions, opening: &mut Opening) -> Result<()> {
        let names = words
            .identifiers()
            .into_iter()
            .filter(|name| words.stresses(name));
        for name in names.take(MOST_SEARCHES) {
            if let Some(places) = self.places_of(name)? {
                opening.add_within(places, opening.room / 2);
            }
        }
        Ok(())
    }

    /// Adds the likeliest files whole while they fit, and then the likeliest functions of the rest.
    /// Most guesses are wrong, so a function that is only a guess gets a line, and not its code.
    fn add_code(&self, likely: &LikelyFiles, words: &Mentions, opening: &mut Opening) {
        let mut sources = Vec::new();
        for path in &likely.code {
            // These files are only a guess, so one that cannot be read as text is passed over.
            if let Ok(source) = self.source(path) {
                sources.push((path.as_str(), source));
            }
        }
        let mut files: Vec<(&str, Vec<&str>)> = sources
            .iter()
            .map(|(path, source)| (*path, source.text().lines().collect()))
            .collect();

        // A file is shown whole if that leaves room for the others, or if there are none to speak of.
        let share = if likely.is_everything {
            self.room
        } else {
            self.room / FILE_SHARE
        };
        while let Some((path, lines)) = files.first()
            && opening.add_within(
                excerpt(path, lines, 0..lines.len()),
                share.min(opening.room),
            )
        {
            files.remove(0);
        }

        let functions = relevant_definitions(&files, words).into_iter();
        let clues = words.clue_names();
        let mut pointers = String::new();
        for (rank, (file, name, function)) in functions.take(MOST_FUNCTIONS).enumerate() {
            let (path, lines) = &files[file];
            let is_named = words.stresses(&function.name) || clues.contains(&&*function.name);
            // The likeliest would be the first thing to be read anyway, so it may run over.
            let most = if rank == 0 {
                opening.room + self.room / 2
            } else {
                opening.room / 2
            };
            if (rank == 0 || is_named)
                && opening.add_within(excerpt(path, lines, function.lines.clone()), most)
            {
                continue;
            }
            let first = function.lines.start + 1;
            let pointer = format!("\n{path} {first}-{} {name}", function.lines.end);
            if pointers.len() + pointer.len() <= self.room / FILE_SHARE {
                pointers += &pointer;
            }
        }
        if !pointers.is_empty() {
            let heading = "Functions that may matter, with their lines:";
            opening.parts.push(format!("{heading}{pointers}"));
        }
    }

    /// What the checks say, with the source of the first tests that they name.
    pub fn failures(&self, intent: &Intent, failing: &[FailingCheck]) -> String {
        let (examples, others): (Vec<_>, Vec<_>) = failing
            .iter()
            .partition(|failure| intent.example(&failure.check).is_some());
        let room = self.room / 2 / others.len().max(1);
        let mut parts = Vec::new();
        for failure in examples.iter().take(MOST_TESTS).chain(&others) {
            parts.push(failure.describe(intent, |output: &str| shortened_output(output, room)));
        }
        let tests = others
            .iter()
            .flat_map(|failure| self.tests_named_in(&failure.output));
        for test in tests.take(MOST_TESTS) {
            parts.push(text::abridge(&test, self.room / 3).into());
        }
        parts.join("\n\n")
    }

    /// The source of each test that `output` points to, once.
    fn tests_named_in(&self, output: &str) -> Vec<String> {
        // The forms are `path:12`, `path", line 12` and `path::Class::name`.
        static PLACE: LazyLock<Regex> = LazyLock::new(|| {
            text::pattern(
                r#"(?<path>[\w@./-]+\.\w+)(?:(?::|", line )(?<line>\d+)|(?:::\w+)*::(?<name>\w+))"#,
            )
        });
        let places = PLACE
            .captures_iter(output)
            .filter(|place| lang::is_test(&place["path"]));
        let mut tests = Vec::new();
        for place in places.take(MOST_PLACES) {
            if let Some(test) = self.test_at(&place)
                && !tests.contains(&test)
            {
                tests.push(test);
            }
        }
        tests
    }

    /// The source of the test at a `place`, which has a `path` and either a `line` or a `name`.
    fn test_at(&self, place: &Captures) -> Option<String> {
        let path = place["path"]
            .trim_start_matches('/')
            .trim_start_matches("./");
        let name = place.name("name").map(|name| name.as_str());
        let index = place
            .name("line")
            .and_then(|line| line.as_str().parse::<usize>().ok()?.checked_sub(1));
        let source = self.source(path).ok()?;
        let tests = Parsed::new(path, source.text())?.tests();
        let (_, range) = tests.into_iter().find(|(own, range)| {
            Some(own.as_str()) == name || index.is_some_and(|index| range.contains(&index))
        })?;
        let lines: Vec<_> = source.text().lines().collect();
        Some(excerpt(path, &lines, range))
    }
}
