//! One run of a task, from its start to its evidence, as later evidence remembers it.

use serde::{Deserialize, Serialize};

use super::{CheckResult, Evidence, Outcome, Raise, Review, Round, StopReason, WriterComparison};

/// What is kept of one run. Each field means what it does in [`Evidence`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedRun {
    pub turn_id: u32,
    pub stop_reason: StopReason,
    pub edit: Vec<DiffStat>,
    pub verifier_result: Vec<CheckResult>,
    pub review: Option<Review>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub step_tokens: Vec<StepTokens>,
    pub rounds: Vec<Round>,
    pub cost: Cost,
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writer: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<WriterComparison>,
    pub base: Option<String>,
    pub commit: Option<String>,
    pub tree: String,
}

/// How many tokens of the prompt behind a step were read, and how many came from the cache. The
/// later calls of one reply have none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepTokens {
    pub read: usize,
    pub reused: usize,
}

/// How many lines a change adds to a file, and how many it removes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiffStat {
    pub path: String,
    pub added: usize,
    pub removed: usize,
}

impl Evidence {
    /// Lists the files that the review of this run, or of any before it, found sensitive.
    pub fn raised(&self) -> Vec<Raise> {
        let earlier = self.earlier.iter().filter_map(|run| run.review.as_ref());
        earlier
            .chain(&self.review)
            .flat_map(|review| review.sensitive.clone())
            .collect()
    }

    /// Whether it says anything about the code that `earlier` does not.
    pub fn adds_to(&self, earlier: &Self) -> bool {
        self.turn_id != earlier.turn_id
            || self.tree != earlier.tree
            || self.tier != earlier.tier
            || self.stop_reason != earlier.stop_reason
            || self.unfinished != earlier.unfinished
            || self.unreached != earlier.unreached
            || self.findings != earlier.findings
            || self.proof.criteria != earlier.proof.criteria
            || self.deep_review != earlier.deep_review
            || self.sandbox != earlier.sandbox
            || self.comparison != earlier.comparison
            || self.commit_marks != earlier.commit_marks
            || self.code_sent_to != earlier.code_sent_to
            || self.comparable_results() != earlier.comparable_results()
            || self.has_other_review_than(earlier)
    }

    /// Returns the checks' results without their times and output, which differ from run to run.
    fn comparable_results(&self) -> Vec<CheckResult> {
        let mut results = self.verifier_result.clone();
        for result in &mut results {
            result.seconds = 0.0;
            // How much of the base was run depends on what this machine had stored.
            if !result.before.is_failure() {
                result.before = Outcome::NotRun;
            }
            result.before_is_partial = false;
            result.output.clear();
        }
        results
    }

    /// Whether it has a review that comes to another conclusion than that of `earlier`.
    fn has_other_review_than(&self, earlier: &Self) -> bool {
        match (&self.review, &earlier.review) {
            (None, _) => false,
            (Some(_), None) => true,
            // A model words the same conclusion differently each time, so its prose is left out.
            (Some(new), Some(old)) => {
                new.review_result != old.review_result
                    || new.unread != old.unread
                    || new.sensitive.len() != old.sensitive.len()
            }
        }
    }

    /// Lists all runs, oldest first and ending with this one. They leave the checks' output out.
    pub fn runs(&self) -> Vec<RecordedRun> {
        let mut verifier_result = self.verifier_result.clone();
        for result in &mut verifier_result {
            result.output.clear();
        }
        let mut runs = self.earlier.clone();
        runs.push(RecordedRun {
            turn_id: self.turn_id,
            stop_reason: self.stop_reason,
            edit: self.edit.clone(),
            verifier_result,
            review: self.review.clone(),
            steps: self.steps.clone(),
            step_tokens: self.step_tokens.clone(),
            rounds: self.rounds.clone(),
            cost: self.cost,
            model: self.model.clone(),
            writer: self.writer.clone(),
            comparison: self.comparison.clone(),
            base: self.base.clone(),
            commit: self.commit.clone(),
            tree: self.tree.clone(),
        });
        runs
    }
}

/// The tokens, time and rounds that a run took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cost {
    pub tokens_in: usize,
    pub tokens_out: usize,
    /// How many of `tokens_in` were cached, and not read again.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub tokens_cached: usize,
    pub model_seconds: f64,
    pub check_seconds: f64,
    pub rounds: u32,
}

/// Tells serde that a count need not be written.
fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Cost {
    /// Adds up the tokens that were read and written.
    pub fn tokens(self) -> usize {
        self.tokens_in.saturating_add(self.tokens_out)
    }

    /// Rounds the times to a tenth of a second.
    pub fn rounded(self) -> Self {
        Self {
            model_seconds: to_tenths(self.model_seconds),
            check_seconds: to_tenths(self.check_seconds),
            ..self
        }
    }
}

/// Anyone can write a record, so no figure in one may overflow a sum or make it meaningless.
impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        let mut total = Self::default();
        for cost in costs {
            total.tokens_in = total.tokens_in.saturating_add(cost.tokens_in);
            total.tokens_out = total.tokens_out.saturating_add(cost.tokens_out);
            total.tokens_cached = total.tokens_cached.saturating_add(cost.tokens_cached);
            total.model_seconds += plausible(cost.model_seconds);
            total.check_seconds += plausible(cost.check_seconds);
            total.rounds = total.rounds.saturating_add(cost.rounds);
        }
        total.rounded()
    }
}

/// Rounds a time to a tenth of a second.
fn to_tenths(seconds: f64) -> f64 {
    // An empty sum of floats is -0.0, which would be written with its sign.
    (seconds * 10.0).round().abs() / 10.0
}

/// Replaces a time that is negative, absurdly long or not a number with zero.
fn plausible(seconds: f64) -> f64 {
    if (0.0..1e12).contains(&seconds) {
        seconds
    } else {
        0.0
    }
}
