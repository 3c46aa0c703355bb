//! Makes prompts, sends them to the model, and keeps the account of what they cost.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::ControlFlow;
use std::sync::atomic::Ordering;
use std::time::Instant;

use minijinja::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{ANSWER_ROOM, Agent, render};
use crate::config::Generation;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::model::{self, Message, Prompt, Reply, Role, Take, Tool, Usage, reply};
use crate::record::StepTokens;
use crate::text;

/// A prompt of more bytes fits no context, and tokenizing it to learn that would take seconds.
const HUGE_PROMPT_BYTES: usize = 1 << 20;

/// A prompt with its reply, as one line of the local log.
#[derive(Serialize)]
pub struct Exchange {
    /// How many messages are left out of `prompt`, because the line before starts with them too.
    known: usize,
    prompt: Prompt,
    reply: Reply,
}

/// All that was sent to the model and came back.
#[derive(Default)]
pub struct Transcript {
    pub exchanges: Vec<Exchange>,
    /// The latest prompt's messages in full.
    last_messages: Vec<Message>,
}

impl Transcript {
    /// Adds the whole of another transcript, after which the next prompt is kept in full.
    pub(super) fn append(&mut self, exchanges: &mut Vec<Exchange>) {
        self.exchanges.append(exchanges);
        self.last_messages.clear();
    }
    /// Each prompt repeats the conversation so far, so only its new messages are kept.
    fn add(&mut self, mut prompt: Prompt, reply: Reply) {
        let pairs = prompt.messages.iter().zip(&self.last_messages);
        let known = pairs.take_while(|(new, old)| new == old).count();
        self.last_messages.clone_from(&prompt.messages);
        prompt.messages.drain(..known);
        self.exchanges.push(Exchange {
            known,
            prompt,
            reply,
        });
    }
}

/// The last JSON object in `text`, or what is wrong with it.
fn last_object<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let object = reply::objects_in(text)
        .pop()
        .ok_or("it holds no JSON object")?;
    serde_json::from_value(object).map_err(|cause| cause.to_string())
}

impl Agent {
    /// A prompt of these messages. A judgement should be the model's likeliest, so nothing is
    /// sampled unless the caller or the person's settings say so.
    pub(super) fn greedy(&self, messages: Vec<Message>) -> Prompt {
        Prompt {
            messages,
            generation: Generation {
                do_sample: self.generation.given.asks_for_sampling(),
                ..self.generation.clone()
            },
            ..Prompt::default()
        }
    }

    /// A prompt that knows nothing of the conversation.
    pub(super) fn prompt(&self, template: &str, values: Value) -> Result<Prompt> {
        let question = Message::new(Role::User, render(template, values)?);
        Ok(self.greedy(vec![Message::new(Role::System, &self.system), question]))
    }

    /// A prompt that follows the conversation, and does not become part of it.
    pub(super) fn aside(&mut self, template: &str, values: Value) -> Result<Prompt> {
        let question = Message::new(Role::User, render(template, values)?);
        self.make_room(Some(&question), ANSWER_ROOM)?;
        Ok(self.greedy(self.conversation.messages(Some(&question))))
    }

    /// Whether the model still has the conversation in its cache. A review that follows it then
    /// knows the code around the change without reading it again.
    pub(super) fn has_read_conversation(&self) -> bool {
        let prompt = self.greedy(self.conversation.messages(None));
        self.has_begun() && self.model.borrow().has_read(&prompt)
    }

    /// Drops older output until the conversation, followed by `more`, leaves room for a reply.
    /// Returns whether anything was dropped.
    pub(super) fn make_room(
        &mut self,
        more: Option<&Message>,
        reply_tokens: usize,
    ) -> Result<bool> {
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

    /// Whether the context holds `prompt` and a reply of this many tokens.
    pub(super) fn fits(&self, prompt: &Prompt, reply_tokens: usize) -> Result<bool> {
        let bytes: usize = prompt
            .messages
            .iter()
            .map(|message| message.content.len())
            .sum();
        if bytes > HUGE_PROMPT_BYTES {
            return Ok(false);
        }
        let room = self.model.borrow().room(prompt)?;
        // No reply can be longer than `max_new_tokens`, so no more room than that is asked for.
        Ok(room >= reply_tokens.min(self.generation.max_new_tokens))
    }

    /// The seed of the next prompt. A retry needs another, or it would repeat the reply that failed.
    fn next_seed(&mut self, prompt: &Prompt) -> u64 {
        let mut offset = self.asked;
        self.asked += 1;
        // A person's seed is sent as it is, unless this very prompt has had it.
        if self.generation.given.seed.is_some() {
            let mut hasher = DefaultHasher::new();
            for message in &prompt.messages {
                message.content.hash(&mut hasher);
            }
            let times = self.times_sent.entry(hasher.finish()).or_default();
            offset = *times;
            *times += 1;
        }
        self.generation.seed.wrapping_add(offset)
    }

    /// Sends the prompts side by side, and hands each reply to `take` as it ends.
    pub(super) fn ask_each(&mut self, mut prompts: Vec<Prompt>, take: Take) -> Result<()> {
        if let Some(most) = self.max_tokens
            && self.tokens_spent.load(Ordering::Relaxed) >= most
        {
            return Err(Error::budget(text::count(most, "token")));
        }
        for prompt in &mut prompts {
            prompt.generation.seed = self.next_seed(prompt);
        }
        self.events.send(Event::Prompted);
        let began = Instant::now();
        let mut usage = Usage::default();
        let done = self.model.borrow_mut().complete_each(
            &prompts,
            &mut usage,
            &self.events,
            &mut |index, reply| {
                self.transcript.add(prompts[index].clone(), reply.clone());
                take(index, reply)
            },
        );
        // The tokens of a prompt that failed or was interrupted are spent all the same.
        self.cost.model_seconds += began.elapsed().as_secs_f64();
        let tokens = usage.tokens_in + usage.tokens_out;
        self.tokens_spent.fetch_add(tokens, Ordering::Relaxed);
        self.cost.tokens_in += usage.tokens_in;
        self.cost.tokens_out += usage.tokens_out;
        self.cost.tokens_cached += usage.tokens_cached;
        self.latest = StepTokens {
            read: usage.tokens_in.saturating_sub(usage.tokens_cached),
            reused: usage.tokens_cached,
        };
        done
    }

    /// Sends one prompt, and returns its reply.
    pub(super) fn ask(&mut self, prompt: Prompt) -> Result<Reply> {
        let mut only = None;
        self.ask_each(vec![prompt], &mut |_, reply| {
            only = Some(reply);
            Ok(ControlFlow::Break(()))
        })?;
        only.ok_or_else(|| Error::failure("the model gave no reply"))
    }

    /// Asks for an object with exactly these fields. A reply of another shape goes back once, with
    /// the reason. `None` if that does not help, or if the token limit cut it off.
    pub(super) fn ask_for<T: DeserializeOwned>(
        &mut self,
        mut prompt: Prompt,
        fields: serde_json::Value,
    ) -> Result<Option<T>> {
        let schema = Tool::new("reply", "", fields).parameters;
        prompt.schema = Some(schema.clone());
        let first = self.ask(prompt.clone())?;
        let problem = match last_object(&first.text) {
            Ok(answer) => return Ok(Some(answer)),
            Err(problem) => problem,
        };

        // Not every server enforces a schema, or shows it to its model.
        let schema = model::without_limits(schema);
        let advice = format!(
            "That reply cannot be used: {problem}. Reply with JSON alone, by this schema:\n{schema}"
        );
        prompt
            .messages
            .push(Message::new(Role::Assistant, first.text));
        prompt.messages.push(Message::new(Role::User, advice));
        if first.cut_off || !self.fits(&prompt, ANSWER_ROOM)? {
            return Ok(None);
        }
        Ok(last_object(&self.ask(prompt)?.text).ok())
    }
}
