//! Chat completions.

use serde_json::{Value, json};

use super::{Ask, End, Heard, append, arguments, count, items, text};
use crate::model::{Message, Role, ToolCall, Usage};

/// Gemini's signature, on a reply's first call.
const SIGNATURE: &str = "extra_content";

pub(super) fn request(ask: &Ask) -> Value {
    let (server, settings) = (ask.server, &ask.prompt.generation);
    let format = |schema| json!({"type": "json_schema", "json_schema": {"name": "reply", "strict": ask.is_strict(), "schema": schema}});
    let mut request = json!({
        "model": server.model,
        "messages": Value::from_iter(ask.messages.iter().map(|own| message(own, ask.thoughts(own)))),
        "stream": true,
        "stream_options": {"include_usage": true},
        "tools": Ask::declared(ask.tools, |tool| tool),
        "response_format": ask.schema.as_ref().map(format),
        "reasoning_effort": server.learnt.must_not_reason.then_some("none"),
        "chat_template_kwargs": server.takes_template_options.then(|| json!({"enable_thinking": false})),
    });
    let is_renamed = server.learnt.refuses("max_tokens");
    request[if is_renamed {
        "max_completion_tokens"
    } else {
        "max_tokens"
    }] = ask.most_tokens.into();
    if server.address.is("openrouter") {
        request["cache_control"] = json!(
            server
                .model
                .starts_with("anthropic/")
                .then(|| json!({"type": "ephemeral"}))
        );
        request["provider"] = json!(
            ask.schema
                .as_ref()
                .map(|_| json!({"require_parameters": true}))
        );
    }
    // Hosted models refuse these, or do worse with them.
    if !server.address.is_hosted() {
        let penalty =
            json!((settings.repetition_penalty != 1.0).then_some(settings.repetition_penalty));
        request["temperature"] = ask.temperature().into();
        request["top_p"] = json!(settings.do_sample.then_some(settings.top_p));
        request["seed"] = json!(settings.do_sample.then(|| ask.seed()));
        request["min_tokens"] =
            json!((settings.min_new_tokens > 0).then_some(settings.min_new_tokens));
        (request["repetition_penalty"], request["repeat_penalty"]) = (penalty.clone(), penalty);
    }
    request
}

fn message(message: &Message, thoughts: &[Value]) -> Value {
    let mut value = json!({"role": message.role, "content": message.content});
    let call = |call: &ToolCall| json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments(call).to_string()}});
    match (message.role, message.calls.as_slice()) {
        (_, []) => {}
        (Role::Tool, [answered, ..]) => value["tool_call_id"] = json!(answered.id),
        (_, calls) => {
            value["content"] =
                json!(Some(&message.content).filter(|content| !content.trim().is_empty()));
            value["tool_calls"] = calls.iter().map(call).collect();
            match thoughts {
                [] => {}
                [only] if !only[SIGNATURE].is_null() => {
                    value["tool_calls"][0][SIGNATURE] = only[SIGNATURE].clone()
                }
                details => value["reasoning_details"] = details.into(),
            }
        }
    }
    value
}

pub(super) fn hear(event: &Value, heard: &mut Heard) {
    let choice = &event["choices"][0];
    // A server that cannot stream sends the whole reply as one object.
    let said = if choice["delta"].is_object() {
        &choice["delta"]
    } else {
        &choice["message"]
    };
    heard.text += text(&said["content"]);
    heard
        .text
        .extend(items(&said["content"]).map(|part| text(&part["text"])));
    heard.has_thought |= ["reasoning", "reasoning_content"]
        .iter()
        .any(|key| !text(&said[key]).is_empty());
    for (at, call) in items(&said["tool_calls"]).enumerate() {
        let (place, function) = (
            call["index"].as_u64().map_or(at, |index| index as usize),
            &call["function"],
        );
        heard.extend_call(
            place,
            &call["id"],
            &function["name"],
            &function["arguments"],
        );
        if !call[SIGNATURE].is_null() {
            heard
                .thoughts
                .entry(0)
                .or_insert(json!({SIGNATURE: call[SIGNATURE]}));
        }
    }
    // OpenRouter sends each block of thinking in pieces.
    for detail in items(&said["reasoning_details"]) {
        let goes_on =
            |last: &&mut Value| last["type"] == detail["type"] && last["index"] == detail["index"];
        match heard
            .thoughts
            .values_mut()
            .next_back()
            .filter(goes_on)
            .filter(|_| detail["data"].is_null())
        {
            Some(last) => {
                let grown = ["text", "summary", "signature"]
                    .into_iter()
                    .filter(|key| detail[key].is_string());
                grown.for_each(|key| append(last, key, &detail[key]));
            }
            None => drop(heard.thoughts.insert(heard.thoughts.len(), detail.clone())),
        }
    }
    let usage = &event["usage"];
    if usage["prompt_tokens"].is_u64() && usage["completion_tokens"].is_u64() {
        let tokens_in = count(&usage["prompt_tokens"]);
        // Gemini counts thinking only in the total.
        let tokens_out = count(&usage["completion_tokens"])
            .max(count(&usage["total_tokens"]).saturating_sub(tokens_in));
        let tokens_cached = count(&usage["prompt_tokens_details"]["cached_tokens"]);
        heard.has_thought |= count(&usage["completion_tokens_details"]["reasoning_tokens"]) > 0;
        heard.usage = Some(Usage {
            tokens_in,
            tokens_out,
            tokens_cached,
        });
    }
    heard.end = match text(&choice["finish_reason"]) {
        "" => return,
        "length" => Some(End::CutOff),
        reason @ ("content_filter" | "abort" | "error") => Some(End::Early(reason.into())),
        _ => Some(End::Whole),
    };
}
