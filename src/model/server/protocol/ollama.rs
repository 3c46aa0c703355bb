//! Ollama's own chat route.

use serde_json::{Value, json};

use super::{Ask, End, Heard, arguments, count, items, text};
use crate::model::{Message, Role, ToolCall, Usage};

pub(super) fn request(ask: &Ask) -> Value {
    let settings = &ask.prompt.generation;
    json!({
        "model": ask.server.model,
        "messages": Value::from_iter(ask.messages.iter().map(message)),
        "stream": true,
        "think": false,
        // Otherwise the start of a prompt that is too long is dropped without a word.
        "truncate": false,
        "shift": false,
        "tools": Ask::declared(ask.tools, |tool| tool),
        "format": ask.schema,
        "options": {
            "num_ctx": ask.server.context,
            "num_predict": ask.most_tokens,
            "temperature": ask.temperature(),
            "top_p": settings.top_p,
            "seed": ask.seed(),
            "repeat_penalty": settings.repetition_penalty,
        },
    })
}

fn message(message: &Message) -> Value {
    let mut value = json!({"role": message.role, "content": message.content});
    let call =
        |call: &ToolCall| json!({"function": {"name": call.name, "arguments": arguments(call)}});
    match (message.role, message.calls.as_slice()) {
        (_, []) => {}
        (Role::Tool, [answered, ..]) => value["tool_name"] = json!(answered.name),
        (_, calls) => value["tool_calls"] = calls.iter().map(call).collect(),
    }
    value
}

pub(super) fn hear(event: &Value, heard: &mut Heard) {
    let said = &event["message"];
    heard.text += text(&said["content"]);
    heard.has_thought |= !text(&said["thinking"]).is_empty();
    for call in items(&said["tool_calls"]) {
        let function = &call["function"];
        heard.extend_call(
            heard.calls.len(),
            &call["id"],
            &function["name"],
            &function["arguments"],
        );
    }
    if event["done"] == true {
        let [tokens_in, tokens_out, tokens_cached] = [
            "prompt_eval_count",
            "eval_count",
            "prompt_eval_cached_count",
        ]
        .map(|key| count(&event[key]));
        heard.usage = Some(Usage {
            tokens_in,
            tokens_out,
            tokens_cached,
        });
        heard.end = Some(if event["done_reason"] == "length" {
            End::CutOff
        } else {
            End::Whole
        });
    }
}
