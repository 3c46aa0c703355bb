//! Mocha, whose runner's events a script of ours listens to.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::TestCounts;
use crate::runner::Runner;
use crate::runner::hooks::Hook;
use crate::runner::runtimes::node::NODE;
use crate::runner::summary::{NUMBER_FIRST, Words, lines_matching};
use crate::text::pattern;

pub struct Mocha;

impl Runner for Mocha {
    fn hooks(&self) -> Vec<Hook> {
        let scripts = [
            ("mocha", include_str!("mocha.cjs")),
            // No package has these names. The script above loads them.
            ("mocha_files", include_str!("mocha_files.cjs")),
            ("mocha_usage", include_str!("mocha_usage.cjs")),
        ];
        let hooks = scripts.map(|(trigger, script)| Hook::Reporter {
            runtime: &NODE,
            trigger,
            script,
        });
        hooks.into()
    }

    /// Reads `4 passing (9ms)`, and the lines like it for the other statuses.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        static SUMMARY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^\s*\d+ (passing|failing|pending)\b"));
        let words = Words {
            passed: &["passing"],
            failed: &["failing"],
            skipped: &["pending"],
            total: &[],
        };
        words.count(&NUMBER_FIRST, lines_matching(&SUMMARY, output))
    }

    fn noise(&self) -> &'static [&'static str] {
        &[r"^\s*✔ "]
    }
}

#[cfg(test)]
mod tests {
    use crate::runner::RunOptions;
    use crate::runner::runtimes::node::sample::Sample;

    const SAMPLE: Sample = Sample {
        command: "mocha *.test.js",
        prelude: "",
    };

    #[test]
    #[ignore = "needs Mocha"]
    fn runs_only_the_selected_files() {
        SAMPLE.runs_only_the_selected_files();
    }

    #[test]
    #[ignore = "needs Mocha"]
    fn tells_namesakes_apart() {
        SAMPLE.tells_namesakes_apart();
    }

    #[test]
    #[ignore = "needs Mocha"]
    fn an_exit_or_a_failed_hook_cuts_the_run_off() {
        let project = SAMPLE.project();
        for test in [
            "it('c', () => process.exit(0));",
            "describe('c', () => { before(() => missing()); it('c', () => {}); });",
        ] {
            project.write("c.test.js", test);
            let run = project.run(SAMPLE.command, &RunOptions::default());
            assert!(run.report.is_cut_off);
            assert_eq!(run.report.tests.failures().count(), 1);
        }
    }

    #[test]
    #[ignore = "needs Mocha"]
    fn a_partial_run_still_loads_the_files_that_set_others_up() {
        let project = SAMPLE.project();
        project.write("c.test.js", "it('c', () => ready());");
        project.write(
            "setup.test.js",
            "before(() => { global.ready = () => {}; });",
        );
        // Nothing in its text says that this file only defines tests, so it is loaded too.
        project.write(
            "table.test.js",
            "['d', 'e'].forEach((name) => it(name, () => {}));",
        );
        let partial = crate::runner::fixtures::only(&[("c.test.js", "")]);
        assert_eq!(
            project.run(SAMPLE.command, &partial).results(),
            ["c.test.js::c Passed"]
        );
    }

    #[test]
    #[ignore = "needs Mocha"]
    fn a_test_belongs_to_its_own_file_when_another_imports_that() {
        let project = SAMPLE.project();
        for (extension, import) in [("cjs", "require('./d.cjs')"), ("mjs", "import './d.mjs'")] {
            let importing = format!("{import};\nit('c', () => {{}});");
            project.write(&format!("c.{extension}"), &importing);
            let imported = "describe('d', () => { it('inner', () => {}); });";
            project.write(&format!("d.{extension}"), imported);
            let command = format!("mocha c.{extension} d.{extension}");
            assert_eq!(
                project.run(&command, &RunOptions::default()).results(),
                [
                    format!("c.{extension}::c Passed"),
                    format!("d.{extension}::d > inner Passed")
                ]
            );
        }
    }

    #[test]
    #[ignore = "needs Mocha"]
    fn a_function_has_its_own_test_files_and_loading_has_all() {
        let project = SAMPLE.project();
        let mut options = crate::runner::fixtures::learning();
        options.watched.insert("calc.js".into(), vec![3, 4, 7]);
        let run = project.run("mocha add.test.js half.test.js", &options);
        assert_eq!(run.users("calc.js", Some(0..5)), "add.test.js::");
        assert_eq!(run.users("calc.js", Some(5..8)), "half.test.js::");
        assert_eq!(run.users("calc.js", None), "all");
        assert_eq!(run.users("half.test.js", None), "half.test.js::");
        let lines = run.report.coverage.lines("calc.js");
        assert_eq!(lines, Some(&[(3, false), (4, true), (7, true)].into()));
    }

    #[test]
    #[ignore = "needs Mocha"]
    fn reports_the_calls_of_a_watched_function() {
        SAMPLE.reports_the_calls_of_a_watched_function("adds");
    }
}
