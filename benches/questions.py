#!/usr/bin/env python3
"""Count how often `task --preview` would ask a question, on ambiguous and on clear requests."""

import argparse
import json
import tempfile
from pathlib import Path

from scratch import Repository


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    model = parser.parse_args().model
    data = json.loads(Path(__file__).with_suffix(".json").read_text())
    counts = {"ambiguous": [0, 0], "clear": [0, 0]}
    with tempfile.TemporaryDirectory() as folder:
        repo = Repository(Path(folder, "repo"))
        repo.commit("main", None, data["files"].items())
        repo.git("reset", "--hard")
        for request in data["requests"]:
            task = ["task", request["text"], "--preview", "--json", "--model", model]
            question = json.loads(repo.git("agent", *task))["intent"].get("question")
            count = counts["ambiguous" if request["ambiguous"] else "clear"]
            count[0] += question is not None
            count[1] += 1
            print(json.dumps({**request, "question": question}), flush=True)
    print(json.dumps({kind: f"asked on {a} of {b}" for kind, (a, b) in counts.items()}))


if __name__ == "__main__":
    main()
