//! The one verifier: a tree goes in, and findings come out. It does not know who wrote the tree or
//! which command asked, and it never reaches a model.
//!
//! ```text
//! change -> plan -> lab -> observations -> plan ... -> judge -> findings
//! ```
//!
//! - [`change`] gives each changed file its role, and [`submission`] adds the checks to pass.
//! - [`plan`] says which run is needed next. Read it to learn what runs for a change, and why.
//! - [`lab`] makes that run in the workdir. It also has the workdir explain failures.
//! - [`judge`] says what the runs show.
//!
//! The plan and the judge are pure, so their rules are tested without running anything.

mod change;
mod evidence;
mod feedback;
#[cfg(test)]
mod fixtures;
mod judge;
mod lab;
mod observations;
mod plan;
mod scripts;
mod submission;

pub use evidence::evidence;
pub use feedback::{FailingCheck, explained, failing_checks, mends, outcomes, tests_need_change};

use crate::config::OldFailures;
use crate::error::Result;
use crate::git::{Change, Oid};
use crate::record::{Check, CheckResult, Intent, Reach};
use crate::workdir::Workdir;
use change::ClassifiedChange;
use lab::Lab;
use observations::Observations;
use submission::Submission;

/// How much is asked about a change. Each depth answers all that those before it do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Whether each check passes, before and after.
    Outcomes,
    /// Why those that fail do so, in words that may leave this machine.
    Failures,
    /// What became of each test, which finds proofs, flaky tests and weakened ones.
    Tests,
    /// Which changed source files the tests reach.
    Files,
    /// Which changed functions they reach. This is all that evidence records.
    Functions,
}

impl Depth {
    /// Whether the answer is for a verdict of the gate, and neither for a writer nor for a record.
    fn is_for_a_verdict(self) -> bool {
        matches!(self, Self::Tests | Self::Files)
    }
}

/// A question for the verifier.
pub struct Request<'a> {
    /// The code before the change.
    pub base: Oid,
    /// The code after the change.
    pub tree: Oid,
    pub checks: &'a [Check],
    pub depth: Depth,
    /// The task, whose criteria say which checks are examples and which may have no old failure.
    pub intent: Option<&'a Intent>,
    /// Whether tests that failed before the change may go on failing.
    pub old_failures: OldFailures,
    /// The changed files that the tests should reach.
    pub sources: Vec<Change>,
}

impl<'a> Request<'a> {
    /// Asks about the change from the workdir's base to `tree`, with no task behind it.
    pub fn new(workdir: &Workdir, tree: Oid, checks: &'a [Check], depth: Depth) -> Self {
        Self {
            base: workdir.base(),
            tree,
            checks,
            depth,
            intent: None,
            old_failures: OldFailures::default(),
            sources: Vec::new(),
        }
    }
}

/// What the checks say of a change.
#[derive(Default)]
pub struct Findings {
    /// One for each check of the request, in its order.
    pub results: Vec<CheckResult>,
    pub reach: Reach,
    /// The failures that an edit can be asked to mend. A linter that was already red is not among them.
    pub failing: Vec<FailingCheck>,
}

/// Runs what the request needs, and judges it.
pub fn verify(workdir: &mut Workdir, request: &Request) -> Result<Findings> {
    let repo = workdir.repo();
    // The tree may be on no branch yet, and `git gc` may run meanwhile.
    workdir.worktree().keep(request.tree)?;
    let commands = test_commands(workdir);
    let change = ClassifiedChange::of(repo, request.base, request.tree, &commands)?;
    let sources = request.sources.clone();
    let sources =
        ClassifiedChange::of_changes(repo, request.base, request.tree, sources, &commands)?;
    let old_test_files = || change.old_test_files(repo, request.base);
    let mut submission = Submission::new(request, &change, &old_test_files, workdir.time_limit());
    submission.add_sources(&sources, repo)?;

    let mut lab = Lab::new(workdir, &submission, request.base);
    let mut seen = Observations::default();
    while let Some(step) = plan::compare_checks(&submission, &seen) {
        lab.run(step, &mut seen)?;
    }
    let mut results = judge::checks(&submission, &seen);

    // Whether passing tests reach the change is asked only once it is known that they pass.
    while let Some(step) = plan::find_reach(&submission, &results, &seen) {
        lab.run(step, &mut seen)?;
    }
    lab.note_stale_builds(&mut seen);
    let reach = judge::reach(&submission, &results, &seen);

    let mut failing = Vec::new();
    if request.depth >= Depth::Failures {
        failing = lab.explain_failures(&mut results, &seen)?;
    }
    Ok(Findings {
        results,
        reach,
        failing,
    })
}

/// The project's commands that run tests. The scripts that they start count as part of the tests.
fn test_commands(workdir: &Workdir) -> Vec<String> {
    let tests = workdir
        .projects()
        .checks()
        .filter(|check| check.name.runs_tests());
    tests.map(|check| check.command.clone()).collect()
}
