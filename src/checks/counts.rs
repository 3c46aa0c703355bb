//! Reads test counts from the summaries that common runners print.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::record::TestCounts;
use crate::text::pattern;

/// `None` where no summary is recognised: an unknown runner's count is unknown, not zero.
pub fn parse(output: &str) -> Option<TestCounts> {
    // Cargo, pytest, Jest, Vitest and Mocha put the number first.
    static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^test result: |^=* ?(\d+ \w+(, )?)+ in [\d.]+s|^\s*Tests:? +\d+ |^\s*\d+ (passing|failing|pending)\b",
            r"|^=* ?no tests ran in |^No tests found|^No test files found"
        ))
    });
    static NUMBER_FIRST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?<number>\d+) (?<word>[a-z]+)"));
    // Node's runner and unittest's verdict put it last.
    static NUMBER_LAST_LINE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[#ℹ] (pass|fail|skipped|todo) \d+$|^(OK|FAILED) \(.*=.*\)$"));
    static NUMBER_LAST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?<word>[a-z]+)[ =](?<number>\d+)"));
    static UNITTEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^Ran (\d+) tests? in "));

    // Minitest, RSpec and PHPUnit give the total, and those that did not pass.
    static TOTAL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(\d+) (?:runs, \d+ assertions|examples?), \d+ failures?|^OK \((\d+) tests?,|^Tests: (\d+), Assertions: ",
        )
    });
    static NOT_PASSED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:(\d+) (?:failure|error)|(?:Failures|Errors): (\d+))|(?:(\d+) (?:skip|pending)|(?:Skipped|Incomplete): (\d+))",
        )
    });

    let mut counts = None;
    let mut ran = 0u64;
    for line in output.lines() {
        if let Some(found) = UNITTEST.captures(line) {
            ran = ran.saturating_add(found[1].parse().unwrap_or(0));
            counts.get_or_insert_default();
        }
        if let Some(total) = TOTAL.captures(line) {
            let number = |found: &Captures, groups: RangeInclusive<usize>| {
                u64::from(
                    groups
                        .filter_map(|at| found.get(at)?.as_str().parse::<u32>().ok())
                        .next()
                        .unwrap_or(0),
                )
            };
            let counts: &mut TestCounts = counts.get_or_insert_default();
            ran += number(&total, 1..=3);
            for found in NOT_PASSED.captures_iter(line) {
                counts.failed += number(&found, 1..=2);
                counts.skipped += number(&found, 3..=4);
            }
            continue;
        }
        let numbers = match (SUMMARY.is_match(line), NUMBER_LAST_LINE.is_match(line)) {
            (true, _) => &NUMBER_FIRST,
            (_, true) => &NUMBER_LAST,
            _ => continue,
        };
        let counts: &mut TestCounts = counts.get_or_insert_default();
        for found in numbers.captures_iter(&line.replace("expected failures", "todo")) {
            let count = match &found["word"] {
                "passed" | "passing" | "pass" | "xpassed" => &mut counts.passed,
                "failed" | "failing" | "fail" | "failures" | "error" | "errors" => {
                    &mut counts.failed
                }
                "skipped" | "ignored" | "pending" | "todo" | "xfailed" => &mut counts.skipped,
                _ => continue,
            };
            *count += u64::from(found["number"].parse::<u32>().unwrap_or(0));
        }
    }
    // Go gives no counts, and only says when a package has no test.
    let go_ran = || {
        output
            .lines()
            .any(|line| line.starts_with("ok  \t") && !line.ends_with("[no tests to run]"))
    };
    if counts.is_none()
        && (output.contains("[no test files]") || output.contains("[no tests to run]"))
        && !go_ran()
    {
        return Some(TestCounts::default());
    }
    counts.map(|c| TestCounts {
        passed: c
            .passed
            .saturating_add(ran.saturating_sub(c.failed + c.skipped)),
        ..c
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runner_is_read_and_an_unknown_one_is_unknown() {
        let cargo = "test result: ok. 3 passed; 0 failed; 1 ignored; 0 measured; 7 filtered out; finished in 0.00s\n";
        let cases = [
            (cargo.repeat(2), Some((6, 0, 2))),
            (
                "===== 1 failed, 4 passed, 2 skipped in 0.12s =====".into(),
                Some((4, 1, 2)),
            ),
            ("76 passed, 1 warning in 1.50s".into(), Some((76, 0, 0))),
            ("no tests ran in 0.01s".into(), Some((0, 0, 0))),
            (
                "Ran 5 tests in 0.001s\n\nFAILED (failures=1, skipped=2)".into(),
                Some((2, 1, 2)),
            ),
            ("Ran 0 tests in 0.000s\n\nOK".into(), Some((0, 0, 0))),
            (
                "Test Suites: 9 passed, 9 total\nTests:       1 skipped, 2 passed, 3 total".into(),
                Some((2, 0, 1)),
            ),
            (
                "No tests found, exiting with code 0".into(),
                Some((0, 0, 0)),
            ),
            (
                "# tests 3\n# pass 2\n# fail 1\n# skipped 0".into(),
                Some((2, 1, 0)),
            ),
            ("  4 passing (9ms)\n  1 pending".into(), Some((4, 0, 1))),
            ("?   \texample\t[no test files]".into(), Some((0, 0, 0))),
            ("?   \ta\t[no test files]\nok  \tb\t0.002s".into(), None),
            ("OK (68 tests, 74 assertions)".into(), Some((68, 0, 0))),
            (
                "Tests: 6, Assertions: 9, Errors: 1, Failures: 1, Skipped: 1.".into(),
                Some((3, 2, 1)),
            ),
            (
                "5 runs, 9 assertions, 1 failures, 0 errors, 2 skips".into(),
                Some((2, 1, 2)),
            ),
            ("3 examples, 0 failures, 1 pending".into(), Some((2, 0, 1))),
            ("all 3 things are fine".into(), None),
        ];
        for (output, expected) in cases {
            assert_eq!(
                parse(&output).map(|c| (c.passed, c.failed, c.skipped)),
                expected,
                "{output}"
            );
        }
    }
}
