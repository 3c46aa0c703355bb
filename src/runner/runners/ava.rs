//! ava, whose run's events a script of ours listens to.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::TestCounts;
use crate::runner::Runner;
use crate::runner::hooks::Hook;
use crate::runner::runtimes::node::NODE;
use crate::runner::summary::{NUMBER_FIRST, Words};
use crate::text::pattern;

pub struct Ava;

impl Runner for Ava {
    fn hooks(&self) -> Vec<Hook> {
        vec![Hook::Reporter {
            runtime: &NODE,
            trigger: "ava",
            script: include_str!("ava.cjs"),
        }]
    }

    /// Reads `2 tests passed`, and the lines like it for the other statuses.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        let words = Words {
            passed: &["passed"],
            failed: &["failed", "uncaught", "unhandled"],
            skipped: &["skipped", "todo", "known"],
            total: &[],
        };
        words.count(&NUMBER_FIRST, output.lines().filter_map(count_in))
    }

    fn noise(&self) -> &'static [&'static str] {
        &[r"^\s*✔ ", r"^\s*─$"]
    }

    fn failure_headings(&self) -> &'static [&'static str] {
        // The indent tells it from the line with which ESLint ends.
        &["^  [✘✖] ", "^  Uncaught exception in "]
    }
}

/// Shortens a line of the summary to its number and its status, as `2 passed`.
fn count_in(line: &str) -> Option<String> {
    static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^\s*(\d+) (?:tests? (passed|failed|skipped|todo)|hooks? (failed)",
            r"|(known) failures?|(uncaught) exceptions?|(unhandled) rejections?)$",
        ))
    });
    // With `--tap` the summary is that of Node's runner, but for this line.
    if let Some(number) = line.strip_prefix("# skip ") {
        return number.parse::<u32>().ok().map(|n| format!("{n} skipped"));
    }
    let (_, [number, status]) = SUMMARY.captures(line)?.extract();
    Some(format!("{number} {status}"))
}

#[cfg(test)]
mod tests {
    use crate::record::TestCounts;
    use crate::runner::runtimes::node::sample::Sample;
    use crate::runner::test_counts;

    #[test]
    fn both_forms_of_the_summary_are_read() {
        let expected = TestCounts {
            passed: 3,
            failed: 1,
            skipped: 2,
        };
        let plain =
            "  3 tests passed\n  1 known failure\n  1 test skipped\n  1 uncaught exception\n";
        assert_eq!(test_counts(plain), Some(expected));
        let tap = "# tests 6\n# pass 3\n# skip 2\n# fail 1\n";
        assert_eq!(test_counts(tap), Some(expected));
    }

    // The project has no packages of its own, so it takes the ava that runs it.
    const SAMPLE: Sample = Sample {
        command: "ava",
        prelude: "const test = require('module').createRequire(process.argv[1])('ava');\
 const it = (title, body) => test(title, async (t) => { await body(); t.pass(); });",
    };

    #[test]
    #[ignore = "needs ava"]
    fn runs_only_the_selected_files() {
        SAMPLE.runs_only_the_selected_files();
    }

    #[test]
    #[ignore = "needs ava"]
    fn learns_what_each_file_uses() {
        SAMPLE.learns_what_each_file_uses("add.test.js::");
    }

    #[test]
    #[ignore = "needs ava"]
    fn reports_the_calls_of_a_watched_function() {
        SAMPLE.reports_the_calls_of_a_watched_function("");
    }
}
