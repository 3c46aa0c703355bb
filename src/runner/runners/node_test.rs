//! Node's own runner, `node:test`.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::TestCounts;
use crate::runner::Runner;
use crate::runner::hooks::Hook;
use crate::runner::runtimes::node::NODE;
use crate::runner::summary::{NUMBER_LAST, Words, lines_matching};
use crate::text::pattern;

pub struct NodeTest;

impl Runner for NodeTest {
    fn hooks(&self) -> Vec<Hook> {
        vec![Hook::Reporter {
            runtime: &NODE,
            // It is in no package, so the runtime loads this wherever no other reporter fits.
            trigger: "node-test",
            script: include_str!("node_test.cjs"),
        }]
    }

    /// Reads `# pass 2` in TAP, and `ℹ pass 2` in the format for terminals.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        static SUMMARY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^[#ℹ] (pass|fail|skipped|todo) \d+$"));
        let words = Words {
            passed: &["pass"],
            failed: &["fail"],
            skipped: &["skipped", "todo"],
            total: &[],
        };
        words.count(&NUMBER_LAST, lines_matching(&SUMMARY, output))
    }

    fn noise(&self) -> &'static [&'static str] {
        &[
            r"^\s*(ok \d+ |✔ )",
            r"^TAP version",
            r"^\s*# Subtest",
            r"^\s*(1\.\.\d+|type: '(test|suite)')$",
            r"duration_ms",
        ]
    }

    fn failure_headings(&self) -> &'static [&'static str] {
        &[r"^\s*not ok "]
    }
}

#[cfg(test)]
mod tests {
    use crate::runner::RunOptions;
    use crate::runner::runtimes::node::sample::Sample;

    const SAMPLE: Sample = Sample {
        command: "node --test",
        prelude: "const { it } = require('node:test');",
    };

    #[test]
    fn runs_only_the_selected_files() {
        SAMPLE.runs_only_the_selected_files();
    }

    #[test]
    fn tells_namesakes_apart() {
        SAMPLE.tells_namesakes_apart();
    }

    #[test]
    fn a_file_that_throws_is_broken_and_an_exit_cuts_the_run_off() {
        let project = SAMPLE.project();
        project.write(
            "c.test.js",
            "require('node:test')('c', () => {}); missing();",
        );
        let run = project.run("node --test c.test.js", &RunOptions::default());
        assert_eq!(run.results(), ["c.test.js Broken"]);

        project.write(
            "c.test.js",
            "const test = require('node:test'); test('c', () => {});\n\
        test('d', () => new Promise(() => setTimeout(process.exit, 20)));",
        );
        assert!(
            project
                .run(SAMPLE.command, &RunOptions::default())
                .report
                .is_cut_off
        );
    }

    #[test]
    fn learns_what_each_file_uses() {
        SAMPLE.learns_what_each_file_uses("add.test.js::");
    }

    #[test]
    fn reports_the_calls_of_a_watched_function() {
        SAMPLE.reports_the_calls_of_a_watched_function("adds");
    }
}
