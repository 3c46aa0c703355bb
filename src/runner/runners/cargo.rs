//! `cargo test`, whose printed output is read, since its format for programs is unstable.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::error::Result;
use crate::record::TestCounts;
use crate::runner::hooks::{Hook, Shim};
use crate::runner::reporting::RunOutput;
use crate::runner::summary::{NUMBER_FIRST, Words};
use crate::runner::{Report, Runner, Status, TestId};
use crate::text::pattern;

pub struct Cargo;

impl Runner for Cargo {
    fn hooks(&self) -> Vec<Hook> {
        vec![Hook::Shim(Shim {
            program: "cargo",
            script: include_str!("cargo.sh"),
        })]
    }

    fn read_report(&self, run: &RunOutput, report: &mut Report) -> Result<()> {
        report.tests.extend(read_output(run.printed));
        Ok(())
    }

    /// Reads `test result: ok. 3 passed; 0 failed; 1 ignored`, which each test binary prints.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        let words = Words {
            passed: &["passed"],
            failed: &["failed"],
            skipped: &["ignored"],
            total: &[],
        };
        let lines = output
            .lines()
            .filter(|line| line.starts_with("test result: "));
        words.count(&NUMBER_FIRST, lines)
    }

    fn is_missing(&self, command: &str, output: &str) -> bool {
        command.starts_with("cargo ") && output.contains("no such command")
    }

    fn noise(&self) -> &'static [&'static str] {
        &[
            r"^\s*(Compiling|Checking|Finished|Running|Locking|Updating|Download(ing|ed)|Blocking) ",
            r"^test .* \.\.\. ok$",
            r"RUST_BACKTRACE|^stack backtrace:|^\s+\d+: \S*::",
        ]
    }

    fn failure_headings(&self) -> &'static [&'static str] {
        &[r"^error(\[E\d+\])?: ", "panicked at "]
    }
}

/// Names the test that Rust's harness calls `name`, in the test binary `binary`.
pub(super) fn test_id(binary: &str, name: &str) -> TestId {
    // A doctest's name ends in its line, which moves.
    if let Some((doctest, _)) = name.split_once(" (line ") {
        return TestId::new(binary, doctest.trim_end_matches(" -"), "", "");
    }
    let title = name.rsplit("::").next().unwrap_or(name);
    TestId::new(binary, name, title, "")
}

fn read_output(output: &str) -> Vec<(TestId, Status)> {
    static TEST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^test (.+?)(?: - should panic)? \.\.\. (\w*)"));
    let mut results = Vec::new();
    // The binary that is running, and its tests so far.
    let mut binary = "";
    let mut tests = BTreeMap::new();
    let mut in_failure_list = false;
    for line in output.lines() {
        if let Some(name) = binary_started_by(line) {
            binary = name;
            results.extend(std::mem::take(&mut tests));
        } else if !binary.is_empty()
            && let Some(found) = TEST.captures(line)
        {
            let (_, [name, word]) = found.extract();
            let status = status(name, word);
            let known = tests.entry(test_id(binary, name)).or_insert(status);
            *known = status.max(*known);
        } else if in_failure_list
            && let Some(name) = line.strip_prefix("    ")
            && let Some(status) = tests.get_mut(&test_id(binary, name))
        {
            *status = Status::Failed;
        }
        in_failure_list = line == "failures:" || (in_failure_list && line.starts_with("    "));
    }
    results.extend(tests);
    results
}

/// The name of the test binary, or of the crate with doctests, that `line` announces.
fn binary_started_by(line: &str) -> Option<&str> {
    // The binary's path stands in parentheses. With `-v`, its whole command stands in backticks.
    static START: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^ +(?:Running .*/([\w-]+)-[0-9a-f]{16}(?:\)?|(?: .*)?`)|Doc-tests (\S+))$")
    });
    let (_, [name]) = START.captures(line)?.extract();
    Some(name)
}

/// The status of the test whose line is `test NAME ... WORD`.
fn status(name: &str, word: &str) -> Status {
    match word {
        "FAILED" => Status::Failed,
        "ignored" => Status::Skipped,
        // This is a doctest marked `no_run`.
        _ if name.ends_with(" - compile") => Status::Skipped,
        // A test's own output can stand in place of the word. If it failed, it is listed again later.
        _ => Status::Passed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runner::results::spelled;

    #[test]
    fn a_verbose_run_names_its_binaries_too() {
        for command in [
            "/r/target/debug/deps/calc-0123456789abcdef",
            "/r/target/debug/deps/calc-0123456789abcdef --test-threads 1",
            "CARGO=/bin/cargo /r/target/debug/deps/calc-0123456789abcdef",
        ] {
            let output = format!("     Running `{command}`\ntest a ... ok\n");
            assert_eq!(spelled(read_output(&output)), ["calc::a Passed"]);
        }
    }

    #[test]
    fn cargo_names_tests_by_binary_and_doctests_without_their_line() {
        let output = "     Running unittests src/lib.rs (target/debug/deps/calc-0123456789abcdef)\n\
            test t::a ... ok\ntest t::b - should panic ... noise\ntest t::c ... ignored, slow\n\
            failures:\n    t::b\n\n   Doc-tests calc\ntest src/lib.rs - add (line 3) ... FAILED\n";
        let expected = [
            "calc::t::a Passed",
            "calc::t::b Failed",
            "calc::t::c Skipped",
            "calc::src/lib.rs - add Failed",
        ];
        assert_eq!(spelled(read_output(output)), expected);
    }
}
