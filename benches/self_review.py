#!/usr/bin/env python3
"""Count the self-review's verdicts on correct and on buggy solutions, with no check to help it.

DATA is HumanEvalPack's Python set (bigcode-project/octopack), as JSON lines.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

from scratch import Repository


def verdict(row: dict[str, str], body: str, model: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        repo = Repository(Path(folder, "repo"))
        stub = row["prompt"] + "    raise NotImplementedError\n"
        repo.commit("main", None, [("solution.py", stub)])
        repo.git("reset", "--hard")
        repo.commit(
            "work",
            "main",
            [("solution.py", row["prompt"] + body)],
            f"Implement {row['entry_point']}",
        )
        task = repo.git("agent", "verify", "work", "--model", model, "--json", allow=1)
        review = json.loads(task)["evidence"]["review"]
        return str(review["review_result"]) if review else "none"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--pairs", type=int, default=20)
    args = parser.parse_args()
    rows = [json.loads(line) for line in args.data.read_text().splitlines()]
    counts = {"canonical_solution": Counter[str](), "buggy_solution": Counter[str]()}
    for index in range(args.pairs):
        row = rows[index * len(rows) // args.pairs]
        for kind, count in counts.items():
            count[verdict(row, row[kind], args.model)] += 1
        print(json.dumps(counts), flush=True)


if __name__ == "__main__":
    main()
