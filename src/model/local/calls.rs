//! How a model writes a tool call, as its chat template shows.

use serde_json::{Value, json};

use super::tags;
use crate::model::{Tool, ToolCall, tool};

/// Stand in a trial conversation, to be found again in what the template makes of it.
pub const TRIAL_NAME: &str = "trial_tool";
pub const TRIAL_RESULT: &str = "trial result";

/// A call stands between two marks.
#[derive(Debug, PartialEq)]
pub struct CallFormat {
    before: String,
    body: Body,
    after: String,
}

#[derive(Debug, PartialEq)]
enum Body {
    /// An object with a name, and with the arguments under this key.
    Json(&'static str),
    Tags,
}

/// The commonest format, for a template that shows none.
impl Default for CallFormat {
    fn default() -> Self {
        Self {
            before: "<tool_call>\n".into(),
            body: Body::Json("arguments"),
            after: "\n</tool_call>".into(),
        }
    }
}

impl CallFormat {
    /// `turn` is what a template makes of a reply that only calls [`TRIAL_NAME`].
    pub fn shown_in(turn: &str) -> Option<Self> {
        let between = |before: &str, body, after: &str| {
            Some(Self {
                before: before.trim_start().into(),
                body,
                after: after.trim_end().into(),
            })
        };
        if let Some((before, rest)) = turn.split_once(&format!("{}{TRIAL_NAME}>", tags::START)) {
            return between(before, Body::Tags, rest.split_once(tags::END)?.1);
        }
        let start = turn[..turn.find(TRIAL_NAME)?].rfind('{')?;
        let mut values = serde_json::Deserializer::from_str(&turn[start..]).into_iter::<Value>();
        let call = values
            .next()?
            .ok()
            .filter(|call| call["name"] == TRIAL_NAME)?;
        let key = ["arguments", "parameters"]
            .into_iter()
            .find(|key| call[key].is_object())?;
        between(
            &turn[..start],
            Body::Json(key),
            &turn[start + values.byte_offset()..],
        )
    }

    pub fn example(&self) -> String {
        let body = match self.body {
            Body::Json(key) => format!("{{\"name\": \"…\", \"{key}\": {{…}}}}"),
            Body::Tags => tags::EXAMPLE.into(),
        };
        format!("{}{body}{}", self.before, self.after)
    }

    /// The grammar, in Lark, of a reply that is one call of any of `tools`.
    pub fn grammar(&self, tools: &[Tool]) -> String {
        let [before, after] = [&self.before, &self.after].map(|mark| {
            if mark.is_empty() {
                String::new()
            } else {
                json!(mark).to_string()
            }
        });
        let call = match self.body {
            Body::Json(key) => format!("call: %json {}\n", spaced(tool::call_schema(tools, key))),
            Body::Tags => tags::grammar(tools),
        };
        format!("start: {before} call {after}\n{call}")
    }

    pub fn calls_in(&self, reply: &str, tools: &[Tool]) -> Vec<ToolCall> {
        match self.body {
            Body::Json(_) => tool::calls_in(reply),
            Body::Tags => tags::call_in(reply, tools).into_iter().collect(),
        }
    }
}

/// With fixed spacing, or a small model can pad its reply with blanks up to the token limit.
pub fn spaced(mut schema: Value) -> Value {
    schema["x-guidance"] =
        json!({"whitespace_flexible": false, "item_separator": ", ", "key_separator": ": "});
    schema
}
