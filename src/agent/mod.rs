//! What the model is asked, and what is made of its replies. It gets no shell and no git.

mod deep_review;
mod edit;
mod locate;
mod outline;
mod probe;
mod request;
mod review;
mod understand;

use std::sync::LazyLock;
use std::time::Instant;

use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use edit::{Brief, Edit, Previous, Source};
pub use locate::{Survey, check_writable};
pub use probe::{changes_inline_tests, probes};
pub use understand::Reading;

use crate::config::Generation;
use crate::error::{Context, Result};
use crate::event::Events;
use crate::model::{Message, Model, Prompt, Reply, Role, Usage};
use crate::record::{Cost, Intent};

/// Tokens that a prompt must leave for a structured reply.
const ANSWER_ROOM: usize = 512;

#[derive(Serialize)]
pub struct Exchange {
    prompt: Prompt,
    reply: Reply,
}

pub struct Agent {
    model: Box<dyn Model>,
    generation: Generation,
    system: String,
    events: Events,
    pub cost: Cost,
    pub transcript: Vec<Exchange>,
}

impl Agent {
    /// `guide` is the repository's AGENTS.md.
    pub fn new(model: Box<dyn Model>, generation: Generation, guide: &str, events: Events) -> Result<Self> {
        let system = render("system.md", context! { guide => guide.trim() })?;
        Ok(Self { model, generation, system, events, cost: Cost::default(), transcript: Vec::new() })
    }

    pub fn model_name(&self) -> &str {
        self.model.name()
    }

    /// The other machine that has been sent a prompt.
    pub fn sent_to(&self) -> Option<&str> {
        self.model.remote_host().filter(|_| self.cost.tokens_in > 0)
    }

    /// Keeps a later turn from drawing the same samples as an earlier one.
    pub fn begin_turn(&mut self, turn_id: u32) {
        self.generation.seed = self.generation.seed.wrapping_add(u64::from(turn_id) << 32);
    }

    fn prompt(&self, template: &str, values: Value) -> Result<Prompt> {
        let messages = vec![
            Message { role: Role::System, content: self.system.clone() },
            Message { role: Role::User, content: render(template, values)? },
        ];
        // Each question has a seed of its own, or a retry would repeat the reply that failed.
        let seed = self.generation.seed.wrapping_add(self.transcript.len() as u64);
        Ok(Prompt {
            messages,
            generation: Generation { seed, ..self.generation.clone() },
            ..Prompt::default()
        })
    }

    fn fits(&self, prompt: &Prompt, reply_tokens: usize) -> Result<bool> {
        // No token is this long, and tokenizing megabytes to learn that takes seconds.
        let huge = prompt.messages.iter().map(|message| message.content.len()).sum::<usize>() > 1 << 20;
        Ok(!huge && self.model.room(prompt)? >= reply_tokens.min(self.generation.max_new_tokens))
    }

    fn ask(&mut self, prompt: Prompt) -> Result<Reply> {
        let began = Instant::now();
        let mut usage = Usage::default();
        let reply = self.model.complete(&prompt, &mut usage, &self.events);
        self.cost.model_seconds += began.elapsed().as_secs_f64();
        self.cost.tokens_in += usage.tokens_in;
        self.cost.tokens_out += usage.tokens_out;
        let reply = reply?;
        self.transcript.push(Exchange { prompt, reply: reply.clone() });
        Ok(reply)
    }

    /// The reply's text, and its value unless the token limit cut it off.
    fn ask_for<T: DeserializeOwned>(
        &mut self,
        prompt: Prompt,
        fields: serde_json::Value,
    ) -> Result<(String, Option<T>)> {
        let required: Vec<_> = fields.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
        let schema = serde_json::json!({
            "type": "object", "properties": fields, "required": required, "additionalProperties": false,
        });
        let reply = self.ask(Prompt { schema: Some(schema), ..prompt })?;
        let value = serde_json::from_str(&reply.text).ok();
        Ok((reply.text, value))
    }
}

/// It may not open with punctuation, which a small model then repeats in every item.
fn sentence() -> serde_json::Value {
    serde_json::json!({"type": "string", "pattern": r"^[^\s.,:;*#\[\]{}].*$", "maxLength": 300})
}

/// The values that `intent.md` needs.
fn about(intent: &Intent) -> Value {
    context! { intent, notes => intent.notes() }
}

/// Text as a prompt shows it: inside a fence that it cannot close.
#[derive(Clone, Serialize)]
struct Excerpt {
    path: String,
    language: &'static str,
    fence: String,
    text: String,
    partial: bool,
}

impl Excerpt {
    fn new(path: &str, text: &str) -> Self {
        let language = crate::paths::language(path).unwrap_or_default();
        // Markdown that has no code block yet may get one.
        let least = if language == "markdown" { 3 } else { 2 };
        let longest = text.split(|c| c != '`').map(str::len).fold(least, usize::max);
        let text = if text.is_empty() || text.ends_with('\n') { text.into() } else { format!("{text}\n") };
        Self { path: path.into(), language, fence: "`".repeat(longest + 1), text, partial: false }
    }
}

fn render(name: &str, values: Value) -> Result<String> {
    macro_rules! prompts {
        ($($name:literal),*) => { [$(($name, include_str!(concat!("../../prompts/", $name)))),*] };
    }
    static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
        let mut jinja = Environment::new();
        jinja.set_undefined_behavior(UndefinedBehavior::Strict);
        jinja.set_trim_blocks(true);
        let all = prompts![
            "system.md",
            "excerpt.md",
            "intent.md",
            "understand.md",
            "choose.md",
            "edit.md",
            "retry.md",
            "review.md",
            "deep_review.md"
        ];
        for (name, source) in all {
            jinja.add_template(name, source).expect("the embedded prompts are valid");
        }
        jinja
    });
    let text = TEMPLATES.get_template(name).and_then(|template| template.render(values));
    Ok(text.context(format!("fill in the prompt {name}"))?.trim_end().into())
}
