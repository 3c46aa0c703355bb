//! How a model writes a tool call, as its chat template shows.

use serde_json::{Value, json};

use super::tags;
use crate::model::{Tool, ToolCall, tool};

/// The tool's name in a trial conversation, to be found again in what the template makes of it.
pub const TRIAL_NAME: &str = "trial_tool";
/// A message's text in a trial conversation, to be found again likewise.
pub const TRIAL_RESULT: &str = "trial result";

/// How a model writes a call: a body between two marks, such as `<tool_call>` and `</tool_call>`.
#[derive(Clone, Debug, PartialEq)]
pub struct CallFormat {
    before: String,
    body: CallBody,
    after: String,
}

/// How a call spells its tool and its arguments.
#[derive(Clone, Debug, PartialEq)]
enum CallBody {
    /// An object with a name, and with the arguments under this key.
    Json(&'static str),
    /// A tag for the tool and one for each argument, as [`tags`] describes.
    Tags,
}

/// The commonest format, for a template that shows none.
impl Default for CallFormat {
    fn default() -> Self {
        Self {
            before: "<tool_call>\n".into(),
            body: CallBody::Json("arguments"),
            after: "\n</tool_call>".into(),
        }
    }
}

impl CallFormat {
    /// Reads the format from `turn`, which is what a template makes of a reply that only calls
    /// [`TRIAL_NAME`].
    pub fn shown_in(turn: &str) -> Option<Self> {
        if let Some((before, rest)) = turn.split_once(&format!("{}{TRIAL_NAME}>", tags::START)) {
            let (_, after) = rest.split_once(tags::END)?;
            return Some(Self::between(before, CallBody::Tags, after));
        }
        // Otherwise the call is the JSON object that opens last before the name.
        let start = turn[..turn.find(TRIAL_NAME)?].rfind('{')?;
        let mut values = serde_json::Deserializer::from_str(&turn[start..]).into_iter::<Value>();
        let call = values.next()?.ok()?;
        if call["name"] != TRIAL_NAME {
            return None;
        }
        let key = ["arguments", "parameters"]
            .into_iter()
            .find(|key| call[key].is_object())?;
        let end = start + values.byte_offset();
        Some(Self::between(
            &turn[..start],
            CallBody::Json(key),
            &turn[end..],
        ))
    }

    fn between(before: &str, body: CallBody, after: &str) -> Self {
        Self {
            before: before.trim_start().into(),
            body,
            after: after.trim_end().into(),
        }
    }

    /// A call with its names left blank, which shows a model how to write one.
    pub fn example(&self) -> String {
        let body = match self.body {
            CallBody::Json(key) => format!("{{\"name\": \"…\", \"{key}\": {{…}}}}"),
            CallBody::Tags => tags::EXAMPLE.into(),
        };
        format!("{}{body}{}", self.before, self.after)
    }

    /// The grammar, in Lark, of a reply that is one call of any of `tools`.
    pub fn grammar(&self, tools: &[Tool]) -> String {
        let before = lark_literal(&self.before);
        let after = lark_literal(&self.after);
        let call = match self.body {
            CallBody::Json(key) => format!(
                "call: %json {}\n",
                with_fixed_spacing(tool::call_schema(tools, key))
            ),
            CallBody::Tags => tags::grammar(tools),
        };
        format!("start: {before} call {after}\n{call}")
    }

    /// The calls that `reply` makes in this format.
    pub fn calls_in(&self, reply: &str, tools: &[Tool]) -> Vec<ToolCall> {
        match self.body {
            CallBody::Json(_) => tool::calls_in(reply),
            CallBody::Tags => tags::call_in(reply, tools).into_iter().collect(),
        }
    }
}

/// `text` as a string in Lark, or nothing if it is empty.
fn lark_literal(text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else {
        json!(text).to_string()
    }
}

/// `schema` with fixed spacing, or a small model could pad its reply with blanks up to the token
/// limit.
pub fn with_fixed_spacing(mut schema: Value) -> Value {
    schema["x-guidance"] =
        json!({"whitespace_flexible": false, "item_separator": ", ", "key_separator": ": "});
    schema
}
