#!/usr/bin/env python3
"""A whole task with the built-in engine, beside the same conversation on llama.cpp's servers.

Our time is that of the whole command, with loading and the checks. A server gets each prompt as our
log has it, and writes as many tokens as we did, with its cache on. Its time leaves out its start.
Then the task is revised in a new process, which is timed until it has read its first prompt.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from peer import llama_server, post
from scratch import ENVIRONMENT, Repository

STATS = '''"""Summaries of lists of numbers."""


def mean(values):
    return sum(values) / len(values)


def spread(values):
    return max(values) - min(values)
'''
TESTS = """import unittest

from stats import mean, spread


class Stats(unittest.TestCase):
    def test_mean(self):
        self.assertEqual(mean([1, 2, 6]), 3)

    def test_spread(self):
        self.assertEqual(spread([1, 2, 6]), 5)
"""
FILES = [
    (".git-agent/config.yaml", "checks: {test: python3 -m unittest}\n"),
    ("stats.py", STATS),
    ("test_stats.py", TESTS),
]
REQUEST = "Add a function median to stats.py, with a test"
REVISION = "Give median a docstring"


def agent(repo: Repository, *words: str) -> tuple[float, dict[str, Any], str]:
    """Runs a command, and returns its seconds, its result and its log."""
    variables = {
        "GIT_AGENT_LOG": "git_agent::model=trace",
        "XDG_CACHE_HOME": str(repo.root.parent / "cache"),
    }
    began = time.monotonic()
    done = subprocess.run(
        ["git-agent", *words, "--json"],
        cwd=repo.root,
        env=ENVIRONMENT | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode > 1:
        raise SystemExit(done.stderr[-3000:])
    return time.monotonic() - began, json.loads(done.stdout), done.stderr


def replay(command: list[str], exchanges: list[dict[str, Any]]) -> float:
    with llama_server(command) as url:
        began = time.monotonic()
        for exchange in exchanges:
            request = {
                "prompt": exchange["prompt"],
                "n_predict": max(exchange["tokens_out"], 1),
                "ignore_eos": True,
                "cache_prompt": True,
                "temperature": 0,
            }
            post(f"{url}/completion", request)
        return time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a GGUF file")
    parser.add_argument("servers", nargs="*", help="each a command, with its options")
    parser.add_argument("--threads", default=str(os.cpu_count()))
    args = parser.parse_args()
    model = str(Path(args.model).resolve())
    with tempfile.TemporaryDirectory() as folder:
        repo = Repository(Path(folder, "repo"))
        repo.commit("main", None, FILES)
        repo.git("reset", "--hard")
        repo.git("config", "agent.model", model)
        repo.git("config", "agent.threads", args.threads)
        ours, task, log = agent(repo, "task", REQUEST, "--yes")
        exchanges = [json.loads(it) for it in re.findall(r"exchange (\{.*)", log)]
        cost = json.dumps(task["cost"])
        print(f"ours: {ours:.0f} s, {task['stop_reason']}, {cost}", flush=True)
        _, _, log = agent(repo, "revise", task["id"], REVISION, "--max-tokens", "1")
        print("revise:", re.findall(r".*read \d+ tokens.*", log)[0].strip(), flush=True)
    for server in args.servers:
        flags = ["-m", model, "-t", args.threads, "-c", "16384"]
        theirs = replay([*shlex.split(server), *flags], exchanges)
        print(f"{server}: {theirs:.0f} s ({ours / theirs:.2f})", flush=True)


if __name__ == "__main__":
    main()
