//! Mocha, whose runner's events a script of ours listens to.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::TestCounts;
use crate::runner::Runner;
use crate::runner::hooks::Hook;
use crate::runner::runtimes::node::NODE;
use crate::runner::summary::{NUMBER_FIRST, Words, lines_matching};
use crate::text::pattern;

pub struct Mocha;

impl Runner for Mocha {
    fn hooks(&self) -> Vec<Hook> {
        vec![Hook::Reporter {
            runtime: &NODE,
            trigger: "mocha",
            script: include_str!("mocha.cjs"),
        }]
    }

    /// Reads `4 passing (9ms)`, and the lines like it for the other statuses.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        static SUMMARY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^\s*\d+ (passing|failing|pending)\b"));
        let words = Words {
            passed: &["passing"],
            failed: &["failing"],
            skipped: &["pending"],
            total: &[],
        };
        words.count(&NUMBER_FIRST, lines_matching(&SUMMARY, output))
    }

    fn noise(&self) -> &'static [&'static str] {
        &[r"^\s*✔ "]
    }
}
