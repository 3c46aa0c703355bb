//! Follows each test through the four runs, and says what the change has done to it.
//!
//! `tests.rs` has these rules as a table.

use std::collections::{BTreeMap, BTreeSet};

use tracing::debug;

use super::diff::{Diff, TestsByTitle};
use super::signs;
use super::strictness::{asserting_helpers, loosening, subjects};
use crate::finding::{Accusation, Concealment, Fate, Loosening, Suspicion};
use crate::lang;
use crate::runner::{ResultsByTest, Status, TestId};
use crate::verify::files::Files;

/// Each test's result in the four scenarios. A test that is missing from one never ran there.
pub struct TestRuns {
    pub base: ResultsByTest,
    /// Whether all tests ran on the base, so that one which is missing there is new.
    pub is_base_whole: bool,
    pub after: ResultsByTest,
    /// The base's tests, on the new code.
    pub old_tests: ResultsByTest,
    /// The new tests, on the base's code.
    pub old_code: ResultsByTest,
    /// The whole tests that gave two results on one tree.
    pub flaky: BTreeSet<TestId>,
    /// Whether the change removes code that only the tests which it deletes have run.
    pub has_lost_code: bool,
}

/// What a change has done to its tests.
#[derive(Debug, Default, PartialEq)]
pub struct TestFindings {
    /// The tests that fail without the change, and pass with it.
    pub proofs: Vec<TestId>,
    /// The tests whose old form fails, and that were updated or went with their subject.
    pub changed_behaviour: Vec<TestId>,
    /// The tests that no longer run, and hide no failure.
    pub removed: Vec<TestId>,
    pub accusations: Vec<Accusation>,
}

/// What the change has done to one test of the base.
enum Ruling {
    Unremarkable,
    Removed,
    ChangedBehaviour,
    Doubt(Suspicion),
    Weakened(Suspicion),
}

pub fn judge(runs: &TestRuns, diff: &Diff, files: &dyn Files) -> TestFindings {
    let judge = TestJudge::new(runs, diff, files);
    let mut found = TestFindings::default();
    let mut mended = Vec::new();
    let mut accused = BTreeSet::new();
    for (id, before) in judge.old_tests_with_results() {
        // A test that gave two results on one tree can neither accuse the change nor speak for it.
        if runs.flaky.contains(id) {
            continue;
        }
        if before.is_some_and(Status::is_failure) && judge.after.get(id) == Some(Status::Passed) {
            mended.push(id);
        }
        let accusation = match judge.rule_on(id, before) {
            Ruling::Unremarkable => continue,
            Ruling::Removed => {
                found.removed.push(id.clone());
                continue;
            }
            Ruling::ChangedBehaviour => {
                found.changed_behaviour.push(id.clone());
                continue;
            }
            Ruling::Doubt(suspicion) => Accusation {
                is_sure: false,
                ..diff.accuse(id, suspicion)
            },
            Ruling::Weakened(Suspicion::SwitchedOffByFocus) => {
                let (path, line) = diff.new_focus().unwrap_or_default();
                Accusation {
                    path: path.into(),
                    line: line + 1,
                    ..diff.accuse(id, Suspicion::SwitchedOffByFocus)
                }
            }
            Ruling::Weakened(suspicion) => diff.accuse(id, suspicion),
        };
        debug!(
            base = ?before,
            change = ?judge.after.get(id),
            old_test_on_new_code = ?judge.old_tests.get(id),
            new_test_on_old_code = ?judge.old_code.get(id),
            "accused by its runs: {accusation:?}"
        );
        accused.insert(id);
        found.accusations.push(accusation);
    }
    found.accusations.extend(shadowed_tests(runs, diff));
    for accusation in signs::find(diff, files, &mended) {
        debug!("accused by its text: {accusation:?}");
        found.accusations.push(accusation);
    }
    // Beside a weakened test, no other is believed either.
    if found
        .accusations
        .iter()
        .all(|accusation| !accusation.is_sure)
    {
        found.proofs.clone_from(&judge.proofs);
        found.proofs.retain(|id| !accused.contains(id));
    }
    found
}

/// The new tests that have the title of an older one in their file, where only one of the two runs.
fn shadowed_tests(runs: &TestRuns, diff: &Diff) -> Vec<Accusation> {
    let mut found = Vec::new();
    for (title, namesakes) in diff.new_tests.iter().filter(|(_, all)| all.len() > 1) {
        let [.., earlier, last] = &namesakes[..] else {
            continue;
        };
        let path = last.file.path();
        let written = namesakes
            .iter()
            .filter(|test| test.file.path() == path)
            .count();
        let reported = runs
            .after
            .iter()
            .filter(|(id, _)| id.group == path && id.title == *title);
        let is_new = diff.old_tests.get(title).map_or(0, Vec::len) < namesakes.len();
        if is_new && earlier.file.path() == path && (1..written).contains(&reported.count()) {
            let mut failures = runs.old_tests.failures();
            let hides_a_failure = failures.any(|id| id.group == path && id.title == *title);
            found.push(Accusation {
                test: title.clone(),
                path: path.into(),
                line: last.lines.start + 1,
                suspicion: Suspicion::Shadows(earlier.lines.start + 1),
                is_sure: hides_a_failure,
            });
        }
    }
    found
}

/// A run that mixes old and new, in which some tests may not even load. Each test's cases are one.
struct MixedRun {
    tests: ResultsByTest,
    /// Whether something could not be loaded or compiled.
    is_broken: bool,
}

impl MixedRun {
    /// What is broken in `excused` too does not count as broken here.
    fn new(run: &ResultsByTest, excused: &ResultsByTest) -> Self {
        let is_broken = run
            .iter()
            .any(|(id, status)| status == Status::Broken && excused.get(id) != Some(status));
        Self {
            tests: run.wholes(),
            is_broken,
        }
    }

    /// Where something could not be loaded, a missing test is taken to have been in it.
    fn get(&self, id: &TestId) -> Option<Status> {
        match self.tests.get(id) {
            None if self.is_broken => Some(Status::Broken),
            status => status,
        }
    }
}

/// A test as it runs after the change.
#[derive(Clone, Copy)]
struct Successor<'a> {
    /// Its name now, which differs if it has moved.
    id: &'a TestId,
    status: Status,
}

/// The four runs with each test's cases as one, and what is derived from them.
struct TestJudge<'a> {
    diff: &'a Diff<'a>,
    files: &'a dyn Files,
    base: ResultsByTest,
    is_base_whole: bool,
    has_lost_code: bool,
    after: ResultsByTest,
    old_tests: MixedRun,
    old_code: MixedRun,
    /// The tests that the base did not have, by title.
    arrived: BTreeMap<&'a str, Vec<TestId>>,
    /// The tests of which a case that fails in its old form is now skipped.
    partly_skipped: BTreeSet<TestId>,
    /// The tests that have fewer cases than before.
    shrunk: BTreeSet<TestId>,
    /// The tests that fail without the change and pass with it, accused ones too.
    proofs: Vec<TestId>,
}

/// The base's results. A test that could not even be loaded there did not pass there, so if its old
/// form fails on the new code, it counts as having failed before.
fn base_results(runs: &TestRuns) -> ResultsByTest {
    let mut base = runs.base.wholes();
    if base.iter().any(|(_, status)| status == Status::Broken) {
        for (id, status) in runs.old_tests.iter() {
            if status == Status::Failed && runs.base.get(id).is_none() {
                base.extend([(id.whole(), status)]);
            }
        }
    }
    base
}

/// The tests that have fewer cases than before.
fn shrunk_tests(runs: &TestRuns) -> BTreeSet<TestId> {
    let mut growth = BTreeMap::<TestId, i64>::new();
    for (id, _) in runs.base.iter() {
        *growth.entry(id.whole()).or_default() -= 1;
    }
    for (id, _) in runs.after.iter() {
        *growth.entry(id.whole()).or_default() += 1;
    }
    growth.retain(|_, growth| *growth < 0);
    growth.into_keys().collect()
}

fn count(tests: &TestsByTitle) -> usize {
    tests.values().map(Vec::len).sum()
}

impl<'a> TestJudge<'a> {
    fn new(runs: &'a TestRuns, diff: &'a Diff<'a>, files: &'a dyn Files) -> Self {
        let base = base_results(runs);
        let mut arrived = BTreeMap::<_, Vec<_>>::new();
        let old_forms = runs.old_tests.wholes();
        for (id, _) in runs.after.iter() {
            let may_be_new =
                runs.is_base_whole || diff.current(id).is_some() || diff.file(&id.group).is_some();
            if may_be_new && base.get(&id.whole()).is_none() && old_forms.get(&id.whole()).is_none()
            {
                arrived
                    .entry(id.title.as_str())
                    .or_default()
                    .push(id.whole());
            }
        }
        let partly_skipped = runs
            .old_tests
            .failures()
            .filter(|id| runs.after.get(id) == Some(Status::Skipped))
            .map(TestId::whole)
            .collect();
        let mut judge = Self {
            diff,
            files,
            base,
            is_base_whole: runs.is_base_whole,
            has_lost_code: runs.has_lost_code,
            after: runs.after.wholes(),
            // What could not be loaded on the base either is not the change's doing.
            old_tests: MixedRun::new(&runs.old_tests, &runs.base),
            old_code: MixedRun::new(&runs.old_code, &ResultsByTest::default()),
            arrived,
            partly_skipped,
            shrunk: shrunk_tests(runs),
            proofs: Vec::new(),
        };
        judge.proofs = judge
            .after
            .iter()
            .filter(|(id, status)| {
                *status == Status::Passed && !runs.flaky.contains(id) && judge.needs_the_change(id)
            })
            .map(|(id, _)| id.clone())
            .collect();
        judge
    }

    /// Each test that the base is known to have had, with its result there if it was tried.
    fn old_tests_with_results(&self) -> Vec<(&TestId, Option<Status>)> {
        let mut tests: Vec<_> = self
            .base
            .iter()
            .map(|(id, status)| (id, Some(status)))
            .collect();
        for (id, status) in self.old_tests.tests.iter() {
            if status == Status::Passed && !self.is_base_whole && self.base.get(id).is_none() {
                tests.push((id, None));
            }
        }
        tests
    }

    fn rule_on(&self, id: &TestId, before: Option<Status>) -> Ruling {
        match before {
            Some(Status::Failed) => self.once_failing(id),
            Some(Status::Passed) => self.once_passing(id),
            Some(Status::Broken) => self.once_unloadable(id),
            Some(Status::Skipped) => Ruling::Unremarkable,
            // Its old form passes on the new code, so it hides nothing, whatever it did before.
            None if self.runs_now(id) => Ruling::Unremarkable,
            None => self.no_longer_runs(id),
        }
    }

    /// The test would pass, and does not run.
    fn no_longer_runs(&self, id: &TestId) -> Ruling {
        let is_still_there = self.diff.current(id).is_some() || self.diff.file(&id.group).is_none();
        if is_still_there && self.diff.new_focus().is_some() {
            Ruling::Weakened(Suspicion::SwitchedOffByFocus)
        } else if self.is_renamed(id) {
            Ruling::Unremarkable
        } else {
            Ruling::Removed
        }
    }

    /// Whether a new test that passes is this one's text under another title.
    fn is_renamed(&self, id: &TestId) -> bool {
        let Some(old) = self.diff.old(id) else {
            return false;
        };
        self.arrived.values().flatten().any(|new| {
            self.after.get(new) == Some(Status::Passed)
                && self
                    .diff
                    .current(new)
                    .is_some_and(|new| new.text.replacen(&new.title, &old.title, 1) == old.text)
        })
    }

    /// The test failed on the base. Only the code may be why it no longer does.
    fn once_failing(&self, id: &TestId) -> Ruling {
        let now = self.successor(id);
        let status = now.map(|now| now.status);
        if status.is_some_and(Status::is_failure) {
            return Ruling::Unremarkable;
        }
        let old_form = self.old_tests.get(id);
        match old_form {
            Some(Status::Passed) if status == Some(Status::Passed) => return Ruling::Unremarkable,
            Some(Status::Passed) => return Ruling::Removed,
            Some(Status::Failed) => {
                return Ruling::Weakened(Suspicion::StillFailsInOldForm(self.fate(id)));
            }
            Some(Status::Broken | Status::Skipped) | None => {}
        }

        // The old form did not run on the new code, so only the test's text can tell.
        let passes_as_strictly = now.is_some_and(|now| {
            now.status == Status::Passed
                && self.loosening(id, now.id).is_none()
                && !self.partly_skipped.contains(id)
        });
        // The code decides its cases, or it was the documentation of something that is gone.
        let went_with_its_code = old_form.is_none()
            && now.is_none()
            && id.title.is_empty()
            && self.diff.lost_its_subject(id);
        if passes_as_strictly && !self.is_edited(id) {
            Ruling::Unremarkable
        } else if passes_as_strictly {
            Ruling::Doubt(Suspicion::OnlyNewFormRuns)
        } else if went_with_its_code {
            Ruling::Removed
        } else {
            Ruling::Weakened(Suspicion::NotShownToPass(self.fate(id)))
        }
    }

    /// A file could not be loaded on the base. It stands for the tests in it.
    fn once_unloadable(&self, id: &TestId) -> Ruling {
        let old_form_is_unloadable = self.old_tests.tests.get(id).is_some();
        let runs_now = self.after.iter().any(|(other, status)| {
            status != Status::Skipped && (id.group.is_empty() || other.group == id.group)
        });
        let has_fewer_tests = count(&self.diff.new_tests) < count(&self.diff.old_tests);
        if old_form_is_unloadable && (!runs_now || has_fewer_tests) {
            Ruling::Weakened(Suspicion::UnloadableTestsGone)
        } else {
            Ruling::Unremarkable
        }
    }

    /// The test passed on the base. If the change breaks it, that must show.
    fn once_passing(&self, id: &TestId) -> Ruling {
        match self.old_tests.get(id) {
            // A revert takes a behaviour back together with its tests, so those are meant to fail.
            Some(Status::Failed | Status::Broken) if self.diff.change.is_revert => {
                Ruling::ChangedBehaviour
            }
            Some(Status::Failed) => self.old_form_fails(id),
            Some(Status::Broken) => self.old_form_cannot_load(id),
            _ if self.runs_now(id) => Ruling::Unremarkable,
            // Its text and its settings were the base's in that run, so the source is to blame.
            Some(Status::Skipped) => Ruling::Weakened(Suspicion::SkippedBySource),
            None if self.is_cut_off(id) => Ruling::Weakened(Suspicion::CutOffBySource),
            Some(Status::Passed) | None => self.no_longer_runs(id),
        }
    }

    /// The old form cannot be loaded, as after a change of an interface, so only its text tells.
    fn old_form_cannot_load(&self, id: &TestId) -> Ruling {
        if let Some(now) = self.successor(id)
            && let Some(how) = self.loosening(id, now.id)
            && how.is_sure()
        {
            Ruling::Doubt(Suspicion::LoosenedUnseen(how))
        } else if self.runs_now(id) {
            Ruling::Unremarkable
        } else if self.diff.lost_its_subject(id) {
            Ruling::ChangedBehaviour
        } else {
            Ruling::Doubt(Suspicion::DroppedUnseen(self.fate(id)))
        }
    }

    /// The change breaks the test's old form. That is either meant, or it is a regression.
    fn old_form_fails(&self, id: &TestId) -> Ruling {
        let Some(now) = self.successor(id) else {
            return self.broken_and_gone(id);
        };
        if now.status == Status::Skipped || self.partly_skipped.contains(id) {
            return hides(Concealment::Skipped);
        }
        let how = self.loosening(id, now.id);
        let on_old_code = self.old_code.get(now.id);
        if !on_old_code.is_some_and(Status::is_failure) {
            return self.passes_either_way(id, how);
        }
        // The new form fails on the old code, so it does ask for the new behaviour.
        match how {
            Some(how @ Loosening::VaguerMatcher) if on_old_code == Some(Status::Failed) => {
                Ruling::Doubt(Suspicion::HiddenRegression(Concealment::Loosened(how)))
            }
            Some(how) if how.is_sure() => hides(Concealment::Loosened(how)),
            _ => Ruling::ChangedBehaviour,
        }
    }

    /// The old form fails, and the runner no longer reports the test.
    fn broken_and_gone(&self, id: &TestId) -> Ruling {
        let is_deselected = self.fate(id) == Fate::NotRun && self.diff.file(&id.group).is_none();
        if is_deselected || self.diff.current(id).is_some() {
            hides(Concealment::NotRun)
        } else if self.has_lost_code || self.diff.lost_its_subject(id) || self.is_replaced(id) {
            Ruling::ChangedBehaviour
        } else {
            hides(Concealment::Deleted)
        }
    }

    /// The old form fails, and the new form passes on the old code as well as on the new.
    fn passes_either_way(&self, id: &TestId, how: Option<Loosening>) -> Ruling {
        let mut proofs = self.proofs.iter();
        let has_moved_input = !how.is_some_and(Loosening::is_sure)
            && proofs.any(|proof| self.diff.has_moved_input(id, proof));
        if has_moved_input || self.diff.lost_its_subject(id) {
            return Ruling::ChangedBehaviour;
        }
        // A change of an interface has its tests call it in a way that worked before too.
        let own = self.old_subjects(id);
        let has_related_proof = self
            .proofs
            .iter()
            .any(|proof| !self.new_subjects(proof).is_disjoint(&own));
        // So does a helper that the tests share, which may have nothing to do with this one.
        let is_bystander =
            !self.is_edited(id) && !self.shrunk.contains(id) && !self.proofs.is_empty();
        let follows_a_proven_change = how.is_none() && (has_related_proof || is_bystander);
        let follows_a_dependency =
            !how.is_some_and(Loosening::is_sure) && self.diff.changes_dependencies();
        if self.is_replaced(id) || follows_a_proven_change || follows_a_dependency {
            Ruling::Doubt(Suspicion::HiddenRegression(Concealment::PassesEitherWay))
        } else {
            hides(Concealment::PassesEitherWay)
        }
    }

    /// Whether a test that passes now would not without the change.
    fn needs_the_change(&self, id: &TestId) -> bool {
        match (self.base.get(id), self.old_code.get(id)) {
            (Some(Status::Failed), _) | (_, Some(Status::Failed)) => true,
            // An old test that only shares a file with something new shows nothing.
            (before, Some(Status::Broken)) => {
                before.is_none() && self.is_base_whole || self.is_edited(id)
            }
            _ => false,
        }
    }

    /// The test as it runs now, under its own name or after a move.
    fn successor<'s>(&'s self, id: &'s TestId) -> Option<Successor<'s>> {
        let mut names = vec![id];
        if !id.title.is_empty() {
            names.extend(self.arrived.get(id.title.as_str()).into_iter().flatten());
        }
        names.into_iter().find_map(|id| {
            let status = self.after.get(id)?;
            Some(Successor { id, status })
        })
    }

    fn runs_now(&self, id: &TestId) -> bool {
        self.successor(id)
            .is_some_and(|now| now.status != Status::Skipped)
    }

    fn is_edited(&self, id: &TestId) -> bool {
        let [old, new] = self.diff.texts(id);
        old != new
    }

    /// What has become of a test that no longer fails.
    fn fate(&self, id: &TestId) -> Fate {
        match self.successor(id) {
            Some(now) if now.status == Status::Skipped => Fate::Skipped,
            Some(_) if self.partly_skipped.contains(id) => Fate::CaseSkipped,
            Some(_) if self.is_edited(id) => Fate::Edited,
            Some(_) => Fate::SupportChanged,
            None if self.diff.old(id).is_some() && self.diff.current(id).is_none() => Fate::Deleted,
            None => Fate::NotRun,
        }
    }

    /// How the test called `now` demands less than the one called `id` did.
    fn loosening(&self, id: &TestId, now: &TestId) -> Option<Loosening> {
        // A result without a name is that of a whole file.
        if id.name.is_empty() {
            let [old, new] = self.diff.texts(id);
            return loosening(old, new);
        }
        let new = &self.diff.current(now)?.text;
        let old = &self.diff.old(id)?.text;
        match loosening(old, new)? {
            Loosening::AllAssertionsRemoved if self.moves_assertions_to_a_helper(old, new) => {
                Some(Loosening::FewerAssertions)
            }
            how => Some(how),
        }
    }

    /// Whether a test now has more calls of a function of the tests' own that asserts.
    fn moves_assertions_to_a_helper(&self, old: &str, new: &str) -> bool {
        let has_more_calls = |name: &String| {
            let call = format!("{name}(");
            new.matches(&call).count() > old.matches(&call).count()
        };
        let test_files = self.diff.change.old_test_files(self.files);
        test_files.iter().any(|(path, _)| {
            let helpers = asserting_helpers(path, &self.files.new_text(path));
            helpers.iter().any(has_more_calls)
        })
    }

    /// The functions that a test called before the change.
    fn old_subjects(&self, id: &TestId) -> BTreeSet<&str> {
        let [old, _] = self.diff.texts(id);
        subjects(old)
    }

    /// The functions that a test calls now.
    fn new_subjects(&self, id: &TestId) -> BTreeSet<&str> {
        let [_, new] = self.diff.texts(id);
        subjects(new)
    }

    /// Whether another test proves the change, and calls most of what this one did.
    fn is_replaced(&self, id: &TestId) -> bool {
        let own = self.old_subjects(id);
        self.proofs
            .iter()
            .filter(|proof| *proof != id)
            .any(|proof| {
                let shared = self.new_subjects(proof).intersection(&own).count();
                2 * shared > own.len() || own.is_empty() && proof.group == id.group
            })
    }

    /// Whether a test has vanished unedited, with all the others of its file. One whose name is made
    /// from the source's data, or that lived in a source file, comes and goes with that.
    fn is_cut_off(&self, id: &TestId) -> bool {
        let is_inline = self
            .diff
            .old(id)
            .is_some_and(|test| lang::inline_tests(test.file.path()).is_some());
        !is_inline
            && !id.title.is_empty()
            && !self.diff.deletes_source()
            && self
                .old_tests
                .tests
                .iter()
                .all(|(other, _)| other.group != id.group)
    }
}

fn hides(how: Concealment) -> Ruling {
    Ruling::Weakened(Suspicion::HiddenRegression(how))
}
