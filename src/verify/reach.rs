//! Finds out whether passing tests say anything about the change.
//!
//! Tests can pass on another copy of the code, or never touch it. So unless the change made one of
//! them pass, each changed source file is broken on purpose, and a test has to notice.

use std::time::Instant;

use super::Verifier;
use crate::audit;
use crate::code::{changes_inline_tests, probes};
use crate::error::Result;
use crate::git::{Change, Entry, Oid};
use crate::paths;
use crate::record::{Check, CheckResult, Reach};

/// Each costs a run of the tests. Further functions are listed as not known to run.
pub const FUNCTIONS: usize = 8;

/// A test went from failing to passing, and not because the change rewrote or deleted a test.
pub fn is_proven(changes: &[Change], results: &[CheckResult]) -> bool {
    results.iter().any(CheckResult::shows_a_fix)
        && !changes.iter().any(|change| change.before.is_some() && paths::is_test(&change.path))
}

impl Verifier<'_> {
    /// Whether any of `tests` fails once `file` is written over `tree`. `what` names the break.
    fn fails_when_broken(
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

    /// Whether `test` fails once the change to `tree` is taken back, all but its tests.
    pub fn tests_need_change(&mut self, tree: Oid, test: &Check) -> Result<bool> {
        let changes = audit::code_changes(self.repo, self.base, tree)?;
        let (tests, others): (Vec<_>, Vec<_>) =
            changes.iter().partition(|change| paths::is_test(&change.path));
        // Tests that share a file with their code cannot be run without it.
        for change in &others {
            if self.changes_tests(change)? {
                return Ok(true);
            }
        }
        if tests.is_empty() {
            return Ok(false);
        }
        let taken_back: Vec<_> = others.iter().map(|change| (change.path.as_str(), change.before)).collect();
        let old_code = self.worktree.tree_with_entries(tree, &taken_back)?;
        Ok(self.run(old_code, test, "Running the new tests on the old code")?.outcome.is_failure())
    }

    pub(super) fn changes_tests(&self, change: &Change) -> Result<bool> {
        let text = |side: Option<Entry>| {
            side.filter(|entry| entry.is_file()).map_or(Ok(Vec::new()), |entry| self.repo.blob(entry.id))
        };
        Ok(paths::is_test(&change.path)
            || change.path.ends_with(".rs")
                && changes_inline_tests(&text(change.before)?, &text(change.after)?))
    }

    /// `budget` is how many functions may be broken one by one.
    pub(super) fn reach(
        &mut self,
        tree: Oid,
        changes: &[Change],
        results: &[CheckResult],
        mut budget: usize,
    ) -> Result<Reach> {
        let mut reach = Reach::default();
        let tests: Vec<_> = results.iter().filter(|result| result.is_passing_test()).collect();
        if tests.is_empty() || is_proven(changes, results) || results.iter().any(CheckResult::has_failed) {
            return Ok(reach);
        }
        let (repo, began) = (self.repo(), Instant::now());
        for change in changes
            .iter()
            .filter(|change| !paths::is_test(&change.path) && !paths::is_build_file(&change.path))
        {
            let Some(after) =
                change.after.filter(|after| after.is_file() && change.before.map(|e| e.id) != Some(after.id))
            else {
                continue;
            };
            let before = change
                .before
                .filter(|before| before.is_file())
                .map(|before| repo.blob(before.id))
                .transpose()?;
            let probes = probes(&change.path, &before.unwrap_or_default(), &repo.blob(after.id)?);
            let mut reached = probes.is_empty();
            for probe in probes {
                let wanted = if probe.function.is_some() { budget > 0 } else { !reached };
                let mut noticed = false;
                // All the probes together get the time of one check.
                if let Some(content) = probe.content.filter(|_| wanted && began.elapsed() < self.shell.limit)
                {
                    budget -= usize::from(probe.function.is_some());
                    let what = probe
                        .function
                        .as_ref()
                        .map_or(change.path.clone(), |name| format!("{name} in {}", change.path));
                    noticed = self.fails_when_broken(tree, (change.path.clone(), content), &tests, &what)?;
                }
                reached |= noticed;
                reach.functions.extend(
                    probe.function.filter(|_| !noticed).map(|name| format!("{}: {name}", change.path)),
                );
            }
            reach.files.extend((!reached).then(|| change.path.clone()));
        }
        Ok(reach)
    }
}
