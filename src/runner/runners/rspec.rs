//! RSpec, of which only the summary is read.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::TestCounts;
use crate::runner::Runner;
use crate::runner::summary::{NUMBER_FIRST, Words, lines_matching};
use crate::text::pattern;

pub struct Rspec;

impl Runner for Rspec {
    /// Reads `3 examples, 1 failure, 1 pending, 1 error occurred outside of examples`.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        static SUMMARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\d+ examples?, \d+ failure"));
        let words = Words {
            passed: &[],
            failed: &["failure", "failures", "error", "errors"],
            skipped: &["pending"],
            total: &["example", "examples"],
        };
        words.count(&NUMBER_FIRST, lines_matching(&SUMMARY, output))
    }
}
