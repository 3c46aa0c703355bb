//! Finds the paths that differ between two trees.
//!
//! The trees themselves are compared, so that no setting, such as `ignore = all` for a submodule,
//! can hide a change.

use std::collections::BTreeMap;

use super::trees::{Listing, TreeRow};
use super::{Change, Entry, Oid, Repo};
use crate::error::{Error, Result};

/// What two trees have under one name.
struct Difference<'a> {
    /// The row of either tree, for the name.
    row: TreeRow<'a>,
    before: Option<Entry>,
    after: Option<Entry>,
}

impl Repo {
    /// The files, symlinks and submodules that differ between two trees or commits.
    pub fn changes(&self, before: Oid, after: Oid) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        self.compare("", Some(before), Some(after), &mut changes)?;
        Ok(changes)
    }

    /// Like [`Self::changes`], within one folder.
    pub fn changes_in(&self, folder: &str, before: Oid, after: Oid) -> Result<Vec<Change>> {
        let old = self.subtree(before, folder)?;
        let new = self.subtree(after, folder)?;
        let mut changes = Vec::new();
        self.compare(&format!("{folder}/"), old, new, &mut changes)?;
        Ok(changes)
    }

    /// Adds the differences between two versions of the folder `prefix` to `changes`.
    pub(super) fn compare(
        &self,
        prefix: &str,
        before: Option<Oid>,
        after: Option<Oid>,
        changes: &mut Vec<Change>,
    ) -> Result<()> {
        if before == after {
            return Ok(());
        }
        let old = self.listing_or_empty(before)?;
        let new = self.listing_or_empty(after)?;
        for Difference { row, before, after } in differences(prefix, &old, &new)? {
            let path = format!("{prefix}{}", row.spelling());
            // A name can be a folder on one side and a file on the other, and then both parts apply.
            let old_folder = as_folder(before);
            let new_folder = as_folder(after);
            if old_folder.is_some() || new_folder.is_some() {
                self.compare(&format!("{path}/"), old_folder, new_folder, changes)?;
            }
            let change = Change {
                path,
                before: before.filter(|entry| !entry.is_folder()),
                after: after.filter(|entry| !entry.is_folder()),
            };
            if change.before.is_some() || change.after.is_some() {
                changes.push(change);
            }
        }
        Ok(())
    }

    fn listing_or_empty(&self, tree: Option<Oid>) -> Result<Listing> {
        match tree {
            Some(tree) => self.listing(tree),
            None => Ok(Listing::default()),
        }
    }

    /// The old and the new name of each of `paths` that git takes for renamed.
    #[cfg(feature = "web")]
    pub fn renames(&self, from: Oid, to: Oid, paths: &[&str]) -> Result<Vec<(String, String)>> {
        use crate::error::Context;

        let diff = self
            .diff_with_renames(from, to, paths)
            .context("look for renames")?;
        let mut renames = Vec::new();
        for delta in diff.deltas() {
            if delta.status() == git2::Delta::Renamed
                && let Some(old) = delta.old_file().path().and_then(|path| path.to_str())
                && let Some(new) = delta.new_file().path().and_then(|path| path.to_str())
            {
                renames.push((old.to_owned(), new.to_owned()));
            }
        }
        Ok(renames)
    }

    #[cfg(feature = "web")]
    fn diff_with_renames(
        &self,
        from: Oid,
        to: Oid,
        paths: &[&str],
    ) -> Result<git2::Diff<'_>, git2::Error> {
        let mut options = git2::DiffOptions::new();
        options.disable_pathspec_match(true);
        for path in paths {
            options.pathspec(path);
        }
        let old = self.find_tree(from)?;
        let new = self.find_tree(to)?;
        let mut diff = self
            .store
            .diff_tree_to_tree(Some(&old), Some(&new), Some(&mut options))?;
        diff.find_similar(Some(git2::DiffFindOptions::new().renames(true)))?;
        Ok(diff)
    }
}

fn as_folder(side: Option<Entry>) -> Option<Oid> {
    side.filter(|entry| entry.is_folder()).map(|entry| entry.id)
}

/// The names under which two versions of the folder `prefix` differ, in order.
fn differences<'a>(
    prefix: &str,
    old: &'a Listing,
    new: &'a Listing,
) -> Result<impl Iterator<Item = Difference<'a>> + use<'a>> {
    let mut old_rows = old.rows().peekable();
    let mut new_rows = new.rows().peekable();
    let mut by_name: BTreeMap<&[u8], Difference> = BTreeMap::new();
    // Both trees are sorted, so equal rows meet, and only the others are copied.
    loop {
        let is_old_next = match (old_rows.peek(), new_rows.peek()) {
            (Some(old_row), Some(new_row)) if old_row == new_row => {
                old_rows.next();
                new_rows.next();
                continue;
            }
            (Some(old_row), Some(new_row)) => old_row.sort_key().le(new_row.sort_key()),
            (old_row, _) => old_row.is_some(),
        };
        let next = if is_old_next {
            old_rows.next()
        } else {
            new_rows.next()
        };
        let Some(row) = next else {
            break;
        };
        let difference = by_name.entry(row.name()).or_insert(Difference {
            row,
            before: None,
            after: None,
        });
        let side = if is_old_next {
            &mut difference.before
        } else {
            &mut difference.after
        };
        // In a forged tree, we could judge one of two namesakes while git checks out the other.
        if side.replace(row.entry()).is_some() {
            return Err(Error::failure(format!(
                "a tree names {prefix}{} twice",
                row.spelling()
            )));
        }
    }
    // Rows can differ in bits of their mode that git ignores.
    Ok(by_name
        .into_values()
        .filter(|difference| difference.before != difference.after))
}
