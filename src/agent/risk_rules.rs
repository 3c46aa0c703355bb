//! Asks the model which of a repository's paths and functions are sensitive.

use minijinja::context;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{ANSWER_ROOM, Agent, sentence};
use crate::error::Result;

/// The most functions, and the most paths, that one reply may name.
const MOST_PROPOSED: usize = 20;

/// A definition as the prompt shows it.
#[derive(Serialize)]
pub struct ShownDefinition {
    pub path: String,
    pub name: String,
    pub code: String,
}

/// What a model would add to the policy.
#[derive(Deserialize, Serialize)]
pub struct RiskProposal {
    pub access_functions: Vec<String>,
    pub sensitive: Vec<SensitivePath>,
}

/// A file or a folder in which every change should be reviewed.
#[derive(Deserialize, Serialize)]
pub struct SensitivePath {
    pub reason: String,
    pub path: String,
}

impl Agent {
    /// Asks once, with as much from the start of both lists as the context holds. `None` if the
    /// model gave no answer.
    pub fn propose_risk_rules(
        &mut self,
        mut folders: &[String],
        mut definitions: &[ShownDefinition],
    ) -> Result<Option<RiskProposal>> {
        self.events
            .step("Reading the repository for its access checks");
        let prompt = loop {
            let prompt = self.prompt("risk.md", context! { folders, definitions })?;
            if self.fits(&prompt, 2 * ANSWER_ROOM)? || folders.len() + definitions.len() == 0 {
                break prompt;
            }
            folders = &folders[..folders.len() * 3 / 4];
            definitions = &definitions[..definitions.len() * 3 / 4];
        };
        let path = json!({
            "type": "object",
            "required": ["reason", "path"],
            "additionalProperties": false,
            "properties": {"reason": sentence(), "path": {"type": "string", "maxLength": 200}},
        });
        let name = json!({"type": "string", "maxLength": 100});
        let fields = json!({
            "access_functions": {"type": "array", "items": name, "maxItems": MOST_PROPOSED},
            "sensitive": {"type": "array", "items": path, "maxItems": MOST_PROPOSED},
        });
        self.ask_for(prompt, fields)
    }
}
