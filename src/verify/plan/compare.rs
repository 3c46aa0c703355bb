//! Plans the runs that compare each check before and after the change.
//!
//! Every check runs on the base and on the change. If the change edits a test and the suite passes,
//! two more runs follow, of the edited files alone where that is safe:
//!
//! 1. the old tests on the new code, which shows whether the edit hides a failure;
//! 2. the new tests on the old code, which shows whether the edited test needs the change.
//!
//! Three kinds of failure are run again, since they may be flaky: a new one while coverage is measured,
//! one on the base that the change seems to mend, and one of an old test that would accuse its author.

use std::collections::BTreeSet;

use super::{Planned, need, need_without};
use crate::lang;
use crate::record::Outcome;
use crate::runner::{Status, TestId};
use crate::verify::Depth;
use crate::verify::judge::Comparison;
use crate::verify::observations::{Observations, RunId, RunKind, Scenario};
use crate::verify::submission::Submission;

pub fn all_checks(submission: &Submission, seen: &Observations) -> Planned {
    let checks = checks_to_compare(submission, seen)?;
    // One tree at a time, since a change of tree may cost a build.
    for scenario in [Scenario::Base, Scenario::Change] {
        for &check in &checks {
            need(seen, RunId::first(check, scenario))?;
        }
    }
    if submission.depth < Depth::Tests {
        return Ok(());
    }
    for check in checks {
        if submission.checks[check].names_tests()
            && let Some(comparison) = Comparison::of(submission, seen, check)
        {
            test_by_test(&comparison)?;
        }
    }
    Ok(())
}

/// A verdict at the gate has no use for the base's result of a linter that passes on the change.
/// Evidence records it all the same.
fn checks_to_compare(submission: &Submission, seen: &Observations) -> Planned<Vec<usize>> {
    let is_at_gate = submission.depth.is_for_a_verdict();
    let mut checks = Vec::new();
    for (index, required) in submission.checks.iter().enumerate() {
        let is_settled = is_at_gate
            && !required.check.name.is_about_the_task()
            && need(seen, RunId::first(index, Scenario::Change))?.outcome == Outcome::Passed;
        if !is_settled {
            checks.push(index);
        }
    }
    Ok(checks)
}

fn test_by_test(comparison: &Comparison) -> Planned {
    repeat(
        comparison,
        Scenario::Change,
        &comparison.failures_while_watched,
    )?;
    repeat(comparison, Scenario::Base, &comparison.seeming_fixes)?;
    // A change that fails anyway is sent back for that, and unchanged tests have only one form.
    if !comparison.is_worth_judging() || !comparison.submission.alters_tests() {
        return Ok(());
    }
    old_tests_on_new_code(comparison)?;
    new_tests_on_old_code(comparison)?;

    // Nobody is accused on the word of one run.
    let regressions = comparison.regressions();
    if !regressions.is_empty() && comparison.accuses_on_first_runs() {
        repeat(comparison, Scenario::OldTestsOnNewCode, &regressions)?;
    }
    Ok(())
}

fn old_tests_on_new_code(comparison: &Comparison) -> Planned {
    if only_adds_tests(comparison) {
        return Ok(());
    }
    let id = RunId::first(comparison.check, Scenario::OldTestsOnNewCode);
    need_without(comparison.seen, id, || {
        let Some(mut wanted) = affected_files(comparison) else {
            return Vec::new();
        };
        // A test that went from failing to passing must be seen to pass in its old form too.
        let fixes = comparison.fixes();
        wanted.extend(fixes.iter().map(|id| id.group.as_str()));
        comparison.files_other_than(&wanted)
    })?;
    Ok(())
}

fn new_tests_on_old_code(comparison: &Comparison) -> Planned {
    // Where only tests change, the old code is the new code.
    if comparison.changes_only_tests() {
        return Ok(());
    }
    let id = RunId::first(comparison.check, Scenario::NewTestsOnOldCode);
    need_without(comparison.seen, id, || match affected_files(comparison) {
        Some(wanted) => comparison.files_other_than(&wanted),
        None => Vec::new(),
    })?;
    Ok(())
}

/// Whether the old tests are all there as they were, so that they have already run on the new code.
fn only_adds_tests(comparison: &Comparison) -> bool {
    let submission = comparison.submission;
    let mut files = submission.change.tests();
    if !comparison.has_names() {
        return files
            .all(|file| file.change.before.is_none() && !lang::supports_tests(file.path()));
    }
    // New tests could be what makes a failing one pass, by a patch that they leave behind.
    comparison.fixes().is_empty() && files.all(|file| submission.diff().only_adds_tests(file))
}

/// The changed test files, if the edits to them can affect no test in another file.
fn affected_files<'a>(comparison: &Comparison<'a, '_>) -> Option<BTreeSet<&'a str>> {
    let submission = comparison.submission;
    let before = comparison.before.report.tests.wholes();
    let after = comparison.after.report.tests.wholes();
    let mut files = BTreeSet::new();
    for file in submission.change.tests() {
        // A changed file without tests of its own is a helper, a fixture or a setting for others.
        let holds_tests = before
            .iter()
            .chain(after.iter())
            .any(|(id, _)| id.group == file.path());
        if !holds_tests || submission.diff().patches_globally(file) {
            return None;
        }
        files.insert(file.path());
    }
    let others_still_run = before.iter().all(|(id, status)| {
        files.contains(id.group.as_str())
            || status == Status::Skipped
            || after.get(id).is_some_and(|now| now != Status::Skipped)
    });
    others_still_run.then_some(files)
}

/// Runs the files of the `failed` tests again, and then all files if one of those tests passes.
fn repeat(comparison: &Comparison, scenario: Scenario, failed: &[TestId]) -> Planned {
    if failed.is_empty() {
        return Ok(());
    }
    let first = RunId::first(comparison.check, scenario);
    let files = failed.iter().map(|id| id.group.as_str()).collect();
    let left_out = comparison.files_other_than(&files);
    if !left_out.is_empty() {
        let id = first.with_kind(RunKind::RepeatOfFailures);
        let run = need_without(comparison.seen, id, || left_out)?;
        if comparison.passing_in(run, failed).is_empty() {
            return Ok(());
        }
    }
    need(comparison.seen, first.with_kind(RunKind::RepeatOfAll))?;
    Ok(())
}
