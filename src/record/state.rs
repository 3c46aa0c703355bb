//! Where a task stands, and how it got there.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Where a task stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// The request is recorded, and not yet understood.
    Queued,
    /// The intent is committed, and code may be written.
    Admitted,
    /// A process is working on it.
    Running,
    /// Its run has ended, and its evidence says why.
    Stopped,
    /// Its recorded checks were run again after it stopped.
    Replayed,
    /// A person's review made its record, and no check has run for it.
    Reviewed,
}

/// One change of a task's state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transition {
    /// The state that the task entered.
    pub state: State,
    pub reason: String,
    pub at: Timestamp,
}
