//! What a client tells a hook, and what the hook answers.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::secrets::mask;

use crate::clients::Dialect;

pub struct Call {
    pub session: String,
    pub folder: Option<PathBuf>,
    pub prompt: String,
    /// The user has cut the agent short.
    pub is_aborted: bool,
}

impl Call {
    /// One client may run another's hooks, so every client's names are read.
    pub fn parse(input: &[u8]) -> Self {
        let input: Value = serde_json::from_slice(input).unwrap_or_default();
        let text = |places: &[&str]| {
            places
                .iter()
                .find_map(|place| input.pointer(place)?.as_str())
        };
        Self {
            session: text(&["/conversation_id", "/session_id", "/sessionId"])
                .unwrap_or_default()
                .into(),
            folder: text(&["/cwd", "/workspace_roots/0"]).map(PathBuf::from),
            prompt: text(&["/prompt"]).unwrap_or_default().into(),
            is_aborted: text(&["/status"]).is_some_and(|status| status != "completed"),
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Reply {
    Nothing,
    /// The agent goes on, with this to mend.
    SendBack(String),
    /// The agent stops, and the person reads this.
    Tell(String),
}

impl Reply {
    /// For standard output.
    pub fn json(&self, dialect: Dialect) -> Option<Value> {
        match (self, dialect) {
            (Self::SendBack(reason), Dialect::Cursor) => {
                Some(json!({"followup_message": mask(reason)}))
            }
            (Self::SendBack(reason), _) => {
                Some(json!({"decision": "block", "reason": mask(reason)}))
            }
            (_, Dialect::Cursor) => Some(json!({"continue": true})),
            (Self::Tell(message), Dialect::Copilot) => {
                Some(json!({"type": "progress", "message": message}))
            }
            (Self::Tell(message), _) => Some(json!({"systemMessage": message})),
            (Self::Nothing, _) => None,
        }
    }
}
