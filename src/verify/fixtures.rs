//! Changes and runs that are made up, for the tests of the plan and the judge.

use std::time::Duration;

use super::change::{ChangedFile, ClassifiedChange};
use super::submission::Submission;
use super::{Depth, Request};
use crate::config::OldFailures;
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
    let request = Request {
        base: oid("4"),
        tree: change.tree,
        checks: &checks,
        depth,
        intent: None,
        old_failures: OldFailures::default(),
        sources: Vec::new(),
    };
    Submission::new(&request, change, &Vec::new, Duration::from_secs(60))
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
