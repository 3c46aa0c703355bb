//! Small questions to the model, beside its conversation.

use minijinja::context;
use serde::Deserialize;
use serde_json::json;

use super::Agent;
use super::examples::Call;
use crate::error::Result;

/// How many calls are tried to tell two readings apart.
const TELLING_CALLS: usize = 3;

#[derive(Deserialize)]
struct Confirmation {
    answer: bool,
}

#[derive(Deserialize)]
struct ProposedCalls {
    calls: Vec<String>,
}

impl Agent {
    /// Asks a question that is answered by yes or no. `None` if the model gave no answer.
    pub fn confirm(&mut self, question: &str) -> Result<Option<bool>> {
        let prompt = self.aside("confirm.md", context! { question })?;
        let reply = self.ask_for::<Confirmation>(prompt, json!({"answer": {"type": "boolean"}}))?;
        Ok(reply.map(|reply| reply.answer))
    }

    /// Asks for calls of the function `name` on which readings of the request might differ.
    pub fn telling_calls(&mut self, name: &str) -> Result<Vec<Call>> {
        self.events.step("Choosing inputs to try");
        let prompt = self.aside("calls.md", context! { name })?;
        let call = json!({"type": "string", "pattern": format!(r"^{name}\(.{{0,80}}\)$")});
        let list = json!({
            "type": "array",
            "items": call,
            "minItems": TELLING_CALLS,
            "maxItems": TELLING_CALLS,
        });
        let Some(reply) = self.ask_for::<ProposedCalls>(prompt, json!({"calls": list}))? else {
            return Ok(Vec::new());
        };
        // The calls will be run, so only those whose arguments are literals are taken.
        Ok(Call::all_in(&reply.calls.join("\n"))
            .into_iter()
            .map(|(call, _)| call)
            .filter(|call| call.name == name)
            .take(TELLING_CALLS)
            .collect())
    }
}
