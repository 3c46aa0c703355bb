//! The checkout as a hook saw it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::git::{Oid, Repo, saved_id};

/// An untracked file that is larger than this is taken for data, such as a database or a log.
const MAX_UNTRACKED_BYTES: u64 = 1 << 20;

/// The state of a checkout at one moment.
#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot {
    /// The files, with the uncommitted work.
    #[serde(with = "saved_id")]
    pub tree: Oid,
    #[serde(with = "saved_id")]
    pub head: Oid,
    pub branch: Option<String>,
    /// The untracked files that are too large to be in `tree`.
    pub left_out: Vec<String>,
}

impl Snapshot {
    /// The checkout as it is now, when HEAD is `head`.
    pub fn take(repo: &Repo, head: Oid) -> Result<Self> {
        let (tree, left_out) = repo.working_tree_up_to(MAX_UNTRACKED_BYTES)?;
        Ok(Self {
            tree,
            left_out,
            ..Self::of_commit(repo, head)
        })
    }

    /// The checkout as it would be without uncommitted work.
    pub fn of_commit(repo: &Repo, head: Oid) -> Self {
        Self {
            tree: repo.tree_with_id(&head.to_string()).unwrap_or(head),
            head,
            branch: repo.current_branch(),
            left_out: Vec::new(),
        }
    }

    /// What this fresh snapshot would have shown at `time`. The files that have changed since then
    /// are as `earlier` has them.
    pub fn rewound(&self, repo: &Repo, time: Timestamp, earlier: &Self) -> Result<Self> {
        let mut edits = repo.changes(earlier.tree, self.tree)?;
        edits.retain(|edit| changed_at(&repo.root().join(&edit.path)) >= Some(time));
        let entries = edits.iter().map(|edit| (edit.path.as_str(), edit.before));
        Ok(Self {
            tree: repo.tree_with(self.tree, entries)?,
            ..self.clone()
        })
    }
}

/// When the file last changed, or else the nearest folder that it was deleted from.
pub fn changed_at(path: &Path) -> Option<Timestamp> {
    let data = path
        .ancestors()
        .find_map(|place| place.symlink_metadata().ok())?;
    Timestamp::new(data.ctime(), data.ctime_nsec() as i32).ok()
}
