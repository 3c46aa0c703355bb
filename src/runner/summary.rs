//! Reads test counts from the summaries that runners print.

use std::sync::LazyLock;

use regex::Regex;

use super::runners;
use crate::record::TestCounts;
use crate::text::pattern;

/// Finds counts such as `3 passed`.
pub(super) static NUMBER_FIRST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?<number>\d+) (?<word>[a-z]+)"));

/// Finds counts such as `pass 3`, `failures=3` and `Errors: 3`.
pub(super) static NUMBER_LAST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?<word>[A-Za-z]+)(?: |=|: )(?<number>\d+)"));

/// Adds up every runner's summary in `output`. It gives `None` where it recognises none: an
/// unknown runner's count is unknown, and not zero.
pub fn test_counts(output: &str) -> Option<TestCounts> {
    runners::ALL
        .iter()
        .filter_map(|runner| runner.read_summary(output))
        .reduce(add)
}

/// The words with which one runner's summary counts tests. Any other word's number is ignored.
pub(super) struct Words {
    pub passed: &'static [&'static str],
    pub failed: &'static [&'static str],
    pub skipped: &'static [&'static str],
    /// The words for all tests together, where the runner does not count those that passed.
    pub total: &'static [&'static str],
}

impl Words {
    /// Adds up the counts in the summary `lines`, or gives `None` if there is no such line.
    /// `form` is [`NUMBER_FIRST`] or [`NUMBER_LAST`], or has the same groups.
    pub fn count(
        &self,
        form: &Regex,
        lines: impl Iterator<Item = impl AsRef<str>>,
    ) -> Option<TestCounts> {
        let mut lines = lines.peekable();
        lines.peek()?;
        let mut counts = TestCounts::default();
        let mut total: u64 = 0;
        for line in lines {
            for found in form.captures_iter(line.as_ref()) {
                // A test can print any number, and sums of 32-bit ones cannot overflow.
                let number = u64::from(found["number"].parse::<u32>().unwrap_or(0));
                let word = &found["word"];
                if self.passed.contains(&word) {
                    counts.passed += number;
                } else if self.failed.contains(&word) {
                    counts.failed += number;
                } else if self.skipped.contains(&word) {
                    counts.skipped += number;
                } else if self.total.contains(&word) {
                    total += number;
                }
            }
        }
        counts.passed += total.saturating_sub(counts.failed + counts.skipped);
        Some(counts)
    }
}

/// The lines of `output` that `summary` matches.
pub(super) fn lines_matching<'a>(
    summary: &'a Regex,
    output: &'a str,
) -> impl Iterator<Item = &'a str> {
    output.lines().filter(move |line| summary.is_match(line))
}

fn add(left: TestCounts, right: TestCounts) -> TestCounts {
    TestCounts {
        passed: left.passed + right.passed,
        failed: left.failed + right.failed,
        skipped: left.skipped + right.skipped,
    }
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
            (
                " Test Files  1 failed (1)\n      Tests  1 failed | 2 passed (3)".into(),
                Some((2, 1, 0)),
            ),
            (
                "Ran 3 tests in 0.1s\n\nOK (expected failures=1)\n1 failed in 0.1s".into(),
                Some((2, 1, 1)),
            ),
            ("all 3 things are fine".into(), None),
        ];
        for (output, expected) in cases {
            assert_eq!(
                test_counts(&output).map(|c| (c.passed, c.failed, c.skipped)),
                expected,
                "{output}"
            );
        }
    }
}
