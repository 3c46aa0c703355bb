//! What a server has shown about itself in this run. Servers do not say what they take, except by
//! refusing it.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

/// The fields that a request can do without, each with the other words that a refusal may use for it.
/// The dearest to lose come last.
const OPTIONAL: [(&str, &[&str]); 18] = [
    ("seed", &[]),
    ("top_p", &[]),
    ("temperature", &[]),
    ("repetition_penalty", &[]),
    ("repeat_penalty", &[]),
    ("min_tokens", &[]),
    ("stream_options", &["include_usage"]),
    ("chat_template_kwargs", &["enable_thinking"]),
    ("reasoning_effort", &[]),
    ("think", &[]),
    ("cache_control", &[]),
    ("include", &["encrypted content"]),
    ("provider", &["requested parameters"]),
    ("response_format", SCHEMA),
    ("output_config", SCHEMA),
    ("text", SCHEMA),
    ("format", SCHEMA),
    ("tools", &["tool", "function calling"]),
];

const SCHEMA: &[&str] = &["json_schema", "schema", "structured output", "grammar"];

#[derive(Default)]
pub struct Learnt {
    refused: BTreeSet<&'static str>,
    /// A reply gets more tokens than its budget, to think with.
    pub thinks: bool,
    /// It has refused that many.
    pub has_low_limit: bool,
    pub must_not_reason: bool,
    /// By the id of the first call of the reply that they came with.
    pub thoughts: HashMap<String, Vec<Value>>,
}

impl Learnt {
    pub fn refuses(&self, field: &str) -> bool {
        self.refused.contains(field)
    }

    pub fn leave_out(&mut self, field: &'static str) {
        self.refused.insert(field);
    }

    /// Takes in why `request` was refused. Returns what the next one does differently, if anything.
    pub fn adapt(&mut self, request: &Value, said: &str) -> Option<String> {
        let said = said.to_lowercase();
        let words: BTreeSet<_> = said
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .collect();
        let names = |word: &&str| words.contains(word) || word.contains(' ') && said.contains(word);
        let is_sent = |field: &str| request.get(field).is_some();
        // Its signature is for the conversation as it was, and tools come and output goes.
        if !self.thoughts.is_empty() && ["signature", "thinking", "encrypted"].iter().any(names) {
            self.thoughts.clear();
            return Some("without the model's earlier thinking".into());
        }
        if is_sent("max_tokens")
            && names(&"max_completion_tokens")
            && self.refused.insert("max_tokens")
        {
            return Some("with `max_completion_tokens`".into());
        }
        let limits = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
        if self.thinks
            && limits.iter().any(names)
            && !std::mem::replace(&mut self.has_low_limit, true)
        {
            return Some("with a lower limit on the reply".into());
        }
        if names(&"reasoning_effort") && !std::mem::replace(&mut self.must_not_reason, true) {
            return Some("without reasoning".into());
        }
        // These two are common words.
        let is_named = |field: &&str| !["text", "provider"].contains(field) && names(field);
        let mut blamed = OPTIONAL.iter().filter(|(field, _)| is_sent(field));
        let (field, _) =
            blamed.find(|(field, others)| is_named(field) || others.iter().any(names))?;
        self.refused.insert(field).then(|| match *field {
            "tools" => "with the tools described in the prompt".into(),
            field => format!("without `{field}`"),
        })
    }
}
