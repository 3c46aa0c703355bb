//! Chooses what to try for proof: a few mutants, and the functions whose calls are watched. Pure.
//!
//! The choice follows from the change and its runs alone, so it is the same each time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Depth;
use super::change::ChangedFile;
use super::judge::{Comparison, Suite, subjects};
use super::observations::{Observations, RunKind, Scenario};
use super::submission::Submission;
use crate::finding::MutantEdit;
use crate::lang::outline::{self, Definition};
use crate::lang::{self, Role};
use crate::record::{CheckResult, Reach};
use crate::runner::Selection;

/// Proof may take this long, or half as long as the suite if that is more.
const LEAST_SECONDS: f64 = 10.0;
/// How many operators, conditions and results of a change are altered.
const MOST_MUTATIONS: usize = 8;
/// How many of its edits are taken back.
const MOST_REVERSALS: usize = 4;
/// How many mutants measure a change to tests.
const MOST_FOR_TESTS: usize = 12;
/// How many files are searched for mutants. There is no time for more anyway.
const MOST_FILES: usize = 20;

/// What a mutant is there to measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
    /// Whether the tests would notice that the change is wrong.
    Change,
    /// Whether the edited tests still catch what their old forms did.
    Tests,
}

/// A wrong version of one file.
pub struct Mutant {
    pub aim: Aim,
    pub path: String,
    /// The line that differs, from 0.
    pub line: usize,
    /// The first line of the function that holds it, if one does.
    pub function: Option<usize>,
    pub edit: MutantEdit,
    pub text: String,
    /// The same under the old forms of the tests that the file itself holds, if it has any.
    pub under_old_tests: Option<String>,
    /// The runs that could catch it, the cheapest first.
    pub stages: Vec<Stage>,
    /// The runs of the old tests that could have caught it.
    pub old_stages: Vec<Stage>,
}

/// Some tests of one check, with how long they should take.
#[derive(Clone)]
pub struct Stage {
    pub check: usize,
    pub selection: Selection,
    pub seconds: f64,
    /// Whether it follows a stage of the same check, and so can stop at the first failure.
    pub is_wider: bool,
}

impl Stage {
    pub fn kind(&self, mutant: usize) -> RunKind {
        if self.is_wider {
            RunKind::WiderMutant(mutant)
        } else {
            RunKind::Mutant(mutant)
        }
    }
}

/// The same tests on the old code and on the new, with the changed functions made to report their calls.
pub struct CallWatch {
    pub stage: Stage,
    pub old_side: Scenario,
    pub new_side: Scenario,
    pub old_files: Vec<(String, String)>,
    pub new_files: Vec<(String, String)>,
    /// The first edited line of each watched function, from 0, by its `path::name`.
    pub functions: BTreeMap<String, usize>,
}

/// All that may be tried for one change.
#[derive(Default)]
pub struct Trials {
    pub suites: Vec<Suite>,
    pub mutants: Vec<Mutant>,
    pub watches: Vec<CallWatch>,
    /// How long the trials may take together.
    pub seconds: f64,
}

impl Trials {
    pub fn choose(
        submission: &Submission,
        results: &[CheckResult],
        reach: &Reach,
        seen: &Observations,
    ) -> Self {
        let mut trials = Self::default();
        if submission.depth < Depth::Reach {
            return trials;
        }
        for comparison in Comparison::all(submission, seen) {
            if results[comparison.check].is_passing_test() {
                trials.suites.push(Suite::of(&comparison));
            }
        }
        let is_stopped = results
            .iter()
            .any(|result| result.has_failed() || result.is_weakened());
        if is_stopped || trials.suites.is_empty() {
            return trials;
        }
        let suites: f64 = trials.suites.iter().map(|suite| suite.run.seconds).sum();
        trials.seconds = LEAST_SECONDS.max(suites / 2.0);

        if submission.depth >= Depth::Proof {
            let mut sources = submission.sources.clone();
            sources.retain(|source| reach.reached.iter().any(|path| path == source.path()));
            sources.truncate(MOST_FILES);
            trials.add_mutants_of_change(&sources, reach, results);
            trials.add_watches(&sources);
        }
        trials.add_mutants_for_tests(submission);
        trials
    }

    /// The suite of the check at this place in the submission.
    pub fn suite(&self, check: usize) -> Option<&Suite> {
        self.suites.iter().find(|suite| suite.check == check)
    }

    fn add_mutants_of_change(
        &mut self,
        sources: &[&ChangedFile],
        reach: &Reach,
        results: &[CheckResult],
    ) {
        // Where no test needs any of the change, taking a part of it back can tell nothing more.
        let is_needed = results.iter().any(CheckResult::shows_a_fix);
        let mut mutations = Vec::new();
        let mut reversals = Vec::new();
        for source in sources {
            let file = FileToMutate::new(source.path(), &source.after);
            let unrun = reach.unrun_lines(source.path());
            let mut lines = new_lines(source);
            lines.retain(|line| !unrun.contains(&(line + 1)));
            mutations.extend(file.mutations(&lines, Aim::Change));
            if !is_needed || source.change.before.is_none() {
                continue;
            }
            for reversal in lang::reversals(source.path(), &source.before, &source.after) {
                if !unrun.contains(&(reversal.line + 1)) {
                    let edit = MutantEdit::TakenBack;
                    reversals.push(file.mutant(Aim::Change, reversal.line, edit, reversal.text));
                }
            }
        }
        // The only edit of a change is needed by the test that needs the change.
        if reversals.len() == 1 && sources.len() == 1 && sources[0].edits.len() == 1 {
            reversals.clear();
        }
        let mut mutations = spread(mutations, MOST_MUTATIONS).into_iter();
        let mut reversals = spread(reversals, MOST_REVERSALS).into_iter();
        // The kinds take turns, so that each is tried before the time is spent.
        for _ in 0..MOST_MUTATIONS {
            for mutant in [mutations.next(), reversals.next()].into_iter().flatten() {
                self.add(mutant);
            }
        }
    }

    /// Adds mutants of the functions that the edited and the removed tests used to call.
    fn add_mutants_for_tests(&mut self, submission: &Submission) {
        let diff = submission.diff();
        let altered: Vec<_> = self
            .suites
            .iter()
            .flat_map(|suite| &suite.altered)
            .collect();
        if altered.is_empty() {
            return;
        }
        let mut named_by_lost_lines = BTreeSet::new();
        for file in submission.change.tests() {
            named_by_lost_lines.extend(file.lost_lines().flat_map(subjects));
        }
        let mut names = named_by_lost_lines.clone();
        for id in altered {
            let [old, _] = diff.texts(id);
            names.extend(subjects(old));
        }

        let mut nearest = Vec::new();
        let mut others = Vec::new();
        for path in self.files_under_test(submission) {
            let text = submission.files.new_text(&path);
            if !names.iter().any(|name| text.contains(name)) {
                continue;
            }
            let file = FileToMutate::new(&path, &text);
            for function in &file.functions {
                if !names.contains(function.name.as_str()) {
                    continue;
                }
                let mut mutants = file.mutations(&function.lines.clone().collect(), Aim::Tests);
                for (mutant, _) in &mut mutants {
                    let old = submission.files.old_text(&path);
                    mutant.under_old_tests = lang::with_old_tests(&path, &old, &mutant.text);
                }
                if named_by_lost_lines.contains(function.name.as_str()) {
                    nearest.extend(mutants);
                } else {
                    others.extend(mutants);
                }
            }
        }
        let mut chosen = spread(nearest, MOST_FOR_TESTS);
        chosen.extend(spread(others, MOST_FOR_TESTS - chosen.len()));
        for mutant in chosen {
            self.add(mutant);
        }
    }

    /// The source files that the suites are not known to leave alone, those beside the edited tests first.
    fn files_under_test(&self, submission: &Submission) -> Vec<String> {
        const MOST_READ: usize = 500;
        let tests: Vec<_> = submission.change.tests().map(ChangedFile::path).collect();
        let mut paths = submission.files.old_paths().to_vec();
        paths.retain(|path| {
            Role::of_path(path) == Role::Source
                && lang::of(path).is_some()
                && tests
                    .iter()
                    .any(|test| lang::family(test) == lang::family(path))
                && self.suites.iter().any(|suite| suite.may_load(path))
        });
        paths.sort_by_cached_key(|path| {
            let shared = tests.iter().map(|test| shared_start(test, path)).max();
            std::cmp::Reverse(shared)
        });
        paths.truncate(MOST_READ);
        paths
    }

    /// Adds a mutant with its runs, unless no test reaches it.
    fn add(&mut self, (mut mutant, span): PlacedMutant) {
        for suite in &self.suites {
            let reaching = suite.tests_reaching(&mutant.path, span.clone());
            mutant.stages.extend(suite.stages(&reaching));
            if mutant.aim == Aim::Tests {
                mutant.old_stages.extend(suite.stage_of_altered());
            }
        }
        // A test that is gone may have been the only one to reach it.
        if !mutant.stages.is_empty() || mutant.aim == Aim::Tests {
            self.mutants.push(mutant);
        }
    }

    fn add_watches(&mut self, sources: &[&ChangedFile]) {
        for suite in &self.suites {
            let mut watch = suite.empty_watch();
            let mut selection = Selection::none();
            for source in sources
                .iter()
                .filter(|source| suite.may_load(source.path()))
            {
                let path = source.path();
                let functions = edited_functions(source);
                let names: Vec<_> = functions.iter().map(|it| it.name.clone()).collect();
                if let Some(old) = lang::with_calls_watched(path, &source.before, &names)
                    && let Some(new) = lang::with_calls_watched(path, &source.after, &names)
                {
                    watch.old_files.push((path.into(), old));
                    watch.new_files.push((path.into(), new));
                    for function in functions {
                        selection.merge(suite.tests_reaching(path, Some(function.lines)));
                        let label = format!("{path}::{}", function.name);
                        watch.functions.insert(label, function.first_edit);
                    }
                }
            }
            // Up to three runs are made, and the mutants need their share of the time.
            let selection = suite.some_of(selection, self.seconds / 8.0);
            if !selection.is_empty() {
                watch.stage = suite.stage(selection);
                self.watches.push(watch);
            }
        }
    }
}

/// A mutant, with the lines of the function that holds it.
type PlacedMutant = (Mutant, Option<Range<usize>>);

/// A file from which mutants are made.
struct FileToMutate<'a> {
    path: &'a str,
    text: &'a str,
    functions: Vec<Definition>,
}

impl<'a> FileToMutate<'a> {
    fn new(path: &'a str, text: &'a str) -> Self {
        let code = lang::without_inline_tests(path, text);
        let mut functions = outline::of_file(path, &code.lines().collect::<Vec<_>>());
        functions.retain(|function| !function.has_members);
        Self {
            path,
            text,
            functions,
        }
    }

    fn mutations(&self, lines: &BTreeSet<usize>, aim: Aim) -> Vec<PlacedMutant> {
        let mut counts = BTreeMap::<_, usize>::new();
        let mut mutants = Vec::new();
        for mutation in lang::mutations(self.path, self.text, lines) {
            // Each mutant is a copy of the file, so no more are made than could be chosen.
            let function = self.function_at(mutation.line).map(|it| it.header);
            let count = counts.entry(function).or_default();
            *count += 1;
            if *count <= MOST_FOR_TESTS {
                let text = mutation.apply(self.text);
                let edit = MutantEdit::Replaced {
                    original: mutation.original,
                    replacement: mutation.replacement,
                };
                mutants.push(self.mutant(aim, mutation.line, edit, text));
            }
        }
        mutants
    }

    fn function_at(&self, line: usize) -> Option<&Definition> {
        self.functions.iter().find(|it| it.lines.contains(&line))
    }

    fn mutant(&self, aim: Aim, line: usize, edit: MutantEdit, text: String) -> PlacedMutant {
        let function = self.function_at(line);
        let mutant = Mutant {
            aim,
            path: self.path.into(),
            line,
            function: function.map(|it| it.header),
            edit,
            text,
            under_old_tests: None,
            stages: Vec::new(),
            old_stages: Vec::new(),
        };
        (mutant, function.map(|it| it.lines.clone()))
    }
}

/// Takes the best mutant of each function, then the second best of each, and so on.
fn spread(mutants: Vec<PlacedMutant>, most: usize) -> Vec<PlacedMutant> {
    let mut counts = BTreeMap::<_, usize>::new();
    let mut ranked = Vec::new();
    for placed in mutants {
        let count = counts
            .entry((placed.0.path.clone(), placed.0.function))
            .or_default();
        *count += 1;
        ranked.push((*count, placed));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked
        .into_iter()
        .take(most)
        .map(|(_, placed)| placed)
        .collect()
}

/// The added lines of code, from 0. One that has only moved is no news, and its weak tests are old.
fn new_lines(source: &ChangedFile) -> BTreeSet<usize> {
    let mut moved = BTreeSet::new();
    let old_lines: Vec<_> = source.before.lines().collect();
    for (old, _) in &source.edits {
        moved.extend(old_lines[old.clone()].iter().map(|line| line.trim()));
    }
    let added = source.added(&source.after).into_iter();
    added
        .filter(|(_, line)| !moved.contains(line.trim()))
        .map(|(at, _)| at)
        .collect()
}

/// A function that both versions of a file have, and that the change edits.
struct EditedFunction {
    name: String,
    /// Its lines in the new version.
    lines: Range<usize>,
    first_edit: usize,
}

fn edited_functions(source: &ChangedFile) -> Vec<EditedFunction> {
    let old_lines: Vec<_> = source.before.lines().collect();
    let new_lines: Vec<_> = source.after.lines().collect();
    let old: BTreeMap<_, _> = outline::qualified(source.path(), &old_lines)
        .into_iter()
        .collect();
    let mut edited = Vec::new();
    for (name, function) in outline::qualified(source.path(), &new_lines) {
        let Some(before) = old.get(&name).filter(|_| !function.has_members) else {
            continue;
        };
        if old_lines[before.header..before.lines.end]
            == new_lines[function.header..function.lines.end]
        {
            continue;
        }
        let mut edits = source.edits.iter().map(|(_, new)| new);
        let first = edits.find(|new| new.end >= function.header && new.start < function.lines.end);
        edited.push(EditedFunction {
            name,
            first_edit: first.map_or(0, |new| new.start).max(function.header),
            lines: function.lines,
        });
    }
    edited
}

/// How many bytes two paths have in common at their start.
fn shared_start(one: &str, other: &str) -> usize {
    one.bytes()
        .zip(other.bytes())
        .take_while(|(a, b)| a == b)
        .count()
}
