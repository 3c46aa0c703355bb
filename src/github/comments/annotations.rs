//! What the checks showed about particular lines, for the pull request's diff.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::gate::Facts;
use crate::gate::checks::{self, FreshResults};
use crate::git::{Change, Repo};
use crate::lang::Parsed;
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
    /// No test ran these changed lines.
    Unrun,
}

impl AnnotationKind {
    /// Every kind, in the order in which the comment lists them.
    pub const ALL: [Self; 3] = [Self::Weakened, Self::Proof, Self::Unrun];

    /// Returns the title of the comment's list of this kind.
    pub fn heading(self) -> &'static str {
        match self {
            Self::Weakened => "Weakened tests",
            Self::Proof => "Tests that prove the change",
            Self::Unrun => "Changed lines that no test ran",
        }
    }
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
            message: text::shorten(message, 200),
        }
    }

    /// Writes the file and the lines, as in `src/a.rs:3-5`.
    pub fn place(&self) -> String {
        let Self {
            path, first, last, ..
        } = self;
        if first == last {
            format!("{path}:{first}")
        } else {
            format!("{path}:{first}-{last}")
        }
    }

    /// Returns the annotation as a check run takes it.
    pub fn for_github(&self) -> Value {
        let (level, title) = match self.kind {
            AnnotationKind::Weakened => ("failure", "Weakened test"),
            AnnotationKind::Proof => ("notice", "Proves the change"),
            AnnotationKind::Unrun => ("warning", "Not tested"),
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
        ..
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
    for file in &reach.lines {
        for adjacent in file.lines.chunk_by(|line, next| line + 1 == *next) {
            let first = adjacent[0];
            let last = adjacent[adjacent.len() - 1];
            let message = "no test runs this code";
            annotations.push(Annotation::new(
                AnnotationKind::Unrun,
                &file.path,
                first,
                last,
                message,
            ));
        }
    }
    annotations.truncate(MOST);
    annotations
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
        let source = text::decode(&bytes);
        let Some(parsed) = Parsed::new(&path, &source) else {
            continue;
        };
        for (title, lines) in parsed.tests() {
            let is_proof = proofs.iter().any(|proof| {
                may_be_in_file(proof, &path, facts)
                    && ends_with_title(&proof.replace('\\', ""), &title)
            });
            if is_proof {
                let message = format!("{title} fails without this change, and passes with it");
                let line = lines.start + 1;
                annotations.push(Annotation::new(
                    AnnotationKind::Proof,
                    &path,
                    line,
                    line,
                    &message,
                ));
            }
        }
    }
    annotations
}

/// Whether the test that a runner calls `name` may be defined in the file at `path`.
fn may_be_in_file(name: &str, path: &str, facts: &Facts) -> bool {
    let Some((group, _)) = name.split_once("::") else {
        return true;
    };
    // The group can also be a module, or a Go package, whose name has slashes too.
    let looks_like_path = group.contains('/') && !path.ends_with(".go");
    let is_file = looks_like_path || is_changed(facts, group);
    !is_file || path.ends_with(group)
}

/// Whether `name` ends with the whole of `title`, and not in the middle of a longer word.
fn ends_with_title(name: &str, title: &str) -> bool {
    !title.is_empty()
        && name
            .strip_suffix(title)
            .is_some_and(|rest| !rest.ends_with(|c: char| c.is_alphanumeric() || c == '_'))
}
