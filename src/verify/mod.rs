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
//! - [`affected`] reads the test map, and [`trials`] chooses the mutants.
//! - [`contrast`] asks the one question that is not about a change: how two attempts differ.
//!
//! The plan and the judge are pure, so their rules are tested without running anything.

mod affected;
mod change;
mod contrast;
mod evidence;
mod feedback;
mod files;
#[cfg(test)]
mod fixtures;
mod judge;
mod lab;
mod observations;
mod plan;
mod scripts;
mod submission;
mod trials;

pub use contrast::contrast;
pub use evidence::{evidence, limitations};
pub use feedback::{FailingCheck, explained, failing_checks, mends, outcomes, tests_need_change};

use crate::config::TestRules;
use crate::error::Result;
use crate::finding::Doubt;
use crate::git::{Change, Oid};
use crate::record::{Check, CheckResult, Claim, Intent, LineFinding, Proof, Reach};
use crate::report;
use crate::workdir::Workdir;
use change::ClassifiedChange;
use files::TreeFiles;
use lab::Lab;
use submission::Submission;
use trials::Trials;

/// How much is asked about a change. Each depth answers all that those before it do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Whether each whole check passes, before and after.
    Outcomes,
    /// Why those that fail do so, in words that may leave this machine.
    Failures,
    /// What became of each test, which finds flaky tests and weakened ones.
    Tests,
    /// Which of the changed code the tests run, and whether edited tests catch what they did.
    Reach,
    /// Whether the tests would notice wrong code, and how the changed functions behave now.
    Proof,
    /// Which criteria hold. This is all that evidence records.
    Evidence,
}

/// Which tests run first on the change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    WholeSuite,
    /// Those that the change affects. If one newly fails, the rest do not run.
    AffectedFirst,
    /// The same, and the rest of a slow suite do not run in any case.
    AffectedIfSlow,
}

/// A question for the verifier.
pub struct Request<'a> {
    /// The code before the change.
    pub base: Oid,
    /// The code after the change.
    pub tree: Oid,
    pub checks: &'a [Check],
    pub depth: Depth,
    pub order: Order,
    /// The task, whose criteria say which checks are examples and which may have no old failure.
    pub intent: Option<&'a Intent>,
    /// The tests or commands that are said to show the task's criteria.
    pub claims: &'a [Claim],
    pub rules: TestRules,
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
            order: Order::WholeSuite,
            intent: None,
            claims: &[],
            rules: TestRules::default(),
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
    /// What deserves a look at some line, the weightiest first.
    pub lines: Vec<LineFinding>,
    pub proof: Proof,
    /// The failures that an edit can be asked to mend. A linter that was already red is not among them.
    pub failing: Vec<FailingCheck>,
}

/// Runs what the request needs, and judges it.
pub fn verify(workdir: &mut Workdir, request: &Request) -> Result<Findings> {
    loop {
        let borrowed = workdir.borrowed_count();
        let findings = investigate(workdir, request)?;
        // Runs without a folder that has now been borrowed cannot be compared with those after.
        if workdir.borrowed_count() == borrowed {
            return Ok(findings);
        }
    }
}

fn investigate(workdir: &mut Workdir, request: &Request) -> Result<Findings> {
    let repo = workdir.repo();
    // The tree may be on no branch yet, and `git gc` may run meanwhile.
    workdir.worktree().keep(request.tree)?;
    let commands = test_commands(workdir);
    let files = TreeFiles::new(repo, request.base, request.tree);
    let mut change = ClassifiedChange::of(repo, request.base, request.tree, &commands)?;
    let mut lab = Lab::new(workdir, request)?;
    let mut seen = lab.recall()?;

    // The suite runs first, since its report says which of the changed files hold tests.
    let submission = Submission::new(request, &change, &files);
    while let Some(step) = plan::run_suites(&submission, &seen) {
        lab.run(&submission, step, &mut seen)?;
    }
    change.correct_roles(&seen.groups());

    let mut inherited = request.sources.clone();
    inherited.retain(|source| !change.files.iter().any(|file| file.change == *source));
    let inherited =
        ClassifiedChange::of_changes(repo, request.base, request.tree, inherited, &commands)?;
    let mut submission = Submission::new(request, &change, &files);
    submission.add_sources(&request.sources, &inherited);
    while let Some(step) = plan::compare_checks(&submission, &seen) {
        lab.run(&submission, step, &mut seen)?;
    }
    let mut results = judge::checks(&submission, &seen);

    // Whether passing tests reach the change is asked only once it is known that they pass.
    while let Some(step) = plan::find_reach(&submission, &results, &seen) {
        lab.run(&submission, step, &mut seen)?;
    }
    lab.look_at_surroundings(&submission, &mut seen)?;
    let reach = judge::reach(&submission, &results, &seen);

    // And whether they would notice wrong code is asked only of code that they reach.
    let trials = Trials::choose(&submission, &results, &reach, &seen);
    lab.run_ahead(&submission, &plan::first_runs(&trials), &seen)?;
    while let Some(step) = plan::try_for_proof(&trials, &seen) {
        lab.run(&submission, step, &mut seen)?;
    }
    lab.try_claimed_commands(&submission, &mut seen)?;
    let proof = judge::proof(&submission, &trials, &mut results, &seen);

    let doubts: Vec<Doubt> = judge::doubts(&submission, &reach, &trials, &seen);
    let mut failing = Vec::new();
    if request.depth >= Depth::Failures {
        failing = lab.explain_failures(&submission, &mut results, &seen)?;
    }
    Ok(Findings {
        results,
        reach,
        lines: report::doubts::findings(&doubts),
        proof,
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
