//! A prompt as the body of a chat request.

use serde_json::{Value, json};

use super::{Server, client};
use crate::error::Result;
use crate::model::plain::{self, Support};
use crate::model::{Message, Model, Prompt, Role, Tool, ToolCall, tool};

impl Server {
    pub(super) fn request(&self, prompt: &Prompt) -> Result<Value> {
        let (settings, room) = (&prompt.generation, self.room(prompt)?);
        if room == 0 {
            return Err(client::overflow(&format!(
                "about {} tokens, for {}",
                estimate(prompt),
                self.context
            )));
        }
        let example = r#"{"name": "…", "arguments": {…}}"#;
        let messages = match self.has_tool_calls {
            true => prompt.messages.iter().map(message).collect(),
            false => json!(plain::messages(&prompt.messages, Support::default(), example)),
        };
        let mut request = json!({
            "model": self.model,
            "messages": messages,
            "stream": true,
            "stream_options": {"include_usage": true},
            "max_tokens": settings.max_new_tokens.min(room),
            "temperature": if settings.do_sample { settings.temperature } else { 0.0 },
            "top_p": settings.top_p,
            // Servers differ in how wide a seed may be.
            "seed": (settings.seed ^ settings.seed >> 32 << 16) & 0x7FFF_FFFF,
        });
        // These are not in OpenAI's API, so they are sent only when the policy sets them.
        if settings.repetition_penalty != 1.0 {
            request["repetition_penalty"] = json!(settings.repetition_penalty);
            request["repeat_penalty"] = json!(settings.repetition_penalty);
        }
        if settings.min_new_tokens > 0 {
            request["min_tokens"] = json!(settings.min_new_tokens);
        }
        let mut schema = prompt.schema.clone();
        match prompt.tools.as_slice() {
            [] => {}
            tools if self.has_tool_calls => request["tools"] = tools.iter().map(Tool::declaration).collect(),
            tools => schema = Some(tool::call_schema(tools, "arguments")),
        }
        if let Some(schema) = schema {
            // Servers read patterns in different ways, and some then let a quote end the string.
            let schema = json!({"name": "reply", "schema": tool::without(schema, &["pattern"])});
            request["response_format"] = json!({"type": "json_schema", "json_schema": schema});
        }
        Ok(request)
    }
}

fn message(message: &Message) -> Value {
    let mut value = json!({"role": message.role, "content": message.content});
    // A server parses earlier calls again, and refuses the whole request for one that is not JSON.
    let call = |ToolCall { id, name, arguments }: &ToolCall| {
        let arguments = if serde_json::from_str::<Value>(arguments).is_ok() { arguments } else { "{}" };
        json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
    };
    match (message.role, message.calls.as_slice()) {
        (_, []) => {}
        (Role::Tool, [answered, ..]) => value["tool_call_id"] = json!(answered.id),
        (_, calls) => value["tool_calls"] = calls.iter().map(call).collect(),
    }
    value
}

/// The tokenizer is the server's secret. Code has three to four bytes a token, and Chinese three.
pub fn estimate(prompt: &Prompt) -> usize {
    let tokens = |message: &Message| {
        let calls = message.calls.iter().filter(|_| message.role == Role::Assistant);
        let tools = message.offers.iter().map(|tool| tool.declaration().to_string().len());
        (message.content.len() + calls.map(|call| call.arguments.len()).chain(tools).sum::<usize>()) / 3 + 8
    };
    prompt.messages.iter().map(tokens).sum()
}
