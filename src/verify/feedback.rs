//! The quick questions that a writer asks while it works, and the failures that it is shown.

use super::affected::groups_by_file;
use super::change::ClassifiedChange;
use super::judge::test_texts;
use super::{Depth, Order, Request, test_commands, verify};
use crate::error::Result;
use crate::git::Oid;
use crate::lang::Role;
use crate::record::{Check, CheckResult, Failure, Intent, Outcome};
use crate::runner::{RunOptions, Selection, TestFilter};
use crate::workdir::{Job, RunMode, Workdir};
use crate::{runner, text};

/// A check that fails, as a writer may be told of it.
#[derive(Clone)]
pub struct FailingCheck {
    pub check: Check,
    pub kind: Failure,
    pub outcome: Outcome,
    /// What it printed, from a run that could not read the user's files.
    pub output: String,
    pub failed_before: bool,
}

impl FailingCheck {
    /// The one that is furthest from working code, and the first of several such.
    pub fn worst(all: &[Self]) -> Option<&Self> {
        // Among equals `max_by_key` takes the last, so the list is reversed to get the first.
        all.iter().rev().max_by_key(|failing| failing.kind)
    }

    /// Says what fails. An example is named by its words, and any other check by its command, with
    /// what `shorten` picks from its output.
    pub fn describe(&self, intent: &Intent, shorten: impl Fn(&str) -> String) -> String {
        let example = intent.example(&self.check);
        let lines = if self.outcome == Outcome::TimedOut {
            "it does not finish".into()
        } else if example.is_some() {
            runner::useful_lines(&self.output).replace("AssertionError: it ", "it ")
        } else {
            shorten(&self.output)
        };
        if let Some(example) = example {
            return format!("{}, but:\n{lines}", example.text);
        }
        let since = if self.failed_before {
            ", as it did before the task"
        } else {
            ""
        };
        format!(
            "`{}` fails{since}:\n{lines}",
            text::one_line(&self.check.command)
        )
    }
}

/// Those of `checks` that fail on `tree`, linters aside. Examples come first, since their failure
/// says the most in the fewest words.
pub fn failing_checks(
    workdir: &mut Workdir,
    tree: Oid,
    intent: &Intent,
    checks: &[Check],
) -> Result<Vec<FailingCheck>> {
    let mut checks = checks.to_vec();
    checks.retain(|check| check.name.is_about_the_task());
    checks.sort_by_key(|check| intent.example(check).is_none());
    let request = Request {
        intent: Some(intent),
        order: Order::AffectedFirst,
        ..Request::new(workdir, tree, &checks, Depth::Failures)
    };
    Ok(verify(workdir, &request)?.failing)
}

/// How one check ends on the base and on `tree`.
pub fn outcomes(
    workdir: &mut Workdir,
    tree: Oid,
    intent: Option<&Intent>,
    check: &Check,
) -> Result<CheckResult> {
    let request = Request {
        intent,
        ..Request::new(workdir, tree, std::slice::from_ref(check), Depth::Outcomes)
    };
    Ok(verify(workdir, &request)?.results.remove(0))
}

/// How one check ends on `tree`, with an excerpt if it does not pass.
pub fn explained(workdir: &mut Workdir, tree: Oid, check: &Check) -> Result<CheckResult> {
    let request = Request::new(workdir, tree, std::slice::from_ref(check), Depth::Failures);
    Ok(verify(workdir, &request)?.results.remove(0))
}

/// Whether `tree` mends all of `failing`. It stops at the first that it does not.
pub fn mends(
    workdir: &mut Workdir,
    tree: Oid,
    intent: &Intent,
    failing: &[FailingCheck],
) -> Result<bool> {
    for failure in failing {
        if outcomes(workdir, tree, Some(intent), &failure.check)?.after != Outcome::Passed {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether a test of this check fails once the change to `tree` is taken back, all but its tests.
pub fn tests_need_change(workdir: &mut Workdir, tree: Oid, test: &Check) -> Result<bool> {
    let repo = workdir.repo();
    let change = ClassifiedChange::of(repo, workdir.base(), tree, &test_commands(workdir))?;
    let mut selection = Selection::none();
    for file in change.tests() {
        let map = workdir.test_map(&test.command);
        if file.role == Role::Test
            && !test_texts(file.path(), &file.after).is_empty()
            && map.is_some_and(|map| groups_by_file(&map, file.path()))
        {
            selection.add(TestFilter::group(file.path()));
        } else {
            selection = Selection::All;
        }
    }
    if selection.is_empty() {
        return Ok(false);
    }
    let mode = RunMode::Tests(RunOptions {
        selection,
        ..RunOptions::default()
    });
    let old_code = change.with_old_code(repo, tree)?;
    let job = Job::new(
        test,
        old_code,
        mode,
        "Running the new tests on the old code",
    );
    Ok(workdir.run(&job)?.outcome.is_failure())
}
