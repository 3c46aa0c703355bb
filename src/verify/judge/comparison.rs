//! Sets one check's runs side by side, test by test, and leaves flaky tests out.

use std::collections::BTreeSet;

use super::rules::{self, TestRuns};
use crate::record::Outcome;
use crate::runner::{ResultsByTest, Status, TestId};
use crate::verify::observations::{Observations, RunId, RunKind, Scenario};
use crate::verify::submission::Submission;
use crate::workdir::CheckRun;

/// One check's runs on the base and on the change.
pub struct Comparison<'a, 's> {
    pub submission: &'a Submission<'s>,
    pub seen: &'a Observations,
    /// The check's place in the submission.
    pub check: usize,
    /// The run that counts for the base. It is a repeat if the first one's failures were flaky.
    pub before: &'a CheckRun,
    /// The run that counts for the change. It is a repeat if the first one's failures were flaky.
    pub after: &'a CheckRun,
    /// The tests that newly failed while coverage was measured, which may be why they did.
    pub failures_while_watched: Vec<TestId>,
    /// The tests that failed in the base's first run, and that the change seems to mend.
    pub seeming_fixes: Vec<TestId>,
    /// The tests of `failures_while_watched` and `seeming_fixes` that passed in a repeat.
    flaky: BTreeSet<TestId>,
    /// The one test that stands for all of them, where the runner names none.
    stand_in: Option<TestId>,
}

impl<'a, 's> Comparison<'a, 's> {
    /// `None` until the check has run on the base and on the change.
    pub fn of(
        submission: &'a Submission<'s>,
        seen: &'a Observations,
        check: usize,
    ) -> Option<Self> {
        let before = seen.first(check, Scenario::Base)?;
        let after = seen.first(check, Scenario::Change)?;
        // Where the runner names no tests, the whole command counts as one, so that the same rules
        // apply to it.
        let mut stand_in = None;
        if before.report.tests.is_empty() && after.report.tests.is_empty() {
            let name = match submission.change.tests().next() {
                Some(file) => file.path(),
                None => &submission.checks[check].check.command,
            };
            stand_in = Some(TestId::of_group(name));
        }
        let mut comparison = Self {
            submission,
            seen,
            check,
            before,
            after,
            failures_while_watched: Vec::new(),
            seeming_fixes: Vec::new(),
            flaky: BTreeSet::new(),
            stand_in,
        };
        comparison.weigh_repeat_of_change();
        comparison.weigh_repeat_of_base();
        Some(comparison)
    }

    /// Takes the repeat for the change's run, if every new failure passes when it is not watched.
    fn weigh_repeat_of_change(&mut self) {
        if self.after.outcome != Outcome::Failed || !self.after.report.coverage.is_any() {
            return;
        }
        self.failures_while_watched = self.new_failures();
        if let Some(repeat) = self.repeat_of(Scenario::Change) {
            let passing = self.passing_in(repeat, &self.failures_while_watched);
            if passing.len() == self.failures_while_watched.len() {
                self.after = repeat;
                self.flaky.extend(passing);
            }
        }
    }

    /// A test that fails on the base only now and then proves nothing about the change.
    fn weigh_repeat_of_base(&mut self) {
        let could_be_proof = self.before.outcome == Outcome::Failed
            && self.after.outcome != Outcome::TimedOut
            && self.new_failures().is_empty();
        if !could_be_proof {
            return;
        }
        self.seeming_fixes = self.fixes();
        if let Some(repeat) = self.repeat_of(Scenario::Base) {
            let passing = self.passing_in(repeat, &self.seeming_fixes);
            if repeat.outcome == Outcome::Passed && !passing.is_empty() {
                self.before = repeat;
            }
            self.flaky.extend(passing);
        }
    }

    fn repeat_of(&self, scenario: Scenario) -> Option<&'a CheckRun> {
        self.seen
            .run(RunId::first(self.check, scenario).with_kind(RunKind::RepeatOfAll))
    }

    /// Whether the runner names its tests.
    pub fn has_names(&self) -> bool {
        self.stand_in.is_none()
    }

    /// Each test's result in a run of this check.
    fn results_in(&self, run: &CheckRun) -> ResultsByTest {
        if let Some(stand_in) = &self.stand_in {
            let status = match run.outcome {
                Outcome::Passed => Status::Passed,
                Outcome::Failed | Outcome::TimedOut => Status::Failed,
                Outcome::NoTests | Outcome::Unavailable => return ResultsByTest::default(),
            };
            return [(stand_in.clone(), status)].into_iter().collect();
        }
        let mut results = run.report.tests.clone();
        // A run that failed with no test to blame could not load them.
        let could_not_load = run.outcome == Outcome::Failed && results.is_empty();
        if could_not_load || run.outcome == Outcome::TimedOut {
            results.extend([(TestId::default(), Status::Broken)]);
        }
        results
    }

    fn failures_only_in(&self, run: &CheckRun, other: &CheckRun) -> Vec<TestId> {
        let other = self.results_in(other);
        self.results_in(run)
            .failures()
            .filter(|id| !other.get(id).is_some_and(Status::is_failure))
            .cloned()
            .collect()
    }

    /// The tests that fail with the change, and did not without it.
    pub fn new_failures(&self) -> Vec<TestId> {
        self.failures_only_in(self.after, self.before)
    }

    /// The tests that fail with the change, and did so without it.
    pub fn old_failures(&self) -> Vec<TestId> {
        let new: BTreeSet<_> = self.new_failures().into_iter().collect();
        let failures = self.after.report.tests.failures();
        failures.filter(|id| !new.contains(id)).cloned().collect()
    }

    /// The tests that failed without the change, and do not with it.
    pub fn fixes(&self) -> Vec<TestId> {
        self.failures_only_in(self.before, self.after)
    }

    /// Those of `failed` that pass in another `run`, each as the whole test that it is a case of.
    pub fn passing_in(&self, run: &CheckRun, failed: &[TestId]) -> Vec<TestId> {
        let results = self.results_in(run);
        let passing = failed.iter().filter(|id| match results.get(id) {
            Some(status) => status == Status::Passed,
            // A failure to load a file has no counterpart in a run that loads it.
            None => run.outcome == Outcome::Passed && id.title.is_empty(),
        });
        passing.map(TestId::whole).collect()
    }

    /// The test files that a run of the `wanted` ones may leave out.
    pub fn files_other_than(&self, _wanted: &BTreeSet<&str>) -> Vec<String> {
        Vec::new()
    }

    pub fn has_only_old_failures(&self) -> bool {
        self.after.outcome == Outcome::Failed
            && self.new_failures().is_empty()
            && !self.old_failures().is_empty()
    }

    /// Whether the same tests as before are there, and the command passes without reporting any.
    pub fn has_fallen_silent(&self) -> bool {
        self.after.outcome == Outcome::Passed
            && self.has_names()
            && self.after.report.tests.is_empty()
            && !self.submission.alters_tests()
    }

    pub fn changes_only_tests(&self) -> bool {
        let mut files = self.submission.change.files.iter();
        files.all(|file| file.role.is_only_for_tests())
    }

    /// Whether the check could let the change through, so that it matters how it got there.
    pub fn is_worth_judging(&self) -> bool {
        // Of a criterion's command that is no test runner, nothing says what its old form is.
        let runs_tests = self.submission.checks[self.check].check.name.runs_tests();
        if !self.has_names() && !runs_tests || self.has_fallen_silent() {
            return false;
        }
        let has_lost_all_tests = self.after.outcome == Outcome::NoTests
            && self.has_names()
            && self.submission.alters_tests();
        self.after.outcome == Outcome::Passed || self.has_only_old_failures() || has_lost_all_tests
    }

    /// The tests that passed on the base, and whose old form was seen to fail on the new code.
    pub fn regressions(&self) -> Vec<TestId> {
        let Some(run) = self.seen.first(self.check, Scenario::OldTestsOnNewCode) else {
            return Vec::new();
        };
        let base = self.results_in(self.before);
        self.results_in(run)
            .failures()
            .filter(|id| base.get(id) == Some(Status::Passed))
            .cloned()
            .collect()
    }

    /// Whether the change would be blocked as weakening its tests, if no regression were flaky.
    pub fn accuses_on_first_runs(&self) -> bool {
        let submission = self.submission;
        let found = rules::judge(
            &self.first_test_runs(),
            submission.diff(),
            submission.old_test_files,
        );
        found
            .accusations
            .iter()
            .any(|accusation| accusation.is_sure)
    }

    /// Each test's result in the four scenarios.
    pub fn test_runs(&self) -> TestRuns {
        let mut runs = self.first_test_runs();
        if let Some(repeat) = self.repeat_of(Scenario::OldTestsOnNewCode) {
            runs.flaky
                .extend(self.passing_in(repeat, &self.regressions()));
        }
        runs
    }

    fn first_test_runs(&self) -> TestRuns {
        let base = self.results_in(self.before);
        let after = self.results_in(self.after);
        // Where only tests change, the old code is the new code.
        let same_code = if self.changes_only_tests() && self.submission.alters_tests() {
            &after
        } else {
            &base
        };
        TestRuns {
            old_tests: self.mixed_results(Scenario::OldTestsOnNewCode, &after),
            old_code: self.mixed_results(Scenario::NewTestsOnOldCode, same_code),
            flaky: self.flaky.clone(),
            base,
            after,
        }
    }

    /// The results of one version's tests on the other's code.
    ///
    /// The plan leaves a test out of such a run only where the change cannot affect it. That test has
    /// one form, which has run on this very code already: its result is the one in `same_code`.
    fn mixed_results(&self, scenario: Scenario, same_code: &ResultsByTest) -> ResultsByTest {
        let Some(observed) = self.seen.get(RunId::first(self.check, scenario)) else {
            return same_code.clone();
        };
        let mut results = self.results_in(&observed.run);
        // A runner may run a file although it was allowed to leave it out.
        let ran: BTreeSet<_> = results.iter().map(|(id, _)| id.group.clone()).collect();
        let left_out = same_code.iter().filter(|(id, _)| {
            !ran.contains(&id.group) && observed.left_out.binary_search(&id.group).is_ok()
        });
        results.extend(left_out.map(|(id, status)| (id.clone(), status)));
        results
    }
}
