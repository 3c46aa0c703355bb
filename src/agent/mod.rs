//! The model at work on a task: its conversation, its budget, and what it is asked besides code.

mod browse;
mod conversation;
mod deep_review;
mod document;
pub mod examples;
mod findings;
mod opening;
mod parts;
mod question;
mod reading;
mod review;
mod rewrite;
mod steps;
pub mod templates;
mod understand;

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::time::Instant;

use minijinja::{Value, context};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use browse::{
    Browser, ListArguments, ReadArguments, SearchArguments, definition_name, plain_path,
    tools as browsing_tools,
};
pub use reading::{Reading, says_nothing};
pub use rewrite::Function;
pub use steps::{Effect, Observation, StepLimits, Toolbox};
pub use templates::about;
pub use understand::Asked;

use crate::audit::Target;
use crate::code::Mentions;
use crate::config::Generation;
use crate::error::{Error, Result};
use crate::event::Events;
use crate::git::{Oid, Repo};
use crate::model::catalog::Choice;
use crate::model::{Message, Prompt, Reply, Role, Shared, Take, Tool, Usage, reply};
use crate::record::{Cost, Intent, StepTokens};
use crate::verify::FailingCheck;
use crate::workspace::Workspace;
use crate::{checks, text};
use conversation::Conversation;
use templates::{render, sentence};

/// The bytes of one tool's answer: at most a twentieth of the context, at four bytes a token.
const ANSWER_BYTES: std::ops::RangeInclusive<usize> = 1000..=20_000;

/// Tokens that a prompt must leave for a structured reply.
const ANSWER_ROOM: usize = 512;

/// A line of the local log.
#[derive(Serialize)]
pub struct Exchange {
    /// How many messages are left out of `prompt`, because the line before starts with them too.
    known: usize,
    prompt: Prompt,
    reply: Reply,
}

pub struct Agent {
    model: Shared,
    generation: Generation,
    system: String,
    events: Events,
    conversation: Conversation,
    /// The commands of the checks whose failure the conversation has had.
    mentioned: HashSet<String>,
    /// How many prompts have had a seed.
    asked: u64,
    /// No prompt is sent once this many tokens have been read and written.
    max_tokens: Option<usize>,
    cost: Cost,
    steps: Vec<(String, StepTokens)>,
    /// Of the latest prompts, until a step is noted with them.
    latest: StepTokens,
    transcript: Vec<Exchange>,
    last_logged: Vec<Message>,
}

impl Agent {
    /// The chosen model, briefed with the AGENTS.md of `commit`.
    pub fn open(
        workspace: &Workspace,
        choice: Option<&Choice>,
        target: &Target,
        commit: Oid,
    ) -> Result<Option<Self>> {
        let Some(choice) = choice else {
            return Ok(None);
        };
        let guide = workspace
            .repo
            .read_through_link(commit, "AGENTS.md")?
            .unwrap_or_default();
        Ok(Some(Self {
            model: workspace.model(choice)?,
            generation: target.policy.generation.clone(),
            system: render(
                "system.md",
                context! { guide => String::from_utf8_lossy(&guide).trim() },
            )?,
            events: workspace.events().clone(),
            conversation: Conversation::default(),
            mentioned: HashSet::new(),
            asked: 0,
            max_tokens: None,
            cost: Cost::default(),
            steps: Vec::new(),
            latest: StepTokens::default(),
            transcript: Vec::new(),
            last_logged: Vec::new(),
        }))
    }

    pub fn cost(&self) -> Cost {
        self.cost
    }

    pub fn steps(&self) -> &[(String, StepTokens)] {
        &self.steps
    }

    pub fn transcript(&self) -> &[Exchange] {
        &self.transcript
    }

    /// Whether it can go on from the middle of a function, as the built-in engine can.
    pub fn continues(&self) -> bool {
        self.model.borrow().continues()
    }

    fn context(&self) -> usize {
        self.model.borrow().working_context()
    }

    pub fn model_name(&self) -> String {
        self.model.borrow().name().into()
    }

    /// The other machine that has been sent a prompt.
    pub fn sent_to(&self) -> Option<String> {
        self.model
            .borrow()
            .remote_host()
            .filter(|_| self.cost.tokens_in > 0)
            .map(String::from)
    }

    /// Keeps a later turn, or a later run of one, from drawing the same samples as an earlier one.
    pub fn begin_run(
        &mut self,
        generation: Generation,
        max_tokens: Option<usize>,
        turn_id: u32,
        runs_before: usize,
    ) {
        let offset = (u64::from(turn_id) << 32).wrapping_add((runs_before as u64) << 20);
        self.generation = Generation {
            seed: generation.seed.wrapping_add(offset),
            ..generation
        };
        self.max_tokens = max_tokens;
    }

    pub fn browser<'a>(&self, repo: &'a Repo, tree: Oid) -> Browser<'a> {
        Browser {
            repo,
            tree,
            room: (self.context() / 5).clamp(*ANSWER_BYTES.start(), *ANSWER_BYTES.end()),
        }
    }

    pub fn has_begun(&self) -> bool {
        !self.conversation.is_empty()
    }

    /// Starts the conversation with the likeliest code, the change since `base`, and what fails.
    pub fn begin(
        &mut self,
        browser: &Browser,
        base: Oid,
        intent: &Intent,
        asked: &Asked,
        failing: &[FailingCheck],
    ) -> Result<()> {
        self.conversation.pin(Message {
            offers: asked.tools(),
            ..Message::new(Role::System, &self.system)
        });
        let clues: Vec<_> = failing
            .iter()
            .map(|failure| checks::strip_noise(&failure.run.output))
            .collect();
        let notes: Vec<_> = asked
            .notes
            .iter()
            .copied()
            .chain(asked.options.files.iter().map(String::as_str))
            .collect();
        let words = Mentions::new(asked.request, &notes).with_clues(&clues.join("\n"));
        let parts = [browser.likely_code(&words)?, browser.change_since(base)?];
        parts.iter().for_each(|part| self.tell(part));
        self.mention(browser, intent, failing);
        Ok(())
    }

    /// Shows those of `failing` that have not been shown yet.
    pub fn mention(&mut self, browser: &Browser, intent: &Intent, failing: &[FailingCheck]) {
        let new = failing
            .iter()
            .filter(|failure| self.mentioned.insert(failure.check.command.clone()));
        let new: Vec<_> = new.cloned().collect();
        self.tell(&browser.failures(intent, &new));
    }

    /// Adds what may be dropped later.
    pub fn tell(&mut self, text: &str) {
        if !text.is_empty() {
            self.conversation.add(Message::new(Role::User, text));
        }
    }

    /// Adds what is never dropped, with the tools that are there from now on.
    pub fn instruct(&mut self, template: &str, values: Value, offers: Vec<Tool>) -> Result<()> {
        self.conversation.pin(Message {
            offers,
            ..Message::new(Role::User, render(template, values)?)
        });
        Ok(())
    }

    /// A judgement should be the model's likeliest, so nothing is sampled unless the caller says so.
    fn greedy(&self, messages: Vec<Message>) -> Prompt {
        Prompt {
            messages,
            generation: Generation {
                do_sample: false,
                ..self.generation.clone()
            },
            ..Prompt::default()
        }
    }

    /// A prompt that knows nothing of the conversation.
    fn prompt(&self, template: &str, values: Value) -> Result<Prompt> {
        let question = Message::new(Role::User, render(template, values)?);
        Ok(self.greedy(vec![Message::new(Role::System, &self.system), question]))
    }

    /// A prompt that follows the conversation, and does not become part of it.
    fn aside(&mut self, template: &str, values: Value) -> Result<Prompt> {
        let question = Message::new(Role::User, render(template, values)?);
        self.make_room(Some(&question), ANSWER_ROOM)?;
        Ok(self.greedy(self.conversation.messages(Some(&question))))
    }

    /// Drops older output until the conversation, followed by `more`, leaves room for a reply. Returns
    /// whether anything was dropped.
    fn make_room(&mut self, more: Option<&Message>, reply_tokens: usize) -> Result<bool> {
        let mut has_dropped = false;
        loop {
            let prompt = self.greedy(self.conversation.messages(more));
            if self.fits(&prompt, reply_tokens)? || !self.conversation.shrink() {
                break;
            }
            has_dropped = true;
        }
        if has_dropped {
            self.events
                .notice("the model's context is full, so its older tool output is dropped");
        }
        Ok(has_dropped)
    }

    fn fits(&self, prompt: &Prompt, reply_tokens: usize) -> Result<bool> {
        // No token is this long, and tokenizing megabytes to learn that takes seconds.
        let huge = prompt
            .messages
            .iter()
            .map(|message| message.content.len())
            .sum::<usize>()
            > 1 << 20;
        Ok(!huge
            && self.model.borrow().room(prompt)?
                >= reply_tokens.min(self.generation.max_new_tokens))
    }

    /// Hands over each reply as it ends. Each prompt gets a seed of its own, or a retry would repeat
    /// the reply that failed.
    fn ask_each(&mut self, mut prompts: Vec<Prompt>, take: Take) -> Result<()> {
        if let Some(most) = self.max_tokens.filter(|&most| self.cost.tokens() >= most) {
            return Err(Error::budget(text::count(most, "token")));
        }
        for prompt in &mut prompts {
            prompt.generation.seed = self.generation.seed.wrapping_add(self.asked);
            self.asked += 1;
        }
        let (began, mut usage) = (Instant::now(), Usage::default());
        let done = self.model.borrow_mut().complete_each(
            &prompts,
            &mut usage,
            &self.events,
            &mut |index, reply| {
                let mut prompt = prompts[index].clone();
                let known = prompt
                    .messages
                    .iter()
                    .zip(&self.last_logged)
                    .take_while(|(a, b)| a == b)
                    .count();
                self.last_logged.clone_from(&prompt.messages);
                prompt.messages.drain(..known);
                self.transcript.push(Exchange {
                    known,
                    prompt,
                    reply: reply.clone(),
                });
                take(index, reply)
            },
        );
        self.cost.model_seconds += began.elapsed().as_secs_f64();
        self.cost.tokens_in += usage.tokens_in;
        self.cost.tokens_out += usage.tokens_out;
        self.cost.tokens_cached += usage.tokens_cached;
        self.latest = StepTokens {
            read: usage.tokens_in.saturating_sub(usage.tokens_cached),
            reused: usage.tokens_cached,
        };
        done
    }

    fn ask(&mut self, prompt: Prompt) -> Result<Reply> {
        let mut only = None;
        self.ask_each(vec![prompt], &mut |_, reply| {
            only = Some(reply);
            Ok(ControlFlow::Break(()))
        })?;
        only.ok_or_else(|| Error::failure("the model gave no reply"))
    }

    /// An object with exactly these fields. A reply of another shape goes back once, with the reason.
    /// `None` if that does not help, or if the token limit cut it off.
    fn ask_for<T: DeserializeOwned>(
        &mut self,
        prompt: Prompt,
        fields: serde_json::Value,
    ) -> Result<Option<T>> {
        let schema = Tool::new("reply", "", fields).parameters;
        let mut prompt = Prompt {
            schema: Some(schema.clone()),
            ..prompt
        };
        for is_last in [false, true] {
            let Reply { text, cut_off, .. } = self.ask(prompt.clone())?;
            let problem = match reply::objects_in(&text).pop().map(serde_json::from_value) {
                Some(Ok(answer)) => return Ok(Some(answer)),
                Some(Err(cause)) => cause.to_string(),
                None => "it holds no JSON object".into(),
            };
            let schema = crate::model::without_limits(schema.clone());
            let advice = format!(
                "That reply cannot be used: {problem}. Reply with JSON alone, by this schema:\n{schema}"
            );
            prompt.messages.extend([
                Message::new(Role::Assistant, text),
                Message::new(Role::User, advice),
            ]);
            if is_last || cut_off || !self.fits(&prompt, ANSWER_ROOM)? {
                break;
            }
        }
        Ok(None)
    }
}
