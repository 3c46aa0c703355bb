//! What has been said in a task. It only grows at its end, so that a step reads only what is new,
//! until the context is full.

use crate::model::{Message, Role};

const DROPPED: &str = "[This was dropped to make room. Read or run it again if you need it.]";

#[derive(Default)]
pub struct Conversation {
    entries: Vec<Entry>,
}

struct Entry {
    message: Message,
    is_pinned: bool,
}

impl Conversation {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// For what is never dropped: the rules, the request and the intent.
    pub fn pin(&mut self, message: Message) {
        self.entries.push(Entry {
            message,
            is_pinned: true,
        });
    }

    pub fn add(&mut self, message: Message) {
        self.entries.push(Entry {
            message,
            is_pinned: false,
        });
    }

    pub fn shows(&self, text: &str) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.message.content.contains(text))
    }

    /// With `more` after them. What the user says in a row is one message, as many templates demand.
    pub fn messages(&self, more: Option<&Message>) -> Vec<Message> {
        let mut all: Vec<Message> = Vec::new();
        for message in self.entries.iter().map(|entry| &entry.message).chain(more) {
            match all
                .last_mut()
                .filter(|last| last.role == Role::User && message.role == Role::User)
            {
                Some(last) => {
                    last.content += &format!("\n\n{}", message.content);
                    last.offers.extend(message.offers.iter().cloned());
                }
                None => all.push(message.clone()),
            }
        }
        all
    }

    /// Drops the older half of the output, or else the oldest step. Much goes at once, since all that
    /// follows must be read again. Returns whether there was anything to drop.
    pub fn shrink(&mut self) -> bool {
        let is_output = |entry: &Entry| {
            !entry.is_pinned
                && entry.message.role != Role::Assistant
                && entry.message.content.len() > DROPPED.len()
        };
        let is_step = |entry: &Entry| entry.message.role == Role::Assistant;
        // The latest step and what came of it go last.
        let latest = self.entries.iter().rposition(is_step).unwrap_or(0);
        let oldest = self.entries[..latest].iter().position(is_step);
        let older = match (self.entries[..latest].iter().any(is_output), oldest) {
            (true, _) => &mut self.entries[..latest],
            (false, Some(step)) => {
                let results = self.entries[step + 1..]
                    .iter()
                    .take_while(|entry| entry.message.role == Role::Tool);
                let end = step + 1 + results.count();
                self.entries.drain(step..end);
                return true;
            }
            (false, None) => &mut self.entries[..],
        };
        let mut outputs: Vec<_> = older.iter_mut().filter(|entry| is_output(entry)).collect();
        let half = outputs.len().div_ceil(2);
        outputs[..half]
            .iter_mut()
            .for_each(|entry| entry.message.content = DROPPED.into());
        half > 0
    }
}
