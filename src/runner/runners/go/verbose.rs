//! Turns the output of `go test -v` back into what `go test` prints, with the skipped tests added.
//!
//! With `-v`, each test's log comes as it is written. Without it, only a failed test's log is shown,
//! under the line that names the failure.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{PACKAGE, TEST};
use crate::text::pattern;

/// The line that says which test the next lines belong to.
static TURN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^=== (?:RUN|PAUSE|CONT|NAME) +(\S*)$"));

static LOG: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ {4,}\S+\.go:\d+: "));

/// How the further lines of one message of a log start.
const LOG_INDENT: &str = "        ";

#[derive(Default)]
struct Transcript<'a> {
    kept: String,
    /// The lines of the package that is being read.
    lines: Vec<Line<'a>>,
    /// The logs of the tests that have not ended.
    logs: BTreeMap<&'a str, Vec<&'a str>>,
    running: Option<&'a str>,
    is_in_log: bool,
    has_passed: bool,
}

struct Line<'a> {
    text: &'a str,
    /// Whether a test printed it past its log. Go shows that only if the package fails.
    is_printed: bool,
}

pub fn undo(output: &str) -> String {
    let mut transcript = Transcript::default();
    for text in output.split_inclusive('\n') {
        transcript.read(text);
    }
    transcript.end_package(false);
    transcript.kept
}

impl<'a> Transcript<'a> {
    fn read(&mut self, text: &'a str) {
        let line = text.trim_end_matches('\n');
        let was_in_log = std::mem::take(&mut self.is_in_log);
        if let Some(found) = TURN.captures(line) {
            let (_, [name]) = found.extract();
            self.running = Some(name);
            self.has_passed = false;
        } else if let Some(name) = self.running
            && (LOG.is_match(line) || was_in_log && line.starts_with(LOG_INDENT))
        {
            self.logs.entry(name).or_default().push(text);
            self.is_in_log = true;
        } else if let Some(found) = TEST.captures(line) {
            let (_, [word, name, subtest]) = found.extract();
            let log = self.logs.remove(format!("{name}{subtest}").as_str());
            if word != "PASS" {
                self.keep([text]);
                self.keep(log.unwrap_or_default());
            }
            self.running = None;
        } else if PACKAGE.is_match(line) {
            self.end_package(self.has_passed && line.starts_with("ok"));
            self.kept += text;
        } else {
            self.has_passed |= line == "PASS";
            let is_printed = self.running.is_some() || self.has_passed;
            self.lines.push(Line { text, is_printed });
        }
    }

    fn keep(&mut self, texts: impl IntoIterator<Item = &'a str>) {
        self.lines.extend(texts.into_iter().map(|text| Line {
            text,
            is_printed: false,
        }));
    }

    fn end_package(&mut self, has_passed: bool) {
        for line in std::mem::take(&mut self.lines) {
            if !(has_passed && line.is_printed) {
                self.kept += line.text;
            }
        }
        // These are the logs of the tests that a crash or a timeout has ended.
        self.kept
            .extend(std::mem::take(&mut self.logs).into_values().flatten());
        self.running = None;
        self.has_passed = false;
    }
}
