//! Finds out whether passing tests say anything about the change.
//!
//! Tests can pass on another copy of the code, or never touch it. So unless the change made one of
//! them pass, each changed source file is broken on purpose, and a test has to notice.

use std::time::Instant;

use super::bench::Verifier;
use crate::agent::probes;
use crate::error::Result;
use crate::git::{Change, Oid};
use crate::paths;
use crate::record::{CheckResult, Reach};

/// Each costs a run of the tests. Further functions are listed as not known to run.
pub const FUNCTIONS: usize = 8;

/// A test went from failing to passing, and not because the change rewrote or deleted a test.
pub fn is_proven(changes: &[Change], results: &[CheckResult]) -> bool {
    results.iter().any(CheckResult::shows_a_fix)
        && !changes.iter().any(|change| change.before.is_some() && paths::is_test(&change.path))
}

impl Verifier<'_> {
    /// `budget` is how many functions may be broken one by one.
    pub fn reach(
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
