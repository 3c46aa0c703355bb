//! What a worktree lacks that the user's checkout has: ignored files, builds and submodules' files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Worktree;
use super::command::Git;
use super::slot::WorktreeSlot;
use crate::error::{Context, Error, Result};
use crate::file;

const INCLUDE: &str = ".worktreeinclude";

impl Worktree {
    /// The ignored paths of the user's checkout. A folder that is ignored whole ends in `/`.
    pub fn ignored_by_owner(&self) -> BTreeSet<String> {
        // A bare repository has no checkout to list.
        self.owners_ignored
            .get_or_init(|| super::checkout::ignored_code(self.owner()).unwrap_or_default())
            .clone()
    }

    /// The user's ignored folders that are not here. Hidden ones, packages and caches are left out.
    pub fn absent_folders(&self) -> Vec<String> {
        let mut output = self.owners_build_output();
        let is_plain = |path: &&str| {
            !path.split('/').any(|name| name.starts_with('.'))
                && !output.contains(path)
                && !self.path().join(path).exists()
        };
        self.ignored_by_owner()
            .iter()
            .filter_map(|path| path.strip_suffix('/'))
            .filter(is_plain)
            .map(String::from)
            .collect()
    }

    /// The ignored files that the user's `.worktreeinclude` names, in gitignore's syntax.
    pub fn included_by_owner(&self) -> Result<Vec<String>> {
        // Git would wait for ever if this were a named pipe.
        let list = file::if_present(file::open(self.owner().join(INCLUDE)));
        if list.context(format!("read {INCLUDE}"))?.is_none() {
            return Ok(Vec::new());
        }
        let named = Git::at(self.owner())
            .args([
                "ls-files",
                "-z",
                "--others",
                "--ignored",
                "--exclude-from",
                INCLUDE,
            ])
            .entries()?;
        let ignored = Git::at(self.owner())
            .args(["check-ignore", "-z", "--stdin"])
            .paths(named)
            .output()?
            .stdout;
        Ok(String::from_utf8_lossy(&ignored)
            .split_terminator('\0')
            .map(String::from)
            .collect())
    }

    /// The user's private files: those that `.worktreeinclude` lends, less installed packages.
    pub(super) fn lent_files(&self) -> Result<&BTreeSet<String>> {
        if let Some(lent) = self.lent.get() {
            return Ok(lent);
        }
        let mut output = self.owners_build_output();
        let mut paths = self.included_by_owner()?;
        paths.retain(|path| !output.contains(path));
        Ok(self.lent.get_or_init(|| paths.into_iter().collect()))
    }

    /// The folders that hold a tracked file called `name`, each empty or ending in `/`.
    pub fn folders_with(&self, name: &str) -> Result<Vec<String>> {
        let files = self
            .git()
            .args(["ls-files", "-z", "--", &format!(":(glob)**/{name}")])
            .text_entries()?;
        Ok(files
            .iter()
            .filter_map(|path| Some(path.strip_suffix(name)?.to_owned()))
            .collect())
    }

    /// The folders that are costly to fill again: Cargo's builds and Node's packages.
    fn costly(&self) -> Result<Vec<(String, PathBuf)>> {
        let mut folders = Vec::new();
        for (name, manifest) in self.output_rules.reusable {
            for path in self
                .folders_with(manifest)?
                .into_iter()
                .map(|folder| folder + name)
            {
                folders.extend(self.resolve(&path).map(|place| (path, place)));
            }
        }
        Ok(folders)
    }

    pub(super) fn shelve(&self, slot: &WorktreeSlot) -> Result<()> {
        for (path, place) in self.costly()? {
            if place.is_dir() && !self.is_tracked(&path)? {
                let _ = std::fs::remove_dir_all(slot.shelf(&path));
                let _ = std::fs::rename(place, slot.shelf(&path));
            }
        }
        Ok(())
    }

    pub(super) fn unshelve(&self, slot: &WorktreeSlot) -> Result<()> {
        for (path, place) in self.costly()? {
            let _ = std::fs::rename(slot.shelf(&path), place);
        }
        Ok(())
    }

    pub fn is_tracked(&self, path: &str) -> Result<bool> {
        Ok(!self
            .git()
            .args(["ls-files", "-z", "--", &format!(":(literal){path}")])
            .bytes()?
            .is_empty())
    }

    pub fn has_python(&self) -> Result<bool> {
        Ok(!self
            .git()
            .args(["ls-files", "-z", "--", "*.py"])
            .bytes()?
            .is_empty())
    }

    /// Whether a tracked file has this word, documents and the settings of CI aside.
    pub fn code_mentions(&self, word: &str) -> bool {
        let grep = [
            "grep",
            "--quiet",
            "--cached",
            "-I",
            "--word-regexp",
            "--fixed-strings",
            "-e",
            word,
        ];
        self.git()
            .args(grep)
            .args(["--", ":!.*", ":!*.md", ":!*.rst"])
            .run()
            .is_ok()
    }

    /// XML files that git does not track, as test reports are. Installed packages are left out.
    pub fn untracked_xml(&self) -> Result<Vec<PathBuf>> {
        let list = [
            "ls-files",
            "-z",
            "--others",
            "--exclude=node_modules",
            "--exclude=.venv",
            "--",
            "*.xml",
        ];
        Ok(self
            .git()
            .args(list)
            .text_entries()?
            .iter()
            .map(|path| self.path().join(path))
            .collect())
    }

    /// Each submodule's path, and its folder here.
    pub fn submodules(&self) -> Result<Vec<(String, PathBuf)>> {
        if !self.path().join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let entries = self
            .git()
            .args(["ls-files", "-z", "--stage"])
            .text_entries()?;
        let paths = entries
            .iter()
            .filter_map(|entry| Some(entry.strip_prefix("160000 ")?.split_once('\t')?.1));
        let places = paths.map(|path| (path.to_owned(), self.path().join(path)));
        Ok(places
            .filter(|(_, place)| {
                place
                    .canonicalize()
                    .is_ok_and(|real| real == *place && real.is_dir())
            })
            .collect())
    }

    /// Writes each submodule's files, at the commit that the index names, from the user's clone of
    /// it. They are plain files, so nothing is fetched and no setting changes.
    pub fn fill_submodules(&self) -> Result<()> {
        match self.path().join(".gitmodules").exists() {
            true => fill(self.git(), self.owner(), self.path()),
            false => Ok(()),
        }
    }
}

fn fill(index: Git, source: &Path, destination: &Path) -> Result<()> {
    for entry in index.args(["ls-files", "-z", "--stage"]).text_entries()? {
        let Some((commit, path)) = entry
            .strip_prefix("160000 ")
            .and_then(|rest| rest.split_once(" 0\t"))
        else {
            continue;
        };
        let (source, destination) = (source.join(path), destination.join(path));
        // One that the user has not checked out stays empty here too.
        if !source.join(".git").exists()
            || destination.join(".git").exists()
            || destination.is_symlink()
        {
            continue;
        }
        let scratch = tempfile::tempdir().context("create a temporary index")?;
        let git = || {
            Git::at(&source)
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
                .args(["-c", "core.splitIndex=false"])
        };
        git().args(["read-tree", commit]).run().map_err(|_| {
            Error::failure(format!(
                "your clone of the submodule {path} lacks the commit {commit}"
            ))
            .hint("git submodule foreach git fetch")
        })?;
        let _ = std::fs::remove_dir_all(&destination);
        git()
            .args([
                "checkout-index",
                "--all",
                "--force",
                &format!("--prefix={}/", destination.display()),
            ])
            .run()?;
        fill(git(), &source, &destination)?;
    }
    Ok(())
}
