//! Has the model write one more test, in the style of the project's own.

use std::ops::ControlFlow;

use minijinja::context;

use super::edit::{self, Draw, Source};
use super::locate::FileRanking;
use super::outline::{indent, is_blank, is_comment, mentions, starts_import};
use super::syntax::Parsed;
use super::{ANSWER_ROOM, Agent, Excerpt, about};
use crate::error::Result;
use crate::model::{Prompt, Watch};
use crate::record::Intent;
use crate::{paths, text};

/// Of the test that is shown as a pattern.
const SAMPLE_LINES: usize = 30;

/// It only ever adds lines, so the tests that exist stay as they are.
#[derive(Clone, PartialEq)]
pub struct NewTest {
    pub path: String,
    pub name: String,
    imports: Vec<String>,
    code: String,
}

impl NewTest {
    /// The first test in `reply`, with the imports before it.
    fn from_reply(path: &str, reply: &str) -> Option<Self> {
        let lines: Vec<_> = reply.lines().collect();
        let (name, place) =
            Parsed::new(path, reply)?.tests().into_iter().min_by_key(|(_, place)| place.start)?;
        let imports = lines.iter().take(place.start).filter(|line| super::outline::is_import(line));
        Some(Self {
            path: path.into(),
            name,
            imports: imports.map(|&line| line.into()).collect(),
            code: lines.get(place)?.join("\n"),
        })
    }

    /// The file with this test after its last one. `None` if that would not parse, or if the new
    /// test would take the place of a namesake.
    pub fn add_to(&self, file: &[u8]) -> Option<Vec<u8>> {
        let source = Source::decode(file)?;
        let tests = Parsed::new(&self.path, source.text())?.tests();
        let (_, last) = tests.iter().max_by_key(|(_, place)| place.end)?;
        let lines: Vec<_> = source.text().split_terminator('\n').collect();
        let is_taken =
            mentions(source.text(), &self.name) || tests.iter().any(|(name, _)| *name == self.name);
        let new = edit::insert(&lines, last.clone(), &self.code, &self.imports);
        let parsed = Parsed::new(&self.path, &new)?;
        let is_sound = !is_taken && parsed.error().is_none() && parsed.tests().len() == tests.len() + 1;
        source.encode(&new).ok().filter(|_| is_sound)
    }
}

/// The test file closest to the task, as its imports and the test most like the one wanted.
fn sample(survey: &FileRanking, files: &[String]) -> Result<Option<Excerpt>> {
    let is_same_language =
        |path: &&String| files.iter().any(|file| paths::language(file) == paths::language(path));
    // Rust keeps tests beside the code.
    let own = files.iter().filter(|path| path.ends_with(".rs"));
    for path in own.chain(survey.tests.iter().filter(is_same_language)) {
        let Some(source) = survey.repo.read(survey.commit, path)?.and_then(|bytes| Source::decode(&bytes))
        else {
            continue;
        };
        let lines: Vec<_> = source.text().lines().collect();
        let tests = Parsed::new(path, source.text()).map(|parsed| parsed.tests()).unwrap_or_default();
        let texts = tests
            .into_iter()
            .filter(|(_, place)| place.len() <= SAMPLE_LINES)
            .filter_map(|(_, place)| Some(lines.get(place)?.join("\n")));
        let wanted = survey.words.identifiers();
        if let Some(test) = texts.max_by_key(|text| wanted.iter().filter(|word| mentions(text, word)).count())
        {
            let imports: String = lines
                .iter()
                .filter(|line| starts_import(line))
                .take(12)
                .flat_map(|line| [line, "\n"])
                .collect();
            return Ok(Some(Excerpt {
                partial: true,
                ..Excerpt::new(path, format!("{imports}\n{test}").trim_start_matches('\n'))
            }));
        }
    }
    Ok(None)
}

/// The first lines of a test like `sample`, named after the request. Left to itself, a small model
/// writes the sample again.
fn header(sample: &Excerpt, survey: &FileRanking, request: &str) -> Option<String> {
    let (name, place) = Parsed::new(&sample.path, &sample.text)?.tests().pop()?;
    let lines: Vec<_> = sample.text.lines().skip(place.start).collect();
    let named = lines.iter().position(|line| line.contains(&name))?;
    let words: Vec<_> = survey.words.identifiers().into_iter().flat_map(text::words).take(5).collect();
    let capital = |word: &String| word[..1].to_uppercase() + &word[1..];
    let new = match sample.language {
        _ if words.is_empty() => return None,
        // Its parameters may come from a decorator.
        "python" => {
            let receiver = if lines[named].contains("(self") { "self" } else { "" };
            return Some(format!("{}def test_{}({receiver}):\n", indent(lines[named]), words.join("_")));
        }
        "rust" => format!("{}{}", if name.starts_with("test_") { "test_" } else { "" }, words.join("_")),
        "go" => format!("Test{}", words.iter().map(capital).collect::<String>()),
        "java" => format!("test{}", words.iter().map(capital).collect::<String>()),
        _ => serde_json::json!(text::shorten(request, 70)).to_string(),
    };
    let header = lines[..=named].join("\n").replacen(&name, &new, 1);
    header.ends_with('{').then(|| header + "\n")
}

impl Agent {
    /// Up to two tests of the intent, written before the code is. There are none where the task
    /// changes no behaviour, or is itself about tests.
    pub fn invent_tests(&mut self, survey: &FileRanking, intent: &Intent) -> Result<Vec<NewTest>> {
        if survey.words.is_about_tests()
            || survey.words.keeps_behaviour()
            || intent.files.iter().any(|path| paths::is_test(path))
        {
            return Ok(Vec::new());
        }
        let Some(sample) = sample(survey, &intent.files)? else { return Ok(Vec::new()) };
        let begun = header(&sample, survey, &intent.request)
            .filter(|_| self.model.borrow().continues())
            .unwrap_or_default();
        let (path, start) = (sample.path.clone(), begun.clone());
        // A second test, or anything else after the first, ends the reply.
        let watch = Watch::new(move |reply| {
            let code = format!("{start}{reply}");
            let (_, place) = Parsed::new(&path, &code)?.tests().into_iter().next()?;
            let has_moved_on = code.lines().skip(place.end).any(|line| !is_blank(line) && !is_comment(line));
            let is_whole = code
                .lines()
                .take(place.end)
                .map(|line| line.matches('(').count() as isize - line.matches(')').count() as isize)
                .sum::<isize>()
                == 0;
            (has_moved_on && is_whole || edit::repeats(reply, "")).then_some(reply.len())
        });
        let prompt = Prompt {
            opening: format!("{}{}\n{begun}", sample.fence, sample.language),
            stop: vec![format!("\n{}", sample.fence)],
            watch: Some(watch),
            ..self.prompt("test.md", context! { excerpts => self.shown, sample, ..about(intent) })?
        };
        if !self.fits(&prompt, ANSWER_ROOM)? {
            return Ok(Vec::new());
        }
        let drawn = |draw: Draw| {
            let mut generation = draw.apply(self.generation.clone());
            generation.max_new_tokens = generation.max_new_tokens.min(ANSWER_ROOM);
            Prompt { generation, ..prompt.clone() }
        };
        let mut tests = Vec::new();
        self.events.step(format!("Writing a test for {}", sample.path));
        let _ = self.ask_each([Draw::Greedy, Draw::Wide].map(drawn).into(), &mut |_, reply| {
            tests.extend(
                NewTest::from_reply(&sample.path, &format!("{begun}{}", reply.text))
                    .filter(|_| !reply.cut_off),
            );
            Ok(ControlFlow::Continue(()))
        })?;
        tests.dedup();
        Ok(tests)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added(path: &str, file: &str, reply: &str) -> Option<String> {
        String::from_utf8(NewTest::from_reply(path, reply)?.add_to(file.as_bytes())?).ok()
    }

    #[test]
    fn a_test_goes_after_the_last_one_at_its_depth_and_replaces_none() {
        let file = "import a\n\nclass T(Case):\n    def test_a(self):\n        pass\n\nmain()\n";
        let expected = "import a\nimport b\n\nclass T(Case):\n    def test_a(self):\n        pass\n\n    def test_b(self):\n        b\n\nmain()\n";
        assert_eq!(
            added("t.py", file, "import a\nimport b\ndef test_b(self):\n    b\nprint(1)\n").unwrap(),
            expected
        );
        assert_eq!(added("t.py", file, "def test_a(self):\n    pass\n"), None);
        let rust = "mod tests {\n    #[test]\n    fn a() {}\n}\n";
        assert_eq!(
            added("a.rs", rust, "#[test]\nfn b() {}\n").unwrap(),
            rust.replace("{}\n", "{}\n\n    #[test]\n    fn b() {}\n")
        );
    }
}
