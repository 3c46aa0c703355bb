"""How each client is run, is pointed at the stand-in, and edits a file."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from stand_in import DELEGATED, Call

KEY = "dummy"
SUBTASK = {"description": "Mend the test", "prompt": DELEGATED}


@dataclass(frozen=True)
class Client:
    # Given the stand-in's URL, writes settings in a home and returns the environment.
    point: Callable[[str, Path], dict[str, str]]
    # The tool calls that replace whole lines of a file with others.
    edit: Callable[[Path, str, str], list[Call]]
    # Runs it headless with the repository's hooks, if it has any.
    with_hooks: str | None
    # The tool call that starts a subagent, for a client that is tried with one.
    delegate: Call | None = None


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def point_claude(url: str, home: Path) -> dict[str, str]:
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


def edit_claude(path: Path, old: str, new: str) -> list[Call]:
    file = {"file_path": str(path)}
    return [
        Call("Read", file),
        Call("Edit", file | {"old_string": old, "new_string": new}),
    ]


def point_codex(url: str, home: Path) -> dict[str, str]:
    write(
        home / ".codex/config.toml",
        f"""
model_provider = "stand-in"
[model_providers.stand-in]
name = "stand-in"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "STAND_IN_KEY"
""",
    )
    return {"STAND_IN_KEY": KEY}


def edit_codex(path: Path, old: str, new: str) -> list[Call]:
    hunk = [f"-{line}" for line in old.splitlines()] + [
        f"+{line}" for line in new.splitlines()
    ]
    patch = "\n".join(
        ["*** Begin Patch", f"*** Update File: {path}", "@@", *hunk, "*** End Patch"]
    )
    return [Call("exec", f"text(await tools.apply_patch({json.dumps(patch)}))")]


def point_gemini(url: str, home: Path) -> dict[str, str]:
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
    }
    write(home / ".gemini/settings.json", json.dumps(settings))
    return {
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": KEY,
        "GEMINI_MODEL": "gemini-2.5-pro",
    }


def edit_gemini(path: Path, old: str, new: str) -> list[Call]:
    return [
        Call(
            "replace",
            {
                "file_path": str(path),
                "instruction": "Edit.",
                "old_string": old,
                "new_string": new,
            },
        )
    ]


def point_copilot(url: str, home: Path) -> dict[str, str]:
    return {
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_MODEL": "stand-in",
        "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS": "true",
    }


def edit_copilot(path: Path, old: str, new: str) -> list[Call]:
    return [Call("edit", {"path": str(path), "old_str": old, "new_str": new})]


def point_opencode(url: str, home: Path) -> dict[str, str]:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"stand-in": {}},
    }
    settings = {"provider": {"local": provider}, "model": "local/stand-in"}
    write(home / ".config/opencode/opencode.json", json.dumps(settings))
    return {"OPENCODE_DISABLE_MODELS_FETCH": "1"}


def edit_opencode(path: Path, old: str, new: str) -> list[Call]:
    file = {"filePath": str(path)}
    return [
        Call("read", file),
        Call("edit", file | {"oldString": old, "newString": new}),
    ]


CLIENTS = {
    "claude": Client(
        point_claude,
        edit_claude,
        "claude -p --permission-mode acceptEdits",
        Call("Agent", SUBTASK | {"subagent_type": "general-purpose"}),
    ),
    "codex": Client(
        point_codex,
        edit_codex,
        "codex exec --sandbox workspace-write --trust"
        " --dangerously-bypass-hook-trust -",
    ),
    "gemini": Client(
        point_gemini,
        edit_gemini,
        "env GEMINI_CLI_TRUST_WORKSPACE=true gemini --approval-mode auto_edit",
    ),
    "copilot": Client(
        point_copilot,
        edit_copilot,
        "copilot --allow-tool=write",
        Call("task", SUBTASK | {"agent_type": "general-purpose", "name": "mend"}),
    ),
    "opencode": Client(point_opencode, edit_opencode, None),
}
