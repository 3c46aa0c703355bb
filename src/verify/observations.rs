//! The runs that can be made of a change, and what has been seen of them.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use crate::workdir::CheckRun;

/// Which code and which tests a check runs on. A `source` is a place in `Submission::sources`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scenario {
    /// The code and the tests before the change.
    Base,
    /// The code and the tests after the change.
    Change,
    /// Shows whether an edit to the tests hides a failure.
    OldTestsOnNewCode,
    /// Shows whether a new or edited test needs the change.
    NewTestsOnOldCode,
    /// The change, with one function made to fail.
    BrokenFunction { source: usize, function: usize },
    /// The change, with one file made to fail as it is loaded.
    BrokenFile { source: usize },
    /// The change, with one file as it was before.
    TakenBack { source: usize },
}

impl Scenario {
    /// Whether the change is spoilt on purpose, to see if a test notices.
    pub fn is_sabotage(self) -> bool {
        matches!(
            self,
            Self::BrokenFunction { .. } | Self::BrokenFile { .. } | Self::TakenBack { .. }
        )
    }
}

/// Which of a scenario's runs is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RunKind {
    First,
    /// The files with failures again, to see whether those are steady.
    RepeatOfFailures,
    /// All tests again. A test may pass alone and fail in company, so only this run clears it.
    RepeatOfAll,
    /// A run that is only for coverage, where the first one could not measure it.
    Coverage,
}

/// Names one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RunId {
    /// A place in `Submission::checks`.
    pub check: usize,
    pub scenario: Scenario,
    pub kind: RunKind,
}

impl RunId {
    /// A check's first run in a scenario.
    pub fn first(check: usize, scenario: Scenario) -> Self {
        Self {
            check,
            scenario,
            kind: RunKind::First,
        }
    }

    /// Another run of the same check in the same scenario.
    pub fn with_kind(self, kind: RunKind) -> Self {
        Self { kind, ..self }
    }
}

/// A run that the plan asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub id: RunId,
    /// The test files that need not run, in order.
    pub left_out: Vec<String>,
}

/// A run that has been made.
pub struct ObservedRun {
    pub run: Rc<CheckRun>,
    /// The test files that it was allowed to leave out, in order.
    pub left_out: Vec<String>,
}

/// All that has been seen. A run that is absent was not tried.
#[derive(Default)]
pub struct Observations {
    runs: HashMap<RunId, ObservedRun>,
    /// The source files for which the tests may be running an old build of the user's.
    pub stale_builds: BTreeSet<String>,
}

impl Observations {
    pub fn add(&mut self, step: Step, run: Rc<CheckRun>) {
        let left_out = step.left_out;
        self.runs.insert(step.id, ObservedRun { run, left_out });
    }

    pub fn get(&self, id: RunId) -> Option<&ObservedRun> {
        self.runs.get(&id)
    }

    pub fn run(&self, id: RunId) -> Option<&CheckRun> {
        self.get(id).map(|observation| &*observation.run)
    }

    /// A check's first run in a scenario.
    pub fn first(&self, check: usize, scenario: Scenario) -> Option<&CheckRun> {
        self.run(RunId::first(check, scenario))
    }

    /// The time that has gone into spoiling the change on purpose.
    pub fn sabotage_seconds(&self) -> f64 {
        let sabotages = self.runs.iter().filter(|(id, _)| id.scenario.is_sabotage());
        sabotages
            .map(|(_, observation)| observation.run.seconds)
            .sum()
    }
}
