//! Runs checks on trees, through the cache.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use tracing::debug;

use super::cache::{KeyKind, ResultFile, RunKey, is_worth_keeping};
use super::check_run::Launch;
use super::{CheckRun, RunMode, Shell, Workdir, dependencies};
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
    pub purpose: Purpose,
    pub reuse: Reuse,
    /// Whether it is one of many that are meant to fail, so that the user is not told of each.
    pub is_quiet: bool,
    /// A shorter time limit than that of the policy.
    pub limit: Option<Duration>,
}

/// What a run is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// It is the whole check on real code, which every question about that code shares.
    Suite,
    /// It answers one question.
    Question,
    /// It asks again, to see if a result is steady.
    Repeat,
}

/// Which result of an earlier process may stand for a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    Any,
    Passing,
    Never,
}

impl Reuse {
    fn allows(self, run: &CheckRun) -> bool {
        match self {
            _ if !run.is_kept => true,
            Self::Any => true,
            Self::Passing => run.outcome == Outcome::Passed,
            Self::Never => false,
        }
    }
}

impl<'a> Job<'a> {
    pub fn new(check: &'a Check, tree: Oid, mode: RunMode, reason: impl Into<String>) -> Self {
        Self {
            check,
            tree,
            mode,
            reason: reason.into(),
            purpose: Purpose::Question,
            reuse: Reuse::Never,
            is_quiet: false,
            limit: None,
        }
    }

    /// The whole of a check on a base. A stored failure does not count, as a proof would rest on it.
    pub fn before(check: &'a Check, base: Oid, mode: RunMode) -> Self {
        Self {
            purpose: Purpose::Suite,
            reuse: Reuse::Passing,
            ..Self::new(check, base, mode, "Checking before the change")
        }
    }
}

/// The check whose command runs an example.
fn example_check(command: &str) -> Check {
    Check {
        name: CheckKind::Criterion,
        command: command.into(),
        detected: false,
    }
}

impl Workdir<'_> {
    /// Runs a check, unless its result is known.
    pub fn run(&mut self, job: &Job) -> Result<Rc<CheckRun>> {
        let key = self.key_of(job)?;
        if let Some(run) = self.cached(job, &key)? {
            return Ok(run);
        }
        // The environment is described before the run, which may leave files in it.
        let result_file = self.result_file(job, &key)?;
        self.prepare_for(job.tree, &job.check.command)?;
        // This follows `prepare_for`, whose sweep may have removed the borrowed folders.
        self.provide_borrowed()?;
        let shell = self.shell_for(&job.check.command).clone();
        let run = self.execute(job, shell)?;
        Ok(self.keep(job, key, result_file, run))
    }

    /// Gives the worktree the dependencies that a job needs.
    pub fn provide_for(&mut self, job: &Job) -> Result<()> {
        if !self.is_provided(job.tree, &job.check.command)? {
            self.prepare_for(job.tree, &job.check.command)?;
        }
        Ok(())
    }

    /// The job's result, if it can be had without a run or an install.
    pub fn known(&mut self, job: &Job) -> Result<Option<Rc<CheckRun>>> {
        let key = self.key_of(job)?;
        if !self.runs.by_key.contains_key(&key)
            && !self.is_provided(job.tree, &job.check.command)?
        {
            return Ok(None);
        }
        self.cached(job, &key)
    }

    /// Runs a whole check on a base, unless an earlier process has stored that it passes there.
    pub fn run_before(&mut self, base: Oid, check: &Check, mode: RunMode) -> Result<Rc<CheckRun>> {
        self.run_on_base(&Job::before(check, base, mode))
    }

    /// Runs a check on code that nobody has changed. If that fails, the worktree may be at fault, so
    /// it is lent what it seems to lack, and the user is told what the sandbox may have withheld.
    pub fn run_on_base(&mut self, job: &Job) -> Result<Rc<CheckRun>> {
        let run = self.run(job)?;
        let run = self.retry_with_ignored_folders(job, run)?;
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

    /// The time that this process has spent on runs.
    pub fn seconds(&self) -> f64 {
        self.runs.seconds.iter().sum()
    }

    /// The latest whole run of a command on any tree, which says what each test uses.
    pub fn test_map(&mut self, command: &str) -> Option<Rc<CheckRun>> {
        if !self.runs.latest.contains_key(command) && self.runs.stores_results {
            let run = ResultFile::of_latest(&self.runs.folder, command).read()?;
            self.runs.latest.insert(command.into(), Rc::new(run));
        }
        self.runs.latest.get(command).cloned()
    }

    pub(super) fn key_of(&self, job: &Job) -> Result<RunKey> {
        let mut mode = job.mode.clone();
        // What a whole run watches changes no result, and one run must serve every door.
        if let RunMode::Tests(options) = &mut mode
            && job.purpose == Purpose::Suite
        {
            *options = Default::default();
        }
        Ok(RunKey {
            code: self.repo.fingerprint(job.tree)?,
            command: job.check.command.clone(),
            mode,
            kind: if job.purpose == Purpose::Repeat {
                KeyKind::Repeat
            } else {
                KeyKind::Ordinary
            },
        })
    }

    /// The result that this process has, or else one that an earlier process has stored.
    pub(super) fn cached(&mut self, job: &Job, key: &RunKey) -> Result<Option<Rc<CheckRun>>> {
        if let Some(run) = self.runs.by_key.get(key) {
            debug!(
                command = key.command,
                code = key.code,
                "cache hit: {}",
                job.reason
            );
            return Ok(job.reuse.allows(run).then(|| run.clone()));
        }
        let stored = self
            .result_file(job, key)?
            .and_then(|file| file.read_recent());
        let Some(run) = stored.filter(|run| job.reuse.allows(run)) else {
            return Ok(None);
        };
        debug!(
            command = key.command,
            code = key.code,
            "cache hit: a stored result"
        );
        if job.purpose == Purpose::Suite {
            let command = text::shorten(&job.check.command, 100);
            self.events
                .step(format!("{}, by an earlier run: {command}", job.reason));
        }
        let run = Rc::new(run);
        self.runs.by_key.insert(key.clone(), run.clone());
        Ok(Some(run))
    }

    /// Puts a run that has just been made into the cache.
    pub(super) fn keep(
        &mut self,
        job: &Job,
        key: RunKey,
        result_file: Option<ResultFile>,
        run: CheckRun,
    ) -> Rc<CheckRun> {
        let run = Rc::new(run);
        let is_suite = job.purpose == Purpose::Suite;
        let may_be_stored = !is_suite || is_worth_keeping(&run);
        if let Some(file) = result_file
            && may_be_stored
        {
            file.write(&run);
        }
        // The map follows the branch, so a late look at the base does not take it back.
        let is_step_back = job.tree == self.base && self.runs.latest.contains_key(&key.command);
        if is_suite && may_be_stored && !is_step_back {
            if self.runs.stores_results {
                ResultFile::of_latest(&self.runs.folder, &key.command).write(&run);
            }
            self.runs.latest.insert(key.command.clone(), run.clone());
        }
        self.runs.by_key.insert(key, run.clone());
        run
    }

    /// Runs the job's command in `shell`. The worktree must hold the job's tree.
    pub(super) fn execute(&mut self, job: &Job, mut shell: Shell) -> Result<CheckRun> {
        let command = &job.check.command;
        debug!(command, tree = %job.tree, mode = ?job.mode, "run: {}", job.reason);
        let is_example = job.mode == RunMode::Example;
        let is_announced = !is_example && !job.is_quiet;
        if is_example {
            shell.limit = shell.limit.min(self.example_limit(command));
        }
        shell.limit = shell.limit.min(job.limit.unwrap_or(Duration::MAX));
        if is_announced {
            self.events
                .step(format!("{}: {}", job.reason, text::shorten(command, 100)));
        }

        let mut run = self.execute_watching(job, shell)?;
        self.runs.seconds.push(run.seconds);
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
        }
        if is_announced {
            let outcome = record::word(run.outcome).replace('_', " ");
            self.events
                .info(format!("  {outcome} in {:.1} s", run.seconds));
        }
        Ok(run)
    }

    /// Makes the run, and notes which files it uses.
    fn execute_watching(&mut self, job: &Job, shell: Shell) -> Result<CheckRun> {
        let command = &job.check.command;
        let is_suite = job.purpose == Purpose::Suite;
        let mut mode = job.mode.clone();
        if let RunMode::Tests(options) = &mut mode {
            options.learns_usage |= is_suite && self.runs.stores_results;
        }
        let earlier = if is_suite {
            self.test_map(command)
        } else {
            None
        };
        let launch = Launch {
            check: job.check,
            mode: &mode,
            worktree: &self.worktree,
            events: self.events,
            earlier: earlier.as_deref(),
        };
        let files = self.repo.blobs(job.tree)?;
        let folders: BTreeSet<_> = files
            .iter()
            .map(|(path, _)| path.rsplit_once('/').map_or("", |(folder, _)| folder))
            .collect();
        let (run, opened) = self
            .reads
            .watch(self.worktree.path(), &folders, || launch.run(shell));
        let mut run = run?;

        // A `setup` or a build that is borrowed may have read any file on the check's behalf.
        let is_whole_story = self.borrowed_count() == 0
            && self.setup_of(&self.folder_of(command)).is_none()
            && self.setup_of("").is_none();
        let all = self
            .runs
            .opened
            .entry(command.clone())
            .or_insert_with(|| Some(BTreeSet::new()));
        match (all.as_mut(), opened) {
            (Some(all), Some(opened)) if is_whole_story => all.extend(opened),
            _ => *all = None,
        }
        if is_suite {
            run.opened.clone_from(all);
        }
        run.tree = job.tree.to_string();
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

    /// Where the job's result is stored, if such results are.
    pub(super) fn result_file(&mut self, job: &Job, key: &RunKey) -> Result<Option<ResultFile>> {
        // Nothing says when a borrowed folder has changed.
        if !self.runs.stores_results || job.reuse == Reuse::Never || self.borrowed_count() > 0 {
            return Ok(None);
        }
        self.provide_for(job)?;
        let environment = self.describe_environment(&job.check.command)?;
        Ok(Some(ResultFile::of_run(
            &self.runs.folder,
            key,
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
        let mut outside = env.shell.import_folders();
        outside.retain(|folder| folder.is_absolute() && !folder.starts_with(self.worktree.path()));
        outside.extend_from_slice(&self.provisions.copied);
        let stamp = dependencies::stamp(&self.worktree, &env.shell, python, &outside)?;
        let setups = [self.setup_of(""), self.setup_of(&folder)];
        // Two commands at once get two worktrees, which differ in nothing but their place.
        let description = format!("{} {stamp:?} {setups:?}", env.shell.description())
            .replace(&*self.worktree.path().to_string_lossy(), "")
            .replace(&*self.worktree.cache().to_string_lossy(), "");
        self.env_at(&folder).description = Some(description.clone());
        Ok(description)
    }
}
