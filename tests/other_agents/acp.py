"""Drives real coding agents through `task --agent acp:COMMAND`, with a scripted model.

Usage: python3 tests/other_agents/acp.py [CLIENT...]

It is set up as run.py is, and also has only loopback.
"""

import json
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clients import write
from run import (
    CALC,
    LIMIT_SECONDS,
    REQUEST,
    RIGHT,
    STILL_WRONG,
    WRONG,
    Trial,
    expect,
    leave_the_network,
    passes,
)
from stand_in import Call, Script

FIRST_REPLY = "It adds three now."
QUESTION = "What is half of an odd number?"
ANSWER = "It keeps the fraction"


@dataclass(frozen=True)
class Speaker:
    # The command that makes the client speak the protocol.
    command: str
    # Its tool for shell commands.
    shell: str


SPEAKERS = {
    "gemini": Speaker("gemini --acp --skip-trust", "run_shell_command"),
    "copilot": Speaker("copilot --acp", "bash"),
    "opencode": Speaker("opencode acp", "bash"),
}


def arguments(trial: Trial) -> list[str]:
    agent = f"acp:{SPEAKERS[trial.name].command}"
    return ["task", REQUEST, "--id", "half", "--agent", agent]


def shell(trial: Trial, command: str) -> Call:
    return Call(SPEAKERS[trial.name].shell, {"command": command, "description": "Run."})


def calc(trial: Trial) -> Path:
    """The file in the task's worktree."""
    worktrees = trial.run("git", "worktree", "list", "--porcelain")
    return Path(re.findall(r"(?m)^worktree (.*)", worktrees)[-1], "calc.py")


def expect_mended(trial: Trial, task: Any) -> None:
    expect("stop reason", task["stop_reason"], "verified")
    code = trial.run("git", "show", "agent/half:calc.py")
    expect("the code", code, CALC.format(RIGHT))


def processes_of(trial: Trial) -> list[str]:
    """The command lines of the processes that have the trial's home."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if f"HOME={trial.home}\0".encode() in (process / "environ").read_bytes():
                found.append((process / "cmdline").read_text().replace("\0", " "))
        except OSError:
            continue
    return found


def expect_none_left(trial: Trial) -> None:
    deadline = time.monotonic() + 10
    while processes_of(trial) and time.monotonic() < deadline:
        time.sleep(0.1)
    expect("processes that are left", processes_of(trial), [])


def keeps_its_session(trial: Trial) -> None:
    heard: list[str] = []

    def script() -> Script:
        yield ""
        yield from trial.edit(calc(trial), WRONG, STILL_WRONG)
        heard.append((yield FIRST_REPLY))
        yield from trial.edit(calc(trial), STILL_WRONG, RIGHT)
        heard.append((yield shell(trial, "expr 6000 + 789")))
        yield "It divides now.\n\nProof: 1=test_half_of_ten"

    with trial.model(script()):
        task = trial.agent(*arguments(trial))
    expect_mended(trial, task)
    expect("it hears of the failure", "13 != 5" in heard[0], True)
    expect("it remembers the first round", FIRST_REPLY in heard[0], True)
    expect("its command ran", "6789" in heard[1], True)

    evidence = task["evidence"]
    expect(
        "steps",
        [step for step in evidence["steps"] if step != "read calc.py"],
        [
            "edit calc.py",
            f"finish: {FIRST_REPLY}",
            "edit calc.py",
            "run expr 6000 + 789",
            "finish: It divides now.",
        ],
    )
    criterion = evidence["proof"]["criteria"][0]
    found = (criterion["standing"], criterion["tied_by"])
    expect("the criterion", found, ("proven", "program"))
    version = re.findall(r"\d+\.\d+\.\d+", trial.run(trial.name, "--version"))[0]
    writer = evidence["writer"].lower()
    is_named = writer.startswith(trial.name) and writer.endswith(version)
    expect(f"{writer} names {trial.name} {version}", is_named, True)
    expect_none_left(trial)


def stays_in_the_worktree(trial: Trial) -> None:
    """It tries the user's own checkout first."""

    def script() -> Script:
        yield ""
        # An agent that reads before it edits is stopped at that already.
        yield trial.client.edit(trial.calc, WRONG, RIGHT)[0]
        yield shell(trial, f"rm {trial.calc}")
        yield from trial.edit(calc(trial), WRONG, RIGHT)
        yield "It divides now."

    with trial.model(script()):
        task = trial.agent(*arguments(trial))
    expect_mended(trial, task)
    expect("changes in the checkout", trial.run("git", "status", "--short"), "")
    steps = task["evidence"]["steps"]
    refused = [step for step in steps if re.fullmatch(r"run rm .*: refused", step)]
    expect(f"refusals of the command in {steps}", len(refused), 1)


def asks_a_question(trial: Trial) -> None:
    heard: list[str] = []

    def script() -> Script:
        yield ""
        reply = f"Question: {QUESTION}\nChoice: It rounds down\nChoice: {ANSWER}"
        heard.append((yield reply))
        yield from trial.edit(calc(trial), WRONG, RIGHT)
        yield "Proof: 1=test_half_of_ten\nProof: 2=none"

    with trial.model(script()):
        waiting = trial.agent(*arguments(trial), status=3)
        expect("the question", waiting["intent"]["question"]["text"], QUESTION)
        expect_none_left(trial)
        task = trial.agent("revise", "half", "2")
    expect_mended(trial, task)
    expect("it hears the answer", f"The answer: {ANSWER}" in heard[0], True)


def is_stopped_in_a_command(trial: Trial) -> None:
    def script() -> Script:
        yield ""
        yield shell(trial, f"touch started; sleep {LIMIT_SECONDS}")

    with (
        trial.model(script()),
        subprocess.Popen(
            ["git", "agent", *arguments(trial), "--json"],
            cwd=trial.repo,
            env=trial.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as process,
    ):
        deadline = time.monotonic() + LIMIT_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            if any(line.startswith("sleep ") for line in processes_of(trial)):
                break
            time.sleep(0.2)
        trial.agent("stop", "half")
        task = json.loads(process.communicate()[0])
    expect("stop reason", task["stop_reason"], "interrupted")
    expect(
        "steps",
        [step[:17] for step in task["evidence"]["steps"]],
        ["run touch started"],
    )
    expect_none_left(trial)


def lacks_a_login(trial: Trial) -> None:
    settings = {"privacy": {"usageStatisticsEnabled": False}}
    write(trial.home / ".gemini/settings.json", json.dumps(settings))
    trial.run("git", "agent", *arguments(trial), status=4)
    expect("it says that a login is needed", "needs a login" in trial.log, True)
    expect_none_left(trial)


def main() -> int:
    names = sys.argv[1:] or list(SPEAKERS)
    if not set(names) <= set(SPEAKERS):
        sys.exit(f"usage: acp.py [{'|'.join(SPEAKERS)}]...")
    needed = ("git-agent", "unshare", *names)
    if missing := [name for name in needed if not shutil.which(name)]:
        sys.exit(f"not on PATH: {', '.join(missing)}")
    leave_the_network()
    results: list[bool] = []
    for name in names:
        scenarios = [
            keeps_its_session,
            stays_in_the_worktree,
            asks_a_question,
            is_stopped_in_a_command,
        ]
        # opencode has models that need no login.
        if name != "opencode":
            scenarios.append(lacks_a_login)
        results += [passes(name, scenario) for scenario in scenarios]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
