//! Compares a check test by test, and makes the further runs that this takes.

use std::collections::BTreeSet;

use super::change::ClassifiedChange;
use super::weakening::{self, Diff, Runs};
use super::{Trial, Verifier};
use crate::checks::Run;
use crate::error::Result;
use crate::git::Oid;
use crate::record::{ByTest, Check, CheckResult, Outcome};
use crate::runner::{self, ResultsByTest, RunOptions, Status, TestId};
use crate::{paths, text};

/// How much of a failing check's output is committed.
const RECORDED_BYTES: usize = 2000;

/// One check's runs on the base and on the change.
struct Pair<'p> {
    check: &'p Check,
    sides: &'p ClassifiedChange,
    before: Run,
    after: Run,
    flaky: BTreeSet<TestId>,
    /// The one test that stands for all of an unknown runner's.
    stand_in: Option<TestId>,
}

impl Pair<'_> {
    /// A run that failed with no test to blame could not load them.
    fn tests(&self, run: &Run) -> ResultsByTest {
        if let Some(id) = &self.stand_in {
            let status = match run.outcome {
                Outcome::Passed => Some(Status::Passed),
                outcome => outcome.is_failure().then_some(Status::Failed),
            };
            return status
                .map(|status| (id.clone(), status))
                .into_iter()
                .collect();
        }
        let mut tests = run.report.tests.clone();
        if run.outcome == Outcome::TimedOut || run.outcome == Outcome::Failed && tests.is_empty() {
            tests.extend([(TestId::default(), Status::Broken)]);
        }
        tests
    }

    /// The failures of `run` that are none in `other`.
    fn failures_only_in(&self, run: &Run, other: &Run) -> Vec<TestId> {
        let other = self.tests(other);
        self.tests(run)
            .failures()
            .filter(|id| !other.get(id).is_some_and(Status::is_failure))
            .cloned()
            .collect()
    }

    /// The test files that are not among `wanted`.
    fn all_but(&self, wanted: &BTreeSet<&str>) -> Vec<String> {
        let all = self
            .before
            .report
            .tests
            .iter()
            .chain(self.after.report.tests.iter());
        let groups: BTreeSet<_> = all.map(|(id, _)| id.group.as_str()).collect();
        let is_file = |group: &&&str| crate::lang::is_file_of_tests(group);
        let can_choose = self.stand_in.is_none() && wanted.iter().all(|group| is_file(&group));
        groups
            .difference(wanted)
            .filter(|group| can_choose && is_file(group))
            .map(|&group| group.into())
            .collect()
    }

    /// The changed test files, if the change can affect no test outside them.
    fn scope(&self, diff: &Diff) -> Option<BTreeSet<&str>> {
        let (before, after) = (
            self.before.report.tests.wholes(),
            self.after.report.tests.wholes(),
        );
        let holds_tests = |path: &str| {
            before
                .iter()
                .chain(after.iter())
                .any(|(id, _)| id.group == path)
        };
        let files: BTreeSet<_> = self.sides.tests().map(|file| file.path()).collect();
        let is_unmoved = |(id, status): (&TestId, Status)| {
            files.contains(id.group.as_str())
                || status == Status::Skipped
                || after.get(id) > Some(Status::Skipped)
        };
        let is_contained = self
            .sides
            .tests()
            .all(|file| holds_tests(file.path()) && !diff.patches_globally(file));
        (is_contained && before.iter().all(is_unmoved)).then_some(files)
    }
}

impl Verifier<'_> {
    /// The check's result before and after the change.
    pub(super) fn compare(
        &mut self,
        sides: &ClassifiedChange,
        check: &Check,
    ) -> Result<CheckResult> {
        let (before, mut after) = (self.before(check)?, self.after(sides.tree, check)?);
        // The sandbox was not in the way of these very tests before.
        after
            .obstacles
            .retain(|_| before.outcome != Outcome::Passed || sides.tests().next().is_some());
        if !self.names_tests(check) {
            return Ok(result(check, before.outcome, after, ByTest::default()));
        }
        let is_unknown = before.report.tests.is_empty() && after.report.tests.is_empty();
        let name = sides
            .tests()
            .next()
            .map_or(check.command.as_str(), |file| file.path());
        let stand_in = is_unknown.then(|| TestId::new(name, "", "", ""));
        let mut pair = Pair {
            check,
            sides,
            before,
            after,
            flaky: BTreeSet::new(),
            stand_in,
        };
        self.set_flaky_aside(&mut pair)?;

        let new_failures = pair.failures_only_in(&pair.after, &pair.before);
        let old_failures = pair
            .after
            .report
            .tests
            .failures()
            .filter(|id| !new_failures.contains(id));
        let old_failures: Vec<_> = old_failures.map(TestId::to_string).collect();
        let has_only_old_failures = pair.after.outcome == Outcome::Failed
            && new_failures.is_empty()
            && !old_failures.is_empty();
        let has_fallen_silent = pair.after.report.tests.is_empty() && !is_unknown;
        if pair.after.outcome == Outcome::Passed
            && has_fallen_silent
            && sides.tests().next().is_none()
        {
            pair.after.outcome = Outcome::NoTests;
            pair.after.output +=
                "\nThe runner named its tests before the change, and now reports none.";
        }
        // Of a criterion's command that is no test runner, nothing says what its old form is.
        let is_comparable = !is_unknown || check.name.runs_tests();
        let has_lost_all =
            pair.after.outcome == Outcome::NoTests && !is_unknown && sides.tests().next().is_some();
        let mut found = match is_comparable
            && (pair.after.outcome == Outcome::Passed || has_only_old_failures || has_lost_all)
        {
            true => self.judge(&mut pair)?,
            false => ByTest::default(),
        };
        found.flaky = pair.flaky.iter().map(TestId::to_string).collect();
        if is_unknown {
            found.exit_status_only =
                check.name.runs_tests() && pair.after.outcome == Outcome::Passed;
            found
                .proofs
                .retain(|_| sides.tests().any(|file| paths::is_test(file.path())));
        } else {
            found.new_failures = new_failures
                .iter()
                .map(TestId::to_string)
                .filter(|name| !name.is_empty())
                .collect();
            found.tolerated =
                has_only_old_failures && self.tolerates_old_failures && !self.must_pass(check);
            found.old_failures = old_failures;
        }
        Ok(result(
            check,
            pair.before.outcome,
            pair.after,
            found.cut_to(ByTest::LISTED),
        ))
    }

    /// Asks again about each test that the change seems to mend, and about each that fails only
    /// while its lines are watched.
    fn set_flaky_aside(&mut self, pair: &mut Pair) -> Result<()> {
        let broken = pair.failures_only_in(&pair.after, &pair.before);
        if pair.after.outcome == Outcome::Failed
            && pair.after.report.coverage.is_any()
            && !broken.is_empty()
        {
            let (mut again, passing) = self.run_again(pair, pair.sides.tree, &broken)?;
            if passing.len() == broken.len() {
                again.report.coverage = std::mem::take(&mut pair.after.report.coverage);
                self.replace_after(pair.sides.tree, pair.check, again.clone())?;
                pair.after = again;
                pair.flaky.extend(passing);
            }
        }
        let mended = pair.failures_only_in(&pair.before, &pair.after);
        let is_worth_it =
            pair.before.outcome == Outcome::Failed && pair.after.outcome != Outcome::TimedOut;
        if is_worth_it
            && !mended.is_empty()
            && pair.failures_only_in(&pair.after, &pair.before).is_empty()
        {
            let (again, passing) = self.run_again(pair, self.base, &mended)?;
            if again.outcome == Outcome::Passed && !passing.is_empty() {
                pair.before = again;
            }
            pair.flaky.extend(passing);
        }
        Ok(())
    }

    /// Those of `failed` that pass in another run on `tree`, and that run. A test may pass alone
    /// and fail in company, so only a full run clears it.
    fn run_again(
        &mut self,
        pair: &Pair,
        tree: Oid,
        failed: &[TestId],
    ) -> Result<(Run, Vec<TestId>)> {
        let mut left_out = pair.all_but(&failed.iter().map(|id| id.group.as_str()).collect());
        loop {
            let is_full = left_out.is_empty();
            let options = RunOptions {
                left_out: std::mem::take(&mut left_out),
                ..RunOptions::default()
            };
            let trial = Trial {
                options,
                is_repeat: true,
            };
            let when = if self.repo.fingerprint(tree)? == self.repo.fingerprint(self.base)? {
                " before the change"
            } else {
                ""
            };
            let run = self.run(
                tree,
                pair.check,
                trial,
                &format!("Running what failed{when} once more"),
            )?;
            let tests = pair.tests(&run);
            let passes = |id: &&TestId| {
                tests.get(id).map_or(
                    run.outcome == Outcome::Passed && id.title.is_empty(),
                    |status| status == Status::Passed,
                )
            };
            let passing: Vec<_> = failed.iter().filter(passes).map(TestId::whole).collect();
            if is_full || passing.is_empty() {
                return Ok((run, passing));
            }
        }
    }

    fn judge(&mut self, pair: &mut Pair) -> Result<ByTest> {
        let (sides, repo) = (pair.sides, self.repo);
        let diff = Diff::new(sides);
        let (base, after) = (pair.tests(&pair.before), pair.tests(&pair.after));
        let mut runs = Runs {
            old_tests: after.clone(),
            old_code: base.clone(),
            base,
            after,
            flaky: pair.flaky.clone(),
        };
        let mut old_tests_tree = None;
        if sides.tests().next().is_some() {
            let scope = pair.scope(&diff);
            let mended = pair.failures_only_in(&pair.before, &pair.after);
            let mended = mended.iter().map(|id| id.group.as_str());
            let is_new = |file: &super::change::ChangedFile| {
                file.change.before.is_none() && !paths::supports_tests(file.path())
            };
            let only_adds = match pair.stand_in {
                Some(_) => sides.tests().all(is_new),
                None => mended.len() == 0 && sides.tests().all(|file| diff.only_adds_tests(file)),
            };
            if !only_adds {
                let tree = *old_tests_tree.insert(sides.with_old_tests(repo, &self.worktree)?);
                let wanted = scope
                    .clone()
                    .map(|files| files.into_iter().chain(mended).collect());
                runs.old_tests = self.run_in_part(
                    pair,
                    tree,
                    wanted,
                    &runs.after,
                    "the old tests on the new code",
                )?;
            }
            runs.old_code = match sides.files.iter().all(|file| file.role.is_only_for_tests()) {
                true => runs.after.clone(),
                false => {
                    let tree = sides.with_old_code(repo, &self.worktree)?;
                    self.run_in_part(
                        pair,
                        tree,
                        scope,
                        &runs.base,
                        "the new tests on the old code",
                    )?
                }
            };
        }
        let base = self.base;
        let sources = || sides.old_test_files(repo, base);
        let found = weakening::judge(&runs, &diff, &sources);
        let is_newly_failing = |id: &&TestId| runs.base.get(id) == Some(Status::Passed);
        let suspects: Vec<_> = runs
            .old_tests
            .failures()
            .filter(is_newly_failing)
            .cloned()
            .collect();
        let Some(tree) =
            old_tests_tree.filter(|_| !found.weakened.is_empty() && !suspects.is_empty())
        else {
            return Ok(found);
        };
        // Nobody is accused on the word of one run.
        let (_, passing) = self.run_again(pair, tree, &suspects)?;
        pair.flaky.extend(passing);
        runs.flaky.clone_from(&pair.flaky);
        Ok(weakening::judge(&runs, &diff, &sources))
    }

    /// Runs the `wanted` files, or all. The results of the others are those of `rest`.
    fn run_in_part(
        &mut self,
        pair: &Pair,
        tree: Oid,
        wanted: Option<BTreeSet<&str>>,
        rest: &ResultsByTest,
        what: &str,
    ) -> Result<ResultsByTest> {
        let left_out = wanted
            .map(|wanted| pair.all_but(&wanted))
            .unwrap_or_default();
        let trial = Trial::asking(RunOptions {
            left_out: left_out.clone(),
            ..RunOptions::default()
        });
        let run = self.run(tree, pair.check, trial, &format!("Running {what}"))?;
        let mut tests = pair.tests(&run);
        let ran: BTreeSet<_> = tests.iter().map(|(id, _)| id.group.clone()).collect();
        let others = rest.iter().filter(|(id, _)| {
            !ran.contains(&id.group) && left_out.binary_search(&id.group).is_ok()
        });
        tests.extend(others.map(|(id, status)| (id.clone(), status)));
        Ok(tests)
    }
}

pub(super) fn result(check: &Check, before: Outcome, after: Run, by_test: ByTest) -> CheckResult {
    let output = match after.outcome {
        Outcome::Passed => String::new(),
        _ => text::printable(&text::abridge(
            &runner::strip_noise(&after.output),
            RECORDED_BYTES,
        )),
    };
    let seconds = (after.seconds * 100.0).round() / 100.0;
    CheckResult {
        check: check.clone(),
        before,
        after: after.outcome,
        tests: after.tests,
        by_test,
        seconds,
        output,
        obstacles: after.obstacles,
    }
}
