//! What a round tried, and whether another was admitted.

use serde::{Deserialize, Serialize};

/// One attempt at a change, from writing to the checks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// How many candidates were written to their end. Duplicates and refused ones are among them.
    pub candidates: u32,
    pub duplicates: u32,
    pub refused: u32,
    /// The candidate that became the best so far, counted from 1.
    pub kept: Option<u32>,
    /// How the model was asked for that candidate.
    pub approach: Option<Approach>,
    /// What the best candidate so far fails with.
    pub failure: Option<Failure>,
    pub decision: RetryDecision,
}

/// How the model is asked to write a change.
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

/// The way in which a candidate fails, from the nearest to working code to the furthest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// A linter objects.
    Lint,
    /// A test failed, by an assertion or a crash.
    Assertion,
    /// A type is wrong, or a name is unknown.
    Type,
    /// The code does not parse.
    Syntax,
    /// A check ran into its time limit.
    Timeout,
    /// The checks cannot run, which no edit could repair.
    Environment,
}

/// Whether another round follows, and if not, why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RetryDecision {
    /// Another round follows.
    Retry,
    /// Nothing is left to repair.
    Done,
    /// The review found that the change is not what was asked for.
    OffIntent,
    /// The fault is in the environment, and not in the code.
    Environment,
    /// The rounds have stopped getting any closer.
    NoProgress,
    /// The limit on rounds is reached.
    OutOfRounds,
    /// The writer gave up, or was stopped for getting nowhere.
    GaveUp,
}
