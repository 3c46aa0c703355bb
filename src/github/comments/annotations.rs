//! What the checks showed about particular lines, for the pull request's diff.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::code::Parsed;
use crate::gate::{Facts, checks};
use crate::git::{Change, Repo};
use crate::text::shorten;

/// As many as GitHub takes in one call.
const MOST: usize = 50;
/// So that many of one kind leave room for the others.
const MOST_OF_TESTS: usize = 15;
const LARGEST_FILE: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Weakened,
    Proof,
    Unrun,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Weakened, Self::Proof, Self::Unrun];

    pub fn heading(self) -> &'static str {
        match self {
            Self::Weakened => "Weakened tests",
            Self::Proof => "Tests that prove the change",
            Self::Unrun => "Changed lines that no test ran",
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Annotation {
    pub kind: Kind,
    pub path: String,
    first: usize,
    last: usize,
    pub message: String,
}

impl Annotation {
    fn new(kind: Kind, path: &str, (first, last): (usize, usize), message: &str) -> Self {
        let first = first.max(1);
        Self {
            kind,
            path: path.into(),
            first,
            last: last.max(first),
            message: shorten(message, 200),
        }
    }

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

    /// As a check run has it.
    pub fn for_github(&self) -> Value {
        let (level, title) = match self.kind {
            Kind::Weakened => ("failure", "Weakened test"),
            Kind::Proof => ("notice", "Proves the change"),
            Kind::Unrun => ("warning", "Not tested"),
        };
        json!({
            "path": self.path, "start_line": self.first, "end_line": self.last,
            "annotation_level": level, "title": title, "message": self.message,
        })
    }
}

/// Those of `claimed` that are about the change's own files, within bounds.
pub fn admitted(claimed: &[Annotation], facts: &Facts) -> Vec<Annotation> {
    let own = claimed
        .iter()
        .filter(|it| facts.files.iter().any(|file| file.change.path == it.path));
    own.take(MOST)
        .map(|it| Annotation::new(it.kind, &it.path, (it.first, it.last), &it.message))
        .collect()
}

/// From the checks that have just run.
pub fn of(repo: &Repo, facts: &Facts) -> Vec<Annotation> {
    let Some((results, reach)) = &facts.fresh else {
        return Vec::new();
    };
    let weakened = checks::weakenings(results)
        .into_iter()
        .take(MOST_OF_TESTS)
        .map(|it| {
            let message = format!("{} {}", it.test, it.reason);
            Annotation::new(
                Kind::Weakened,
                &it.path,
                (it.line, it.line),
                message.trim_start(),
            )
        });
    let proofs: Vec<_> = results
        .iter()
        .flat_map(|result| &result.by_test.proofs)
        .collect();
    let unrun = reach.lines.iter().flat_map(|file| {
        file.lines
            .chunk_by(|one, next| one + 1 == *next)
            .map(|run| {
                Annotation::new(
                    Kind::Unrun,
                    &file.path,
                    (run[0], run[run.len() - 1]),
                    "no test runs this code",
                )
            })
    });
    let all = weakened
        .chain(
            definitions(repo, facts, &proofs)
                .into_iter()
                .take(MOST_OF_TESTS),
        )
        .chain(unrun);
    all.take(MOST).collect()
}

/// Where the changed files define the tests that a runner calls `proofs`.
fn definitions(repo: &Repo, facts: &Facts, proofs: &[&String]) -> Vec<Annotation> {
    let paths = || facts.files.iter().map(|file| &file.change.path);
    let mut found = Vec::new();
    for file in facts.files.iter().filter(|_| !proofs.is_empty()) {
        let Change { path, after, .. } = (&file.change).into();
        let Some(bytes) = after.and_then(|entry| repo.small_blob(entry.id, LARGEST_FILE)) else {
            continue;
        };
        let text = String::from_utf8_lossy(&bytes);
        for (title, lines) in Parsed::new(&path, &text)
            .map(|parsed| parsed.tests())
            .unwrap_or_default()
        {
            let is_this = |proof: &&String| {
                let named_file = proof
                    .split_once("::")
                    .map(|(group, _)| group)
                    .filter(|group| {
                        group.contains('/') && !path.ends_with(".go")
                            || paths().any(|path| path == group)
                    });
                named_file.is_none_or(|named| path.ends_with(named))
                    && ends_with_title(&proof.replace('\\', ""), &title)
            };
            if proofs.iter().any(is_this) {
                let message = format!("{title} fails without this change, and passes with it");
                found.push(Annotation::new(
                    Kind::Proof,
                    &path,
                    (lines.start + 1, lines.start + 1),
                    &message,
                ));
            }
        }
    }
    found
}

fn ends_with_title(name: &str, title: &str) -> bool {
    !title.is_empty()
        && name
            .strip_suffix(title)
            .is_some_and(|rest| !rest.ends_with(|c: char| c.is_alphanumeric() || c == '_'))
}
