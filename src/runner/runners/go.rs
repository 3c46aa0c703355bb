//! `go test`, whose verbose output is read. Its JSON would replace the output that people read.

mod packages;
mod verbose;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::printed::{MAX_ARGUMENT_BYTES, PrintedResults};
use crate::error::Result;
use crate::record::TestCounts;
use crate::runner::hooks::{Hook, Shim};
use crate::runner::reporting::RunOutput;
use crate::runner::{Coverage, Report, RunOptions, Runner, Selection, Status, TestId};
use crate::text::pattern;
use packages::Packages;

/// The line that starts or ends a test: a word, the test's name, and the subtest's.
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:^=== (RUN) +|--- (PASS|FAIL|SKIP): )([^\s/]+)(\S*)(?: \([\d.]+s\))?$")
});

/// The line that ends a package: a word, and the import path.
static PACKAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(ok  |FAIL|\?   )\t(\S+)"));

pub struct Go;

impl Runner for Go {
    fn hooks(&self) -> Vec<Hook> {
        vec![Hook::Shim(Shim {
            program: "go",
            script: include_str!("go.sh"),
        })]
    }

    /// Gives the value of `-run`, and how the tests that have no package are defined.
    fn select(&self, selection: &Selection) -> Vec<(&'static str, String)> {
        let Selection::Only(filters) = selection else {
            return Vec::new();
        };
        let mut files = Vec::new();
        let names: BTreeSet<_> = filters
            .iter()
            .map(|test| regex::escape(&test.name))
            .collect();
        if !names.contains("") {
            let run = format!("^({})$", Vec::from_iter(names).join("|"));
            if run.len() <= MAX_ARGUMENT_BYTES {
                files.push(("go-run", run));
            }
        }
        let mut definitions = String::new();
        for filter in filters.iter().filter(|filter| filter.group.is_empty()) {
            definitions += &format!("func {}(\n", filter.name);
        }
        if !definitions.is_empty() {
            files.push(("go-definitions", definitions));
        }
        files
    }

    fn ends_a_test(&self, line: &str) -> bool {
        line.contains("--- ") && TEST.is_match(line)
    }

    fn read_report(&self, run: &RunOutput, report: &mut Report) -> Result<()> {
        read_output(run.printed).add_to(report);
        let listings: Vec<_> = run.report_files(".go-list").collect();
        let packages = Packages::read(&listings, run.root);
        if run.options.learns_usage {
            packages.add_usage(&mut report.usage);
        }
        for profile in run.report_files(".cover") {
            read_coverage(&profile, &packages, run.options, &mut report.coverage);
        }
        Ok(())
    }

    fn remove_hook_output(&self, output: &mut String) {
        if output.contains("=== RUN ") {
            *output = verbose::undo(output);
        }
    }

    /// Go gives no counts, and only says when a package has no test.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        if !output.contains("[no test files]") && !output.contains("[no tests to run]") {
            return None;
        }
        let ran_some = output
            .lines()
            .any(|line| line.starts_with("ok  \t") && !line.ends_with("[no tests to run]"));
        if ran_some {
            None
        } else {
            Some(TestCounts::default())
        }
    }

    fn failure_headings(&self) -> &'static [&'static str] {
        &[r"^\s*--- FAIL"]
    }
}

fn read_output(output: &str) -> PrintedResults {
    let mut results = PrintedResults::default();
    // A package is named only after its tests, so they wait here.
    let mut tests = BTreeMap::new();
    // What the package's own runner said after its last test, if it came so far.
    let mut last_word = None;
    for line in output.lines() {
        if let Some(found) = TEST.captures(line) {
            let (_, [word, name, subtest]) = found.extract();
            let status = match word {
                "PASS" => Status::Passed,
                "SKIP" => Status::Skipped,
                // A test that starts and never ends has taken the process with it.
                _ => Status::Failed,
            };
            tests.insert((name, subtest), status);
            last_word = None;
        } else if let Some(found) = PACKAGE.captures(line) {
            let (_, [word, package]) = found.extract();
            let has_failed = word == "FAIL";
            let was_built = !line.ends_with(" failed]");
            results.has_started |= was_built;
            if was_built && last_word.is_none() && (has_failed || !tests.is_empty()) {
                results.is_cut_off = true;
            }
            if has_failed && !tests.values().any(|status| status.is_failure()) {
                results
                    .tests
                    .push((TestId::of_group(package), Status::Broken));
            }
            // Where the package's own runner says PASS, a failure is one that a test printed.
            if !has_failed && last_word == Some("PASS") {
                tests.retain(|_, status| !status.is_failure());
            }
            for ((name, subtest), status) in std::mem::take(&mut tests) {
                results
                    .tests
                    .push((TestId::new(package, name, name, subtest), status));
            }
            last_word = None;
        } else if line == "PASS" || line == "FAIL" {
            last_word = Some(line);
        }
    }
    results
}

/// Reads a cover profile, whose rows are `file:line.column,line.column statements count`.
fn read_coverage(
    profile: &str,
    packages: &Packages,
    options: &RunOptions,
    coverage: &mut Coverage,
) {
    for (name, block) in profile.lines().filter_map(|row| row.rsplit_once(':')) {
        let numbers: Vec<usize> = block.split(['.', ',', ' ']).flat_map(str::parse).collect();
        if let [first, _, last, _, _, count] = numbers[..]
            && let Some(path) = packages.path_of_file(name)
            && let Some(watched) = options.watched.get(&path)
        {
            let lines = watched
                .iter()
                .copied()
                .filter(|line| (first..=last).contains(line));
            coverage.add(&path, lines, count > 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runner::fixtures::{Project, failing_fast, learning, only};
    use crate::runner::results::spelled;

    fn results(output: &str) -> Vec<String> {
        spelled(read_output(output).tests)
    }

    #[test]
    fn go_keeps_a_failure_that_the_exit_status_hides_and_drops_one_that_a_test_printed() {
        let run = "=== RUN   TestA\n=== RUN   TestA/x\n--- FAIL: TestA (0.00s)\n    --- SKIP: TestA/x (0.00s)\n";
        assert_eq!(
            results(&format!("{run}FAIL\nok  \tm\t0.1s\n")),
            ["m::TestA Failed", "m::TestA/x Skipped"]
        );
        assert_eq!(
            results(&format!("{run}PASS\nok  \tm\t0.1s\n")),
            ["m::TestA/x Skipped"]
        );
        assert_eq!(results("FAIL\tm [build failed]\n"), ["m Broken"]);
    }

    fn test_file(package: &str, imports: &str, tests: &[(&str, &str)]) -> String {
        let mut text = format!("package {package}\nimport (\"testing\"; {imports})\n");
        for (name, body) in tests {
            text += &format!("func {name}(t *testing.T) {{\n{body}\n}}\n");
        }
        text
    }

    /// `app` uses `calc`, `other` uses neither, and `unused` has no tests.
    fn module() -> Project {
        let calc = "package calc\nfunc Half(n int) int {\n\tif n < 0 {\n\t\tpanic(n)\n\t}\n\treturn n / 2\n}\n";
        let app = "package app\nimport \"m/v2/calc\"\nfunc Run() int { return calc.Half(4) }\n";
        Project::new(&[
            ("api/go.mod", "module m/v2\ngo 1.18\n"),
            ("api/calc/calc.go", calc),
            (
                "api/calc/a_test.go",
                &test_file("calc", "", &[("TestA", ""), ("TestAB", "")]),
            ),
            ("api/app/app.go", app),
            (
                "api/app/a_test.go",
                &test_file("app", "", &[("TestRun", "Run()")]),
            ),
            (
                "api/other/a_test.go",
                &test_file("other", "", &[("TestOther", "")]),
            ),
            ("api/unused/unused.go", "package unused\n"),
        ])
    }

    const TEST_ALL: &str = "cd api && go test -timeout 1m ./... -short";

    #[test]
    #[ignore = "needs Go"]
    fn only_the_selected_tests_run() {
        let project = module();
        let run = project.run(TEST_ALL, &only(&[("m/v2/calc", "TestA"), ("", "TestRun")]));
        assert_eq!(
            run.results(),
            ["m/v2/app::TestRun Passed", "m/v2/calc::TestA Passed"]
        );
        assert!(!run.output.contains("other"));

        let calc = only(&[("m/v2/calc", "")]);
        assert_eq!(project.run(TEST_ALL, &calc).results().len(), 2);

        // What the command leaves out stays out.
        let selection = only(&[("m/v2/calc", "TestA"), ("m/v2/app", "TestRun")]);
        let run = project.run("go test -C api -run AB ./calc", &selection);
        assert_eq!(run.results(), ["m/v2/calc::TestAB Passed"]);

        for nothing in [
            only(&[]),
            only(&[("gone", "TestA")]),
            only(&[("m/v2/app", "TestA")]),
        ] {
            let run = project.run(TEST_ALL, &nothing);
            assert_eq!((run.status, run.results().len()), (Some(0), 0));
            assert!(run.report.has_started && !run.report.is_cut_off);
        }
    }

    #[test]
    #[ignore = "needs Go"]
    fn a_package_is_used_by_the_tests_that_link_it() {
        let project = module();
        let run = project.run(TEST_ALL, &learning());
        assert_eq!(
            run.users("api/calc/calc.go", None),
            "m/v2/app:: m/v2/calc::"
        );
        assert_eq!(run.users("api/app/app.go", None), "m/v2/app::");
        assert_eq!(run.users("api/unused/unused.go", None), "");

        let starts = test_file("other", "_ \"os/exec\"", &[("TestOther", "")]);
        project.write("api/other/a_test.go", &starts);
        let run = project.run(TEST_ALL, &learning());
        assert_eq!(run.users("api/unused/unused.go", None), "m/v2/other::");
    }

    #[test]
    #[ignore = "needs Go"]
    fn an_ordinary_run_covers_the_watched_lines_and_links_nothing_new() {
        let project = module();
        // The two packages cannot be in one program.
        for package in ["app", "other"] {
            let text = format!(
                "package {package}\nimport \"flag\"\nvar _ = flag.Int(\"port\", 0, \"\")\n"
            );
            project.write(&format!("api/{package}/flag.go"), &text);
        }
        let mut options = RunOptions::default();
        options
            .watched
            .insert("api/calc/calc.go".into(), vec![4, 6]);
        options.watched.insert("api/other/flag.go".into(), vec![3]);
        let covered = BTreeMap::from([(4, false), (6, true)]);

        let run = project.run(TEST_ALL, &options);
        assert_eq!((run.status, run.results().len()), (Some(0), 4));
        assert_eq!(
            run.report.coverage.lines("api/calc/calc.go"),
            Some(&covered)
        );
        assert!(!run.report.is_measurable);

        let own = "cd api && go test -coverprofile own.out ./calc ./app";
        assert!(project.run(own, &options).report.is_measurable);
        assert!(project.root().join("api/own.out").exists());
        options.measures = true;
        let run = project.run(own, &options);
        assert_eq!(
            run.report.coverage.lines("api/calc/calc.go"),
            Some(&covered)
        );
    }

    #[test]
    #[ignore = "needs Go"]
    fn a_crash_cuts_tests_off_and_a_failure_does_not() {
        let project = module();
        for (body, is_cut_off) in [
            ("t.Fail()", false),
            ("panic(1)", true),
            ("os.Exit(1)", true),
        ] {
            let tests = [("TestA", body), ("TestB", "_ = os.Args")];
            project.write("api/calc/a_test.go", &test_file("calc", "\"os\"", &tests));
            let run = project.run("cd api && go test -failfast ./...", &RunOptions::default());
            assert_eq!(run.report.is_cut_off, is_cut_off, "{body}");
            assert_eq!(run.results().len(), if is_cut_off { 3 } else { 4 });
        }
    }

    #[test]
    #[ignore = "needs Go"]
    fn only_a_failed_test_shows_its_log_and_a_run_can_stop_there() {
        let project = module();
        let tests = [
            ("TestA", "t.Log(\"chatter\\nmore chatter\")"),
            (
                "TestB",
                "t.Run(\"x\", func(t *testing.T) { t.Error(\"the sum is off\") })",
            ),
            ("TestC", "t.Log(\"chatter\")"),
        ];
        project.write("api/calc/a_test.go", &test_file("calc", "", &tests));
        let prints = test_file("other", "", &[("TestOther", "println(\"chatter\")")]);
        project.write("api/other/a_test.go", &prints);

        let output = project.run(TEST_ALL, &RunOptions::default()).output;
        assert!(!output.contains("chatter"));
        let (_, after_heading) = output.split_once("--- FAIL: TestB/x").unwrap();
        assert!(after_heading.contains("the sum is off"));

        let run = project.run(TEST_ALL, &failing_fast());
        assert!(!run.results().iter().any(|result| result.contains("TestC")));
    }
}
