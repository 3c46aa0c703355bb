//! One run of a task, from its start to its evidence, as later evidence remembers it.

use serde::{Deserialize, Serialize};

use super::{CheckResult, Evidence, Raise, Review, Round, StopReason};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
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
    pub base: Option<String>,
    pub commit: Option<String>,
    pub tree: String,
}

/// Of the prompt behind a step. The later calls of one reply have none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepTokens {
    pub read: usize,
    pub reused: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiffStat {
    pub path: String,
    pub added: usize,
    pub removed: usize,
}

impl Evidence {
    /// By the review of this run, or of any before it.
    pub fn raised(&self) -> Vec<Raise> {
        let reviews = self
            .earlier
            .iter()
            .map(|run| &run.review)
            .chain([&self.review])
            .flatten();
        reviews
            .flat_map(|review| review.sensitive.clone())
            .collect()
    }

    /// Whether it says anything about the code that `earlier` does not.
    pub fn adds_to(&self, earlier: &Self) -> bool {
        let said = |evidence: &Self| {
            let bare = |result: &CheckResult| CheckResult {
                seconds: 0.0,
                output: String::new(),
                ..result.clone()
            };
            let results: Vec<_> = evidence.verifier_result.iter().map(bare).collect();
            let Self {
                turn_id,
                tree,
                tier,
                stop_reason,
                unfinished,
                unreached,
                deep_review,
                sandbox,
                commit_marks,
                ..
            } = evidence.clone();
            (
                results,
                turn_id,
                tree,
                tier,
                stop_reason,
                unfinished,
                unreached,
                deep_review,
                sandbox,
                commit_marks,
            )
        };
        let opinion = |review: &Review| {
            (
                review.review_result,
                review.unread.clone(),
                review.sensitive.len(),
            )
        };
        said(self) != said(earlier)
            || self.code_sent_to != earlier.code_sent_to
            || self.review.is_some()
                && self.review.as_ref().map(opinion) != earlier.review.as_ref().map(opinion)
    }

    /// Oldest first, ending with its own. They leave the checks' output out.
    pub fn runs(&self) -> Vec<Run> {
        let brief = |result: &CheckResult| CheckResult {
            output: String::new(),
            ..result.clone()
        };
        let own = Run {
            turn_id: self.turn_id,
            stop_reason: self.stop_reason,
            edit: self.edit.clone(),
            verifier_result: self.verifier_result.iter().map(brief).collect(),
            review: self.review.clone(),
            steps: self.steps.clone(),
            step_tokens: self.step_tokens.clone(),
            rounds: self.rounds.clone(),
            cost: self.cost,
            model: self.model.clone(),
            writer: self.writer.clone(),
            base: self.base.clone(),
            commit: self.commit.clone(),
            tree: self.tree.clone(),
        };
        self.earlier.iter().cloned().chain([own]).collect()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cost {
    pub tokens_in: usize,
    pub tokens_out: usize,
    /// Those of `tokens_in` that were cached, and not read again.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub tokens_cached: usize,
    pub model_seconds: f64,
    pub check_seconds: f64,
    pub rounds: u32,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Cost {
    pub fn tokens(self) -> usize {
        self.tokens_in.saturating_add(self.tokens_out)
    }

    /// To a tenth of a second.
    pub fn rounded(self) -> Self {
        let [model_seconds, check_seconds] = [self.model_seconds, self.check_seconds]
            .map(|seconds| (seconds * 10.0).round().abs() / 10.0);
        Self {
            model_seconds,
            check_seconds,
            ..self
        }
    }
}

/// Anyone can write a record, so no figure in one may overflow a sum or make it meaningless.
impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        let sane = |seconds: f64| {
            if (0.0..1e12).contains(&seconds) {
                seconds
            } else {
                0.0
            }
        };
        let add = |a: Self, b: Self| Self {
            tokens_in: a.tokens_in.saturating_add(b.tokens_in),
            tokens_out: a.tokens_out.saturating_add(b.tokens_out),
            tokens_cached: a.tokens_cached.saturating_add(b.tokens_cached),
            model_seconds: a.model_seconds + sane(b.model_seconds),
            check_seconds: a.check_seconds + sane(b.check_seconds),
            rounds: a.rounds.saturating_add(b.rounds),
        };
        costs.fold(Self::default(), add).rounded()
    }
}
