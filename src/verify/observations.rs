//! The runs that can be made of a change, and what has been seen of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Duration;

use super::submission::LinesByFile;
use crate::runner::Selection;
use crate::workdir::{CheckRun, UndeclaredImport};

/// Which code and which tests a check runs on.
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
    /// Shows whether a linter passes only because its settings have changed.
    OldSettings,
}

/// Which of a scenario's runs is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RunKind {
    /// All the tests.
    Whole,
    /// The tests that the change affects, ahead of the others.
    Affected,
    /// The tests that the scenario is there to ask about.
    Selected,
    /// The files that may have held tests, although their names do not say so.
    Survey,
    /// The tests that fail on the change.
    OfFailures,
    /// The tests whose old form does not pass on the new code.
    OfRegressions,
    /// The failing tests again, to see whether they are steady.
    RepeatOfFailures,
    /// All tests again. A test may pass alone and fail in company, so only this run clears it.
    RepeatOfAll,
    /// Tests that passed in the whole suite, without the others, to see whether they need those.
    Alone,
    /// A run that is only for coverage.
    Coverage,
    /// With a file made to fail as it is loaded. The number is its place in `Submission::sources`.
    BrokenFile(usize),
    /// With a mutant, by its place in `Trials::mutants`, against the tests nearest to it.
    Mutant(usize),
    /// With a mutant that those did not catch, against all the tests that reach it.
    WiderMutant(usize),
    /// With the calls of the changed functions watched.
    Calls,
    /// The same again, to see which results differ from run to run.
    RepeatOfCalls,
}

impl RunKind {
    /// Whether the run counts against the time that proof may take.
    pub fn is_for_proof(self) -> bool {
        matches!(
            self,
            Self::Mutant(_) | Self::WiderMutant(_) | Self::Calls | Self::RepeatOfCalls
        )
    }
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
    pub fn new(check: usize, scenario: Scenario, kind: RunKind) -> Self {
        Self {
            check,
            scenario,
            kind,
        }
    }
}

/// A run that the plan asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub id: RunId,
    pub selection: Selection,
    /// The files to write over the scenario's, each as a path and its text.
    pub edits: Vec<(String, String)>,
    /// The lines whose coverage is wanted.
    pub watched: LinesByFile,
    /// A time after which the code is taken to be in a loop.
    pub limit: Option<Duration>,
}

impl Step {
    pub fn new(id: RunId, selection: Selection) -> Self {
        Self {
            id,
            selection,
            edits: Vec::new(),
            watched: LinesByFile::new(),
            limit: None,
        }
    }
}

/// A run that has been made.
pub struct ObservedRun {
    pub run: Rc<CheckRun>,
    /// The tests that it was asked for.
    pub selection: Selection,
}

/// The tests that differ for a change from the code on which the test map was made.
pub struct AffectedTests {
    pub selection: Selection,
    /// Whether the rest of the suite is too slow for the one who asks.
    pub are_enough: bool,
}

/// Whether a claimed command passed on each side of the change.
#[derive(Clone, Copy)]
pub struct CommandTrial {
    pub passed_before: bool,
    pub passes: bool,
    /// Whether it passes with every changed file broken, so that it cannot be running any of them.
    pub passes_when_broken: bool,
}

/// All that has been seen. A run that is absent was not tried.
#[derive(Default)]
pub struct Observations {
    runs: HashMap<RunId, ObservedRun>,
    /// The tests to run first, for each check that has a test map.
    pub affected: HashMap<usize, AffectedTests>,
    /// The source files for which the tests may be running an old build of the user's.
    pub stale_builds: BTreeSet<String>,
    pub undeclared_imports: Vec<UndeclaredImport>,
    /// How each command that is said to show a criterion has fared.
    pub commands: BTreeMap<String, CommandTrial>,
}

impl Observations {
    pub fn add(&mut self, step: Step, run: Rc<CheckRun>) {
        let selection = step.selection;
        self.runs.insert(step.id, ObservedRun { run, selection });
    }

    pub fn get(&self, id: RunId) -> Option<&ObservedRun> {
        self.runs.get(&id)
    }

    pub fn run(&self, check: usize, scenario: Scenario, kind: RunKind) -> Option<&CheckRun> {
        let observed = self.get(RunId::new(check, scenario, kind))?;
        Some(&observed.run)
    }

    /// The files, packages and binaries in which any run has found a test.
    pub fn groups(&self) -> BTreeSet<&str> {
        let runs = self.runs.values();
        runs.flat_map(|observed| observed.run.report.tests.groups())
            .collect()
    }

    /// The time that has gone into the runs of some kinds.
    pub fn seconds(&self, is_counted: impl Fn(RunKind) -> bool) -> f64 {
        let counted = self.runs.iter().filter(|(id, _)| is_counted(id.kind));
        counted.map(|(_, observed)| observed.run.seconds).sum()
    }
}
