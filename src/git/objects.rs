//! Reads commits, trees and blobs into owned values. A missing object is always an error.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use git2::{ObjectType, Oid, Tree, TreeEntry};

use super::Repo;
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
    pub(super) fn index_line(entry: Option<Self>, path: &str) -> String {
        let Self { mode, id } = entry.unwrap_or(Self { mode: 0, id: Oid::ZERO_SHA1 });
        format!("{mode:o} {id}\t{path}")
    }

    pub(super) fn of(entry: &TreeEntry) -> Self {
        Self { mode: entry.filemode() as u32, id: entry.id() }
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
        let state =
            |entry: Entry| FileState { mode: format!("{:o}", entry.mode), blob: entry.id.to_string() };
        Self { path: change.path.clone(), before: change.before.map(state), after: change.after.map(state) }
    }
}

impl From<&FileChange> for Change {
    fn from(change: &FileChange) -> Self {
        let entry = |state: &FileState| {
            Some(Entry { mode: u32::from_str_radix(&state.mode, 8).ok()?, id: state.blob.parse().ok()? })
        };
        Self {
            path: change.path.clone(),
            before: change.before.as_ref().and_then(entry),
            after: change.after.as_ref().and_then(entry),
        }
    }
}

/// The entries of trees that are too large for libgit2's cache, as that of the task records can be.
pub(super) type LargeTrees = RefCell<HashMap<Oid, HashMap<Box<[u8]>, Entry>>>;

/// Every `tree` parameter also takes a commit.
impl Repo {
    /// For `HEAD`, a full id or a full name. What a person typed goes to [`Self::resolve`].
    pub fn commit_named(&self, revision: &str) -> Option<Oid> {
        Some(self.store.revparse_single(revision).ok()?.peel_to_commit().ok()?.id())
    }

    /// A commit that is here, by its full id. Text from a record or an event is no revision.
    pub fn commit_with_id(&self, id: &str) -> Option<Oid> {
        self.commit_named(&id.parse::<Oid>().ok().filter(|_| id.len() == 40)?.to_string())
    }

    pub(super) fn tree(&self, id: Oid) -> Result<Tree<'_>> {
        let tree = || self.store.find_object(id, None)?.peel_to_tree();
        tree().or_else(|_| {
            self.fetch_missing(&format!("{id}^{{tree}}"))
                .and(tree().context(format!("read the tree of {id}")))
        })
    }

    /// libgit2 fetches nothing in a partial clone, and the binary does.
    fn fetch_missing(&self, id: &str) -> Result<()> {
        self.git().args(["cat-file", "-e", id]).run().map_err(|_| {
            Error::failure(format!("the object {id} is missing from this repository"))
                .hint("fetch it (`git fetch --refetch`), or check the repository with `git fsck`")
        })
    }

    pub fn empty_tree(&self) -> Result<Oid> {
        Oid::hash_object(ObjectType::Tree, b"").context("hash a tree")
    }

    pub fn write_blob(&self, bytes: &[u8]) -> Result<Oid> {
        self.git().args(["hash-object", "-w", "--stdin"]).input(bytes).id()
    }

    pub fn blob(&self, id: Oid) -> Result<Vec<u8>> {
        let blob = || self.store.find_blob(id).map(|blob| blob.content().to_vec());
        blob().or_else(|_| {
            self.fetch_missing(&id.to_string()).and(blob().context(format!("read the blob {id}")))
        })
    }

    pub fn entry(&self, tree: Oid, path: &str) -> Result<Option<Entry>> {
        let mut found = Entry { mode: 0o040_000, id: tree };
        for name in path.split('/').filter(|name| !name.is_empty()) {
            match found.is_folder().then(|| self.child(found.id, name.as_bytes())).transpose()?.flatten() {
                Some(entry) => found = entry,
                None => return Ok(None),
            }
        }
        Ok(Some(found))
    }

    fn child(&self, folder: Oid, name: &[u8]) -> Result<Option<Entry>> {
        let mut large = self.large_trees.borrow_mut();
        if let Some(entries) = large.get(&folder) {
            return Ok(entries.get(name).copied());
        }
        if name.contains(&0) {
            return Ok(None);
        }
        let tree = self.tree(folder)?;
        if tree.len() > 200 {
            if large.len() >= 8 {
                large.clear();
            }
            large.insert(
                folder,
                tree.iter().map(|entry| (entry.name_bytes().into(), Entry::of(&entry))).collect(),
            );
        }
        Ok(tree.get_name_bytes(name).as_ref().map(Entry::of))
    }

    /// The content of a regular file.
    pub fn read(&self, tree: Oid, path: &str) -> Result<Option<Vec<u8>>> {
        self.entry(tree, path)?.filter(|entry| entry.is_file()).map(|entry| self.blob(entry.id)).transpose()
    }

    /// Like [`Self::read`] for a file at the root, which may be a symlink to a tracked file.
    pub fn read_through_link(&self, tree: Oid, name: &str) -> Result<Option<Vec<u8>>> {
        match self.entry(tree, name)? {
            Some(link) if link.is_link() => {
                self.read(tree, String::from_utf8_lossy(&self.blob(link.id)?).trim_start_matches("./"))
            }
            _ => self.read(tree, name),
        }
    }

    /// The names in a folder; none if there is no such folder.
    pub fn names(&self, tree: Oid, folder: &str) -> Result<Vec<String>> {
        let Some(folder) = self.entry(tree, folder)?.filter(|entry| entry.is_folder()) else {
            return Ok(Vec::new());
        };
        Ok(self.tree(folder.id)?.iter().map(|entry| name(&entry)).collect())
    }

    /// The folders in a folder, each with its tree.
    pub fn folders(&self, tree: Oid, folder: &str) -> Result<Vec<(String, Oid)>> {
        let Some(folder) = self.entry(tree, folder)?.filter(|entry| entry.is_folder()) else {
            return Ok(Vec::new());
        };
        let tree = self.tree(folder.id)?;
        Ok(tree.iter().filter(|e| Entry::of(e).is_folder()).map(|entry| (name(&entry), entry.id())).collect())
    }

    /// Each regular file with its blob, git-agent's own aside.
    pub fn blobs(&self, tree: Oid) -> Result<Vec<(String, Oid)>> {
        let mut all = Vec::new();
        for entry in self.tree(tree)?.iter().filter(|entry| entry.name_bytes() != HOME.as_bytes()) {
            match Entry::of(&entry) {
                inner if inner.is_folder() => {
                    self.compare(&(name(&entry) + "/"), None, Some(inner.id), &mut all)?
                }
                file => all.push(Change { path: name(&entry), before: None, after: Some(file) }),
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
        Some(if blob.size() <= most { blob.content().to_vec() } else { Vec::new() })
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
            Ok::<_, Error>(self.entry(tree, folder)?.filter(|entry| entry.is_folder()).map(|entry| entry.id))
        };
        let mut changes = Vec::new();
        self.compare(&format!("{folder}/"), inner(before)?, inner(after)?, &mut changes)?;
        Ok(changes)
    }

    fn compare(
        &self,
        prefix: &str,
        before: Option<Oid>,
        after: Option<Oid>,
        out: &mut Vec<Change>,
    ) -> Result<()> {
        let [old, new] = [before, after].map(|side| side.map(|id| self.tree(id)).transpose());
        let (old, new) = (old?, new?);
        let mut sides = [&old, &new].map(|tree| tree.iter().flat_map(Tree::iter).peekable());
        let mut pairs = BTreeMap::<Vec<u8>, [Option<Entry>; 2]>::new();
        // Both trees are sorted, so equal entries meet, and only the others are copied.
        loop {
            let [old, new] = &mut sides;
            let side = match (old.peek(), new.peek()) {
                (Some(a), Some(b)) if a.name_bytes() == b.name_bytes() && Entry::of(a) == Entry::of(b) => {
                    drop((old.next(), new.next()));
                    continue;
                }
                (Some(a), Some(b)) => usize::from(a > b),
                (old, _) => usize::from(old.is_none()),
            };
            let Some(entry) = sides[side].next() else { break };
            let slot = &mut pairs.entry(entry.name_bytes().into()).or_default()[side];
            if slot.replace(Entry::of(&entry)).is_some() {
                return Err(Error::failure(format!("a tree names {prefix}{} twice", name(&entry))));
            }
        }
        for (name, pair) in pairs.into_iter().filter(|(_, [before, after])| before != after) {
            let path = format!("{prefix}{}", spell(&name));
            let [before, after] = pair.map(|side| side.filter(|e| e.is_folder()).map(|e| e.id));
            if before.or(after).is_some() {
                self.compare(&format!("{path}/"), before, after, out)?;
            }
            let [before, after] = pair.map(|side| side.filter(|entry| !entry.is_folder()));
            if before.or(after).is_some() {
                out.push(Change { path, before, after });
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
        Ok(self.id_with(tree, HOME, home)?.map_or_else(|| self.empty_tree(), Ok)?.to_string())
    }

    /// The id of `tree` with one entry replaced or removed; `None` if nothing is left.
    fn id_with(&self, tree: Oid, replaced: &str, by: Option<Oid>) -> Result<Option<Oid>> {
        let mut bytes = Vec::new();
        for entry in &self.tree(tree)? {
            let id = if entry.name_bytes() == replaced.as_bytes() { by } else { Some(entry.id()) };
            if let Some(id) = id {
                let mode = format!("{:o} ", entry.filemode_raw());
                bytes.extend([mode.as_bytes(), entry.name_bytes(), b"\0", id.as_bytes()].concat());
            }
        }
        let hash = || Oid::hash_object(ObjectType::Tree, &bytes).context("hash a tree");
        (!bytes.is_empty()).then(hash).transpose()
    }
}

pub(super) fn name(entry: &TreeEntry) -> String {
    spell(entry.name_bytes())
}

/// Bytes that are not UTF-8 are escaped, so that two names stay two.
fn spell(name: &[u8]) -> String {
    name.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}
