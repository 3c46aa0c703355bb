//! The values that are stored on a task's branch. `docs/records.md` describes their files.

mod by_test;
mod digest;
mod evidence;
mod id;
mod intent;
mod proof;
mod review;
mod round;
mod run;
mod state;
mod trace;
mod writers;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use by_test::{ByTest, Weakening};
pub use digest::Digest;
pub use evidence::*;
pub use id::TaskId;
pub use intent::*;
pub use proof::*;
pub use review::*;
pub use round::*;
pub use run::*;
pub use state::*;
pub use trace::{Trace, TraceEntry};
pub use writers::*;

/// The newest record format that this release reads, and the one that it writes.
pub const FORMAT: u32 = 1;

/// The folder of a repository that holds the policy and the records.
pub const HOME: &str = ".git-agent";
/// The file that lists the reviewers' public keys.
pub const REVIEWERS: &str = ".git-agent/reviewers";
/// The folder that has one folder for each task.
pub const TASKS: &str = ".git-agent/tasks";

/// The file that gives the records their git attributes.
pub const ATTRIBUTES: &str = ".git-agent/.gitattributes";
/// The contents of [`ATTRIBUTES`], by which GitHub, GitLab and Gitea fold the records in a diff.
pub const RECORDS_ARE_GENERATED: &str = "tasks/** linguist-generated gitlab-generated\n";

/// How risky a change is, from L0 up to L4. A higher tier needs more before it may land.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Tier {
    #[default]
    L0,
    L1,
    L2,
    L3,
    L4,
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

/// Returns the word that stands for an enum's variant in records and JSON.
pub fn word(variant: impl Serialize) -> String {
    let value = serde_json::to_value(variant).unwrap_or_default();
    value.as_str().unwrap_or_default().into()
}
