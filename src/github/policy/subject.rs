//! A pull request or a merge group, as a change that the gate can judge.

use crate::audit::{Subject, Target};
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::github::Job;
use crate::github::api::Pull;
use crate::ledger;

const QUEUE: &str = "gh-readonly-queue/";

fn missing(what: &str) -> Error {
    Error::failure(format!("this clone lacks {what}")).hint("check out with `fetch-depth: 0`")
}

pub fn commit(repo: &Repo, sha: &str) -> Result<Oid> {
    repo.commit_with_id(sha)
        .ok_or_else(|| missing(&format!("the commit {sha}")))
}

pub fn branch(repo: &Repo, name: &str) -> Result<Oid> {
    repo.remote_tip(name)
        .ok_or_else(|| missing(&format!("origin/{name}")))
}

/// A status belongs to a commit and not to a pull request. So one into an unprotected branch is
/// judged against the protected one, or its success could be carried there.
pub fn target(repo: &Repo, base: &str) -> Result<Target> {
    let name = Target::protected(repo, Some(base))?.name;
    Target::at(repo, &name, branch(repo, &name)?)
}

pub fn of_branch(repo: &Repo, name: &str, tip: Oid, base: &str) -> Result<Subject> {
    Subject::new_at(
        repo,
        name.into(),
        tip,
        ledger::own_task(repo, name, tip),
        target(repo, base)?,
    )
}

pub fn of_pull(repo: &Repo, pull: &Pull) -> Result<Subject> {
    let (head, tip) = (&pull.head.branch, commit(repo, &pull.head.sha)?);
    let subject = of_branch(repo, head, tip, &pull.base.branch)?;
    // A fork's branch is not ours, whatever it is called.
    let branch = if pull.is_from_fork() {
        format!("pull/{}", pull.number)
    } else {
        head.clone()
    };
    Ok(Subject {
        branch: Some(branch),
        ..subject
    })
}

/// The base and the pull request in `gh-readonly-queue/main/pr-7-…`.
pub fn queue_entry(branch: &str) -> Option<(&str, u64)> {
    let (base, entry) = branch
        .trim_start_matches("refs/heads/")
        .strip_prefix(QUEUE)?
        .rsplit_once("/pr-")?;
    Some((base, entry.split('-').next()?.parse().ok()?))
}

/// All that the queue would add to its base, as if it were pushed there.
pub fn of_group(repo: &Repo, branch: &str, sha: &str) -> Result<Subject> {
    let (base, _) = queue_entry(branch)
        .ok_or_else(|| Error::input(format!("`{branch}` is no merge queue's branch")))?;
    let target = target(repo, base)?;
    Ok(Subject {
        branch: Some(target.name.clone()),
        tip: commit(repo, sha)?,
        task: None,
        target,
    })
}

impl Job<'_> {
    pub(in crate::github) fn fetch_branches(&self) -> Result<()> {
        self.workspace.repo.fetch_branches(&self.access)
    }

    /// Also one that a force-push has left behind, as long as GitHub keeps it.
    pub(in crate::github) fn fetch_commit(&self, sha: &str) -> Option<Oid> {
        let repo = &self.workspace.repo;
        let fetch = || {
            repo.fetch(&self.access, &crate::git::id(sha)?.to_string())
                .ok()
        };
        repo.commit_with_id(sha)
            .or_else(|| fetch().and_then(|()| repo.commit_with_id(sha)))
    }

    pub(in crate::github) fn fetch_pull(&self, pull: &Pull) -> Result<Oid> {
        self.fetch_branches()?;
        let repo = &self.workspace.repo;
        if repo.commit_with_id(&pull.head.sha).is_none() {
            repo.fetch(&self.access, &format!("refs/pull/{}/head", pull.number))?;
        }
        self.fetch_commit(&pull.head.sha)
            .ok_or_else(|| Error::failure(format!("could not fetch {}", pull.head.sha)))
    }
}
