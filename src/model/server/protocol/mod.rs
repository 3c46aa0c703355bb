//! The servers' protocols. Each makes a request of a prompt, and a reply of the events that come
//! back.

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
struct RequestParts<'a> {
    server: &'a Server,
    prompt: &'a Prompt,
    messages: Vec<Message>,
    tools: &'a [Tool],
    /// The JSON schema that the reply must match.
    schema: Option<Value>,
    /// The limit on the reply and its thinking together.
    max_tokens: usize,
}

/// A reply as far as it has come.
#[derive(Default)]
pub struct StreamedReply {
    pub text: String,
    /// The tool calls, each with the index by which the stream's events refer to it.
    pub calls: Vec<(usize, ToolCall)>,
    /// Signed or encrypted thinking, by its index. It must be sent back with the reply's calls.
    pub thoughts: BTreeMap<usize, Value>,
    /// Whether the server has shown that the model thought, apart from the text.
    pub has_thought: bool,
    /// Whether OpenAI's model meant its text as a remark on the way, or as its answer.
    pub phase: Option<String>,
    pub usage: Option<Usage>,
    /// How the reply ended, once the server has said so.
    pub end: Option<FinishReason>,
}

/// How a reply ended.
#[derive(PartialEq)]
pub enum FinishReason {
    /// The model finished it.
    Whole,
    /// It reached the token limit.
    CutOff,
    /// A filter or a fault stopped it, which the server names.
    Early(String),
    /// The server could not read it as a call or by its schema, and says so in these words.
    Unreadable(String),
}

impl StreamedReply {
    /// Adds a piece of a tool call: its start, or more of its arguments.
    fn extend_call(&mut self, index: usize, id: &Value, name: &Value, arguments: &Value) {
        let piece = ToolCall {
            id: spelled(id),
            name: spelled(name),
            arguments: spelled(arguments),
        };
        // Some servers give every call the same index, so a piece with a name opens a new call,
        // unless it repeats an id.
        let earlier = self.calls.iter_mut().rfind(|(earlier_index, call)| {
            let has_same_id = !piece.id.is_empty() && piece.id == call.id;
            *earlier_index == index && (piece.name.is_empty() || has_same_id)
        });
        match earlier {
            Some((_, call)) => call.arguments += &piece.arguments,
            None => self.calls.push((index, piece)),
        }
    }
}

impl Protocol {
    /// The URL to which a request for a reply is posted.
    pub(super) fn url(self, base: &str) -> String {
        match self {
            Self::Chat => format!("{base}/chat/completions"),
            Self::Responses => format!("{base}/responses"),
            Self::Messages => format!("{base}/messages"),
            Self::Ollama => format!("{}/api/chat", base.trim_end_matches("/v1")),
        }
    }

    /// Adds one event of a reply's stream to `reply`.
    pub(super) fn read_event(self, event: &Value, reply: &mut StreamedReply) {
        match self {
            Self::Chat => chat::read_event(event, reply),
            Self::Responses => responses::read_event(event, reply),
            Self::Messages => messages::read_event(event, reply),
            Self::Ollama => ollama::read_event(event, reply),
        }
    }
}

impl Server {
    /// The body of the request for `prompt`, without the fields that this server refuses.
    pub(super) fn request(&self, prompt: &Prompt, max_tokens: usize) -> Value {
        let mut parts = RequestParts {
            server: self,
            prompt,
            messages: prompt.messages.clone(),
            tools: &prompt.tools,
            schema: prompt.schema.clone(),
            max_tokens,
        };
        if self.quirks.refuses("tools") {
            parts.describe_tools_in_text();
        }
        // Servers read patterns in different ways, and some then let a quote end the string. The
        // hosted ones refuse most limits.
        let limits: &[_] = if self.address.is_hosted() {
            &tool::LIMITS
        } else {
            &["pattern"]
        };
        parts.schema = parts
            .schema
            .map(|schema| with_types(tool::without(schema, limits)));
        let mut request = match self.protocol {
            Protocol::Chat => chat::request(&parts),
            Protocol::Responses => responses::request(&parts),
            Protocol::Messages => messages::request(&parts),
            Protocol::Ollama => ollama::request(&parts),
        };
        if let Some(fields) = request.as_object_mut() {
            fields.retain(|name, value| !value.is_null() && !self.quirks.refuses(name));
        }
        request
    }
}

impl RequestParts<'_> {
    /// For a server without tool calls: lists the tools in the messages, and asks for a call by the
    /// reply's schema.
    fn describe_tools_in_text(&mut self) {
        let example = r#"{"name": "…", "arguments": {…}}"#;
        self.messages = plain::messages(&self.prompt.messages, Support::default(), example)
            .into_iter()
            .map(|plain| Message::new(plain.role, plain.content))
            .collect();
        if !self.tools.is_empty() {
            self.schema = Some(tool::call_schema(self.tools, "arguments"));
        }
        self.tools = &[];
    }

    /// The tools' declarations, each passed through `convert`. Null if there are none, which leaves
    /// the field out.
    fn declared(tools: &[Tool], convert: impl Fn(Value) -> Value) -> Value {
        if tools.is_empty() {
            return Value::Null;
        }
        tools
            .iter()
            .map(|tool| convert(with_types(tool.declaration())))
            .collect()
    }

    /// The thinking that came with an assistant's message, and must go back with it.
    fn thoughts(&self, message: &Message) -> &[Value] {
        message
            .calls
            .first()
            .and_then(|call| self.server.quirks.thoughts.get(&call.id))
            .map_or(&[], Vec::as_slice)
    }

    /// Whether the schema keeps the rules of OpenAI's strict mode.
    fn is_strict(&self) -> bool {
        self.schema
            .as_ref()
            .is_some_and(|schema| schema["type"] == "object" && requires_all(schema))
    }

    /// The temperature to ask for. Servers take 0 to mean greedy decoding.
    fn temperature(&self) -> f64 {
        if self.prompt.generation.do_sample {
            self.prompt.generation.temperature
        } else {
            0.0
        }
    }

    /// Adds the temperature and top p where a person has chosen them.
    fn add_given_sampling(&self, request: &mut Value) {
        let given = &self.prompt.generation.given;
        if given.temperature.is_some() {
            request["temperature"] = self.temperature().into();
        }
        if let Some(top_p) = given.top_p {
            request["top_p"] = top_p.into();
        }
    }

    /// The prompt's seed folded into 31 bits, since servers differ in how wide a seed may be.
    fn seed(&self) -> u64 {
        let seed = self.prompt.generation.seed;
        (seed ^ ((seed >> 32) << 16)) & 0x7FFF_FFFF
    }
}

/// Whether every object in `schema` requires all of its properties.
fn requires_all(schema: &Value) -> bool {
    if let Some(properties) = schema["properties"].as_object() {
        let required = schema["required"].as_array().map(Vec::len);
        if required != Some(properties.len()) {
            return false;
        }
    }
    match schema {
        Value::Object(fields) => fields.values().all(requires_all),
        Value::Array(items) => items.iter().all(requires_all),
        _ => true,
    }
}

/// `schema` with a type beside each `enum` and `const`, as strict servers want it.
fn with_types(mut schema: Value) -> Value {
    match &mut schema {
        Value::Object(fields) => {
            for value in fields.values_mut() {
                *value = with_types(value.take());
            }
            if fields.get("enum").is_some_and(Value::is_array)
                || fields.get("const").is_some_and(Value::is_string)
            {
                fields.entry("type").or_insert("string".into());
            }
        }
        Value::Array(items) => {
            for item in items {
                *item = with_types(item.take());
            }
        }
        _ => {}
    }
    schema
}

/// A part of a call as text. Some servers send the arguments as an object, and not as its text.
fn spelled(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A call's arguments, or `{}` if they are no JSON object. A server parses earlier calls again, and
/// would refuse the whole request for one such.
fn arguments(call: &ToolCall) -> Value {
    serde_json::from_str(&call.arguments)
        .ok()
        .filter(Value::is_object)
        .unwrap_or(json!({}))
}

/// The items of a list, and none for anything else.
fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The text of a string, and an empty one for anything else.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A count that a server states, or 0. It is cut to 32 bits, so that no sum of them overflows.
fn count(value: &Value) -> usize {
    value.as_u64().unwrap_or(0) as u32 as usize
}

/// Adds a piece to the text under `key`.
fn append(holder: &mut Value, key: &str, piece: &Value) {
    if holder.is_object() {
        holder[key] = format!("{}{}", text(&holder[key]), text(piece)).into();
    }
}
