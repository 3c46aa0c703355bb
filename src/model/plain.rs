//! A conversation with tools as plain text, for a model that gets no structured calls.

use serde::Serialize;

use super::{Message, Role};

/// A message whose tool calls and offers have become part of its text.
#[derive(Serialize)]
pub struct PlainMessage {
    pub role: Role,
    pub content: String,
}

/// What a chat template or a server lays out by itself, so that it need not be written as text.
#[derive(Clone, Copy, Default)]
pub struct Support {
    /// Whether it lays out the tools that the first message offers.
    pub tools: bool,
    /// Whether it lays out messages in the role `tool`.
    pub results: bool,
}

/// Writes into the messages' text whatever `support` lacks. `example` shows how a call is written.
///
/// An assistant's message holds its call as it was written, so a later prompt starts with the very
/// tokens of the one before.
pub fn messages(messages: &[Message], support: Support, example: &str) -> Vec<PlainMessage> {
    let mut plain: Vec<PlainMessage> = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let role = if message.role == Role::Tool && !support.results {
            Role::User
        } else {
            message.role
        };
        let content = if message.offers.is_empty() || (index == 0 && support.tools) {
            message.content.clone()
        } else {
            content_with_tools(message, index, example)
        };
        // Many templates insist that the user and the assistant take turns.
        match plain.last_mut() {
            Some(last) if last.role == Role::User && role == Role::User => {
                last.content += &format!("\n\n{content}")
            }
            _ => plain.push(PlainMessage { role, content }),
        }
    }
    plain
}

/// The text of the conversation's message number `index`, with the tools that it offers.
fn content_with_tools(message: &Message, index: usize, example: &str) -> String {
    let mut tools = String::new();
    for tool in &message.offers {
        tools += &format!("{}\n", tool.declaration()["function"]);
    }
    let content = &message.content;
    if index == 0 {
        format!("{content}\n\nYour tools:\n{tools}Reply with one call, written as:\n{example}")
    } else {
        format!("You now have these tools too:\n{tools}\n{content}")
    }
}
