"""An agent that speaks the Agent Client Protocol, and does as ~/script.json says.

The script has a list of actions for each prompt, counted over all starts of the agent.
Every message that the agent gets is added to ~/heard, and its process id to ~/pids.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HOME = Path.home()
SCRIPT = json.loads((HOME / "script.json").read_text())
OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind}
    for kind in ("allow_always", "allow_once", "reject_always", "reject_once")
]


def note(name: str, line: str) -> None:
    with (HOME / name).open("a") as file:
        file.write(f"{line}\n")


def send(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive() -> Json:
    line = sys.stdin.readline()
    if not line:
        sys.exit(0)
    note("heard", line.strip())
    message: Json = json.loads(line)
    return message


def request(method: str, params: Json) -> Json:
    send(id="mine", method=method, params={"sessionId": "one", **params})
    return receive()


def update(kind: str, fields: Json) -> None:
    news = {"sessionUpdate": kind, **fields}
    send(method="session/update", params={"sessionId": "one", "update": news})


def use_tool(action: Json) -> None:
    """Asks for permission, and then runs the action's `does`."""
    call = {"toolCallId": os.urandom(4).hex()}
    report = json.dumps(action["tool"]).replace("$PWD", os.getcwd())
    update("tool_call", {"title": "a tool", **call, **json.loads(report)})
    asked = {"toolCall": call, "options": OPTIONS}
    outcome = request("session/request_permission", asked)["result"]["outcome"]
    status = "failed"
    if outcome.get("optionId") == "allow_once":
        subprocess.run(action["does"], shell=True, check=True)
        status = "completed"
    update("tool_call_update", {**call, "status": status})


def work(actions: list[Json]) -> Json:
    """Carries out the actions, and returns the answer to the prompt."""
    for action in actions:
        if "say" in action:
            # Words arrive in pieces, as from a model.
            for start in range(0, len(action["say"]), 7):
                content = {"type": "text", "text": action["say"][start : start + 7]}
                update("agent_message_chunk", {"content": content})
        elif "tool" in action:
            use_tool(action)
        elif "shell" in action:
            subprocess.run(action["shell"], shell=True, check=False)
        elif "request" in action:
            request(action["request"], action["params"])
        elif "await" in action:
            while receive().get("method") != action["await"]:
                pass
        elif "exit" in action:
            sys.exit(action["exit"])
        else:
            return action
    return {"result": {"stopReason": "end_turn"}}


def answer(method: str) -> Json:
    if method in SCRIPT:
        scripted: Json = SCRIPT[method]
        return scripted
    if method == "initialize":
        login = {"id": "key", "name": "Key", "description": "Run `scripted login`"}
        own = {"name": "scripted", "version": "1.2.3"}
        greeting = {"protocolVersion": 1, "agentInfo": own, "authMethods": [login]}
        return {"result": greeting}
    if method == "session/new":
        return {"result": {"sessionId": "one"}}
    prompts = (HOME / "heard").read_text().count('"method":"session/prompt"')
    if prompts > len(SCRIPT["prompts"]):
        return work([])
    return work(SCRIPT["prompts"][prompts - 1])


def main() -> None:
    note("pids", str(os.getpid()))
    print("A banner, as some programs print when they start", flush=True)
    while True:
        message = receive()
        if "id" in message:
            send(id=message["id"], **answer(message["method"]))


if __name__ == "__main__":
    main()
