//! Tells the exit statuses that mean neither a pass nor a failure.

use super::runners;
use super::runtimes::python;
use crate::record::TestCounts;

/// The status with which a shell says that it found no such program.
const NOT_FOUND: i32 = 127;

/// Whether a command that ended with `status`, and whose runner gave `counts`, ran no test.
pub fn found_no_tests(status: i32, counts: Option<TestCounts>) -> bool {
    let ran_none = counts.is_some_and(|counts| counts.passed + counts.failed == 0);
    let says_no_tests = runners::ALL
        .iter()
        .any(|runner| runner.no_tests_status() == Some(status));
    ran_none && (status == 0 || says_no_tests)
}

/// Whether `command` failed because its runner, linter or type checker is not installed.
pub fn is_unavailable(command: &str, status: i32, output: &str) -> bool {
    let lacks_runner = runners::ALL
        .iter()
        .any(|runner| runner.is_missing(command, output));
    let lacks_linter = ["ruff", "mypy"]
        .iter()
        .any(|linter| python::lacks_tool(linter, command, output));
    status == NOT_FOUND || lacks_runner || lacks_linter
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_is_unavailable_only_if_the_command_itself_needs_it() {
        let output = "/usr/bin/python3: No module named pytest\n";
        assert!(is_unavailable("python3 -m pytest", 1, output));
        assert!(!is_unavailable("python3 run.py", 1, output));
        assert!(is_unavailable("cargo nextest run", 101, "no such command"));
        assert!(is_unavailable("jest", 127, ""));
    }

    #[test]
    fn a_crash_is_not_taken_for_an_empty_suite() {
        let none = Some(TestCounts::default());
        assert!(found_no_tests(0, none) && found_no_tests(5, none));
        assert!(!found_no_tests(1, none) && !found_no_tests(5, None));
    }
}
