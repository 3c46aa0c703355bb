"""Starts our scripts, and loads a runner's reporter once the runner is imported.

Python imports this as it starts.
"""

from __future__ import annotations

import builtins
import os
import sys

import git_agent_loading as loading
from git_agent_reporting import LEARNS_USAGE

# Importing `typing` would slow every process down.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Each reporter in this folder is named after the module that it attaches to.
REPORTERS = f"{loading.SCRIPTS}runners"
TRIGGERS = {name[:-3] for name in os.listdir(REPORTERS) if name.endswith(".py")}
if LEARNS_USAGE:
    TRIGGERS.add("multiprocessing.process")


def attach(name: str, module: Any) -> None:
    if name == "multiprocessing.process":
        import git_agent_usage as usage

        # With a fork server, it is another process that forks.
        usage.note_calls_as_processes(module.BaseProcess, "start")
        return
    loader = loading.SourceFileLoader(name, f"{REPORTERS}/{name}.py")
    reporter: dict[str, Any] = {"__name__": "git_agent_reporter"}
    exec(loader.get_code(name), reporter)  # noqa: S102
    reporter["attach"](module)


class Finder:
    """Finds our scripts, and attaches a reporter to each module that has one."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        find_on_path = loading.EXTERNAL.PathFinder.find_spec
        if name.startswith("git_agent_"):
            return find_on_path(name, [loading.OWN_FOLDER])
        if name not in TRIGGERS:
            return None
        spec = find_on_path(name, path, target)
        if not spec or not isinstance(spec.loader, loading.SourceFileLoader):
            return None
        execute = spec.loader.exec_module

        def execute_and_attach(module: Any) -> None:
            execute(module)
            try:
                attach(name, module)
            except (AttributeError, ImportError):
                # This is a version that we do not know, or the project's own module.
                pass

        spec.loader.exec_module = execute_and_attach
        return spec


def watch_calls(function_name: str) -> Any:
    import git_agent_calls

    return lambda target: git_agent_calls.watch(function_name, target)


def start() -> None:
    sys.meta_path.insert(0, Finder())
    vars(builtins)["__git_agent_watch__"] = watch_calls
    loading.start()
    # The installation's own module of this name still runs.
    sys.path[:] = [folder for folder in sys.path if folder != loading.OWN_FOLDER]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = own


start()
