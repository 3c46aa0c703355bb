//! Establishes who signed each statement, and who wrote what it covers.

use std::collections::{BTreeSet, HashMap};

use super::records::Stored;
use crate::error::Result;
use crate::gate::{Attested, Task};
use crate::git::{Commit, Repo};
use crate::record::FileChange;
use crate::signing::Reviewers;

/// `list` is the target's reviewers file.
pub fn attest(
    repo: &Repo,
    list: Option<&[u8]>,
    statements: Vec<Stored>,
    tasks: &[Task],
    history: &[Commit],
) -> Result<Vec<Attested>> {
    let reviewers = list.filter(|_| !statements.is_empty()).map(Reviewers::new).transpose()?;
    let steps = if reviewers.is_some() { steps(repo, history)? } else { Steps::new() };
    let attest = |stored: Stored| {
        let signer = match (&reviewers, &stored.signature) {
            (Some(reviewers), Some(signature)) => reviewers.signer(&stored.bytes, signature)?,
            _ => Vec::new(),
        };
        let task = tasks.iter().find(|task| task.intent.id == stored.statement.task);
        let mut authors = writers(&stored, &steps);
        authors
            .extend(stored.statement.authors.iter().chain(task.map(|task| &task.intent.requester)).cloned());
        Ok(Attested {
            id: stored.id.to_string(),
            statement: stored.statement,
            signer,
            authors: Vec::from_iter(authors),
            on_github: false,
        })
    };
    statements.into_iter().map(attest).collect()
}

/// By path: what each commit did to it, children first.
type Steps<'a> = HashMap<String, Vec<(FileChange, &'a Commit)>>;

fn steps<'a>(repo: &Repo, history: &'a [Commit]) -> Result<Steps<'a>> {
    let mut steps = Steps::new();
    for commit in history {
        if let [parent] = commit.parents[..] {
            for change in repo.changes(parent, commit.id)? {
                steps.entry(change.path.clone()).or_default().push(((&change).into(), commit));
            }
        }
    }
    Ok(steps)
}

/// The authors of the commits that lead from each covered file's old state to its new one. A
/// squash holds the statement too, and its author is whoever merged, so it is left out.
fn writers(stored: &Stored, steps: &Steps) -> BTreeSet<String> {
    let of = |path: &str| steps.get(path).into_iter().flatten();
    let mut authors = BTreeSet::new();
    for file in &stored.statement.files {
        let mut states = vec![&file.after];
        for (step, commit) in of(&file.path) {
            if states.contains(&&step.after) {
                states.extend((step.before != file.before).then_some(&step.before));
                let is_squash = of(&stored.path).any(|(_, other)| other.id == commit.id);
                authors.extend((!is_squash).then(|| commit.author.clone()));
            }
        }
    }
    authors
}
