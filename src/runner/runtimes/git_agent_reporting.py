"""What the reporters of Python's runners share.

`../reporting.rs` describes the files that it reads and writes.
"""

from __future__ import annotations

import os

# These are bound now, because a test may replace them with mocks.
from os import O_APPEND, O_CREAT, O_WRONLY, close, getpid, write
from os import open as open_file

FOLDER = os.environ.get("GIT_AGENT_REPORTS", "")
ROOT = os.environ.get("GIT_AGENT_ROOT", "")
# Set once a runner reports, so that a runner which one of its tests starts does not.
CLAIM = "GIT_AGENT_REPORTING"


def report(*fields: str) -> None:
    """Writes one row of this process's report."""
    line = "\t".join(" ".join(field.split()) for field in fields) + "\n"
    try:
        file = open_file(
            f"{FOLDER}/{getpid()}.tsv", O_WRONLY | O_CREAT | O_APPEND, 0o600
        )
        write(file, line.encode(errors="replace"))
        close(file)
    except OSError:
        pass


def read_option(name: str) -> list[str]:
    """Returns the lines of one of the files that hold the run's options."""
    try:
        with open(f"{FOLDER}/{name}", encoding="utf-8") as file:
            return file.read().splitlines()
    except OSError:
        return []


def claim() -> bool:
    """Makes the caller the runner that reports, unless another one already is."""
    is_free = CLAIM not in os.environ
    os.environ[CLAIM] = "1"
    return is_free
