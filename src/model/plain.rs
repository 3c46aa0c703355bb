//! A conversation with tools as plain text, for a model that gets no structured calls.

use serde::Serialize;

use super::{Message, Role, Tool};

#[derive(Serialize)]
pub struct PlainMessage {
    pub role: Role,
    pub content: String,
}

/// What a chat template or a server lays out by itself.
#[derive(Clone, Copy, Default)]
pub struct Support {
    /// The tools that the first message offers.
    pub tools: bool,
    /// Messages in the role `tool`.
    pub results: bool,
}

/// An assistant's message holds its call as it was written, so a later prompt starts with the very
/// tokens of the one before. `example` shows how a call is written.
pub fn messages(messages: &[Message], support: Support, example: &str) -> Vec<PlainMessage> {
    let mut plain: Vec<PlainMessage> = Vec::new();
    for (at, message) in messages.iter().enumerate() {
        let role = if message.role == Role::Tool && !support.results {
            Role::User
        } else {
            message.role
        };
        let mut content = message.content.clone();
        if !message.offers.is_empty() && (at > 0 || !support.tools) {
            let declare = |tool: &Tool| format!("{}\n", tool.declaration()["function"]);
            let tools: String = message.offers.iter().map(declare).collect();
            content = match at {
                0 => format!(
                    "{content}\n\nYour tools:\n{tools}Reply with one call, written as:\n{example}"
                ),
                _ => format!("You now have these tools too:\n{tools}\n{content}"),
            };
        }
        // Many templates insist that the user and the assistant take turns.
        match plain
            .last_mut()
            .filter(|last| last.role == Role::User && role == Role::User)
        {
            Some(last) => last.content += &format!("\n\n{content}"),
            None => plain.push(PlainMessage { role, content }),
        }
    }
    plain
}
