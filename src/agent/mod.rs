//! What the model is asked, and what is made of its replies. It gets no shell and no git.

mod deep_review;
mod edit;
pub mod examples;
mod index;
mod invent;
mod locate;
mod outline;
mod probe;
mod question;
mod request;
mod review;
mod scope;
mod syntax;
mod understand;
mod vagueness;

use std::ops::ControlFlow;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use edit::{Brief, Edit, Previous, Source};
pub use invent::NewTest;
pub use locate::{FileRanking, check_writable};
pub use probe::{changes_inline_tests, probes};
pub use understand::Reading;
pub use vagueness::is_vague;

use crate::config::Generation;
use crate::error::{Context, Error, Result};
use crate::event::Events;
use crate::model::{Message, Prompt, Reply, Role, Shared, Take, Usage};
use crate::record::{Cost, Criterion, Intent, Origin};

/// Tokens that a prompt must leave for a structured reply.
const ANSWER_ROOM: usize = 512;

#[derive(Serialize)]
pub struct Exchange {
    prompt: Prompt,
    reply: Reply,
}

pub struct Agent {
    model: Shared,
    generation: Generation,
    system: String,
    events: Events,
    /// The code that the request was read beside. Later prompts start with it too, so that the
    /// model need not read it again.
    shown: Vec<Excerpt>,
    /// How many prompts have had a seed.
    asked: u64,
    /// No prompt is sent once this many tokens have been read and written.
    pub max_tokens: Option<usize>,
    pub cost: Cost,
    pub transcript: Vec<Exchange>,
}

impl Agent {
    /// `guide` is the repository's AGENTS.md.
    pub fn new(model: Shared, generation: Generation, guide: &str, events: Events) -> Result<Self> {
        let system = render("system.md", context! { guide => guide.trim() })?;
        Ok(Self {
            model,
            generation,
            system,
            events,
            shown: Vec::new(),
            asked: 0,
            max_tokens: None,
            cost: Cost::default(),
            transcript: Vec::new(),
        })
    }

    pub fn model_name(&self) -> String {
        self.model.borrow().name().into()
    }

    /// The other machine that has been sent a prompt.
    pub fn sent_to(&self) -> Option<String> {
        self.model.borrow().remote_host().filter(|_| self.cost.tokens_in > 0).map(String::from)
    }

    /// Keeps a later turn, or a later run of one, from drawing the same samples as an earlier one.
    pub fn begin_run(&mut self, generation: Generation, turn_id: u32, runs_before: usize) {
        let offset = (u64::from(turn_id) << 32).wrapping_add((runs_before as u64) << 20);
        self.generation = Generation { seed: generation.seed.wrapping_add(offset), ..generation };
    }

    fn prompt(&self, template: &str, values: Value) -> Result<Prompt> {
        let messages = vec![
            Message { role: Role::System, content: self.system.clone() },
            Message { role: Role::User, content: render(template, values)? },
        ];
        // A judgement should be the model's likeliest. Only candidates are sampled.
        let generation = edit::Draw::Greedy.apply(self.generation.clone());
        Ok(Prompt { messages, generation, ..Prompt::default() })
    }

    fn fits(&self, prompt: &Prompt, reply_tokens: usize) -> Result<bool> {
        // No token is this long, and tokenizing megabytes to learn that takes seconds.
        let huge = prompt.messages.iter().map(|message| message.content.len()).sum::<usize>() > 1 << 20;
        Ok(!huge && self.model.borrow().room(prompt)? >= reply_tokens.min(self.generation.max_new_tokens))
    }

    /// Hands over the first prompt's reply first, and the others as they end. Each prompt gets a
    /// seed of its own, or a retry would repeat the reply that failed.
    fn ask_each(&mut self, mut prompts: Vec<Prompt>, take: Take) -> Result<ControlFlow<()>> {
        let within_budget = |spent: usize| match self.max_tokens {
            Some(most) if spent >= most => Err(Error::budget(crate::text::count(most, "token"))),
            _ => Ok(()),
        };
        let mut spent = self.cost.tokens();
        within_budget(spent)?;
        for prompt in &mut prompts {
            prompt.generation.seed = self.generation.seed.wrapping_add(self.asked);
            self.asked += 1;
        }
        let (began, mut usage, mut aside) = (Instant::now(), Usage::default(), Duration::ZERO);
        let (mut held, mut has_first, mut flow) = (Vec::new(), false, ControlFlow::Continue(()));
        let done =
            self.model.borrow_mut().complete_each(&prompts, &mut usage, &self.events, &mut |index, reply| {
                spent += reply.tokens_in + reply.tokens_out;
                self.transcript.push(Exchange { prompt: prompts[index].clone(), reply: reply.clone() });
                has_first |= index == 0;
                held.insert(if index == 0 { 0 } else { held.len() }, (index, reply));
                while has_first && flow.is_continue() && !held.is_empty() {
                    let (paused, (index, reply)) = (Instant::now(), held.remove(0));
                    let taken = take(index, reply);
                    aside += paused.elapsed();
                    flow = taken?;
                }
                if flow.is_continue() && has_first {
                    within_budget(spent)?;
                }
                Ok(flow)
            });
        self.cost.model_seconds += began.elapsed().saturating_sub(aside).as_secs_f64();
        self.cost.tokens_in += usage.tokens_in;
        self.cost.tokens_out += usage.tokens_out;
        done.map(|()| flow)
    }

    /// The reply's text, and its value unless the token limit cut it off.
    fn ask_for<T: DeserializeOwned>(
        &mut self,
        prompt: Prompt,
        fields: serde_json::Value,
    ) -> Result<(String, Option<T>)> {
        let mut text = String::new();
        let _ = self.ask_each(vec![Prompt { schema: Some(object(fields)), ..prompt }], &mut |_, reply| {
            text = reply.text;
            Ok(ControlFlow::Break(()))
        })?;
        let value = serde_json::from_str(&text).ok();
        Ok((text, value))
    }
}

/// The schema of an object with exactly these fields.
fn object(fields: serde_json::Value) -> serde_json::Value {
    let required: Vec<_> = fields.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    serde_json::json!({"type": "object", "properties": fields, "required": required, "additionalProperties": false})
}

/// One sentence. It may not open with punctuation, which a small model then repeats in every item.
fn sentence() -> serde_json::Value {
    let pattern = r"^[^\s.,:;*#\[\]{}`]([^.。\n`]|\.+[a-z0-9_/)']|`[^`\n]*`|e\.g\. |i\.e\. )*[.。]?$";
    serde_json::json!({"type": "string", "pattern": pattern, "maxLength": 300})
}

/// The values that `intent.md` needs. A docstring's examples are shown with the code, and a command
/// with its result. Where the documentation is the task, a paraphrase of it could only mislead.
fn about(intent: &Intent) -> Value {
    let is_news = |criterion: &&Criterion| match criterion.origin {
        Some(origin) => origin == Origin::Request,
        None => criterion.check.is_none(),
    };
    let criteria: Vec<_> =
        intent.success_criteria.iter().filter(is_news).map(|criterion| &criterion.text).collect();
    let (request, notes) = (&intent.request, intent.notes());
    let restates = intent.understanding != *request && !request::Words::new(request, &notes).follows_docs();
    context! { intent, criteria, request, notes, restates }
}

/// Text as a prompt shows it: inside a fence that it cannot close.
#[derive(Clone, Serialize)]
struct Excerpt {
    path: String,
    language: &'static str,
    fence: String,
    text: String,
    partial: bool,
    /// What a part needs from the rest of its file.
    reference: String,
}

impl Excerpt {
    fn new(path: &str, text: &str) -> Self {
        let language = crate::paths::language(path).unwrap_or_default();
        let text = if text.is_empty() || text.ends_with('\n') { text.into() } else { format!("{text}\n") };
        Self {
            path: path.into(),
            language,
            fence: String::new(),
            text,
            partial: false,
            reference: String::new(),
        }
        .fenced()
    }

    fn fenced(self) -> Self {
        // Markdown that has no code block yet may get one.
        let least = if self.language == "markdown" { 3 } else { 2 };
        let runs = [&self.text, &self.reference].into_iter().flat_map(|text| text.split(|c| c != '`'));
        Self { fence: "`".repeat(runs.map(str::len).fold(least, usize::max) + 1), ..self }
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
            "excerpts.md",
            "request.md",
            "reading.md",
            "calls.md",
            "test.md",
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
