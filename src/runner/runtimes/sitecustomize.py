"""Loads a runner's reporter once the runner is imported, and notes which lines run.

Python imports this as it starts.
"""

from __future__ import annotations

import builtins
import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader

from git_agent_reporting import ROOT, read_option, report

# Importing `typing` would slow every process down.
TYPE_CHECKING = False
if TYPE_CHECKING:
    import ast
    from typing import Any

# Each reporter in this folder is named after the module that it attaches to.
REPORTERS = os.path.join(os.path.dirname(os.path.dirname(__file__)), "runners")
REPORTER_FILES = set(os.listdir(REPORTERS))


def attach_reporter(name: str, module: Any) -> None:
    path = os.path.join(REPORTERS, f"{name}.py")
    source = SourceFileLoader(name, path).get_data(path)
    reporter: dict[str, Any] = {"__name__": "git_agent_reporter"}
    exec(compile(source, path, "exec"), reporter)  # noqa: S102
    reporter["attach"](module)


class AfterImport:
    """An import hook that attaches a reporter to each module that has one."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        if f"{name}.py" not in REPORTER_FILES:
            return None
        spec = PathFinder.find_spec(name, path, target)
        if not spec or not isinstance(spec.loader, SourceFileLoader):
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_attach(module: Any) -> None:
            execute(module)
            attach_reporter(name, module)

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
        # A docstring and a `__future__` import work only as the first statements.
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
    """Instruments the watched files as they are imported."""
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
    rows = read_option("watched")
    files = dict(row.rsplit("\t", 1) for row in rows if ".py\t" in row)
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
