//! What several writers made of one intent, and which of their attempts was kept.

use serde::{Deserialize, Serialize};

use super::{Cost, CriterionResult, MutantCounts, StopReason};

/// The attempts of a run that had more than one writer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WriterComparison {
    pub attempts: Vec<WriterAttempt>,
    /// The pairs of verified attempts that were run against each other.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pairs: Vec<ComparedPair>,
    /// What each choice of the task's question stands for, if the question came from here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<AnswerChoice>,
    /// It is absent while the question waits, and where no attempt was the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub winner: Option<Winner>,
}

impl WriterComparison {
    /// Finds the attempt of the writer with this number.
    pub fn attempt(&self, number: usize) -> Option<&WriterAttempt> {
        self.attempts.iter().find(|it| it.number == number)
    }

    /// Whether the model found that an attempt does not do what the request says.
    pub fn is_ruled_out(&self, number: usize) -> bool {
        self.pairs.iter().any(|pair| pair.ruled_out == Some(number))
    }
}

/// The best that one writer made in its rounds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WriterAttempt {
    /// The writer's place among the others, from 1.
    pub number: usize,
    /// The model's name, another agent's name and version, or "a command".
    pub writer: String,
    /// How the task would have ended with this writer alone.
    pub stop_reason: StopReason,
    /// The error that ended its work, or why that is unfinished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// How many criteria it proves.
    pub proven: usize,
    pub mutants: MutantCounts,
    /// How many lines it adds and removes outside test files.
    pub lines: usize,
    pub cost: Cost,
    /// How long the writer took, with its checks.
    pub seconds: u64,
    /// The commit that holds its code, if it changed any. It is on no branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The ref that leads to `commit` until the task is merged or dropped.
    #[serde(default, rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// It is there only while an answer could still choose this attempt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draft: Option<WaitingDraft>,
}

/// What the evidence must say about an attempt, should an answer choose it later.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WaitingDraft {
    /// The criteria to which its writer tied a proof.
    pub criteria: Vec<CriterionResult>,
    pub invented_tests: Vec<String>,
    pub remarks: Vec<String>,
    /// The writer's own commit message.
    pub message: Option<String>,
    /// The other coding agent that wrote it, with its version.
    pub agent: Option<String>,
}

/// What two attempts did under each other's tests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ComparedPair {
    /// The two writers' numbers, the lower first.
    pub attempts: [usize; 2],
    pub result: PairResult,
    /// How many of the tests that either wrote pass on the other's code too.
    pub same_tests: usize,
    /// How many calls gave the same result in both.
    pub same_calls: usize,
    /// How many tests say nothing about the other's code, as they need their own names or wording.
    pub skipped_tests: usize,
    /// Each difference, in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<String>,
    /// The attempt that, by the model's word, does not do what the request says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ruled_out: Option<usize>,
    /// The model's reason for its ruling on the differences.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ruling: Option<String>,
}

/// How two attempts compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PairResult {
    /// All that could be compared was the same.
    Agree,
    /// No test and no call could be compared.
    Unknown,
    /// They differ in something that the request leaves open.
    Open,
    /// They differ, and the model says that the request decides it.
    Settled,
    /// They differ, and the model says that either will do.
    Immaterial,
}

/// The attempt that one answer chooses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AnswerChoice {
    pub attempt: usize,
    /// A test of that attempt which the other one fails.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
}

/// The attempt that was kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Winner {
    pub attempt: usize,
    pub reason: WinReason,
}

/// Why one attempt was kept in place of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WinReason {
    /// A person's answer chose it.
    Answer,
    /// A person's answer chose it, and its writer wrote the code again because it could not be used.
    AnswerRewritten,
    /// Where it differs from another, it does what the request says.
    FollowsRequest,
    /// No other is verified.
    OnlyVerified,
    /// It proves more criteria.
    Criteria,
    /// Its tests caught a greater share of their mutants.
    Mutants,
    /// It is the smaller change.
    Smaller,
    /// Nothing tells them apart, and its writer has the lower number.
    First,
    /// None is verified, and it came nearest.
    Nearest,
}
