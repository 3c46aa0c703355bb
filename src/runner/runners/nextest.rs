//! cargo-nextest, whose printed output is read. Cargo's shim hooks it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::cargo;
use crate::error::Result;
use crate::runner::reporting::RunOutput;
use crate::runner::{Report, Runner, Status, TestId};
use crate::text::pattern;

pub struct Nextest;

impl Runner for Nextest {
    fn read_report(&self, run: &RunOutput, report: &mut Report) -> Result<()> {
        report.tests.extend(read_output(run.printed));
        Ok(())
    }
}

/// Reads lines such as `TRY 2 PASS [ 0.004s] (1/2) calc tests::halves`.
fn read_output(output: &str) -> Vec<(TestId, Status)> {
    static RESULT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^ +(?:TRY \d+ )?([A-Z-]+) \[[^\]]*\] +(?:\([^)]*\) +)?(\S+) (\S+)$")
    });
    // A test can be tried again, and its last result holds.
    let mut tests = BTreeMap::new();
    for found in output.lines().filter_map(|line| RESULT.captures(line)) {
        let (_, [word, binary, name]) = found.extract();
        let status = match word {
            "PASS" | "LEAK" | "FLAKY" => Status::Passed,
            "SKIP" => Status::Skipped,
            "SLOW" | "START" | "RETRY" | "TERMINATING" => continue,
            // A failure has many words, among them each signal's name.
            _ => Status::Failed,
        };
        tests.insert(cargo::test_id(binary, name), status);
    }
    tests.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runner::results::spelled;

    #[test]
    fn the_last_try_holds_and_a_signal_is_a_failure() {
        let retried = "  TRY 1 FAIL [   0.004s] calc t::a\n  TRY 2 PASS [   0.004s] (1/2) calc t::a\n     SIGSEGV [   0.1s] calc t::b\n";
        assert_eq!(
            spelled(read_output(retried)),
            ["calc::t::a Passed", "calc::t::b Failed"]
        );
    }
}
