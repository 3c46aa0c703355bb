"""Wraps unittest's runner, suites and results, to select tests and report each."""

from __future__ import annotations

import sys

import git_agent_unittest_names as names
import git_agent_usage as usage
from git_agent_reporting import (
    FAILS_FAST,
    IS_PARTIAL,
    LEARNS_USAGE,
    Process,
    claim,
    is_claimed,
    path_in_repository,
    release,
    report,
)
from git_agent_selection import Selection

# Importing `typing` would slow down every process that imports unittest.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# unittest leaves the frames of a module that has this name out of its tracebacks.
__unittest = True

NO_TESTS_STATUS = 5
STATUS_BY_METHOD = {
    # A test stays failed if the process ends inside it.
    "startTest": "failed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


class Run:
    """The run that reports."""

    is_under_way = False
    # The first result that is used is the runner's. Any other belongs to a test.
    result: Any = None
    # The test that this process is running. Django may run tests in others.
    test: Any = None
    processes_after_last_test = 0
    # The files whose `setUpClass` or `setUpModule` started a process.
    unwatched_groups: set[str] = set()  # noqa: RUF012


def is_runners(result: Any) -> bool:
    # A runner that has its own suites, as Twisted's does, is first seen here.
    if Run.result is None and result is not None and (Run.is_under_way or claim()):
        Run.result = result
        # Unless we ask, every test must get a result, also after the first failure.
        result.failfast = FAILS_FAST
    return result is not None and result is Run.result


def wrap(owner: Any, name: str, around: Any) -> None:
    """Replaces a method with `around`, which gets the original as its first argument."""
    original = getattr(owner, name)

    def method(*args: Any, **options: Any) -> Any:
        return around(original, *args, **options)

    method.__name__ = name
    vars(method)["__wrapped__"] = original
    setattr(owner, name, method)


def is_suite(test: Any) -> bool:
    return isinstance(test, sys.modules["unittest.suite"].BaseTestSuite)


def prune(suite: Any, selection: Selection) -> None:
    """Takes tests out before the run, so that their classes are not even set up."""
    for test in suite:
        if is_suite(test):
            prune(test, selection)
    suite._tests = [
        test
        for test in suite._tests
        if is_suite(test) or names.is_selected(test, selection)
    ]


def groups_in(test: Any) -> set[str]:
    if is_suite(test):
        return {group for inner in test for group in groups_in(inner)}
    return {names.of(test)[0]}


def run_outermost(suite: Any, run: Any) -> Any:
    Run.is_under_way = True
    Run.processes_after_last_test = usage.processes_started()
    try:
        if IS_PARTIAL and is_suite(suite):
            prune(suite, Selection())
        if LEARNS_USAGE:
            usage.note_test_files(groups_in(suite))
        # Django's parallel suite passes this on to its workers.
        if hasattr(suite, "failfast"):
            suite.failfast = FAILS_FAST
        report("planned", str(suite.countTestCases() if is_suite(suite) else 0))
        outcome = run()
        is_stopped = getattr(Run.result, "shouldStop", False)
        if not is_stopped or (FAILS_FAST and not Run.result.wasSuccessful()):
            report("finished")
        return outcome
    finally:
        Run.is_under_way = False
        Run.result = None
        release()


def run_runner(original: Any, runner: Any, test: Any) -> Any:
    if not claim():
        return original(runner, test)
    return run_outermost(test, lambda: original(runner, test))


def run_suite(
    original: Any, suite: Any, result: Any, *args: Any, **options: Any
) -> Any:
    def run() -> Any:
        is_runners(result)
        return original(suite, result, *args, **options)

    return run_outermost(suite, run) if claim() else run()


def run_test(original: Any, test: Any, result: Any = None) -> Any:
    if Run.test is not None or not is_runners(result):
        return original(test, result)
    group, name, title, _ = names.of(test)
    Run.test = test
    Process.test = (group, title)
    if LEARNS_USAGE:
        if usage.processes_started() > Run.processes_after_last_test:
            Run.unwatched_groups.add(group)
        usage.start_test()
    try:
        return original(test, result)
    finally:
        Run.test = None
        Process.test = ("", "")
        if LEARNS_USAGE:
            usage.end_test(group, name, group in Run.unwatched_groups)
            Run.processes_after_last_test = usage.processes_started()


def report_test(test: Any, status: str) -> None:
    # A subtest comes in place of its test. Its id adds to the test's, as ` (n=2)`.
    whole = test.test_case if type(test).__name__ == "_SubTest" else test
    group, name, title, case = names.of(whole)
    if whole is not test:
        case = test.id()[len(whole.id()) :]
    if status == "failed" and names.is_stand_in(test):
        status = "broken"
    report("test", status, group, name, title, case)


def reporting(status: str) -> Any:
    def add(original: Any, result: Any, test: Any, *args: Any, **options: Any) -> Any:
        if is_runners(result):
            report_test(test, status)
        return original(result, test, *args, **options)

    return add


def add_subtest(original: Any, result: Any, test: Any, subtest: Any, err: Any) -> Any:
    if is_runners(result):
        report_test(subtest, "passed" if err is None else "failed")
        if err is None:
            # If a later subtest fails, no other call ends the test itself.
            report_test(test, "passed")
    return original(result, test, subtest, err)


def start_run(original: Any, result: Any) -> Any:
    if Run.is_under_way:
        is_runners(result)
    return original(result)


def stop_test(original: Any, result: Any, test: Any) -> Any:
    if LEARNS_USAGE and Run.test is None and is_runners(result):
        # The test ran where we could not see it, as in a worker of Django's.
        group, name, _, _ = names.of(test)
        usage.end_test(group, name, is_unwatched=True)
    return original(result, test)


def run_program(original: Any, program: Any) -> Any:
    try:
        return original(program)
    except SystemExit as end:
        if end.code != NO_TESTS_STATUS or is_claimed() or program.result is None:
            raise
        # The selected tests may be those of the next command.
        sys.exit(0 if program.result.wasSuccessful() else 1)


def skip_other_files(loader_class: Any) -> None:
    """Keeps discovery from importing the files that hold no selected test."""
    selection = Selection()
    file_names = {group.rpartition("/")[2] for group in selection.groups}

    def match_path(
        original: Any, loader: Any, name: str, file: str, pattern: str
    ) -> Any:
        if not original(loader, name, file, pattern):
            return False
        if is_claimed() or selection.may_have_part_of(path_in_repository(file)):
            return True
        # A test in a file that discovery passes over, such as a doctest, is loaded by
        # another file, and that could be any.
        return not all(original(loader, own, own, pattern) for own in file_names)

    wrap(loader_class, "_match_path", match_path)


def attach(module: Any) -> None:
    for name, status in STATUS_BY_METHOD.items():
        wrap(module.TestResult, name, reporting(status))
    wrap(module.TestResult, "addSubTest", add_subtest)
    wrap(module.TestResult, "startTestRun", start_run)
    wrap(module.TestResult, "stopTest", stop_test)
    wrap(module.TextTestRunner, "run", run_runner)
    wrap(module.TestSuite, "run", run_suite)
    wrap(module.TestCase, "run", run_test)
    wrap(module.TestLoader, "_find_test_path", names.find_test_path)
    wrap(module.TestLoader, "loadTestsFromName", names.load_tests_from_name)
    if IS_PARTIAL:
        wrap(module.TestProgram, "runTests", run_program)
        skip_other_files(module.TestLoader)
