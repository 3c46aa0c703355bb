//! Sets one check's runs side by side, test by test, and leaves flaky tests out.

use std::collections::{BTreeMap, BTreeSet};

use super::rules::{self, TestFindings, TestRuns};
use super::titles;
use crate::record::Outcome;
use crate::runner::{ResultsByTest, Selection, Status, TestId};
use crate::verify::observations::{Observations, RunId, RunKind, Scenario};
use crate::verify::submission::Submission;
use crate::workdir::CheckRun;

/// The runs on the base that give tests their results there. A later one overrules an earlier one.
const BASE_RUNS: [RunKind; 5] = [
    RunKind::Whole,
    RunKind::Survey,
    RunKind::Selected,
    RunKind::OfRegressions,
    RunKind::OfFailures,
];

/// One check's runs on the change, and what is known of the base.
pub struct Comparison<'a, 's> {
    pub submission: &'a Submission<'s>,
    pub seen: &'a Observations,
    /// The check's place in the submission.
    pub check: usize,
    /// The run of the whole suite on the change, or else that of the affected tests.
    pub first_run: &'a CheckRun,
    /// The tests that `first_run` was asked for.
    pub scope: &'a Selection,
    /// The run that counts for the change. It is a repeat if the first one's failures were flaky.
    pub after: &'a CheckRun,
    /// Which of the change's runs `after` is.
    pub after_kind: RunKind,
    /// The result on the base of each test that has run there.
    pub base: ResultsByTest,
    /// How the check ended on the base, as far as it has run there.
    pub before: Outcome,
    pub is_base_whole: bool,
    /// The new failures of a run that was watched, which may be why they failed, or that was stored.
    pub failures_in_doubt: Vec<TestId>,
    /// The tests that failed on the base, and that the change seems to mend.
    pub seeming_fixes: Vec<TestId>,
    /// The tests of `failures_in_doubt` and `seeming_fixes` that passed in a repeat.
    flaky: BTreeSet<TestId>,
    /// The one test that stands for all of them, where the runner names none.
    stand_in: Option<TestId>,
}

impl<'a, 's> Comparison<'a, 's> {
    /// One for each check that has run on the change, in their order.
    pub fn all(submission: &'a Submission<'s>, seen: &'a Observations) -> Vec<Self> {
        let checks = 0..submission.checks.len();
        checks
            .filter_map(|check| Self::of(submission, seen, check))
            .collect()
    }

    /// `None` until the check has run on the change.
    pub fn of(
        submission: &'a Submission<'s>,
        seen: &'a Observations,
        check: usize,
    ) -> Option<Self> {
        let (after_kind, first) = [RunKind::Whole, RunKind::Affected]
            .into_iter()
            .find_map(|kind| Some((kind, seen.get(RunId::new(check, Scenario::Change, kind))?)))?;
        // Where the runner names no tests, the whole command counts as one, so that the same rules
        // apply to it.
        let mut on_base = BASE_RUNS
            .iter()
            .filter_map(|&kind| seen.run(check, Scenario::Base, kind));
        let mut stand_in = None;
        if first.selection.is_all()
            && first.run.report.tests.is_empty()
            && on_base.all(|run| run.report.tests.is_empty())
        {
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
            first_run: &first.run,
            scope: &first.selection,
            after: &first.run,
            after_kind,
            base: ResultsByTest::default(),
            before: Outcome::NotRun,
            is_base_whole: false,
            failures_in_doubt: Vec::new(),
            seeming_fixes: Vec::new(),
            flaky: BTreeSet::new(),
            stand_in,
        };
        comparison.gather_base();
        comparison.weigh_repeat_of_change();
        comparison.weigh_repeat_of_base();
        Some(comparison)
    }

    fn gather_base(&mut self) {
        let mut results = BTreeMap::new();
        for kind in BASE_RUNS {
            let Some(observed) = self.seen.get(RunId::new(self.check, Scenario::Base, kind)) else {
                continue;
            };
            if observed.selection.is_all() {
                self.is_base_whole = true;
                self.before = observed.run.outcome;
            }
            let of_run = self.results_in(&observed.run);
            results.extend(of_run.iter().map(|(id, status)| (id.clone(), status)));
        }
        // A test that was not asked for on the change must not seem to be gone.
        results.retain(|id, _| self.scope.covers(id) || id.group.is_empty());
        self.base = results.into_iter().collect();
        if self.base.failures().next().is_some() && !self.before.is_failure() {
            self.before = Outcome::Failed;
        } else if !self.is_base_whole && !self.base.is_empty() {
            self.before = Outcome::Passed;
        }
    }

    /// Takes the repeat for the change's run, if every new failure passes when it is not watched.
    fn weigh_repeat_of_change(&mut self) {
        let run = self.first_run;
        let was_watched = run.report.coverage.is_any() || !run.report.usage.is_empty();
        if run.outcome != Outcome::Failed || !(was_watched || run.is_kept) {
            return;
        }
        self.failures_in_doubt = self.new_failures();
        if let Some(repeat) = self.run(Scenario::Change, RunKind::RepeatOfAll) {
            let passing = self.passing_in(repeat, &self.failures_in_doubt);
            if passing.len() == self.failures_in_doubt.len() {
                self.after = repeat;
                self.after_kind = RunKind::RepeatOfAll;
                self.flaky.extend(passing);
            }
        }
    }

    /// A test that fails on the base only now and then proves nothing about the change.
    fn weigh_repeat_of_base(&mut self) {
        let could_be_proof = self.before == Outcome::Failed
            && self.after.outcome != Outcome::TimedOut
            && self.new_failures().is_empty();
        if !could_be_proof {
            return;
        }
        self.seeming_fixes = self.fixes();
        if let Some(repeat) = self.run(Scenario::Base, RunKind::RepeatOfAll) {
            let passing = self.passing_in(repeat, &self.seeming_fixes);
            if repeat.outcome == Outcome::Passed && !passing.is_empty() {
                self.before = Outcome::Passed;
                self.base = self.results_in(repeat);
                self.is_base_whole = true;
            }
            self.flaky.extend(passing);
        }
    }

    pub fn run(&self, scenario: Scenario, kind: RunKind) -> Option<&'a CheckRun> {
        self.seen.run(self.check, scenario, kind)
    }

    /// What the check printed on the base, if it has run there.
    pub fn old_output(&self) -> &'a str {
        let mut kinds = BASE_RUNS.into_iter().rev();
        let run = kinds.find_map(|kind| self.run(Scenario::Base, kind));
        run.map_or("", |run| &run.private_output)
    }

    /// Whether the runner names its tests.
    pub fn has_names(&self) -> bool {
        self.stand_in.is_none()
    }

    /// Each test's result in a run of this check, under the name that it has on the change.
    pub fn results_in(&self, run: &CheckRun) -> ResultsByTest {
        if let Some(stand_in) = &self.stand_in {
            let status = match run.outcome {
                Outcome::Passed => Status::Passed,
                Outcome::Failed | Outcome::TimedOut => Status::Failed,
                Outcome::NoTests | Outcome::Unavailable | Outcome::NotRun => {
                    return ResultsByTest::default();
                }
            };
            return [(stand_in.clone(), status)].into_iter().collect();
        }
        let reference = &self.first_run.report.tests;
        let mut results = titles::aligned(&run.report.tests, reference, self.submission.files);
        // A run that failed with no test to blame could not load them.
        let could_not_load = run.outcome == Outcome::Failed && results.is_empty();
        if could_not_load || run.outcome == Outcome::TimedOut {
            results.extend([(TestId::default(), Status::Broken)]);
        }
        results
    }

    /// The tests that fail with the change, and did not without it.
    pub fn new_failures(&self) -> Vec<TestId> {
        failures_only_in(&self.results_in(self.after), &self.base)
    }

    /// The tests that fail with the change, and did so without it.
    pub fn old_failures(&self) -> Vec<TestId> {
        let failures = self.after.report.tests.failures();
        failures
            .filter(|id| self.base.get(id).is_some_and(Status::is_failure))
            .cloned()
            .collect()
    }

    /// The tests that failed without the change, and do not with it.
    pub fn fixes(&self) -> Vec<TestId> {
        failures_only_in(&self.base, &self.results_in(self.after))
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

    /// Whether old failures are all that is wrong. One that crashes the run excuses no test after it.
    pub fn has_only_old_failures(&self) -> bool {
        self.after.outcome == Outcome::Failed
            && self
                .after
                .faults
                .iter()
                .all(|fault| fault.leaves_results_whole())
            && self.new_failures().is_empty()
            && !self.old_failures().is_empty()
    }

    /// Whether the same tests as before are there, and the command passes without reporting any.
    pub fn has_fallen_silent(&self) -> bool {
        self.after.outcome == Outcome::Passed
            && self.has_names()
            && self.scope.is_all()
            && self.after.report.tests.is_empty()
            && !self.submission.alters_tests()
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

    /// Whether a `run` on broken or mutated code has a failure that the change itself has not.
    pub fn notices(&self, run: &CheckRun) -> bool {
        if run.report.tests.is_empty() || run.report.is_cut_off {
            return run.failed_in_tests();
        }
        // The exit status does not do: a floor for coverage can fail a run in which no test did.
        !failures_only_in(&self.results_in(run), &self.after.report.tests).is_empty()
    }

    /// The tests that passed on the base, and whose old form was seen to fail on the new code.
    pub fn regressions(&self) -> Vec<TestId> {
        let Some(run) = self.run(Scenario::OldTestsOnNewCode, RunKind::Selected) else {
            return Vec::new();
        };
        self.results_in(run)
            .failures()
            .filter(|id| self.base.get(id) == Some(Status::Passed))
            .cloned()
            .collect()
    }

    /// Those of the regressions that the change has deleted.
    pub fn deleted_regressions(&self) -> Vec<TestId> {
        let after = self.results_in(self.after).wholes();
        let mut gone = self.regressions();
        gone.retain(|id| after.get(&id.whole()).is_none());
        gone
    }

    /// Whether the change would be blocked as weakening its tests, if no regression were flaky.
    pub fn accuses_on_first_runs(&self) -> bool {
        let found = self.apply_rules(&self.first_test_runs());
        let mut accusations = found.accusations.iter();
        accusations.any(|accusation| accusation.is_sure)
    }

    pub(super) fn apply_rules(&self, runs: &TestRuns) -> TestFindings {
        rules::judge(runs, self.submission.diff(), self.submission.files)
    }

    /// Each test's result in the four scenarios.
    pub fn test_runs(&self) -> TestRuns {
        let mut runs = self.first_test_runs();
        if let Some(repeat) = self.run(Scenario::OldTestsOnNewCode, RunKind::RepeatOfAll) {
            runs.flaky
                .extend(self.passing_in(repeat, &self.regressions()));
        }
        runs
    }

    fn first_test_runs(&self) -> TestRuns {
        let after = self.results_in(self.after);
        let submission = self.submission;
        // Where only tests change, the old code is the new code.
        let same_code = if submission.changes_only_tests() && submission.alters_tests() {
            &after
        } else {
            &self.base
        };
        let old_ones = after.iter().filter(|(id, _)| self.base.get(id).is_some());
        let old_ones = old_ones.map(|(id, status)| (id.clone(), status)).collect();
        TestRuns {
            old_tests: self.mixed_results(Scenario::OldTestsOnNewCode, &old_ones),
            old_code: self.mixed_results(Scenario::NewTestsOnOldCode, same_code),
            flaky: self.flaky.clone(),
            base: self.base.clone(),
            is_base_whole: self.is_base_whole,
            has_lost_code: self.has_lost_code(),
            after,
        }
    }

    /// The results of one version's tests on the other's code.
    ///
    /// The plan leaves a test out of such a run only where the edits to tests cannot affect it. That
    /// test has one form, which has run on this very code already: its result is the one in `same_code`.
    fn mixed_results(&self, scenario: Scenario, same_code: &ResultsByTest) -> ResultsByTest {
        let Some(observed) = self
            .seen
            .get(RunId::new(self.check, scenario, RunKind::Selected))
        else {
            return same_code.clone();
        };
        let mut results = self.results_in(&observed.run);
        // A runner that cannot choose has run tests that the change's own run left out.
        if !self.scope.is_all() {
            let asked = results
                .iter()
                .filter(|(id, _)| self.scope.covers(id) || id.group.is_empty());
            results = asked.map(|(id, status)| (id.clone(), status)).collect();
        }
        let left_out: Vec<_> = same_code
            .iter()
            .filter(|(id, _)| !observed.selection.covers(id) && results.get(id).is_none())
            .map(|(id, status)| (id.clone(), status))
            .collect();
        results.extend(left_out);
        results
    }

    /// Whether the change removes a line that the deleted tests ran, and that no other test did.
    fn has_lost_code(&self) -> bool {
        let (Some(by_deleted), Some(by_others)) = (
            self.run(Scenario::Base, RunKind::Coverage),
            self.run(Scenario::NewTestsOnOldCode, RunKind::Coverage),
        ) else {
            return false;
        };
        by_deleted.watched.iter().any(|(path, lines)| {
            lines.iter().any(|&line| {
                by_deleted.report.coverage.has_run(path, line)
                    && !by_others.report.coverage.has_run(path, line)
            })
        })
    }
}

fn failures_only_in(results: &ResultsByTest, others: &ResultsByTest) -> Vec<TestId> {
    results
        .failures()
        .filter(|id| !others.get(id).is_some_and(Status::is_failure))
        .cloned()
        .collect()
}
