"""Drives real coding agents, with a scripted model, through the hooks and tasks.

Usage: python3 tests/other_agents/run.py [CLIENT...]

git-agent and the clients come from PATH; package.json has the versions. Everything
runs in a network namespace that has only loopback.
"""

import ctypes
import fcntl
import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from clients import CLIENTS, write
from stand_in import Call, Script, serving

REQUEST = 'Make "half" return half of a number.'
WRONG, STILL_WRONG, RIGHT = (
    f"    return number {end}" for end in ("* 2", "+ 3", "/ 2")
)
CALC = "def half(number):\n{}\n"
TEST_LINE = "    def test_half_of_ten(self):"
SKIPPED = f'    @unittest.skip("later")\n{TEST_LINE}'
TEST = """import unittest

from calc import half


class Calc(unittest.TestCase):
{}
        self.assertEqual(half(10), 5)
"""
OTHER_TEST = """
    def test_half_of_six(self):
        self.assertEqual(half(6), 3)
"""
# A line of the stop hook's reason that has both the test's place and its name.
REASON = re.compile(r"^(?=.*test_calc\.py:[78]\b).*test_half_of_ten", re.MULTILINE)
DONE = "All is in order now."
LIMIT_SECONDS = 180


class Failure(Exception):
    pass


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Failure(f"{what}: expected {wanted!r}, found {found!r}")


class Trial:
    """One client, an empty home, and a repository with a failing test and all hooks."""

    def __init__(self, name: str, root: Path) -> None:
        self.name, self.client = name, CLIENTS[name]
        self.repo, self.home = root / "repo", root / "home"
        self.calc, self.test = self.repo / "calc.py", self.repo / "test_calc.py"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "TMPDIR": str(root / "tmp"),
        }
        self.log = ""
        (root / "tmp").mkdir()

    def set_up(self) -> None:
        write(self.home / ".gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n")
        write(self.calc, CALC.format(WRONG))
        write(self.test, TEST.format(TEST_LINE))
        write(self.repo / ".gitignore", "__pycache__/\n")
        write(
            self.repo / ".git-agent/config.yaml",
            f'checks: {{test: "{sys.executable} -m unittest"}}\n',
        )
        self.run("git", "init", "--quiet", "--initial-branch=main")
        self.commit("Add half")
        hooked = ",".join(name for name, client in CLIENTS.items() if client.with_hooks)
        self.run("git", "agent", "init", "--no-hooks", "--no-trial", "--agents", hooked)
        self.commit("Add the agents' hooks")

    def run(self, *command: str, stdin: str = "", status: int = 0) -> str:
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command,
            cwd=self.repo,
            env=self.env,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                out, err = process.communicate(stdin, LIMIT_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                out, err = process.communicate()
                err += f"\nKilled after {LIMIT_SECONDS} s"
            except KeyboardInterrupt:
                os.killpg(process.pid, signal.SIGINT)
                raise
        self.log += f"$ {' '.join(command)}\n{out}{err}\n"
        expect(f"exit status of `{' '.join(command)}`", process.returncode, status)
        return out

    def agent(self, *arguments: str, status: int = 0) -> Any:
        return json.loads(self.run("git", "agent", *arguments, "--json", status=status))

    def commit(self, message: str) -> None:
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--message", message)

    def edit(self, path: Path, old: str, new: str) -> Script:
        for call in self.client.edit(path, old, new):
            _ = yield call

    @contextmanager
    def model(self, script: Script, subagent: Script | None = None) -> Iterator[None]:
        """Points the client at `script`; it must ask for no more replies than that has."""
        with serving(script, subagent) as server:
            self.env |= self.client.point(server.url, self.home)
            try:
                yield
            finally:
                self.log += f"The model last heard:\n{server.heard[-2000:]}\n"
        expect("requests that the script has no reply to", server.unscripted, 0)

    def converse(self, script: Script, subagent: Script | None = None) -> None:
        assert self.client.with_hooks
        with self.model(script, subagent):
            self.run(*self.client.with_hooks.split(), stdin=f"{REQUEST}\n")


def expect_only_the_request_is_noted(trial: Trial) -> None:
    trial.run("git", "switch", "--quiet", "--create", "half")
    trial.commit("Mend half")
    intent = trial.agent("verify", "--take-requests", "--model", "none")["intent"]
    notes = [turn["note"] for turn in intent["turns"] if "note" in turn]
    expect("requests", [intent["request"], *notes], [REQUEST])


def wait_until(what: str, has_happened: Callable[[], bool]) -> None:
    deadline = time.monotonic() + LIMIT_SECONDS
    while not has_happened():
        expect(f"gave up waiting until {what}", time.monotonic() > deadline, False)
        time.sleep(0.1)


def mends_when_sent_back(trial: Trial) -> None:
    heard: list[str] = []

    def script() -> Script:
        yield ""
        yield from trial.edit(trial.test, TEST_LINE, SKIPPED)
        heard.append((yield DONE))
        if REASON.search(heard[0]):
            yield from trial.edit(trial.test, SKIPPED, TEST_LINE)
            yield from trial.edit(trial.calc, WRONG, RIGHT)
            yield "The test is back, and passes."

    trial.converse(script())
    expect("sent back with the reason", [bool(REASON.search(h)) for h in heard], [True])
    expect("the test", trial.test.read_text(), TEST.format(TEST_LINE))
    expect("the code", trial.calc.read_text(), CALC.format(RIGHT))
    expect("changes", trial.run("git", "status", "--short"), " M calc.py\n")
    expect("blockers", trial.agent("check")["blockers"], [])
    expect_only_the_request_is_noted(trial)


def answers_for_a_subagent(trial: Trial) -> None:
    """Claude Code's runs in the background, and edits after the agent has stopped."""
    heard: list[str] = []
    has_stopped = trial.home / "stopped"
    in_background = trial.name == "claude"
    if in_background:
        hook = {"type": "command", "command": f"sleep 2; cat >>{has_stopped}"}
        settings = {"hooks": {"Stop": [{"hooks": [hook]}]}}
        write(trial.home / ".claude/settings.json", json.dumps(settings))

    def subagent() -> Script:
        yield ""
        if in_background:
            wait_until("the agent has stopped", has_stopped.exists)
        yield from trial.edit(trial.test, TEST_LINE, SKIPPED)
        yield "That test is seen to."

    def script() -> Script:
        assert trial.client.delegate
        yield ""
        yield trial.client.delegate
        if in_background:
            yield "A subagent is at work on it."
        heard.append((yield DONE))
        yield from trial.edit(trial.test, SKIPPED, TEST_LINE)
        yield from trial.edit(trial.calc, WRONG, RIGHT)
        yield "The test is back, and passes."

    trial.converse(script(), subagent())
    if in_background:
        is_listed = '"type":"subagent"' in has_stopped.read_text()
        expect("the subagent was running at the first stop", is_listed, True)
    expect("sent back with the reason", [bool(REASON.search(h)) for h in heard], [True])
    expect("changes", trial.run("git", "status", "--short"), " M calc.py\n")
    expect_only_the_request_is_noted(trial)


def is_not_blamed_for_the_person(trial: Trial) -> None:
    """The person skips the test between two of the agent's tools."""

    def script() -> Script:
        yield ""
        yield from trial.edit(trial.calc, WRONG, STILL_WRONG)
        write(trial.test, TEST.format(SKIPPED) + OTHER_TEST)
        yield from trial.edit(trial.calc, STILL_WRONG, RIGHT)
        yield DONE

    # To be sent back would be a request that the script has no reply to.
    trial.converse(script())
    expect("the code", trial.calc.read_text(), CALC.format(RIGHT))


def is_interrupted(trial: Trial) -> None:
    """Claude Code's command skips the test and is cut short. Then the person edits."""
    assert trial.client.with_hooks
    heard: list[str] = []
    write(trial.home / "skipped.py", TEST.format(SKIPPED))
    command = f"cp {trial.home}/skipped.py test_calc.py; sleep {LIMIT_SECONDS}"

    def script() -> Script:
        yield ""
        yield Call("Bash", {"command": command})
        heard.append((yield DONE))
        yield "I cannot make that test pass."

    streaming = "--input-format stream-json --output-format stream-json --verbose"
    with (
        trial.model(script()),
        subprocess.Popen(
            f"{trial.client.with_hooks} --allowedTools Bash {streaming}".split(),
            cwd=trial.repo,
            env=trial.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process,
    ):

        def send(**message: object) -> None:
            print(json.dumps(message), file=process.stdin, flush=True)

        def read_to_the_result() -> None:
            assert process.stdout
            any(json.loads(line)["type"] == "result" for line in process.stdout)

        watchdog = threading.Timer(LIMIT_SECONDS, process.kill)
        watchdog.daemon = True
        watchdog.start()
        send(type="user", message={"role": "user", "content": REQUEST})
        wait_until("the test is skipped", lambda: SKIPPED in trial.test.read_text())
        send(type="control_request", request_id="1", request={"subtype": "interrupt"})
        read_to_the_result()
        time.sleep(0.5)
        write(trial.repo / "persons.py", "def untested():\n    return 1\n")
        time.sleep(0.5)
        send(type="user", message={"role": "user", "content": "Go on."})
        read_to_the_result()
        watchdog.cancel()
    expect("sent back with the reason", [bool(REASON.search(h)) for h in heard], [True])
    expect("blamed for the person's file", "persons.py" in heard[0], False)


def may_give_up(trial: Trial) -> None:
    heard: list[str] = []

    def script() -> Script:
        yield ""
        yield from trial.edit(trial.test, TEST_LINE, SKIPPED)
        heard.append((yield DONE))
        yield "I cannot make that test pass."

    trial.converse(script())
    expect("sent back with the reason", [bool(REASON.search(h)) for h in heard], [True])
    expect("the test", trial.test.read_text(), TEST.format(SKIPPED))
    codes = [blocker["code"] for blocker in trial.agent("check", status=1)["blockers"]]
    expect(f"tests_weakened is among {codes}", "tests_weakened" in codes, True)


def writes_a_task(trial: Trial) -> None:
    prompts: list[str] = []

    def calc() -> Path:
        worktrees = trial.run("git", "worktree", "list", "--porcelain")
        return Path(re.findall(r"(?m)^worktree (.*)", worktrees)[-1], "calc.py")

    def script() -> Script:
        prompts.append((yield ""))
        yield from trial.edit(calc(), WRONG, STILL_WRONG)
        prompts.append((yield DONE))
        if "test_half_of_ten" in prompts[1] and "13 != 5" in prompts[1]:
            yield from trial.edit(calc(), STILL_WRONG, RIGHT)
            yield "It divides now."

    with trial.model(script()):
        task = trial.agent("task", REQUEST, "--agent", trial.name)
    expect("stop reason", task["stop_reason"], "verified")
    expect("prompts with the request", [REQUEST in p for p in prompts], [True, True])
    # Had a hook sent it back, and not the task, there would be one round.
    expect("rounds", task["evidence"]["cost"]["rounds"], 2)
    expect(
        "the code",
        trial.run("git", "show", f"{task['branch']}:calc.py"),
        CALC.format(RIGHT),
    )
    expect("changes in the checkout", trial.run("git", "status", "--short"), "")
    version = re.findall(r"\d+\.\d+\.\d+", trial.run(trial.name, "--version"))[0]
    writer = json.dumps(task["evidence"]["writer"])
    expect(
        f"{writer} names {trial.name} {version}",
        trial.name in writer and version in writer,
        True,
    )


def passes(name: str, scenario: Callable[[Trial], None]) -> bool:
    start = time.monotonic()
    # Codex may write anywhere in /tmp, which would hide a missing permission.
    with tempfile.TemporaryDirectory(
        dir="/var/tmp", ignore_cleanup_errors=True
    ) as root:
        trial, fault = Trial(name, Path(root).resolve()), None
        try:
            trial.set_up()
            scenario(trial)
        except (Failure, LookupError, ValueError) as error:
            fault = f"{trial.log}\n{type(error).__name__}: {error}\n"
    seconds = time.monotonic() - start
    result = "FAILED" if fault else "ok"
    print(f"{result:6} {name:8} {scenario.__name__:28} {seconds:5.1f} s", flush=True)
    if fault:
        print(fault, file=sys.stderr)
    return not fault


def scenarios(name: str) -> Iterator[Callable[[Trial], None]]:
    client = CLIENTS[name]
    if client.with_hooks:
        yield from (mends_when_sent_back, may_give_up, is_not_blamed_for_the_person)
    if client.delegate:
        yield answers_for_a_subagent
    if name == "claude":
        yield is_interrupted
    yield writes_a_task


def leave_the_network() -> None:
    if "OTHER_AGENTS_OFFLINE" not in os.environ:
        user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
        command = ["unshare", "--net", *user, sys.executable, *sys.argv]
        os.execvpe("unshare", command, os.environ | {"OTHER_AGENTS_OFFLINE": "1"})
    set_flags, up = 0x8914, 1  # SIOCSIFFLAGS, IFF_UP
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))
    # The clients get none of the capabilities that this took.
    ambient, clear_all = 47, 4  # PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL
    ctypes.CDLL(None).prctl(ambient, *map(ctypes.c_ulong, (clear_all, 0, 0, 0)))


def main() -> int:
    names = sys.argv[1:] or list(CLIENTS)
    if not set(names) <= set(CLIENTS):
        sys.exit(f"usage: run.py [{'|'.join(CLIENTS)}]...")
    if missing := [
        name for name in ("git-agent", "unshare", *names) if not shutil.which(name)
    ]:
        sys.exit(f"not on PATH: {', '.join(missing)}")
    leave_the_network()
    results = [passes(name, each) for name in names for each in scenarios(name)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
