//! OpenAI's Responses API. Nothing is stored there, so each request holds the whole conversation.

use serde_json::{Value, json};

use super::{Ask, End, Heard, arguments, count, items, text};
use crate::model::{Role, Usage};

pub(super) fn request(ask: &Ask) -> Value {
    let mut input = Vec::new();
    for message in &ask.messages {
        if let (Role::Tool, [answered, ..]) = (message.role, &message.calls[..]) {
            input.push(
                json!({"type": "function_call_output", "call_id": answered.id, "output": message.content}),
            );
            continue;
        }
        input.extend_from_slice(ask.thoughts(message));
        if !message.content.is_empty() {
            input.push(json!({"role": message.role, "content": message.content}));
        }
        input.extend(message.calls.iter().map(|call| {
            json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments(call).to_string()})
        }));
    }
    // Strict tools could have no optional argument.
    let flat = |mut tool: Value| {
        (tool["function"]["type"], tool["function"]["strict"]) = ("function".into(), false.into());
        tool["function"].take()
    };
    let format = |schema| json!({"format": {"type": "json_schema", "name": "reply", "strict": ask.is_strict(), "schema": schema}});
    json!({
        "model": ask.server.model,
        "input": input,
        "stream": true,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "max_output_tokens": ask.most_tokens.max(16),
        "tools": Ask::declared(ask.tools, flat),
        "text": ask.schema.as_ref().map(format),
    })
}

pub(super) fn hear(event: &Value, heard: &mut Heard) {
    let response = &event["response"];
    heard.end = Some(
        match (
            text(&event["type"]),
            text(&response["incomplete_details"]["reason"]),
        ) {
            ("response.output_text.delta" | "response.refusal.delta", _) => {
                return heard.text += text(&event["delta"]);
            }
            ("response.completed", _) => End::Whole,
            ("response.incomplete", "max_output_tokens") => End::CutOff,
            ("response.incomplete", reason) => End::Early(reason.into()),
            ("response.failed", _) => End::Early(text(&response["error"]["message"]).into()),
            _ => return,
        },
    );
    for (place, item) in items(&response["output"]).enumerate() {
        if item["type"] == "function_call" {
            heard.extend_call(place, &item["call_id"], &item["name"], &item["arguments"]);
        } else if item["type"] == "reasoning" && item["encrypted_content"].is_string() {
            let kept =
                ["type", "id", "summary", "encrypted_content"].map(|key| (key, item[key].clone()));
            heard.thoughts.insert(place, Value::from_iter(kept));
        }
    }
    let usage = &response["usage"];
    heard.usage = usage.is_object().then(|| Usage {
        tokens_in: count(&usage["input_tokens"]),
        tokens_out: count(&usage["output_tokens"]),
        tokens_cached: count(&usage["input_tokens_details"]["cached_tokens"]),
    });
}
