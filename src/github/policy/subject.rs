//! A pull request or a merge group, as a change that the gate can judge.

use crate::audit::{Subject, Target};
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};

use crate::github::api::Pull;
use crate::ledger;

/// The names of a merge queue's branches start with this.
const QUEUE: &str = "gh-readonly-queue/";

/// Makes the error for something that a shallow clone would lack.
fn missing(what: &str) -> Error {
    Error::failure(format!("this clone lacks {what}")).hint("check out with `fetch-depth: 0`")
}

/// Finds a commit that the clone must have.
pub fn commit(repo: &Repo, sha: &str) -> Result<Oid> {
    repo.commit_with_id(sha)
        .ok_or_else(|| missing(&format!("the commit {sha}")))
}

/// Finds the tip of a branch of `origin` that the clone must have.
pub fn branch(repo: &Repo, name: &str) -> Result<Oid> {
    repo.remote_tip(name)
        .ok_or_else(|| missing(&format!("origin/{name}")))
}

/// Finds the protected branch against which a pull request into `base` is judged.
pub fn target(repo: &Repo, base: &str) -> Result<Target> {
    // A status belongs to a commit and not to a pull request. So one into an unprotected branch is
    // judged against the protected one, or its success could be carried there.
    let name = Target::protected(repo, Some(base))?.name;
    Target::at(repo, &name, branch(repo, &name)?)
}

/// Describes the branch `name` at `tip`, as a change that is meant for `base`.
pub fn of_branch(repo: &Repo, name: &str, tip: Oid, base: &str) -> Result<Subject> {
    let task = ledger::own_task(repo, name, tip);
    Subject::new_at(repo, name.into(), tip, task, target(repo, base)?)
}

/// Describes a pull request whose head has been fetched.
pub fn of_pull(repo: &Repo, pull: &Pull) -> Result<Subject> {
    let tip = commit(repo, &pull.head.sha)?;
    let mut subject = of_branch(repo, &pull.head.branch, tip, &pull.base.branch)?;
    // A fork's branch is not ours, whatever it is called.
    subject.branch = Some(if pull.is_from_fork() {
        format!("pull/{}", pull.number)
    } else {
        pull.head.branch.clone()
    });
    Ok(subject)
}

/// Reads the base and the pull request's number from a name like `gh-readonly-queue/main/pr-7-…`.
pub fn queue_entry(branch: &str) -> Option<(&str, u64)> {
    let (base, entry) = branch
        .trim_start_matches("refs/heads/")
        .strip_prefix(QUEUE)?
        .rsplit_once("/pr-")?;
    Some((base, entry.split('-').next()?.parse().ok()?))
}

/// Describes all that a merge queue would add to its base, as if it were pushed there.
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
