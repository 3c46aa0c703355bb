//! The one verifier: it takes a tree and finds out what the checks say of it. It does not know who
//! wrote the tree, and never reaches a model.
//!
//! All trees share one worktree, and no check runs twice on the same code.

mod evidence;
mod findings;
mod prepare;
mod reach;
mod scratch;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

pub use findings::{FailingCheck, Findings};
pub use scratch::Captured;

use crate::checks::{self, Run, Scrubber, Shell};
use crate::error::Result;
use crate::event::Events;
use crate::git::{Oid, Repo, UntrackedSnapshot, Worktree};
use crate::record::{self, Check, CheckKind, CheckResult, Intent, Outcome};
use crate::{audit, text};

/// How much of a failing check's output is committed.
const RECORDED_BYTES: usize = 2000;

/// An example is one call, so a candidate that takes this long, and five times what the call took
/// before, is in a loop.
const EXAMPLE_SECONDS: f64 = 2.0;
/// For an example's first run, which may have much to import.
const FIRST_EXAMPLE_SECONDS: f64 = 10.0;

pub struct Verifier<'a> {
    repo: &'a Repo,
    events: &'a Events,
    worktree: Worktree,
    shell: Shell,
    scrubber: Scrubber,
    /// What "before" means.
    base: Oid,
    /// The policy's.
    setup: Option<String>,
    /// The tree whose dependencies the worktree has.
    provided: Option<Oid>,
    users_python: Option<PathBuf>,
    install_problems: Vec<String>,
    distrusts_manifests: bool,
    /// The untracked files that came with them, and the fingerprint of the code that last ran.
    clean: Option<(UntrackedSnapshot, String)>,
    /// By the tree's fingerprint and the command.
    runs: HashMap<(String, String), Run>,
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

    pub fn into_worktree(self) -> Worktree {
        self.worktree
    }

    pub fn shell(&self) -> &Shell {
        &self.shell
    }

    /// It knows the worktree's place, and the secrets that were copied there.
    pub fn scrubber(&self) -> &Scrubber {
        &self.scrubber
    }

    /// Runs an example's command on `tree`, within the time that one call may take.
    pub fn run_example(&mut self, tree: Oid, command: &str) -> Result<Run> {
        self.examples.entry(command.into()).or_default();
        self.after(tree, &Check { name: CheckKind::Criterion, command: command.into(), detected: false })
    }

    fn note_examples(&mut self, intent: &Intent) {
        for check in intent.checks().filter(|check| intent.example(check).is_some()) {
            self.examples.entry(check.command).or_default();
        }
    }

    pub fn before(&mut self, check: &Check) -> Result<Run> {
        self.run(self.base, check, "Checking before the change")
    }

    pub fn after(&mut self, tree: Oid, check: &Check) -> Result<Run> {
        self.run(tree, check, "Checking after the change")
    }

    /// Each check's result before and after the change to `tree`.
    fn compare(&mut self, tree: Oid, checks: &[Check]) -> Result<Vec<CheckResult>> {
        let before = checks.iter().map(|check| self.before(check)).collect::<Result<Vec<_>>>()?;
        checks
            .iter()
            .zip(before)
            .map(|(check, before)| Ok(result(check, before.outcome, self.after(tree, check)?)))
            .collect()
    }

    fn confirm_one(&mut self, tree: Oid, check: &Check) -> Result<CheckResult> {
        let after = self.after(tree, check)?;
        let settled = after.outcome == Outcome::Passed && check.name != CheckKind::Criterion;
        let before = if settled { after.outcome } else { self.before(check)?.outcome };
        Ok(result(check, before, after))
    }

    fn run(&mut self, tree: Oid, check: &Check, step: &str) -> Result<Run> {
        let (repo, events) = (self.repo, self.events);
        let key = (repo.fingerprint(tree)?, check.command.clone());
        if let Some(run) = self.runs.get(&key) {
            return Ok(run.clone());
        }
        self.prepare(tree)?;
        let (example, mut shell) = (self.examples.get_mut(&check.command), self.shell.clone());
        match &example {
            None => events.step(format!("{step}: {}", text::shorten(&check.command, 100))),
            Some(first) => {
                let seconds = first.map_or(FIRST_EXAMPLE_SECONDS, |first| EXAMPLE_SECONDS + 5.0 * first);
                shell.limit = shell.limit.min(Duration::from_secs_f64(seconds));
            }
        }
        let mut run = checks::run(&shell, &check.command, self.worktree.path(), events)?;
        let is_example = example.is_some();
        if let Some(first) = example {
            first.get_or_insert(if run.outcome == Outcome::TimedOut { 0.0 } else { run.seconds });
        }
        // A fixer that rewrites the change has passed some other code than what is committed.
        let modified = self.worktree.modified()?;
        let changes =
            if modified.is_empty() { Vec::new() } else { audit::code_changes(repo, self.base, tree)? };
        if let Some(change) = changes.iter().find(|change| modified.contains(&change.path)) {
            run.outcome = Outcome::Failed;
            run.output += &format!(
                "\nThis check rewrote {}, so its result is not about the committed code.",
                change.path
            );
        }
        run.output = self.scrubber.clean(&run.output);
        if !is_example {
            events.info(format!("  {} in {:.1} s", record::word(run.outcome).replace('_', " "), run.seconds));
        }
        self.runs.insert(key, run.clone());
        Ok(run)
    }

    pub fn seconds(&self) -> f64 {
        self.runs.values().map(|run| run.seconds).sum()
    }
}

fn result(check: &Check, before: Outcome, after: Run) -> CheckResult {
    let output = match after.outcome {
        Outcome::Passed => String::new(),
        _ => text::printable(&text::abridge(&checks::strip_noise(&after.output), RECORDED_BYTES)),
    };
    let seconds = (after.seconds * 100.0).round() / 100.0;
    CheckResult { check: check.clone(), before, after: after.outcome, tests: after.tests, seconds, output }
}
