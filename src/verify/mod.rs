//! The one verifier: it takes a tree and finds out what the checks say of it. It does not know who
//! wrote the tree, and never reaches a model.
//!
//! All trees share one worktree, and no check is asked the same of the same code twice.

mod borrow;
mod cache;
mod change;
mod compare;
mod evidence;
mod findings;
mod installs;
mod prepare;
mod provide;
mod reach;
mod scratch;
mod scripts;

mod weakening;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

pub use findings::{FailingCheck, Findings};
pub use scratch::Captured;

use crate::checks::{self, Run, Shell, dependencies};
use crate::error::Result;
use crate::event::Events;
use crate::git::{Change, Oid, Repo, UntrackedSnapshot, Worktree};
use crate::projects::Projects;
use crate::record::{self, Check, CheckKind, Intent, Outcome};
use crate::runner::{Report, RunOptions};
use crate::{audit, text};
use change::ClassifiedChange;
use provide::Home;

/// An example is one call, so a candidate that takes this long, and five times what the call took
/// before, is in a loop.
const EXAMPLE_SECONDS: f64 = 2.0;
/// For an example's first run, which may have much to import.
const FIRST_EXAMPLE_SECONDS: f64 = 10.0;

/// Which run of a command on a tree is meant.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Trial {
    options: RunOptions,
    /// It asks again, to see whether the answer is steady.
    is_repeat: bool,
}

impl Trial {
    fn asking(options: RunOptions) -> Self {
        Self {
            options,
            is_repeat: false,
        }
    }
}

pub struct Verifier<'a> {
    repo: &'a Repo,
    events: &'a Events,
    worktree: Worktree,
    /// As it is before any project's dependencies.
    shell: Shell,
    projects: Projects,
    /// By their folder.
    homes: BTreeMap<String, Home>,
    /// What "before" means.
    base: Oid,
    /// The policy's, for the root.
    setup: Option<String>,
    /// The tree whose dependencies the worktree has.
    provided: Option<Oid>,
    install_problems: Vec<String>,
    distrusts_manifests: bool,
    /// Even on the base.
    confines_setup: bool,
    /// The untracked files that came with them, and the fingerprint of the code that last ran.
    clean: Option<(UntrackedSnapshot, String)>,
    /// The user's ignored files that were copied in.
    copied: Vec<PathBuf>,
    /// The user's ignored folders that a check has been found to need.
    borrowed: Vec<borrow::Borrowed>,
    /// The commands for which that has been tried.
    tried: HashSet<String>,
    /// Changes of manifests that have been tried, each with why it cannot be installed.
    declared: Vec<(Vec<Change>, Option<String>)>,
    /// By the tree's fingerprint and the command.
    runs: HashMap<(String, String, Trial), Run>,
    /// Where passing runs are kept for later verifiers, if they are.
    results_folder: Option<PathBuf>,
    /// The obstacles that the user has been told of.
    told: HashSet<String>,
    /// The project's commands that run tests.
    test_commands: Vec<String>,
    tolerates_old_failures: bool,
    /// The commands of criteria, for which no failure is tolerated.
    criteria: HashSet<String>,
    /// The latest tree that was taken apart.
    sides: Option<Rc<ClassifiedChange>>,
    /// The commands of examples, each with the seconds of its first run. They run without a word.
    examples: HashMap<String, Option<f64>>,
}

impl<'a> Verifier<'a> {
    pub fn repo(&self) -> &'a Repo {
        self.repo
    }

    pub fn base(&self) -> Oid {
        self.base
    }

    pub fn worktree(&self) -> &Worktree {
        &self.worktree
    }

    /// For a person.
    pub fn into_worktree(self) -> Worktree {
        dependencies::withdraw(&self.worktree, &self.projects.homes());
        self.worktree
    }

    pub fn projects(&self) -> &Projects {
        &self.projects
    }

    /// With the variables of the home in `folder`, once it has been provided.
    pub fn shell_at(&self, folder: &str) -> &Shell {
        self.homes
            .get(folder)
            .map_or(&self.shell, |home| &home.shell)
    }

    /// Runs an example's command on `tree`, within the time that one call may take.
    pub fn run_example(&mut self, tree: Oid, command: &str) -> Result<Run> {
        self.examples.entry(command.into()).or_default();
        self.after(
            tree,
            &Check {
                name: CheckKind::Criterion,
                command: command.into(),
                detected: false,
            },
        )
    }

    fn note_criteria(&mut self, intent: &Intent) {
        self.criteria
            .extend(intent.checks().map(|check| check.command));
        for check in intent
            .checks()
            .filter(|check| intent.example(check).is_some())
        {
            self.examples.entry(check.command).or_default();
        }
    }

    fn must_pass(&self, check: &Check) -> bool {
        !check.name.runs_tests() || self.criteria.contains(&check.command)
    }

    /// Whether the check may start a test runner.
    fn names_tests(&self, check: &Check) -> bool {
        check.name.is_about_the_task() && !self.examples.contains_key(&check.command)
    }

    /// From here on every result is a fresh one.
    pub fn forget_earlier_results(&mut self) {
        self.results_folder = None;
    }

    fn sides(&mut self, tree: Oid) -> Result<Rc<ClassifiedChange>> {
        if let Some(sides) = self.sides.as_ref().filter(|sides| sides.tree == tree) {
            return Ok(sides.clone());
        }
        self.worktree.keep(tree)?;
        Ok(self
            .sides
            .insert(Rc::new(ClassifiedChange::of(
                self.repo,
                self.base,
                tree,
                &self.test_commands,
            )?))
            .clone())
    }

    /// Each changed source file, with its new lines of code, from 1.
    fn changed_lines(&mut self, tree: Oid) -> Result<BTreeMap<String, Vec<usize>>> {
        let lines = |file: &change::ChangedFile| {
            (
                file.path().to_owned(),
                file.added(&file.after)
                    .into_iter()
                    .map(|(at, _)| at + 1)
                    .collect(),
            )
        };
        Ok(self
            .sides(tree)?
            .programs()
            .filter(|file| file.change.after.is_some())
            .map(lines)
            .collect())
    }

    pub fn before(&mut self, check: &Check) -> Result<Run> {
        let key = (
            self.repo.fingerprint(self.base)?,
            check.command.clone(),
            Trial::default(),
        );
        if !self.runs.contains_key(&key)
            && let Some(run) = self
                .cache_entry(self.base, check)?
                .and_then(|entry| entry.read())
        {
            self.events.step(format!(
                "Known to pass before the change: {}",
                text::shorten(&check.command, 100)
            ));
            self.runs.insert(key, run);
        }
        self.on_base(check, "Checking before the change")
    }

    /// `step` is what to call the run.
    pub fn on_base(&mut self, check: &Check, step: &str) -> Result<Run> {
        let run = self.run(self.base, check, Trial::default(), step)?;
        let run = self.with_ignored_folders(check, run)?;
        for why in run
            .obstacles
            .iter()
            .filter(|why| self.told.insert((*why).clone()))
        {
            self.events
                .notice(format!("it may have failed because {why}"));
        }
        Ok(run)
    }

    pub fn after(&mut self, tree: Oid, check: &Check) -> Result<Run> {
        let trial = self.watching(tree, check)?;
        if let Some(output) = check
            .name
            .runs_tests()
            .then(|| self.uninstallable(tree))
            .transpose()?
            .flatten()
        {
            return Ok(Run {
                outcome: Outcome::Failed,
                tests: None,
                report: Report::default(),
                seconds: 0.0,
                output,
                obstacles: Vec::new(),
            });
        }
        self.run(tree, check, trial, "Checking after the change")
    }

    fn watching(&mut self, tree: Oid, check: &Check) -> Result<Trial> {
        let watched = if self.names_tests(check) {
            self.changed_lines(tree)?
        } else {
            BTreeMap::new()
        };
        Ok(Trial::asking(RunOptions {
            watched,
            ..RunOptions::default()
        }))
    }

    /// Makes `run` the one that [`Self::after`] gives.
    fn replace_after(&mut self, tree: Oid, check: &Check, run: Run) -> Result<()> {
        let key = (
            self.repo.fingerprint(tree)?,
            check.command.clone(),
            self.watching(tree, check)?,
        );
        self.runs.insert(key, run);
        Ok(())
    }

    fn cache_entry(&mut self, tree: Oid, check: &Check) -> Result<Option<cache::Entry>> {
        let Some(folder) = self
            .results_folder
            .clone()
            .filter(|_| check.name.runs_tests() && self.borrowed.is_empty())
        else {
            return Ok(None);
        };
        let home = self.prepare_for(tree, &check.command)?.clone();
        let environment = match home.environment {
            Some(known) => known,
            None => {
                let python = home.users_python.as_deref();
                let stamp = dependencies::stamp(&self.worktree, &home.shell, python, &self.copied)?;
                format!("{} {stamp:?}", home.shell.description())
            }
        };
        let entry = cache::Entry::new(
            &folder,
            &self.repo.fingerprint(tree)?,
            &check.command,
            &environment,
        );
        self.homes
            .entry(self.home_for(&check.command))
            .and_modify(|home| home.environment = Some(environment));
        Ok(Some(entry))
    }

    fn run(&mut self, tree: Oid, check: &Check, trial: Trial, step: &str) -> Result<Run> {
        let (repo, events) = (self.repo, self.events);
        let key = (repo.fingerprint(tree)?, check.command.clone(), trial);
        if let Some(run) = self.runs.get(&key) {
            return Ok(run.clone());
        }
        let options = self.names_tests(check).then_some(&key.2.options);
        // The change may be the next one's base.
        let is_worth_keeping = (tree == self.base
            || self.sides.as_ref().is_some_and(|sides| sides.tree == tree))
            && options.is_some_and(|options| options.left_out.is_empty() && !options.measures)
            && !key.2.is_repeat;
        let entry = if is_worth_keeping {
            self.cache_entry(tree, check)?
        } else {
            None
        };
        if entry.is_none() {
            self.prepare_for(tree, &check.command)?;
        }
        self.provide_borrowed()?;
        let mut shell = self.shell_at(&self.home_for(&check.command)).clone();
        let example = self.examples.get_mut(&check.command);
        match &example {
            None => events.step(format!("{step}: {}", text::shorten(&check.command, 100))),
            Some(first) => {
                let seconds =
                    first.map_or(FIRST_EXAMPLE_SECONDS, |first| EXAMPLE_SECONDS + 5.0 * first);
                shell.limit = shell.limit.min(Duration::from_secs_f64(seconds));
            }
        }
        let mut run = checks::run(shell, check, &self.worktree, options, events)?;
        let is_example = example.is_some();
        if let Some(first) = example {
            first.get_or_insert(if run.outcome == Outcome::TimedOut {
                0.0
            } else {
                run.seconds
            });
        }
        // A fixer that rewrites the change has passed some other code than what is committed.
        let modified = self.worktree.modified()?;
        let changes = if modified.is_empty() {
            Vec::new()
        } else {
            audit::code_changes(repo, self.base, tree)?
        };
        if let Some(change) = changes
            .iter()
            .find(|change| modified.contains(&change.path))
        {
            run.outcome = Outcome::Failed;
            run.output += &format!(
                "\nThis check rewrote {}, so its result is not about the committed code.",
                change.path
            );
        }
        run.output = crate::secrets::clean(&run.output);
        if !is_example {
            events.info(format!(
                "  {} in {:.1} s",
                record::word(run.outcome).replace('_', " "),
                run.seconds
            ));
        }
        entry.inspect(|entry| entry.write(&run));
        self.runs.insert(key, run.clone());
        Ok(run)
    }

    pub fn seconds(&self) -> f64 {
        self.runs.values().map(|run| run.seconds).sum()
    }
}
