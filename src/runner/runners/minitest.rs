//! Minitest, which Rails' runner is built on too. A script of ours listens to its reporter.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::TestCounts;
use crate::runner::Runner;
use crate::runner::hooks::Hook;
use crate::runner::runtimes::ruby::{self, RUBY};
use crate::runner::summary::{NUMBER_FIRST, Words, lines_matching};
use crate::text::pattern;

pub struct Minitest;

impl Runner for Minitest {
    fn hooks(&self) -> Vec<Hook> {
        vec![Hook::Reporter {
            runtime: &RUBY,
            trigger: "Minitest::CompositeReporter",
            script: include_str!("minitest.rb"),
        }]
    }

    /// Reads `5 runs, 9 assertions, 1 failures, 0 errors, 2 skips`.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        static SUMMARY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^\d+ runs, \d+ assertions, \d+ failure"));
        let words = Words {
            passed: &[],
            failed: &["failures", "errors"],
            skipped: &["skips"],
            total: &["runs"],
        };
        words.count(&NUMBER_FIRST, lines_matching(&SUMMARY, output))
    }

    fn is_missing(&self, command: &str, output: &str) -> bool {
        command.contains("test") && ruby::lacks_gems(output)
    }

    fn noise(&self) -> &'static [&'static str] {
        &[
            r"^Run options: .*--seed \d+",
            r"^# Running:$",
            r"^Finished in .* runs/s",
        ]
    }

    fn failure_headings(&self) -> &'static [&'static str] {
        &[r"^\s*(\d+\) )?(Failure|Error):$"]
    }
}

#[cfg(test)]
mod tests {
    use crate::runner::RunOptions;
    use crate::runner::fixtures::{Project, failing_fast, only};

    const COMMAND: &str = "ruby -r./a_test b_test.rb";

    /// Two files of two tests, of which the very first has this body.
    fn project(first: &str) -> Project {
        let own = format!(
            "require \"minitest/autorun\"\nclass A < Minitest::Test\n\
             def self.test_order = :alpha\ndef test_one; {first}; end\ndef test_two; end\nend"
        );
        let other = "class B < Minitest::Test; def test_two; end; def test_three; end; end";
        Project::new(&[("a_test.rb", &own), ("b_test.rb", other)])
    }

    #[test]
    #[ignore = "needs Minitest"]
    fn a_partial_run_has_the_selected_files_and_titles() {
        let project = project("");
        let run = project.run(COMMAND, &only(&[("b_test.rb", "")]));
        assert_eq!(
            run.results(),
            [
                "b_test.rb::B::test_three Passed",
                "b_test.rb::B::test_two Passed"
            ]
        );

        let run = project.run(COMMAND, &only(&[("", "test_three")]));
        assert_eq!(run.results(), ["b_test.rb::B::test_three Passed"]);

        let run = project.run(COMMAND, &only(&[("elsewhere.rb", "")]));
        assert_eq!(run.status, Some(0));
        assert!(run.report.has_started && !run.report.is_cut_off);
    }

    #[test]
    #[ignore = "needs Minitest"]
    fn a_run_is_cut_off_by_an_exit_but_not_by_failing_fast() {
        for (ending, options, is_cut_off) in [
            ("exit!(0)", RunOptions::default(), true),
            ("exit(0)", RunOptions::default(), true),
            ("raise 'no'", failing_fast(), false),
        ] {
            let run = project(ending).run("ruby a_test.rb", &options);
            assert_eq!(run.results(), ["a_test.rb::A::test_one Failed"]);
            assert_eq!(run.report.is_cut_off, is_cut_off, "{ending}");
        }
    }
}
