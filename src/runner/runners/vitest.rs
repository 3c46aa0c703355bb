//! Vitest, which is asked for a JSON report in Jest's format.

use std::sync::LazyLock;

use regex::Regex;

use super::jest;
use crate::error::Result;
use crate::record::TestCounts;
use crate::runner::hooks::Hook;
use crate::runner::reporting::RunOutput;
use crate::runner::runtimes::node::NODE;
use crate::runner::summary::{NUMBER_FIRST, Words, lines_matching};
use crate::runner::{Report, Runner};
use crate::text::pattern;

pub struct Vitest;

impl Runner for Vitest {
    fn hooks(&self) -> Vec<Hook> {
        vec![Hook::Reporter {
            runtime: &NODE,
            trigger: "vitest",
            script: include_str!("vitest.cjs"),
        }]
    }

    fn read_report(&self, run: &RunOutput, report: &mut Report) -> Result<()> {
        for json in run.report_files(".vitest.json") {
            report.tests.extend(jest::read_json(&json, run.root));
        }
        Ok(())
    }

    /// Reads `Tests  1 failed | 2 passed (3)`.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        static SUMMARY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^\s*Tests +\d+ |^No test files found"));
        let words = Words {
            passed: &["passed"],
            failed: &["failed"],
            skipped: &["skipped", "todo"],
            total: &[],
        };
        words.count(&NUMBER_FIRST, lines_matching(&SUMMARY, output))
    }

    fn noise(&self) -> &'static [&'static str] {
        &[r"^\s*(Start at|Duration) "]
    }
}
