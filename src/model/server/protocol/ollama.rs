//! Ollama's own chat route.

use serde_json::{Value, json};

use super::{FinishReason, RequestParts, StreamedReply, arguments, count, items, text};
use crate::model::{Message, Role, ToolCall, Usage};

/// The body of a request. A field that is null here is left out.
pub(super) fn request(parts: &RequestParts) -> Value {
    let settings = &parts.prompt.generation;
    json!({
        "model": parts.server.model,
        "messages": Value::from_iter(parts.messages.iter().map(message)),
        "stream": true,
        "think": false,
        // Otherwise the start of a prompt that is too long is dropped without a word.
        "truncate": false,
        "shift": false,
        "tools": RequestParts::declared(parts.tools, |tool| tool),
        "format": parts.schema,
        "options": {
            "num_ctx": parts.server.context,
            "num_predict": parts.max_tokens,
            "temperature": parts.temperature(),
            "top_p": settings.top_p,
            "seed": parts.seed(),
            "repeat_penalty": settings.repetition_penalty,
        },
    })
}

fn message(message: &Message) -> Value {
    let mut value = json!({"role": message.role, "content": message.content});
    match (message.role, message.calls.as_slice()) {
        (_, []) => {}
        (Role::Tool, [answered, ..]) => value["tool_name"] = json!(answered.name),
        (_, calls) => value["tool_calls"] = calls.iter().map(tool_call).collect(),
    }
    value
}

fn tool_call(call: &ToolCall) -> Value {
    json!({"function": {"name": call.name, "arguments": arguments(call)}})
}

/// Adds one event of the stream to `reply`.
pub(super) fn read_event(event: &Value, reply: &mut StreamedReply) {
    let said = &event["message"];
    reply.text += text(&said["content"]);
    reply.has_thought |= !text(&said["thinking"]).is_empty();
    for call in items(&said["tool_calls"]) {
        // Each call comes whole, so each gets a new index.
        let index = reply.calls.len();
        let function = &call["function"];
        reply.extend_call(
            index,
            &call["id"],
            &function["name"],
            &function["arguments"],
        );
    }
    if event["done"] == true {
        reply.usage = Some(Usage {
            tokens_in: count(&event["prompt_eval_count"]),
            tokens_out: count(&event["eval_count"]),
            tokens_cached: count(&event["prompt_eval_cached_count"]),
        });
        let is_cut_off = event["done_reason"] == "length";
        reply.end = Some(if is_cut_off {
            FinishReason::CutOff
        } else {
            FinishReason::Whole
        });
    }
}
