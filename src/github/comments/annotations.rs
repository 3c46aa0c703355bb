//! What the checks showed about particular lines, for the pull request's diff.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::code::test_lines;
use crate::gate::Facts;
use crate::gate::checks::{self, FreshResults};
use crate::git::{Change, Repo};
use crate::record::{FindingKind, LineFinding, Reach};
use crate::report::doubts;
use crate::text;

/// GitHub takes this many annotations in one call.
const MOST: usize = 50;
/// The limit for each kind that is about tests, so that many of one kind leave room for the others.
const MOST_OF_TESTS: usize = 15;
/// A file with more bytes than this is not searched for tests.
const LARGEST_FILE: usize = 1 << 20;

/// What an annotation says about its lines.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnnotationKind {
    /// The change has weakened the test that is here.
    Weakened,
    /// The test that is here fails without the change.
    Proof,
    /// The verifier found something here that deserves a look.
    Finding(FindingKind),
}

/// A remark on the lines `first` to `last` of a file, counted from 1.
#[derive(Clone, Serialize, Deserialize)]
pub struct Annotation {
    pub kind: AnnotationKind,
    pub path: String,
    first: usize,
    last: usize,
    pub message: String,
}

impl Annotation {
    /// Makes an annotation whose lines and length GitHub accepts.
    fn new(kind: AnnotationKind, path: &str, first: usize, last: usize, message: &str) -> Self {
        let first = first.max(1);
        Self {
            kind,
            path: path.into(),
            first,
            last: last.max(first),
            message: text::shorten(message, 300),
        }
    }

    /// Writes the file and the first line, as in `src/a.rs:3`.
    pub fn place(&self) -> String {
        format!("{}:{}", self.path, self.first)
    }

    /// Returns the annotation as a check run takes it.
    pub fn for_github(&self) -> Value {
        let (level, title) = match self.kind {
            AnnotationKind::Weakened => ("failure", "Weakened test"),
            AnnotationKind::Proof => ("notice", "Proves the change"),
            AnnotationKind::Finding(kind) => ("warning", doubts::title(kind)),
        };
        json!({
            "path": self.path,
            "start_line": self.first,
            "end_line": self.last,
            "annotation_level": level,
            "title": title,
            "message": self.message,
        })
    }
}

/// Keeps those of `claimed` that are about the change's own files. They come from the job that ran
/// the code, so they are brought within bounds again.
pub fn admitted(claimed: &[Annotation], facts: &Facts) -> Vec<Annotation> {
    claimed
        .iter()
        .filter(|claim| is_changed(facts, &claim.path))
        .take(MOST)
        .map(|claim| {
            Annotation::new(
                claim.kind,
                &claim.path,
                claim.first,
                claim.last,
                &claim.message,
            )
        })
        .collect()
}

/// Whether the change touches the file at `path`.
fn is_changed(facts: &Facts, path: &str) -> bool {
    facts.files.iter().any(|file| file.change.path == path)
}

/// Makes the annotations for the checks that have just run, the weightiest kind first.
pub fn of(repo: &Repo, facts: &Facts) -> Vec<Annotation> {
    let Some(FreshResults {
        checks: results,
        reach,
        findings,
    }) = &facts.fresh
    else {
        return Vec::new();
    };
    let mut annotations = Vec::new();
    for weakening in checks::weakenings(results).into_iter().take(MOST_OF_TESTS) {
        let message = format!("{} {}", weakening.test, weakening.reason);
        let line = weakening.line;
        annotations.push(Annotation::new(
            AnnotationKind::Weakened,
            &weakening.path,
            line,
            line,
            message.trim_start(),
        ));
    }
    let proofs: Vec<_> = results
        .iter()
        .flat_map(|result| &result.by_test.proofs)
        .collect();
    let proven = at_definitions(repo, facts, &proofs);
    annotations.extend(proven.into_iter().take(MOST_OF_TESTS));
    for finding in findings {
        annotations.push(Annotation::new(
            AnnotationKind::Finding(finding.kind),
            &finding.path,
            finding.line,
            last_line(finding, reach),
            &finding.message,
        ));
    }
    annotations.truncate(MOST);
    annotations
}

/// The last line that a finding is about. Only one about unrun lines has more than one.
fn last_line(finding: &LineFinding, reach: &Reach) -> usize {
    let mut last = finding.line;
    if finding.kind == FindingKind::Unrun {
        let unrun = reach.unrun_lines(&finding.path);
        while unrun.contains(&(last + 1)) {
            last += 1;
        }
    }
    last
}

/// Annotates the places where the changed files define the tests that a runner calls `proofs`.
fn at_definitions(repo: &Repo, facts: &Facts, proofs: &[&String]) -> Vec<Annotation> {
    if proofs.is_empty() {
        return Vec::new();
    }
    let mut annotations = Vec::new();
    for file in &facts.files {
        let Change { path, after, .. } = (&file.change).into();
        let Some(bytes) = after.and_then(|entry| repo.small_blob(entry.id, LARGEST_FILE)) else {
            continue;
        };
        let tests = test_lines::defined_tests(&path, &text::decode(&bytes));
        // The cases of a parametrized test share one definition.
        let mut titles_by_line = BTreeMap::new();
        for proof in proofs {
            if test_lines::may_be_in_file(proof, &path, |path| is_changed(facts, path))
                && let Some(test) = test_lines::find(&tests, proof)
            {
                titles_by_line.insert(test.line, &test.title);
            }
        }
        for (line, title) in titles_by_line {
            let message = format!("{title} fails without this change, and passes with it");
            annotations.push(Annotation::new(
                AnnotationKind::Proof,
                &path,
                line,
                line,
                &message,
            ));
        }
    }
    annotations
}
