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
        ("node_calls.cjs", include_str!("node_calls.cjs")),
        ("node_lines.cjs", include_str!("node_lines.cjs")),
        ("node_profiler.cjs", include_str!("node_profiler.cjs")),
        ("node_promises.cjs", include_str!("node_promises.cjs")),
        ("node_usage.cjs", include_str!("node_usage.cjs")),
        ("node_values.cjs", include_str!("node_values.cjs")),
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
    use crate::runner::fixtures::{Project, learning, only};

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

        /// `users_of_add` is all that load `calc.js`, for a runner that tells only which files are used.
        pub fn learns_what_each_file_uses(&self, users_of_add: &str) {
            let project = self.project();
            let spawns = "it('spawns', () => { require('child_process').execSync('true'); });";
            project.write("spawn.test.js", &format!("{}\n{spawns}", self.prelude));
            project.write(
                "idle.test.js",
                &format!("{}\nit('idles', () => {{}});", self.prelude),
            );
            let run = project.run(self.command, &learning());
            assert_eq!(run.status, Some(0));
            assert_eq!(
                run.users("calc.js", Some(0..5)),
                format!("{users_of_add} spawn.test.js::")
            );
            assert_eq!(run.users("unused.js", None), "unknown");
        }

        /// `title` is empty for a runner that does not tell which test is running.
        pub fn reports_the_calls_of_a_watched_function(&self, title: &str) {
            let project = self.project();
            let add = "exports.add = function (a, b) {\n\
                return process.gitAgentWatch('calc.js::add', globalThis, this, [a, b], async () => [a + b]);\n};\n\
                exports.half = () => {};";
            project.write("calc.js", add);
            let calls = project
                .run(self.command, &RunOptions::default())
                .report
                .calls;
            let spelled: Vec<_> = calls
                .iter()
                .map(|call| format!("{}: {} -> {}", call.title, call.arguments, call.result))
                .collect();
            assert_eq!(spelled, [format!("{title}: 1, 2 -> [3]")]);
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

#[cfg(test)]
mod tests {
    use crate::runner::RunOptions;
    use crate::runner::fixtures::{Project, ReportedRun};

    /// Runs a script in which `watch(args, body)` stands for a call of a watched function.
    fn watching(script: &str) -> ReportedRun {
        let watch = "const watch = (args, body, self) => process.gitAgentWatch('f', globalThis, self, args, body);";
        let project = Project::new(&[("main.js", &format!("{watch}\n{script}"))]);
        project.run("node main.js", &RunOptions::default())
    }

    fn calls(run: &ReportedRun) -> Vec<String> {
        let calls = run.report.calls.iter();
        calls
            .map(|call| format!("{} -> {}", call.arguments, call.result))
            .collect()
    }

    #[test]
    fn a_call_is_reported_once_with_its_arguments_as_they_were() {
        let run = watching(
            "for (const list of [[1], [1]]) watch([list], () => list.push(2));
            class Point { x = 1; }
            watch([new Point(), new Map([['a', /b/g]])], () => Buffer.from('a'));
            try { watch([-0], () => null.a); } catch {}",
        );
        assert_eq!(
            calls(&run),
            [
                "[1] -> 2",
                r#"Point {x: 1}, Map {"a" => /b/g} -> Buffer [97]"#,
                "-0 -> TypeError"
            ]
        );
    }

    #[test]
    fn a_value_with_hidden_state_is_neither_touched_nor_reported() {
        let run = watching(
            "const touch = () => process.exit(1);
            class Secret { #a = 1; a() { return this.#a; } }
            const traps = new Proxy({}, { get: touch });
            const values = [{ get a() { touch(); } }, { toJSON: touch }, new Proxy({}, traps), [1].values(),
                Object.create(new Proxy({}, traps)), new Secret(), new WeakMap(), new Array(1e6)];
            for (const value of values) { watch([value], () => 1); watch([], () => value); }",
        );
        assert_eq!(run.status, Some(0));
        assert!(calls(&run).is_empty());
    }

    #[test]
    fn watching_a_promise_neither_hides_nor_causes_an_unhandled_rejection() {
        let reject = "const promise = new Promise((_, no) => setTimeout(no, 1, new RangeError()));";
        let handled = watching(&format!(
            "{reject} promise.catch(() => {{}}); if (watch([], () => promise) !== promise) throw 1;"
        ));
        assert_eq!(handled.status, Some(0));
        assert_eq!(calls(&handled), [" -> RangeError"]);

        let unhandled = watching(&format!("{reject} watch([], () => promise);"));
        assert_eq!(unhandled.status, Some(1));
    }
}
