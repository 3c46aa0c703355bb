//! Each success criterion beside what the checks say of it.

use serde::Serialize;

use crate::record::{CheckResult, Criterion, Intent, Outcome};

/// Whether the checks prove one criterion, and why.
#[derive(Debug, Serialize)]
pub struct CriterionStanding {
    pub text: String,
    pub proven: bool,
    pub reason: &'static str,
}

/// The standing of each of the intent's criteria, in their order.
pub fn standings(intent: &Intent, results: &[CheckResult]) -> Vec<CriterionStanding> {
    let criteria = intent.success_criteria.iter();
    criteria.map(|it| standing(it, results)).collect()
}

fn standing(criterion: &Criterion, results: &[CheckResult]) -> CriterionStanding {
    let result = results
        .iter()
        .find(|result| Some(&result.check.command) == criterion.check.as_ref());
    let (proven, reason) = match result {
        None if criterion.check.is_none() => (false, "no check is tied to it"),
        None => (false, "its check has not run"),
        Some(result) if result.after != Outcome::Passed => (false, "its check does not pass"),
        Some(result) if result.is_weakened() => (false, "its tests were weakened"),
        Some(result) if result.is_proof() => (true, "its check passes, and did not before"),
        // A project's check is not always run before the change, and an example guards what held.
        Some(result) if criterion.origin.is_some() || result.check.name.runs_tests() => {
            (true, "its check passes")
        }
        // A command that passes with or without the change shows nothing about the change.
        Some(_) => (false, "its check passed before the change too"),
    };
    CriterionStanding {
        text: criterion.text.clone(),
        proven,
        reason,
    }
}
