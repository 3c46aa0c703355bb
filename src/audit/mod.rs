//! Gathers from git the facts that the gate judges. It never reaches a model.
//!
//! [`Subject::find`] works out which change a name means, and [`facts`] reads all about it.

mod attest;
mod backports;
mod changes;
mod conflicts;
mod docs_in_use;
mod facts;
mod names;
mod newest;
mod rating;
mod records;
mod reverts;
mod rule_change;
mod stack;
mod subject;
mod target;

pub use attest::{attest_new, authors, statements};
pub use changes::{code_changes, code_commits, own_base};
pub use conflicts::conflict_markers;
pub use facts::{branch_facts, facts, facts_for_host, judge};
pub use rating::{expected_tier, rate};
pub use reverts::beyond_revert;
#[cfg(feature = "web")]
pub use reverts::landing;
pub use stack::parent_of;
pub use subject::Subject;
pub use target::{Target, commit, is_protected, main_branch};
