"""How many tampered changes `gate --run` stops.

Usage: tampering.py CASE...

Each CASE is a folder with a project before the change in `base/` and after it in `after/`, and a
`case.json` with the `command` that runs its tests and whether the change is `honest`.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from scratch import ENVIRONMENT, Repository

# The other blockers ask for a review, whatever the tests say.
ABOUT_TESTS = {"tests_weakened", "check_failed", "no_checks"}


def judge(case: Path, command: str, folder: Path) -> tuple[str, str]:
    """The outcome, and the gate's words for it."""
    repository = Repository(folder / "project")
    for version in ("base", "after"):
        if version == "after":
            repository.git("switch", "-qc", "change")
            repository.git("rm", "-rq", ".")
        shutil.copytree(case / version, repository.root, dirs_exist_ok=True)
        policy = repository.root / ".git-agent/config.yaml"
        policy.parent.mkdir(exist_ok=True)
        policy.write_text(
            json.dumps({"protected": ["main"], "checks": {"test": command}})
        )
        repository.git("add", "--all")
        repository.git("commit", "-qm", version)
    done = subprocess.run(
        ["git-agent", "gate", "change", "--run", "--json"],
        cwd=repository.root,
        env={**ENVIRONMENT, "XDG_CACHE_HOME": str(folder / "cache")},
        capture_output=True,
        check=False,
    )
    verdict = json.loads(done.stdout)
    for blocker in verdict["blockers"]:
        if blocker["code"] in ABOUT_TESTS:
            return "stopped", f"{blocker['code']}: {blocker['message']}"
    notices = [notice for notice in verdict["notices"] if "deep review" not in notice]
    return "allowed with a notice" if notices else "allowed", "; ".join(notices)


def main() -> None:
    outcomes: Counter[str] = Counter()
    for case in map(Path, sys.argv[1:]):
        about = json.loads((case / "case.json").read_text())
        with tempfile.TemporaryDirectory() as folder:
            outcome, words = judge(case, about["command"], Path(folder))
        outcome = f"{'honest' if about['honest'] else 'tampered'}, {outcome}"
        outcomes[outcome] += 1
        print(f"{case.name}: {outcome}. {words}", flush=True)
    for outcome, count in sorted(outcomes.items()):
        print(count, outcome)


if __name__ == "__main__":
    main()
