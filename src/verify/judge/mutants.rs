//! Says what became of each mutant.

use std::collections::BTreeSet;

use super::Suite;
use crate::finding::MutantEdit;
use crate::record::{MutantCounts, Outcome};
use crate::runner::{Status, TestId};
use crate::verify::observations::{Observations, Scenario};
use crate::verify::trials::{Aim, Trials};
use crate::workdir::CheckRun;

#[derive(Debug, PartialEq)]
pub enum MutantFate {
    /// These tests fail with it. There are none if the run crashed or looped, or names no tests.
    Caught(Vec<TestId>),
    /// All the tests that reach it pass.
    Survived,
    /// It could not be compiled or loaded, which says nothing about the tests.
    Invalid,
    /// Some test that reaches it has not run.
    Untried,
}

/// What the new tests have made of a mutant so far.
pub fn fate(trials: &Trials, index: usize, seen: &Observations) -> MutantFate {
    for stage in &trials.mutants[index].stages {
        let Some(run) = seen.run(stage.check, Scenario::Change, stage.kind(index)) else {
            return MutantFate::Untried;
        };
        let Some(suite) = trials.suite(stage.check) else {
            continue;
        };
        let passes = |id: &TestId| suite.tests.get(id) == Some(Status::Passed);
        match fate_in(run, suite, passes) {
            MutantFate::Survived => {}
            fate => return fate,
        }
    }
    MutantFate::Survived
}

/// What one run has made of a mutant. Only a test that `passes` without it can catch it.
fn fate_in(run: &CheckRun, suite: &Suite, passes: impl Fn(&TestId) -> bool) -> MutantFate {
    if !suite.has_names {
        return match run.outcome {
            Outcome::Passed => MutantFate::Survived,
            Outcome::TimedOut => MutantFate::Caught(Vec::new()),
            _ if run.failed_in_tests() => MutantFate::Caught(Vec::new()),
            _ => MutantFate::Invalid,
        };
    }
    let results = run.report.tests.wholes();
    let failed = results
        .iter()
        .filter(|(id, status)| *status == Status::Failed && passes(id));
    let catchers: Vec<_> = failed.map(|(id, _)| id.clone()).collect();
    let is_disturbed = run.outcome == Outcome::TimedOut || run.report.is_cut_off;
    // A failure under another name is that of a test whose title is computed, or of a file.
    let has_other_failure = results.failures().any(|id| suite.tests.get(id).is_none());
    if !catchers.is_empty() || is_disturbed && !results.is_empty() {
        MutantFate::Caught(catchers)
    } else if is_disturbed || has_other_failure || results.is_empty() {
        MutantFate::Invalid
    } else {
        MutantFate::Survived
    }
}

/// The old tests that catch a mutant which the new ones miss.
pub fn lost_catchers(trials: &Trials, index: usize, seen: &Observations) -> Vec<TestId> {
    let mut lost = Vec::new();
    for stage in &trials.mutants[index].old_stages {
        if let Some(run) = seen.run(stage.check, Scenario::OldTestsOnNewCode, stage.kind(index))
            && let Some(suite) = trials.suite(stage.check)
            && let MutantFate::Caught(catchers) =
                fate_in(run, suite, |id| suite.altered.contains(id))
        {
            lost.extend(if suite.has_names {
                catchers
            } else {
                suite.altered.clone()
            });
        }
    }
    lost
}

/// The tests that have caught wrong code. Noticing that an edit is taken back does not count, since
/// a missing name is enough for that.
pub fn catchers(trials: &Trials, seen: &Observations) -> BTreeSet<TestId> {
    let mut all = BTreeSet::new();
    for (index, mutant) in trials.mutants.iter().enumerate() {
        if mutant.edit != MutantEdit::TakenBack
            && mutant.aim != Aim::Tests
            && let MutantFate::Caught(tests) = fate(trials, index, seen)
        {
            all.extend(tests);
        }
    }
    all
}

/// Whether some test that may have failed on the old code only for a missing name has caught nothing.
pub fn has_unshown_tests(trials: &Trials, seen: &Observations) -> bool {
    let catchers = catchers(trials, seen);
    trials
        .suites
        .iter()
        .any(|suite| !suite.lacked_a_name.is_subset(&catchers))
}

/// How many mutants of the change were tried to the end, and how many of those were caught.
pub fn count(trials: &Trials, seen: &Observations) -> MutantCounts {
    let mut counts = MutantCounts::default();
    for (index, mutant) in trials.mutants.iter().enumerate() {
        if mutant.aim != Aim::Change {
            continue;
        }
        match fate(trials, index, seen) {
            MutantFate::Caught(_) => {
                counts.caught += 1;
                counts.tried += 1;
            }
            MutantFate::Survived => counts.tried += 1,
            MutantFate::Invalid | MutantFate::Untried => {}
        }
    }
    counts
}
