//! Gives the model the files to write, or has the user's command write an attempt.

use serde::Serialize;

use super::bench::Verifier;
use super::turn::Turn;
use crate::agent;
use crate::checks::{Exit, dependencies};
use crate::error::{Context, Error, Result};
use crate::git::Oid;
use crate::record::Intent;
use crate::yaml;

/// A path with its content; `None` for a file that does not exist.
type File = (String, Option<Vec<u8>>);

impl Verifier<'_> {
    /// The files of `tree`, as a checkout has them.
    pub fn read(&self, tree: Oid, paths: &[String]) -> Result<Vec<File>> {
        self.worktree.restore(tree)?;
        let read = |path: &String| {
            agent::check_writable(path)?;
            let tracked = self.repo().entry(tree, path)?.is_some();
            Ok((path.clone(), if tracked { self.worktree.read(path)? } else { None }))
        };
        paths.iter().map(read).collect()
    }

    /// Fails, before any branch is made, for a file of `commit` that the model could not write.
    pub fn require_editable(&self, commit: Oid, path: &str) -> Result<()> {
        let mut folders = path.match_indices('/').map(|(at, _)| self.repo().entry(commit, &path[..at]));
        if folders.any(|entry| matches!(entry, Ok(Some(entry)) if entry.is_submodule())) {
            return Err(
                Error::input(format!("{path} is in a submodule")).hint("run the task in that repository")
            );
        }
        let content = self.worktree.read(path)?;
        if self.worktree.is_ignored(path)? {
            return Err(Error::input(format!("git ignores {path}, so the model may not write it"))
                .hint("name another file"));
        }
        match content {
            Some(bytes) => drop(agent::Source::of_file(path, &bytes)?),
            None => self.workspace.events().notice(format!("{path} does not exist, so it will be created")),
        }
        Ok(())
    }
}

impl Turn<'_> {
    /// A command continues from its own last attempt, as another agent would expect.
    pub fn write_with(&mut self, command: &str, last: Option<Oid>, feedback: Option<&str>) -> Result<Oid> {
        #[derive(Serialize)]
        struct Input<'a> {
            #[serde(flatten)]
            intent: &'a Intent,
            #[serde(skip_serializing_if = "Option::is_none")]
            feedback: Option<&'a str>,
        }
        self.bench.prepare(last.unwrap_or(self.subject.tip))?;
        let (worktree, machine) = (&self.bench.worktree, &self.workspace.machine);
        // File times are coarse, and what was just installed must be older than the marker below.
        std::thread::sleep(std::time::Duration::from_millis(15));
        let known = worktree.snapshot_untracked()?;
        let input = yaml::write(&Input { intent: &self.intent, feedback })?;
        machine.events.step(format!("Running {}", crate::text::shorten(command, 100)));
        let marker = tempfile::tempfile_in(worktree.cache())
            .and_then(|file| file.metadata())
            .context("read the clock")?;
        let finished = self.bench.shell.run_own(
            command,
            worktree.path(),
            &input,
            std::time::Duration::MAX,
            &machine.events,
        );
        worktree.stage_work(self.subject.tip, &known)?;
        let dropped = worktree.sweep(&known)?;
        if dependencies::discard_altered(worktree, &marker)? {
            self.bench.provided = None;
        }
        if !dropped.is_empty() {
            machine.events.notice(format!(
                "git ignores these, so they are neither committed nor checked: {}",
                crate::text::some_of(&dropped)
            ));
        }
        let tree = worktree.tree()?;
        let error = match finished.map(|finished| finished.exit) {
            Ok(Exit::Status(0)) => return Ok(tree),
            Ok(Exit::Status(status)) => {
                Error::failure(format!("the --with command exited with status {status}"))
            }
            Ok(Exit::TimedOut) => Error::failure("the --with command ran out of time"),
            Err(error) => error,
        };
        self.rescue(tree)?;
        Err(error)
    }
}
