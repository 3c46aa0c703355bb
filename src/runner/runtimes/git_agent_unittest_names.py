"""Names unittest's tests, and the stand-ins for those that it could not load or set up."""

from __future__ import annotations

import os
import sys

from git_agent_reporting import path_in_repository

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from git_agent_selection import Selection

# The attribute in which a loader's stand-in is told the file that it stands for.
FILE = "_git_agent_file"


def is_stand_in(test: Any) -> bool:
    has_method = hasattr(test, "_testMethodName")
    return not has_method or type(test).__module__ == "unittest.loader"


def of(test: Any) -> tuple[str, str, str, str]:
    """Returns a test's group, name, title and case."""
    if hasattr(test, FILE):
        return path_in_repository(getattr(test, FILE)), "", "", ""
    if is_stand_in(test):
        return of_fixture(str(test))
    if hasattr(test, "_dt_test"):
        file = test._dt_test.filename
        return path_in_repository(file) if file else "", test.id(), "", ""
    kind = type(test)
    method = test._testMethodName
    return group_of(kind.__module__), f"{kind.__name__}::{method}", method, ""


def of_fixture(description: str) -> tuple[str, str, str, str]:
    """Reads `setUpModule (tests.test_a)` or `setUpClass (tests.test_a.Sums)`."""
    fixture, _, owner = description.rstrip(")").partition(" (")
    if fixture.endswith("Module") and group_of(owner):
        return group_of(owner), "", "", f" ({fixture})"
    if fixture.endswith("Class"):
        module, _, name = owner.rpartition(".")
        # The class may be nested in another.
        while module and module not in sys.modules:
            module = module.rpartition(".")[0]
        if group_of(module):
            return group_of(module), name, "", f" ({fixture})"
    return "", description, "", ""


def group_of(module: str) -> str:
    file = getattr(sys.modules.get(module), "__file__", None)
    return path_in_repository(file) if file else ""


def is_selected(test: Any, selection: Selection) -> bool:
    group, name, title, _ = of(test)
    if not is_stand_in(test):
        return selection.has_test(group, name, title)
    # What could not be loaded stays if a selected test may be in it.
    if not group or group == "__init__.py":
        return True
    folder, _, file_name = group.rpartition("/")
    return selection.may_have_part_of(folder if file_name == "__init__.py" else group)


def stand_ins(tests: Any) -> list[Any]:
    """The loader's stand-ins at the top of a suite that do not know their file yet."""
    return [
        test
        for test in getattr(tests, "_tests", ())
        if type(test).__module__ == "unittest.loader" and not hasattr(test, FILE)
    ]


def find_test_path(
    original: Any, loader: Any, path: str, *args: Any, **more: Any
) -> Any:
    found = original(loader, path, *args, **more)
    for test in stand_ins(found[0]):
        setattr(test, FILE, f"{path}/__init__.py" if os.path.isdir(path) else path)
    return found


def load_tests_from_name(
    original: Any, loader: Any, name: str, module: Any = None
) -> Any:
    tests = original(loader, name, module)
    for test in stand_ins(tests):
        file = find_file(name) if module is None else getattr(module, "__file__", None)
        if file:
            setattr(test, FILE, file)
    return tests


def find_file(name: str) -> str | None:
    """Finds the module in a name such as `tests.test_a.Sums`, without importing it."""
    parts = name.split(".")
    for count in range(len(parts), 0, -1):
        endings = [".py", "/__init__.py"] if count == len(parts) else [".py"]
        for folder in sys.path:
            for ending in endings:
                file = os.path.join(folder, *parts[:count]) + ending
                if os.path.isfile(file):
                    return os.path.abspath(file)
    return None
