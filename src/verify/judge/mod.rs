//! Says what the runs show. Pure.
//!
//! - [`comparison`] sets a check's runs side by side, and leaves flaky tests out.
//! - [`rules`] follows each test through those runs, and [`signs`] reads what no run can show.
//! - [`reach`] says which of the changed code the tests run.
//!
//! A false accusation costs more trust than a miss, so a weak sign is only a doubt.

mod comparison;
mod diff;
mod reach;
mod rules;
mod signs;
mod strictness;
#[cfg(test)]
mod tests;

pub use comparison::Comparison;
pub use diff::Diff;
pub use reach::{ReachInquiry, reach};

use super::Depth;
use super::observations::{Observations, Scenario};
use super::submission::Submission;
use crate::finding::RunFault;
use crate::lang;
use crate::record::{ByTest, Check, CheckResult, Outcome};
use crate::report::findings;
use crate::runner::TestId;
use crate::workdir::CheckRun;

/// The result of each check that has run on the change.
pub fn checks(submission: &Submission, seen: &Observations) -> Vec<CheckResult> {
    let mut results = Vec::new();
    for (index, required) in submission.checks.iter().enumerate() {
        if let Some(comparison) = Comparison::of(submission, seen, index) {
            results.push(compared_result(&comparison));
        } else if let Some(after) = seen.first(index, Scenario::Change) {
            // This is a linter that passes at the gate. A verdict asks only whether a result got
            // worse, and no record keeps it.
            results.push(plain_result(&required.check, after.outcome, after));
        }
    }
    results
}

fn plain_result(check: &Check, before: Outcome, after: &CheckRun) -> CheckResult {
    CheckResult {
        check: check.clone(),
        before,
        after: after.outcome,
        tests: after.counts,
        by_test: ByTest::default(),
        seconds: (after.seconds * 100.0).round() / 100.0,
        output: String::new(),
        obstacles: after.obstacles.clone(),
    }
}

fn compared_result(comparison: &Comparison) -> CheckResult {
    let submission = comparison.submission;
    let required = &submission.checks[comparison.check];
    let mut result = plain_result(&required.check, comparison.before.outcome, comparison.after);
    // The sandbox was not in the way of these very tests before, so it is not now.
    if result.before == Outcome::Passed && !submission.alters_tests() {
        result.obstacles.clear();
    }
    if submission.depth < Depth::Tests || !required.names_tests() {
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
        let found = rules::judge(&runs, submission.diff(), submission.old_test_files);
        by_test.proofs = names(&found.proofs);
        by_test.changed_behaviour = names(&found.changed_behaviour);
        by_test.removed = names(&found.removed);
        for accusation in &found.accusations {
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

fn names<'a>(tests: impl IntoIterator<Item = &'a TestId>) -> Vec<String> {
    tests.into_iter().map(TestId::to_string).collect()
}
