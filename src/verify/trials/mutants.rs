//! Chooses the mutants of a change, and those that measure a change to tests.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::{Aim, Mutant, Trials};
use crate::finding::MutantEdit;
use crate::lang::outline::{self, Definition};
use crate::lang::{self, Role};
use crate::record::{CheckResult, Reach};
use crate::runner::Selection;
use crate::verify::change::ChangedFile;
use crate::verify::judge::{subjects, words};
use crate::verify::submission::Submission;

/// How many operators, conditions and results of a change are altered.
const MOST_MUTATIONS: usize = 8;
/// How many of its edits are taken back.
const MOST_REVERSALS: usize = 4;
/// How many mutants measure a change to tests.
const MOST_FOR_TESTS: usize = 12;

impl Trials {
    pub(super) fn add_mutants_of_change(
        &mut self,
        sources: &[&ChangedFile],
        reach: &Reach,
        results: &[CheckResult],
    ) {
        // Where no test needs any of the change, taking a part of it back can tell nothing more.
        let has_proof = results.iter().any(CheckResult::shows_a_fix);
        let mut mutations = Vec::new();
        let mut reversals = Vec::new();
        for source in sources {
            let file = FileToMutate::new(source.path(), &source.after);
            let unrun = reach.unrun_lines(source.path());
            let mut lines = new_lines(source);
            // Coverage counts lines from 1. A condition whose branch never ran is known to lack a test.
            lines.retain(|line| !unrun.contains(&(line + 1)) && !unrun.contains(&(line + 2)));
            mutations.extend(file.mutations(&lines, Aim::Change));
            if !has_proof || source.change.before.is_none() {
                continue;
            }
            let is_only_edit = sources.len() == 1 && source.edits.len() == 1;
            for reversal in lang::reversals(source.path(), &source.before, &source.after) {
                // The only edit of a change is needed by the test that needs the change.
                let is_needed = is_only_edit && !reversal.is_part;
                if !is_needed && !unrun.contains(&(reversal.line + 1)) {
                    let edit = MutantEdit::TakenBack;
                    reversals.push(file.mutant(Aim::Change, reversal.line, edit, reversal.text));
                }
            }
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

    /// Adds, for each file, a mutant in which the new functions do nothing. The other mutants are
    /// chosen to be hard to catch, so a sound test of an ordinary case often catches none of them.
    pub(super) fn add_mutants_for_new_tests(&mut self, sources: &[&ChangedFile]) {
        for source in sources {
            let file = FileToMutate::new(source.path(), &source.after);
            let old_functions = FileToMutate::new(source.path(), &source.before).functions;
            let mut headers = BTreeSet::new();
            for function in &file.functions {
                if old_functions.iter().all(|old| old.name != function.name) {
                    headers.insert(function.header);
                }
            }
            let Some(text) = lang::with_functions_emptied(source.path(), &source.after, &headers)
            else {
                continue;
            };
            let (mut mutant, _) = file.mutant(Aim::NewTests, 0, MutantEdit::Emptied, text);
            for suite in &self.suites {
                if suite.has_names
                    && !suite.lacked_a_name.is_empty()
                    && suite.may_load(source.path())
                {
                    mutant
                        .stages
                        .push(suite.stage(Selection::of_tests(&suite.lacked_a_name)));
                }
            }
            if !mutant.stages.is_empty() {
                self.mutants.push(mutant);
            }
        }
    }

    /// Adds mutants of the functions that the edited and the removed tests used to call.
    pub(super) fn add_mutants_for_tests(&mut self, submission: &Submission) {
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

        let forgotten = forgotten_words(submission);
        let mut likeliest = Vec::new();
        let mut nearest = Vec::new();
        let mut others = Vec::new();
        for path in self.files_under_test(submission) {
            let text = submission.files.new_text(&path);
            if !names.iter().any(|name| text.contains(name)) {
                continue;
            }
            let file = FileToMutate::new(&path, &text);
            let old_text = submission.files.old_text(&path);
            let mutations_on = |lines: BTreeSet<usize>| {
                let mut mutants = file.mutations(&lines, Aim::Tests);
                for (mutant, _) in &mut mutants {
                    mutant.under_old_tests = lang::with_old_tests(&path, &old_text, &mutant.text);
                }
                mutants
            };
            let mut telling_lines = BTreeSet::new();
            for (at, line) in text.lines().enumerate() {
                if words(line).any(|word| forgotten.contains(word)) {
                    telling_lines.insert(at);
                }
            }
            likeliest.extend(mutations_on(telling_lines.clone()));
            for function in &file.functions {
                if !names.contains(function.name.as_str()) {
                    continue;
                }
                let lines = function
                    .lines
                    .clone()
                    .filter(|line| !telling_lines.contains(line));
                let mutants = mutations_on(lines.collect());
                if named_by_lost_lines.contains(function.name.as_str()) {
                    nearest.extend(mutants);
                } else {
                    others.extend(mutants);
                }
            }
        }
        let mut chosen = spread(likeliest, MOST_FOR_TESTS / 3);
        chosen.extend(spread(nearest, MOST_FOR_TESTS - chosen.len()));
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

/// The words that the changed test files had, and have no more. A line of source that has one, such
/// as the name of an option, is the likeliest to have lost its test.
fn forgotten_words<'s>(submission: &'s Submission) -> BTreeSet<&'s str> {
    let mut forgotten = BTreeSet::new();
    for file in submission.change.tests() {
        forgotten.extend(file.lost_lines().flat_map(words));
    }
    for file in submission.change.tests() {
        for word in words(&file.after) {
            forgotten.remove(word);
        }
    }
    forgotten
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

/// How many bytes two paths have in common at their start.
fn shared_start(one: &str, other: &str) -> usize {
    one.bytes()
        .zip(other.bytes())
        .take_while(|(a, b)| a == b)
        .count()
}
