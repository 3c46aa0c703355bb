//! The servers' protocols. Each makes a request of a prompt, and a reply of the events that come back.

mod chat;
mod messages;
mod ollama;
mod responses;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Server;
use crate::model::address::Protocol;
use crate::model::plain::{self, Support};
use crate::model::{Message, Prompt, Tool, ToolCall, Usage, tool};

/// A prompt as this server is to get it.
struct Ask<'a> {
    server: &'a Server,
    prompt: &'a Prompt,
    messages: Vec<Message>,
    tools: &'a [Tool],
    schema: Option<Value>,
    /// For the reply and its thinking.
    most_tokens: usize,
}

/// A reply as far as it has come.
#[derive(Default)]
pub struct Heard {
    pub text: String,
    /// Each with its place in the reply.
    pub calls: Vec<(usize, ToolCall)>,
    /// Signed or encrypted thinking, by its place. It must come back with the reply's calls.
    pub thoughts: BTreeMap<usize, Value>,
    pub has_thought: bool,
    pub usage: Option<Usage>,
    pub end: Option<End>,
}

#[derive(PartialEq)]
pub enum End {
    Whole,
    CutOff,
    /// By a filter or a fault, which the server names.
    Early(String),
}

impl Heard {
    /// A piece with a name opens a call, since some servers give every call the same place.
    fn extend_call(&mut self, place: usize, id: &Value, name: &Value, arguments: &Value) {
        // Some servers send the arguments as an object, and not as its text.
        let [id, name, arguments] = [id, name, arguments].map(|value| match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        });
        let is_same = |(at, call): &&mut (usize, ToolCall)| {
            *at == place && (name.is_empty() || !id.is_empty() && id == call.id)
        };
        match self.calls.iter_mut().rfind(is_same) {
            Some((_, call)) => call.arguments += &arguments,
            None => self.calls.push((
                place,
                ToolCall {
                    id,
                    name,
                    arguments,
                },
            )),
        }
    }
}

impl Protocol {
    pub(super) fn url(self, base: &str) -> String {
        match self {
            Self::Chat => format!("{base}/chat/completions"),
            Self::Responses => format!("{base}/responses"),
            Self::Messages => format!("{base}/messages"),
            Self::Ollama => format!("{}/api/chat", base.trim_end_matches("/v1")),
        }
    }

    pub(super) fn hear(self, event: &Value, heard: &mut Heard) {
        match self {
            Self::Chat => chat::hear(event, heard),
            Self::Responses => responses::hear(event, heard),
            Self::Messages => messages::hear(event, heard),
            Self::Ollama => ollama::hear(event, heard),
        }
    }
}

impl Server {
    pub(super) fn request(&self, prompt: &Prompt, most_tokens: usize) -> Value {
        let (messages, tools, schema) = (
            prompt.messages.clone(),
            &prompt.tools[..],
            prompt.schema.clone(),
        );
        let mut ask = Ask {
            server: self,
            prompt,
            messages,
            tools,
            schema,
            most_tokens,
        };
        if self.learnt.refuses("tools") {
            let plain = plain::messages(
                &prompt.messages,
                Support::default(),
                r#"{"name": "…", "arguments": {…}}"#,
            );
            ask.messages = plain
                .into_iter()
                .map(|plain| Message::new(plain.role, plain.content))
                .collect();
            ask.schema = (!tools.is_empty())
                .then(|| tool::call_schema(tools, "arguments"))
                .or(ask.schema);
            ask.tools = &[];
        }
        // Servers read patterns in different ways, and some then let a quote end the string. The hosted
        // ones refuse most limits.
        let limits: &[_] = if self.address.is_hosted() {
            &tool::LIMITS
        } else {
            &["pattern"]
        };
        ask.schema = ask
            .schema
            .map(|schema| typed(tool::without(schema, limits)));
        let mut request = match self.protocol {
            Protocol::Chat => chat::request(&ask),
            Protocol::Responses => responses::request(&ask),
            Protocol::Messages => messages::request(&ask),
            Protocol::Ollama => ollama::request(&ask),
        };
        if let Some(fields) = request.as_object_mut() {
            fields.retain(|name, value| !value.is_null() && !self.learnt.refuses(name));
        }
        request
    }
}

impl Ask<'_> {
    /// Null where there is none, which leaves the field out.
    fn declared(tools: &[Tool], shape: impl Fn(Value) -> Value) -> Value {
        json!(
            (!tools.is_empty()).then(|| Value::from_iter(
                tools.iter().map(|tool| shape(typed(tool.declaration())))
            ))
        )
    }

    /// What came with an assistant's message, and must go back with it.
    fn thoughts(&self, message: &Message) -> &[Value] {
        message
            .calls
            .first()
            .and_then(|call| self.server.learnt.thoughts.get(&call.id))
            .map_or(&[], Vec::as_slice)
    }

    /// Whether the schema keeps the rules of OpenAI's strict mode.
    fn is_strict(&self) -> bool {
        fn requires_all(value: &Value) -> bool {
            let count = value["properties"].as_object().map(serde_json::Map::len);
            let inner = value.as_object().into_iter().flat_map(|keys| keys.values());
            count.is_none_or(|count| {
                value["required"]
                    .as_array()
                    .is_some_and(|all| all.len() == count)
            }) && inner.chain(items(value)).all(requires_all)
        }
        self.schema
            .as_ref()
            .is_some_and(|schema| schema["type"] == "object" && requires_all(schema))
    }

    fn temperature(&self) -> f64 {
        if self.prompt.generation.do_sample {
            self.prompt.generation.temperature
        } else {
            0.0
        }
    }

    /// Servers differ in how wide a seed may be.
    fn seed(&self) -> u64 {
        let seed = self.prompt.generation.seed;
        (seed ^ seed >> 32 << 16) & 0x7FFF_FFFF
    }
}

/// Strict servers want a type beside each list of values.
fn typed(mut schema: Value) -> Value {
    let mend = |value: &mut Value| *value = typed(value.take());
    match &mut schema {
        Value::Object(keys) => {
            keys.values_mut().for_each(mend);
            if keys.get("enum").is_some_and(Value::is_array)
                || keys.get("const").is_some_and(Value::is_string)
            {
                keys.entry("type").or_insert("string".into());
            }
        }
        Value::Array(items) => items.iter_mut().for_each(mend),
        _ => {}
    }
    schema
}

/// A server parses earlier calls again, and refuses the whole request for one that is no JSON object.
fn arguments(call: &ToolCall) -> Value {
    serde_json::from_str(&call.arguments)
        .ok()
        .filter(Value::is_object)
        .unwrap_or(json!({}))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> usize {
    value.as_u64().unwrap_or(0) as u32 as usize
}

/// Adds a piece to the text under `key`.
fn append(holder: &mut Value, key: &str, piece: &Value) {
    if holder.is_object() {
        holder[key] = format!("{}{}", text(&holder[key]), text(piece)).into();
    }
}
