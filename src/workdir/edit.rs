//! The worktree as a writer uses it: trees go in, and new trees come out.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::dependencies::{self, LOCKERS, Locker};
use super::{Finished, Workdir};
use crate::error::{Context, Result};
use crate::git::{Change, LeftBy, Oid, Omission};
use crate::{secrets, text};

/// File times are coarse, so this much must pass before a new file is surely newer than the last.
const CLOCK_TICK: Duration = Duration::from_millis(15);

/// What a command has left.
pub struct Captured<T = Finished> {
    /// How the command ended. It is an error if the command was interrupted.
    pub finished: Result<T>,
    pub tree: Oid,
    /// The ignored files and the empty folders that it made. They are deleted, since checks must
    /// pass on what is committed.
    pub dropped: Vec<String>,
}

impl Workdir<'_> {
    /// A file of `tree`, as a checkout has it.
    pub fn read(&self, tree: Oid, path: &str) -> Result<Option<Vec<u8>>> {
        self.worktree.restore(tree)?;
        // This refuses a path that leads through a link.
        self.worktree.resolve(path)?;
        match self.repo.entry(tree, path)? {
            Some(entry) if entry.is_file() => self.worktree.read(path),
            _ => Ok(None),
        }
    }

    /// Returns `tree` with these files written over it.
    pub fn tree_with(&self, tree: Oid, files: &[(String, Vec<u8>)]) -> Result<Oid> {
        self.worktree.restore(tree)?;
        self.worktree.write(files)?;
        self.worktree.tree()
    }

    /// Has `run` start a command in a checkout of `tree`, and takes in what that command changes.
    pub fn capture<T>(
        &mut self,
        tree: Oid,
        run: impl FnOnce(&Self, &Path) -> Result<T>,
    ) -> Result<Captured<T>> {
        self.prepare(tree)?;
        // What was just installed must be older than the marker, or it would count as altered.
        std::thread::sleep(CLOCK_TICK);
        let worktree = &self.worktree;
        let head = worktree.head()?;
        let untracked = worktree.snapshot_untracked()?;
        // The time is taken from a new file, so that it is by the same clock as the files' own.
        let marker = tempfile::tempfile_in(worktree.cache())
            .and_then(|file| file.metadata())
            .context("read the clock")?;

        // An error is not returned yet, so that an interrupted command's edits are still taken in.
        let finished = run(self, worktree.path());

        worktree.stage_work(head, &untracked)?;
        let dropped = worktree.sweep(&untracked, LeftBy::Writer)?;
        let discarded = dependencies::discard_altered(worktree, &self.projects.homes(), &marker)?;
        if !discarded.is_empty() {
            // This makes the next `prepare` provide the deleted packages again.
            self.provisions.tree = None;
        }
        for (path, _) in worktree.submodules()? {
            if discarded.contains(&path) {
                worktree.note_omission(&path, Omission::InSubmodule);
                self.events.notice(format!(
                    "{path} is a submodule, so edits in it are neither committed nor checked"
                ));
            }
        }
        Ok(Captured {
            finished,
            tree: worktree.tree()?,
            dropped,
        })
    }

    /// Brings the lock files of the manifests that have changed since `since` up to date. Returns the
    /// new tree, and what went wrong on the way.
    pub fn with_locks_updated(&mut self, since: Oid, mut tree: Oid) -> Result<(Oid, Vec<String>)> {
        let changes = self.repo.changes(since, tree)?;
        let mut problems = Vec::new();
        for locker in &LOCKERS {
            for folder in self.lock_folders(locker, tree, &changes) {
                match self.update_lock(locker, tree, &folder)? {
                    Ok(locked) => tree = locked,
                    Err(problem) => problems.push(secrets::clean(&problem)),
                }
            }
        }
        Ok((tree, problems))
    }

    /// The folders of this package manager's lock files whose manifests are among `changes`.
    fn lock_folders(&self, locker: &Locker, tree: Oid, changes: &[Change]) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for change in changes {
            let path = Path::new(&change.path);
            if !path.ends_with(locker.manifest) {
                continue;
            }
            // A workspace's members share the lock file at its root.
            let nearest = path.ancestors().skip(1).map(PathBuf::from).find(|folder| {
                let lock = folder.join(locker.files[0]);
                matches!(self.repo.entry(tree, &lock.to_string_lossy()), Ok(Some(_)))
            });
            if let Some(folder) = nearest
                && !folders.contains(&folder)
            {
                folders.push(folder);
            }
        }
        folders
    }

    /// The tree with the lock files in `folder` updated, or else the package manager's complaint.
    fn update_lock(
        &self,
        locker: &Locker,
        tree: Oid,
        folder: &Path,
    ) -> Result<Result<Oid, String>> {
        let paths: Vec<String> = locker
            .files
            .iter()
            .map(|name| folder.join(name).to_string_lossy().into())
            .collect();
        self.events
            .step(format!("Updating {}", text::some_of(&paths)));
        self.worktree.restore(tree)?;
        let confined = self.package_managers_shell("")?;
        let shell = confined.as_ref().unwrap_or(self.shell_at(""));
        let place = self.worktree.path().join(folder);
        if let Some(problem) = locker.update(shell, &place, &self.worktree.cache())? {
            return Ok(Err(problem));
        }
        let mut written = Vec::new();
        for path in paths {
            if let Some(bytes) = self.worktree.read(&path)? {
                written.push((path, bytes));
            }
        }
        // Only the lock files are kept of whatever the package manager has written.
        self.tree_with(tree, &written).map(Ok)
    }
}
