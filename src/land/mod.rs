//! How a change gets onto its target: it is judged, approved and merged.

mod approve;
mod branch;
mod check;
mod judge;
mod merge;
mod publish;

pub use approve::{Opinion, Reviewing};
pub use branch::describe_branch;
pub use check::{check, check_since};
pub use judge::{Scope, checked_facts, gate, judge_push};
pub use merge::{MergeOptions, merge};
pub use publish::{publish_command, publish_review, review_remote};
