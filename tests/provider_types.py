"""Checks the requests that the tests sent to model providers against the types in their makers' SDKs.

Usage: provider_types.py FILE

FILE has a line of JSON for each request. A field that the types lack is a fault, unless it is listed below.
"""

import collections.abc
import json
import sys
import types
from pathlib import Path
from typing import Literal, Required, Union, get_args, get_origin

from anthropic.types.message_create_params import MessageCreateParamsStreaming
from ollama._types import ChatRequest
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from typing_extensions import (
    get_type_hints,
    is_typeddict,
)

REQUIRED: tuple[object, ...] = (Required,)

TYPES = {
    "responses": ResponseCreateParamsStreaming,
    "messages": MessageCreateParamsStreaming,
    "completions": CompletionCreateParamsStreaming,
}

# What each provider documents beyond its SDK's types, or beyond OpenAI's.
OWN_FIELDS = {
    "gemini": {"extra_content"},
    "openrouter": {"provider", "cache_control", "reasoning_details"},
    "vllm": {"chat_template_kwargs"},
    "ollama": {"truncate", "shift"},
}


def fits(value: object, kind: object, own: set[str]) -> bool:
    origin: object = get_origin(kind)
    inner = get_args(kind)
    if origin in (Union, types.UnionType):
        return any(fits(value, choice, own) for choice in inner)
    if origin is Literal:
        return value in inner
    if is_typeddict(kind) and isinstance(value, dict):
        fields, marked = get_type_hints(kind), get_type_hints(kind, include_extras=True)
        required = {
            name for name, hint in marked.items() if get_origin(hint) in REQUIRED
        }
        return required <= value.keys() and all(
            name in own or name in fields and fits(field, fields[name], own)
            for name, field in value.items()
        )
    if origin is dict:
        return isinstance(value, dict)
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        return isinstance(value, list) and all(
            fits(item, inner[0], own) for item in value
        )
    return kind in (object, type(value)) or kind is float and isinstance(value, int)


def main(file: Path) -> None:
    routes = set()
    for line in file.read_text().splitlines():
        request = json.loads(line)
        route, body = request["path"].rsplit("/", 1)[1], request["body"]
        own = OWN_FIELDS.get(request["provider"], set())
        if route == "chat":
            ChatRequest.model_validate(body)
            is_sound = body.keys() <= ChatRequest.model_fields.keys() | own
        else:
            is_sound = fits(body, TYPES[route], own)
        if not is_sound:
            raise SystemExit(f"this request does not fit its type: {line}")
        routes.add(route)
    if routes != {"chat", *TYPES}:
        raise SystemExit(f"only these routes were used: {routes}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]))
