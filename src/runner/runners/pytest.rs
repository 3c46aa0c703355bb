//! pytest, which a plugin of ours makes report each test.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::TestCounts;
use crate::runner::Runner;
use crate::runner::hooks::{Hook, Shim};
use crate::runner::runtimes::python::{self, PYTHON};
use crate::runner::summary::{NUMBER_FIRST, Words, lines_matching};
use crate::text::pattern;

pub struct Pytest;

impl Runner for Pytest {
    fn hooks(&self) -> Vec<Hook> {
        vec![
            Hook::Reporter {
                runtime: &PYTHON,
                trigger: "_pytest.config",
                script: include_str!("pytest_reporter.py"),
            },
            Hook::Reporter {
                runtime: &PYTHON,
                trigger: "_pytest.assertion.rewrite",
                script: include_str!("pytest_rewriting.py"),
            },
            // This serves unittest too.
            Hook::Reporter {
                runtime: &PYTHON,
                trigger: "coverage.cmdline",
                script: include_str!("coverage_reports.py"),
            },
            // The `pytest` program names its Python by path, and so passes Python's shim by.
            Hook::Shim(Shim {
                program: "pytest",
                script: python::SHIM,
            }),
        ]
    }

    /// Reads `=== 1 failed, 4 passed in 0.12s ===`.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        static SUMMARY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^=* ?((\d+ \w+(, )?)+ in [\d.]+s|no tests ran in )"));
        let words = Words {
            passed: &["passed", "xpassed"],
            failed: &["failed", "error", "errors"],
            skipped: &["skipped", "xfailed"],
            total: &[],
        };
        words.count(&NUMBER_FIRST, lines_matching(&SUMMARY, output))
    }

    fn no_tests_status(&self) -> Option<i32> {
        Some(5)
    }

    fn is_missing(&self, command: &str, output: &str) -> bool {
        python::lacks_tool("pytest", command, output)
    }

    fn noise(&self) -> &'static [&'static str] {
        &[r"^(\S+ )?[.sxXFE]+ +\[ *\d+%\]$"]
    }

    /// pytest marks the failing line with `>`, and its explanation with `E`.
    fn explain_failure<'a>(&self, lines: &[&'a str]) -> Option<Vec<&'a str>> {
        if !lines.iter().any(|line| line.starts_with("E  ")) {
            return None;
        }
        let marked = lines
            .iter()
            .copied()
            .filter_map(|line| line.strip_prefix("E  ").or(line.strip_prefix(">  ")))
            .map(str::trim)
            .filter(|line| !line.is_empty());
        Some(marked.collect())
    }
}

#[cfg(test)]
mod tests {
    use crate::runner::RunOptions;
    use crate::runner::fixtures::{Project, failing_fast, learning, only};

    const CALC: &str = "\
def half(n):
    '''
    >>> half(2)
    1
    '''
    return n // 2
def connect(): pass
def disconnect(): pass
def alone(): pass
";

    const TESTS: &str = "\
import pytest, subprocess, calc
@pytest.fixture(scope='session')
def server():
    calc.connect()
    yield
    calc.disconnect()
@pytest.mark.parametrize('n', [2, 4])
def test_half(n): assert calc.half(n) == n / 2
class TestServer:
    def test_up(self, server): pass
def test_child(): subprocess.run(['true'])
";

    #[test]
    #[ignore = "needs pytest"]
    fn a_partial_run_loads_and_runs_only_what_is_selected() {
        let project = Project::new(&[
            ("calc.py", CALC),
            ("test_calc.py", TESTS),
            ("other/test_other.py", "import os; os._exit(9)"),
        ]);
        let options = only(&[("test_calc.py", "test_half"), ("calc.py", "")]);
        for paths in ["", "calc.py test_calc.py other/test_other.py"] {
            let run = project.run(&format!("pytest --doctest-modules {paths}"), &options);
            assert_eq!(
                run.results(),
                [
                    "calc.py::calc.half Passed",
                    "test_calc.py::test_half[2] Passed",
                    "test_calc.py::test_half[4] Passed",
                ]
            );
            assert_eq!(run.report.tests.iter().next().unwrap().0.title, "");
        }

        let run = project.run("pytest test_calc.py", &only(&[("", "test_up")]));
        assert_eq!(run.results(), ["test_calc.py::TestServer::test_up Passed"]);

        let run = project.run("pytest other", &options);
        assert_eq!(run.status, Some(0));
        assert!(run.report.has_started && !run.report.is_cut_off);
    }

    #[test]
    #[ignore = "needs pytest"]
    fn a_run_is_cut_off_by_an_exit_but_not_by_failing_fast() {
        for (ending, options, is_cut_off) in [
            ("os._exit(0)", RunOptions::default(), true),
            ("pytest.exit('', returncode=0)", RunOptions::default(), true),
            ("assert False", failing_fast(), false),
        ] {
            let tests = format!("import os, pytest\ndef test_a(): {ending}\ndef test_b(): pass\n");
            let run = Project::new(&[("test_a.py", &tests)]).run("pytest", &options);
            assert_eq!(run.results(), ["test_a.py::test_a Failed"]);
            assert_eq!(run.report.is_cut_off, is_cut_off, "{ending}");
        }
    }

    #[test]
    #[ignore = "needs pytest"]
    fn a_module_that_is_skipped_or_broken_is_named() {
        let project = Project::new(&[
            ("test_a.py", "import pytest; pytest.importorskip('absent')"),
            ("test_b.py", "def test_b(:"),
        ]);
        let run = project.run("pytest", &learning());
        assert_eq!(run.results(), ["test_a.py Skipped", "test_b.py Broken"]);
        assert!(!run.report.is_cut_off);
    }

    #[test]
    #[ignore = "needs pytest"]
    fn a_test_file_is_used_by_the_test_files_that_import_it() {
        let project = Project::new(&[
            ("test_a.py", "DATA = 1\ndef test_a(): pass"),
            ("test_b.py", "from test_a import DATA\ndef test_b(): pass"),
            ("test_c.py", "def test_c(): pass"),
        ]);
        let run = project.run("pytest", &learning());
        assert_eq!(
            run.users("test_a.py", None),
            "test_a.py:: test_a.py::test_a test_b.py::"
        );
    }

    #[test]
    #[ignore = "needs pytest"]
    fn a_function_belongs_to_its_tests_and_a_wide_fixture_to_all() {
        let project = Project::new(&[("calc.py", CALC), ("test_calc.py", TESTS)]);
        // The second run takes its code from the cache.
        for _ in 0..2 {
            let run = project.run("pytest", &learning());
            assert_eq!(
                run.users("calc.py", Some(0..6)),
                "test_calc.py::test_child test_calc.py::test_half"
            );
            assert_eq!(run.users("calc.py", Some(6..7)), "all");
            assert_eq!(run.users("calc.py", Some(7..8)), "all");
            assert_eq!(run.users("calc.py", Some(8..9)), "test_calc.py::test_child");
            assert_eq!(run.users("calc.py", None), "all");
        }
    }
}
