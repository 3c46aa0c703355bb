//! A change together with the checks that it must pass: all that the plan and the judge know before
//! anything has run.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::Duration;

use super::change::{ChangedFile, ClassifiedChange};
use super::judge::Diff;
use super::{Depth, Request};
use crate::code::Probes;
use crate::config::OldFailures;
use crate::error::Result;
use crate::git::Repo;
use crate::lang::outline::Definition;
use crate::lang::{self, Role};
use crate::record::{Check, Intent};
use crate::workdir::RunMode;

/// How many functions are broken on purpose for one change. Each costs a run of the tests.
pub const MAX_BROKEN_FUNCTIONS: usize = 8;

/// Gives the base's files that hold tests, each as a path and its text. Few changes need them.
pub type OldTestFiles<'a> = &'a dyn Fn() -> Vec<(String, String)>;

pub struct Submission<'a> {
    pub change: &'a ClassifiedChange,
    pub checks: Vec<RequiredCheck>,
    /// The source files whose reach is asked.
    pub sources: Vec<SourceFile<'a>>,
    pub depth: Depth,
    /// The new lines of code in each changed program, from 1. A run of the tests watches these.
    pub changed_lines: BTreeMap<String, Vec<usize>>,
    /// How long all breaking on purpose may take together.
    pub time_for_breaking: Duration,
    pub old_test_files: OldTestFiles<'a>,
    diff: OnceCell<Diff<'a>>,
}

/// A check, with how it is run and judged.
pub struct RequiredCheck {
    pub check: Check,
    /// How its ordinary runs are made.
    pub mode: RunMode,
    /// Whether it counts as passing if only tests fail that failed before.
    pub tolerates_old_failures: bool,
}

impl<'a> Submission<'a> {
    pub fn new(
        request: &Request,
        change: &'a ClassifiedChange,
        old_test_files: OldTestFiles<'a>,
        time_for_breaking: Duration,
    ) -> Self {
        let mut changed_lines = BTreeMap::new();
        for file in change.programs().filter(|file| file.change.after.is_some()) {
            let lines = file
                .added(&file.after)
                .into_iter()
                .map(|(index, _)| index + 1);
            changed_lines.insert(file.path().to_owned(), lines.collect());
        }
        let checks = request
            .checks
            .iter()
            .map(|check| RequiredCheck::new(check, request));
        Self {
            change,
            checks: checks.collect(),
            sources: Vec::new(),
            depth: request.depth,
            changed_lines,
            time_for_breaking,
            old_test_files,
            diff: OnceCell::new(),
        }
    }

    /// Takes the source files among `changed` as those whose reach is asked.
    pub fn add_sources(&mut self, changed: &'a ClassifiedChange, repo: &Repo) -> Result<()> {
        for file in changed.files.iter().filter(|file| changes_source(file)) {
            let bytes = match file.change.after {
                Some(entry) if entry.is_file() => repo.blob(entry.id)?,
                _ => Vec::new(),
            };
            self.sources.push(SourceFile::new(file, bytes));
        }
        Ok(())
    }

    /// What the change does to each test's text. It is parsed when it is first needed.
    pub fn diff(&self) -> &Diff<'a> {
        self.diff.get_or_init(|| Diff::new(self.change))
    }

    /// Whether the change touches a test, what tests read, or how they run.
    pub fn alters_tests(&self) -> bool {
        self.change.tests().next().is_some()
    }
}

impl RequiredCheck {
    fn new(check: &Check, request: &Request) -> Self {
        let mut criteria = request.intent.into_iter().flat_map(Intent::checks);
        let is_criterion = criteria.any(|criterion| criterion.command == check.command);
        let is_example = request
            .intent
            .is_some_and(|intent| intent.example(check).is_some());
        // An example's short time limit saves a writer from waiting on a loop. At the gate, on a
        // machine of unknown speed, it could only block a change wrongly.
        let is_at_gate = request.depth.is_for_a_verdict();
        Self {
            check: check.clone(),
            mode: if is_example && !is_at_gate {
                RunMode::Example
            } else {
                RunMode::of(check)
            },
            tolerates_old_failures: request.old_failures == OldFailures::Allow
                && check.name.runs_tests()
                && !is_criterion,
        }
    }

    /// Whether it may start a test runner, and so can be compared test by test.
    pub fn names_tests(&self) -> bool {
        matches!(self.mode, RunMode::Tests(_))
    }
}

/// Whether the change to this file is one to the program, which tests could reach.
fn changes_source(file: &ChangedFile) -> bool {
    let changes_only_inline_tests =
        file.role == Role::Mixed && file.old_code().trim_end() == file.new_code().trim_end();
    !file.role.is_only_for_tests()
        && !lang::is_build_file(file.path())
        && !changes_only_inline_tests
}

/// A changed source file whose reach is asked.
pub struct SourceFile<'a> {
    pub file: &'a ChangedFile,
    /// The new file as it is committed, in its own encoding.
    bytes: Vec<u8>,
    breakages: OnceCell<Breakages>,
}

/// The ways in which a file can be broken on purpose.
#[derive(Default)]
pub struct Breakages {
    /// The functions that the change adds or edits.
    pub functions: Vec<Definition>,
    /// The places in `functions` of the first few that can be made to fail.
    pub breakable: Vec<usize>,
    /// Whether the file can be made to fail as it is loaded.
    pub can_break_file: bool,
}

impl<'a> SourceFile<'a> {
    pub fn new(file: &'a ChangedFile, bytes: Vec<u8>) -> Self {
        Self {
            file,
            bytes,
            breakages: OnceCell::new(),
        }
    }

    pub fn path(&self) -> &str {
        self.file.path()
    }

    /// Whether it has new content. A file that is deleted, or only changes its mode, has nothing to run.
    pub fn is_edited(&self) -> bool {
        let change = &self.file.change;
        let old_id = change.before.map(|before| before.id);
        change
            .after
            .is_some_and(|after| after.is_file() && Some(after.id) != old_id)
    }

    /// What makes broken copies of the file. `None` if it is no program.
    pub fn probes(&self) -> Option<Probes<'_>> {
        Probes::new(self.path(), &self.file.before, &self.bytes)
    }

    pub fn breakages(&self) -> &Breakages {
        self.breakages.get_or_init(|| {
            let Some(probes) = self.probes() else {
                return Breakages::default();
            };
            let functions = probes.changed_functions();
            let breakable = (0..functions.len())
                .filter(|&index| probes.with_broken(&functions[index]).is_some())
                .take(MAX_BROKEN_FUNCTIONS)
                .collect();
            Breakages {
                functions,
                breakable,
                can_break_file: probes.unloadable().is_some(),
            }
        })
    }
}
