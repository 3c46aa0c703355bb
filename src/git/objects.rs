//! Reads trees and blobs into owned values. A missing object is always an error.
//!
//! Every `tree` parameter also takes a commit.

use git2::ObjectType;

use super::command::spelling;
use super::trees::TreeRow;
use super::{Oid, Repo};
use crate::error::{Context, Error, Result};
use crate::record::{FileChange, FileState, HOME};
use crate::text;

/// The modes that a tree gives its entries.
pub(super) mod mode {
    pub const FILE: u32 = 0o100_644;
    pub const EXECUTABLE: u32 = 0o100_755;
    pub const FOLDER: u32 = 0o040_000;
    pub const SYMLINK: u32 = 0o120_000;
    pub const SUBMODULE: u32 = 0o160_000;

    /// The bits that are not permissions.
    pub const KIND_BITS: u32 = 0o170_000;
    /// Those bits of a file, executable or not.
    pub const REGULAR: u32 = 0o100_000;
}

/// What a tree has at one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub mode: u32,
    pub id: Oid,
}

impl Entry {
    /// Whether it is a regular file, and not a folder, a symlink or a submodule.
    pub fn is_file(self) -> bool {
        self.mode & mode::KIND_BITS == mode::REGULAR
    }

    pub fn is_submodule(self) -> bool {
        self.mode == mode::SUBMODULE
    }

    pub fn is_link(self) -> bool {
        self.mode == mode::SYMLINK
    }

    pub fn is_folder(self) -> bool {
        self.mode == mode::FOLDER
    }

    /// The line that makes `git update-index --index-info` set a path, or remove it.
    pub(super) fn index_line(entry: Option<Self>, path: &str, any_id: Oid) -> String {
        match entry {
            Some(Self { mode, id }) => format!("{mode:o} {id}\t{path}"),
            // A removal needs an id of the right length all the same.
            None => format!("0 {any_id}\t{path}"),
        }
    }

    fn to_record(self) -> FileState {
        FileState {
            mode: format!("{:o}", self.mode),
            blob: self.id.to_string(),
        }
    }

    fn from_record(state: &FileState) -> Option<Self> {
        Some(Self {
            mode: u32::from_str_radix(&state.mode, 8).ok()?,
            id: super::id(&state.blob)?,
        })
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
        Self {
            path: change.path.clone(),
            before: change.before.map(Entry::to_record),
            after: change.after.map(Entry::to_record),
        }
    }
}

impl From<&FileChange> for Change {
    fn from(change: &FileChange) -> Self {
        Self {
            path: change.path.clone(),
            before: change.before.as_ref().and_then(Entry::from_record),
            after: change.after.as_ref().and_then(Entry::from_record),
        }
    }
}

impl Repo {
    /// Finds a commit by its full id alone. Text from a record or an event must not be read as a
    /// revision.
    pub fn commit_with_id(&self, id: &str) -> Option<Oid> {
        self.peeled(super::id(id)?)
    }

    /// Finds a tree by its full id, or by its commit's.
    pub fn tree_with_id(&self, id: &str) -> Option<Oid> {
        Some(self.find_tree(super::id(id)?).ok()?.id())
    }

    pub(super) fn find_tree(&self, tree: Oid) -> Result<git2::Tree<'_>, git2::Error> {
        self.store.find_object(tree, None)?.peel_to_tree()
    }

    /// Has git fetch an object that a partial clone lacks, which libgit2 cannot do.
    pub(super) fn fetch_missing(&self, id: &str) -> Result<()> {
        if self.git().args(["cat-file", "-e", id]).succeeds() {
            return Ok(());
        }
        Err(
            Error::failure(format!("the object {id} is missing from this repository"))
                .hint("fetch it (`git fetch --refetch`), or check the repository with `git fsck`"),
        )
    }

    pub fn empty_tree(&self) -> Result<Oid> {
        self.hash_tree(b"")
    }

    fn hash_tree(&self, bytes: &[u8]) -> Result<Oid> {
        Oid::hash_object_ext(ObjectType::Tree, bytes, self.store.object_format())
            .context("hash a tree")
    }

    /// The text of one side of a change. It is empty where that side is absent, or is no file.
    pub fn text_of(&self, side: Option<Entry>) -> Result<String> {
        match side {
            Some(entry) if entry.is_file() => Ok(text::decode(&self.blob(entry.id)?).into()),
            _ => Ok(String::new()),
        }
    }

    /// Stores these bytes as they are, without git's filters.
    pub fn write_blob(&self, bytes: &[u8]) -> Result<Oid> {
        self.git()
            .args(["hash-object", "-w", "--stdin"])
            .input(bytes)
            .id()
    }

    /// Reads a blob, and fetches it first if a partial clone lacks it.
    pub fn blob(&self, id: Oid) -> Result<Vec<u8>> {
        if let Ok(blob) = self.store.find_blob(id) {
            return Ok(blob.content().to_vec());
        }
        self.fetch_missing(&id.to_string())?;
        let blob = self
            .store
            .find_blob(id)
            .context(format!("read the blob {id}"))?;
        Ok(blob.content().to_vec())
    }

    /// Reads a blob for a search, which should neither download nor scan much. The result is empty
    /// for a blob of more than `max_bytes`, and `None` for one that a partial clone lacks.
    pub fn small_blob(&self, id: Oid, max_bytes: usize) -> Option<Vec<u8>> {
        let blob = self.store.find_blob(id).ok()?;
        if blob.size() > max_bytes {
            return Some(Vec::new());
        }
        Some(blob.content().to_vec())
    }

    /// What `tree` has at `path`. An empty path gives the tree itself.
    pub fn entry(&self, tree: Oid, path: &str) -> Result<Option<Entry>> {
        let mut found = Entry {
            mode: mode::FOLDER,
            id: tree,
        };
        for name in path.split('/').filter(|name| !name.is_empty()) {
            if !found.is_folder() {
                return Ok(None);
            }
            let Some(inner) = self.listing(found.id)?.get(name.as_bytes()) else {
                return Ok(None);
            };
            found = inner;
        }
        Ok(Some(found))
    }

    /// The tree of the folder at `path`, if `tree` has a folder there.
    pub fn subtree(&self, tree: Oid, path: &str) -> Result<Option<Oid>> {
        let folder = self.entry(tree, path)?.filter(|entry| entry.is_folder());
        Ok(folder.map(|folder| folder.id))
    }

    /// The content of the regular file at `path`, if `tree` has one there.
    pub fn read(&self, tree: Oid, path: &str) -> Result<Option<Vec<u8>>> {
        match self.entry(tree, path)? {
            Some(entry) if entry.is_file() => self.blob(entry.id).map(Some),
            _ => Ok(None),
        }
    }

    /// Like [`Self::read`] for a file at the root, which may be a symlink to a tracked file.
    pub fn read_through_link(&self, tree: Oid, name: &str) -> Result<Option<Vec<u8>>> {
        match self.entry(tree, name)? {
            Some(link) if link.is_link() => {
                let target = spelling(&self.blob(link.id)?);
                self.read(tree, target.trim_start_matches("./"))
            }
            _ => self.read(tree, name),
        }
    }

    /// The names in a folder. There are none if `tree` has no such folder.
    pub fn names(&self, tree: Oid, folder: &str) -> Result<Vec<String>> {
        let Some(folder) = self.subtree(tree, folder)? else {
            return Ok(Vec::new());
        };
        Ok(self
            .listing(folder)?
            .rows()
            .map(TreeRow::spelling)
            .collect())
    }

    /// The names of the folders in a folder, each with its tree.
    pub fn folders(&self, tree: Oid, folder: &str) -> Result<Vec<(String, Oid)>> {
        let Some(folder) = self.subtree(tree, folder)? else {
            return Ok(Vec::new());
        };
        Ok(self
            .listing(folder)?
            .rows()
            .filter(|row| row.entry().is_folder())
            .map(|row| (row.spelling(), row.entry().id))
            .collect())
    }

    /// The path of each regular file, with its blob. git-agent's own folder is left out.
    pub fn blobs(&self, tree: Oid) -> Result<Vec<(String, Oid)>> {
        let mut files = Vec::new();
        for row in self.listing(tree)?.rows() {
            if row.name() == HOME.as_bytes() {
                continue;
            }
            let entry = row.entry();
            if entry.is_file() {
                files.push((row.spelling(), entry.id));
            } else if entry.is_folder() {
                // Compared with nothing, every file in it is an addition.
                let mut added = Vec::new();
                self.compare(&(row.spelling() + "/"), None, Some(entry.id), &mut added)?;
                for change in added {
                    if let Some(file) = change.after.filter(|entry| entry.is_file()) {
                        files.push((change.path, file.id));
                    }
                }
            }
        }
        Ok(files)
    }

    /// The id that `tree` would have without the task records. Nothing is written.
    pub fn fingerprint(&self, tree: Oid) -> Result<String> {
        // The policy is in the same folder as the records, and does count.
        let home = match self.entry(tree, HOME)? {
            Some(home) if home.is_folder() => self.hash_with(home.id, "tasks", None)?,
            other => other.map(|entry| entry.id),
        };
        let id = match self.hash_with(tree, HOME, home)? {
            Some(id) => id,
            None => self.empty_tree()?,
        };
        Ok(id.to_string())
    }

    /// The id that `tree` would have with the entry called `name` replaced, or removed. It is
    /// `None` if nothing would be left, since git stores no empty folder.
    fn hash_with(&self, tree: Oid, name: &str, replacement: Option<Oid>) -> Result<Option<Oid>> {
        let mut bytes = Vec::new();
        for row in self.listing(tree)?.rows() {
            let id = if row.name() == name.as_bytes() {
                replacement
            } else {
                Some(row.entry().id)
            };
            if let Some(id) = id {
                bytes.extend_from_slice(row.mode_and_name());
                bytes.push(0);
                bytes.extend_from_slice(id.as_bytes());
            }
        }
        if bytes.is_empty() {
            return Ok(None);
        }
        self.hash_tree(&bytes).map(Some)
    }
}
