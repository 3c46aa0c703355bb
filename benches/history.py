"""Times the commands in a repository with 10 merged tasks, and in one with 10,000.

The records are copies of a real task's, and every merged branch is still there. "task starts" is
the time until its --with command runs. Each figure is the median of five runs, in seconds.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from scratch import Repository

EDIT = "echo 'trim = True' >> names.py"
BATCH = 100


def history(root: Path, count: int) -> Repository:
    repository = Repository(root)
    policy = "checks: {lint: 'true', test: 'grep -q trim names.py'}\n"
    files = [("names.py", "names = []\n"), (".git-agent/config.yaml", policy)]
    repository.commit("main", None, files)
    repository.git("config", "agent.model", "none")
    repository.git("reset", "--hard")
    request = "make names trim the padding around each name before it is stored"
    repository.git("agent", "task", request, "--id", "sample", "--with", EDIT)
    records = {
        name: repository.git("show", f"agent/sample:.git-agent/tasks/sample/{name}")
        for name in ("intent.yaml", "evidence.yaml")
    }
    repository.git("branch", "-D", "agent/sample")
    for first in range(0, count, BATCH):
        ids = [f"make-names-trim-{n:06x}" for n in range(first, count)[:BATCH]]
        files = [
            (f".git-agent/tasks/{id}/{name}", f"# {id}\n" + text.replace("sample", id))
            for id in ids
            for name, text in records.items()
        ]
        repository.commit("main", "main", files)
        branches = "".join(f"create refs/heads/agent/{id} main\n" for id in ids)
        repository.git("update-ref", "--stdin", stdin=branches.encode())
    repository.git("gc", "--quiet")
    repository.git("reset", "--hard")
    repository.git("agent", "task", request, "--id", "open", "--with", EDIT)
    return repository


def measure(repository: Repository) -> dict[str, float]:
    marker = repository.root.parent / "started"

    def timed(*words: str) -> float:
        began = time.perf_counter()
        repository.git("agent", *words)
        return time.perf_counter() - began

    def uncached(command: str) -> float:
        for cache in (repository.root / ".git/git-agent").glob("digests-*"):
            cache.unlink()
        return timed(command)

    def start() -> float:
        began = time.time()
        timed("task", "trim", "--with", f"touch {marker}; {EDIT}")
        return marker.stat().st_mtime - began

    runs: dict[str, Callable[[], float]] = {
        "list, first time": lambda: uncached("list"),
        "list": lambda: timed("list"),
        "insights, first time": lambda: uncached("insights"),
        "insights": lambda: timed("insights"),
        "gate": lambda: timed("gate", "open"),
        "task starts": start,
        "whole task": lambda: timed("task", "trim", "--with", EDIT),
    }
    return {
        name: statistics.median(run() for _ in range(5)) for name, run in runs.items()
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        place = Path(sys.argv[1] if len(sys.argv) > 1 else folder)
        place.mkdir(parents=True, exist_ok=True)
        few, many = (measure(history(place / str(n), n)) for n in (10, 10_000))
    print(f"{'':22}{'10':>8}{'10,000':>8}")
    for name in few:
        print(f"{name:22}{few[name]:8.3f}{many[name]:8.3f}")


if __name__ == "__main__":
    main()
