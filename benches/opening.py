#!/usr/bin/env python3
"""Measure how often a task's first prompt holds the source that a real commit changed.

It runs `task --preview` on each commit's parent, with the commit's message as the request and a
stand-in model on loopback. `--cases` gives other requests: JSON lines with `base`, `fix` and `request`.
"""

import argparse
import json
import re
import subprocess
import tempfile
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import ClassVar

SOURCE = re.compile(r"\.(py|js|ts|go|rs|rb)$")
NO_SOURCE = re.compile(r"test|spec|^(docs|examples)/")
POINTER = re.compile(r"^(\S+) (\d+)-(\d+) \S+$", re.MULTILINE)
EXCERPT = re.compile(r"^(\S+?)(?:, lines (\d+)-(\d+) of \d+)?:\n```", re.MULTILINE)


class Model(BaseHTTPRequestHandler):
    """Keeps the first prompt, and states an intent at once."""

    context = 0
    prompts: ClassVar[list[str]] = []

    def log_message(self, *_: object) -> None:
        pass

    def send(self, body: object) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self) -> None:
        self.send({"data": [{"id": "stand-in", "context_length": self.context}]})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.prompts.append(request["messages"][1]["content"].rpartition("Task: ")[0])
        message = {"tool_calls": [{"function": {"name": "intent", "arguments": "{}"}}]}
        self.send({"choices": [{"message": message, "finish_reason": "tool_calls"}]})


def git(folder: Path, *args: str) -> str:
    return subprocess.check_output(
        ["git", "-C", folder, *args], text=True, errors="replace"
    )


def changed_lines(folder: Path, base: str, fix: str) -> dict[str, list[int]]:
    """For each source file that `fix` modifies, the line of `base` where each hunk starts."""
    changed = {}
    for path in git(
        folder, "diff", "--name-only", "--diff-filter=M", base, fix
    ).splitlines():
        if SOURCE.search(path) and not NO_SOURCE.search(path):
            patch = git(folder, "diff", "--unified=0", base, fix, "--", path)
            changed[path] = [
                int(at) for at in re.findall(r"^@@ -(\d+)", patch, re.MULTILINE)
            ]
    return changed


def latest_cases(folder: Path, count: int) -> list[dict[str, str]]:
    """The newest commits that change both source and tests, and have a message of five words."""
    cases = []
    for fix in git(
        folder, "rev-list", "--no-merges", "--min-parents=1", "HEAD"
    ).split():
        request = git(folder, "show", "--no-patch", "--format=%B", fix).strip()
        has_test = "test" in git(folder, "diff", "--name-only", f"{fix}^", fix)
        if (
            has_test
            and len(request.split()) >= 5
            and changed_lines(folder, f"{fix}^", fix)
        ):
            cases.append({"base": f"{fix}^", "fix": fix, "request": request})
        if len(cases) == count:
            break
    return cases


def score(opening: str, changed: dict[str, list[int]]) -> Counter[str]:
    named = (
        opening.partition("Files that may matter: ")[2].partition("\n")[0].split(", ")
    )
    counts = Counter(tasks=1, files=len(changed), bytes=len(opening))
    counts["files named"] = len(changed.keys() & named)
    counts["tasks with the first file right"] = int(named[0] in changed)
    for kind, pattern in ("excerpts", EXCERPT), ("pointers", POINTER):
        for path, first, last in pattern.findall(opening):
            lines = changed.get(path, [])
            is_hit = any(not first or int(first) <= line <= int(last) for line in lines)
            counts[kind] += 1
            counts[f"{kind} that changed"] += is_hit
            counts["tasks with changed code shown or pointed to"] |= is_hit
            counts["tasks with changed code shown"] |= is_hit and kind == "excerpts"
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--commits", type=int, default=20)
    parser.add_argument("--cases", type=Path)
    parser.add_argument("--context", type=int, default=128_000)
    options = parser.parse_args()
    Model.context = options.context
    server = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    total: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        git(
            folder,
            "clone",
            "--quiet",
            "--shared",
            str(options.repository.resolve()),
            ".",
        )
        git(folder, "remote", "remove", "origin")
        git(folder, "config", "user.name", "Ada")
        git(folder, "config", "user.email", "ada@example.com")
        if options.cases:
            cases = [
                json.loads(line) for line in options.cases.read_text().splitlines()
            ]
        else:
            cases = latest_cases(folder, options.commits)
        for case in cases:
            git(folder, "checkout", "--quiet", "--force", "-B", "main", case["base"])
            Model.prompts.clear()
            task = ["task", "--preview", "--json", "--base", "main", "--model", url]
            git(folder, "agent", *task, "--", case["request"])
            total.update(
                score(
                    Model.prompts[0], changed_lines(folder, case["base"], case["fix"])
                )
            )
    print(json.dumps(total, indent=1, sort_keys=True))


if __name__ == "__main__":
    main()
