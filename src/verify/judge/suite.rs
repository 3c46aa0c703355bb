//! What the trials for proof need to know about one check whose tests pass.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use super::Comparison;
use super::diff::test_texts;
use super::rules::TestRuns;
use crate::runner::{ResultsByTest, Selection, Status, TestFilter, TestId};
use crate::verify::observations::{RunId, RunKind, Scenario};
use crate::verify::trials::{CallWatch, Stage};
use crate::workdir::CheckRun;

/// Tests that take less time than this all run at once, since a second start would cost more.
const QUICK_SECONDS: f64 = 1.5;
/// What starting a runner is taken to cost, where no run of a few tests has shown that.
const START_SECONDS: f64 = 1.0;

pub struct Suite {
    /// The check's place in the submission.
    pub check: usize,
    /// The first run on the change, which says what each test uses.
    pub run: Rc<CheckRun>,
    pub has_names: bool,
    /// Whether all tests have run, and not only those that the change affects.
    pub is_whole: bool,
    /// Each whole test's result on the change.
    pub tests: ResultsByTest,
    /// The tests that fail without the change.
    pub proofs: Vec<TestId>,
    /// Those of `proofs` that may fail only because a name is missing.
    pub lacked_a_name: BTreeSet<TestId>,
    /// The tests that were seen to pass on the old code.
    pub passed_before: BTreeSet<TestId>,
    /// The old tests that pass on the new code, and that the change may have made less demanding.
    pub altered: Vec<TestId>,
    /// The tests that are new or edited, or that need the change.
    nearest: Selection,
    /// Whether the new tests could be loaded on the old code.
    new_tests_load: bool,
    /// How long a run of few tests takes, with the build that another tree needs.
    start_seconds: f64,
}

impl Suite {
    pub fn of(comparison: &Comparison) -> Self {
        let check = comparison.check;
        let runs = comparison.test_runs();
        let mut proofs = Vec::new();
        if comparison.is_worth_judging() {
            proofs = comparison.apply_rules(&runs).proofs;
        }
        let mut nearest = comparison.edited_tests();
        if nearest.is_all() {
            nearest = Selection::none();
        }
        nearest.merge(Selection::of_tests(
            proofs.iter().filter(|id| !id.group.is_empty()),
        ));

        let kind = if comparison.scope.is_all() {
            RunKind::Whole
        } else {
            RunKind::Affected
        };
        let first = comparison
            .seen
            .get(RunId::new(check, Scenario::Change, kind));
        let run = first.map_or_else(
            || Rc::new(comparison.first_run.clone()),
            |first| first.run.clone(),
        );
        let partial = [Scenario::NewTestsOnOldCode, Scenario::OldTestsOnNewCode]
            .into_iter()
            .filter_map(|scenario| comparison.run(scenario, RunKind::Selected))
            .map(|run| run.seconds);
        let start_seconds = partial.reduce(f64::min).unwrap_or(START_SECONDS);
        let old_code = runs.old_code.wholes();
        let passed = old_code
            .iter()
            .filter(|(_, status)| *status == Status::Passed);
        Self {
            check,
            has_names: comparison.has_names(),
            is_whole: comparison.scope.is_all(),
            tests: runs.after.wholes(),
            lacked_a_name: lacking_a_name(comparison, &proofs, &old_code),
            passed_before: passed.map(|(id, _)| id.clone()).collect(),
            altered: altered_tests(comparison, &runs),
            new_tests_load: old_code.iter().all(|(_, status)| status != Status::Broken),
            start_seconds: start_seconds.min(run.seconds),
            proofs,
            nearest,
            run,
        }
    }

    /// Whether the tests are not known to leave a file alone.
    pub fn may_load(&self, path: &str) -> bool {
        let usage = &self.run.report.usage;
        !self.run.ignores(path) && (usage.is_empty() || usage.is_used(path))
    }

    /// The passing tests that run a function, or anything in its file.
    pub fn tests_reaching(&self, path: &str, function: Option<Range<usize>>) -> Selection {
        if self.run.ignores(path) {
            return Selection::none();
        }
        let users = self.run.report.usage.tests_using(path, function);
        match users {
            Some(users) if self.has_names => users,
            _ => Selection::All,
        }
    }

    /// The runs that try a mutant against the tests that reach it: the nearest, and then the others.
    pub fn stages(&self, reaching: &Selection) -> Vec<Stage> {
        if reaching.is_empty() {
            return Vec::new();
        }
        let all = self.stage(reaching.clone());
        let passing = self.passing().filter(|id| reaching.covers(id));
        let (near, far): (Vec<_>, Vec<_>) = passing.partition(|id| self.nearest.covers(id));
        if !self.has_names || far.is_empty() || all.seconds < self.start_seconds + QUICK_SECONDS {
            return vec![all];
        }
        let wider = Stage {
            is_wider: true,
            ..all
        };
        if near.is_empty() {
            // A few tests catch most mutants, and there may be no time for all.
            let some = self.some_of(reaching.clone(), self.start_seconds + QUICK_SECONDS);
            return vec![self.stage(some), wider];
        }
        vec![self.stage(Selection::of_tests(near)), wider]
    }

    pub fn stage(&self, selection: Selection) -> Stage {
        let seconds = self.start_seconds + selection.share_of(&self.tests) * self.run.seconds;
        Stage {
            check: self.check,
            seconds: seconds.min(self.run.seconds.max(self.start_seconds)),
            selection: selection.spelled_out(&self.tests),
            is_wider: false,
        }
    }

    /// As many of these tests as should run in this time, the nearest first.
    pub fn some_of(&self, selection: Selection, seconds: f64) -> Selection {
        if !self.has_names || self.stage(selection.clone()).seconds <= seconds {
            return selection;
        }
        let each = self.run.seconds / self.tests.iter().count().max(1) as f64;
        let room = ((seconds - self.start_seconds) / each).max(1.0) as usize;
        let mut tests: Vec<_> = self.passing().filter(|id| selection.covers(id)).collect();
        tests.sort_by_key(|id| !self.nearest.covers(id));
        tests.into_iter().take(room).map(TestFilter::test).collect()
    }

    /// The run of the old forms of the tests that may have become less demanding.
    pub fn stage_of_altered(&self) -> Option<Stage> {
        if self.altered.is_empty() {
            return None;
        }
        let selection = if self.has_names {
            Selection::of_tests(&self.altered)
        } else {
            Selection::All
        };
        Some(self.stage(selection))
    }

    /// A watch of no function yet. It uses the new tests, unless those cannot run on the old code.
    pub fn empty_watch(&self) -> CallWatch {
        let (old_side, new_side) = if self.new_tests_load {
            (Scenario::NewTestsOnOldCode, Scenario::Change)
        } else {
            (Scenario::Base, Scenario::OldTestsOnNewCode)
        };
        CallWatch {
            stage: self.stage(Selection::none()),
            old_side,
            new_side,
            old_files: Vec::new(),
            new_files: Vec::new(),
            functions: BTreeMap::new(),
        }
    }

    fn passing(&self) -> impl Iterator<Item = &TestId> {
        let passing = self
            .tests
            .iter()
            .filter(|(_, status)| *status == Status::Passed);
        passing.map(|(id, _)| id)
    }
}

/// The proofs that could not be loaded on the old code, or that use a name which the change brings.
fn lacking_a_name(
    comparison: &Comparison,
    proofs: &[TestId],
    old_code: &ResultsByTest,
) -> BTreeSet<TestId> {
    let submission = comparison.submission;
    let diff = submission.diff();
    let mut lacking = BTreeSet::new();
    let mut unchanged_files = BTreeMap::new();
    for id in proofs.iter().filter(|_| comparison.has_names()) {
        let text = match diff.current(id) {
            Some(test) => test.text.as_str(),
            None => {
                let tests = unchanged_files.entry(id.group.as_str()).or_insert_with(|| {
                    test_texts(&id.group, &submission.files.new_text(&id.group))
                });
                let test = tests.iter().find(|test| test.title == id.title);
                test.map_or("", |test| test.text.as_str())
            }
        };
        let has_run = [old_code.get(id), comparison.base.get(id)].contains(&Some(Status::Failed));
        if !has_run || diff.uses_a_new_name(text) {
            lacking.insert(id.clone());
        }
    }
    lacking
}

fn altered_tests(comparison: &Comparison, runs: &TestRuns) -> Vec<TestId> {
    if comparison
        .run(Scenario::OldTestsOnNewCode, RunKind::Selected)
        .is_none()
    {
        return Vec::new();
    }
    let diff = comparison.submission.diff();
    let after = runs.after.wholes();
    let mut altered = Vec::new();
    for (id, status) in runs.old_tests.wholes().iter() {
        let has_stopped_running = after.get(id) != Some(Status::Passed);
        if status == Status::Passed && (has_stopped_running || diff.may_demand_less(id)) {
            altered.push(id.clone());
        }
    }
    altered
}
