"""Wraps the methods of unittest's `TestResult`, so that they report each test."""

from __future__ import annotations

import os
import sys

from git_agent_reporting import ROOT, claim, report

# Importing `typing` would slow down every process that imports unittest.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

STATUS_BY_METHOD = {
    # A test stays failed if the process ends inside it.
    "startTest": "failed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
    "addUnexpectedSuccess": "failed",
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}

# The first result that is used is the runner's. Any other belongs to a test.
first_result: list[object] = []


def is_runners(result: object) -> bool:
    if not first_result:
        first_result.append(result if claim() else None)
    return result is first_result[0]


def report_test(test: Any, status: str, case: str) -> None:
    kind = type(test)
    method = getattr(test, "_testMethodName", None)
    if method is None or kind.__module__ == "unittest.loader":
        # This stands in for a module or a class that could not be set up.
        status = "broken" if status == "failed" else status
        report("test", status, "", str(test), "", "")
    elif kind.__module__ == "doctest":
        report("test", status, "", test.id(), "", "")
    else:
        file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ROOT
        name = f"{kind.__name__}::{method}"
        report("test", status, os.path.relpath(file, ROOT), name, method, case)


def case_of(test: Any, subtest: Any) -> str:
    """Returns what a subtest's id adds to its test's, such as ` (n=2)`."""
    return str(subtest.id()[len(test.id()) :])


def report_subtest(test: Any, subtest: Any, error: Any = None) -> None:
    if error is None:
        report_test(test, "passed", case_of(test, subtest))
        # If a later subtest fails, no other call ends the test itself.
        report_test(test, "passed", "")
    else:
        report_test(test, "failed", case_of(test, subtest))


def wrap(result_class: Any, name: str, status: str) -> None:
    original = getattr(result_class, name)

    def method(result: object, test: Any, *args: Any, **options: Any) -> Any:
        if is_runners(result):
            if name != "addSubTest":
                # A subtest that is skipped comes in place of its test.
                whole = getattr(test, "test_case", test)
                report_test(whole, status, case_of(whole, test))
            elif args:
                report_subtest(test, *args[:2])
        return original(result, test, *args, **options)

    setattr(result_class, name, method)


def attach(module: Any) -> None:
    for name, status in STATUS_BY_METHOD.items():
        wrap(module.TestResult, name, status)
