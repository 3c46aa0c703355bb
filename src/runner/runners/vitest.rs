//! Vitest, which is given a reporter of ours on its command line.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::TestCounts;
use crate::runner::Runner;
use crate::runner::hooks::Hook;
use crate::runner::runtimes::node::NODE;
use crate::runner::summary::{NUMBER_FIRST, Words, lines_matching};
use crate::text::pattern;

pub struct Vitest;

impl Runner for Vitest {
    fn hooks(&self) -> Vec<Hook> {
        let scripts = [
            ("vitest", include_str!("vitest.cjs")),
            // No package has this name. The script above loads it.
            ("vitest_usage", include_str!("vitest_usage.cjs")),
        ];
        let hooks = scripts.map(|(trigger, script)| Hook::Reporter {
            runtime: &NODE,
            trigger,
            script,
        });
        hooks.into()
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

#[cfg(test)]
mod tests {
    use crate::runner::RunOptions;
    use crate::runner::runtimes::node::sample::Sample;

    const SAMPLE: Sample = Sample {
        command: "vitest run --globals",
        prelude: "",
    };

    #[test]
    #[ignore = "needs Vitest"]
    fn runs_only_the_selected_files() {
        SAMPLE.runs_only_the_selected_files();
    }

    #[test]
    #[ignore = "needs Vitest"]
    fn tells_namesakes_apart() {
        SAMPLE.tells_namesakes_apart();
    }

    #[test]
    #[ignore = "needs Vitest"]
    fn a_missing_snapshot_fails_and_each_unhandled_error_is_a_case() {
        let project = SAMPLE.project();
        project.write("c.test.js", "it('snaps', () => expect(1).toMatchSnapshot());\n\
        it('loses', () => new Promise((go) => { Promise.reject(1); Promise.reject(2); setTimeout(go, 50); }));");
        let run = project.run("vitest run --globals c.test", &RunOptions::default());
        assert_eq!(
            run.results(),
            [
                "an error outside any test Broken",
                "an error outside any test #2 Broken",
                "c.test.js::loses Passed",
                "c.test.js::snaps Failed"
            ]
        );
    }

    #[test]
    #[ignore = "needs Vitest"]
    fn learns_what_each_file_uses() {
        SAMPLE.learns_what_each_file_uses("add.test.js:: half.test.js::");
    }

    #[test]
    #[ignore = "needs Vitest"]
    fn reports_the_calls_of_a_watched_function() {
        SAMPLE.reports_the_calls_of_a_watched_function("adds");
    }
}
