//! Each success criterion beside what the checks say of it.

use serde::Serialize;

use crate::record::{CheckResult, Criterion, Intent, Outcome};

#[derive(Debug, Serialize)]
pub struct Standing {
    pub text: String,
    pub proven: bool,
    pub reason: &'static str,
}

pub fn standings(intent: &Intent, results: &[CheckResult]) -> Vec<Standing> {
    let standing = |criterion: &Criterion| {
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
            Some(_) => (false, "its check passed before the change too"),
        };
        Standing {
            text: criterion.text.clone(),
            proven,
            reason,
        }
    };
    intent.success_criteria.iter().map(standing).collect()
}
