//! Plans the runs that show whether passing checks say anything about the change.
//!
//! Tests can pass on another copy of the code, or never touch it. The whole run mostly tells: it has
//! line coverage, or it never opened the file. Elsewhere a file is made to fail as it is loaded, and a
//! test has to notice.

use super::{Planned, need, need_all};
use crate::lang;
use crate::record::{CheckResult, Outcome};
use crate::runner::Selection;
use crate::verify::Depth;
use crate::verify::judge::{Comparison, FileReach, ReachInquiry};
use crate::verify::observations::{Observations, RunId, RunKind, Scenario, Step};
use crate::verify::submission::Submission;

/// Breaking files on purpose may take this long, and as long as this many runs of the suite.
const BREAKING_SECONDS: f64 = 60.0;
const BREAKING_RUNS: f64 = 3.0;

pub fn all_sources(
    submission: &Submission,
    results: &[CheckResult],
    seen: &Observations,
) -> Planned {
    linters_with_old_settings(submission, results, seen)?;
    let Some(inquiry) = ReachInquiry::of(submission, results, seen) else {
        return Ok(());
    };
    for suite in &inquiry.suites {
        measure_coverage(&inquiry, suite)?;
    }
    let suites = seen.seconds(|kind| kind == RunKind::Whole);
    let spent = seen.seconds(|kind| matches!(kind, RunKind::BrokenFile(_)));
    if spent >= BREAKING_SECONDS + BREAKING_RUNS * suites {
        return Ok(());
    }
    for (index, source) in submission.sources.iter().enumerate() {
        if inquiry.reach_without_breaking(source).is_none() {
            break_file(&inquiry, index, Scenario::Change)?;
        }
        if inquiry.reach_of(index) == FileReach::Unreached && inquiry.may_have_lost_reach(source) {
            break_file(&inquiry, index, Scenario::Base)?;
        }
    }
    Ok(())
}

fn linters_with_old_settings(
    submission: &Submission,
    results: &[CheckResult],
    seen: &Observations,
) -> Planned {
    if submission.depth < Depth::Reach {
        return Ok(());
    }
    for (check, result) in results.iter().enumerate() {
        if let Some(run) = seen.run(check, Scenario::Change, RunKind::Whole)
            && !result.check.name.is_about_the_task()
            && result.after == Outcome::Passed
            && submission
                .change
                .settings()
                .any(|file| !run.ignores(file.path()))
        {
            need_all(
                seen,
                RunId::new(check, Scenario::OldSettings, RunKind::Whole),
            )?;
        }
    }
    Ok(())
}

/// Some runners measure coverage only in a run of its own. And a whole run that was made for another
/// base has watched other lines.
fn measure_coverage(inquiry: &ReachInquiry, suite: &Comparison) -> Planned {
    let submission = inquiry.submission;
    let report = &suite.after.report;
    let mut selection = Selection::none();
    for source in &submission.sources {
        let path = source.path();
        let Some(lines) = submission.changed_lines.get(path) else {
            continue;
        };
        let watched = suite.after.watched.get(path);
        let was_watched =
            watched.is_some_and(|watched| lines.iter().all(|line| watched.contains(line)));
        let is_unmeasured = report.is_measurable && report.coverage.lines(path).is_none();
        if (is_unmeasured || !was_watched) && !suite.after.ignores(path) {
            selection.merge(suite.tests_running(source));
        }
    }
    if !selection.is_empty() {
        let id = RunId::new(suite.check, Scenario::Change, RunKind::Coverage);
        need(inquiry.seen, id, || Step {
            watched: submission.changed_lines.clone(),
            ..Step::new(id, suite.within_scope(selection))
        })?;
    }
    Ok(())
}

/// Makes one version of a source file fail as it is loaded, and runs checks until one notices.
fn break_file(inquiry: &ReachInquiry, index: usize, scenario: Scenario) -> Planned {
    let source = inquiry.submission.sources[index];
    let path = source.path();
    let is_old = scenario == Scenario::Base;
    for suite in &inquiry.suites {
        if !is_old && suite.after.ignores(path) {
            continue;
        }
        let id = RunId::new(suite.check, scenario, RunKind::BrokenFile(index));
        let run = need(inquiry.seen, id, || {
            let text = if is_old {
                &source.before
            } else {
                &source.after
            };
            Step {
                edits: vec![(path.into(), lang::unloadable(path, text))],
                ..Step::new(id, suite.scope.clone())
            }
        })?;
        if suite.notices(run) {
            break;
        }
    }
    Ok(())
}
