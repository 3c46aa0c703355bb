//! Minitest, which Rails' runner is built on too. A script of ours listens to its reporter.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::TestCounts;
use crate::runner::Runner;
use crate::runner::hooks::Hook;
use crate::runner::runtimes::ruby::{self, RUBY};
use crate::runner::summary::{NUMBER_FIRST, Words, lines_matching};
use crate::text::pattern;

pub struct Minitest;

impl Runner for Minitest {
    fn hooks(&self) -> Vec<Hook> {
        vec![Hook::Reporter {
            runtime: &RUBY,
            trigger: "Minitest::CompositeReporter",
            script: include_str!("minitest.rb"),
        }]
    }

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

    fn is_missing(&self, command: &str, output: &str) -> bool {
        command.contains("test") && ruby::lacks_gems(output)
    }

    fn noise(&self) -> &'static [&'static str] {
        &[
            r"^Run options: .*--seed \d+",
            r"^# Running:$",
            r"^Finished in .* runs/s",
        ]
    }

    fn failure_headings(&self) -> &'static [&'static str] {
        &[r"^\s*(\d+\) )?(Failure|Error):$"]
    }
}
