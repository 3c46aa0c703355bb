//! Reads commits, trees and blobs into owned values. A missing object is always an error.

use std::collections::BTreeMap;

use git2::{ObjectType, Oid};

use super::Repo;
use super::trees::{Listing, Row};
use crate::error::{Context, Error, Result};
use crate::record::{FileChange, FileState, HOME};

/// One state of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub mode: u32,
    pub id: Oid,
}

impl Entry {
    /// Not a folder, a symlink or a submodule.
    pub fn is_file(self) -> bool {
        self.mode & 0o170_000 == 0o100_000
    }

    pub fn is_submodule(self) -> bool {
        self.mode == 0o160_000
    }

    pub fn is_link(self) -> bool {
        self.mode == 0o120_000
    }

    pub fn is_folder(self) -> bool {
        self.mode == 0o040_000
    }

    /// What `git update-index --index-info` takes to set a path, or to remove it.
    /// A removal needs an id of the right length all the same, which is `any`.
    pub(super) fn index_line(entry: Option<Self>, path: &str, any: Oid) -> String {
        let Self { mode, id } = entry.unwrap_or(Self { mode: 0, id: any });
        format!("{mode:o} {id}\t{path}")
    }
}

/// A path that differs between two trees. A rename is a deletion and an addition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: String,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

impl From<&Change> for FileChange {
    fn from(change: &Change) -> Self {
        let state = |entry: Entry| FileState {
            mode: format!("{:o}", entry.mode),
            blob: entry.id.to_string(),
        };
        Self {
            path: change.path.clone(),
            before: change.before.map(state),
            after: change.after.map(state),
        }
    }
}

impl From<&FileChange> for Change {
    fn from(change: &FileChange) -> Self {
        let entry = |state: &FileState| {
            Some(Entry {
                mode: u32::from_str_radix(&state.mode, 8).ok()?,
                id: super::id(&state.blob)?,
            })
        };
        Self {
            path: change.path.clone(),
            before: change.before.as_ref().and_then(entry),
            after: change.after.as_ref().and_then(entry),
        }
    }
}

/// Every `tree` parameter also takes a commit.
impl Repo {
    /// A commit that is here, by its full id. Text from a record or an event is no revision.
    pub fn commit_with_id(&self, id: &str) -> Option<Oid> {
        self.peeled(super::id(id)?)
    }

    /// A tree that is here, by its full id or its commit's.
    pub fn tree_with_id(&self, id: &str) -> Option<Oid> {
        Some(
            self.store
                .find_object(super::id(id)?, None)
                .ok()?
                .peel_to_tree()
                .ok()?
                .id(),
        )
    }

    /// libgit2 fetches nothing in a partial clone, and the binary does.
    pub(super) fn fetch_missing(&self, id: &str) -> Result<()> {
        self.git().args(["cat-file", "-e", id]).run().map_err(|_| {
            Error::failure(format!("the object {id} is missing from this repository"))
                .hint("fetch it (`git fetch --refetch`), or check the repository with `git fsck`")
        })
    }

    pub fn empty_tree(&self) -> Result<Oid> {
        self.tree_id(b"")
    }

    fn tree_id(&self, bytes: &[u8]) -> Result<Oid> {
        Oid::hash_object_ext(ObjectType::Tree, bytes, self.store.object_format())
            .context("hash a tree")
    }

    /// The text of one side of a change. It is empty where that side is absent, or is no file.
    pub fn text_of(&self, side: Option<Entry>) -> Result<String> {
        match side {
            Some(entry) if entry.is_file() => Ok(crate::text::decode(&self.blob(entry.id)?).into()),
            _ => Ok(String::new()),
        }
    }

    pub fn write_blob(&self, bytes: &[u8]) -> Result<Oid> {
        self.git()
            .args(["hash-object", "-w", "--stdin"])
            .input(bytes)
            .id()
    }

    pub fn blob(&self, id: Oid) -> Result<Vec<u8>> {
        let blob = || self.store.find_blob(id).map(|blob| blob.content().to_vec());
        blob().or_else(|_| {
            self.fetch_missing(&id.to_string())
                .and(blob().context(format!("read the blob {id}")))
        })
    }

    pub fn entry(&self, tree: Oid, path: &str) -> Result<Option<Entry>> {
        let mut found = Entry {
            mode: 0o040_000,
            id: tree,
        };
        for name in path.split('/').filter(|name| !name.is_empty()) {
            let folder = found
                .is_folder()
                .then(|| self.listing(found.id))
                .transpose()?;
            match folder.and_then(|folder| folder.get(name.as_bytes())) {
                Some(entry) => found = entry,
                None => return Ok(None),
            }
        }
        Ok(Some(found))
    }

    /// The content of a regular file.
    pub fn read(&self, tree: Oid, path: &str) -> Result<Option<Vec<u8>>> {
        self.entry(tree, path)?
            .filter(|entry| entry.is_file())
            .map(|entry| self.blob(entry.id))
            .transpose()
    }

    /// Like [`Self::read`] for a file at the root, which may be a symlink to a tracked file.
    pub fn read_through_link(&self, tree: Oid, name: &str) -> Result<Option<Vec<u8>>> {
        match self.entry(tree, name)? {
            Some(link) if link.is_link() => self.read(
                tree,
                String::from_utf8_lossy(&self.blob(link.id)?).trim_start_matches("./"),
            ),
            _ => self.read(tree, name),
        }
    }

    /// The names in a folder; none if there is no such folder.
    pub fn names(&self, tree: Oid, folder: &str) -> Result<Vec<String>> {
        let Some(folder) = self.entry(tree, folder)?.filter(|entry| entry.is_folder()) else {
            return Ok(Vec::new());
        };
        Ok(self.listing(folder.id)?.rows().map(Row::spelling).collect())
    }

    /// The folders in a folder, each with its tree.
    pub fn folders(&self, tree: Oid, folder: &str) -> Result<Vec<(String, Oid)>> {
        let Some(folder) = self.entry(tree, folder)?.filter(|entry| entry.is_folder()) else {
            return Ok(Vec::new());
        };
        let listing = self.listing(folder.id)?;
        Ok(listing
            .rows()
            .filter(|row| row.entry().is_folder())
            .map(|row| (row.spelling(), row.entry().id))
            .collect())
    }

    /// Each regular file with its blob, git-agent's own aside.
    pub fn blobs(&self, tree: Oid) -> Result<Vec<(String, Oid)>> {
        let mut all = Vec::new();
        for row in self
            .listing(tree)?
            .rows()
            .filter(|row| row.name() != HOME.as_bytes())
        {
            match row.entry() {
                inner if inner.is_folder() => {
                    self.compare(&(row.spelling() + "/"), None, Some(inner.id), &mut all)?
                }
                file => all.push(Change {
                    path: row.spelling(),
                    before: None,
                    after: Some(file),
                }),
            }
        }
        Ok(all
            .into_iter()
            .filter_map(|change| Some((change.path, change.after.filter(|e| e.is_file())?.id)))
            .collect())
    }

    /// For a search. It is empty for a blob that is larger than `most`, and `None` for one that a
    /// partial clone would have to fetch.
    pub fn small_blob(&self, id: Oid, most: usize) -> Option<Vec<u8>> {
        let blob = self.store.find_blob(id).ok()?;
        Some(if blob.size() <= most {
            blob.content().to_vec()
        } else {
            Vec::new()
        })
    }

    /// Compares the trees themselves, so no setting (`ignore = all`, say) can hide a change.
    pub fn changes(&self, before: Oid, after: Oid) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        self.compare("", Some(before), Some(after), &mut changes)?;
        Ok(changes)
    }

    /// Like [`Self::changes`], within one folder.
    pub fn changes_in(&self, folder: &str, before: Oid, after: Oid) -> Result<Vec<Change>> {
        let inner = |tree| {
            Ok::<_, Error>(
                self.entry(tree, folder)?
                    .filter(|entry| entry.is_folder())
                    .map(|entry| entry.id),
            )
        };
        let mut changes = Vec::new();
        self.compare(
            &format!("{folder}/"),
            inner(before)?,
            inner(after)?,
            &mut changes,
        )?;
        Ok(changes)
    }

    fn compare(
        &self,
        prefix: &str,
        before: Option<Oid>,
        after: Option<Oid>,
        out: &mut Vec<Change>,
    ) -> Result<()> {
        if before == after {
            return Ok(());
        }
        let [old, new] =
            [before, after].map(|side| side.map_or(Ok(Listing::default()), |id| self.listing(id)));
        let (old, new) = (old?, new?);
        let mut sides = [&old, &new].map(|listing| listing.rows().peekable());
        let mut pairs = BTreeMap::<&[u8], (Row, [Option<Entry>; 2])>::new();
        // Both trees are sorted, so equal entries meet, and only the others are copied.
        loop {
            let [old, new] = &mut sides;
            let side = match (old.peek(), new.peek()) {
                (Some(a), Some(b)) if a == b => {
                    _ = (old.next(), new.next());
                    continue;
                }
                (Some(a), Some(b)) => usize::from(a.order().gt(b.order())),
                (old, _) => usize::from(old.is_none()),
            };
            let Some(row) = sides[side].next() else { break };
            if pairs.entry(row.name()).or_insert((row, [None; 2])).1[side]
                .replace(row.entry())
                .is_some()
            {
                return Err(Error::failure(format!(
                    "a tree names {prefix}{} twice",
                    row.spelling()
                )));
            }
        }
        for (row, pair) in pairs
            .into_values()
            .filter(|(_, [before, after])| before != after)
        {
            let path = format!("{prefix}{}", row.spelling());
            let [before, after] = pair.map(|side| side.filter(|e| e.is_folder()).map(|e| e.id));
            if before.or(after).is_some() {
                self.compare(&format!("{path}/"), before, after, out)?;
            }
            let [before, after] = pair.map(|side| side.filter(|entry| !entry.is_folder()));
            if before.or(after).is_some() {
                out.push(Change {
                    path,
                    before,
                    after,
                });
            }
        }
        Ok(())
    }

    /// The id that the tree would have without the task records. Nothing is written.
    pub fn fingerprint(&self, tree: Oid) -> Result<String> {
        let home = match self.entry(tree, HOME)? {
            Some(home) if home.is_folder() => self.id_with(home.id, "tasks", None)?,
            other => other.map(|entry| entry.id),
        };
        Ok(self
            .id_with(tree, HOME, home)?
            .map_or_else(|| self.empty_tree(), Ok)?
            .to_string())
    }

    /// The id of `tree` with one entry replaced or removed; `None` if nothing is left.
    fn id_with(&self, tree: Oid, replaced: &str, by: Option<Oid>) -> Result<Option<Oid>> {
        let mut bytes = Vec::new();
        for row in self.listing(tree)?.rows() {
            if let Some(id) = if row.name() == replaced.as_bytes() {
                by
            } else {
                Some(row.entry().id)
            } {
                bytes.extend([row.head(), b"\0", id.as_bytes()].concat());
            }
        }
        (!bytes.is_empty())
            .then(|| self.tree_id(&bytes))
            .transpose()
    }
}
