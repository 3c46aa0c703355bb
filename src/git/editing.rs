//! Reads and writes single files of a worktree, without following a link out of it.

use std::fs;
use std::path::PathBuf;

use super::{Entry, Oid, Worktree, staging};
use crate::error::{Context, Error, Result};
use crate::file;
use crate::record::TASKS;

/// A word in a file.
pub struct Mention {
    pub path: String,
    /// It counts from 1.
    pub line: usize,
    pub word: String,
}

impl Worktree {
    /// The place of a relative path. Fails if the way there leads through a symlink or into
    /// another repository.
    pub fn resolve(&self, path: &str) -> Result<PathBuf> {
        let mut place = self.path().to_owned();
        for name in path.split('/') {
            place.push(name);
            // Some file systems ignore case, and take `.GIT` for `.git`.
            let escapes = ["", ".", "..", ".git"].contains(&name.to_lowercase().as_str());
            if escapes || place.is_symlink() || place.join(".git").exists() {
                return Err(Error::input(format!(
                    "{path} leads through a link or out of the repository"
                )));
            }
        }
        Ok(place)
    }

    /// Reads a file as it is checked out, after git's filters.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let place = self.resolve(path)?;
        if !place.exists() {
            return Ok(None);
        }
        file::read(place).map(Some).context(format!("read {path}"))
    }

    /// Writes and stages files. An existing file keeps its mode.
    pub fn write(&self, files: &[(String, Vec<u8>)]) -> Result<()> {
        for (path, bytes) in files {
            let place = self.resolve(path)?;
            // Git shows no pipe that a command has left, and writing to one would wait for ever.
            if file::is_special(&place) {
                file::remove(&place);
            }
            fs::create_dir_all(place.parent().unwrap_or(self.path()))
                .and_then(|()| fs::write(&place, bytes))
                .context(format!("write {path}"))?;
        }
        for (path, _) in files.iter().filter(|(path, _)| path.starts_with(TASKS)) {
            // A hidden record must be unmarked before it can be staged. The command fails for a
            // new path, which has no such mark.
            self.git()
                .args(["update-index", "--no-skip-worktree", "--", path])
                .output()?;
        }
        self.stage(files.iter().map(|(path, _)| path))
    }

    pub(super) fn stage<P: AsRef<[u8]>>(&self, paths: impl IntoIterator<Item = P>) -> Result<()> {
        self.git()
            .args(["update-index", "--add", "--replace", "-z", "--stdin"])
            .paths(paths)
            .run()
    }

    /// Returns `tree` with these paths set, or removed where there is no entry. The worktree's
    /// files stay as they are.
    pub fn tree_with_entries(&self, tree: Oid, entries: &[(&str, Option<Entry>)]) -> Result<Oid> {
        staging::tree_with(self.owner(), None, tree, entries.iter().copied())
    }

    pub fn is_ignored(&self, path: &str) -> Result<bool> {
        let output = self
            .git()
            .args(["check-ignore", "-z", "--stdin"])
            .paths([path])
            .output()?;
        Ok(output.status.success())
    }

    /// Whether the index has this file, or a file in this folder.
    pub fn is_tracked(&self, path: &str) -> Result<bool> {
        self.tracks(&format!(":(literal){path}"))
    }

    /// Whether any file in the index matches a pathspec, such as `*.md`.
    pub fn tracks(&self, pathspec: &str) -> Result<bool> {
        let listing = self.git().args(["ls-files", "-z", "--", pathspec]);
        Ok(!listing.bytes()?.is_empty())
    }

    /// The files in the index that match a pathspec.
    pub fn tracked_matching(&self, pathspec: &str) -> Result<Vec<String>> {
        self.git()
            .args(["ls-files", "-z", "--", pathspec])
            .text_entries()
    }

    /// The folders that hold a tracked file called `name`. Each is empty or ends in `/`.
    pub fn folders_with(&self, name: &str) -> Result<Vec<String>> {
        let files = self.tracked_matching(&format!(":(glob)**/{name}"))?;
        Ok(files
            .iter()
            .filter_map(|path| path.strip_suffix(name))
            .map(String::from)
            .collect())
    }

    /// The untracked files that match a pathspec, ignored or not. Folders with one of the `skipped`
    /// names are not searched.
    pub fn untracked_matching(&self, pathspec: &str, skipped: &[&str]) -> Result<Vec<PathBuf>> {
        let paths = self
            .git()
            .args(["ls-files", "-z", "--others"])
            .args(skipped.iter().map(|name| format!("--exclude={name}")))
            .args(["--", pathspec])
            .text_entries()?;
        Ok(paths.iter().map(|path| self.path().join(path)).collect())
    }

    /// The tracked files that differ from the index.
    pub fn modified(&self) -> Result<Vec<String>> {
        self.git()
            .args(["diff", "--name-only", "-z"])
            .args(["--no-renames", "--ignore-submodules"])
            .text_entries()
    }

    /// Each place where a tracked file has one of these words, but for the files that match one of
    /// the `excluded` patterns.
    pub fn mentions(&self, words: &[&str], excluded: &[&str]) -> Vec<Mention> {
        if words.is_empty() {
            return Vec::new();
        }
        let pathspecs = excluded.iter().map(|pattern| format!(":!{pattern}"));
        // Git fails where it finds nothing.
        let found = self
            .git()
            .args(["grep", "--cached", "-I", "--only-matching", "--line-number"])
            .args(["--null", "--no-color", "--no-column"])
            .args(["--word-regexp", "--fixed-strings", "-f", "-", "--"])
            .args(pathspecs)
            .input(words.join("\n"))
            .text()
            .unwrap_or_default();
        let mentions = found.lines().filter_map(|row| {
            let mut fields = row.split('\0');
            Some(Mention {
                path: fields.next()?.into(),
                line: fields.next()?.parse().ok()?,
                word: fields.next()?.into(),
            })
        });
        mentions.collect()
    }
}
