//! What a reviewer needs to know of a change beyond its lines: renames, conflicts, and what a rebase
//! would have made of a file.

#[cfg(feature = "web")]
use git2::{Delta, DiffFindOptions, DiffOptions, MergeFileInput};

#[cfg(feature = "web")]
use super::Entry;
use super::{Oid, Repo};
use crate::error::{Context, Result};

impl Repo {
    /// The paths that a merge of two commits would leave in conflict.
    pub fn conflicts(&self, ours: Oid, theirs: Oid) -> Result<Vec<String>> {
        let [ours, theirs] = [ours, theirs].map(|id| self.store.find_commit(id));
        let paths = || {
            let index = self.store.merge_commits(&ours?, &theirs?, None)?;
            let entries = index
                .conflicts()?
                .flatten()
                .filter_map(|sides| sides.their.or(sides.our).or(sides.ancestor));
            Ok::<_, git2::Error>(
                entries
                    .map(|entry| String::from_utf8_lossy(&entry.path).into())
                    .collect(),
            )
        };
        paths().context("try the merge")
    }

    /// The old and the new name of each of `paths` that git takes for renamed.
    #[cfg(feature = "web")]
    pub fn renames(&self, from: Oid, to: Oid, paths: &[&str]) -> Result<Vec<(String, String)>> {
        let mut options = DiffOptions::new();
        paths
            .iter()
            .fold(options.disable_pathspec_match(true), |options, path| {
                options.pathspec(path)
            });
        let tree = |id| self.store.find_object(id, None)?.peel_to_tree();
        let mut find = || {
            let mut diff = self.store.diff_tree_to_tree(
                Some(&tree(from)?),
                Some(&tree(to)?),
                Some(&mut options),
            )?;
            diff.find_similar(Some(DiffFindOptions::new().renames(true)))?;
            let name = |file: git2::DiffFile| Some(file.path()?.to_str()?.to_owned());
            let renamed = diff
                .deltas()
                .filter(|delta| delta.status() == Delta::Renamed);
            Ok::<_, git2::Error>(
                renamed
                    .filter_map(|delta| name(delta.old_file()).zip(name(delta.new_file())))
                    .collect(),
            )
        };
        find().context("look for renames")
    }

    /// `changed`, which was made of `old`, as if it had been made of `new`. `None` after a conflict.
    #[cfg(feature = "web")]
    pub fn rebased(&self, old: Entry, changed: Entry, new: Entry) -> Option<Entry> {
        let [old, ours, theirs] = [old, changed, new].map(|entry| self.blob(entry.id).ok());
        let contents = [old?, ours?, theirs?];
        let [old, ours, theirs] = contents.each_ref().map(|content| {
            let mut input = MergeFileInput::new();
            input.content(content);
            input
        });
        let merged = git2::merge_file(&old, &ours, &theirs, None)
            .ok()
            .filter(|merged| merged.is_automergeable())?;
        Some(Entry {
            id: self.write_blob(merged.content()).ok()?,
            ..changed
        })
    }
}
