//! Python's unittest, which Django's runner is built on too.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::TestCounts;
use crate::runner::Runner;
use crate::runner::hooks::Hook;
use crate::runner::runtimes::python::PYTHON;
use crate::runner::summary::{NUMBER_LAST, Words, lines_matching};
use crate::text::pattern;

/// A longer line in a traceback is data, and would crowd the error out.
const MAX_CODE_BYTES: usize = 300;

pub struct Unittest;

impl Runner for Unittest {
    fn hooks(&self) -> Vec<Hook> {
        vec![Hook::Reporter {
            runtime: &PYTHON,
            trigger: "unittest.result",
            script: include_str!("unittest_reporter.py"),
        }]
    }

    /// Reads `Ran 5 tests in 0.1s`, and the `FAILED (failures=1, skipped=2)` after it.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        static SUMMARY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^Ran \d+ tests? in |^(OK|FAILED) \(.*=.*\)$"));
        let words = Words {
            passed: &[],
            failed: &["failures", "errors"],
            skipped: &["skipped"],
            total: &["Ran"],
        };
        let lines = lines_matching(&SUMMARY, output)
            .map(|line| line.replace("expected failures", "skipped"));
        words.count(&NUMBER_LAST, lines)
    }

    fn no_tests_status(&self) -> Option<i32> {
        Some(5)
    }

    /// Picks the last two lines of code in the first traceback, and the exception that ends it.
    fn explain_failure<'a>(&self, lines: &[&'a str]) -> Option<Vec<&'a str>> {
        let heading = lines
            .iter()
            .position(|line| line.starts_with("Traceback (most recent"))?;
        let traceback = &lines[heading + 1..];
        let frame_lines = traceback
            .iter()
            .take_while(|line| line.starts_with(' '))
            .count();
        let (frames, rest) = traceback.split_at(frame_lines);
        let code: Vec<&str> = frames
            .iter()
            .copied()
            .filter(|line| !line.starts_with("  File ") && line.len() < MAX_CODE_BYTES)
            .map(str::trim)
            .collect();
        let mut explanation = code[code.len().saturating_sub(2)..].to_vec();
        explanation.extend(rest.first().copied());
        Some(explanation)
    }
}
