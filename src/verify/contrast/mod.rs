//! Runs the tests of each of two attempts on the other's code, to find where they behave differently.
//!
//! Neither attempt is the other's "before", so nothing here is a fault: a test that the other lacks
//! was not removed, and one that fails there is only a difference. [`judge`] reads the runs.

mod judge;
mod vocabulary;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::affected::tests_affected;
use super::change::{ClassifiedChange, Side};
use super::judge::{test_texts, words};
use super::lab::with_edits;
use super::test_commands;
use crate::error::Result;
use crate::finding::{Contrast, Divergence, DivergenceKind};
use crate::git::{Oid, Repo};
use crate::lang::{self, outline};
use crate::record::{Check, Failure, Outcome};
use crate::runner::{self, RunOptions, Selection, TestId};
use crate::workdir::{CheckRun, Job, Purpose, Reuse, RunMode, Workdir};
use judge::CrossedRuns;
use vocabulary::OwnVocabulary;

/// How many of one attempt's failing tests are run alone, to see why they fail.
const MOST_EXAMINED: usize = 8;
/// More differences than this would not be read.
const MOST_DIVERGENCES: usize = 6;

/// One of the two attempts.
struct Rival {
    /// Its change since the base.
    change: ClassifiedChange,
    /// The change that would turn it into the other.
    to_other: ClassifiedChange,
    /// The text of each test that it has added or edited, by the test's title.
    written: BTreeMap<String, String>,
}

/// Says how two trees, which both pass `checks`, differ in what they do.
pub fn contrast(workdir: &mut Workdir, trees: [Oid; 2], checks: &[Check]) -> Result<Contrast> {
    let mut checks = checks.to_vec();
    checks.retain(|check| check.name.runs_tests());
    let rivals = [
        Rival::new(workdir, trees[0], trees[1], &checks)?,
        Rival::new(workdir, trees[1], trees[0], &checks)?,
    ];
    let mut contrast = Contrast::default();
    let mut differing = rivals[0].to_other.files.iter();
    if differing.all(|file| file.role.is_only_for_tests()) {
        contrast.has_same_code = true;
        return Ok(contrast);
    }
    let vocabularies = [
        OwnVocabulary::of(&rivals[0].change, &rivals[1].to_other),
        OwnVocabulary::of(&rivals[1].change, &rivals[0].to_other),
    ];
    let watched = functions_to_watch(workdir.repo(), &rivals)?;
    for check in &checks {
        for (owner, rival) in rivals.iter().enumerate() {
            let crossing = Crossing {
                check,
                owner,
                rival,
                vocabularies: &vocabularies,
                watched: &watched,
            };
            crossing.run(workdir, &mut contrast)?;
        }
    }
    contrast.divergences.sort_by_key(judge::obscurity);
    contrast.divergences.truncate(MOST_DIVERGENCES);
    Ok(contrast)
}

impl Rival {
    fn new(workdir: &mut Workdir, tree: Oid, other: Oid, checks: &[Check]) -> Result<Self> {
        let repo = workdir.repo();
        let commands = test_commands(workdir);
        let mut change = ClassifiedChange::of(repo, workdir.base(), tree, &commands)?;
        let mut to_other = ClassifiedChange::of(repo, tree, other, &commands)?;
        for check in checks {
            let run = whole_run(workdir, check, tree)?;
            change.correct_roles(&run.report.tests.groups());
            to_other.correct_roles(&run.report.tests.groups());
        }
        let mut written = BTreeMap::new();
        for file in change.tests() {
            let old = test_texts(file.path(), &file.before);
            for test in test_texts(file.path(), &file.after) {
                if old.iter().all(|old| old.text != test.text) {
                    written.insert(test.title, test.text);
                }
            }
        }
        Ok(Self {
            change,
            to_other,
            written,
        })
    }

    /// The text of one of its tests. Where that cannot be found, all that it added to tests stands in.
    fn text_of_test(&self, repo: &Repo, group: &str, title: &str) -> String {
        if let Some(text) = self.written.get(title) {
            return text.clone();
        }
        let file = text_at(repo, self.change.tree, group).unwrap_or_default();
        let mut tests = test_texts(group, &file).into_iter();
        if let Some(test) = tests.find(|test| test.title == title) {
            return test.text;
        }
        let mut lines = Vec::new();
        for file in self.change.tests() {
            lines.extend(file.added(&file.after).into_iter().map(|(_, line)| line));
        }
        lines.join("\n")
    }
}

/// The run of a whole check on an attempt, which its writer's verification has usually stored.
fn whole_run(workdir: &mut Workdir, check: &Check, tree: Oid) -> Result<Rc<CheckRun>> {
    let job = Job {
        purpose: Purpose::Suite,
        reuse: Reuse::Any,
        ..Job::new(check, tree, RunMode::of(check), "Checking an attempt")
    };
    workdir.provide_for(&job)?;
    workdir.run(&job)
}

fn text_at(repo: &Repo, tree: Oid, path: &str) -> Result<String> {
    repo.text_of(repo.entry(tree, path)?)
}

/// The full names of some functions, by their file.
type FunctionsByFile = BTreeMap<String, Vec<String>>;

/// The public functions of the changed files that both attempts have, and that either differ in
/// their text or are named by a new test.
fn functions_to_watch(repo: &Repo, rivals: &[Rival; 2]) -> Result<FunctionsByFile> {
    let mut paths = BTreeSet::new();
    let mut named = BTreeSet::new();
    for rival in rivals {
        paths.extend(rival.change.programs().map(|file| file.path()));
        named.extend(rival.written.values().flat_map(|text| words(text)));
    }
    let mut watched = FunctionsByFile::new();
    for path in paths {
        let first = functions_of(path, &text_at(repo, rivals[0].change.tree, path)?);
        let second = functions_of(path, &text_at(repo, rivals[1].change.tree, path)?);
        for (name, text) in first {
            let short = vocabulary::short_name(&name);
            if let Some(other) = second.get(&name)
                && (*other != text || named.contains(short))
                && !vocabulary::is_private(short)
            {
                watched.entry(path.into()).or_default().push(name);
            }
        }
    }
    Ok(watched)
}

/// The text of each function in a file, by its full name.
fn functions_of(path: &str, text: &str) -> BTreeMap<String, String> {
    let lines: Vec<_> = text.lines().collect();
    let mut functions = BTreeMap::new();
    for (name, definition) in outline::qualified(path, &lines) {
        if !definition.has_members {
            functions.insert(name, lines[definition.lines].join("\n"));
        }
    }
    functions
}

/// One attempt's tests of one check, on its own code and on the other's.
struct Crossing<'a> {
    check: &'a Check,
    /// The attempt whose tests run, which is 0 or 1.
    owner: usize,
    rival: &'a Rival,
    vocabularies: &'a [OwnVocabulary; 2],
    watched: &'a FunctionsByFile,
}

impl Crossing<'_> {
    /// Makes the runs, and adds what they show to `contrast`.
    fn run(&self, workdir: &mut Workdir, contrast: &mut Contrast) -> Result<()> {
        let repo = workdir.repo();
        let to_other = &self.rival.to_other;
        let own_tree = self.rival.change.tree;
        let crossed_tree = to_other.with_old_tests(repo, to_other.tree)?;
        let map = whole_run(workdir, self.check, own_tree)?;
        let mut selection = tests_affected(&map, &to_other.files, Side::Old);
        let ids = map.report.tests.iter().map(|(id, _)| id);
        let written = ids.filter(|id| self.rival.written.contains_key(&id.title));
        selection.merge(Selection::of_tests(written));
        if selection.is_empty() {
            return Ok(());
        }
        let selection = selection.spelled_out(&map.report.tests);

        let text_of_test = |group: &str, title: &str| self.rival.text_of_test(repo, group, title);
        let mut runs = CrossedRuns {
            owner: self.owner,
            own: Vec::new(),
            crossed: Vec::new(),
            written: &self.rival.written,
            text_of_test: &text_of_test,
            vocabularies: self.vocabularies,
        };
        // What differs must do so twice. The sides take turns, so that the clock shows on one of them.
        for purpose in [Purpose::Question, Purpose::Repeat] {
            let reason = "Running an attempt's tests on its own code";
            let job = self.job(own_tree, selection.clone(), reason);
            runs.own.push(self.watch(workdir, Job { purpose, ..job })?);
            let reason = "Running an attempt's tests on the other's code";
            let job = self.job(crossed_tree, selection.clone(), reason);
            runs.crossed
                .push(self.watch(workdir, Job { purpose, ..job })?);
            if !runs.differ() {
                break;
            }
        }
        for (position, id) in runs.add_to(contrast).iter().enumerate() {
            let mut divergence = None;
            if position < MOST_EXAMINED {
                divergence = self.examine(workdir, crossed_tree, id)?;
            }
            match divergence {
                Some(divergence) => judge::add_test(contrast, divergence),
                None => contrast.skipped_tests += 1,
            }
        }
        Ok(())
    }

    fn job(&self, tree: Oid, selection: Selection, reason: &str) -> Job<'_> {
        let options = RunOptions {
            selection,
            ..RunOptions::default()
        };
        Job::new(self.check, tree, RunMode::Tests(options), reason)
    }

    /// Makes a run in which the watched functions report their calls.
    fn watch(&self, workdir: &mut Workdir, job: Job) -> Result<Rc<CheckRun>> {
        let repo = workdir.repo();
        let mut edits = Vec::new();
        for (path, names) in self.watched {
            let text = text_at(repo, job.tree, path)?;
            if let Some(text) = lang::with_calls_watched(path, &text, names) {
                edits.push((path.clone(), text));
            }
        }
        if edits.is_empty() {
            return workdir.run(&job);
        }
        let watching = Job {
            tree: with_edits(repo, job.tree, &edits)?,
            ..job.clone()
        };
        // The values are recorded, so they must come from a run without the user's files.
        match workdir.run_confined(&watching)? {
            Some(run) => Ok(run),
            None => workdir.run(&job),
        }
    }

    /// Runs a test that fails on the other's code alone. `None` if it fails for the lack of a name,
    /// and not for a result.
    fn examine(&self, workdir: &mut Workdir, tree: Oid, id: &TestId) -> Result<Option<Divergence>> {
        let reason = "Finding why a test fails on the other's code";
        let job = self.job(tree, Selection::of_tests([id]), reason);
        let run = workdir.run(&job)?;
        let failure = runner::classify(self.check.name, run.outcome, &run.private_output, "");
        if run.outcome == Outcome::Passed
            || !matches!(failure, Failure::Assertion | Failure::Timeout)
        {
            return Ok(None);
        }
        let output = workdir.shareable_output(&job, &run)?;
        let mut tests = [None, None];
        let mut name = self.check.command.clone();
        if !id.name.is_empty() {
            tests[self.owner] = Some(id.to_string());
            name.clone_from(&id.name);
        }
        let kind = DivergenceKind::Test {
            owner: self.owner,
            name,
            failure: runner::useful_lines(&output),
            counterpart: None,
        };
        let test_text = self
            .rival
            .text_of_test(workdir.repo(), &id.group, &id.title);
        Ok(Some(Divergence {
            kind,
            tests,
            test_text,
        }))
    }
}
