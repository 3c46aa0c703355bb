//! RSpec, whose reporter a script of ours listens to.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::TestCounts;
use crate::runner::Runner;
use crate::runner::hooks::Hook;
use crate::runner::runtimes::ruby::{self, RUBY};
use crate::runner::summary::{NUMBER_FIRST, Words, lines_matching};
use crate::text::pattern;

pub struct Rspec;

impl Runner for Rspec {
    fn hooks(&self) -> Vec<Hook> {
        vec![
            Hook::Reporter {
                runtime: &RUBY,
                trigger: "RSpec::Core::Runner",
                script: include_str!("rspec.rb"),
            },
            // This serves Minitest too.
            Hook::Reporter {
                runtime: &RUBY,
                trigger: "SimpleCov",
                script: include_str!("simplecov.rb"),
            },
        ]
    }

    /// Reads `3 examples, 1 failure, 1 pending, 1 error occurred outside of examples`.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        static SUMMARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\d+ examples?, \d+ failure"));
        let words = Words {
            passed: &[],
            failed: &["failure", "failures", "error", "errors"],
            skipped: &["pending"],
            total: &["example", "examples"],
        };
        words.count(&NUMBER_FIRST, lines_matching(&SUMMARY, output))
    }

    fn is_missing(&self, command: &str, output: &str) -> bool {
        command.contains("spec") && ruby::lacks_gems(output)
    }

    fn noise(&self) -> &'static [&'static str] {
        &[
            r"^Finished in .*\(files took ",
            r"^Randomized with seed \d+$",
            // Our own script is in every backtrace.
            r"RSpec::Core::Runner\.rb:\d+",
        ]
    }

    fn failure_headings(&self) -> &'static [&'static str] {
        &["^Failures:$", "^An error occurred (while loading|in a)"]
    }
}

#[cfg(test)]
mod tests {
    use crate::runner::RunOptions;
    use crate::runner::fixtures::{Project, failing_fast, only};

    const COMMAND: &str = "rspec";

    /// Two files of two tests, of which the very first has this body.
    fn project(first: &str) -> Project {
        let own = format!("describe(\"A\") {{ it(\"one\") {{ {first} }}; it(\"two\") {{}} }}");
        let other = "describe(\"B\") { it(\"two\") {}; it(\"three\") {} }";
        Project::new(&[("spec/a_spec.rb", &own), ("spec/b_spec.rb", other)])
    }

    #[test]
    #[ignore = "needs RSpec"]
    fn a_partial_run_has_the_selected_files_and_titles() {
        let project = project("");
        let run = project.run(COMMAND, &only(&[("spec/b_spec.rb", "")]));
        assert_eq!(
            run.results(),
            [
                "spec/b_spec.rb::B > three Passed",
                "spec/b_spec.rb::B > two Passed"
            ]
        );

        let run = project.run(COMMAND, &only(&[("", "three")]));
        assert_eq!(run.results(), ["spec/b_spec.rb::B > three Passed"]);

        let run = project.run(COMMAND, &only(&[("elsewhere.rb", "")]));
        assert_eq!(run.status, Some(0));
        assert!(run.report.has_started && !run.report.is_cut_off);
    }

    #[test]
    #[ignore = "needs RSpec"]
    fn a_run_is_cut_off_by_an_exit_but_not_by_failing_fast() {
        for (ending, options, is_cut_off) in [
            ("exit!(0)", RunOptions::default(), true),
            ("exit(0)", RunOptions::default(), true),
            ("raise 'no'", failing_fast(), false),
        ] {
            let run = project(ending).run("rspec", &options);
            assert_eq!(run.results(), ["spec/a_spec.rb::A > one Failed"]);
            assert_eq!(run.report.is_cut_off, is_cut_off, "{ending}");
        }
    }
}
