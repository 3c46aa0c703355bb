//! The edits that one conversation answers for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::file;
use crate::git::{Change, FileFavor, Oid, Repo};
use crate::record::FileChange;

/// An agent's edits to a checkout that others may be editing too.
#[derive(Default, Serialize, Deserialize)]
pub struct Work {
    /// Each file that the agent has changed. `before` is the file as it would be now without the
    /// agent's edits, and `after` is the file as the agent last left it.
    files: BTreeMap<String, FileChange>,
    /// The newest commit of the checkout's history that has none of the work.
    pub foundation: String,
    /// Whether the stop hook has dealt with all of it.
    pub is_judged: bool,
}

impl Work {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    /// Adds an edit of the agent's.
    pub fn add(&mut self, mut edit: Change) {
        if edit.before == edit.after {
            return;
        }
        if let Some(earlier) = self.files.remove(&edit.path) {
            edit.before = Change::from(&earlier).before;
        }
        self.is_judged = false;
        if edit.before != edit.after {
            self.files.insert(edit.path.clone(), (&edit).into());
        }
    }

    /// Keeps someone else's edit out of the work. Where it touches the agent's own lines,
    /// `FileFavor::Ours` leaves those lines the agent's.
    pub fn exclude(&mut self, repo: &Repo, edit: &Change, favor: FileFavor) -> Result<()> {
        let Some(saved) = self.files.remove(&edit.path) else {
            return Ok(());
        };
        let mut own = Change::from(&saved);
        own.before = repo.with_change(own.before, edit, favor)?;
        if own.before != edit.after {
            self.files.insert(own.path.clone(), (&own).into());
        }
        Ok(())
    }

    /// The checkout's `tree` as it would be without the work.
    pub fn taken_from(&self, repo: &Repo, tree: Oid) -> Result<Oid> {
        let entries = self
            .files
            .iter()
            .map(|(path, own)| (path.as_str(), Change::from(own).before));
        repo.tree_with(tree, entries)
    }

    /// The blobs that [`Self::taken_from`] needs.
    pub fn blobs(&self) -> impl Iterator<Item = Oid> {
        let originals = self.files.values().map(|own| Change::from(own).before);
        originals.flatten().map(|entry| entry.id)
    }

    /// A digest that changes when the agent edits, and not when someone else does.
    pub fn digest(&self) -> String {
        let edits = self.files.iter().map(|(path, own)| (path, &own.after));
        file::name_for(edits.collect::<Vec<_>>())
    }
}
