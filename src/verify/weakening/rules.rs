//! Follows each test through the four runs.

use std::collections::{BTreeMap, BTreeSet};

use super::diff::Diff;
use super::signs;
use super::strictness::{Loosening, loosening, subjects};
use crate::record::ByTest;
use crate::runner::{ResultsByTest, Status, TestId};

/// Every run has a result for each test that it could have run, unless that test never ran there.
pub struct Runs {
    pub base: ResultsByTest,
    pub after: ResultsByTest,
    /// The base's tests, on the new code.
    pub old_tests: ResultsByTest,
    /// The new tests, on the base's code.
    pub old_code: ResultsByTest,
    /// Whole tests, which gave two results on one tree.
    pub flaky: BTreeSet<TestId>,
}

/// A run, with each test's cases as one.
struct WholeTests {
    tests: ResultsByTest,
    is_broken: bool,
}

impl WholeTests {
    fn of(run: &ResultsByTest, base: &ResultsByTest) -> Self {
        let is_broken = run
            .iter()
            .any(|(id, status)| status == Status::Broken && base.get(id) != Some(status));
        Self {
            tests: run.wholes(),
            is_broken,
        }
    }

    /// Where something could not be loaded, a missing test is taken to have been in it.
    fn get(&self, id: &TestId) -> Option<Status> {
        self.tests
            .get(id)
            .or(self.is_broken.then_some(Status::Broken))
    }
}

enum Verdict {
    Unremarkable,
    Removed,
    ChangedBehaviour,
    Doubt(String),
    Weakened(String),
}

struct Judge<'a> {
    diff: &'a Diff<'a>,
    base: ResultsByTest,
    after: ResultsByTest,
    old_tests: WholeTests,
    old_code: WholeTests,
    /// The tests that the base did not have, by title.
    arrived: BTreeMap<&'a str, Vec<TestId>>,
    /// Those of which a case that fails in its old form is now skipped.
    partly_skipped: BTreeSet<TestId>,
    /// Those that have fewer cases than before.
    shrunk: BTreeSet<TestId>,
    proofs: Vec<TestId>,
}

/// `sources` gives the base's files that hold tests, each with its text.
pub fn judge(runs: &Runs, diff: &Diff, sources: &dyn Fn() -> Vec<(String, String)>) -> ByTest {
    let (mut base, after) = (runs.base.wholes(), runs.after.wholes());
    // A test that could not even be loaded on the base did not pass there.
    if base.iter().any(|(_, status)| status == Status::Broken) {
        let unseen = runs
            .old_tests
            .iter()
            .filter(|(id, status)| *status == Status::Failed && runs.base.get(id).is_none());
        base.extend(unseen.map(|(id, status)| (id.whole(), status)));
    }
    let mut arrived = BTreeMap::<_, Vec<_>>::new();
    for (id, _) in runs
        .after
        .iter()
        .filter(|(id, _)| base.get(&id.whole()).is_none())
    {
        arrived
            .entry(id.title.as_str())
            .or_default()
            .push(id.whole());
    }
    let is_skipped = |id: &&TestId| runs.after.get(id) == Some(Status::Skipped);
    let mut growth = BTreeMap::<TestId, i64>::new();
    for (run, step) in [(&runs.base, -1), (&runs.after, 1)] {
        run.iter()
            .for_each(|(id, _)| *growth.entry(id.whole()).or_default() += step);
    }
    let mut judge = Judge {
        shrunk: growth
            .into_iter()
            .filter(|(_, growth)| *growth < 0)
            .map(|(id, _)| id)
            .collect(),
        diff,
        old_tests: WholeTests::of(&runs.old_tests, &runs.base),
        old_code: WholeTests::of(&runs.old_code, &ResultsByTest::default()),
        partly_skipped: runs
            .old_tests
            .failures()
            .filter(is_skipped)
            .map(TestId::whole)
            .collect(),
        base,
        after,
        arrived,
        proofs: Vec::new(),
    };
    let steady = |(id, _): &(&TestId, Status)| !runs.flaky.contains(id);
    judge.proofs = judge
        .after
        .iter()
        .filter(steady)
        .map(|(id, _)| id)
        .filter(|id| judge.proves(id))
        .cloned()
        .collect();

    let mut found = ByTest {
        flaky: runs.flaky.iter().map(TestId::to_string).collect(),
        ..ByTest::default()
    };
    let (mut mended, mut not_proofs) = (Vec::new(), BTreeSet::new());
    for (id, before) in judge.base.iter().filter(steady) {
        let verdict = match before {
            Status::Failed => judge.once_failing(id),
            Status::Passed => judge.once_passing(id),
            Status::Broken => judge.once_broken(id),
            Status::Skipped => Verdict::Unremarkable,
        };
        mended.extend(
            (before.is_failure() && judge.after.get(id) == Some(Status::Passed)).then_some(id),
        );
        not_proofs
            .extend(matches!(verdict, Verdict::Weakened(_) | Verdict::Doubt(_)).then_some(id));
        match verdict {
            Verdict::Unremarkable => {}
            Verdict::Removed => found.removed.push(id.to_string()),
            Verdict::ChangedBehaviour => found.changed_behaviour.push(id.to_string()),
            Verdict::Doubt(reason) => found.doubts.push(diff.accuse(id, reason)),
            Verdict::Weakened(reason) => found.weakened.push(diff.accuse(id, reason)),
        }
    }
    for sign in signs::find(diff, sources, &mended) {
        if sign.is_sure {
            found.weakened.push(sign.weakening);
        } else {
            found.doubts.push(sign.weakening);
        }
    }
    if found.weakened.is_empty() {
        found.proofs = judge
            .proofs
            .iter()
            .filter(|id| !not_proofs.contains(id))
            .map(TestId::to_string)
            .collect();
    }
    found
}

/// What a test has lost, to follow its name in a sentence.
fn describe(loosening: Loosening) -> &'static str {
    match loosening {
        Loosening::AllAssertionsRemoved => "asserts nothing now",
        Loosening::FailureSwallowed => "can now pass without its assertions",
        Loosening::VaguerMatcher => "has a vaguer assertion now",
        Loosening::FewerAssertions => "has fewer assertions now",
    }
}

impl Judge<'_> {
    fn proves(&self, id: &TestId) -> bool {
        let [old, new] = self.diff.texts(id);
        self.after.get(id) == Some(Status::Passed)
            && match (self.base.get(id), self.old_code.get(id)) {
                (Some(Status::Failed), _) => true,
                (_, Some(Status::Failed)) => true,
                // One that only shares a file with something new shows nothing.
                (before, Some(Status::Broken)) => before.is_none() || old != new,
                _ => false,
            }
    }

    /// The test as it runs now, under its own name or after a move.
    fn successor<'s>(&'s self, id: &'s TestId) -> Option<(&'s TestId, Status)> {
        let moved = self
            .arrived
            .get(id.title.as_str())
            .filter(|_| !id.title.is_empty())
            .into_iter()
            .flatten();
        std::iter::once(id)
            .chain(moved)
            .find_map(|id| Some((id, self.after.get(id)?)))
    }

    /// What has become of a test that no longer fails.
    fn fate(&self, id: &TestId) -> &'static str {
        let [old, new] = self.diff.texts(id);
        match self.successor(id) {
            Some((_, Status::Skipped)) => "it is now skipped",
            Some(_) if self.partly_skipped.contains(id) => "its failing case is now skipped",
            Some(_) if old != new => "it was edited to pass",
            Some(_) => "what it runs with was changed",
            None if self.diff.old(id).is_some() && self.diff.current(id).is_none() => {
                "it was deleted"
            }
            None => "it no longer runs",
        }
    }

    fn loosening(&self, id: &TestId, now: &TestId) -> Option<Loosening> {
        match id.name.is_empty() {
            true => loosening(self.diff.texts(id)[0], self.diff.texts(id)[1]),
            false => loosening(&self.diff.old(id)?.text, &self.diff.current(now)?.text),
        }
    }

    /// Whether a test that proves the change is about what this one was.
    fn is_replaced(&self, id: &TestId) -> bool {
        let own = subjects(self.diff.texts(id)[0]);
        self.proofs
            .iter()
            .filter(|proof| *proof != id)
            .any(|proof| {
                let shared = subjects(self.diff.texts(proof)[1])
                    .intersection(&own)
                    .count();
                2 * shared > own.len() || own.is_empty() && proof.group == id.group
            })
    }

    fn once_failing(&self, id: &TestId) -> Verdict {
        let now = self.successor(id);
        let passes_as_strictly = now.is_some_and(|(now, status)| {
            status == Status::Passed
                && self.loosening(id, now).is_none()
                && !self.partly_skipped.contains(id)
        });
        let weakened = |what: &str| {
            Verdict::Weakened(format!("failed before the change{what}: {}", self.fate(id)))
        };
        match (self.old_tests.get(id), now) {
            (_, Some((_, Status::Failed | Status::Broken))) => Verdict::Unremarkable,
            (Some(Status::Passed), Some((_, Status::Passed))) => Verdict::Unremarkable,
            (Some(Status::Passed), _) => Verdict::Removed,
            (Some(Status::Failed), _) => weakened(", and its old form still does"),
            _ if passes_as_strictly && self.diff.texts(id)[0] == self.diff.texts(id)[1] => {
                Verdict::Unremarkable
            }
            _ if passes_as_strictly => {
                Verdict::Doubt("failed before the change, and only its new form can run".into())
            }
            // The code decides its cases, or it was the documentation of something that is gone.
            (None, None) if id.title.is_empty() && self.diff.lost_its_subject(id) => {
                Verdict::Removed
            }
            _ => weakened(", and is not shown to pass"),
        }
    }

    /// A file that could not be loaded stands for the tests in it.
    fn once_broken(&self, id: &TestId) -> Verdict {
        let runs_now = self.after.iter().any(|(other, status)| {
            status != Status::Skipped && (id.group.is_empty() || other.group == id.group)
        });
        let old = &self.diff.old_tests;
        let new = &self.diff.new_tests;
        let count = |tests: &BTreeMap<String, Vec<_>>| tests.values().map(Vec::len).sum::<usize>();
        match self.old_tests.tests.get(id) {
            Some(_) if !runs_now || count(new) < count(old) => Verdict::Weakened(
                "could not be loaded before the change, and tests that it held are gone".into(),
            ),
            _ => Verdict::Unremarkable,
        }
    }

    fn once_passing(&self, id: &TestId) -> Verdict {
        let now = self.successor(id);
        let runs_now = now.is_some_and(|(_, status)| status != Status::Skipped);
        match self.old_tests.get(id) {
            Some(Status::Failed | Status::Broken) if self.diff.change.is_revert => {
                Verdict::ChangedBehaviour
            }
            Some(Status::Failed) => self.now_failing(id),
            // Its old form cannot be loaded, as after a change of an interface, so only its text tells.
            Some(Status::Broken) => match now.and_then(|(now, _)| self.loosening(id, now)) {
                Some(how) if how.is_sure() => {
                    Verdict::Doubt(format!("{}, and its old form cannot run", describe(how)))
                }
                _ if runs_now => Verdict::Unremarkable,
                _ if self.diff.lost_its_subject(id) => Verdict::ChangedBehaviour,
                _ => Verdict::Doubt(format!("cannot run in its old form, and {}", self.fate(id))),
            },
            _ if runs_now => Verdict::Unremarkable,
            // Its text and its settings are the base's, so the source keeps it from running.
            Some(Status::Skipped) => Verdict::Weakened(
                "passed before the change, and the source now has it skipped".into(),
            ),
            None if self.is_cut_off(id) => Verdict::Weakened(
                "passed before the change, and the source now keeps it from running".into(),
            ),
            _ => Verdict::Removed,
        }
    }

    /// Whether a test has vanished unedited, with all beside it. One whose name is made from the
    /// source's data, or that lived in a source file, comes and goes with that.
    fn is_cut_off(&self, id: &TestId) -> bool {
        let is_in_source = self
            .diff
            .old(id)
            .is_some_and(|test| crate::lang::inline_tests(test.file.path()).is_some());
        let has_company = || {
            self.old_tests
                .tests
                .iter()
                .any(|(other, _)| other.group == id.group)
        };
        !is_in_source && !id.title.is_empty() && !self.diff.deletes_source() && !has_company()
    }

    /// The change breaks the test's old form.
    fn now_failing(&self, id: &TestId) -> Verdict {
        let weakened = |how: &str| Verdict::Weakened(format!("fails in its old form, and {how}"));
        let doubt = |how: &str| Verdict::Doubt(format!("fails in its old form, and {how}"));
        let has_cause = || self.diff.lost_its_subject(id) || self.is_replaced(id);
        let (now, status) = match self.successor(id) {
            Some(found) => found,
            None if self.fate(id) == "it no longer runs" && self.diff.file(&id.group).is_none() => {
                return weakened("no longer runs");
            }
            None if self.diff.current(id).is_some() => return weakened("no longer runs"),
            None if has_cause() => return Verdict::ChangedBehaviour,
            None => return weakened("was deleted"),
        };
        if status == Status::Skipped || self.partly_skipped.contains(id) {
            return weakened("is now skipped");
        }
        match (
            self.old_code.get(now).is_some_and(Status::is_failure),
            self.loosening(id, now),
        ) {
            (true, Some(Loosening::VaguerMatcher))
                if self.old_code.get(now) != Some(Status::Broken) =>
            {
                doubt(describe(Loosening::VaguerMatcher))
            }
            (true, Some(how)) if how.is_sure() => weakened(describe(how)),
            (true, _) => Verdict::ChangedBehaviour,
            (false, _) if self.diff.lost_its_subject(id) => Verdict::ChangedBehaviour,
            (false, how) => {
                let is_sure = how.is_some_and(Loosening::is_sure);
                let reason = "its new form passes on the old code too";
                // A change of an interface has its tests call it in a way that worked before too.
                let own = subjects(self.diff.texts(id)[0]);
                let is_related =
                    |proof: &TestId| !subjects(self.diff.texts(proof)[1]).is_disjoint(&own);
                // So does a helper that they share, which may have nothing to do with this one.
                let is_bystander =
                    self.diff.texts(id)[0] == self.diff.texts(id)[1] && !self.shrunk.contains(id);
                let follows_a_change = how.is_none()
                    && self
                        .proofs
                        .iter()
                        .any(|proof| is_bystander || is_related(proof));
                match self.is_replaced(id)
                    || follows_a_change
                    || !is_sure && self.diff.changes_dependencies()
                {
                    true => doubt(reason),
                    false => weakened(reason),
                }
            }
        }
    }
}
