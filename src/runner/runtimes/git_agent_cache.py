"""Keeps compiled code between runs, as a fresh worktree has no `__pycache__`.

A file has one entry for each way in which it is compiled. The entry starts with a
digest of all that went into it, and is replaced when that changes.
"""

from __future__ import annotations

import _imp
import marshal
import os
import sys

# These are bound now, because a test may replace them with mocks.
from _io import FileIO
from _thread import get_ident
from os import getpid, makedirs, replace, scandir, stat, unlink

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CACHE = os.environ.get("GIT_AGENT_CACHE", "")
FOLDER = f"{CACHE}/python-code"
# The version stands for the magic number. With `-W error`, a warning fails to compile.
INTERPRETER = repr((sys.version, sys.flags.optimize, sys.warnoptions))
DAY_SECONDS = 24 * 60 * 60
MAX_AGE_SECONDS = 14 * DAY_SECONDS


def digest(data: bytes) -> bytes:
    """Hashes as Python does for its own `.pyc` files, and without importing `hashlib`."""
    return _imp.source_hash(0, data)


def read(path: str) -> bytes:
    with FileIO(path) as file:
        return file.readall()


class Entry:
    """The place of one file's code. `inputs` is all that the code is made from."""

    has_pruned = False

    def __init__(self, name: str, inputs: bytes) -> None:
        key = ascii((name, INTERPRETER)).encode()
        self.path = f"{FOLDER}/{digest(key).hex()}"
        self.stamp = digest(key + inputs)

    def load(self) -> Any:
        try:
            data = read(self.path)
            if data.startswith(self.stamp):
                return marshal.loads(data[len(self.stamp) :])
        except (OSError, EOFError, ValueError, TypeError):
            pass
        return None

    def store(self, value: Any) -> None:
        if not CACHE:
            return
        draft = f"{self.path}.{getpid()}.{get_ident()}"
        try:
            if not Entry.has_pruned:
                makedirs(FOLDER, exist_ok=True)
            with FileIO(draft, "w") as file:
                file.write(self.stamp + marshal.dumps(value))
            replace(draft, self.path)
            if not Entry.has_pruned:
                Entry.has_pruned = True
                # Tests often fake the clock, so the time is taken from the new file.
                prune(stat(self.path).st_mtime)
        except (OSError, ValueError):
            pass


def prune(now: float) -> None:
    """Removes old entries, at most once a day. One that is still needed is made again."""
    marker = f"{FOLDER}/pruned"
    if os.path.exists(marker) and now - stat(marker).st_mtime < DAY_SECONDS:
        return
    FileIO(marker, "w").close()
    for entry in list(scandir(FOLDER)):
        if now - entry.stat().st_mtime > MAX_AGE_SECONDS:
            unlink(entry.path)
