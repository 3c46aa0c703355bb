//! Minitest, of which only the summary is read.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::TestCounts;
use crate::runner::Runner;
use crate::runner::summary::{NUMBER_FIRST, Words, lines_matching};
use crate::text::pattern;

pub struct Minitest;

impl Runner for Minitest {
    /// Reads `5 runs, 9 assertions, 1 failures, 0 errors, 2 skips`.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        static SUMMARY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^\d+ runs, \d+ assertions, \d+ failure"));
        let words = Words {
            passed: &[],
            failed: &["failures", "errors"],
            skipped: &["skips"],
            total: &["runs"],
        };
        words.count(&NUMBER_FIRST, lines_matching(&SUMMARY, output))
    }
}
