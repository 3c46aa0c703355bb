//! Node, which loads the scripts that NODE_OPTIONS names as it starts.
//!
//! A reporter's trigger is the package that holds the main script. `node.cjs` says what it exports.

use std::path::Path;

use super::Runtime;
use crate::runner::hooks::{Shim, Variable};

pub(in crate::runner) static NODE: Runtime = Runtime {
    extension: "cjs",
    scripts: &[
        ("preload.cjs", include_str!("preload.cjs")),
        ("node.cjs", include_str!("node.cjs")),
        ("node_partial.cjs", include_str!("node_partial.cjs")),
        ("node_results.cjs", include_str!("node_results.cjs")),
        ("vitest_reporter.mjs", include_str!("vitest_reporter.mjs")),
        ("reporting.cjs", include_str!("reporting.cjs")),
    ],
    variables,
    shims: &[Shim {
        program: "node",
        script: include_str!("node.sh"),
    }],
};

fn variables(folder: &Path) -> Vec<Variable> {
    // NODE_OPTIONS quotes a path with spaces as JSON does.
    let preload = serde_json::Value::from(folder.join("preload.cjs").to_string_lossy());
    let option = format!("--require {preload}");
    vec![Variable::PrependOption("NODE_OPTIONS", option)]
}

/// What each of Node's runners must do, tried on one small project.
#[cfg(test)]
pub(in crate::runner) mod sample {
    use crate::runner::RunOptions;
    use crate::runner::fixtures::{Project, only};

    const CALC: &str = "exports.add = function (a, b) {\n  if (a < 0)\n    throw new RangeError();\n  return a + b;\n};\n\
        exports.half = (n) => {\n  return n / 2;\n};\n";

    pub struct Sample {
        pub command: &'static str,
        /// The code that gives a test file its `it`.
        pub prelude: &'static str,
    }

    impl Sample {
        pub fn project(&self) -> Project {
            let project = Project::new(&[("package.json", "{}"), ("calc.js", CALC)]);
            self.write_tests(&project, "add", "it('adds', () => { calc.add(1, 2); });");
            self.write_tests(&project, "half", "it('halves', () => { calc.half(2); });");
            project
        }

        fn write_tests(&self, project: &Project, name: &str, tests: &str) {
            let text = format!(
                "{}\nconst calc = require('./calc.js');\n{tests}\n",
                self.prelude
            );
            project.write(&format!("{name}.test.js"), &text);
        }

        pub fn runs_only_the_selected_files(&self) {
            let project = self.project();
            let run = project.run(self.command, &only(&[("half.test.js", ""), ("", "adds")]));
            assert_eq!(run.results(), ["half.test.js::halves Passed"]);
            assert!(!run.report.is_cut_off);

            let run = project.run(self.command, &only(&[("test_other.py", "")]));
            assert_eq!(run.status, Some(0));
            assert!(run.report.tests.is_empty());
            assert!(run.report.has_started && !run.report.is_cut_off);
        }

        pub fn tells_namesakes_apart(&self) {
            let project = self.project();
            let tests = "it('adds', () => { calc.add(-1, 2); });\nit('adds', () => {});";
            self.write_tests(&project, "add", tests);
            let run = project.run(self.command, &RunOptions::default());
            assert_eq!(
                run.results(),
                [
                    "add.test.js::adds Failed",
                    "add.test.js::adds #2 Passed",
                    "half.test.js::halves Passed"
                ]
            );
            assert!(!run.report.is_cut_off);
        }
    }
}
