"""Notes which functions each test uses, in the rows that `../usage.rs` describes.

A place is a path and a line with a tab between them. Each function's probe stores its
place in `used`, which is emptied whenever a test or shared work starts or ends. Shared
work, such as an import or a session's fixture, runs once and serves every test.
"""

from __future__ import annotations

import atexit
import os
import sys

from git_agent_reporting import append, as_field

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

used: dict[str, None] = {}


class Notes:
    """What this process has seen, and what it has written of that."""

    def __init__(self) -> None:
        self.is_in_test = False
        self.shared_depth = 0
        self.of_test: set[str] = set()
        self.shared: set[str] = set()
        self.written_shared: set[str] = set()
        self.place_numbers: dict[str, str] = {}
        self.stretches: dict[object, int] = {}
        # The names at each file's top level, which include those of its imports.
        self.names: dict[str, tuple[str, ...]] = {}
        self.processes_started = 0
        self.processes_before_test = 0


notes = Notes()


def collect() -> None:
    """Gives the places that have run to the work that is under way."""
    places = used.copy()
    used.clear()
    if notes.is_in_test and not notes.shared_depth:
        notes.of_test.update(places)
    else:
        notes.shared.update(places)


def note_file(path: str, has_probes: bool) -> None:
    notes.shared.add(f"{path}\t0" if has_probes else f"{path}\t")


def note_names(path: str, names: tuple[str, ...]) -> None:
    notes.names[path] = names


def note_test_files(paths: set[str]) -> None:
    """Shares a test file's top level with the test files that import it."""
    by_module: dict[str, list[str]] = {}
    for path in paths:
        module = path.rpartition("/")[2].partition(".")[0]
        by_module.setdefault(module, []).append(path)
    rows = []
    for path in paths:
        for name in notes.names.get(path, ()):
            for imported in by_module.get(name.rpartition(".")[2], ()):
                rows += uses_rows(stretch_of(imported), {f"{path}\t0"})
    append("uses", "".join(rows))


def enter_shared() -> None:
    collect()
    notes.shared_depth += 1


def leave_shared() -> None:
    collect()
    notes.shared_depth = max(notes.shared_depth - 1, 0)


def start_test() -> None:
    write_shared()
    notes.is_in_test = True
    # A script may run its tests while it is being imported.
    notes.shared_depth = 0
    notes.processes_before_test = notes.processes_started


def end_test(group: str, name: str, is_unwatched: bool) -> None:
    # This is not left for the exit, which a crash would skip.
    write_shared()
    notes.is_in_test = False
    stretch = stretch_of((group, name))
    rows = [f"owner\t{stretch}\t{as_field(group)}\t{as_field(name)}\n"]
    rows += uses_rows(stretch, notes.of_test)
    if is_unwatched or notes.processes_started > notes.processes_before_test:
        rows.append(f"unwatched\t{stretch}\n")
    notes.of_test = set()
    append("uses", "".join(rows))


def write_shared() -> None:
    collect()
    places = notes.shared - notes.written_shared
    notes.shared = set()
    notes.written_shared |= places
    # A stretch with no owner belongs to the test files in it. So each file gets its
    # own, or the source that a test file imports would seem to matter only to that.
    by_path: dict[str, set[str]] = {}
    for place in places:
        by_path.setdefault(place.partition("\t")[0], set()).add(place)
    rows = []
    for path, own in by_path.items():
        rows += uses_rows(stretch_of(path), own)
    if rows:
        append("uses", "".join(rows))


def stretch_of(key: object) -> int:
    return notes.stretches.setdefault(key, len(notes.stretches))


def uses_rows(stretch: int, places: set[str]) -> list[str]:
    numbers = notes.place_numbers
    rows = []
    for place in places.difference(numbers):
        numbers[place] = str(len(numbers))
        rows.append(f"place\t{numbers[place]}\t{place}\n")
    rows.append(f"uses\t{stretch}\t{','.join(map(numbers.__getitem__, places))}\n")
    return rows


def processes_started() -> int:
    return notes.processes_started


def note_process() -> None:
    notes.processes_started += 1


def forget_parent() -> None:
    """A forked child writes a file of its own, in which no place has a number yet."""
    global notes
    notes = Notes()
    used.clear()


def note_calls_as_processes(owner: Any, name: str) -> None:
    original = getattr(owner, name, None)
    if original is None:
        return

    def start_process(*args: Any, **options: Any) -> Any:
        note_process()
        return original(*args, **options)

    # `pickle` finds a function by these.
    for attribute in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(start_process, attribute, getattr(original, attribute))
    setattr(owner, name, start_process)


def start() -> None:
    atexit.register(write_shared)
    # An audit hook would see processes start too, but it slows every call of `id`.
    os.register_at_fork(before=note_process, after_in_child=forget_parent)
    note_calls_as_processes(__import__("_posixsubprocess"), "fork_exec")
    posix = sys.modules["posix"]
    for name in ("system", "posix_spawn", "posix_spawnp"):
        if hasattr(posix, name):
            note_calls_as_processes(posix, name)
            setattr(os, name, getattr(posix, name))
