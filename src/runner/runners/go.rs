//! `go test`, whose verbose output is read. Its JSON would replace the output that people read.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::error::Result;
use crate::record::TestCounts;
use crate::runner::coverage::watched_file;
use crate::runner::hooks::{Hook, Shim};
use crate::runner::reporting::RunOutput;
use crate::runner::{Coverage, Report, RunOptions, Runner, Status, TestId};
use crate::text::pattern;

pub struct Go;

impl Runner for Go {
    fn hooks(&self) -> Vec<Hook> {
        vec![Hook::Shim(Shim {
            program: "go",
            script: include_str!("go.sh"),
        })]
    }

    fn read_report(&self, run: &RunOutput, report: &mut Report) -> Result<()> {
        report.tests.extend(read_output(run.printed));
        for profile in run.report_files(".cover") {
            read_coverage(&profile, run.options, &mut report.coverage);
        }
        Ok(())
    }

    fn remove_hook_output(&self, output: &mut String) {
        *output = output
            .split_inclusive('\n')
            .filter(|line| !is_progress(line))
            .collect();
    }

    /// Go gives no counts, and only says when a package has no test.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        if !output.contains("[no test files]") && !output.contains("[no tests to run]") {
            return None;
        }
        let ran_some = output
            .lines()
            .any(|line| line.starts_with("ok  \t") && !line.ends_with("[no tests to run]"));
        if ran_some {
            None
        } else {
            Some(TestCounts::default())
        }
    }

    fn failure_headings(&self) -> &'static [&'static str] {
        &[r"^\s*--- FAIL"]
    }
}

/// Whether Go prints `line` only because of the `-v` that the shim adds.
fn is_progress(line: &str) -> bool {
    [
        "=== RUN ",
        "=== PAUSE ",
        "=== CONT ",
        "=== NAME ",
        "--- PASS: ",
    ]
    .iter()
    .any(|mark| line.trim_start().starts_with(mark))
}

fn read_output(output: &str) -> Vec<(TestId, Status)> {
    static TEST: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?:^=== (RUN) +|--- (PASS|FAIL|SKIP): )([^\s/]+)(\S*)(?: \([\d.]+s\))?$")
    });
    static PACKAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(ok  |FAIL)\t(\S+)"));
    let mut results = Vec::new();
    // A package is named only after its tests, so they wait here.
    let mut tests = BTreeMap::new();
    let mut ends_with_pass = false;
    for line in output.lines() {
        if let Some(found) = TEST.captures(line) {
            let (_, [word, name, subtest]) = found.extract();
            let status = match word {
                "PASS" => Status::Passed,
                "SKIP" => Status::Skipped,
                // A test that starts and never ends has taken the process with it.
                _ => Status::Failed,
            };
            tests.insert((name, subtest), status);
            ends_with_pass = false;
        } else if let Some(found) = PACKAGE.captures(line) {
            let (_, [word, package]) = found.extract();
            if word == "FAIL" && !tests.values().any(|status| status.is_failure()) {
                results.push((TestId::of_group(package), Status::Broken));
            }
            // Where the package's own runner says PASS, a failure is one that a test printed.
            if word != "FAIL" && ends_with_pass {
                tests.retain(|_, status| !status.is_failure());
            }
            for ((name, subtest), status) in std::mem::take(&mut tests) {
                results.push((TestId::new(package, name, name, subtest), status));
            }
        } else if line == "PASS" {
            ends_with_pass = true;
        }
    }
    results
}

/// Reads a cover profile, whose rows are `file:line.column,line.column statements count`.
fn read_coverage(profile: &str, options: &RunOptions, coverage: &mut Coverage) {
    for (name, block) in profile.lines().filter_map(|row| row.rsplit_once(':')) {
        let numbers: Vec<usize> = block.split(['.', ',', ' ']).flat_map(str::parse).collect();
        if let [first, _, last, _, _, count] = numbers[..]
            && let Some((path, watched)) = watched_file(name, options)
        {
            let lines = watched
                .iter()
                .copied()
                .filter(|line| (first..=last).contains(line));
            coverage.add(path, lines, count > 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runner::results::spelled;

    #[test]
    fn go_keeps_a_failure_that_the_exit_status_hides_and_drops_one_that_a_test_printed() {
        let run = "=== RUN   TestA\n=== RUN   TestA/x\n--- FAIL: TestA (0.00s)\n    --- SKIP: TestA/x (0.00s)\n";
        assert_eq!(
            spelled(read_output(&format!("{run}FAIL\nok  \tm\t0.1s\n"))),
            ["m::TestA Failed", "m::TestA/x Skipped"]
        );
        assert_eq!(
            spelled(read_output(&format!("{run}PASS\nok  \tm\t0.1s\n"))),
            ["m::TestA/x Skipped"]
        );
        assert_eq!(
            spelled(read_output("FAIL\tm [build failed]\n")),
            ["m Broken"]
        );
    }
}
