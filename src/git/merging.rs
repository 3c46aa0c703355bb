//! Merges in memory, to learn what a merge, a revert or a rebase would give.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use git2::{FileFavor, Index, MergeFileInput, MergeFileOptions};

use super::command::spelling;
use super::{Change, Commit, Entry, Oid, Repo};
use crate::error::{Context, Result};

impl Repo {
    /// The tree that a merge would give, without the paths in conflict.
    pub fn merged_tree(&self, ours: Oid, theirs: Oid) -> Result<Oid> {
        self.merged_index(ours, theirs)
            .and_then(|index| self.write_without_conflicts(index))
            .context("try the merge")
    }

    /// The paths that a merge of two commits would leave in conflict.
    pub fn conflicts(&self, ours: Oid, theirs: Oid) -> Result<Vec<String>> {
        let index = self.merged_index(ours, theirs).context("try the merge")?;
        conflicting_paths(&index)
    }

    /// Returns `tree` with the change from `from` to `to` applied, and without the paths in conflict.
    pub fn picked_tree(&self, tree: Oid, from: Oid, to: Oid) -> Result<Oid> {
        self.picked_index(tree, from, to)
            .and_then(|index| self.write_without_conflicts(index))
            .context("try the merge")
    }

    /// The paths in which the change from `from` to `to` conflicts with `tree`.
    pub fn conflicts_of_pick(&self, tree: Oid, from: Oid, to: Oid) -> Result<Vec<String>> {
        conflicting_paths(&self.picked_index(tree, from, to).context("try the merge")?)
    }

    /// What `changed`, which was made from `old`, would be had it been made from `new`. It is
    /// `None` after a conflict.
    pub fn rebased(&self, old: Entry, changed: Entry, new: Entry) -> Option<Entry> {
        let ancestor = self.blob(old.id).ok()?;
        let ours = self.blob(changed.id).ok()?;
        let theirs = self.blob(new.id).ok()?;
        let merged =
            git2::merge_file(&input(&ancestor), &input(&ours), &input(&theirs), None).ok()?;
        if !merged.is_automergeable() {
            return None;
        }
        Some(Entry {
            id: self.write_blob(merged.content()).ok()?,
            ..changed
        })
    }

    /// What a commit itself wrote. For a merge, that is what git would not have written by itself.
    pub fn own_changes(&self, commit: &Commit) -> Result<Vec<Change>> {
        let Some((&first, others)) = commit.parents.split_first() else {
            return self.changes(self.empty_tree()?, commit.id);
        };
        let mut changes = self.changes(first, commit.id)?;
        for &parent in others {
            self.keep_differing(&mut changes, parent, commit.id)?;
        }
        // A file that differs from both parents may still be a clean merge of the two.
        if let [second] = *others
            && !changes.is_empty()
        {
            self.keep_differing(&mut changes, self.merged_tree(first, second)?, commit.id)?;
        }
        Ok(changes)
    }

    /// The file `ours` with `change` made to it too. Where both alter the same lines, or cannot be
    /// merged as text, `favor` says whether ours or the change wins.
    pub fn with_change(
        &self,
        ours: Option<Entry>,
        change: &Change,
        favor: FileFavor,
    ) -> Result<Option<Entry>> {
        if ours == change.before || ours == change.after {
            return Ok(change.after);
        }
        let winner = if favor == FileFavor::Theirs {
            change.after
        } else {
            ours
        };
        let sides =
            [change.before, ours, change.after].map(|side| side.filter(|entry| entry.is_file()));
        let [Some(old), Some(ours), Some(theirs)] = sides else {
            return Ok(winner);
        };
        let merged = git2::merge_file(
            &input(&self.blob(old.id)?),
            &input(&self.blob(ours.id)?),
            &input(&self.blob(theirs.id)?),
            Some(MergeFileOptions::new().favor(favor)),
        );
        match merged {
            Ok(merged) if merged.is_automergeable() => Ok(Some(Entry {
                id: self.write_blob(merged.content())?,
                mode: if ours.mode == old.mode {
                    theirs.mode
                } else {
                    ours.mode
                },
            })),
            _ => Ok(winner),
        }
    }

    /// Keeps the changes whose paths also differ between these two trees.
    fn keep_differing(&self, changes: &mut Vec<Change>, one: Oid, other: Oid) -> Result<()> {
        let differing: HashSet<String> = self
            .changes(one, other)?
            .into_iter()
            .map(|change| change.path)
            .collect();
        changes.retain(|change| differing.contains(&change.path));
        Ok(())
    }

    fn merged_index(&self, ours: Oid, theirs: Oid) -> Result<Index, git2::Error> {
        let ours = self.store.find_commit(ours)?;
        let theirs = self.store.find_commit(theirs)?;
        self.store.merge_commits(&ours, &theirs, None)
    }

    fn picked_index(&self, tree: Oid, from: Oid, to: Oid) -> Result<Index, git2::Error> {
        let ancestor = self.find_tree(from)?;
        let ours = self.find_tree(tree)?;
        let theirs = self.find_tree(to)?;
        self.store.merge_trees(&ancestor, &ours, &theirs, None)
    }

    fn write_without_conflicts(&self, mut index: Index) -> Result<Oid, git2::Error> {
        let entries: Vec<git2::IndexEntry> = index
            .conflicts()?
            .flatten()
            .flat_map(|conflict| [conflict.ancestor, conflict.our, conflict.their])
            .flatten()
            .collect();
        for entry in entries {
            // The sides mostly name one path, and only its first removal succeeds.
            let _ = index.conflict_remove(OsStr::from_bytes(&entry.path).as_ref());
        }
        index.write_tree_to(&self.store)
    }
}

fn conflicting_paths(index: &Index) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for conflict in index.conflicts().context("try the merge")?.flatten() {
        if let Some(entry) = conflict.their.or(conflict.our).or(conflict.ancestor) {
            paths.push(spelling(&entry.path));
        }
    }
    Ok(paths)
}

fn input(content: &[u8]) -> MergeFileInput<'_> {
    let mut input = MergeFileInput::new();
    input.content(content);
    input
}
