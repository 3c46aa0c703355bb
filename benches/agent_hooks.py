#!/usr/bin/env python3
"""Times the hooks for other agents in a checkout of 100,000 files, and `check` beside `verify`."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from scratch import Repository

from gate import path, source

TEST = "import unittest, calc\nclass T(unittest.TestCase):\n    def test(self): assert calc.half(4) == 2\n"
PROJECT = [
    (".git-agent/config.yaml", "checks: {test: python3 -m unittest test_calc}\n"),
    ("calc.py", "def half(n):\n    return n // 2\n"),
    ("test_calc.py", TEST),
]


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def checkout(root: Path, files: int) -> Repository:
    repo = Repository(root)
    others = ((path(n), source(n, 1)) for n in range(files))
    repo.commit("main", None, [*PROJECT, *others])
    repo.git("switch", "--force", "--create", "work", "main")
    return repo


def hooks(repo: Repository) -> None:
    def hook(*event: str) -> float:
        call = json.dumps({"session_id": "s", "prompt": "halve exactly"}).encode()
        words = ["agent", "hooks", "agent", "claude", *event]
        return timed(lambda: repo.git(*words, stdin=call))

    times: dict[str, list[float]] = {
        "prompt": [],
        "tool": [],
        "stop": [],
        "git status": [],
    }
    # Git reads a file again while it is as new as the index.
    time.sleep(1)
    repo.git("status")
    for turn in range(16):
        times["prompt"].append(hook("prompt"))
        hook("begin")
        before = hook("before-tool")
        if turn == 0:
            (repo.root / "notes.md").write_text("A note.\n")
        times["tool"].append(before + hook("after-tool"))
        time.sleep(0.3)
        times["stop"].append(hook("stop"))
        times["git status"].append(timed(lambda: repo.git("status")))
    for name, (_, *runs) in times.items():
        print(f"{name}: {statistics.median(runs):.0f} ms, at most {max(runs):.0f} ms")


def checks(repo: Repository) -> None:
    def pair(turn: int) -> tuple[float, float]:
        (repo.root / "calc.py").write_text(
            f"def half(n):\n    return n / 2 + 0 * {turn}\n"
        )
        check = timed(lambda: repo.git("agent", "check"))
        repo.git("commit", "--all", "--message", "Halve exactly")
        return check, timed(lambda: repo.git("agent", "verify", "--model", "none"))

    pairs = [pair(turn) for turn in range(6)][1:]
    check, verify = (statistics.median(side) for side in zip(*pairs))
    print(f"check: {check:.0f} ms beside verify: {verify:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        hooks(checkout(Path(scratch) / "large", 100_000))
        checks(checkout(Path(scratch) / "small", 1000))
