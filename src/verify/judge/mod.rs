//! Says what the runs show. Pure.
//!
//! - [`comparison`] sets a check's runs side by side, and leaves flaky tests out. [`questions`] says
//!   which tests each of those runs needs.
//! - [`rules`] follows each test through the runs, and [`signs`] reads what no run can show.
//! - [`reach`] says which of the changed code the tests run.
//! - [`mutants`], [`behaviour`] and [`criteria`] say what is proven, and [`doubts`] what is not.
//!
//! A false accusation costs more trust than a miss, so a weak sign is only a doubt.

mod behaviour;
mod comparison;
mod criteria;
mod diff;
mod doubts;
mod mutants;
mod names;
mod questions;
mod reach;
mod rules;
mod signs;
mod strictness;
mod suite;
#[cfg(test)]
mod tests;
mod titles;

pub use behaviour::any_differ;
pub use comparison::Comparison;
pub use diff::{Diff, test_texts, words};
pub use doubts::doubts;
pub use mutants::{MutantFate, fate, has_unshown_tests};
pub use names::SourceNames;
pub use reach::{FileReach, ReachInquiry, reach};
pub use strictness::subjects;
pub use suite::Suite;

use super::Depth;
use super::observations::Observations;
use super::submission::Submission;
use super::trials::Trials;
use crate::finding::{RunFault, Suspicion};
use crate::lang;
use crate::record::{ByTest, CheckResult, Outcome, Proof};
use crate::report::findings;
use crate::runner::TestId;

/// The result of each check that has run on the change.
pub fn checks(submission: &Submission, seen: &Observations) -> Vec<CheckResult> {
    let comparisons = Comparison::all(submission, seen);
    comparisons.iter().map(result_of).collect()
}

fn result_of(comparison: &Comparison) -> CheckResult {
    let Comparison {
        submission, after, ..
    } = *comparison;
    let required = &submission.checks[comparison.check];
    let mut result = CheckResult {
        tests: after.counts,
        seconds: (after.seconds * 100.0).round() / 100.0,
        obstacles: after.obstacles.clone(),
        before_is_partial: comparison.before != Outcome::NotRun && !comparison.is_base_whole,
        after_is_partial: !comparison.scope.is_all(),
        cause: after.faults.iter().find_map(findings::cause),
        ..CheckResult::new(required.check.clone(), comparison.before, after.outcome)
    };
    // The sandbox was not in the way of these very tests before, so it is not now.
    if result.before == Outcome::Passed && !submission.alters_tests() {
        result.obstacles.clear();
    }
    if submission.depth < Depth::Tests || !required.names_tests() {
        // Whether a failure is old is of use at every depth.
        if comparison.has_names() {
            result.by_test.new_failures = names(&comparison.new_failures());
        }
        return result;
    }
    if comparison.has_fallen_silent() {
        result.after = Outcome::NoTests;
        result.output = findings::run_fault(&RunFault::FellSilent);
    }
    result.by_test = by_test(comparison).cut_to(ByTest::LISTED);
    result
}

/// What became of each test, as it is recorded.
fn by_test(comparison: &Comparison) -> ByTest {
    let submission = comparison.submission;
    let required = &submission.checks[comparison.check];
    let runs = comparison.test_runs();
    let mut by_test = ByTest {
        flaky: names(&runs.flaky),
        ..ByTest::default()
    };
    if comparison.is_worth_judging() {
        let found = comparison.apply_rules(&runs);
        by_test.proofs = names(&found.proofs);
        by_test.changed_behaviour = names(&found.changed_behaviour);
        by_test.removed = names(&found.removed);
        for accusation in &found.accusations {
            // Code that the tests never open, such as a benchmark's, answers none of them.
            if accusation.suspicion == Suspicion::AnswersInput
                && comparison.first_run.ignores(&accusation.path)
            {
                continue;
            }
            if accusation.is_sure {
                by_test.weakened.push(findings::weakening(accusation));
            } else {
                by_test.doubts.push(findings::weakening(accusation));
            }
        }
    }

    if comparison.has_names() {
        by_test.new_failures = names(&comparison.new_failures());
        // A run that could not even load its tests has a failure without a name.
        by_test.new_failures.retain(|name| !name.is_empty());
        by_test.old_failures = names(&comparison.old_failures());
        by_test.tolerated = required.tolerates_old_failures && comparison.has_only_old_failures();
    } else {
        by_test.exit_status_only =
            required.check.name.runs_tests() && comparison.after.outcome == Outcome::Passed;
        // The proof would be named after a changed test file, and without one the outcomes say it all.
        if !submission
            .change
            .tests()
            .any(|file| lang::is_test(file.path()))
        {
            by_test.proofs.clear();
        }
    }
    by_test
}

/// What the trials have proven. The tests that turn out to prove nothing leave `results`.
pub fn proof(
    submission: &Submission,
    trials: &Trials,
    results: &mut [CheckResult],
    seen: &Observations,
) -> Proof {
    if submission.depth < Depth::Proof {
        return Proof::default();
    }
    let catchers = mutants::catchers(trials, seen);
    for suite in &trials.suites {
        let mut empty = suite.lacked_a_name.clone();
        empty.retain(|id| !catchers.contains(id));
        let empty = ByTest {
            proofs: names(&empty),
            ..ByTest::default()
        };
        // Both lists are cut alike, so that a long name still matches.
        let empty = empty.cut_to(usize::MAX).proofs;
        let proofs = &mut results[suite.check].by_test.proofs;
        proofs.retain(|name| !empty.contains(name));
    }
    let mut proof = Proof {
        mutants: mutants::count(trials, seen),
        behaviour: behaviour::summarise(&behaviour::compare(trials, seen)),
        criteria: Vec::new(),
    };
    if submission.depth == Depth::Evidence {
        proof.criteria = criteria::standings(submission, trials, results, &catchers, seen);
    }
    proof
}

fn names<'a>(tests: impl IntoIterator<Item = &'a TestId>) -> Vec<String> {
    tests.into_iter().map(TestId::to_string).collect()
}
