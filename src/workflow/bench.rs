//! Runs checks on any tree in one worktree, and never twice on the same code.

use std::collections::HashMap;
use std::time::Duration;

use super::Workspace;
use crate::audit::{self, Target};
use crate::checks::{self, Exit, Run, Scrubber};
use crate::error::{Error, Result};
use crate::git::{Oid, Worktree};
use crate::record::{self, Check, CheckResult, Outcome};
use crate::{interrupt, text};

/// How much of a failing check's output is committed.
const RECORDED_BYTES: usize = 2000;

pub struct Bench<'a> {
    workspace: &'a Workspace,
    pub worktree: Worktree,
    pub scrubber: Scrubber,
    /// What "before" means.
    pub base: Oid,
    limit: Duration,
    /// By the tree's fingerprint and the command.
    runs: HashMap<(String, String), Run>,
}

impl<'a> Bench<'a> {
    /// Checks `commit` out into a new worktree.
    pub fn open(
        workspace: &'a Workspace,
        target: &Target,
        name: &str,
        commit: Oid,
        base: Oid,
    ) -> Result<Self> {
        interrupt::arm();
        workspace.events().step("Preparing a worktree");
        let worktree = workspace.repo.add_worktree(&workspace.machine.cache, name, commit)?;
        let scrubber = workspace.machine.scrubber.clone().with_folder(worktree.path(), ".");
        let limit = Duration::from_secs(target.policy.limits.check_seconds);
        Ok(Self { workspace, worktree, scrubber, base, limit, runs: HashMap::new() })
    }

    /// Runs the policy's `setup`, which may leave only untracked files.
    pub fn set_up(&self, target: &Target) -> Result<()> {
        let Some(setup) = &target.policy.setup else { return Ok(()) };
        let (events, tree) = (self.workspace.events(), self.worktree.tree()?);
        events.step(format!("Running setup: {setup}"));
        let problem = match self
            .workspace
            .machine
            .shell
            .run(setup, self.worktree.path(), "", Some(self.limit), events)?
            .exit
        {
            Exit::Status(0) => return self.worktree.restore(tree),
            Exit::Status(status) => format!("exited with status {status}"),
            Exit::TimedOut => "ran past limits.check_seconds".into(),
        };
        Err(Error::failure(format!("the policy's setup, `{setup}`, {problem}"))
            .hint("make it work in a fresh clone"))
    }

    pub fn before(&mut self, check: &Check) -> Result<Run> {
        self.run(self.base, check, "before")
    }

    pub fn after(&mut self, tree: Oid, check: &Check) -> Result<Run> {
        self.run(tree, check, "after")
    }

    /// Each check's result before and after the change to `tree`.
    pub fn compare(&mut self, tree: Oid, checks: &[Check]) -> Result<Vec<CheckResult>> {
        let before = checks.iter().map(|check| self.before(check)).collect::<Result<Vec<_>>>()?;
        checks
            .iter()
            .zip(before)
            .map(|(check, before)| Ok(result(check, before.outcome, self.after(tree, check)?)))
            .collect()
    }

    /// Like [`Self::compare`], for a verdict alone: "before" is run only where it matters.
    pub fn confirm(&mut self, tree: Oid, checks: &[Check]) -> Result<Vec<CheckResult>> {
        let confirm = |check: &Check| {
            let after = self.after(tree, check)?;
            let settled = after.outcome == Outcome::Passed && check.name != record::CheckKind::Criterion;
            let before = if settled { after.outcome } else { self.before(check)?.outcome };
            Ok(result(check, before, after))
        };
        checks.iter().map(confirm).collect()
    }

    fn run(&mut self, tree: Oid, check: &Check, when: &str) -> Result<Run> {
        let Workspace { repo, machine, .. } = self.workspace;
        let key = (repo.fingerprint(tree)?, check.command.clone());
        if let Some(run) = self.runs.get(&key) {
            return Ok(run.clone());
        }
        self.worktree.restore(tree)?;
        machine.events.step(format!("Checking {when} the change: {}", text::shorten(&check.command, 100)));
        let mut run = checks::run(&machine.shell, &check.command, self.worktree.path(), self.limit)?;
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
        machine.events.info(format!(
            "  {} in {:.1} s",
            record::word(run.outcome).replace('_', " "),
            run.seconds
        ));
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
        _ => text::printable(&text::abridge(&checks::gist(&after.output), RECORDED_BYTES)),
    };
    let seconds = (after.seconds * 100.0).round() / 100.0;
    CheckResult { check: check.clone(), before, after: after.outcome, tests: after.tests, seconds, output }
}
