//! Asks the model whether the request settles the differences between two attempts.

use minijinja::context;
use serde::Deserialize;
use serde_json::json;

use super::{Agent, says_nothing};
use crate::error::Result;
use crate::finding::Divergence;
use crate::record::Intent;
use crate::{report, text};

/// How much of a test the model is shown.
const TEST_BYTES: usize = 1200;

/// What the model makes of the differences between two attempts.
pub struct Ruling {
    pub reason: Option<String>,
    /// The number of the attempt that contradicts the request.
    pub wrong: Option<usize>,
    /// The position of the difference that a person must decide.
    pub open: Option<usize>,
    pub question: Option<String>,
    /// What each attempt answers to that question.
    pub answers: [Option<String>; 2],
}

#[derive(Deserialize)]
struct RulingReply {
    reason: String,
    wrong: String,
    ask_about: usize,
    question: String,
    first_answer: String,
    second_answer: String,
}

/// A field of the reply as one short line, unless it is a placeholder.
fn said(text: &str) -> Option<String> {
    (!says_nothing(text)).then(|| text::shorten(&text::one_line(text), 300))
}

impl Agent {
    /// Has the model rule on the differences between the attempts with these numbers. `None` if
    /// it gave no usable reply.
    pub fn rule_on(
        &mut self,
        intent: &Intent,
        numbers: [usize; 2],
        divergences: &[Divergence],
    ) -> Result<Option<Ruling>> {
        self.events
            .step("Asking whether the request settles the difference");
        let mut differences = Vec::new();
        for divergence in divergences {
            let test = text::abridge(&divergence.test_text, TEST_BYTES);
            let line = report::writers::difference(divergence, numbers);
            differences.push(context! { line, test });
        }
        let criteria = intent.success_criteria.iter().map(|it| &it.text);
        let required: Vec<_> = criteria.chain(&intent.business_constraints).collect();
        let values = context! {
            required,
            differences,
            request => intent.request,
            notes => intent.notes(),
            first => numbers[0],
            second => numbers[1],
        };
        // The conversation has the code as it was, and neither attempt.
        let prompt = if self.has_begun() {
            self.aside("differences.md", values)?
        } else {
            self.prompt("differences.md", values)?
        };
        let names = numbers.map(|number| format!("attempt {number}"));
        let line = json!({"type": "string", "maxLength": 300});
        let fields = json!({
            "reason": line,
            "wrong": {"type": "string", "enum": ["neither", names[0], names[1]]},
            "ask_about": {"type": "integer", "minimum": 0, "maximum": divergences.len()},
            "question": line,
            "first_answer": line,
            "second_answer": line,
        });
        let reply = self.ask_for::<RulingReply>(prompt, fields)?;
        let Some(reply) = reply.filter(|reply| reply.ask_about <= divergences.len()) else {
            return Ok(None);
        };
        let wrong = names.iter().position(|name| *name == reply.wrong);
        Ok(Some(Ruling {
            reason: said(&reply.reason),
            wrong: wrong.map(|side| numbers[side]),
            open: reply.ask_about.checked_sub(1),
            question: said(&reply.question),
            answers: [said(&reply.first_answer), said(&reply.second_answer)],
        }))
    }
}
