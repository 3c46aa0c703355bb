#!/usr/bin/env python3
"""Times a verdict beside `git diff --stat`, and the hooks beside an empty shell hook.

Every figure is the median of runs that alternate between the two sides.
"""

import random
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from scratch import Repository

# The changes below make this test pass, and it notices a file that is broken on purpose.
TEST = "grep -q _80 src/part0/unit0/file0.py && ! git diff HEAD | grep -q raise"
POLICY = (
    ".git-agent/config.yaml",
    f"checks: {{test: '{TEST}'}}\nlimits: {{check_seconds: 10}}\n",
)
WORDS = ["order", "item", "count", "user", "name", "total", "cache", "token", "page"]

Side = Callable[[], float]


def seconds(repo: Repository, *words: str) -> float:
    began = time.perf_counter()
    repo.git(*words, allow=int(words[0] == "agent"))
    return time.perf_counter() - began


def compare(title: str, ours: Side, theirs: Side, runs: int = 15) -> None:
    pairs = [(ours(), theirs()) for _ in range(runs + 1)][1:]
    mine, other = (statistics.median(side) * 1000 for side in zip(*pairs))
    print(f"{title}: {mine:.0f} ms beside {other:.0f} ms, {mine / other:.2f} times")


def path(number: int) -> str:
    return f"src/part{number % 100}/unit{number // 100 % 50}/file{number}.py"


def source(number: int, functions: int) -> str:
    choose = random.Random(number).choice
    return "".join(
        f"def {choose(WORDS)}_{n}({choose(WORDS)}):\n"
        f"    return {choose(WORDS)}.{choose(WORDS)} + {number}\n\n\n"
        for n in range(functions)
    )


def verdicts(folder: Path) -> None:
    repo = Repository(folder / "large")
    changed = range(0, 100_000, 20)
    files = ((path(n), source(n, 80 if n in changed else 1)) for n in range(100_000))
    repo.commit("main", None, [POLICY, *files])
    for count in (5, 5000):
        branch = f"change-{count}"
        edits = [(path(n), source(n, 81)) for n in changed[:count]]
        repo.commit(branch, "main", edits)
        spent = seconds(repo, "agent", "verify", branch, "--model", "none")
        print(f"verify of {count} of 100,000 files, once: {spent:.1f} s")
        if '"allowed": true' not in repo.git("agent", "gate", branch, "--json"):
            raise SystemExit("the change was meant to pass")

        def gate(branch: str = branch) -> float:
            return seconds(repo, "agent", "gate", branch)

        def diff(branch: str = branch) -> float:
            return seconds(repo, "diff", "--stat", f"main...{branch}")

        compare(f"verdict on {count} of 100,000 files", gate, diff)


def hooked(root: Path, real: bool) -> Repository:
    repo = Repository(root)
    repo.commit("main", None, [POLICY])
    for number in range(50):
        repo.commit("side", "side" if number else "main", [(path(number), "x\n")])
    repo.git("switch", "--force", "side")
    if real:
        repo.git("agent", "hooks", "install")
    else:
        hook = root / ".git/hooks/reference-transaction"
        hook.write_text("#!/bin/sh\n")
        hook.chmod(0o755)
    return repo


def hooks(folder: Path) -> None:
    ours, empty = hooked(folder / "ours", True), hooked(folder / "empty", False)
    remote = Repository(folder / "remote")
    remote.commit("main", None, [POLICY])
    refs = "".join(f"create refs/heads/b{n} main\n" for n in range(1000))
    remote.git("update-ref", "--stdin", stdin=refs.encode())

    def rebase(repo: Repository) -> Side:
        return lambda: seconds(repo, "rebase", "--force-rebase", "main")

    def fetch(repo: Repository) -> Side:
        def run() -> float:
            for place in (".git/refs/remotes", ".git/logs/refs/remotes"):
                shutil.rmtree(repo.root / place, ignore_errors=True)
            spec = "refs/heads/*:refs/remotes/origin/*"
            return seconds(repo, "fetch", str(remote.root), spec)

        return run

    compare("rebase of 50 commits", rebase(ours), rebase(empty))
    compare("fetch of 1,000 refs", fetch(ours), fetch(empty), runs=7)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        verdicts(Path(scratch))
        hooks(Path(scratch))
