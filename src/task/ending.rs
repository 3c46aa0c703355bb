//! Why a run stopped, and whether its work is done. Pure.

use crate::error::{Error, Kind};
use crate::record::{CheckResult, Criterion, Evidence, Intent, Review, ReviewResult, StopReason};
use crate::{text, writer};

const CUT_SHORT: &str = "the run stopped while the code was being written";

/// How the writing went.
pub enum Writing<'a> {
    /// The writer said that the committed code is done.
    Finished,
    GaveUp(&'a str),
    /// The committed code is work that was under way.
    CutShort,
    /// No new code came of this run. The code may be marked as work that was under way.
    Idle {
        is_under_way: bool,
    },
}

/// Only a review that finds the change on course lifts an earlier one that held it back.
pub fn standing_review(new: Option<Review>, earlier: Option<&Evidence>) -> Option<Review> {
    let result = new.as_ref().map(|review| review.review_result);
    let stands = |old: &Review| match old.review_result {
        ReviewResult::OffIntent => matches!(result, None | Some(ReviewResult::NeedsWork)),
        ReviewResult::NeedsWork => {
            result.is_none() && earlier.is_some_and(|earlier| earlier.unfinished.is_some())
        }
        ReviewResult::OnCourse => false,
    };
    earlier
        .and_then(|earlier| earlier.review.clone())
        .filter(stands)
        .or(new)
}

/// Why the work that `evidence` is about is not done, whatever its checks say.
pub fn unfinished(
    intent: &Intent,
    evidence: &Evidence,
    earlier: Option<&Evidence>,
    writing: &Writing,
    is_revision_unwritten: bool,
) -> Option<String> {
    let review = |result| {
        evidence
            .review
            .as_ref()
            .filter(|review| review.review_result == result)
    };
    let is_proven = |criterion: &Criterion| {
        let proves = |result: &CheckResult| {
            result.is_proof() || criterion.origin.is_some() && !result.has_failed()
        };
        evidence
            .verifier_result
            .iter()
            .any(|result| Some(&result.check.command) == criterion.check.as_ref() && proves(result))
    };
    let wish =
        review(ReviewResult::NeedsWork).filter(|_| !intent.success_criteria.iter().all(is_proven));
    let mut untouched = writer::named_files(intent);
    untouched.retain(|path| !evidence.changed_files.contains(path));
    let was_unfinished = earlier.is_some_and(|earlier| earlier.unfinished.is_some());
    match writing {
        Writing::GaveUp(reason) => Some(reason.to_string()),
        Writing::CutShort => Some(CUT_SHORT.into()),
        // A review that likes the change does not stand in for an edit that is still missing.
        Writing::Idle { .. } if was_unfinished && !untouched.is_empty() => {
            Some(writer::untouched_reason(&untouched))
        }
        _ if review(ReviewResult::OnCourse).is_some() => None,
        _ if is_revision_unwritten => Some("the revision was never written".into()),
        _ if wish.is_some() => {
            wish.map(|review| format!("the review asks for more: {}", review.notes))
        }
        Writing::Finished => None,
        Writing::Idle { is_under_way } => earlier
            .and_then(|earlier| earlier.unfinished.clone())
            .or(is_under_way.then(|| CUT_SHORT.into())),
    }
}

/// `evidence` has the stop reason that its checks alone give.
pub fn stop_reason(
    intent: &Intent,
    evidence: &Evidence,
    writing: &Writing,
    error: Option<&Error>,
) -> StopReason {
    let is_off_intent = evidence
        .review
        .as_ref()
        .is_some_and(|review| review.review_result == ReviewResult::OffIntent);
    match (error, evidence.stop_reason) {
        (Some(error), _) => early_reason(error),
        _ if intent.open_question().is_some() => StopReason::NeedsAnswer,
        _ if matches!(writing, Writing::GaveUp(_)) => StopReason::Unfinished,
        (_, by_checks @ (StopReason::NoChange | StopReason::ChecksFailed)) => by_checks,
        _ if is_off_intent => StopReason::OffIntent,
        _ if evidence.unfinished.is_some() => StopReason::Unfinished,
        (_, by_checks) => by_checks,
    }
}

pub fn early_reason(error: &Error) -> StopReason {
    match error.kind {
        Kind::Interrupted => StopReason::Interrupted,
        Kind::Budget => StopReason::Budget,
        Kind::Input | Kind::Failure | Kind::Setup => StopReason::Error,
    }
}

pub fn remark(error: &Error) -> String {
    format!(
        "the run stopped early: {}",
        // Any further lines are a command's output, such as a commit hook's, which may be private.
        text::shorten(
            error
                .message
                .lines()
                .next()
                .unwrap_or_default()
                .trim_end_matches(':'),
            300
        )
    )
}
