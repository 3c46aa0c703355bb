//! Establishes who signed each statement, who had a hand in what it covers, and whether it is spent.

use std::collections::{BTreeSet, HashMap};

use super::records::{Stored, part_of};
use crate::error::{Error, Result};
use crate::gate::{Attested, name_and_email};
use crate::git::{Commit, Oid, Repo};
use crate::ledger;
use crate::record::{Decision, FileChange, REVIEWERS, Statement, TaskId};
use crate::signing::{self, Reviewers};

/// Everyone who wrote or committed code on the branch. Whoever amends a commit shows only as its
/// committer.
pub fn authors(repo: &Repo, tip: Oid, target: Oid) -> Result<BTreeSet<String>> {
    let mut authors = BTreeSet::new();
    for commit in repo.commits(tip, &[target])? {
        if repo
            .own_changes(&commit)?
            .iter()
            .any(|change| part_of(change).is_none())
        {
            authors.extend(commit.writers().chain([commit.committer.clone()]));
        }
    }
    Ok(authors)
}

/// `rules` is the commit whose reviewers count, and `history` holds the commits of the change.
pub fn attest(
    repo: &Repo,
    rules: Oid,
    statements: Vec<Stored>,
    requesters: &BTreeSet<(TaskId, String)>,
    history: &[Commit],
) -> Result<Vec<Attested>> {
    let list = repo
        .read(rules, REVIEWERS)?
        .filter(|_| !statements.is_empty());
    let reviewers = list.as_deref().map(Reviewers::new).transpose()?;
    let steps = if reviewers.is_some() {
        steps(repo, history)?
    } else {
        Steps::new()
    };
    let canonical = repo.mailmap(rules)?;
    let attest = |stored: Stored| {
        let statement = &stored.statement;
        let signer = match (&reviewers, &stored.signature) {
            (Some(reviewers), Some(signature)) => reviewers.signer(&stored.bytes, signature)?,
            _ => Vec::new(),
        };
        let mut authors: BTreeSet<_> = statement.authors.iter().cloned().collect();
        authors.extend(
            requesters
                .iter()
                .filter(|(task, _)| *task == statement.task)
                .map(|(_, who)| who.clone()),
        );
        let key = stored.signature.as_deref().and_then(signing::key_of);
        for commit in writing(&stored, &steps) {
            authors.extend(commit.writers());
            // A rebase after the review changes nothing that it covers. Its time is rounded.
            if commit.committed_at + 1 < statement.created_at.as_second() {
                authors.insert(commit.committer.clone());
                if key.is_some()
                    && key
                        == repo
                            .signature(commit.id)
                            .as_deref()
                            .and_then(signing::key_of)
                {
                    authors.extend(signer.iter().cloned());
                }
            }
        }
        let address = |person: &str| {
            let (name, email) = name_and_email(person);
            canonical(name, email)
        };
        let addresses: BTreeSet<_> = authors
            .iter()
            .filter_map(|author| address(author))
            .collect();
        authors.extend(
            signer
                .iter()
                .filter(|name| address(name).is_some_and(|own| addresses.contains(&own)))
                .cloned(),
        );
        Ok(Attested {
            id: stored.id.to_string(),
            statement: stored.statement,
            signer,
            authors: Vec::from_iter(authors),
            has_landed: false,
            on_github: false,
        })
    };
    statements.into_iter().map(attest).collect()
}

/// Whether the history of `target` holds this approval, as it does after a revert. What it says is
/// compared, since its name and its line ends can change under the signature.
pub fn has_landed(repo: &Repo, target: Oid, statement: &Statement) -> Result<bool> {
    let known = statement
        .base
        .as_deref()
        .and_then(|base| repo.commit_with_id(base));
    if statement.decision != Decision::Approve || known == Some(target) {
        return Ok(false);
    }
    if repo.is_shallow() && statement.base.is_some() && known.is_none() {
        return Err(Error::failure(
            "this shallow clone lacks the commit that an approval was given against",
        )
        .hint("git fetch --unshallow"));
    }
    let folder = format!("{}/reviews", statement.task.folder());
    for commit in repo.all_commits_changing(target, known, &folder)? {
        for name in repo.names(commit, &folder)? {
            let bytes = repo
                .read(commit, &format!("{folder}/{name}"))?
                .unwrap_or_default();
            if ledger::parse::<Statement>(&name, &bytes).is_ok_and(|old| old == *statement) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// By path: what each commit did to it, children first.
type Steps<'a> = HashMap<String, Vec<(FileChange, &'a Commit)>>;

fn steps<'a>(repo: &Repo, history: &'a [Commit]) -> Result<Steps<'a>> {
    let mut steps = Steps::new();
    for commit in history {
        for change in repo.own_changes(commit)? {
            steps
                .entry(change.path.clone())
                .or_default()
                .push(((&change).into(), commit));
        }
    }
    Ok(steps)
}

/// The commits that lead from each covered file's old state to its new one. A squash holds the
/// statement too, and its author is whoever merged, so it is left out.
fn writing<'a>(stored: &Stored, steps: &Steps<'a>) -> Vec<&'a Commit> {
    let of = |path: &str| steps.get(path).into_iter().flatten();
    let mut commits = HashMap::new();
    for file in &stored.statement.files {
        let mut states = vec![&file.after];
        for (step, commit) in of(&file.path) {
            if states.contains(&&step.after) {
                states.extend((step.before != file.before).then_some(&step.before));
                let is_squash = of(&stored.path).any(|(_, other)| other.id == commit.id);
                commits.extend((!is_squash).then_some((commit.id, *commit)));
            }
        }
    }
    commits.into_values().collect()
}
