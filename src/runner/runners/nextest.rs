//! cargo-nextest, whose printed output is read. Cargo's shim hooks it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::cargo;
use super::printed::PrintedResults;
use crate::error::Result;
use crate::runner::reporting::RunOutput;
use crate::runner::{Report, Runner, Status, TestId};
use crate::text::pattern;

/// A line such as `TRY 2 PASS [ 0.004s] (1/2) calc tests::halves`.
static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^ +(?:TRY \d+ )?([A-Z-]+) \[[^\]]*\] +(?:\([^)]*\) +)?(\S+) (\S+)$")
});

pub struct Nextest;

impl Runner for Nextest {
    fn ends_a_test(&self, line: &str) -> bool {
        read_result(line).is_some()
    }

    fn read_report(&self, run: &RunOutput, report: &mut Report) -> Result<()> {
        let results = read_output(run.printed);
        // A group is a crate's name, with `::` and a target's after it for all but the library.
        cargo::crates::add_usage(run, &results.groups(), &mut report.usage, |krate, group| {
            group.split("::").next() == Some(&krate.name)
        });
        results.add_to(report);
        Ok(())
    }
}

fn read_output(output: &str) -> PrintedResults {
    static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ +Starting \d+ tests? across "));
    // A run that was cancelled says `3/5 tests run`.
    static END: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ +Summary \[.*\] \d+ tests? run"));
    let starts = output.lines().filter(|line| START.is_match(line)).count();
    let ends = output.lines().filter(|line| END.is_match(line)).count();
    // A test can be tried again, and its last result holds.
    let tests: BTreeMap<_, _> = output.lines().filter_map(read_result).collect();
    PrintedResults {
        tests: tests.into_iter().collect(),
        has_started: starts > 0,
        is_cut_off: ends < starts,
    }
}

fn read_result(line: &str) -> Option<(TestId, Status)> {
    let (_, [word, binary, name]) = RESULT.captures(line)?.extract();
    let status = match word {
        "PASS" | "LEAK" | "FLAKY" => Status::Passed,
        "SKIP" => Status::Skipped,
        "SLOW" | "START" | "RETRY" | "TERMINATING" => return None,
        // A failure has many words, among them each signal's name.
        _ => Status::Failed,
    };
    Some((cargo::test_id(binary, name), status))
}

#[cfg(test)]
mod tests {
    use super::cargo::workspace::{OWN_BUILD, workspace};
    use super::*;
    use crate::runner::fixtures::{learning, only};
    use crate::runner::results::spelled;

    #[test]
    fn the_last_try_holds_and_a_signal_is_a_failure() {
        let retried = "  TRY 1 FAIL [   0.004s] calc t::a\n  TRY 2 PASS [   0.004s] (1/2) calc t::a\n     SIGSEGV [   0.1s] calc t::b\n";
        assert_eq!(
            spelled(read_output(retried).tests),
            ["calc::t::a Passed", "calc::t::b Failed"]
        );
    }

    #[test]
    #[ignore = "needs cargo-nextest"]
    fn only_the_selected_tests_run() {
        let project = workspace();
        let command = format!("{OWN_BUILD} cargo nextest run");
        let run = project.run(&command, &learning());
        assert_eq!(run.users("app/src/lib.rs", None), "my-app::");
        assert_eq!(
            run.users("calc/src/lib.rs", None),
            "calc:: calc::bin/calc:: my-app::"
        );

        let run = project.run(&command, &only(&[("my-app", "tests::runs")]));
        assert_eq!(run.results(), ["my-app::tests::runs Passed"]);

        let run = project.run(&command, &only(&[]));
        assert_eq!((run.status, run.results().len()), (Some(0), 0));
        assert!(run.report.has_started && !run.report.is_cut_off);
    }
}
