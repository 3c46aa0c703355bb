//! Small questions to the model, beside its conversation.

use minijinja::context;
use serde::Deserialize;
use serde_json::json;

use super::Agent;
use crate::error::Result;

#[derive(Deserialize)]
struct Confirmation {
    answer: bool,
}

impl Agent {
    /// Asks a question that is answered by yes or no. `None` if the model gave no answer.
    pub fn confirm(&mut self, question: &str) -> Result<Option<bool>> {
        let prompt = self.aside("confirm.md", context! { question })?;
        let reply = self.ask_for::<Confirmation>(prompt, json!({"answer": {"type": "boolean"}}))?;
        Ok(reply.map(|reply| reply.answer))
    }
}
