//! A tree that a writer proposed, and what is known about it.

use std::cmp::Reverse;

use super::assessment::Assessment;
use crate::record::{CheckResult, Failure, Intent, Outcome, Review, ReviewResult};
use crate::verify::Findings;
use crate::writer::{Draft, Ending, Problem};

pub struct Attempt {
    pub draft: Draft,
    pub assessment: Assessment,
    /// The checks have run to their end.
    pub is_checked: bool,
    /// No earlier attempt has its code, and the tip has it at most as work under way.
    pub is_new: bool,
    pub review: Option<Review>,
}

impl Attempt {
    pub fn gave_up(&self) -> Option<&str> {
        match &self.draft.ending {
            Ending::GaveUp(reason) => Some(reason),
            _ => None,
        }
    }

    pub fn review_result(&self) -> Option<ReviewResult> {
        self.review.as_ref().map(|review| review.review_result)
    }

    /// The kind of the failure that is furthest from working code.
    pub fn worst_failure(&self) -> Option<Failure> {
        let failing = self.assessment.findings.failing.iter();
        failing.map(|failure| failure.kind).max()
    }

    fn is_weakened(&self) -> bool {
        self.assessment
            .findings
            .results
            .iter()
            .any(CheckResult::is_weakened)
    }

    /// A review of code that is not done, or that fails anyway, would change nothing.
    pub fn is_worth_a_review(&self) -> bool {
        self.is_new
            && matches!(self.draft.ending, Ending::Done)
            && self.assessment.findings.failing.is_empty()
            && !self.is_weakened()
    }

    /// What a further round should mend.
    pub fn problem(&self) -> Option<Problem<'_>> {
        let asks_for_more = |review: &&Review| {
            review.review_result == ReviewResult::NeedsWork && review.recommend_continue
        };
        match self.assessment.findings.failing.as_slice() {
            [] if self.is_weakened() => Some(Problem::Weakened(&self.assessment.findings.results)),
            [] => self
                .review
                .as_ref()
                .filter(asks_for_more)
                .map(Problem::Review),
            failing => Some(Problem::Checks(failing)),
        }
    }

    /// The best is the least: it changes something, was checked and weakens no test; it has the fewest failed checks,
    /// examples aside and then in all, the fewest newly broken, the most tests passed and the mildest
    /// failure; it was finished; the tests reach it; and the review likes it.
    pub fn rank(&self, intent: &Intent) -> impl Ord + use<> {
        let Findings { results, reach, .. } = &self.assessment.findings;
        let changes = &self.assessment.changes;
        let failed = || results.iter().filter(|result| result.has_failed());
        let by_checks = (
            failed().any(|result| result.after == Outcome::TimedOut),
            failed()
                .filter(|result| intent.example(&result.check).is_none())
                .count(),
            failed().count(),
            failed()
                .filter(|result| result.before == Outcome::Passed)
                .count(),
            Reverse(
                failed()
                    .filter_map(|result| Some(result.tests?.passed))
                    .sum::<u64>(),
            ),
            self.worst_failure(),
        );
        let is_unfinished = !matches!(self.draft.ending, Ending::Done);
        let review = self.review_result().unwrap_or(ReviewResult::OnCourse);
        (
            changes.is_empty(),
            !self.is_checked,
            self.is_weakened(),
            by_checks,
            is_unfinished,
            reach.files.len(),
            review,
        )
    }
}
