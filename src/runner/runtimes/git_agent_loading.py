"""Gives Python the code of each module, from the cache and with the run's probes."""

from __future__ import annotations

import _imp
import builtins
import os
import sys
from os.path import exists

import git_agent_cache as cache
from git_agent_reporting import (
    IS_PARTIAL,
    LEARNS_USAGE,
    path_in_repository,
    read_option,
    report,
)

if LEARNS_USAGE:
    import git_agent_usage as usage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

# Python has these loaded already, unlike the `importlib` that names them in public.
BOOTSTRAP: Any = sys.modules["_frozen_importlib"]
EXTERNAL: Any = sys.modules["_frozen_importlib_external"]
SourceFileLoader = EXTERNAL.SourceFileLoader
plain_get_code = SourceFileLoader.get_code
plain_source_to_code = SourceFileLoader.source_to_code

OWN_FOLDER = os.path.dirname(__file__)
SCRIPTS = os.path.dirname(OWN_FOLDER) + "/"
WATCHED = dict(read_option("watched"))
PROBES_VERSION = cache.digest(cache.read(f"{OWN_FOLDER}/git_agent_probes.py"))
INSTALLED_FOLDERS = {"site-packages", "dist-packages", "__pypackages__", ".eggs"}
# A file with one of these words may hand its functions to something that reads their
# bytecode, and that would refuse a probe.
BYTECODE_READERS = (
    b"numba",
    b"njit",
    b"@jit",
    b"jit(",
    b".jit",
    b"torch.compile",
    b"_dynamo",
    b"co_code",
)

lines_that_ran: set[tuple[str, str]] = set()


def note_lines(path: str, lines: str) -> None:
    if (path, lines) not in lines_that_ran:
        lines_that_ran.add((path, lines))
        report("lines", "ran", path, lines)


def project_path(file: str) -> str | None:
    """Names a file of the project from the root, and gives `None` for any other."""
    if file.startswith(SCRIPTS):
        return None
    path = path_in_repository(file)
    if path.startswith("../") or not INSTALLED_FOLDERS.isdisjoint(path.split("/")):
        return None
    return path


def note_loaded(path: str, has_probes: bool) -> None:
    if path in WATCHED:
        note_lines(path, "")
    if LEARNS_USAGE:
        usage.note_file(path, has_probes)


def compile_file(
    file: str,
    source: bytes,
    rewrite: Callable[[Any], None] | None = None,
    rewriter: str = "",
) -> CodeType:
    """Compiles a module. `rewriter` names what `rewrite` does to its syntax tree."""
    path = project_path(file)
    wants_probes = path is not None and (LEARNS_USAGE or path in WATCHED)
    has_probes = wants_probes and not any(word in source for word in BYTECODE_READERS)
    watched = WATCHED.get(path or "", "")
    inputs = source + PROBES_VERSION + watched.encode()

    def cache_entry(marks_functions: bool) -> cache.Entry:
        # The name leaves the root out, so that all worktrees can share the entry.
        name = repr((path or file, rewriter, marks_functions, bool(watched)))
        return cache.Entry(name, inputs)

    entry = cache_entry(has_probes and LEARNS_USAGE)
    compiled = entry.load()
    if compiled is None and IS_PARTIAL and path is not None:
        # For a few tests, the probes left by a whole run cost less than compiling.
        compiled = cache_entry(marks_functions=True).load()
    if compiled is None:
        if has_probes or rewrite:
            import git_agent_probes as probes

            lines = {int(line) for line in watched.split(",") if line}
            plan = probes.Plan(path or "", lines, LEARNS_USAGE) if has_probes else None
            compiled = probes.compile_module(file, source, plan, rewrite)
        else:
            compiled = (compile(source, file, "exec", dont_inherit=True), "")
        entry.store(compiled)
    code: CodeType = compiled[0]
    _imp._fix_co_filename(code, file)  # type: ignore[attr-defined]
    if path is not None:
        note_loaded(path, has_probes)
        if LEARNS_USAGE:
            usage.note_names(path, code.co_names)
        if compiled[1]:
            report("lines", "missed", path, compiled[1])
    return code


def get_code(loader: Any, name: str) -> Any:
    file = loader.get_filename(name)
    path = None
    try:
        path = project_path(file)
        # A loader that compiles in its own way, as a type checker's does, must go on.
        is_plain = type(loader).source_to_code is plain_source_to_code
        if is_plain and (path is not None or lacks_bytecode(file)):
            return compile_file(file, loader.get_data(file))
    except Exception:  # noqa: BLE001, S110
        # If the file is at fault, Python's own loader will say so in its usual words.
        pass
    if path is not None:
        note_loaded(path, has_probes=False)
    return plain_get_code(loader, name)


def lacks_bytecode(file: str) -> bool:
    """Whether Python would compile the file anew in every process."""
    is_read_only = sys.dont_write_bytecode or file.startswith(SCRIPTS)
    return is_read_only and not exists(EXTERNAL.cache_from_source(file))


def exec_module(loader: Any, module: Any) -> None:
    """Does as Python's own, but counts what an import runs as part of no test."""
    code = loader.get_code(module.__name__)
    usage.enter_shared()
    try:
        BOOTSTRAP._call_with_frames_removed(exec, code, module.__dict__)
    finally:
        usage.leave_shared()


def replace_loader_method(method: Any) -> None:
    # Tracebacks and a warning's `stacklevel` skip the frames that have this file name.
    file = plain_get_code.__code__.co_filename
    method.__code__ = method.__code__.replace(co_filename=file)
    setattr(SourceFileLoader, method.__name__, method)


def start() -> None:
    vars(builtins)["__git_agent_ran__"] = note_lines
    vars(builtins)["__git_agent_used__"] = usage.used if LEARNS_USAGE else {}
    replace_loader_method(get_code)
    if LEARNS_USAGE:
        replace_loader_method(exec_module)
        usage.start()
    # Python compiles the script that it is started on without asking any loader.
    script = getattr(sys, "argv", [""])[0]
    path = project_path(script) if os.path.isfile(script) else None
    if path in WATCHED:
        import git_agent_script

        git_agent_script.take_over(script)
    if path is not None:
        note_loaded(path, has_probes=False)
