//! Gathers what deserves a look at some line of a change, and does not by itself block it.

use std::collections::BTreeSet;

use super::behaviour::{self, ComparedFunction};
use super::mutants::{self, MutantFate};
use super::reach::unrun_by_function;
use crate::finding::{Doubt, DoubtKind, MutantEdit};
use crate::lang::signs;
use crate::record::Reach;
use crate::verify::Depth;
use crate::verify::change::ChangedFile;
use crate::verify::observations::{Observations, RunKind, Scenario};
use crate::verify::submission::Submission;
use crate::verify::trials::{Aim, Trials};

pub fn doubts(
    submission: &Submission,
    reach: &Reach,
    trials: &Trials,
    seen: &Observations,
) -> Vec<Doubt> {
    if submission.depth < Depth::Reach {
        return Vec::new();
    }
    let functions = behaviour::compare(trials, seen);
    let mut doubts = hindered_tests(submission, seen);
    doubts.extend(lost_strength(submission, trials, seen));
    doubts.extend(unasserted_differences(&functions));
    doubts.extend(survivors(trials, &functions, seen));
    for import in &seen.undeclared_imports {
        let kind = DoubtKind::UndeclaredImport(import.package.clone());
        doubts.push(Doubt::new(&import.path, import.line, kind));
    }
    doubts.extend(submission.change.files.iter().filter_map(new_suppression));
    doubts.extend(looser_settings(submission, seen));
    doubts.extend(new_tests_that_never_ran(submission, trials));
    doubts.extend(untested_code(submission, reach));
    doubts
}

fn hindered_tests(submission: &Submission, seen: &Observations) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    for check in 0..submission.checks.len() {
        let run = seen.run(check, Scenario::Change, RunKind::Whole);
        for hindrance in run.iter().flat_map(|run| &run.hindrances) {
            let kind = DoubtKind::Hindered(hindrance.obstacle.clone());
            doubts.push(Doubt::new(&hindrance.path, hindrance.line, kind));
        }
    }
    doubts
}

/// One for each place in the tests that no longer catches what it did.
fn lost_strength(submission: &Submission, trials: &Trials, seen: &Observations) -> Vec<Doubt> {
    let mut doubts: Vec<Doubt> = Vec::new();
    for (index, mutant) in trials.mutants.iter().enumerate() {
        let Some(test) = mutants::lost_catchers(trials, index, seen)
            .into_iter()
            .next()
        else {
            continue;
        };
        let (path, line) = submission.diff().place_of_assertions(&test);
        if doubts
            .iter()
            .all(|doubt| doubt.path != path || doubt.line != line + 1)
        {
            let kind = DoubtKind::LostStrength {
                test: test.to_string(),
                path: mutant.path.clone(),
                line: mutant.line + 1,
                edit: mutant.edit.clone(),
            };
            doubts.push(Doubt::new(&path, line + 1, kind));
        }
    }
    doubts
}

fn unasserted_differences(functions: &[ComparedFunction]) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    for function in functions {
        if let Some(difference) = function.differences.iter().find(|it| !it.is_asserted) {
            let kind = DoubtKind::Unasserted(Box::new(difference.clone()));
            doubts.push(Doubt::new(&function.path, function.line + 1, kind));
        }
    }
    doubts
}

/// The first mutant of each function that no test notices.
fn survivors(trials: &Trials, functions: &[ComparedFunction], seen: &Observations) -> Vec<Doubt> {
    // Where nothing behaves otherwise, it is no news that the old code would do as well.
    let is_refactor = !functions.is_empty()
        && functions
            .iter()
            .all(|function| function.differences.is_empty())
        && trials.suites.iter().all(|suite| suite.proofs.is_empty());
    let mut told = BTreeSet::new();
    let mut doubts = Vec::new();
    for (index, mutant) in trials.mutants.iter().enumerate() {
        let is_taken_back = mutant.edit == MutantEdit::TakenBack;
        if mutant.aim == Aim::Change
            && !(is_taken_back && is_refactor)
            && mutants::fate(trials, index, seen) == MutantFate::Survived
            && told.insert((&mutant.path, mutant.function, is_taken_back))
        {
            let kind = DoubtKind::Survivor(mutant.edit.clone());
            doubts.push(Doubt::new(&mutant.path, mutant.line + 1, kind));
        }
    }
    doubts
}

/// The first added line that silences a linter or a type checker, if the file has more of those now.
fn new_suppression(file: &ChangedFile) -> Option<Doubt> {
    let count = |text| signs::SUPPRESSIONS.find_iter(text).count();
    if !crate::lang::is_program(file.path()) || count(&file.after) <= count(&file.before) {
        return None;
    }
    let lines: Vec<_> = file.after.lines().collect();
    let mut added = file.edits.iter().flat_map(|(_, new)| new.clone());
    added.find_map(|at| {
        let sign = signs::SUPPRESSIONS.find(lines.get(at)?)?;
        let kind = DoubtKind::Suppression(sign.as_str().trim().into());
        Some(Doubt::new(file.path(), at + 1, kind))
    })
}

/// The linters that fail the change under their old settings.
fn looser_settings(submission: &Submission, seen: &Observations) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    for (check, required) in submission.checks.iter().enumerate() {
        if let Some(old) = seen.run(check, Scenario::OldSettings, RunKind::Whole)
            && let Some(new) = seen.run(check, Scenario::Change, RunKind::Whole)
            && old.outcome.is_failure()
            && let Some(file) = submission
                .change
                .settings()
                .find(|file| !new.ignores(file.path()))
        {
            let kind = DoubtKind::LooserSettings(required.check.command.clone());
            doubts.push(Doubt::new(file.path(), file.first_edit() + 1, kind));
        }
    }
    doubts
}

/// The first new test of each file that no runner has reported, as when the file is in the wrong place.
fn new_tests_that_never_ran(submission: &Submission, trials: &Trials) -> Vec<Doubt> {
    let suites = &trials.suites;
    if suites.is_empty() || !suites.iter().all(|suite| suite.has_names && suite.is_whole) {
        return Vec::new();
    }
    let mut titles = BTreeSet::new();
    let mut groups = BTreeSet::new();
    for (id, _) in suites.iter().flat_map(|suite| suite.tests.iter()) {
        titles.insert(id.title.as_str());
        groups.insert(id.group.as_str());
    }
    let diff = submission.diff();
    let mut tests: Vec<_> = diff.new_tests.values().flatten().collect();
    tests.sort_by_key(|test| (test.file.path(), test.lines.start));
    tests.retain(|test| {
        // In a file that did run, the title may be one that the test or its runner computes.
        let is_reported = groups.contains(test.file.path())
            || titles.iter().any(|title| title.starts_with(&test.title));
        !is_reported && diff.old_form_of(test).is_none()
    });
    tests.dedup_by_key(|test| test.file.path());
    let mut doubts = Vec::new();
    for test in tests {
        let kind = DoubtKind::TestNeverRuns(test.title.clone());
        doubts.push(Doubt::new(test.file.path(), test.lines.start + 1, kind));
    }
    doubts
}

fn untested_code(submission: &Submission, reach: &Reach) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    for source in &submission.sources {
        let path = source.path();
        // Nobody would write a test of a manifest, a lock file or a CI job.
        if reach.never_tested.iter().any(|untested| untested == path)
            && !crate::lang::is_manifest(path)
            && crate::gate::risk::pinned(path).is_none()
        {
            doubts.push(Doubt::new(
                path,
                source.first_edit() + 1,
                DoubtKind::NeverTested,
            ));
        }
        for (function, lines) in unrun_by_function(source, reach.unrun_lines(path)) {
            doubts.push(Doubt::new(
                path,
                lines[0],
                DoubtKind::Unrun { function, lines },
            ));
        }
    }
    doubts
}
