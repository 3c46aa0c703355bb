//! OpenAI's chat completions, which most servers copy.

use serde_json::{Value, json};

use super::{FinishReason, RequestParts, StreamedReply, append, arguments, count, items, text};
use crate::model::{Message, Role, ToolCall, Usage};

/// The field in which Gemini signs its thinking, on a reply's first call.
const SIGNATURE: &str = "extra_content";

/// The body of a request. A field that is null here is left out.
pub(super) fn request(parts: &RequestParts) -> Value {
    let server = parts.server;
    let messages: Vec<_> = parts
        .messages
        .iter()
        .map(|own| message(own, parts.thoughts(own)))
        .collect();
    let mut request = json!({
        "model": server.model,
        "messages": messages,
        "stream": true,
        "stream_options": {"include_usage": true},
        "tools": RequestParts::declared(parts.tools, |tool| tool),
    });
    if let Some(schema) = &parts.schema {
        let format = json!({"name": "reply", "strict": parts.is_strict(), "schema": schema});
        request["response_format"] = json!({"type": "json_schema", "json_schema": format});
    }
    if server.quirks.must_not_reason {
        request["reasoning_effort"] = json!("none");
    }
    if server.takes_template_options {
        request["chat_template_kwargs"] = json!({"enable_thinking": false});
    }
    let limit_field = if server.quirks.refuses("max_tokens") {
        "max_completion_tokens"
    } else {
        "max_tokens"
    };
    request[limit_field] = parts.max_tokens.into();
    if server.address.is("openrouter") {
        // Anthropic's models cache a prompt only when they are asked to.
        if server.model.starts_with("anthropic/") {
            request["cache_control"] = json!({"type": "ephemeral"});
        }
        // Otherwise the request may be routed to a provider that ignores the schema.
        if parts.schema.is_some() {
            request["provider"] = json!({"require_parameters": true});
        }
    }
    add_sampling(parts, &mut request);
    request
}

/// Adds the settings by which tokens are drawn.
fn add_sampling(parts: &RequestParts, request: &mut Value) {
    let settings = &parts.prompt.generation;
    // Hosted models refuse our own choice of these settings, or do worse with it.
    if !parts.server.address.is_hosted() {
        request["temperature"] = parts.temperature().into();
        if settings.do_sample {
            request["top_p"] = json!(settings.top_p);
            request["seed"] = json!(parts.seed());
        }
    }
    parts.add_given_sampling(request);
    if settings.given.seed.is_some() {
        request["seed"] = json!(parts.seed());
    }
    if settings.min_new_tokens > 0 {
        request["min_tokens"] = json!(settings.min_new_tokens);
    }
    if settings.repetition_penalty != 1.0 {
        // vLLM knows the first name, and llama-server the second.
        request["repetition_penalty"] = json!(settings.repetition_penalty);
        request["repeat_penalty"] = json!(settings.repetition_penalty);
    }
}

/// One message of a request, with the thinking that came with it.
fn message(message: &Message, thoughts: &[Value]) -> Value {
    let mut value = json!({"role": message.role, "content": message.content});
    let Some(first_call) = message.calls.first() else {
        return value;
    };
    if message.role == Role::Tool {
        value["tool_call_id"] = json!(first_call.id);
        return value;
    }
    if message.content.trim().is_empty() {
        value["content"] = Value::Null;
    }
    value["tool_calls"] = message.calls.iter().map(tool_call).collect();
    match thoughts {
        [] => {}
        [only] if !only[SIGNATURE].is_null() => {
            value["tool_calls"][0][SIGNATURE] = only[SIGNATURE].clone();
        }
        details => value["reasoning_details"] = details.into(),
    }
    value
}

fn tool_call(call: &ToolCall) -> Value {
    let function = json!({"name": call.name, "arguments": arguments(call).to_string()});
    json!({"id": call.id, "type": "function", "function": function})
}

/// Adds one event of the stream to `reply`.
pub(super) fn read_event(event: &Value, reply: &mut StreamedReply) {
    let choice = &event["choices"][0];
    // A server that cannot stream sends the whole reply as one object.
    let said = if choice["delta"].is_object() {
        &choice["delta"]
    } else {
        &choice["message"]
    };
    // The content is either a string or a list of parts.
    reply.text += text(&said["content"]);
    for part in items(&said["content"]) {
        reply.text += text(&part["text"]);
    }
    reply.has_thought |= ["reasoning", "reasoning_content"]
        .iter()
        .any(|key| !text(&said[key]).is_empty());
    for (position, call) in items(&said["tool_calls"]).enumerate() {
        let index = call["index"]
            .as_u64()
            .map_or(position, |index| index as usize);
        let function = &call["function"];
        reply.extend_call(
            index,
            &call["id"],
            &function["name"],
            &function["arguments"],
        );
        if !call[SIGNATURE].is_null() {
            reply
                .thoughts
                .entry(0)
                .or_insert(json!({SIGNATURE: call[SIGNATURE]}));
        }
    }
    for detail in items(&said["reasoning_details"]) {
        read_reasoning_detail(detail, reply);
    }
    read_usage(&event["usage"], reply);
    match text(&choice["finish_reason"]) {
        "" => {}
        "length" => reply.end = Some(FinishReason::CutOff),
        // Gemini adds its own reason after a colon.
        reason if reason.starts_with("function_call_filter") => {
            reply.end = Some(FinishReason::Unreadable(reason.into()));
        }
        reason if reason.starts_with("content_filter") || matches!(reason, "abort" | "error") => {
            reply.end = Some(FinishReason::Early(reason.into()));
        }
        _ => reply.end = Some(FinishReason::Whole),
    }
}

/// Joins the pieces in which OpenRouter sends each block of thinking.
fn read_reasoning_detail(detail: &Value, reply: &mut StreamedReply) {
    // An encrypted block, which has `data`, always comes whole.
    if detail["data"].is_null()
        && let Some(last) = reply.thoughts.values_mut().next_back()
        && last["type"] == detail["type"]
        && last["index"] == detail["index"]
    {
        for key in ["text", "summary", "signature"] {
            if detail[key].is_string() {
                append(last, key, &detail[key]);
            }
        }
    } else {
        reply.thoughts.insert(reply.thoughts.len(), detail.clone());
    }
}

fn read_usage(usage: &Value, reply: &mut StreamedReply) {
    if !usage["prompt_tokens"].is_u64() || !usage["completion_tokens"].is_u64() {
        return;
    }
    let tokens_in = count(&usage["prompt_tokens"]);
    // Gemini counts thinking only in the total.
    let beyond_prompt = count(&usage["total_tokens"]).saturating_sub(tokens_in);
    reply.has_thought |= count(&usage["completion_tokens_details"]["reasoning_tokens"]) > 0;
    reply.usage = Some(Usage {
        tokens_in,
        tokens_out: count(&usage["completion_tokens"]).max(beyond_prompt),
        tokens_cached: count(&usage["prompt_tokens_details"]["cached_tokens"]),
    });
}
