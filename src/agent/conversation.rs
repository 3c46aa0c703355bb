//! What has been said in a task. It only grows at its end, so that a step reads only what is new,
//! until the context is full.

use serde::{Deserialize, Serialize};

use crate::git::Oid;
use crate::model::{Message, Role, ToolCall};
use crate::secrets;

const DROPPED: &str = "[This was dropped to make room. Read or run it again if you need it.]";

/// The messages between us and the model, oldest first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Conversation {
    messages: Vec<KeptMessage>,
    /// The code as the model last saw it or left it.
    #[serde(skip)]
    pub seen_tree: Option<Oid>,
}

/// A message of the conversation.
#[derive(Clone, Serialize, Deserialize)]
struct KeptMessage {
    message: Message,
    /// Whether it stays when the context is full.
    is_pinned: bool,
}

impl KeptMessage {
    /// Whether it is a reply of the model's.
    fn is_step(&self) -> bool {
        self.message.role == Role::Assistant
    }

    /// Whether it is something that the model was shown, and dropping it would save room.
    fn is_output(&self) -> bool {
        !self.is_pinned && !self.is_step() && self.message.content.len() > DROPPED.len()
    }
}

/// Drops the older half of the output among `messages`. Returns whether there was any.
fn drop_older_output(messages: &mut [KeptMessage]) -> bool {
    let outputs: Vec<_> = messages
        .iter_mut()
        .filter(|kept| kept.is_output())
        .collect();
    let half = outputs.len().div_ceil(2);
    for kept in outputs.into_iter().take(half) {
        // The message itself stays, because a tool's call must keep its result.
        kept.message.content = DROPPED.into();
    }
    half > 0
}

impl Conversation {
    /// Whether a model is shown a stand-in for any part of it.
    pub fn holds_a_secret(&self) -> bool {
        self.messages
            .iter()
            .any(|kept| secrets::mask(&kept.message.content) != kept.message.content)
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// Adds what is never dropped: the rules, the request and the intent.
    pub fn pin(&mut self, message: Message) {
        self.messages.push(KeptMessage {
            message,
            is_pinned: true,
        });
    }

    /// Adds what may be dropped when the context is full.
    pub fn add(&mut self, message: Message) {
        self.messages.push(KeptMessage {
            message,
            is_pinned: false,
        });
    }

    /// Whether the model can still see `text`.
    pub fn shows(&self, text: &str) -> bool {
        self.messages
            .iter()
            .any(|kept| kept.message.content.contains(text))
    }

    /// Whether a message has introduced the tool of this name.
    pub fn offers(&self, name: &str) -> bool {
        let mut tools = self.messages.iter().flat_map(|kept| &kept.message.offers);
        tools.any(|tool| tool.name == name)
    }

    /// Removes the model's replies with what answered them, and returns their calls.
    pub fn take_steps(&mut self) -> Vec<ToolCall> {
        let mut calls = Vec::new();
        // A reply without a call is answered by a reminder in the user's name.
        let mut awaits_reminder = false;
        for kept in std::mem::take(&mut self.messages) {
            let is_reminder = awaits_reminder && !kept.is_pinned;
            awaits_reminder = kept.is_step() && kept.message.calls.is_empty();
            if kept.is_step() {
                calls.extend(kept.message.calls);
            } else if kept.message.role != Role::Tool && !is_reminder {
                self.messages.push(kept);
            }
        }
        calls
    }

    /// Removes the last reply, with what follows it, if an error has left one of its calls without
    /// a result. Servers refuse such a conversation.
    pub fn drop_unanswered_step(&mut self) {
        let Some(latest) = self.messages.iter().rposition(KeptMessage::is_step) else {
            return;
        };
        let later = self.messages[latest + 1..].iter();
        let results = later.filter(|kept| kept.message.role == Role::Tool);
        if results.count() < self.messages[latest].message.calls.len() {
            self.messages.truncate(latest);
        }
    }

    /// The messages for a prompt, with `more` after them.
    pub fn messages(&self, more: Option<&Message>) -> Vec<Message> {
        let mut all: Vec<Message> = Vec::new();
        for message in self.messages.iter().map(|kept| &kept.message).chain(more) {
            // What the user says in a row is one message, as many chat templates demand.
            if let Some(last) = all.last_mut()
                && last.role == Role::User
                && message.role == Role::User
            {
                last.content += &format!("\n\n{}", message.content);
                last.offers.extend(message.offers.iter().cloned());
            } else {
                all.push(message.clone());
            }
        }
        all
    }

    /// Drops the older half of the output, or else the oldest step. Much goes at once, since the
    /// model must read everything after the gap again. Returns whether anything was dropped.
    pub fn shrink(&mut self) -> bool {
        // The latest step and what came of it go last.
        let latest = self
            .messages
            .iter()
            .rposition(KeptMessage::is_step)
            .unwrap_or(0);
        if drop_older_output(&mut self.messages[..latest]) {
            return true;
        }
        let Some(oldest) = self.messages[..latest]
            .iter()
            .position(KeptMessage::is_step)
        else {
            return drop_older_output(&mut self.messages);
        };
        // Servers refuse a tool's result whose call is gone, so they go together.
        let results = self.messages[oldest + 1..]
            .iter()
            .take_while(|kept| kept.message.role == Role::Tool)
            .count();
        self.messages.drain(oldest..=oldest + results);
        true
    }
}
