//! RSpec, whose reporter a script of ours listens to.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::TestCounts;
use crate::runner::Runner;
use crate::runner::hooks::Hook;
use crate::runner::runtimes::ruby::{self, RUBY};
use crate::runner::summary::{NUMBER_FIRST, Words, lines_matching};
use crate::text::pattern;

pub struct Rspec;

impl Runner for Rspec {
    fn hooks(&self) -> Vec<Hook> {
        vec![Hook::Reporter {
            runtime: &RUBY,
            trigger: "RSpec::Core::Runner",
            script: include_str!("rspec.rb"),
        }]
    }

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

    fn is_missing(&self, command: &str, output: &str) -> bool {
        command.contains("spec") && ruby::lacks_gems(output)
    }

    fn noise(&self) -> &'static [&'static str] {
        &[
            r"^Finished in .*\(files took ",
            r"^Randomized with seed \d+$",
            // Our own script is in every backtrace.
            r"RSpec::Core::Runner\.rb:\d+",
        ]
    }

    fn failure_headings(&self) -> &'static [&'static str] {
        &["^Failures:$", "^An error occurred (while loading|in a)"]
    }
}
