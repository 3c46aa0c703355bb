//! PHPUnit, of which only the summary is read. Its tests are named if it writes JUnit XML.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::TestCounts;
use crate::runner::Runner;
use crate::runner::summary::{NUMBER_LAST, Words, lines_matching};
use crate::text::pattern;

pub struct PhpUnit;

impl Runner for PhpUnit {
    /// Reads `OK (6 tests, 9 assertions)` and `Tests: 6, Assertions: 9, Failures: 1.`
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        static SUMMARY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^OK \(\d+ tests?,|^Tests: \d+, Assertions: "));
        let words = Words {
            passed: &[],
            failed: &["Failures", "Errors"],
            skipped: &["Skipped", "Incomplete"],
            total: &["Tests"],
        };
        // The first form is rewritten to start as the second does.
        let lines = lines_matching(&SUMMARY, output).map(|line| line.replace("OK (", "Tests: "));
        words.count(&NUMBER_LAST, lines)
    }
}
