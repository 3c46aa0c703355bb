//! OpenAI's Responses API. Nothing is stored there, so each request holds the whole conversation.

use serde_json::{Value, json};

use super::{FinishReason, RequestParts, StreamedReply, arguments, count, items, text};
use crate::model::{Role, Usage};

/// The body of a request. A field that is null here is left out.
pub(super) fn request(parts: &RequestParts) -> Value {
    let mut request = json!({
        "model": parts.server.model,
        "input": input(parts),
        "stream": true,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        // The API refuses a lower limit.
        "max_output_tokens": parts.max_tokens.max(16),
        "tools": RequestParts::declared(parts.tools, declaration),
    });
    parts.add_given_sampling(&mut request);
    if let Some(schema) = &parts.schema {
        request["text"] = json!({"format": {
            "type": "json_schema",
            "name": "reply",
            "strict": parts.is_strict(),
            "schema": schema,
        }});
    }
    request
}

/// The conversation as one list, in which thinking, text, calls and results are items alike.
fn input(parts: &RequestParts) -> Vec<Value> {
    let mut input = Vec::new();
    for message in &parts.messages {
        if message.role == Role::Tool
            && let Some(answered) = message.calls.first()
        {
            input.push(json!({
                "type": "function_call_output",
                "call_id": answered.id,
                "output": message.content,
            }));
            continue;
        }
        input.extend_from_slice(parts.thoughts(message));
        if !message.content.is_empty() {
            let mut item = json!({"role": message.role, "content": message.content});
            if message.role == Role::Assistant
                && let Some(phase) = parts.server.quirks.phases.get(&message.content)
            {
                item["phase"] = json!(phase);
            }
            input.push(item);
        }
        for call in &message.calls {
            input.push(json!({
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": arguments(call).to_string(),
            }));
        }
    }
    input
}

/// Turns a tool's declaration from the form of chat completions into this API's flat one.
fn declaration(mut tool: Value) -> Value {
    let mut function = tool["function"].take();
    function["type"] = "function".into();
    // A strict tool could have no optional argument.
    function["strict"] = false.into();
    function
}

/// Adds one event of the stream to `reply`.
pub(super) fn read_event(event: &Value, reply: &mut StreamedReply) {
    let response = &event["response"];
    reply.end = Some(match text(&event["type"]) {
        "response.output_text.delta" | "response.refusal.delta" => {
            reply.text += text(&event["delta"]);
            return;
        }
        "response.completed" => FinishReason::Whole,
        "response.incomplete" => match text(&response["incomplete_details"]["reason"]) {
            "max_output_tokens" => FinishReason::CutOff,
            reason => FinishReason::Early(reason.into()),
        },
        "response.failed" => FinishReason::Early(text(&response["error"]["message"]).into()),
        _ => return,
    });
    // The last event repeats the whole output, so calls need not be joined from their pieces.
    for (index, item) in items(&response["output"]).enumerate() {
        if item["type"] == "function_call" {
            reply.extend_call(index, &item["call_id"], &item["name"], &item["arguments"]);
        } else if let Some(phase) = item["phase"].as_str() {
            reply.phase = Some(phase.into());
        } else if item["type"] == "reasoning" && item["encrypted_content"].is_string() {
            let kept =
                ["type", "id", "summary", "encrypted_content"].map(|key| (key, item[key].clone()));
            reply.thoughts.insert(index, Value::from_iter(kept));
        }
    }
    let usage = &response["usage"];
    reply.usage = usage.is_object().then(|| Usage {
        tokens_in: count(&usage["input_tokens"]),
        tokens_out: count(&usage["output_tokens"]),
        tokens_cached: count(&usage["input_tokens_details"]["cached_tokens"]),
    });
}
