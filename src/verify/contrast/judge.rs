//! Says what the runs of one attempt's tests on both attempts' code show. Pure.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::vocabulary::{OwnVocabulary, is_private, short_name};
use crate::finding::{Contrast, Divergence, DivergenceKind};
use crate::record::Outcome;
use crate::runner::{Call, ResultsByTest, Status, TestId};
use crate::verify::judge::words;
use crate::workdir::CheckRun;

pub struct CrossedRuns<'a> {
    /// The attempt whose tests ran, which is 0 or 1.
    pub owner: usize,
    /// The run on its own code, and the repeat if there was one.
    pub own: Vec<Rc<CheckRun>>,
    /// The same on the other's code.
    pub crossed: Vec<Rc<CheckRun>>,
    /// The tests that it has added or edited, by title.
    pub written: &'a BTreeMap<String, String>,
    /// Gives a test's text, for its group and its title.
    pub text_of_test: &'a dyn Fn(&str, &str) -> String,
    pub vocabularies: &'a [OwnVocabulary; 2],
}

/// A call by its function, its test's group and title, and its arguments as they are shown.
///
/// The digest of the input would not do. It covers the names of the parameters and the private state
/// of the receiver, in which two attempts differ freely.
type CallKey<'a> = [&'a str; 4];

/// How the results of one call on the two attempts compare.
#[derive(PartialEq)]
enum Likeness {
    Same,
    /// They differ only in a name or a message.
    Reworded,
    /// They differ somewhere beyond what is shown of them.
    Unclear,
    Different,
}

impl CrossedRuns<'_> {
    /// Whether anything differs, so that a repeat is needed.
    pub fn differ(&self) -> bool {
        let calls = self.shared_calls();
        !self.tests_that(Status::Failed).is_empty()
            || calls.iter().any(|[own, other]| own.output != other.output)
    }

    /// Adds what is the same, and the calls that differ. Returns the failing tests that neither a
    /// call nor the attempt's own vocabulary explains.
    pub fn add_to(&self, contrast: &mut Contrast) -> Vec<TestId> {
        let passing = self.tests_that(Status::Passed);
        let failing = self.tests_that(Status::Failed);
        for (id, status) in results(&self.own[0]).iter() {
            if status != Status::Passed || !self.is_written(id) {
                continue;
            }
            if passing.contains(id) {
                contrast.same_tests += 1;
            } else if !failing.contains(id) {
                // It could not be loaded or compiled there, or it is not steady.
                contrast.skipped_tests += 1;
            }
        }

        let mut different = BTreeSet::new();
        let mut reworded = BTreeSet::new();
        for [own, other] in self.shared_calls() {
            let failed = failing.iter().find(|id| has_made(id, own));
            match self.likeness(own, other, failed.is_some()) {
                Likeness::Same => contrast.same_calls += 1,
                Likeness::Reworded => reworded.extend(failed),
                Likeness::Different if self.is_made_by_its_test(own) => {
                    different.extend(failed);
                    self.add_call(contrast, own, other, failed);
                }
                Likeness::Different | Likeness::Unclear => {}
            }
        }

        let vocabulary = &self.vocabularies[self.owner];
        let mut unexplained = Vec::new();
        for id in failing.iter().filter(|id| !different.contains(id)) {
            let text = (self.text_of_test)(&id.group, &id.title);
            if reworded.contains(id)
                || vocabulary.is_named_in(&text)
                || vocabulary.is_quoted_in(&text)
            {
                contrast.skipped_tests += 1;
            } else {
                unexplained.push(id.clone());
            }
        }
        unexplained
    }

    /// The tests that pass on their own code, and have this status on the other's, in every run.
    fn tests_that(&self, status: Status) -> BTreeSet<TestId> {
        let own = always(&self.own, Status::Passed);
        &own & &always(&self.crossed, status)
    }

    fn is_written(&self, id: &TestId) -> bool {
        let stands_for_all = *id == TestId::default();
        self.written.contains_key(&id.title) || stands_for_all && !self.written.is_empty()
    }

    /// Each call that had one result on its own code and one on the other's.
    fn shared_calls(&self) -> Vec<[&Call; 2]> {
        let crossed = steady_calls(&self.crossed);
        let mut shared = Vec::new();
        for (key, own) in steady_calls(&self.own) {
            if let Some(other) = crossed.get(&key) {
                shared.push([own, *other]);
            }
        }
        shared
    }

    /// Whether the test itself names the function. How other functions use one is their own affair.
    fn is_made_by_its_test(&self, call: &Call) -> bool {
        let text = (self.text_of_test)(&call.group, &call.title);
        words(&text).any(|word| word == short_name(&call.function))
    }

    fn likeness(&self, own: &Call, other: &Call, is_asserted: bool) -> Likeness {
        let own_words = &self.vocabularies[self.owner];
        let other_words = &self.vocabularies[1 - self.owner];
        let names = [
            has_own_name(own_words, &own.result),
            has_own_name(other_words, &other.result),
        ];
        let is_same_kind = own.has_raised == other.has_raised;
        if is_same_kind && own.output == other.output {
            return Likeness::Same;
        }
        // An error's result is only its type, so the rest of its digest is its message.
        if own.has_raised && is_same_kind && (own.result == other.result || names.contains(&true)) {
            return Likeness::Reworded;
        }
        if is_same_kind && own.result == other.result {
            return Likeness::Unclear;
        }
        // The other attempt cannot know an option by the name that this one gave it.
        if own_words.is_named_in(&own.arguments) {
            return Likeness::Reworded;
        }
        // What repeats the input is no message, even if an example in a docstring has it too.
        let are_messages = own_words.is_quoted_in(&own.result)
            && other_words.is_quoted_in(&other.result)
            && !own_words.is_quoted_in(&own.arguments);
        let are_own_types = names == [true, true] || names.contains(&true) && !is_asserted;
        if is_same_kind && (are_messages || are_own_types) {
            Likeness::Reworded
        } else {
            Likeness::Different
        }
    }

    /// Adds a call that differs, or only its test if the other attempt's tests have found it too.
    fn add_call(&self, contrast: &mut Contrast, own: &Call, other: &Call, test: Option<&TestId>) {
        let mut calls = [own.clone(), other.clone()];
        calls.rotate_left(self.owner);
        let known = contrast.divergences.iter().position(|known| {
            matches!(&known.kind, DivergenceKind::Call(old)
                if shown(&old[0]) == shown(&calls[0]) && shown(&old[1]) == shown(&calls[1]))
        });
        let divergence = match known {
            Some(position) => &mut contrast.divergences[position],
            None => contrast.divergences.push_mut(Divergence {
                kind: DivergenceKind::Call(Box::new(calls)),
                tests: [None, None],
                test_text: (self.text_of_test)(&own.group, &own.title),
            }),
        };
        if let Some(test) = test {
            divergence.tests[self.owner] = Some(test.to_string());
        }
    }
}

/// Adds a test that fails on the other's code. Two of the same name are about the same difference.
pub fn add_test(contrast: &mut Contrast, new: Divergence) {
    if let DivergenceKind::Test { owner, name, .. } = &new.kind {
        for known in &mut contrast.divergences {
            if let DivergenceKind::Test {
                owner: known_owner,
                name: known_name,
                counterpart,
                ..
            } = &mut known.kind
                && known_owner != owner
                && known_name == name
            {
                *counterpart = Some(new.test_text);
                known.tests[*owner].clone_from(&new.tests[*owner]);
                return;
            }
        }
    }
    contrast.divergences.push(new);
}

fn shown(call: &Call) -> [&str; 3] {
    [&call.function, &call.arguments, &call.result]
}

/// Whether a value is of a type, or has a field, that the other attempt need not have.
fn has_own_name(vocabulary: &OwnVocabulary, value: &str) -> bool {
    let is_string = value.starts_with(['"', '\'']);
    !is_string && (vocabulary.is_named_in(value) || words(value).any(is_private))
}

/// Each whole test's result. Where the runner names none, one test without a name stands for all.
fn results(run: &CheckRun) -> ResultsByTest {
    if !run.report.tests.is_empty() {
        return run.report.tests.wholes();
    }
    let status = match run.outcome {
        Outcome::Passed => Status::Passed,
        Outcome::Failed | Outcome::TimedOut => Status::Failed,
        Outcome::NoTests | Outcome::Unavailable | Outcome::NotRun => Status::Skipped,
    };
    ResultsByTest::from_iter([(TestId::default(), status)])
}

/// The tests that have this status in each of the runs.
fn always(runs: &[Rc<CheckRun>], status: Status) -> BTreeSet<TestId> {
    let all: Vec<_> = runs.iter().map(|run| results(run)).collect();
    let ids = all[0].iter().map(|(id, _)| id);
    ids.filter(|id| all.iter().all(|run| run.get(id) == Some(status)))
        .cloned()
        .collect()
}

/// The calls that every run had, and with one result only.
fn steady_calls(runs: &[Rc<CheckRun>]) -> BTreeMap<CallKey<'_>, &Call> {
    let mut by_key = BTreeMap::<CallKey, (Vec<&Call>, BTreeSet<usize>)>::new();
    for (position, run) in runs.iter().enumerate() {
        for call in &run.report.calls {
            let key = [&*call.function, &call.group, &call.title, &call.arguments];
            let (calls, seen_in) = by_key.entry(key).or_default();
            calls.push(call);
            seen_in.insert(position);
        }
    }
    let mut steady = BTreeMap::new();
    for (key, (calls, seen_in)) in by_key {
        let first = calls[0];
        let is_alike = |call: &&Call| call.output == first.output;
        if seen_in.len() == runs.len() && calls.iter().all(is_alike) {
            steady.insert(key, first);
        }
    }
    steady
}

/// Whether a test made a call. Where the call's test is not known, any will do.
fn has_made(id: &TestId, call: &Call) -> bool {
    (call.group.is_empty() || id.group.is_empty() || call.group == id.group)
        && (call.title.is_empty() || id.title.is_empty() || id.name.ends_with(&call.title))
}

/// Orders differences so that the one that makes the best question comes first: a call before a
/// test, one that more writers thought worth asserting, and then the shortest.
pub fn obscurity(divergence: &Divergence) -> (bool, usize, usize) {
    let unasserted = divergence.tests.iter().filter(|it| it.is_none()).count();
    match &divergence.kind {
        DivergenceKind::Call(calls) => {
            let length = calls[0].arguments.len() + calls[0].result.len() + calls[1].result.len();
            (unasserted == 2, unasserted, length)
        }
        DivergenceKind::Test { .. } => (false, 2 + unasserted, divergence.test_text.len()),
    }
}
