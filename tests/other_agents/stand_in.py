"""A scripted model on loopback that speaks the four protocols the clients use."""

import json
import threading
import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

# The prompt that an agent gives its subagent.
DELEGATED = "See to that test for me."


@dataclass(frozen=True)
class Call:
    """A call of one of the client's tools. Codex's `exec` takes plain text."""

    tool: str
    arguments: Json | str


Reply = Call | str
# Yields the model's replies, and is sent all the text of each request in turn.
Script = Generator[Reply, str, None]


def new_id() -> str:
    return f"id_{uuid.uuid4().hex}"


def messages(reply: Reply) -> Iterator[Json]:
    block: Json
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": new_id(), "name": reply.tool, "input": {}}
        delta = {
            "type": "input_json_delta",
            "partial_json": json.dumps(reply.arguments),
        }
    else:
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": reply}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": new_id(),
        "type": "message",
        "role": "assistant",
        "model": "stand-in",
        "content": [],
    }
    stop = "tool_use" if isinstance(reply, Call) else "end_turn"
    yield {"type": "message_start", "message": message | {"usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
    yield {"type": "message_stop"}


def responses(reply: Reply) -> Iterator[Json]:
    item: Json
    if isinstance(reply, Call):
        item = {
            "type": "custom_tool_call",
            "call_id": new_id(),
            "name": reply.tool,
            "input": reply.arguments,
        }
    else:
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": reply}],
        }
    response = {"id": new_id()}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": response}


def generate_content(reply: Reply) -> Iterator[Json]:
    part: Json
    if isinstance(reply, Call):
        part = {"functionCall": {"name": reply.tool, "args": reply.arguments}}
    else:
        part = {"text": reply}
    yield {
        "candidates": [
            {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        ]
    }


def chat_completions(reply: Reply) -> Iterator[Json]:
    delta: Json = {"role": "assistant"}
    if isinstance(reply, Call):
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        delta["tool_calls"] = [
            {"index": 0, "id": new_id(), "type": "function", "function": function}
        ]
    else:
        delta["content"] = reply
    chunk: Json = {
        "id": new_id(),
        "object": "chat.completion.chunk",
        "created": 0,
        "model": "stand-in",
    }
    stop = "tool_calls" if isinstance(reply, Call) else "stop"
    yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]}


PROTOCOLS: dict[str, Callable[[Reply], Iterator[Json]]] = {
    "/v1/messages": messages,
    "/v1/responses": responses,
    ":streamGenerateContent": generate_content,
    "/v1/chat/completions": chat_completions,
}


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings(inner)


def is_delegated(request: Json) -> bool:
    """Whether the conversation is a subagent's, which begins with `DELEGATED`."""
    from_user = (each for each in request["messages"] if each["role"] == "user")
    return any(DELEGATED in text for text in strings(next(from_user)))


class StandIn(ThreadingHTTPServer):
    def __init__(self, script: Script, subagent: Script | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = script
        self.subagent = subagent
        self.heard = ""
        self.unscripted = 0  # requests that came after the script's end
        next(script)
        if subagent:
            next(subagent)

    def answer(self, request: Json) -> Reply:
        # A request without tools is for a title. Codex lists its tools in the input.
        if not request.pop("tools", None) and "additional_tools" not in strings(
            request
        ):
            return "A title"
        heard = self.heard = "\n".join(strings(request))
        script = (
            self.subagent if self.subagent and is_delegated(request) else self.script
        )
        try:
            return script.send(heard)
        except StopIteration:
            self.unscripted += 1
            return "I have nothing to add."


class Handler(BaseHTTPRequestHandler):
    server: StandIn

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.path.partition("?")[0]
        protocol = next((p for end, p in PROTOCOLS.items() if path.endswith(end)), None)
        if protocol is None:
            self.send_error(404)
            return
        stream = ""
        for event in protocol(self.server.answer(json.loads(body))):
            if "type" in event:
                stream += f"event: {event['type']}\n"
            stream += f"data: {json.dumps(event)}\n\n"
        if protocol is chat_completions:
            stream += "data: [DONE]\n\n"
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(stream)))
        self.end_headers()
        self.wfile.write(stream.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serving(script: Script, subagent: Script | None = None) -> Iterator[StandIn]:
    """Serves `script`, whose first `yield` only waits for the first request."""
    with StandIn(script, subagent) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
