//! Finds out, file by file, whether passing tests say anything about the change.
//!
//! Tests can pass on another copy of the code, or never touch it. Line coverage tells where it can
//! be had. Elsewhere a file is broken on purpose, and a test has to notice.

use std::time::Instant;

use super::change::{ChangedFile, ClassifiedChange};
use super::{Trial, Verifier};
use crate::code::{Probes, outline};
use crate::error::Result;
use crate::git::Oid;
use crate::lang::Role;
use crate::paths;
use crate::record::{Check, CheckResult, Reach, UnknownReach, UnrunLines};
use crate::runner::{Coverage, RunOptions, Status};

/// Each costs a run of the tests. Further functions are listed as not known to run.
pub const FUNCTIONS: usize = 8;

/// What is known of one file.
enum Standing {
    Reached,
    Unreached,
    Unknown(&'static str),
}

/// The runs that are still allowed.
struct Budget {
    functions: usize,
    began: Instant,
}

impl Verifier<'_> {
    /// Whether `test` fails once the change to `tree` is taken back, all but its tests.
    pub fn tests_need_change(&mut self, tree: Oid, test: &Check) -> Result<bool> {
        let sides = self.sides(tree)?;
        if sides.tests().next().is_none() {
            return Ok(false);
        }
        let old_code = sides.with_old_code(self.repo, &self.worktree)?;
        let run = self.run(
            old_code,
            test,
            Trial::default(),
            "Running the new tests on the old code",
        )?;
        Ok(run.outcome.is_failure())
    }

    /// Whether one of `tests` has a failure on `altered` that it has not on `tree`.
    fn notices(
        &mut self,
        tree: Oid,
        altered: Oid,
        tests: &[&CheckResult],
        step: &str,
    ) -> Result<bool> {
        for test in tests {
            let run = self.run(altered, &test.check, Trial::default(), step)?;
            let is_noticed = match test.by_test.tolerated {
                false => run.failed_in_tests(),
                true => {
                    let known = self.after(tree, &test.check)?.report.tests;
                    let is_lost = |(id, status)| {
                        status == Status::Passed && run.report.tests.get(id) != Some(status)
                    };
                    known.iter().any(is_lost)
                }
            };
            if is_noticed {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `functions` is how many may be broken one by one. With none, only the files' standing is wanted.
    pub(super) fn reach(
        &mut self,
        sides: &ClassifiedChange,
        results: &[CheckResult],
        functions: usize,
    ) -> Result<Reach> {
        let (mut reach, tree) = (Reach::default(), sides.tree);
        let tests: Vec<_> = results
            .iter()
            .filter(|result| result.is_passing_test())
            .collect();
        if tests.is_empty()
            || results
                .iter()
                .any(|result| result.has_failed() || result.is_weakened())
        {
            return Ok(reach);
        }
        let is_edited = |file: &&ChangedFile| {
            let change = &file.change;
            change.after.is_some_and(|after| {
                after.is_file() && change.before.map(|e| e.id) != Some(after.id)
            })
        };
        let is_source = |file: &&ChangedFile| {
            let is_same = file.role == Role::Mixed
                && file.old_code().trim_end() == file.new_code().trim_end();
            !file.role.is_only_for_tests() && !paths::is_build_file(file.path()) && !is_same
        };
        let files: Vec<_> = sides.files.iter().filter(is_source).collect();
        let fixes: Vec<_> = tests
            .iter()
            .copied()
            .filter(|result| result.shows_a_fix())
            .collect();
        let is_proven = files.len() == 1 && !fixes.is_empty();
        let files: Vec<_> = files.into_iter().filter(is_edited).collect();
        let coverage = self.coverage(tree, &files, &tests, functions > 0 || !is_proven)?;
        // All the breaks together get the time of one check.
        let mut budget = Budget {
            functions,
            began: Instant::now(),
        };
        for file in files {
            let path = file.path();
            if let Some(lines) = coverage.lines(path).filter(|_| coverage.reaches(path)) {
                let unrun: Vec<_> = lines
                    .iter()
                    .filter(|(_, ran)| !**ran)
                    .map(|(line, _)| *line)
                    .collect();
                reach.functions.extend(unrun_functions(file, &coverage));
                reach.lines.extend((!unrun.is_empty()).then(|| UnrunLines {
                    path: path.into(),
                    lines: unrun,
                }));
            }
            let mut standing = match is_proven || coverage.reaches(path) {
                true => Standing::Reached,
                false => {
                    self.break_on_purpose(tree, file, &tests, &mut budget, &mut reach.functions)?
                }
            };
            if !matches!(standing, Standing::Reached)
                && !fixes.is_empty()
                && budget.began.elapsed() < self.shell.limit
            {
                let without = self
                    .worktree
                    .tree_with_entries(tree, &[(path, file.change.before)])?;
                if self.notices(
                    tree,
                    without,
                    &fixes,
                    &format!("Taking {path} back, which should fail"),
                )? {
                    standing = Standing::Reached;
                }
            }
            match standing {
                _ if self.has_stale_build(path) => reach.files.push(path.into()),
                Standing::Reached => reach.reached.push(path.into()),
                Standing::Unreached => reach.files.push(path.into()),
                Standing::Unknown(reason) => reach.unknown.push(UnknownReach {
                    path: path.into(),
                    reason: reason.into(),
                }),
            }
        }
        Ok(reach)
    }

    /// What the runs so far have seen, and if `may_measure`, a run for the files that they have not.
    fn coverage(
        &mut self,
        tree: Oid,
        files: &[&ChangedFile],
        tests: &[&CheckResult],
        may_measure: bool,
    ) -> Result<Coverage> {
        let (mut coverage, mut measurable) = (Coverage::default(), Vec::new());
        for test in tests {
            let report = self.after(tree, &test.check)?.report;
            coverage.merge(&report.coverage);
            measurable.extend(report.is_measurable.then_some(&test.check));
        }
        let watched = self.changed_lines(tree)?;
        let is_unseen =
            |coverage: &Coverage, path: &str| watched.contains_key(path) && !coverage.reaches(path);
        for check in measurable.into_iter().filter(|_| may_measure) {
            if files.iter().any(|file| is_unseen(&coverage, file.path())) {
                let trial = Trial::asking(RunOptions {
                    watched: watched.clone(),
                    measures: true,
                    ..RunOptions::default()
                });
                coverage.merge(
                    &self
                        .run(tree, check, trial, "Measuring which lines run")?
                        .report
                        .coverage,
                );
            }
        }
        Ok(coverage)
    }

    /// The changed functions that no test noticed go to `unnoticed`.
    fn break_on_purpose(
        &mut self,
        tree: Oid,
        file: &ChangedFile,
        tests: &[&CheckResult],
        budget: &mut Budget,
        unnoticed: &mut Vec<String>,
    ) -> Result<Standing> {
        let path = file.path();
        let bytes = file
            .change
            .after
            .map(|after| self.repo.blob(after.id))
            .transpose()?
            .unwrap_or_default();
        let Some(probes) = Probes::new(path, &file.before, &bytes) else {
            return Ok(Standing::Unknown(
                "there is no way to break this kind of file on purpose",
            ));
        };
        let (began, limit) = (budget.began, self.shell.limit);
        let mut attempt = |content: Option<Vec<u8>>, what: &str| match content
            .filter(|_| began.elapsed() < limit)
        {
            None => Ok(None),
            Some(content) => {
                let broken = self.tree_with(tree, &[(path.into(), content)])?;
                self.notices(
                    tree,
                    broken,
                    tests,
                    &format!("Breaking {what} on purpose, which should fail"),
                )
                .map(Some)
            }
        };
        let mut is_reached = false;
        for function in probes.changed_functions() {
            let content = (budget.functions > 0)
                .then(|| probes.with_broken(&function))
                .flatten();
            budget.functions -= usize::from(content.is_some());
            match attempt(content, &format!("{} in {path}", function.name))? {
                Some(true) => is_reached = true,
                _ => unnoticed.push(format!("{path}: {}", function.name)),
            }
        }
        Ok(
            match if is_reached {
                Some(true)
            } else {
                attempt(probes.unloadable(), path)?
            } {
                Some(true) => Standing::Reached,
                Some(false) => Standing::Unreached,
                None => Standing::Unknown("the time for breaking files on purpose ran out"),
            },
        )
    }
}

/// The functions of which no changed line ran, each as `path: name`.
fn unrun_functions(file: &ChangedFile, coverage: &Coverage) -> Vec<String> {
    let Some(lines) = coverage.lines(file.path()) else {
        return Vec::new();
    };
    let definitions = outline::of_file(file.path(), &file.after.lines().collect::<Vec<_>>());
    let is_unrun = |definition: &outline::Definition| {
        // Its first line runs when it is defined.
        let first = definition.header + 2;
        let mut body = lines
            .range(first..(definition.lines.end + 1).max(first))
            .peekable();
        !definition.has_members && body.peek().is_some() && body.all(|(_, ran)| !ran)
    };
    definitions
        .into_iter()
        .filter(is_unrun)
        .map(|function| format!("{}: {}", file.path(), function.name))
        .collect()
}
