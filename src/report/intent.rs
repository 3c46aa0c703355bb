//! The wording of what was asked and understood.

use super::section;
use crate::record::{Intent, Trace};
use crate::text::one_line;

/// The understanding, and each of the intent's lists that is not empty.
pub fn intent(intent: &Intent) -> String {
    let criteria: Vec<_> = intent
        .success_criteria
        .iter()
        .map(|criterion| criterion.text.clone())
        .collect();
    let notes: Vec<_> = intent.notes().into_iter().map(String::from).collect();
    let mut text = format!("Understanding: {}\n", one_line(&intent.understanding));
    for (title, items) in [
        ("Your notes", &notes),
        ("Assumptions", &intent.assumptions),
        ("Constraints", &intent.business_constraints),
        ("Success criteria", &criteria),
        ("Files", &intent.files),
    ] {
        if !items.is_empty() {
            text += &section(title, items);
        }
    }
    text
}

/// The open question with its choices, or nothing if there is none.
pub fn question(intent: &Intent) -> String {
    let Some(question) = intent.open_question() else {
        return String::new();
    };
    let mut text = format!("Question: {}\n", one_line(&question.text));
    for (choice, number) in question.choices.iter().zip(1..) {
        text += &format!("  {number}. {}\n", one_line(choice));
    }
    text
}

/// What the model made of a request, and which parts of that were kept.
pub fn trace(trace: &Trace) -> String {
    let Some(said) = &trace.model_said else {
        return "No model read the request.\n".into();
    };
    let mut text = format!("The model said:\n  {}\nOf that:\n", one_line(said));
    for decision in &trace.decisions {
        let fate = if decision.kept { "kept" } else { "dropped" };
        let value = one_line(&decision.value);
        text += &format!(
            "  {fate:7} {}: {value} ({})\n",
            decision.field, decision.reason
        );
    }
    text
}
