//! Python's unittest, which Django's runner is built on too.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::TestCounts;
use crate::runner::Runner;
use crate::runner::hooks::Hook;
use crate::runner::runtimes::python::PYTHON;
use crate::runner::summary::{NUMBER_LAST, Words, lines_matching};
use crate::text::pattern;

/// A longer line in a traceback is data, and would crowd the error out.
const MAX_CODE_BYTES: usize = 300;

pub struct Unittest;

impl Runner for Unittest {
    fn hooks(&self) -> Vec<Hook> {
        vec![Hook::Reporter {
            runtime: &PYTHON,
            trigger: "unittest",
            script: include_str!("unittest_reporter.py"),
        }]
    }

    /// Reads `Ran 5 tests in 0.1s`, and the `FAILED (failures=1, skipped=2)` after it.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        static SUMMARY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^Ran \d+ tests? in |^(OK|FAILED) \(.*=.*\)$"));
        let words = Words {
            passed: &[],
            failed: &["failures", "errors"],
            skipped: &["skipped"],
            total: &["Ran"],
        };
        let lines = lines_matching(&SUMMARY, output)
            .map(|line| line.replace("expected failures", "skipped"));
        words.count(&NUMBER_LAST, lines)
    }

    fn no_tests_status(&self) -> Option<i32> {
        Some(5)
    }

    /// Picks the last two lines of code in the first traceback, and the exception that ends it.
    fn explain_failure<'a>(&self, lines: &[&'a str]) -> Option<Vec<&'a str>> {
        let heading = lines
            .iter()
            .position(|line| line.starts_with("Traceback (most recent"))?;
        let traceback = &lines[heading + 1..];
        let frame_lines = traceback
            .iter()
            .take_while(|line| line.starts_with(' '))
            .count();
        let (frames, rest) = traceback.split_at(frame_lines);
        let code: Vec<&str> = frames
            .iter()
            .copied()
            .filter(|line| !line.starts_with("  File ") && line.len() < MAX_CODE_BYTES)
            .map(str::trim)
            .collect();
        let mut explanation = code[code.len().saturating_sub(2)..].to_vec();
        explanation.extend(rest.first().copied());
        Some(explanation)
    }
}

#[cfg(test)]
mod tests {
    use crate::runner::RunOptions;
    use crate::runner::fixtures::{Project, failing_fast, learning, only};

    const COMMAND: &str = "python3 -m unittest";

    const TESTS: &str = "\
import doctest, unittest
def documented():
    '''
    >>> 1
    1
    '''
def load_tests(loader, tests, pattern):
    tests.addTests(doctest.DocTestSuite(__name__))
    return tests
class Sound(unittest.TestCase):
    def test_a(self): pass
    def test_b(self): pass
class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError
    def test_c(self): pass
";

    fn project() -> Project {
        Project::new(&[
            ("test_a.py", TESTS),
            ("test_b.py", "import absent"),
            (
                "test_c.py",
                "from unittest import TestCase\ndef setUpModule(): 1 / 0\n\
                 class T(TestCase):\n    def test_d(self): pass\n",
            ),
        ])
    }

    #[test]
    fn doctests_and_errors_outside_tests_have_their_file() {
        for names in ["", "test_a test_b test_c"] {
            let run = project().run(&format!("{COMMAND} {names}"), &RunOptions::default());
            assert_eq!(
                run.results(),
                [
                    "test_a.py::Sound::test_a Passed",
                    "test_a.py::Sound::test_b Passed",
                    "test_a.py::Unready (setUpClass) Broken",
                    "test_a.py::test_a.documented Passed",
                    "test_b.py Broken",
                    "test_c.py (setUpModule) Broken",
                ]
            );
            assert!(!run.report.is_cut_off);
        }
    }

    #[test]
    fn a_partial_run_sets_up_only_what_is_selected() {
        let project = project();
        project.write("test_d.py", "import os; os._exit(9)");
        let run = project.run(COMMAND, &only(&[("test_a.py", "Sound::test_b")]));
        assert_eq!(run.results(), ["test_a.py::Sound::test_b Passed"]);

        let run = project.run(COMMAND, &only(&[("test_a.py", "Unready")]));
        assert_eq!(run.results(), ["test_a.py::Unready (setUpClass) Broken"]);

        let run = project.run("python3 -m unittest test_a", &only(&[("", "test_a")]));
        assert_eq!(run.results(), ["test_a.py::Sound::test_a Passed"]);

        let run = project.run(COMMAND, &only(&[("test_elsewhere.py", "")]));
        assert_eq!(run.status, Some(0));
        assert!(run.report.has_started && !run.report.is_cut_off);
    }

    #[test]
    fn a_run_is_cut_off_by_an_exit_but_not_by_failing_fast() {
        for (ending, options, is_cut_off) in [
            ("os._exit(0)", RunOptions::default(), true),
            ("self.fail()", failing_fast(), false),
        ] {
            let tests = format!(
                "import os, unittest\nclass T(unittest.TestCase):\n    \
                 def test_a(self): {ending}\n    def test_b(self): pass\n"
            );
            let run = Project::new(&[("test_a.py", &tests)]).run(COMMAND, &options);
            assert_eq!(run.results(), ["test_a.py::T::test_a Failed"]);
            assert_eq!(run.report.is_cut_off, is_cut_off, "{ending}");
        }
    }

    #[test]
    fn what_an_import_or_a_class_sets_up_belongs_to_all_tests() {
        let tests = "\
import unittest, calc, compiled
class T(unittest.TestCase):
    @classmethod
    def setUpClass(cls): calc.connect()
    def test_half(self): calc.half()
    def test_lazy(self): import lazy
";
        let calc = "def connect(): pass\ndef table(): pass\ndef half(): pass\ndef alone(): pass\n";
        let project = Project::new(&[
            ("calc.py", calc),
            ("lazy.py", "import calc\nTABLE = calc.table()\n"),
            (
                "compiled.py",
                "def fast(): pass\nassert not fast.__code__.co_names and fast.__code__.co_code\n",
            ),
            ("test_calc.py", tests),
        ]);
        let run = project.run(COMMAND, &learning());
        assert_eq!(run.status, Some(0));
        assert_eq!(run.users("calc.py", Some(0..1)), "all");
        assert_eq!(run.users("calc.py", Some(1..2)), "all");
        assert_eq!(
            run.users("calc.py", Some(2..3)),
            "test_calc.py::T::test_half"
        );
        assert_eq!(run.users("calc.py", Some(3..4)), "");
        assert_eq!(run.users("compiled.py", Some(0..1)), "all");
    }
}
