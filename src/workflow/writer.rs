//! Has the model or the user's command write one attempt.

use serde::Serialize;

use super::bench::Bench;
use super::turn::Turn;
use crate::agent::{self, Brief, Edit, Previous};
use crate::checks::{Exit, dependencies};
use crate::error::{Context, Error, Result};
use crate::git::Oid;
use crate::record::Intent;
use crate::yaml;

pub struct Written {
    /// The new tree, or why the edit was refused.
    pub tree: Result<Oid, String>,
    pub replies: Vec<String>,
}

/// What a round knows about the one before it.
pub struct Feedback {
    pub tree: Option<Oid>,
    pub previous: Previous,
}

impl Bench<'_> {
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
    /// `failure` is what the checks say at the tip.
    pub fn write(&mut self, failure: &str, feedback: Option<&Feedback>) -> Result<Written> {
        match self.options.with.clone() {
            Some(command) => {
                Ok(Written { tree: Ok(self.write_with(&command, feedback)?), replies: Vec::new() })
            }
            None => self.write_with_model(failure, feedback.map(|feedback| &feedback.previous)),
        }
    }

    /// Every round starts from the tip, so no attempt builds on the damage of another.
    fn write_with_model(&mut self, failure: &str, previous: Option<&Previous>) -> Result<Written> {
        let worktree = &self.bench.worktree;
        worktree.restore(self.subject.tip)?;
        let mut files = Vec::new();
        for path in &self.intent.files {
            agent::check_writable(path)?;
            let tracked = self.workspace.repo.entry(self.subject.tip, path)?.is_some();
            files.push((path.clone(), if tracked { worktree.read(path)? } else { None }));
        }
        let agent = self.agent.as_mut().ok_or_else(|| Error::input("no model is loaded"))?;
        let Edit { replies, files } =
            agent.edit(&Brief { intent: &self.intent, files: &files, failure, previous })?;
        let tree = match files {
            Ok(files) => Ok(worktree.write(&files).and_then(|()| worktree.tree())?),
            Err(refusal) => Err(refusal),
        };
        Ok(Written { tree, replies })
    }

    /// A command continues from its own last attempt, as another agent would expect.
    fn write_with(&mut self, command: &str, feedback: Option<&Feedback>) -> Result<Oid> {
        #[derive(Serialize)]
        struct Input<'a> {
            #[serde(flatten)]
            intent: &'a Intent,
            #[serde(skip_serializing_if = "Option::is_none")]
            feedback: Option<&'a str>,
        }
        self.bench.prepare(feedback.and_then(|feedback| feedback.tree).unwrap_or(self.subject.tip))?;
        let (worktree, machine) = (&self.bench.worktree, &self.workspace.machine);
        // File times are coarse, and what was just installed must be older than the marker below.
        std::thread::sleep(std::time::Duration::from_millis(15));
        let known = worktree.surroundings()?;
        let input = yaml::write(&Input {
            intent: &self.intent,
            feedback: feedback.map(|f| f.previous.problem.as_str()),
        })?;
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
