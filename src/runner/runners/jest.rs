//! Jest, whose settings a script of ours changes once they are read.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::TestCounts;
use crate::runner::Runner;
use crate::runner::hooks::Hook;
use crate::runner::runtimes::node::NODE;
use crate::runner::summary::{NUMBER_FIRST, Words, lines_matching};
use crate::text::pattern;

pub struct Jest;

impl Runner for Jest {
    fn hooks(&self) -> Vec<Hook> {
        let scripts = [
            // Both packages have a program called `jest`.
            ("jest", include_str!("jest.cjs")),
            ("jest-cli", include_str!("jest.cjs")),
            // No package has these names. The script above loads them, or has Jest do so.
            ("jest_filter", include_str!("jest_filter.cjs")),
            ("jest_reporter", include_str!("jest_reporter.cjs")),
            ("jest_usage", include_str!("jest_usage.cjs")),
        ];
        let hooks = scripts.map(|(trigger, script)| Hook::Reporter {
            runtime: &NODE,
            trigger,
            script,
        });
        hooks.into()
    }

    /// Reads `Tests: 1 skipped, 2 passed, 3 total`, which PHP's Pest prints too.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        static SUMMARY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^\s*Tests: +\d+ |^No tests found"));
        let words = Words {
            passed: &["passed"],
            failed: &["failed"],
            skipped: &["skipped", "pending", "todo"],
            total: &[],
        };
        words.count(&NUMBER_FIRST, lines_matching(&SUMMARY, output))
    }

    fn noise(&self) -> &'static [&'static str] {
        &[r"^\s*Time: "]
    }

    fn failure_headings(&self) -> &'static [&'static str] {
        &[r"^\s*● "]
    }
}

#[cfg(test)]
mod tests {
    use crate::runner::RunOptions;
    use crate::runner::runtimes::node::sample::Sample;

    const SAMPLE: Sample = Sample {
        command: "jest -i",
        prelude: "",
    };

    #[test]
    #[ignore = "needs Jest"]
    fn runs_only_the_selected_files() {
        SAMPLE.runs_only_the_selected_files();
    }

    #[test]
    #[ignore = "needs Jest"]
    fn tells_namesakes_apart() {
        SAMPLE.tells_namesakes_apart();
    }

    #[test]
    #[ignore = "needs Jest"]
    fn a_missing_snapshot_fails_and_an_exit_cuts_the_run_off() {
        let project = SAMPLE.project();
        project.write("c.test.js", "it('c', () => expect(1).toMatchSnapshot());");
        let run = project.run("jest c.test", &RunOptions::default());
        assert_eq!(run.results(), ["c.test.js::c Failed"]);
        assert!(!run.report.is_cut_off);

        project.write("c.test.js", "it('c', () => process.exit(0));");
        assert!(
            project
                .run(SAMPLE.command, &RunOptions::default())
                .report
                .is_cut_off
        );
    }

    #[test]
    #[ignore = "needs Jest"]
    fn tests_are_named_whatever_the_settings_and_the_titles() {
        let project = SAMPLE.project();
        project.write(
            "config/jest.js",
            "module.exports = { rootDir: '..', reporters: ['summary'] };",
        );
        project.write("c.test.js", r"it('half of \ud83d', () => {});");
        let command = "jest --config config/jest.js -i --json -- c.test";
        let run = project.run(command, &RunOptions::default());
        assert_eq!(run.results(), ["c.test.js::half of \u{fffd} Passed"]);
    }

    #[test]
    #[ignore = "needs Jest and ESLint"]
    fn neither_a_linter_nor_a_coverage_floor_fails_a_partial_run() {
        let project = SAMPLE.project();
        project.write(
            "jest.config.js",
            "module.exports = { coverageThreshold: { global: { lines: 100 } } };",
        );
        let partial = crate::runner::fixtures::only(&[("half.test.js", "")]);
        for command in ["jest -i --coverage", "eslint missing.js && jest -i"] {
            assert_ne!(project.run(command, &RunOptions::default()).status, Some(0));
            assert_eq!(project.run(command, &partial).status, Some(0));
        }
    }

    #[test]
    #[ignore = "needs Jest"]
    fn learns_what_each_file_uses() {
        SAMPLE.learns_what_each_file_uses("add.test.js:: half.test.js::");
    }

    #[test]
    #[ignore = "needs Jest"]
    fn reports_the_calls_of_a_watched_function() {
        SAMPLE.reports_the_calls_of_a_watched_function("adds");
    }
}
