//! Plans the runs that show whether passing tests say anything about the change.
//!
//! Tests can pass on another copy of the code, or never touch it. Line coverage tells where it can be
//! had. Elsewhere a file is spoilt on purpose, and a test has to notice.

use super::{Planned, need};
use crate::record::CheckResult;
use crate::verify::Depth;
use crate::verify::judge::ReachInquiry;
use crate::verify::observations::{Observations, RunId, RunKind, Scenario};
use crate::verify::submission::{MAX_BROKEN_FUNCTIONS, Submission};

pub fn all_sources(
    submission: &Submission,
    results: &[CheckResult],
    seen: &Observations,
) -> Planned {
    let Some(inquiry) = ReachInquiry::of(submission, results, seen) else {
        return Ok(());
    };
    measure_coverage(&inquiry)?;
    if seen.sabotage_seconds() >= submission.time_for_breaking.as_secs_f64() {
        return Ok(());
    }
    let mut functions_left = match submission.depth {
        // Each broken function costs a run of the tests, and a verdict asks only about whole files.
        Depth::Functions => MAX_BROKEN_FUNCTIONS,
        _ => 0,
    };
    for (index, source) in inquiry.edited_sources() {
        if inquiry.is_seen_to_run(source.path()) {
            continue;
        }
        let breakages = source.breakages();
        let mut is_reached = false;
        for &function in breakages.breakable.iter().take(functions_left) {
            functions_left -= 1;
            let scenario = Scenario::BrokenFunction {
                source: index,
                function,
            };
            is_reached |= is_noticed(&inquiry, scenario, &inquiry.tests)?;
        }
        if !is_reached && breakages.can_break_file {
            let scenario = Scenario::BrokenFile { source: index };
            is_reached = is_noticed(&inquiry, scenario, &inquiry.tests)?;
        }
        // A file of data cannot be broken, but a fix may stop working without it.
        if !is_reached {
            is_noticed(
                &inquiry,
                Scenario::TakenBack { source: index },
                &inquiry.fixes,
            )?;
        }
    }
    Ok(())
}

/// Some runners measure coverage only in a run of its own, which is made if a file is still unseen.
fn measure_coverage(inquiry: &ReachInquiry) -> Planned {
    let submission = inquiry.submission;
    // A proof shows that the file is reached, and only evidence goes on to ask for its lines.
    if inquiry.is_proven && submission.depth < Depth::Functions {
        return Ok(());
    }
    let has_unseen_file = inquiry.edited_sources().any(|(_, source)| {
        submission.changed_lines.contains_key(source.path())
            && !inquiry.coverage.reaches(source.path())
    });
    if !has_unseen_file {
        return Ok(());
    }
    for &check in &inquiry.tests {
        let first = RunId::first(check, Scenario::Change);
        if need(inquiry.seen, first)?.report.is_measurable {
            need(inquiry.seen, first.with_kind(RunKind::Coverage))?;
        }
    }
    Ok(())
}

/// Runs `checks` on the spoilt code, until one notices.
fn is_noticed(inquiry: &ReachInquiry, scenario: Scenario, checks: &[usize]) -> Planned<bool> {
    for &check in checks {
        let run = need(inquiry.seen, RunId::first(check, scenario))?;
        if inquiry.notices(check, run) {
            return Ok(true);
        }
    }
    Ok(false)
}
