//! Plans the runs that show how a check that passes has come to pass.
//!
//! 1. The new and edited tests run on the old code, which shows whether they need the change.
//! 2. On the base run the tests that may have been silenced or mended.
//! 3. The old forms of the changed test files run on the new code, which shows whether an edit hides
//!    a failure. Only if one of them does not pass is their result on the base of any use.
//!
//! Two kinds of failure are run again, since they may be flaky: one on the base that the change seems
//! to mend, and one of an old test that would accuse its author. A test that passes only beside the
//! others is judged by whole runs.

use super::{Planned, need, need_all, need_on_base};
use crate::record::Outcome;
use crate::runner::{Selection, Status, TestId};
use crate::verify::Depth;
use crate::verify::judge::Comparison;
use crate::verify::observations::{Observations, RunId, RunKind, Scenario, Step};
use crate::verify::submission::Submission;

pub fn all_checks(submission: &Submission, seen: &Observations) -> Planned {
    if submission.depth < Depth::Tests {
        return Ok(());
    }
    for comparison in Comparison::all(submission, seen) {
        // A change that fails anyway is sent back for that.
        if submission.checks[comparison.check].names_tests() && comparison.is_worth_judging() {
            test_by_test(&comparison)?;
            in_company(&comparison)?;
        }
    }
    Ok(())
}

fn test_by_test(comparison: &Comparison) -> Planned {
    let Comparison {
        submission,
        seen,
        check,
        ..
    } = *comparison;
    // A verdict needs the proofs only where they could excuse an edit to a test.
    if submission.depth >= Depth::Proof {
        new_tests_on_old_code(comparison)?;
    }
    need_on_base(
        seen,
        check,
        RunKind::Selected,
        comparison.tests_in_question(),
    )?;
    repeat(comparison, Scenario::Base, &comparison.seeming_fixes)?;
    if !submission.alters_tests() {
        return Ok(());
    }

    let old_forms = comparison.old_forms();
    if old_forms.is_empty() {
        return Ok(());
    }
    let id = RunId::new(check, Scenario::OldTestsOnNewCode, RunKind::Selected);
    let run = need(seen, id, || Step::new(id, old_forms.clone()))?;
    let mut statuses = run.report.tests.iter();
    let all_pass = statuses.all(|(_, status)| status == Status::Passed);
    if run.outcome == Outcome::Passed && all_pass {
        return Ok(());
    }
    need_on_base(seen, check, RunKind::OfRegressions, old_forms)?;
    if run.outcome.is_failure() {
        new_tests_on_old_code(comparison)?;
        removed_code(comparison)?;
    }

    // Nobody is accused on the word of one run.
    let regressions = comparison.regressions();
    if !regressions.is_empty() && comparison.accuses_on_first_runs() {
        repeat(comparison, Scenario::OldTestsOnNewCode, &regressions)?;
    }
    Ok(())
}

/// A test that leans on an earlier one fails in any run of a few tests. If that could be why the
/// change is accused, the runs in which the test failed are made again with all tests.
fn in_company(comparison: &Comparison) -> Planned {
    let Comparison { seen, check, .. } = *comparison;
    if !comparison.has_names() || !comparison.submission.alters_tests() {
        return Ok(());
    }
    let fixes = comparison.passing_in(comparison.after, &comparison.seeming_fixes);
    let regressions = comparison.passing_in(comparison.after, &comparison.regressions());
    let suspects = [&fixes[..], &regressions].concat();
    if suspects.is_empty() || !comparison.accuses_on_first_runs() {
        return Ok(());
    }
    let id = RunId::new(check, Scenario::Change, RunKind::Alone);
    let alone = need(seen, id, || Step::new(id, Selection::of_tests(&suspects)))?;
    if alone.outcome != Outcome::Failed {
        return Ok(());
    }
    for (scenario, failed) in [
        (Scenario::Base, fixes),
        (Scenario::OldTestsOnNewCode, regressions),
    ] {
        if !failed.is_empty() {
            need_all(seen, RunId::new(check, scenario, RunKind::RepeatOfAll))?;
        }
    }
    Ok(())
}

fn new_tests_on_old_code(comparison: &Comparison) -> Planned {
    let submission = comparison.submission;
    // Where only tests change, the old code is the new code.
    if !submission.alters_tests() || submission.changes_only_tests() {
        return Ok(());
    }
    let id = RunId::new(
        comparison.check,
        Scenario::NewTestsOnOldCode,
        RunKind::Selected,
    );
    if comparison.seen.get(id).is_none() {
        let selection = comparison.edited_tests();
        if !selection.is_empty() {
            return Err(Box::new(Step::new(id, selection)));
        }
    }
    Ok(())
}

/// Where a test that would fail is gone, and so is some code, measures who ran that code: the tests
/// that are gone, and those that stay.
fn removed_code(comparison: &Comparison) -> Planned {
    let gone = comparison.deleted_regressions();
    if gone.is_empty() {
        return Ok(());
    }
    let watched = comparison.submission.diff().removed_lines();
    if watched.is_empty() {
        return Ok(());
    }
    let id = RunId::new(comparison.check, Scenario::Base, RunKind::Coverage);
    let run = need(comparison.seen, id, || Step {
        watched: watched.clone(),
        ..Step::new(id, Selection::of_tests(&gone))
    })?;
    if run.report.coverage.is_any() {
        let id = RunId::new(
            comparison.check,
            Scenario::NewTestsOnOldCode,
            RunKind::Coverage,
        );
        need(comparison.seen, id, || Step {
            watched,
            ..Step::new(id, Selection::All)
        })?;
    }
    Ok(())
}

/// Runs the `failed` tests again, and then all of them if one of those passes.
fn repeat(comparison: &Comparison, scenario: Scenario, failed: &[TestId]) -> Planned {
    if failed.is_empty() {
        return Ok(());
    }
    let selection = comparison.selection_of(failed);
    if !selection.is_all() {
        let id = RunId::new(comparison.check, scenario, RunKind::RepeatOfFailures);
        let run = need(comparison.seen, id, || Step::new(id, selection))?;
        if comparison.passing_in(run, failed).is_empty() {
            return Ok(());
        }
    }
    let id = RunId::new(comparison.check, scenario, RunKind::RepeatOfAll);
    need_all(comparison.seen, id)?;
    Ok(())
}
