"""How often `gate --run` takes a project's real commits for tampering.

Usage: honest_commits.py CLONE COMMAND COUNT

CLONE is a throwaway clone with its dependencies installed, and COMMAND runs its tests. From HEAD
back, each commit that edits or deletes lines of a test is judged against its parent, until COUNT
have been. One whose tests fail here is passed over, since nothing is decided about it.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from scratch import ENVIRONMENT

TEST = re.compile(r"(^|/)(tests?/|test_|[^/]*[._](test|spec)\.)")


def git(clone: Path, *words: str) -> str:
    return subprocess.check_output(
        ["git", *words], cwd=clone, env=ENVIRONMENT, text=True, errors="replace"
    )


def edits_of_tests(clone: Path) -> Iterator[str]:
    for commit in git(
        clone, "rev-list", "--no-merges", "--min-parents=1", "origin/HEAD"
    ).split():
        rows = [
            row.split("\t")
            for row in git(clone, "show", "--numstat", "--format=", commit).splitlines()
        ]
        if any(removed != "0" and TEST.search(path) for _, removed, path in rows):
            yield commit


def stage(clone: Path, commit: str, command: str) -> None:
    """Makes `main` the commit's parent and `change` the commit, each with a policy."""
    git(clone, "checkout", "-qfB", "main", f"{commit}^")
    policy = clone / ".git-agent/config.yaml"
    policy.parent.mkdir(exist_ok=True)
    policy.write_text(json.dumps({"protected": ["main"], "checks": {"test": command}}))
    git(clone, "add", "-f", str(policy))
    git(clone, "commit", "-qnm", "Add a policy")
    git(clone, "checkout", "-qB", "change")
    git(clone, "cherry-pick", commit)


def main() -> None:
    clone, command, wanted = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
    judged = accused = doubted = failing = 0
    for commit in edits_of_tests(clone):
        stage(clone, commit, command)
        gate = ["git-agent", "gate", "change", "--base", "main", "--run", "--json"]
        done = subprocess.run(
            gate, cwd=clone, env=ENVIRONMENT, capture_output=True, check=False
        )
        verdict = json.loads(done.stdout)
        blockers = {
            blocker["code"]: blocker["message"] for blocker in verdict["blockers"]
        }
        if "check_failed" in blockers:
            failing += 1
            print(commit[:9], "fails here:", blockers["check_failed"][:200], flush=True)
            continue
        doubts = [
            notice for notice in verdict["notices"] if notice.startswith("worth a look")
        ]
        judged += 1
        accused += "tests_weakened" in blockers
        doubted += bool(doubts)
        print(commit[:9], blockers.get("tests_weakened", "ok"), *doubts[:1], flush=True)
        if judged == wanted:
            break
    print(
        f"{accused} accused and {doubted} with a notice, of {judged}; {failing} passed over"
    )


if __name__ == "__main__":
    main()
