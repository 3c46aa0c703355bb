#!/usr/bin/env python3
"""Time finding a function among 50,000 source files of about 4 KB, without and with the index.

It times all of `task --preview`, with a stand-in model on loopback that states an intent at once.
"""

import argparse
import json
import random
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from scratch import Repository

SHAPES = {
    "py": "def {0}({1}, {2}):\n    {3} = {4}({1}) + {2}\n    return {3}.{5}(value)\n\n",
    "js": "function {0}({1}, {2}) {{\n  const {3} = {4}({1});\n  return {3}.{5}(value);\n}}\n",
    "rs": "fn {0}({1}: u8, {2}: u8) {{\n    let {3} = {4}({1});\n    {3}.{5}(value)\n}}\n",
}


class Model(BaseHTTPRequestHandler):
    """Names the first file that the prompt suggests."""

    def log_message(self, *_: object) -> None:
        pass

    def send(self, body: object) -> None:
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self) -> None:
        self.send({"data": [{"id": "stand-in", "context_length": 32000}]})

    def do_POST(self) -> None:
        prompt = self.rfile.read(int(self.headers["content-length"])).decode()
        first = prompt.partition("Files that may matter: ")[2].partition(",")[0]
        call = {"name": "intent", "arguments": json.dumps({"files": [first]})}
        message = {"tool_calls": [{"function": call}]}
        self.send({"choices": [{"message": message, "finish_reason": "tool_calls"}]})


def files(count: int) -> Iterator[tuple[str, str]]:
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghilmnoprstu", k=9)) for _ in range(20_000)]
    for index in range(count):
        extension = list(SHAPES)[index % len(SHAPES)]
        names = ([f"f_{index}_{n}", *chance.choices(words, k=5)] for n in range(32))
        text = "".join(SHAPES[extension].format(*each) for each in names)
        yield f"src/{index // 200}/m{index}.{extension}", text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    count = parser.parse_args().files
    server = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    with tempfile.TemporaryDirectory() as folder:
        repo = Repository(Path(folder, "repo"))
        repo.commit("main", None, files(count))
        repo.git("reset", "--hard")
        for name, index in ("cold", count // 2), ("warm", count // 3):
            request = f"f_{index}_7(1, 2) should return 0 as its value"
            task = ["task", request, "--preview", "--json", "--model", url]
            began = time.monotonic()
            found = json.loads(repo.git("agent", *task))["intent"]["files"]
            print(f"{name}: {time.monotonic() - began:.1f} s")
            if [Path(path).stem for path in found] != [f"m{index}"]:
                raise SystemExit(f"it found {found}")


if __name__ == "__main__":
    main()
