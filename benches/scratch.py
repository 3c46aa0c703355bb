"""A throwaway repository for the benchmarks, which run the `git-agent` on the PATH."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

ENVIRONMENT = {
    **os.environ,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_AUTHOR_NAME": "Bench",
    "GIT_AUTHOR_EMAIL": "bench@example.com",
    "GIT_COMMITTER_NAME": "Bench",
    "GIT_COMMITTER_EMAIL": "bench@example.com",
}


class Repository:
    def __init__(self, root: Path) -> None:
        self.root = root
        root.mkdir()
        self.git("init", "--initial-branch=main")
        self.git("config", "gc.auto", "0")
        self.git("config", "maintenance.auto", "false")

    def git(self, *words: str, stdin: bytes = b"", allow: int = 0) -> str:
        """Runs git, which may exit with 0 or with `allow`."""
        done = subprocess.run(
            ["git", *words],
            cwd=self.root,
            env=ENVIRONMENT,
            input=stdin,
            capture_output=True,
            check=False,
        )
        if done.returncode not in (0, allow):
            raise SystemExit(f"git {' '.join(words)}: {done.stderr.decode()}")
        return done.stdout.decode()

    def commit(
        self,
        branch: str,
        parent: str | None,
        files: Iterable[tuple[str, str]],
        subject: str = "Change",
    ) -> None:
        """Commits without a checkout, straight into a pack."""
        parts = [
            f"commit refs/heads/{branch}\n",
            "committer Bench <bench@example.com> 1700000000 +0000\n",
            f"data {len(subject.encode())}\n{subject}\n",
            f"from {parent}^0\n" if parent else "",
        ]
        for path, text in files:
            parts.append(f"M 100644 inline {path}\ndata {len(text.encode())}\n{text}\n")
        self.git("fast-import", "--quiet", stdin="".join(parts).encode())
