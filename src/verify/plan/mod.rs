//! Says which run is needed next. Pure.
//!
//! Each function here reads like the procedure that it plans. It asks for runs in order with
//! [`need`], and the `?` after the first that is missing makes that one the next step.

mod compare;
mod reach;
#[cfg(test)]
mod tests;

use super::observations::{Observations, RunId, Step};
use super::submission::Submission;
use crate::record::CheckResult;
use crate::workdir::CheckRun;

/// Either what has been seen, or the run that must be made first.
type Planned<T = ()> = Result<T, Step>;

/// The next run that is needed to compare the checks before and after the change.
pub fn compare_checks(submission: &Submission, seen: &Observations) -> Option<Step> {
    compare::all_checks(submission, seen).err()
}

/// The next run that is needed to learn whether the tests, which gave `results`, reach the change.
pub fn find_reach(
    submission: &Submission,
    results: &[CheckResult],
    seen: &Observations,
) -> Option<Step> {
    reach::all_sources(submission, results, seen).err()
}

/// Asks for a run of all the tests.
fn need(seen: &Observations, id: RunId) -> Planned<&CheckRun> {
    need_without(seen, id, Vec::new)
}

/// Asks for a run that may leave some test files out.
fn need_without(
    seen: &Observations,
    id: RunId,
    left_out: impl FnOnce() -> Vec<String>,
) -> Planned<&CheckRun> {
    seen.run(id).ok_or_else(|| Step {
        id,
        left_out: left_out(),
    })
}
