//! A change together with the checks that it must pass: all that the plan and the judge know before
//! anything has run.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};

use super::change::{ChangedFile, ClassifiedChange};
use super::files::Files;
use super::judge::Diff;
use super::{Depth, Request};
use crate::config::OldFailures;
use crate::git::Change;
use crate::lang::{self, Role};
use crate::record::{Check, CheckKind, Claim, Intent};
use crate::workdir::RunMode;

/// Some lines of each of some files, from 1.
pub type LinesByFile = BTreeMap<String, Vec<usize>>;

pub struct Submission<'a> {
    pub change: &'a ClassifiedChange,
    pub files: &'a dyn Files,
    pub checks: Vec<RequiredCheck>,
    /// The edited source files whose reach is asked.
    pub sources: Vec<&'a ChangedFile>,
    pub depth: Depth,
    pub intent: Option<&'a Intent>,
    pub claims: &'a [Claim],
    /// The new lines of code in each changed program. A run of the tests watches these.
    pub changed_lines: LinesByFile,
    diff: OnceCell<Diff<'a>>,
}

/// A check, with how it is run and judged.
pub struct RequiredCheck {
    pub check: Check,
    /// How its ordinary runs are made.
    pub mode: RunMode,
    /// Whether it counts as passing if only tests fail that failed before.
    pub tolerates_old_failures: bool,
    /// Whether it is a criterion's command, which says nothing without its result on the base.
    pub is_criterion: bool,
}

impl<'a> Submission<'a> {
    pub fn new(request: &Request<'a>, change: &'a ClassifiedChange, files: &'a dyn Files) -> Self {
        let mut changed_lines = BTreeMap::new();
        for file in change.programs().filter(|file| file.change.after.is_some()) {
            let added = file.added(&file.after).into_iter();
            let lines = added.map(|(index, _)| index + 1);
            changed_lines.insert(file.path().to_owned(), lines.collect());
        }
        let checks = request
            .checks
            .iter()
            .map(|check| RequiredCheck::new(check, request));
        Self {
            change,
            files,
            checks: checks.collect(),
            sources: Vec::new(),
            depth: request.depth,
            intent: request.intent,
            claims: request.claims,
            changed_lines,
            diff: OnceCell::new(),
        }
    }

    /// Takes the source files among `wanted` as those whose reach is asked. Those that are not the
    /// change's own are in `inherited`.
    pub fn add_sources(&mut self, wanted: &[Change], inherited: &'a ClassifiedChange) {
        let paths: HashSet<_> = wanted.iter().map(|change| change.path.as_str()).collect();
        let mut files = BTreeMap::new();
        for file in self.change.files.iter().chain(&inherited.files) {
            files.insert(file.path(), file);
        }
        files.retain(|path, file| paths.contains(path) && edits_source(file));
        self.sources = files.into_values().collect();
    }

    /// What the change does to each test's text. It is parsed when it is first needed.
    pub fn diff(&self) -> &Diff<'a> {
        self.diff.get_or_init(|| Diff::new(self.change))
    }

    /// Whether the change touches a test, what tests read, or how they run.
    pub fn alters_tests(&self) -> bool {
        self.change.tests().next().is_some()
    }

    pub fn changes_only_tests(&self) -> bool {
        let mut files = self.change.files.iter();
        files.all(|file| file.role.is_only_for_tests())
    }
}

impl RequiredCheck {
    pub fn new(check: &Check, request: &Request) -> Self {
        let mut criteria = request.intent.into_iter().flat_map(Intent::checks);
        let is_criterion = check.name == CheckKind::Criterion
            || criteria.any(|criterion| criterion.command == check.command);
        let is_example = request
            .intent
            .is_some_and(|intent| intent.example(check).is_some());
        // An example's short time limit saves a writer from waiting on a loop. At the gate, on a
        // machine of unknown speed, it could only block a change wrongly.
        let is_at_gate = (Depth::Tests..Depth::Evidence).contains(&request.depth);
        Self {
            check: check.clone(),
            mode: if is_example && !is_at_gate {
                RunMode::Example
            } else {
                RunMode::of(check)
            },
            tolerates_old_failures: request.rules.old_failures == OldFailures::Allow
                && check.name.runs_tests()
                && !is_criterion,
            is_criterion,
        }
    }

    /// Whether it may start a test runner, and so can be compared test by test.
    pub fn names_tests(&self) -> bool {
        matches!(self.mode, RunMode::Tests(_))
    }
}

/// Whether the change gives the program new content, which tests could reach.
fn edits_source(file: &ChangedFile) -> bool {
    // A file that is deleted, or only changes its mode, has nothing to run.
    let old_id = file.change.before.map(|before| before.id);
    let is_edited = file
        .change
        .after
        .is_some_and(|after| after.is_file() && Some(after.id) != old_id);
    let changes_only_inline_tests =
        file.role == Role::Mixed && file.old_code().trim_end() == file.new_code().trim_end();
    is_edited
        && !file.role.is_only_for_tests()
        && !lang::is_build_file(file.path())
        && !changes_only_inline_tests
}
