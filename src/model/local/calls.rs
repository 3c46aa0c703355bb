//! How a model writes a tool call, as its chat template shows.

use serde_json::{Value, json};

/// Stand in a trial conversation, to be found again in what the template makes of it.
pub const TRIAL_NAME: &str = "trial_tool";
pub const TRIAL_RESULT: &str = "trial result";

/// A call is a JSON object with a name and arguments, between two marks.
#[derive(Debug, PartialEq)]
pub struct CallFormat {
    pub before: String,
    /// Of the arguments.
    pub key: &'static str,
    pub after: String,
}

/// The commonest format, for a template that shows none.
impl Default for CallFormat {
    fn default() -> Self {
        Self { before: "<tool_call>\n".into(), key: "arguments", after: "\n</tool_call>".into() }
    }
}

impl CallFormat {
    /// `turn` is what a template makes of a reply that only calls [`TRIAL_NAME`].
    pub fn shown_in(turn: &str) -> Option<Self> {
        let start = turn[..turn.find(TRIAL_NAME)?].rfind('{')?;
        let mut values = serde_json::Deserializer::from_str(&turn[start..]).into_iter::<Value>();
        let call = values.next()?.ok().filter(|call| call["name"] == TRIAL_NAME)?;
        Some(Self {
            before: turn[..start].trim_start().into(),
            key: ["arguments", "parameters"].into_iter().find(|key| call[key].is_object())?,
            after: turn[start + values.byte_offset()..].trim_end().into(),
        })
    }

    pub fn example(&self) -> String {
        format!("{}{{\"name\": \"…\", \"{}\": {{…}}}}{}", self.before, self.key, self.after)
    }

    /// The grammar, in Lark, of a reply that is one call matching `schema`.
    pub fn grammar(&self, schema: &Value) -> String {
        let [before, after] = [&self.before, &self.after]
            .map(|mark| if mark.is_empty() { String::new() } else { json!(mark).to_string() });
        format!("start: {before} call {after}\ncall: %json {schema}\n")
    }
}
