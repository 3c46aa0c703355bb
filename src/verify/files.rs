//! Lets the plan and the judge read the files that a change leaves alone.

use std::cell::OnceCell;

use crate::code::Source;
use crate::git::{Entry, Oid, Repo};

/// A larger file is run, and not read.
const MAX_BYTES: usize = 2 << 20;

/// The files on both sides of a change. One that is absent, binary or very large has no text.
pub trait Files {
    /// The paths that the base has.
    fn old_paths(&self) -> &[String];
    fn old_text(&self, path: &str) -> String;
    fn new_text(&self, path: &str) -> String;
}

/// The files of two trees, which are read as they are asked for.
pub struct TreeFiles<'a> {
    repo: &'a Repo,
    base: Oid,
    tree: Oid,
    old_paths: OnceCell<Vec<String>>,
}

impl<'a> TreeFiles<'a> {
    pub fn new(repo: &'a Repo, base: Oid, tree: Oid) -> Self {
        Self {
            repo,
            base,
            tree,
            old_paths: OnceCell::new(),
        }
    }

    fn text_in(&self, tree: Oid, path: &str) -> String {
        text_of(self.repo, self.repo.entry(tree, path).unwrap_or_default())
    }
}

impl Files for TreeFiles<'_> {
    fn old_paths(&self) -> &[String] {
        self.old_paths.get_or_init(|| {
            let blobs = self.repo.blobs(self.base).unwrap_or_default();
            blobs.into_iter().map(|(path, _)| path).collect()
        })
    }

    fn old_text(&self, path: &str) -> String {
        self.text_in(self.base, path)
    }

    fn new_text(&self, path: &str) -> String {
        self.text_in(self.tree, path)
    }
}

/// The text of one side of a change. It is empty for anything but a plain file.
pub fn text_of(repo: &Repo, entry: Option<Entry>) -> String {
    let Some(entry) = entry.filter(|entry| entry.is_file()) else {
        return String::new();
    };
    // A partial clone may lack the blob, and only the second call fetches it.
    let bytes = repo
        .small_blob(entry.id, MAX_BYTES)
        .or_else(|| repo.blob(entry.id).ok())
        .unwrap_or_default();
    Source::decode(&bytes)
        .map(|source| source.text().into())
        .unwrap_or_default()
}
