//! Gives a worktree its submodules as plain files, so that nothing is fetched and no setting changes.

use std::path::{Path, PathBuf};

use super::Worktree;
use super::command::Git;
use super::staging::TemporaryIndex;
use crate::error::{Error, Result};

/// A submodule as an index names it.
struct Gitlink {
    path: String,
    commit: String,
}

impl Worktree {
    /// Each submodule's path, and its folder here.
    pub fn submodules(&self) -> Result<Vec<(String, PathBuf)>> {
        let mut submodules = Vec::new();
        if !self.has_submodules() {
            return Ok(submodules);
        }
        for Gitlink { path, .. } in gitlinks(self.git())? {
            let place = self.path().join(&path);
            // Callers empty these folders, so no symlink may be on the way.
            if place.is_dir() && place.canonicalize().is_ok_and(|real| real == place) {
                submodules.push((path, place));
            }
        }
        Ok(submodules)
    }

    /// Writes each submodule's files, at the commit that the index names, from the user's clone of it.
    pub fn fill_submodules(&self) -> Result<()> {
        if !self.has_submodules() {
            return Ok(());
        }
        fill(self.git(), self.owner(), self.path())
    }

    fn has_submodules(&self) -> bool {
        self.path().join(".gitmodules").exists()
    }
}

/// The submodules in the index that `git` uses.
fn gitlinks(git: Git) -> Result<Vec<Gitlink>> {
    let mut links = Vec::new();
    // Each entry is `mode id stage\tpath`.
    for entry in git.args(["ls-files", "-z", "--stage"]).text_entries()? {
        if let Some(rest) = entry.strip_prefix("160000 ")
            && let Some((commit, path)) = rest.split_once(" 0\t")
        {
            links.push(Gitlink {
                path: path.into(),
                commit: commit.into(),
            });
        }
    }
    Ok(links)
}

/// Fills the submodules that the index of `git` names below `ours`, from their clones below `theirs`.
fn fill(git: Git, theirs: &Path, ours: &Path) -> Result<()> {
    for Gitlink { path, commit } in gitlinks(git)? {
        let source = theirs.join(&path);
        let destination = ours.join(&path);
        // One that the user has not checked out stays empty here too.
        if !source.join(".git").exists()
            || destination.join(".git").exists()
            || destination.is_symlink()
        {
            continue;
        }
        let index = TemporaryIndex::new(&source)?;
        if !index.git().args(["read-tree", &commit]).succeeds() {
            return Err(Error::failure(format!(
                "your clone of the submodule {path} lacks the commit {commit}"
            ))
            .hint("git submodule foreach git fetch"));
        }
        let _ = std::fs::remove_dir_all(&destination);
        index
            .git()
            .args(["checkout-index", "--all", "--force"])
            .arg(format!("--prefix={}/", destination.display()))
            .run()?;
        fill(index.git(), &source, &destination)?;
    }
    Ok(())
}
