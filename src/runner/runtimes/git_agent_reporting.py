"""Reads a run's options and writes its rows, which `../reporting.rs` describes.

Every Python process of a run loads this, so like the scripts beside it, it imports only
what the interpreter has loaded already.
"""

from __future__ import annotations

import os

# These are bound now, because a test may replace them with mocks.
from os import O_APPEND, O_CREAT, O_WRONLY, close, getpid, write
from os import open as open_file
from os.path import abspath, relpath

FOLDER = os.environ.get("GIT_AGENT_REPORTS", "")
ROOT = os.environ.get("GIT_AGENT_ROOT", "")
REAL_ROOT = os.path.realpath(ROOT)
FAILS_FAST = "GIT_AGENT_FAIL_FAST" in os.environ
LEARNS_USAGE = "GIT_AGENT_LEARN" in os.environ
IS_PARTIAL = os.path.exists(f"{FOLDER}/only")
# Set while a runner reports, so that a runner which one of its tests starts does not.
CLAIM = "GIT_AGENT_REPORTING"
SEPARATORS = str.maketrans("\t\n\r", "   ")


class Process:
    """What the runner in this process is doing."""

    # The variable is not enough, because a test may clear the environment.
    has_claim = False
    # The group and the title of the test that is running.
    test = ("", "")


def append(extension: str, rows: str) -> None:
    """Adds whole rows to one of this process's files."""
    try:
        path = f"{FOLDER}/{getpid()}.{extension}"
        file = open_file(path, O_WRONLY | O_CREAT | O_APPEND, 0o600)
        try:
            write(file, rows.encode(errors="replace"))
        finally:
            close(file)
    except OSError:
        pass


def as_field(text: str) -> str:
    return text.translate(SEPARATORS)


def report(*fields: str) -> None:
    """Writes one row of this process's report."""
    append("tsv", "\t".join(map(as_field, fields)) + "\n")


def read_option(name: str) -> list[tuple[str, str]]:
    """Returns the rows of one of the files that hold the run's options."""
    try:
        with open(f"{FOLDER}/{name}", encoding="utf-8") as file:
            rows = [row.rstrip("\n").partition("\t") for row in file]
    except OSError:
        return []
    return [(first, second) for first, _, second in rows]


def path_in_repository(file: str) -> str:
    """Names a file from the root. The name starts with `../` if it lies elsewhere."""
    file = abspath(file)
    for root in (ROOT, REAL_ROOT):
        if file.startswith(root + "/"):
            return file[len(root) + 1 :]
    return relpath(file, REAL_ROOT)


def is_claimed() -> bool:
    return Process.has_claim or CLAIM in os.environ


def claim() -> bool:
    """Makes the caller the runner that reports, unless another one already is."""
    if is_claimed():
        return False
    Process.has_claim = True
    os.environ[CLAIM] = "1"
    return True


def release() -> None:
    """Lets the next runner report, for a script that starts several in turn."""
    Process.has_claim = False
    os.environ.pop(CLAIM, None)
