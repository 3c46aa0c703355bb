//! Runs checks on trees, through the cache.

use std::rc::Rc;
use std::time::Duration;

use tracing::debug;

use super::cache::{KeyKind, ResultFile, RunKey};
use super::{CheckRun, RunMode, Shell, Workdir, check_run, dependencies};
use crate::error::Result;
use crate::finding::RunFault;
use crate::git::Oid;
use crate::record::{self, Check, CheckKind, Outcome};
use crate::{audit, text};

/// An example is one call, so code that takes this long, and five times what the call took at first,
/// is in a loop.
const EXAMPLE_SECONDS: f64 = 2.0;
/// The limit for an example's first run, which may have much to import.
const FIRST_EXAMPLE_SECONDS: f64 = 10.0;

/// One run of a check that is asked for.
#[derive(Clone)]
pub struct Job<'a> {
    pub check: &'a Check,
    pub tree: Oid,
    pub mode: RunMode,
    /// Why it runs, as the user is told: "Checking after the change".
    pub reason: String,
    /// Whether it asks again, to see if the result is steady. The first result is then not used.
    pub is_repeat: bool,
    /// Whether a later process may want the result, because the tree is or may become a base.
    pub is_worth_storing: bool,
}

impl<'a> Job<'a> {
    pub fn new(check: &'a Check, tree: Oid, mode: RunMode, reason: impl Into<String>) -> Self {
        Self {
            check,
            tree,
            mode,
            reason: reason.into(),
            is_repeat: false,
            is_worth_storing: false,
        }
    }
}

/// The check whose command runs an example.
pub(super) fn example_check(command: &str) -> Check {
    Check {
        name: CheckKind::Criterion,
        command: command.into(),
        detected: false,
    }
}

impl Workdir<'_> {
    /// Runs a check, unless this process has its result already.
    pub fn run(&mut self, job: &Job) -> Result<Rc<CheckRun>> {
        let kind = if job.is_repeat {
            KeyKind::Repeat
        } else {
            KeyKind::Ordinary
        };
        let key = self.key_of(job, kind)?;
        if let Some(run) = self.runs.by_key.get(&key) {
            debug!(
                command = key.command,
                code = key.code,
                "cache hit: {}",
                job.reason
            );
            return Ok(run.clone());
        }
        self.prepare_for(job.tree, &job.check.command)?;
        // The environment is described before the run, which may leave files in it.
        let result_file = if job.is_worth_storing {
            self.result_file(job.tree, job.check)?
        } else {
            None
        };
        // This follows `prepare_for`, whose sweep may have removed the borrowed folders.
        self.provide_borrowed()?;
        let shell = self.shell_for(&job.check.command).clone();
        let run = Rc::new(self.execute(job, shell)?);
        if let Some(file) = result_file {
            file.write(&run);
        }
        self.runs.by_key.insert(key, run.clone());
        Ok(run)
    }

    /// Runs a check on a base, unless an earlier process has stored that it passes there.
    pub fn run_before(&mut self, base: Oid, check: &Check, mode: RunMode) -> Result<Rc<CheckRun>> {
        let job = Job::new(check, base, mode, "Checking before the change");
        let key = self.key_of(&job, KeyKind::Ordinary)?;
        if !self.runs.by_key.contains_key(&key)
            && let Some(file) = self.result_file(base, check)?
            && let Some(run) = file.read()
        {
            debug!(
                command = key.command,
                code = key.code,
                "cache hit: a stored result"
            );
            let command = text::shorten(&check.command, 100);
            self.events
                .step(format!("Known to pass before the change: {command}"));
            self.runs.by_key.insert(key, Rc::new(run));
        }
        self.run_on_base(job)
    }

    /// Runs a check on code that nobody has changed. If that fails, the worktree may be at fault, so
    /// it is lent what it seems to lack, and the user is told what the sandbox may have withheld.
    pub fn run_on_base(&mut self, mut job: Job) -> Result<Rc<CheckRun>> {
        job.is_worth_storing = true;
        let run = self.run(&job)?;
        let run = self.retry_with_ignored_folders(&job, run)?;
        for obstacle in &run.obstacles {
            if self.told.insert(obstacle.clone()) {
                self.events
                    .notice(format!("it may have failed because {obstacle}"));
            }
        }
        Ok(run)
    }

    /// Runs an example's command on `tree`, within the time that one call may take.
    pub fn run_example(&mut self, tree: Oid, command: &str) -> Result<Rc<CheckRun>> {
        let check = example_check(command);
        self.run(&Job::new(
            &check,
            tree,
            RunMode::Example,
            "Trying an example",
        ))
    }

    /// Makes every result from here on a fresh one.
    pub fn ignore_stored_results(&mut self) {
        self.runs.stores_results = false;
    }

    /// The time that all runs so far have taken.
    pub fn seconds(&self) -> f64 {
        self.runs.seconds().sum()
    }

    pub(super) fn key_of(&self, job: &Job, kind: KeyKind) -> Result<RunKey> {
        Ok(RunKey {
            code: self.repo.fingerprint(job.tree)?,
            command: job.check.command.clone(),
            mode: job.mode.clone(),
            kind,
        })
    }

    /// Runs the job's command in `shell`. The worktree must hold the job's tree.
    pub(super) fn execute(&mut self, job: &Job, mut shell: Shell) -> Result<CheckRun> {
        let command = &job.check.command;
        debug!(command, tree = %job.tree, mode = ?job.mode, "run: {}", job.reason);
        let is_example = job.mode == RunMode::Example;
        if is_example {
            shell.limit = shell.limit.min(self.example_limit(command));
        } else {
            self.events
                .step(format!("{}: {}", job.reason, text::shorten(command, 100)));
        }

        let mut run = check_run::execute(shell, job.check, &job.mode, &self.worktree, self.events)?;
        if let Some(path) = self.rewritten_change(job.tree)? {
            run.fail(RunFault::Rewrote(path));
        }

        if is_example {
            // A first run that was in a loop says nothing about how long the call should take.
            let seconds = if run.outcome == Outcome::TimedOut {
                0.0
            } else {
                run.seconds
            };
            self.runs
                .example_seconds
                .entry(command.clone())
                .or_insert(seconds);
        } else {
            let outcome = record::word(run.outcome).replace('_', " ");
            self.events
                .info(format!("  {outcome} in {:.1} s", run.seconds));
        }
        Ok(run)
    }

    fn example_limit(&self, command: &str) -> Duration {
        Duration::from_secs_f64(match self.runs.example_seconds.get(command) {
            Some(first) => EXAMPLE_SECONDS + 5.0 * first,
            None => FIRST_EXAMPLE_SECONDS,
        })
    }

    /// A changed file that the last run rewrote. A fixer that does so has passed some other code than
    /// what is committed.
    fn rewritten_change(&self, tree: Oid) -> Result<Option<String>> {
        let modified = self.worktree.modified()?;
        if modified.is_empty() {
            return Ok(None);
        }
        let changes = audit::code_changes(self.repo, self.base, tree)?;
        let mut paths = changes.into_iter().map(|change| change.path);
        Ok(paths.find(|path| modified.contains(path)))
    }

    /// Where the check's result on `tree` is stored, if such results are.
    fn result_file(&mut self, tree: Oid, check: &Check) -> Result<Option<ResultFile>> {
        // Nothing says when a borrowed folder has changed.
        if !self.runs.stores_results || !check.name.runs_tests() || self.borrowed_count() > 0 {
            return Ok(None);
        }
        self.prepare_for(tree, &check.command)?;
        let environment = self.describe_environment(&check.command)?;
        let code = self.repo.fingerprint(tree)?;
        Ok(Some(ResultFile::new(
            &self.runs.folder,
            &code,
            &check.command,
            &environment,
        )))
    }

    /// All that a result of `command` depends on besides the tree.
    fn describe_environment(&mut self, command: &str) -> Result<String> {
        let folder = self.folder_of(command);
        let env = self.env_at(&folder).clone();
        if let Some(known) = env.description {
            return Ok(known);
        }
        let python = env.users_python.as_deref();
        let stamp =
            dependencies::stamp(&self.worktree, &env.shell, python, &self.provisions.copied)?;
        let description = format!("{} {stamp:?}", env.shell.description());
        self.env_at(&folder).description = Some(description.clone());
        Ok(description)
    }
}
