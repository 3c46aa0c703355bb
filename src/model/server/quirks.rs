//! What a server has shown about itself in this run. Servers do not say what they take, except by
//! refusing it.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

/// The fields that a request can do without, each with the other words that a refusal may use for
/// it. Those whose loss costs most come last.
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

/// The words by which servers refuse a schema for the reply.
const SCHEMA: &[&str] = &["json_schema", "schema", "structured output", "grammar"];

/// Every model can write a reply of this many tokens, so a refusal of it has another cause.
const LEAST_LIMIT: usize = 2048;

/// How requests must differ for this server and model, as far as that is known yet.
#[derive(Default)]
pub struct Quirks {
    /// The fields that requests leave out.
    refused: BTreeSet<&'static str>,
    /// Whether a reply gets more tokens than its budget, to think with.
    pub thinks: bool,
    /// The limit on a reply, once the server has refused a higher one.
    pub lowered_limit: Option<usize>,
    /// The `phase` that must be sent back with each of the model's texts, by that text.
    pub phases: HashMap<String, String>,
    /// Whether requests must turn reasoning off.
    pub must_not_reason: bool,
    /// The thinking that must be sent back, by the id of the first call of the reply that it came
    /// with.
    pub thoughts: HashMap<String, Vec<Value>>,
}

impl Quirks {
    /// Whether requests must leave out this field.
    pub fn refuses(&self, field: &str) -> bool {
        self.refused.contains(field)
    }

    /// Leaves this field out of all later requests.
    pub fn leave_out(&mut self, field: &'static str) {
        self.refused.insert(field);
    }

    /// Takes in why `request` was refused. Returns what the next one does differently, if anything.
    pub fn adapt(&mut self, request: &Value, max_tokens: usize, said: &str) -> Option<String> {
        let said = said.to_lowercase();
        // A thought's signature is for the conversation as it was, and since then tools may have
        // been added or output dropped.
        if !self.thoughts.is_empty() && mentions_any(&said, &["signature", "thinking", "encrypted"])
        {
            self.thoughts.clear();
            return Some("without the model's earlier thinking".into());
        }
        if request.get("max_tokens").is_some()
            && mentions(&said, "max_completion_tokens")
            && !self.refuses("max_tokens")
        {
            self.leave_out("max_tokens");
            return Some("with `max_completion_tokens`".into());
        }
        let limits = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
        if max_tokens > LEAST_LIMIT && mentions_any(&said, &limits) {
            // Models' limits are mostly powers of two, so this is the next one down.
            let lower = max_tokens.next_power_of_two() / 2;
            self.lowered_limit = Some(lower);
            return Some(format!("with replies of at most {lower} tokens"));
        }
        if !self.must_not_reason && mentions(&said, "reasoning_effort") {
            self.must_not_reason = true;
            return Some("without reasoning".into());
        }
        let field = blamed_field(request, &said)?;
        // The field is left out already, so another try would be the same request.
        if self.refuses(field) {
            return None;
        }
        self.leave_out(field);
        Some(match field {
            "tools" => "with the tools described in the prompt".into(),
            field => format!("without `{field}`"),
        })
    }
}

/// The first optional field of `request` that the refusal speaks of.
fn blamed_field(request: &Value, said: &str) -> Option<&'static str> {
    for (field, other_words) in OPTIONAL {
        // These two are common words, which a refusal may use without meaning the field.
        let is_named = !["text", "provider"].contains(&field) && mentions(said, field);
        if request.get(field).is_some() && (is_named || mentions_any(said, other_words)) {
            return Some(field);
        }
    }
    None
}

/// Whether `said` has `term` as a whole word, or anywhere if it is a phrase.
fn mentions(said: &str, term: &str) -> bool {
    if term.contains(' ') {
        return said.contains(term);
    }
    said.split(|c: char| !c.is_alphanumeric() && c != '_')
        .any(|word| word == term)
}

fn mentions_any(said: &str, terms: &[&str]) -> bool {
    terms.iter().any(|term| mentions(said, term))
}
