//! A tree that a writer proposed, and what is known about it.

use std::cmp::Reverse;

use super::assessment::Assessment;
use crate::record::{CheckResult, Failure, Intent, Outcome, Review, ReviewResult};
use crate::writer::{self, Draft, Problem};

/// A draft, with what the checks and the review have made of it.
pub struct Attempt {
    pub draft: Draft,
    pub assessment: Assessment,
    /// Whether no earlier attempt has its code, and the tip has it at most as work under way.
    pub is_new: bool,
    /// Whether its writer could still be asked to prove more of it. That is asked once in a run.
    pub may_be_asked_for_proof: bool,
    /// Whether nothing else is wrong with it, and the next round is for that.
    pub is_asked_for_proof: bool,
    pub review: Option<Review>,
}

/// How good an attempt is. The least is the best, and an earlier field outweighs all later ones.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct AttemptRank {
    changes_nothing: bool,
    is_unchecked: bool,
    weakens_a_test: bool,
    has_timed_out: bool,
    /// The failed checks other than examples, of which one request can bring many.
    failed_without_examples: usize,
    failed: usize,
    /// The failed checks that passed before the change.
    newly_failed: usize,
    /// The tests that pass within the failed checks.
    passed_tests: Reverse<u64>,
    worst_failure: Option<Failure>,
    is_unfinished: bool,
    unreached_files: usize,
    review: ReviewResult,
}

impl Attempt {
    /// What the review concluded, if there was one.
    pub fn review_result(&self) -> Option<ReviewResult> {
        self.review.as_ref().map(|review| review.review_result)
    }

    /// The kind of the failure that is furthest from working code.
    pub fn worst_failure(&self) -> Option<Failure> {
        let failing = self.assessment.findings.failing.iter();
        failing.map(|failure| failure.kind).max()
    }

    fn weakens_a_test(&self) -> bool {
        let results = &self.assessment.findings.results;
        results.iter().any(CheckResult::is_weakened)
    }

    /// Whether a review could matter. It cannot for code that is not done, or that fails anyway.
    pub fn is_worth_a_review(&self) -> bool {
        self.is_new
            && self.draft.ending.is_done()
            && self.assessment.findings.failing.is_empty()
            && !self.weakens_a_test()
    }

    /// What a further round should repair.
    pub fn problem(&self) -> Option<Problem<'_>> {
        let findings = &self.assessment.findings;
        if !findings.failing.is_empty() {
            return Some(Problem::Checks(&findings.failing));
        }
        if self.weakens_a_test() {
            return Some(Problem::Weakened(&findings.results));
        }
        if let Some(review) = &self.review
            && review.review_result == ReviewResult::NeedsWork
            && review.recommend_continue
        {
            return Some(Problem::Review(review));
        }
        self.is_asked_for_proof
            .then_some(Problem::Unproven(findings))
    }

    /// Whether a further round could show more of a change that is otherwise in order.
    pub fn lacks_proof(&self) -> bool {
        self.may_be_asked_for_proof && !writer::open_questions(&self.assessment.findings).is_empty()
    }

    /// Places the attempt among the others of its run.
    pub fn rank(&self, intent: &Intent) -> AttemptRank {
        let findings = &self.assessment.findings;
        let mut failed: Vec<_> = findings.results.iter().collect();
        failed.retain(|result| result.has_failed());
        let counts = failed.iter().filter_map(|result| result.tests);
        AttemptRank {
            changes_nothing: self.assessment.changes.is_empty(),
            is_unchecked: !self.assessment.has_findings(),
            weakens_a_test: self.weakens_a_test(),
            has_timed_out: failed
                .iter()
                .any(|result| result.after == Outcome::TimedOut),
            failed_without_examples: failed
                .iter()
                .filter(|result| intent.example(&result.check).is_none())
                .count(),
            failed: failed.len(),
            newly_failed: failed
                .iter()
                .filter(|result| result.before == Outcome::Passed)
                .count(),
            passed_tests: Reverse(counts.map(|counts| counts.passed).sum()),
            worst_failure: self.worst_failure(),
            is_unfinished: !self.draft.ending.is_done(),
            unreached_files: findings.reach.files.len(),
            review: self.review_result().unwrap_or(ReviewResult::OnCourse),
        }
    }
}
