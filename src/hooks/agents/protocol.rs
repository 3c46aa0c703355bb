//! What a client tells a hook, and what the hook answers.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::clients::Dialect;
use crate::secrets::mask;

/// What a client sends to a hook on its standard input.
pub struct Call {
    /// The client's id for the conversation.
    pub session: String,
    /// The folder that the agent works in.
    pub folder: Option<PathBuf>,
    /// The user's words, which only the prompt hook gets.
    pub prompt: String,
    /// Whether the user has cut the agent short.
    pub is_aborted: bool,
}

impl Call {
    /// Reads what it can. A hook must not fail on input that it does not understand.
    pub fn parse(input: &[u8]) -> Self {
        let input: Value = serde_json::from_slice(input).unwrap_or_default();
        // One client may run another's hooks, so every client's names are read.
        let session = first_text(&input, &["/conversation_id", "/session_id", "/sessionId"]);
        let folder = first_text(&input, &["/cwd", "/workspace_roots/0"]);
        let status = input["status"].as_str();
        Self {
            session: session.unwrap_or_default().into(),
            folder: folder.map(PathBuf::from),
            prompt: input["prompt"].as_str().unwrap_or_default().into(),
            is_aborted: status.is_some_and(|status| status != "completed"),
        }
    }
}

/// The string at the first of these JSON pointers that has one.
fn first_text<'a>(input: &'a Value, pointers: &[&str]) -> Option<&'a str> {
    pointers
        .iter()
        .find_map(|pointer| input.pointer(pointer)?.as_str())
}

/// What a hook answers.
#[derive(Debug, PartialEq)]
pub enum Reply {
    /// The client goes on as it would without the hook.
    Nothing,
    /// The agent goes on, with this to repair.
    SendBack(String),
    /// The agent stops, and the person reads this.
    Tell(String),
}

impl Reply {
    /// The reply as a client expects it on standard output.
    pub fn json(&self, dialect: Dialect) -> Option<Value> {
        match (self, dialect) {
            // A reason goes to the agent's model, so it must hold no secret.
            (Self::SendBack(reason), Dialect::Cursor) => {
                Some(json!({"followup_message": mask(reason)}))
            }
            (Self::SendBack(reason), _) => {
                Some(json!({"decision": "block", "reason": mask(reason)}))
            }
            // Cursor has no field for a message to the person.
            (_, Dialect::Cursor) => Some(json!({"continue": true})),
            (Self::Tell(message), Dialect::Copilot) => {
                Some(json!({"type": "progress", "message": message}))
            }
            (Self::Tell(message), _) => Some(json!({"systemMessage": message})),
            (Self::Nothing, _) => None,
        }
    }
}
