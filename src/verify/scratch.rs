//! The verifier's worktree as a writer uses it: trees go in, and new trees come out.

use std::path::Path;
use std::time::Duration;

use super::{FailingCheck, Verifier};
use crate::checks::dependencies::{self, LOCKERS};
use crate::checks::{Exit, Finished, Shell};
use crate::error::{Context, Result};
use crate::event::Events;
use crate::git::Oid;
use crate::record::Outcome;
use crate::text;

/// A model's command may take this long, and five times as long as the slowest check.
const COMMAND_SECONDS: f64 = 60.0;

/// What a command has left.
pub struct Captured {
    /// An error, if it was interrupted.
    pub finished: Result<Finished>,
    pub tree: Oid,
    /// The ignored files that it made, which are deleted: checks must pass on what is committed.
    pub dropped: Vec<String>,
}

impl Verifier<'_> {
    /// A file of `tree`, as a checkout has it.
    pub fn read(&self, tree: Oid, path: &str) -> Result<Option<Vec<u8>>> {
        self.worktree.restore(tree)?;
        self.worktree.resolve(path)?;
        match self.repo.entry(tree, path)?.filter(|entry| entry.is_file()) {
            Some(_) => self.worktree.read(path),
            None => Ok(None),
        }
    }

    /// `tree` with these files written over it.
    pub fn tree_with(&self, tree: Oid, files: &[(String, Vec<u8>)]) -> Result<Oid> {
        self.worktree.restore(tree)?;
        self.worktree.write(files)?;
        self.worktree.tree()
    }

    /// Has `run` start a command in a checkout of `tree`.
    pub fn capture(
        &mut self,
        tree: Oid,
        run: impl FnOnce(&Self, &Path) -> Result<Finished>,
    ) -> Result<Captured> {
        self.prepare(tree)?;
        let worktree = &self.worktree;
        // File times are coarse, and what was just installed must be older than the marker below.
        std::thread::sleep(Duration::from_millis(15));
        let (head, known) = (worktree.head()?, worktree.snapshot_untracked()?);
        let marker = tempfile::tempfile_in(worktree.cache()).and_then(|file| file.metadata());
        let marker = marker.context("read the clock")?;
        let finished = run(self, worktree.path());
        worktree.stage_work(head, &known)?;
        let dropped = worktree.sweep(&known)?;
        let discarded = dependencies::discard_altered(worktree, &self.projects.homes(), &marker)?;
        if !discarded.is_empty() {
            self.provided = None;
        }
        for (path, _) in worktree
            .submodules()?
            .iter()
            .filter(|(path, _)| discarded.contains(path))
        {
            worktree.note_omission(path, crate::git::Omission::InSubmodule);
            self.events.notice(format!(
                "{path} is a submodule, so edits in it are neither committed nor checked"
            ));
        }
        Ok(Captured {
            finished,
            tree: worktree.tree()?,
            dropped,
        })
    }

    /// From here on the trees are a model's, so package managers too see nothing of the user's.
    pub fn distrust_manifests(&mut self) {
        self.distrusts_manifests = true;
    }

    /// The user's ignored files that the worktree may have copies of.
    fn private_files(&self) -> Result<Vec<String>> {
        let is_env = |path: &String| {
            path.rsplit('/')
                .next()
                .is_some_and(|name| name.starts_with(".env"))
        };
        let env_files = self.worktree.ignored_by_owner().into_iter().filter(is_env);
        Ok(self
            .worktree
            .included_by_owner()?
            .into_iter()
            .chain(env_files)
            .collect())
    }

    /// The shell for a model's own commands. `None` where they cannot be confined.
    pub fn private_shell(&self, home: &str) -> Result<Option<Shell>> {
        self.private_shell_hiding(home, &self.private_files()?)
    }

    fn private_shell_hiding(&self, home: &str, files: &[String]) -> Result<Option<Shell>> {
        let hidden: Vec<_> = files
            .iter()
            .map(|path| self.worktree.path().join(path))
            .collect();
        let personal = [self.repo.root().into(), self.repo.common_folder().into()];
        let python = self.homes.values().flat_map(|home| &home.users_python);
        let python = python
            .flat_map(|venv| dependencies::installation(venv))
            .collect();
        let slowest = self
            .runs
            .values()
            .map(|run| run.seconds)
            .fold(0.0, f64::max);
        Ok(self
            .shell_at(home)
            .private(&personal, python, &hidden)
            .map(|mut shell| {
                shell.limit = shell
                    .limit
                    .min(Duration::from_secs_f64(COMMAND_SECONDS + 5.0 * slowest));
                shell
            }))
    }

    /// Runs a model's command on `tree`. `None` where it cannot be confined.
    pub fn run_privately(&mut self, tree: Oid, command: &str) -> Result<Option<Captured>> {
        self.prepare_for(tree, command)?;
        let Some(shell) = self.private_shell_hiding(&self.home_for(command), &[])? else {
            return Ok(None);
        };
        // What a check has left is neither the model's to read, nor in the way of what it writes.
        self.clean
            .iter()
            .try_for_each(|(known, _)| self.worktree.sweep(known).map(drop))?;
        let taken = self.worktree.set_aside(&self.private_files()?)?;
        let run = |verifier: &Self, folder: &Path| {
            let finished = shell.run(command, folder, "", &verifier.events.of_check())?;
            Ok(Finished {
                output: crate::secrets::clean(&finished.output),
                ..finished
            })
        };
        let captured = self.capture(tree, run);
        self.worktree.put_back(&taken)?;
        captured.map(Some)
    }

    /// `failing` with the output that a model may read. A check can see files of the user's that a
    /// model's command cannot, so on changed code it is run again as such a command.
    pub fn for_a_model(
        &mut self,
        tree: Oid,
        failing: &[FailingCheck],
    ) -> Result<Vec<FailingCheck>> {
        let mut shown = failing.to_vec();
        if self.repo.fingerprint(tree)? == self.repo.fingerprint(self.base)? {
            return Ok(shown);
        }
        for failure in shown
            .iter_mut()
            .filter(|failure| failure.run.outcome != Outcome::TimedOut)
        {
            let Some(captured) = self.run_privately(tree, &failure.check.command)? else {
                break;
            };
            let Finished { exit, output, .. } = captured.finished?;
            failure.run.output = match exit {
                Exit::Status(0) if !self.repo.changes(tree, captured.tree)?.is_empty() => {
                    "It rewrites files. Run it, so that its changes are kept.".into()
                }
                Exit::Status(0) => {
                    "It fails only with the user's private files in view, so its output is withheld.".into()
                }
                _ => output,
            };
        }
        Ok(shown)
    }

    /// `tree` with the lock files of the manifests that have changed since `since` brought up to
    /// date, and what went wrong on the way.
    pub fn with_locks_updated(&mut self, since: Oid, mut tree: Oid) -> Result<(Oid, Vec<String>)> {
        let (changes, mut problems) = (self.repo.changes(since, tree)?, Vec::new());
        for locker in &LOCKERS {
            let manifests = changes.iter().map(|change| Path::new(&change.path));
            let mut folders = Vec::new();
            for manifest in manifests.filter(|path| path.ends_with(locker.manifest)) {
                // A workspace's members share the lock file at its root.
                let locks = |folder: &&Path| {
                    matches!(
                        self.repo
                            .entry(tree, &folder.join(locker.files[0]).to_string_lossy()),
                        Ok(Some(_))
                    )
                };
                folders.extend(
                    manifest
                        .ancestors()
                        .skip(1)
                        .find(locks)
                        .filter(|found| !folders.contains(found)),
                );
            }
            for folder in folders {
                let files = locker
                    .files
                    .iter()
                    .map(|name| folder.join(name).to_string_lossy().into_owned());
                let files: Vec<_> = files.collect();
                self.events
                    .step(format!("Updating {}", text::some_of(&files)));
                self.worktree.restore(tree)?;
                let shell = self
                    .private_shell("")?
                    .unwrap_or_else(|| self.shell_at("").clone());
                let problem = locker.update(
                    &shell,
                    &self.worktree.path().join(folder),
                    &self.worktree.cache(),
                )?;
                let mut written = Vec::new();
                for path in files.into_iter().filter(|_| problem.is_none()) {
                    written.extend(self.worktree.read(&path)?.map(|bytes| (path, bytes)));
                }
                tree = self.tree_with(tree, &written)?;
                problems.extend(problem.map(|problem| crate::secrets::clean(&problem)));
            }
        }
        Ok((tree, problems))
    }

    /// What went wrong when the dependencies were last installed.
    pub fn install_problems(&self) -> &[String] {
        &self.install_problems
    }

    pub fn events(&self) -> &Events {
        self.events
    }
}
