#!/usr/bin/env python3
"""Time finding a function among 50,000 source files of about 4 KB, without and with the index.

It times all of `task --preview`, with the tests' tiny model so that the model costs little.
"""

import argparse
import json
import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from scratch import Repository

MODEL = Path(__file__).resolve().parents[1] / "tests/fixtures/models/qwen3/model.gguf"
SHAPES = {
    "py": "def {0}({1}, {2}):\n    {3} = {4}({1}) + {2}\n    return {3}.{5}(value)\n\n",
    "js": "function {0}({1}, {2}) {{\n  const {3} = {4}({1});\n  return {3}.{5}(value);\n}}\n",
    "rs": "fn {0}({1}: u8, {2}: u8) {{\n    let {3} = {4}({1});\n    {3}.{5}(value)\n}}\n",
}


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
    with tempfile.TemporaryDirectory() as folder:
        repo = Repository(Path(folder, "repo"))
        repo.commit("main", None, files(count))
        repo.git("reset", "--hard")
        for name, index in ("cold", count // 2), ("warm", count // 3):
            request = f"f_{index}_7(1, 2) should return 0 as its value"
            task = ["task", request, "--preview", "--json", "--model", str(MODEL)]
            began = time.monotonic()
            found = json.loads(repo.git("agent", *task))["intent"]["files"]
            print(f"{name}: {time.monotonic() - began:.1f} s")
            if [Path(path).stem for path in found] != [f"m{index}"]:
                raise SystemExit(f"it found {found}")


if __name__ == "__main__":
    main()
