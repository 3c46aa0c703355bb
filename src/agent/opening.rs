//! What the model is shown before it asks: the likeliest files and functions, and the failing tests.

use std::sync::LazyLock;

use regex::Regex;

use super::browse::{Browser, excerpt};
use crate::code::{FileRanking, Mentions, Parsed, Source, relevant_definitions};
use crate::error::Result;
use crate::record::Intent;
use crate::verify::FailingCheck;
use crate::{audit, checks, paths, text};

/// How many files are named: of code, of tests, and others.
const NAMED: [usize; 3] = [6, 3, 3];
/// How many files of code are looked into.
const OPENED: usize = 4;
const MOST_FUNCTIONS: usize = 6;
/// For the names that the request writes as code.
const MOST_SEARCHES: usize = 4;
const MOST_TESTS: usize = 2;

impl Browser<'_> {
    /// The ranked files, and as much of their code as one tool's answer may have.
    pub fn likely_code(&self, words: &Mentions) -> Result<String> {
        let FileRanking(ranked) = FileRanking::new(self.repo, self.tree, words)?;
        let is_small = ranked.len() <= NAMED.iter().sum();
        let mut groups: [Vec<&str>; 3] = Default::default();
        for file in ranked.iter().filter(|file| is_small || file.score > 0.0) {
            let is_code = file.is_named || paths::program_language(&file.path).is_some();
            let group = if paths::is_test(&file.path) {
                1
            } else if is_code {
                0
            } else {
                2
            };
            if is_small || groups[group].len() < NAMED[group] {
                groups[group].push(&file.path);
            }
        }
        let names = groups.concat().join(", ");
        let mut parts =
            Vec::from_iter((!names.is_empty()).then(|| format!("Files that may matter: {names}")));

        let mut room = self.room;
        for name in words
            .identifiers()
            .into_iter()
            .filter(|name| !is_small && words.stresses(name))
            .take(MOST_SEARCHES)
        {
            if let Some(places) = self
                .places_of(name)?
                .filter(|places| places.len() <= room / 2)
            {
                room -= places.len();
                parts.push(places);
            }
        }

        let open = |path: &&str| Some((path.to_string(), self.source(path).ok()?));
        let sources: Vec<(String, Source)> =
            groups[0].iter().take(OPENED).filter_map(open).collect();
        let mut files: Vec<_> = sources
            .iter()
            .map(|(path, source)| (path.as_str(), source.text().lines().collect::<Vec<_>>()))
            .collect();
        let mut show = |text: String, extra: usize| {
            let fits = text.len() <= room + extra;
            if fits {
                room = room.saturating_sub(text.len());
                parts.push(text);
            }
            fits
        };
        // A file is shown whole if that leaves room for the others, or if there are none to speak of.
        let most = if is_small {
            self.room
        } else {
            self.room / OPENED
        };
        let whole = |(path, lines): &(&str, Vec<&str>)| {
            Some(excerpt(path, lines, 0..lines.len())).filter(|text| text.len() <= most)
        };
        while files
            .first()
            .and_then(whole)
            .is_some_and(|text| show(text, 0))
        {
            files.remove(0);
        }
        for (rank, (file, _, function)) in relevant_definitions(&files, words)
            .into_iter()
            .take(MOST_FUNCTIONS)
            .enumerate()
        {
            // The likeliest would be the first thing to be read anyway.
            show(
                excerpt(files[file].0, &files[file].1, function.lines),
                if rank == 0 { self.room / 2 } else { 0 },
            );
        }
        Ok(parts.join("\n\n"))
    }

    /// What the checks say, with the source of the first tests that they name.
    pub fn failures(&self, intent: &Intent, failing: &[FailingCheck]) -> String {
        let (examples, others): (Vec<_>, Vec<_>) = failing
            .iter()
            .partition(|f| intent.example(&f.check).is_some());
        let room = self.room / 2 / others.len().max(1);
        let shorten = |output: &str| match checks::strip_noise(output) {
            whole if whole.len() <= room => whole,
            whole => {
                let end = &whole[whole.ceil_char_boundary(whole.len() - room / 2)..];
                let end = end.split_once('\n').map_or(end, |(_, lines)| lines);
                format!("{}\n[…]\n{end}", checks::useful_lines(output))
            }
        };
        let shown = examples.iter().take(MOST_TESTS).chain(&others);
        let mut parts: Vec<_> = shown
            .map(|failure| failure.describe(intent, shorten))
            .collect();
        let tests = others
            .iter()
            .flat_map(|failure| self.tests_named_in(&failure.run.output));
        for test in tests.take(MOST_TESTS) {
            parts.push(text::abridge(&test, self.room / 3).into());
        }
        parts.join("\n\n")
    }

    fn tests_named_in(&self, output: &str) -> Vec<String> {
        static PLACE: LazyLock<Regex> = LazyLock::new(|| {
            text::pattern(
                r#"(?<path>[\w@./-]+\.\w+)(?:(?::|", line )(?<line>\d+)|(?:::\w+)*::(?<name>\w+))"#,
            )
        });
        // A long run of failures names the same few tests over and over.
        const MOST_PLACES: usize = 20;
        let mut tests = Vec::new();
        for place in PLACE
            .captures_iter(output)
            .filter(|place| paths::is_test(&place["path"]))
            .take(MOST_PLACES)
        {
            let path = place["path"]
                .trim_start_matches('/')
                .trim_start_matches("./");
            let Ok(source) = self.source(path) else {
                continue;
            };
            let line = place
                .name("line")
                .and_then(|line| line.as_str().parse::<usize>().ok()?.checked_sub(1));
            let mut all = Parsed::new(path, source.text())
                .map(|parsed| parsed.tests())
                .unwrap_or_default()
                .into_iter();
            let name = place.name("name").map(|name| name.as_str());
            let test = all.find(|(own, lines)| {
                Some(own.as_str()) == name || line.is_some_and(|at| lines.contains(&at))
            });
            let test = test
                .map(|(_, range)| excerpt(path, &source.text().lines().collect::<Vec<_>>(), range));
            tests.extend(test.filter(|test| !tests.contains(test)));
        }
        tests
    }

    /// The task's change so far. Empty if there is none.
    pub fn change_since(&self, base: crate::git::Oid) -> Result<String> {
        let mut diff = String::new();
        for change in audit::code_changes(self.repo, base, self.tree)? {
            diff += &format!(
                "--- {}\n{}",
                change.path,
                self.repo.patch(&change)?.unwrap_or_default()
            );
        }
        let shown = || {
            format!(
                "The change so far:\n{}",
                text::fenced("diff", &text::abridge(&diff, self.room))
            )
        };
        Ok((!diff.is_empty()).then(shown).unwrap_or_default())
    }
}
