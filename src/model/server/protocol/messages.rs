//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{Ask, End, Heard, append, arguments, count, text};
use crate::model::{Message, Role, Usage};

pub(super) fn request(ask: &Ask) -> Value {
    let (system, turns): (Vec<_>, Vec<_>) = ask
        .messages
        .iter()
        .partition(|message| message.role == Role::System);
    let mut messages: Vec<(Role, Vec<Value>)> = Vec::new();
    for message in turns {
        let role = if message.role == Role::Assistant {
            Role::Assistant
        } else {
            Role::User
        };
        match (
            blocks(ask, message),
            messages.last_mut().filter(|(last, _)| *last == role),
        ) {
            (more, Some((_, content))) => content.extend(more),
            (content, None) if !content.is_empty() => messages.push((role, content)),
            _ => {}
        }
    }
    // A conversation with calls must declare tools, also where none may be called now.
    let offered: Vec<_> = ask
        .messages
        .iter()
        .flat_map(|message| message.offers.clone())
        .collect();
    let is_aside = ask.tools.is_empty() && !offered.is_empty();
    let tool = |tool: Value| {
        let tool = &tool["function"];
        json!({"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]})
    };
    json!({
        "model": ask.server.model,
        "system": system.first().map(|message| &message.content),
        "messages": Value::from_iter(messages.into_iter().map(|(role, content)| json!({"role": role, "content": content}))),
        "stream": true,
        "max_tokens": ask.most_tokens,
        "cache_control": {"type": "ephemeral"},
        "tools": Ask::declared(if is_aside { &offered } else { ask.tools }, tool),
        "tool_choice": is_aside.then(|| json!({"type": "none"})),
        "output_config": ask.schema.as_ref().map(|schema| json!({"format": {"type": "json_schema", "schema": schema}})),
    })
}

fn blocks(ask: &Ask, message: &Message) -> Vec<Value> {
    if let (Role::Tool, [answered, ..]) = (message.role, &message.calls[..]) {
        return vec![
            json!({"type": "tool_result", "tool_use_id": answered.id, "content": message.content}),
        ];
    }
    let said = (!message.content.trim().is_empty())
        .then(|| json!({"type": "text", "text": message.content}));
    let calls = message.calls.iter();
    let calls = calls
        .map(|call| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments(call)}));
    ask.thoughts(message)
        .iter()
        .cloned()
        .chain(said)
        .chain(calls)
        .collect()
}

pub(super) fn hear(event: &Value, heard: &mut Heard) {
    let (place, block, delta) = (
        count(&event["index"]),
        &event["content_block"],
        &event["delta"],
    );
    match [text(&block["type"]), text(&delta["type"])]
        .concat()
        .as_str()
    {
        "tool_use" => heard.extend_call(place, &block["id"], &block["name"], &Value::Null),
        "input_json_delta" => {
            heard.extend_call(place, &Value::Null, &Value::Null, &delta["partial_json"])
        }
        "text_delta" => heard.text += text(&delta["text"]),
        "thinking" | "redacted_thinking" => drop(heard.thoughts.insert(place, block.clone())),
        kind @ ("thinking_delta" | "signature_delta") => {
            let key = kind.trim_end_matches("_delta");
            heard
                .thoughts
                .entry(place)
                .and_modify(|thought| append(thought, key, &delta[key]));
        }
        _ => {}
    }
    for stated in [&event["message"]["usage"], &event["usage"]]
        .into_iter()
        .filter(|usage| usage.is_object())
    {
        let (known, cached) = (
            heard.usage.unwrap_or_default(),
            count(&stated["cache_read_input_tokens"]),
        );
        let tokens_in =
            count(&stated["input_tokens"]) + count(&stated["cache_creation_input_tokens"]) + cached;
        heard.usage = Some(Usage {
            tokens_in: tokens_in.max(known.tokens_in),
            tokens_out: count(&stated["output_tokens"]),
            tokens_cached: cached.max(known.tokens_cached),
        });
    }
    heard.end = match text(&delta["stop_reason"]) {
        "" => return,
        "max_tokens" | "model_context_window_exceeded" => Some(End::CutOff),
        "refusal" => Some(End::Early("refusal".into())),
        _ => Some(End::Whole),
    };
}
