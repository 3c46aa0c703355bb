//! What another coding agent is told, however it is run.

use minijinja::{Value, context};

use super::{Brief, Problem, claims, review_feedback, weakening_feedback};
use crate::agent::templates;
use crate::error::Result;
use crate::{runner, secrets, text};

/// How much of a failing check's output another agent gets.
const OUTPUT_BYTES: usize = 8 << 10;

/// The whole task, for an agent that knows nothing of it yet.
pub fn first_prompt(brief: &Brief, may_ask: bool) -> Result<String> {
    let checks: Vec<_> = brief.checks.iter().map(|check| &check.command).collect();
    let values = context! {
        checks,
        may_ask,
        asked => brief.intent.question,
        feedback => feedback(brief),
        listed => brief.options.files,
        place => brief.place,
        ..templates::about(brief.intent)
    };
    render("other_agent.md", values)
}

/// What is wrong with the last attempt, for an agent that remembers the task.
pub fn next_prompt(brief: &Brief) -> Result<String> {
    let values = context! { feedback => feedback(brief) };
    render("other_agent_again.md", values)
}

fn render(template: &str, values: Value) -> Result<String> {
    // Another agent may send its prompt to a server.
    Ok(secrets::mask(&templates::render(template, values)?))
}

/// What an agent is told about its last attempt.
pub fn feedback(brief: &Brief) -> Option<String> {
    let feedback = match brief.problem? {
        // An agent has the room to read about every failure.
        Problem::Checks(failing) => {
            let described: Vec<_> = failing
                .iter()
                .map(|check| check.describe(brief.intent, long_excerpt))
                .collect();
            described.join("\n\n")
        }
        Problem::Weakened(results) => weakening_feedback(results),
        Problem::Review(review) => review_feedback(review),
        Problem::Unproven(findings) => claims::feedback(findings),
    };
    Some(feedback)
}

/// As much of a check's output as another agent gets.
fn long_excerpt(output: &str) -> String {
    text::abridge(&runner::strip_noise(output), OUTPUT_BYTES).into_owned()
}
