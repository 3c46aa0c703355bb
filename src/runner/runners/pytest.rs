//! pytest, which a plugin of ours makes report each test.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::TestCounts;
use crate::runner::Runner;
use crate::runner::hooks::{Hook, Shim};
use crate::runner::runtimes::python::{self, PYTHON};
use crate::runner::summary::{NUMBER_FIRST, Words, lines_matching};
use crate::text::pattern;

pub struct Pytest;

impl Runner for Pytest {
    fn hooks(&self) -> Vec<Hook> {
        vec![
            Hook::Reporter {
                runtime: &PYTHON,
                trigger: "_pytest.config",
                script: include_str!("pytest_reporter.py"),
            },
            // The `pytest` program names its Python by path, and so passes Python's shim by.
            Hook::Shim(Shim {
                program: "pytest",
                script: python::SHIM,
            }),
        ]
    }

    /// Reads `=== 1 failed, 4 passed in 0.12s ===`.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        static SUMMARY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^=* ?((\d+ \w+(, )?)+ in [\d.]+s|no tests ran in )"));
        let words = Words {
            passed: &["passed", "xpassed"],
            failed: &["failed", "error", "errors"],
            skipped: &["skipped", "xfailed"],
            total: &[],
        };
        words.count(&NUMBER_FIRST, lines_matching(&SUMMARY, output))
    }

    fn no_tests_status(&self) -> Option<i32> {
        Some(5)
    }

    fn is_missing(&self, command: &str, output: &str) -> bool {
        python::lacks_tool("pytest", command, output)
    }

    fn noise(&self) -> &'static [&'static str] {
        &[r"^(\S+ )?[.sxXFE]+ +\[ *\d+%\]$"]
    }

    /// pytest marks the failing line with `>`, and its explanation with `E`.
    fn explain_failure<'a>(&self, lines: &[&'a str]) -> Option<Vec<&'a str>> {
        if !lines.iter().any(|line| line.starts_with("E  ")) {
            return None;
        }
        let marked = lines
            .iter()
            .copied()
            .filter_map(|line| line.strip_prefix("E  ").or(line.strip_prefix(">  ")))
            .map(str::trim)
            .filter(|line| !line.is_empty());
        Some(marked.collect())
    }
}
