//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{FinishReason, RequestParts, StreamedReply, append, arguments, count, text};
use crate::model::{Message, Role, Usage};

/// The body of a request. A field that is null here is left out.
pub(super) fn request(parts: &RequestParts) -> Value {
    let system = parts
        .messages
        .iter()
        .find(|message| message.role == Role::System);
    let mut request = json!({
        "model": parts.server.model,
        "system": system.map(|message| &message.content),
        "messages": turns(parts),
        "stream": true,
        "max_tokens": parts.max_tokens,
        "cache_control": {"type": "ephemeral"},
        "tools": RequestParts::declared(parts.tools, declaration),
    });
    // A conversation with calls must declare tools, also where none may be called now.
    let offered: Vec<_> = parts
        .messages
        .iter()
        .flat_map(|message| message.offers.clone())
        .collect();
    if parts.tools.is_empty() && !offered.is_empty() {
        request["tools"] = RequestParts::declared(&offered, declaration);
        request["tool_choice"] = json!({"type": "none"});
    }
    parts.add_given_sampling(&mut request);
    if let Some(schema) = &parts.schema {
        request["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}});
    }
    request
}

/// Turns a tool's declaration from OpenAI's form into Anthropic's.
fn declaration(tool: Value) -> Value {
    let function = &tool["function"];
    json!({
        "name": function["name"],
        "description": function["description"],
        "input_schema": function["parameters"],
    })
}

/// The conversation as turns of the user and the assistant. A tool's result is the user's, and
/// neighbours with one role become one turn.
fn turns(parts: &RequestParts) -> Vec<Value> {
    let mut turns: Vec<(Role, Vec<Value>)> = Vec::new();
    for message in &parts.messages {
        let role = match message.role {
            // This API takes the system's message in a field of its own.
            Role::System => continue,
            Role::Assistant => Role::Assistant,
            Role::User | Role::Tool => Role::User,
        };
        let content = blocks(parts, message);
        match turns.last_mut() {
            Some((last_role, earlier)) if *last_role == role => earlier.extend(content),
            // The API refuses a turn without content.
            _ if content.is_empty() => {}
            _ => turns.push((role, content)),
        }
    }
    turns
        .into_iter()
        .map(|(role, content)| json!({"role": role, "content": content}))
        .collect()
}

/// A message's content blocks: a tool's result, or else thinking, text and calls, in that order.
fn blocks(parts: &RequestParts, message: &Message) -> Vec<Value> {
    if message.role == Role::Tool
        && let Some(answered) = message.calls.first()
    {
        return vec![json!({
            "type": "tool_result",
            "tool_use_id": answered.id,
            "content": message.content,
        })];
    }
    let mut blocks = parts.thoughts(message).to_vec();
    if !message.content.trim().is_empty() {
        blocks.push(json!({"type": "text", "text": message.content}));
    }
    for call in &message.calls {
        let input = arguments(call);
        blocks.push(json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input}));
    }
    blocks
}

/// Adds one event of the stream to `reply`.
pub(super) fn read_event(event: &Value, reply: &mut StreamedReply) {
    // An event opens the content block with this index, or adds a delta to it.
    let index = count(&event["index"]);
    let block = &event["content_block"];
    match text(&block["type"]) {
        "tool_use" => reply.extend_call(index, &block["id"], &block["name"], &Value::Null),
        "thinking" | "redacted_thinking" => {
            reply.thoughts.insert(index, block.clone());
        }
        _ => {}
    }
    let delta = &event["delta"];
    match text(&delta["type"]) {
        "input_json_delta" => {
            reply.extend_call(index, &Value::Null, &Value::Null, &delta["partial_json"]);
        }
        "text_delta" => reply.text += text(&delta["text"]),
        kind @ ("thinking_delta" | "signature_delta") => {
            let key = kind.trim_end_matches("_delta");
            if let Some(thought) = reply.thoughts.get_mut(&index) {
                append(thought, key, &delta[key]);
            }
        }
        _ => {}
    }
    read_usage(&event["message"]["usage"], reply);
    read_usage(&event["usage"], reply);
    match text(&delta["stop_reason"]) {
        "" => {}
        "max_tokens" | "model_context_window_exceeded" => reply.end = Some(FinishReason::CutOff),
        reason @ "schema_enforcement_failed" => {
            reply.end = Some(FinishReason::Unreadable(reason.into()));
        }
        "refusal" => reply.end = Some(FinishReason::Early("refusal".into())),
        _ => reply.end = Some(FinishReason::Whole),
    }
}

fn read_usage(stated: &Value, reply: &mut StreamedReply) {
    if !stated.is_object() {
        return;
    }
    // `input_tokens` counts neither what was read from the cache nor what was written to it.
    let cached = count(&stated["cache_read_input_tokens"]);
    let tokens_in =
        count(&stated["input_tokens"]) + count(&stated["cache_creation_input_tokens"]) + cached;
    // The first event states the input, and the last need not repeat it.
    let known = reply.usage.unwrap_or_default();
    reply.usage = Some(Usage {
        tokens_in: tokens_in.max(known.tokens_in),
        tokens_out: count(&stated["output_tokens"]),
        tokens_cached: cached.max(known.tokens_cached),
    });
}
