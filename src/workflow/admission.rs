//! Ranks candidates, and decides whether another round is worth its time. Pure.

use std::cmp::Reverse;

use super::conclusion::Attempt;
use crate::record::{Approach, CheckResult, Failure, Outcome, RetryDecision, ReviewResult};

/// An attempt, and how it came about.
pub struct Candidate {
    pub attempt: Attempt,
    /// Its place in its round, from 1.
    pub number: u32,
    pub approach: Option<Approach>,
    pub replies: Vec<String>,
    /// Slow checks that were not run, because a quick one had failed.
    pub skipped: usize,
    /// The failed checks that are not examples.
    pub failed_checks: usize,
    /// The worst failure that is the task's to mend, with the lines that explain one.
    pub failure: Option<(Failure, String)>,
    /// The invented test that it includes and passes.
    pub invented: Option<String>,
}

/// A failure that an edit can be asked to mend. A linter that was already red is not the task's.
pub fn is_mendable(result: &CheckResult) -> bool {
    result.has_failed() && (!result.was_already_failing() || result.check.name.is_about_the_task())
}

impl Candidate {
    /// What the checks say, the best least: the fewest failed, of the project's and the user's
    /// first, then the fewest newly broken, the most tests passed, and the mildest failure.
    pub fn standing(&self) -> impl Ord + use<> {
        let failed = || self.attempt.results.iter().filter(|result| result.has_failed());
        let failure = self.failure.as_ref().map(|(failure, _)| *failure);
        (
            failure == Some(Failure::Timeout),
            self.failed_checks + self.skipped,
            failed().count(),
            failed().filter(|result| result.before == Outcome::Passed).count(),
            Reverse(failed().filter_map(|result| Some(result.tests?.passed)).sum::<u64>()),
            failure,
        )
    }

    /// After the checks come what the tests reach, the review, an invented test and the smaller
    /// diff. Where each attempt `builds_on` the one before, the later takes the place of the smaller.
    pub fn beats(&self, other: Option<&Self>, builds_on: bool) -> bool {
        let rank = |c: &Self| {
            (c.standing(), c.attempt.reach.files.len(), c.attempt.review_result(), c.invented.is_none())
        };
        other.is_none_or(|other| match rank(self).cmp(&rank(other)) {
            std::cmp::Ordering::Equal => builds_on || self.attempt.size < other.attempt.size,
            order => order.is_lt(),
        })
    }

    /// What a further round should mend.
    pub fn problem(&self) -> Option<String> {
        let review = self.attempt.review.as_ref();
        let wish = review
            .filter(|review| review.review_result == ReviewResult::NeedsWork && review.recommend_continue);
        let wish =
            wish.map(|review| format!("The review says: {} Next step: {}", review.notes, review.next_step));
        self.failure.as_ref().map(|(_, lines)| lines.clone()).or(wish)
    }
}

/// `best` is the best so far; `None` if nothing usable has been written.
pub fn decide(best: Option<&Candidate>, made_progress: bool, rounds_left: u32) -> RetryDecision {
    match best {
        Some(best) if matches!(best.failure, Some((Failure::Environment, _))) => RetryDecision::Environment,
        Some(best) if best.attempt.review_result() == ReviewResult::OffIntent => RetryDecision::OffIntent,
        Some(best) if best.problem().is_none() => RetryDecision::Done,
        _ if rounds_left == 0 => RetryDecision::OutOfRounds,
        _ if !made_progress => RetryDecision::NoProgress,
        _ => RetryDecision::Retry,
    }
}
