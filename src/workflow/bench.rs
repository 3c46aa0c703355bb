//! Runs checks on any tree in one worktree, and never twice on the same code.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use super::Workspace;
use crate::checks::{self, Run, Scrubber, Shell};
use crate::error::Result;
use crate::git::{Oid, Repo, UntrackedSnapshot, Worktree};
use crate::record::{self, Check, CheckResult, Intent, Outcome};
use crate::{audit, text};

/// How much of a failing check's output is committed.
const RECORDED_BYTES: usize = 2000;

/// An example is one call, so a candidate that takes this long, and five times what the call took
/// before, is in a loop.
const EXAMPLE_SECONDS: f64 = 2.0;
/// For an example's first run, which may have much to import.
const FIRST_EXAMPLE_SECONDS: f64 = 10.0;

pub struct Verifier<'a> {
    pub(super) workspace: &'a Workspace,
    pub worktree: Worktree,
    pub shell: Shell,
    pub scrubber: Scrubber,
    /// What "before" means.
    pub base: Oid,
    /// The policy's.
    pub(super) setup: Option<String>,
    /// The tree whose dependencies the worktree has.
    pub(super) provided: Option<Oid>,
    pub(super) users_python: Option<PathBuf>,
    /// The untracked files that came with them, and the fingerprint of the code that last ran.
    pub(super) clean: Option<(UntrackedSnapshot, String)>,
    /// By the tree's fingerprint and the command.
    pub(super) runs: HashMap<(String, String), Run>,
    /// The commands of examples, each with the seconds of its first run. They run without a word.
    pub(super) examples: HashMap<String, Option<f64>>,
}

impl<'a> Verifier<'a> {
    pub fn repo(&self) -> &'a Repo {
        &self.workspace.repo
    }

    pub fn note_examples(&mut self, intent: &Intent) {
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

    /// Whether any of `tests` fails once `file` is written over `tree`. `what` names the break.
    pub(super) fn fails_when_broken(
        &mut self,
        tree: Oid,
        file: (String, Vec<u8>),
        tests: &[&CheckResult],
        what: &str,
    ) -> Result<bool> {
        let broken = self.tree_with(tree, &[file])?;
        for test in tests {
            if self
                .run(broken, &test.check, &format!("Breaking {what} on purpose, which should fail"))?
                .failed_in_tests()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `tree` with these files written over it.
    pub fn tree_with(&self, tree: Oid, files: &[(String, Vec<u8>)]) -> Result<Oid> {
        self.worktree.restore(tree)?;
        self.worktree.write(files)?;
        self.worktree.tree()
    }

    pub(super) fn run(&mut self, tree: Oid, check: &Check, step: &str) -> Result<Run> {
        let Workspace { repo, machine, .. } = self.workspace;
        let key = (repo.fingerprint(tree)?, check.command.clone());
        if let Some(run) = self.runs.get(&key) {
            return Ok(run.clone());
        }
        self.prepare(tree)?;
        let (example, mut shell) = (self.examples.get_mut(&check.command), self.shell.clone());
        match &example {
            None => machine.events.step(format!("{step}: {}", text::shorten(&check.command, 100))),
            Some(first) => {
                let seconds = first.map_or(FIRST_EXAMPLE_SECONDS, |first| EXAMPLE_SECONDS + 5.0 * first);
                shell.limit = shell.limit.min(Duration::from_secs_f64(seconds));
            }
        }
        let mut run = checks::run(&shell, &check.command, self.worktree.path(), &machine.events)?;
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
            machine.events.info(format!(
                "  {} in {:.1} s",
                record::word(run.outcome).replace('_', " "),
                run.seconds
            ));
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
