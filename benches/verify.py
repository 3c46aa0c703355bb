"""What `verify` costs beside one run of a project's tests.

Usage: verify.py CLONE COMMAND COMMIT

CLONE is a throwaway clone with its dependencies installed, COMMAND runs its tests, and COMMIT is
the change to verify. Cold runs start with an empty cache. Each figure is the median of five.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from honest_commits import git, stage
from scratch import ENVIRONMENT


def seconds(clone: Path, command: str, cache: str) -> float:
    # Checks write no bytecode, so neither side of the comparison has any.
    variables = {**ENVIRONMENT, "XDG_CACHE_HOME": cache, "PYTHONDONTWRITEBYTECODE": "1"}
    began = time.monotonic()
    subprocess.run(
        command, shell=True, cwd=clone, env=variables, capture_output=True, check=True
    )
    return time.monotonic() - began


def main() -> None:
    clone, command, commit = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
    stage(clone, commit, command)
    tip = git(clone, "rev-parse", "HEAD").strip()
    times: dict[str, list[float]] = {"tests": [], "cold": [], "base known": []}
    for _ in range(5):
        with tempfile.TemporaryDirectory() as cache:
            times["tests"].append(seconds(clone, command, cache))
            for name in ("cold", "base known"):
                times[name].append(
                    seconds(clone, "git-agent verify --base main --model none", cache)
                )
                git(clone, "reset", "-q", "--hard", tip)
    tests = statistics.median(times["tests"])
    print(f"{os.cpu_count()} cores")
    for name, runs in times.items():
        print(
            f"{name}: {statistics.median(runs):.2f} s, {statistics.median(runs) / tests:.2f} times"
        )


if __name__ == "__main__":
    main()
