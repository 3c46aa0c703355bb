//! Changes and runs that are made up, for the tests of the plan and the judge.

use super::change::{ChangedFile, ClassifiedChange};
use super::files::Files;
use super::submission::Submission;
use super::{Depth, Order, Request};
use crate::config::TestRules;
use crate::git::{Change, Entry, Oid};
use crate::lang::Role;
use crate::record::{Check, CheckKind, Outcome};
use crate::runner::{Report, ResultsByTest, Status, TestId};
use crate::workdir::CheckRun;

fn oid(digit: &str) -> Oid {
    crate::git::id(&digit.repeat(40)).unwrap()
}

/// A change of these files, each a path with its old and new text. An empty text is no file.
pub fn change(files: &[(&str, &str, &str)]) -> ClassifiedChange {
    let mut changed = Vec::new();
    for &(path, before, after) in files.iter().filter(|(_, before, after)| before != after) {
        let change = Change {
            path: path.into(),
            before: entry(before, "1"),
            after: entry(after, "2"),
        };
        let role = Role::of_change(path, before, after);
        changed.push(ChangedFile::new(change, role, before.into(), after.into()));
    }
    ClassifiedChange {
        tree: oid("3"),
        files: changed,
        is_revert: false,
    }
}

fn entry(text: &str, digit: &str) -> Option<Entry> {
    let mode = 0o100_644;
    (!text.is_empty()).then(|| Entry {
        mode,
        id: oid(digit),
    })
}

/// The change, with one check of each of these kinds.
pub fn submission<'a>(
    change: &'a ClassifiedChange,
    kinds: &[CheckKind],
    depth: Depth,
) -> Submission<'a> {
    let checks: Vec<_> = kinds
        .iter()
        .map(|&name| Check {
            name,
            command: format!("{name:?}"),
            detected: false,
        })
        .collect();
    // A test may leak what it likes, and the request has to outlive this function.
    let checks = checks.leak();
    let request = Request {
        base: oid("4"),
        tree: change.tree,
        checks,
        depth,
        order: Order::WholeSuite,
        intent: None,
        claims: &[],
        rules: TestRules::default(),
        sources: Vec::new(),
    };
    let mut submission = Submission::new(&request, change, &NoOtherFiles);
    submission.sources = change.programs().collect();
    submission
}

/// A repository that has nothing but what is changed.
struct NoOtherFiles;

impl Files for NoOtherFiles {
    fn old_paths(&self) -> &[String] {
        &[]
    }

    fn old_text(&self, _path: &str) -> String {
        String::new()
    }

    fn new_text(&self, _path: &str) -> String {
        String::new()
    }
}

/// A repository whose base has one file.
pub struct OneFile(pub [String; 1], pub String);

impl Files for OneFile {
    fn old_paths(&self) -> &[String] {
        &self.0
    }

    fn old_text(&self, _path: &str) -> String {
        self.1.clone()
    }

    fn new_text(&self, _path: &str) -> String {
        self.1.clone()
    }
}

/// The test that a runner calls `file::title`. Without `::`, it is the file itself.
pub fn test(name: &str) -> TestId {
    match name.split_once("::") {
        Some((file, title)) => TestId::new(file, title, title, ""),
        None => TestId::of_group(name),
    }
}

pub fn results(tests: &[(&str, Status)]) -> ResultsByTest {
    tests
        .iter()
        .map(|&(name, status)| (test(name), status))
        .collect()
}

/// A run with these results, which takes a second.
pub fn run(tests: &[(&str, Status)]) -> CheckRun {
    let tests = results(tests);
    let has_failed = tests.failures().next().is_some();
    CheckRun {
        counts: tests.counts(),
        report: Report {
            tests,
            ..Report::default()
        },
        seconds: 1.0,
        ..CheckRun::with_outcome(if has_failed {
            Outcome::Failed
        } else {
            Outcome::Passed
        })
    }
}
