#!/usr/bin/env python3
"""Times the web page's inbox with 1,000 open tasks, and a diff of 300 files and 20,000 lines."""

import json
import subprocess
import tempfile
from pathlib import Path

from scratch import ENVIRONMENT, Repository

from history import history


def module(number: int, factor: int) -> tuple[str, str]:
    lines = (f'value_{n} = compute("item", {n}) * {factor}\n' for n in range(34))
    return f"wide/module_{number}.py", "".join(lines)


def crowded(root: Path) -> Repository:
    repo = history(root, 0)
    folder = ".git-agent/tasks/{}/{}.yaml"
    records = {
        name: repo.git("show", f"agent/open:{folder.format('open', name)}")
        for name in ("intent", "evidence")
    }
    repo.commit("main", "main", (module(n, 1) for n in range(300)))
    repo.commit("wide", "main", (module(n, 2) for n in range(300)))
    for id in (f"trim-{n:04}" for n in range(999)):
        files = [
            (folder.format(id, name), text.replace("open", id))
            for name, text in records.items()
        ]
        repo.commit(f"agent/{id}", "main", [*files, ("names.py", f"trim = '{id}'\n")])
    repo.git("gc", "--quiet")
    return repo


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        root = crowded(Path(scratch) / "repo").root
        command = ["git-agent", "serve", "--port", "0", "--json"]
        with subprocess.Popen(
            command, cwd=root, env=ENVIRONMENT, stdout=subprocess.PIPE
        ) as server:
            try:
                assert server.stdout
                address = json.loads(server.stdout.readline())
                script = Path(__file__).with_suffix(".cjs")
                subprocess.run(
                    ["node", script, address["url"], address["token"]], check=True
                )
            finally:
                server.terminate()
