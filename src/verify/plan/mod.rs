//! Says which run is needed next. Pure.
//!
//! Each function here reads like the procedure that it plans. It asks for runs in order with
//! [`need`], and the `?` after the first that is missing makes that one the next step.
//!
//! As a rule only one run is of the whole suite, and every other question names the tests that can
//! answer it. Where nobody knows which those are, it asks for all.

mod compare;
mod proof;
mod reach;
mod suite;
#[cfg(test)]
mod tests;

pub use proof::{Batch, first_runs};

use super::observations::{Observations, RunId, RunKind, Scenario, Step};
use super::submission::Submission;
use super::trials::Trials;
use crate::record::CheckResult;
use crate::runner::Selection;
use crate::workdir::CheckRun;

/// Either what has been seen, or the run that must be made first.
type Planned<T = ()> = Result<T, Box<Step>>;

/// The next run that is needed to know how each check ends on the change.
pub fn run_suites(submission: &Submission, seen: &Observations) -> Option<Step> {
    next(suite::all_checks(submission, seen))
}

/// The next run that is needed to compare the tests before and after the change.
pub fn compare_checks(submission: &Submission, seen: &Observations) -> Option<Step> {
    next(compare::all_checks(submission, seen))
}

/// The next run that is needed to learn whether the tests, which gave `results`, reach the change.
pub fn find_reach(
    submission: &Submission,
    results: &[CheckResult],
    seen: &Observations,
) -> Option<Step> {
    next(reach::all_sources(submission, results, seen))
}

/// The next run of a mutant, or with calls watched, for which there is still time.
pub fn try_for_proof(trials: &Trials, seen: &Observations) -> Option<Step> {
    next(proof::all_trials(trials, seen))
}

fn next(planned: Planned) -> Option<Step> {
    planned.err().map(|step| *step)
}

/// Asks for a run. `step` is called only if it has not been made.
fn need(seen: &Observations, id: RunId, step: impl FnOnce() -> Step) -> Planned<&CheckRun> {
    match seen.get(id) {
        Some(observed) => Ok(&observed.run),
        None => Err(Box::new(step())),
    }
}

/// Asks for a run of all the tests.
fn need_all(seen: &Observations, id: RunId) -> Planned<&CheckRun> {
    need(seen, id, || Step::new(id, Selection::All))
}

/// Asks for a run of exactly these tests. One of other tests under the same name is replaced.
fn need_tests(seen: &Observations, id: RunId, selection: Selection) -> Planned<&CheckRun> {
    match seen.get(id) {
        Some(observed) if observed.selection == selection => Ok(&observed.run),
        _ => Err(Box::new(Step::new(id, selection))),
    }
}

/// Asks for some tests' results on the base, which a whole run there has already.
fn need_on_base(seen: &Observations, check: usize, kind: RunKind, selection: Selection) -> Planned {
    let whole = RunId::new(check, Scenario::Base, RunKind::Whole);
    if selection.is_all() {
        need_all(seen, whole)?;
    } else if !selection.is_empty() && seen.get(whole).is_none() {
        let id = RunId::new(check, Scenario::Base, kind);
        need(seen, id, || Step::new(id, selection))?;
    }
    Ok(())
}
