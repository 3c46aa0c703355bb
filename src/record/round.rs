//! What a round tried, and whether another was admitted.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// Those that were written to their end. Duplicates and refused ones are among them.
    pub candidates: u32,
    pub duplicates: u32,
    pub refused: u32,
    /// The candidate that became the best so far, counted from 1, and how the model was asked for it.
    pub kept: Option<u32>,
    pub approach: Option<Approach>,
    /// What the best so far fails with.
    pub failure: Option<Failure>,
    pub decision: RetryDecision,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approach {
    /// The model works with its tools.
    Tools,
    /// It rewrites a function's body, under the signature and docstring as they are.
    Body,
    /// It writes the body without seeing the old one.
    Afresh,
    // Only older records have these.
    Rewrite,
    Line,
    Repair,
}

/// From the nearest to working code to the furthest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    Lint,
    /// A test failed, by an assertion or a crash.
    Assertion,
    /// A wrong type, or an unknown name.
    Type,
    Syntax,
    Timeout,
    /// No edit could mend it.
    Environment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RetryDecision {
    Retry,
    /// Nothing is left to mend.
    Done,
    OffIntent,
    Environment,
    NoProgress,
    OutOfRounds,
    /// The writer gave up, or was stopped for getting nowhere.
    GaveUp,
}
