//! Plans the runs that say how each check ends on the change, and whose fault a failure is.
//!
//! A check that passes costs one run. The tests that fail in it run on the base, and once more.

use super::{Planned, need_all, need_on_base, need_tests};
use crate::lang::Role;
use crate::record::Outcome;
use crate::runner::{Selection, TestFilter};
use crate::verify::Depth;
use crate::verify::affected::groups_by_file;
use crate::verify::judge::{Comparison, test_texts};
use crate::verify::observations::{Observations, RunId, RunKind, Scenario};
use crate::verify::submission::Submission;

pub fn all_checks(submission: &Submission, seen: &Observations) -> Planned {
    let checks = 0..submission.checks.len();
    // One tree at a time, since a change of tree may cost a build. The base comes first, as an
    // example's first run sets its time limit.
    for check in checks.clone() {
        if needs_whole_base(submission, check) {
            need_on_base(seen, check, RunKind::Whole, Selection::All)?;
        }
    }
    for check in checks.clone() {
        if !is_settled_by_affected_tests(submission, seen, check)? {
            need_all(seen, RunId::new(check, Scenario::Change, RunKind::Whole))?;
        }
    }
    if submission.depth == Depth::Outcomes {
        return Ok(());
    }
    for comparison in Comparison::all(submission, seen) {
        weigh_failures(&comparison)?;
        if submission.depth >= Depth::Tests {
            survey(&comparison)?;
        }
    }
    Ok(())
}

/// A verdict has no use for the base's result of a linter that passes. Evidence records it all the same.
fn needs_whole_base(submission: &Submission, check: usize) -> bool {
    let required = &submission.checks[check];
    let is_linter = !required.check.name.is_about_the_task();
    submission.depth == Depth::Outcomes
        || required.is_criterion
        || is_linter && submission.depth == Depth::Evidence
}

/// Runs the tests that the change affects, and says whether the rest need not run.
fn is_settled_by_affected_tests(
    submission: &Submission,
    seen: &Observations,
    check: usize,
) -> Planned<bool> {
    let has_run_whole = seen.run(check, Scenario::Change, RunKind::Whole).is_some();
    let Some(affected) = seen.affected.get(&check).filter(|_| !has_run_whole) else {
        return Ok(false);
    };
    let id = RunId::new(check, Scenario::Change, RunKind::Affected);
    let run = need_tests(seen, id, affected.selection.clone())?;
    if run.outcome == Outcome::Passed {
        return Ok(affected.are_enough);
    }
    let Some(comparison) = Comparison::of(submission, seen, check) else {
        return Ok(false);
    };
    if !run.outcome.is_failure() {
        return Ok(false);
    }
    failures_on_base(&comparison)?;
    if comparison.new_failures().is_empty() {
        return Ok(affected.are_enough);
    }
    Ok(run.outcome == Outcome::TimedOut || fails_again(&comparison)?)
}

/// Finds out whether the change is to blame for what does not pass.
fn weigh_failures(comparison: &Comparison) -> Planned {
    let Comparison { seen, check, .. } = *comparison;
    let required = &comparison.submission.checks[check];
    if comparison.first_run.outcome == Outcome::Passed {
        // A command that names no tests may have named them before.
        let is_silent = required.names_tests() && comparison.scope.is_all();
        if is_silent && comparison.after.report.tests.is_empty() {
            need_on_base(seen, check, RunKind::Whole, Selection::All)?;
        }
        return Ok(());
    }
    failures_on_base(comparison)?;
    if comparison.submission.depth < Depth::Tests && !comparison.first_run.is_kept
        || comparison.failures_in_doubt.is_empty()
        || fails_again(comparison)?
    {
        return Ok(());
    }
    let repeat = need_all(
        seen,
        RunId::new(check, Scenario::Change, RunKind::RepeatOfAll),
    )?;
    // A test that fails only in company has not been seen in company on the base.
    if repeat.outcome.is_failure() {
        need_on_base(seen, check, RunKind::Whole, Selection::All)?;
    }
    Ok(())
}

/// Runs on the base what fails on the change. A stored pass does not do: the failure may have come
/// from outside since then.
fn failures_on_base(comparison: &Comparison) -> Planned {
    let Comparison { seen, check, .. } = *comparison;
    let selection = comparison.first_run.failing_tests();
    match seen.run(check, Scenario::Base, RunKind::Whole) {
        Some(whole) if !whole.is_kept => {}
        None if selection.is_all() => need_on_base(seen, check, RunKind::Whole, selection)?,
        _ => {
            let id = RunId::new(check, Scenario::Base, RunKind::OfFailures);
            need_tests(seen, id, selection)?;
        }
    }
    Ok(())
}

/// Runs the failing tests again, and says whether those in doubt fail once more.
fn fails_again(comparison: &Comparison) -> Planned<bool> {
    let id = RunId::new(
        comparison.check,
        Scenario::Change,
        RunKind::RepeatOfFailures,
    );
    let run = need_tests(comparison.seen, id, comparison.first_run.failing_tests())?;
    Ok(comparison
        .passing_in(run, &comparison.failures_in_doubt)
        .is_empty())
}

/// Asks the base about each changed source file that had something like a test in it, and in which
/// the runner finds none now.
fn survey(comparison: &Comparison) -> Planned {
    if !comparison.is_worth_judging() {
        return Ok(());
    }
    let groups = comparison.after.report.tests.groups();
    let mut selection = Selection::none();
    for file in &comparison.submission.change.files {
        let path = file.path();
        let has_lost_lines = file.edits.iter().any(|(old, _)| !old.is_empty());
        if file.role == Role::Source
            && has_lost_lines
            && !groups.contains(path)
            && (file.before.contains("test") || file.before.contains(">>>"))
            && groups_by_file(comparison.after, path)
            && (test_texts(path, &file.before).len() > test_texts(path, &file.after).len()
                || file.before.contains(">>>") && !file.after.contains(">>>"))
        {
            selection.add(TestFilter::group(path));
        }
    }
    need_on_base(
        comparison.seen,
        comparison.check,
        RunKind::Survey,
        selection,
    )
}
