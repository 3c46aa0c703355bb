"""Has pytest and unittest report each test, and notes which of the watched lines run.

Python imports this as it starts. `../mod.rs` describes the files that it reads and writes.
"""

from __future__ import annotations

import builtins
import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader
from os import O_APPEND, O_CREAT, O_WRONLY, close, getpid, write
from os import open as open_file

# Importing `typing` would slow every process down.
TYPE_CHECKING = False
if TYPE_CHECKING:
    import ast
    from typing import Any

FOLDER = os.environ.get("GIT_AGENT_REPORTS", "")
ROOT = os.environ.get("GIT_AGENT_ROOT", "")
# Set once a runner reports, so that a runner which one of its tests starts does not.
CLAIM = "GIT_AGENT_REPORTING"


def report(*fields: str) -> None:
    line = "\t".join(" ".join(field.split()) for field in fields) + "\n"
    try:
        file = open_file(
            f"{FOLDER}/{getpid()}.tsv", O_WRONLY | O_CREAT | O_APPEND, 0o600
        )
        write(file, line.encode(errors="replace"))
        close(file)
    except OSError:
        pass


def asked(name: str) -> list[str]:
    try:
        with open(f"{FOLDER}/{name}", encoding="utf-8") as file:
            return file.read().splitlines()
    except OSError:
        return []


def claim() -> bool:
    is_free = CLAIM not in os.environ
    os.environ[CLAIM] = "1"
    return is_free


class PytestPlugin:
    def __init__(self) -> None:
        self.root = ROOT
        self.failed: set[str] = set()

    def pytest_configure(self, config: Any) -> None:
        self.root = str(config.rootdir)
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        left_out = [os.path.join(ROOT, path) for path in asked("left-out")]
        config.option.ignore = [*(config.option.ignore or []), *left_out]

    def note(self, node: str, status: str) -> None:
        path, _, rest = node.partition("::")
        name, bracket, case = rest.partition("[")
        group = os.path.relpath(os.path.join(self.root, path), ROOT)
        report("test", status, group, name, name.split("::")[-1], bracket + case)

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.note(report.nodeid, "broken")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        # It stays so if the process ends inside the test.
        self.note(nodeid, "failed")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.failed.add(report.nodeid)
            self.note(report.nodeid, "failed")
        elif report.nodeid not in self.failed and (
            report.skipped or (report.passed and report.when == "call")
        ):
            self.note(report.nodeid, report.outcome)


def attach_to_pytest(module: Any) -> None:
    get_config = module.get_config

    def with_plugin(*args: Any, **options: Any) -> Any:
        config = get_config(*args, **options)
        if claim():
            config.pluginmanager.register(PytestPlugin(), "git-agent")
        return config

    module.get_config = with_plugin


def attach_to_unittest(module: Any) -> None:
    # The first result that is used is the runner's. Any other belongs to a test.
    owner: list[object] = []

    def note(test: Any, status: str, case: str) -> None:
        kind, method = type(test), getattr(test, "_testMethodName", None)
        if method is None or kind.__module__ == "unittest.loader":
            report(
                "test",
                "broken" if status == "failed" else status,
                "",
                str(test),
                "",
                "",
            )
        elif kind.__module__ == "doctest":
            report("test", status, "", test.id(), "", "")
        else:
            file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ROOT
            name = f"{kind.__name__}::{method}"
            report("test", status, os.path.relpath(file, ROOT), name, method, case)

    def wrap(name: str, status: str) -> None:
        original = getattr(module.TestResult, name)

        def method(result: object, test: Any, *args: Any, **options: Any) -> Any:
            if not owner:
                owner.append(result if claim() else None)
            if result is owner[0]:
                if name != "addSubTest":
                    whole = getattr(test, "test_case", test)
                    note(whole, status, test.id()[len(whole.id()) :])
                elif args[1:] and args[1] is not None:
                    note(test, status, args[0].id()[len(test.id()) :])
                elif args:
                    note(test, "passed", args[0].id()[len(test.id()) :])
                    note(test, "passed", "")
            return original(result, test, *args, **options)

        setattr(module.TestResult, name, method)

    for name in (
        "startTest",
        "addFailure",
        "addError",
        "addSubTest",
        "addUnexpectedSuccess",
    ):
        wrap(name, "failed")
    wrap("addSuccess", "passed")
    wrap("addSkip", "skipped")
    wrap("addExpectedFailure", "skipped")


class AfterImport:
    """Attaches to each runner once it is imported."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        attach = {
            "_pytest.config": attach_to_pytest,
            "unittest.result": attach_to_unittest,
        }.get(name)
        spec: Any = attach and PathFinder.find_spec(name, path, target)
        if not attach or not spec or not isinstance(spec.loader, SourceFileLoader):
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_attach(module: Any) -> None:
            execute(module)
            attach(module)

        loader.exec_module = execute_and_attach
        return spec


def instrument(tree: ast.AST, path: str, watched: set[int]) -> None:
    """Puts a call before each statement on a watched line."""
    import ast

    def with_call(statement: Any) -> list[Any]:
        inner = getattr(statement, "body", None) or getattr(statement, "cases", None)
        last = (
            statement.lineno
            if inner
            else getattr(statement, "end_lineno", statement.lineno)
        )
        lines = ",".join(
            str(line) for line in range(statement.lineno, last + 1) if line in watched
        )
        is_text = isinstance(statement, ast.Expr) and isinstance(
            statement.value, ast.Constant
        )
        if not lines or is_text or getattr(statement, "module", "") == "__future__":
            return [statement]
        report("lines", "missed", path, lines)
        call = ast.parse(f"__git_agent_ran__({path!r}, {lines!r})").body[0]
        for node in ast.walk(call):
            ast.copy_location(node, statement)
        return [call, statement]

    for node in list(ast.walk(tree)):
        for field in ("body", "orelse", "finalbody"):
            block = getattr(node, field, None)
            if isinstance(block, list):
                block[:] = [new for statement in block for new in with_call(statement)]


def watch(files: dict[str, str]) -> None:
    seen: set[tuple[str, str]] = set()
    get_code = SourceFileLoader.get_code

    def ran(path: str, lines: str) -> None:
        if (path, lines) not in seen:
            seen.add((path, lines))
            report("lines", "ran", path, lines)

    def get_watched_code(loader: SourceFileLoader, name: str) -> Any:
        path = os.path.normpath(loader.path)[len(ROOT) + 1 :]
        if path not in files or not loader.path.startswith(ROOT):
            return get_code(loader, name)
        import ast

        tree = ast.parse(loader.get_data(loader.path), loader.path)
        instrument(tree, path, {int(line) for line in files[path].split(",") if line})
        ran(path, "")
        return compile(tree, loader.path, "exec", dont_inherit=True)

    vars(builtins)["__git_agent_ran__"] = ran
    loader_class: Any = SourceFileLoader
    loader_class.get_code = get_watched_code


def start() -> None:
    sys.meta_path.insert(0, AfterImport())
    files = dict(line.rsplit("\t", 1) for line in asked("watched") if ".py\t" in line)
    if files:
        watch(files)
    # The installation's own module of this name still runs.
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = own


start()
