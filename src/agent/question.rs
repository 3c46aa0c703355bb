//! Small questions to the model, beside its conversation.

use minijinja::context;
use serde::Deserialize;
use serde_json::json;

use super::Agent;
use super::examples::Call;
use crate::error::Result;

impl Agent {
    /// `None` if the model gave no answer.
    pub fn confirm(&mut self, question: &str) -> Result<Option<bool>> {
        let prompt = self.aside("confirm.md", context! { question })?;
        let answer =
            self.ask_for::<serde_json::Value>(prompt, json!({"answer": {"type": "boolean"}}))?;
        Ok(answer.and_then(|answer| answer["answer"].as_bool()))
    }

    /// Calls of the function `name` on which readings of the request might differ.
    pub fn telling_calls(&mut self, name: &str) -> Result<Vec<Call>> {
        #[derive(Deserialize)]
        struct Answer {
            calls: Vec<String>,
        }
        self.events.step("Choosing inputs to try");
        let prompt = self.aside("calls.md", context! { name })?;
        let call = json!({"type": "string", "pattern": format!(r"^{name}\(.{{0,80}}\)$")});
        let fields =
            json!({"calls": {"type": "array", "items": call, "minItems": 3, "maxItems": 3}});
        let calls = self
            .ask_for::<Answer>(prompt, fields)?
            .map(|answer| answer.calls.join("\n"))
            .unwrap_or_default();
        Ok(Call::all_in(&calls)
            .into_iter()
            .map(|(call, _)| call)
            .filter(|call| call.name == name)
            .take(3)
            .collect())
    }
}
