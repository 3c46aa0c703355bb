//! Builds trees and commits in a throwaway index. Nothing is checked out, and no hook runs.

use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::build_output::BuildOutput;
use super::command::{Git, spelling};
use super::commit::final_message;
use super::{Entry, Oid, Repo};
use crate::error::{Context, Result};
use crate::file;

/// An index for a checkout, which starts empty and goes when it is dropped.
pub(super) struct TemporaryIndex<'a> {
    checkout: &'a Path,
    /// The folder that objects go to, if it is not the repository's own.
    objects: Option<&'a Path>,
    folder: TempDir,
}

impl<'a> TemporaryIndex<'a> {
    pub fn new(checkout: &'a Path) -> Result<Self> {
        let folder = tempfile::tempdir().context("create a temporary index")?;
        Ok(Self {
            checkout,
            objects: None,
            folder,
        })
    }

    fn of(repo: &'a Repo) -> Result<Self> {
        Ok(Self {
            objects: repo.scratch_objects.as_deref(),
            ..Self::new(&repo.root)?
        })
    }

    /// A command that uses this index.
    pub fn git(&self) -> Git {
        // Nothing is checked out from here, so line ends need not survive a round trip.
        Git::in_checkout(self.checkout)
            .with_objects(self.objects)
            .with_index(&self.path())
            .setting("core.safecrlf=false")
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("index")
    }

    /// Starts from the index at `original`, so that git need not read every file again.
    fn copy_from(&self, original: &Path) -> io::Result<()> {
        let Some(mut source) = file::if_present(file::open(original))? else {
            return Ok(());
        };
        let mut copy = std::fs::File::create(self.path())?;
        io::copy(&mut source, &mut copy)?;
        // Git tells a same-size edit from an unchanged file by comparing with the index's time.
        copy.set_modified(source.metadata()?.modified()?)
    }
}

/// Does [`Repo::tree_with`] in the repository of `checkout`, or with its `objects` in another folder.
pub(super) fn tree_with<'a>(
    checkout: &Path,
    objects: Option<&Path>,
    tree: Oid,
    entries: impl Iterator<Item = (&'a str, Option<Entry>)>,
) -> Result<Oid> {
    let lines: Vec<String> = entries
        .map(|(path, entry)| Entry::index_line(entry, path, tree))
        .collect();
    if lines.is_empty() {
        return Ok(tree);
    }
    let index = TemporaryIndex {
        objects,
        ..TemporaryIndex::new(checkout)?
    };
    index.git().args(["read-tree", &tree.to_string()]).run()?;
    index
        .git()
        .args(["update-index", "--replace", "-z", "--index-info"])
        .paths(lines)
        .run()?;
    // Otherwise a partial clone would fetch every blob of the tree.
    index.git().args(["write-tree", "--missing-ok"]).id()
}

impl Repo {
    /// The checkout as a tree, if it has uncommitted work.
    pub fn snapshot(&self) -> Result<Option<Oid>> {
        if self.uncommitted()?.is_empty() {
            return Ok(None);
        }
        self.working_tree().map(Some)
    }

    /// The checkout as a tree. Untracked build output and other repositories are left out.
    pub fn working_tree(&self) -> Result<Oid> {
        Ok(self.working_tree_up_to(u64::MAX)?.0)
    }

    /// Like [`Self::working_tree`], but also without the untracked files of more than `max_bytes`,
    /// whose paths are returned.
    pub fn working_tree_up_to(&self, max_bytes: u64) -> Result<(Oid, Vec<String>)> {
        let index = TemporaryIndex::of(self)?;
        index
            .copy_from(&self.git_dir.join("index"))
            .context("copy the index")?;
        index.git().args(["add", "--update"]).run()?;
        let mut new = index
            .git()
            .args(["ls-files", "--others", "--exclude-standard", "-z"])
            .entries()?;
        let mut output = BuildOutput::new(self.conventions, &self.root, self.git_dir.clone());
        // Git lists another repository as one path, which ends in a slash.
        new.retain(|path| !path.ends_with(b"/") && !output.contains(&spelling(path)));
        let large = new.extract_if(.., |path| {
            let data = self.root.join(spelling(path)).symlink_metadata();
            data.is_ok_and(|data| data.len() > max_bytes)
        });
        let left_out = large.map(|path| spelling(&path)).collect();
        if !new.is_empty() {
            // With `--remove`, a file that has gone since the listing is no error.
            index
                .git()
                .args(["update-index", "--add", "--remove", "--replace"])
                .args(["-z", "--stdin"])
                .paths(new)
                .run()?;
        }
        Ok((index.git().arg("write-tree").id()?, left_out))
    }

    /// Returns `tree` with these paths set, or removed where there is no entry.
    pub fn tree_with<'a>(
        &self,
        tree: Oid,
        entries: impl Iterator<Item = (&'a str, Option<Entry>)>,
    ) -> Result<Oid> {
        tree_with(&self.root, self.scratch_objects.as_deref(), tree, entries)
    }

    /// A commit of `tree` that no ref leads to. It is `parent` itself if that has the tree, and
    /// otherwise its child.
    pub fn loose_commit(&self, tree: Oid, parent: Oid) -> Result<Oid> {
        if self.tree_with_id(&tree.to_string()) == self.tree_with_id(&parent.to_string()) {
            return Ok(parent);
        }
        self.git()
            .anonymously()
            .args(["commit-tree", "--no-gpg-sign", "-m", "Uncommitted work"])
            .args(["-p", &parent.to_string()])
            .arg(format!("{tree}^{{tree}}"))
            .id()
    }

    /// Makes a child of `parent` that adds `files` byte for byte. It is signed if the user signs
    /// commits.
    pub fn commit_files(
        &self,
        parent: Oid,
        files: &[(String, Vec<u8>)],
        message: &str,
    ) -> Result<Oid> {
        let parent = parent.to_string();
        let index = TemporaryIndex::new(&self.root)?;
        index.git().args(["read-tree", &parent]).run()?;
        for (path, bytes) in files {
            let blob = self.write_blob(bytes)?;
            index
                .git()
                .args(["update-index", "--add", "--cacheinfo"])
                .args(["100644", &blob.to_string(), path])
                .run()?;
        }
        let tree = index.git().args(["write-tree", "--missing-ok"]).text()?;
        let message = final_message(|| self.git(), message)?;
        let mut commit = self.git().args(["commit-tree", &tree, "-p", &parent]);
        // Unlike `git commit`, this command does not read the setting itself.
        if self.git().flag("commit.gpgSign") == Some(true) {
            commit = commit.arg("-S");
        }
        commit.input(format!("{}\n", message.trim_end())).id()
    }
}
