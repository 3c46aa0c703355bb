"""A throwaway copy of a real project, for the benchmarks that run its tests.

A folder of clones holds each project as NAME, and its description as NAME.json:

    test      the command that runs its tests
    setup     a command to run once in the copy, if the clone lacks a dependency
    path      folders of the clone to put first on the PATH, such as `.venv/bin`
    change    a command that fixes or adds a function, with its test
    break     a command that breaks one more function
    edit      a command that edits that function, and keeps it right
    faults    for each kind of fault (`source`, `data`, `settings`), the pathspecs of its files

These commands run without a sandbox, so describe only projects that you trust.
"""

import argparse
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scratch import ENVIRONMENT


@dataclass
class Ended:
    # It is None for a command that ran out of time.
    status: int | None
    stdout: str
    stderr: str
    processor_seconds: float


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Project:
    def __init__(self, root: Path, description: dict[str, Any]) -> None:
        self.root = root
        self.description = description
        folders = [str(root / folder) for folder in description.get("path", [])]
        self.variables = {
            **ENVIRONMENT,
            "PATH": os.pathsep.join([*folders, os.environ["PATH"]]),
        }
        self.use_cache("cache")

    def use_cache(self, name: str) -> None:
        """Gives the commands from here on the cache of this name, which starts empty."""
        self.variables["XDG_CACHE_HOME"] = str(self.root.parent / name)

    def attempt(
        self, command: str, stdin: str = "", limit: float | None = None
    ) -> Ended:
        """Runs a command that may fail."""
        before = children_seconds()
        with subprocess.Popen(
            ["sh", "-c", command],
            cwd=self.root,
            env=self.variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                stdout, stderr = process.communicate(stdin, timeout=limit)
            except subprocess.TimeoutExpired:
                return Ended(None, "", "", 0)
            finally:
                # A planted fault can make a test loop for ever.
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        return Ended(process.returncode, stdout, stderr, children_seconds() - before)

    def run(self, command: str, stdin: str = "") -> Ended:
        """Runs a command that must succeed."""
        ended = self.attempt(command, stdin)
        if ended.status != 0:
            raise SystemExit(f"{command}: {(ended.stdout + ended.stderr)[-3000:]}")
        if ended.processor_seconds >= 0.5:
            seconds = ended.processor_seconds
            print(f"{seconds:7.1f} s  {command[:80]}", file=sys.stderr, flush=True)
        return ended

    def apply(self, edit: str) -> None:
        """Makes one of the description's edits."""
        before = self.run("git diff HEAD").stdout
        self.run(f"{self.description[edit]}\ngit add --intent-to-add .")
        if self.run("git diff HEAD").stdout == before:
            raise SystemExit(f"`{edit}` changed nothing")

    def start_turn(self, session: str) -> None:
        """Tells the hooks that an agent was given a prompt."""
        self.hook("prompt", session)
        # The prompt hook leaves this to the background, where it could see the next edit.
        self.hook("begin", session)
        time.sleep(1)

    def hook(self, event: str, session: str) -> Ended:
        call = json.dumps({"session_id": session, "prompt": "Go on"})
        return self.run(f"git-agent -v hooks agent claude {event}", call)


def blocks(stop: Ended) -> bool:
    """Whether the stop hook sent the agent back."""
    return bool(json.loads(stop.stdout or "{}").get("decision") == "block")


def parser(usage: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=usage, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clones", type=Path, help="see project.py")
    parser.add_argument("name")
    return parser


@contextmanager
def copy_of(clones: Path, name: str) -> Iterator[Project]:
    """Copies a clone with its ignored files, and gives it a `main` with a policy and the hooks."""
    description = json.loads((clones / f"{name}.json").read_text())
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        root = Path(folder, "repo")
        subprocess.run(["cp", "-a", f"{clones / name}/.", root], check=True)
        (root / ".git-agent").mkdir(exist_ok=True)
        policy = {"checks": {"test": description["test"]}}
        (root / ".git-agent/config.yaml").write_text(json.dumps(policy) + "\n")
        project = Project(root, description)
        project.run("git branch -M main && git config agent.model none")
        # The default branch of a remote would be taken for the target.
        project.run("git remote | xargs -rn1 git remote remove")
        project.run(description.get("setup", ":"))
        project.run("git add -Af .git-agent && git add -A && git commit -qm Policy")
        project.run("git agent init --agents claude --no-trial --no-hooks")
        project.run("git add -A && git commit -qm Hooks --allow-empty")
        yield project
