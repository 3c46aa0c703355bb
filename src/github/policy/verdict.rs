//! Judges a pull request or a merge group, and posts the result. Success is the very last thing
//! written, so whatever goes wrong leaves the status pending or failed.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::judged::{Awaiting, JudgedChange, KnownChecks, Posted};
use super::{landed, opinions, subject};
use crate::audit;
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::github::ActionsJob;
use crate::github::api::{CommitState, Pull};
use crate::github::comments::annotations::Annotation;
use crate::github::comments::comment;
use crate::github::comments::thread::{GateMemory, Thread};

/// Sets a commit's status to pending, and then to what `judge` gives, unless that is `None`.
fn post(
    job: &ActionsJob,
    sha: &str,
    judge: impl FnOnce() -> Result<Option<Posted>>,
) -> Result<Option<Posted>> {
    job.set_pending(sha)?;
    let posted = judge().inspect_err(|error| {
        // If this fails too, the first error is the one worth reporting.
        let _ = job.set_status(sha, CommitState::Error, &format!("Cannot judge: {error}"));
    })?;
    if let Some(posted) = &posted {
        job.set_status(sha, posted.state, &posted.description)?;
    }
    Ok(posted)
}

/// Judges a pull request, and brings its comment and its status up to date. Returns `None` if it is
/// closed, or was pushed to meanwhile.
pub fn refresh(job: &ActionsJob, number: u64, checks: &KnownChecks) -> Result<Option<Posted>> {
    job.with_lock(number, || {
        let pull = job.api.pull(number)?;
        if !pull.is_open() {
            return Ok(None);
        }
        post(job, &pull.head.sha, || {
            judge_and_comment(job, &pull, checks)
        })
    })
}

/// Shows a pull request's verdict in its comment, and returns the status that is to follow.
fn judge_and_comment(
    job: &ActionsJob,
    pull: &Pull,
    checks: &KnownChecks,
) -> Result<Option<Posted>> {
    let mut thread = Thread::load(job, pull.number)?;
    let (judged, memory) = judge_pull(job, pull, &thread, checks).inspect_err(|error| {
        // The last verdict must not stay on show, but what it remembered is still good.
        let _ = thread.show(&thread.memory(), |_| comment::failure(pull, error));
    })?;
    thread.show(&memory, |reserved| {
        comment::verdict(pull, &judged, reserved)
    })?;
    let now = job.api.pull(pull.number)?;
    if now.head.sha != pull.head.sha || now.base.branch != pull.base.branch {
        job.notice("the pull request has changed meanwhile, so the status stays pending");
        return Ok(None);
    }
    Ok(Some(judged.posted(Some(pull.number))))
}

/// Judges a pull request, and returns what the next verdict is to remember too.
fn judge_pull(
    job: &ActionsJob,
    pull: &Pull,
    thread: &Thread,
    checks: &KnownChecks,
) -> Result<(JudgedChange, GateMemory)> {
    let repo = &job.workspace.repo;
    job.fetch_pull(pull)?;
    let subject = subject::of_pull(repo, pull)?;
    let mut facts = audit::facts_for_host(repo, &subject)?;
    let remarks = opinions::add(job, pull, thread, &mut facts)?;

    // A status is shared by all pull requests that have its commit, which are called twins here.
    let open = job.api.open_pulls()?;
    let (twins_here, twins_elsewhere): (Vec<_>, Vec<_>) = open
        .iter()
        .filter(|other| other.number != pull.number && other.head.sha == pull.head.sha)
        .partition(|twin| twin.base.branch == pull.base.branch);
    // What is judged includes the pull requests that this one is stacked on, and all of a twin with
    // the same base. So their reviews count here too.
    let stack = stacked_on(pull, &open, &subject.target.name);
    for other in stack.into_iter().chain(twins_here) {
        let thread = Thread::load(job, other.number)?;
        opinions::add(job, other, &thread, &mut facts)?;
    }

    let mut memory = thread.memory();
    let remembered = memory.checked.take();
    let mut judged = JudgedChange::new(repo, subject, facts, checks, remembered, remarks.notices)?;
    // A success would let a twin with another base land too, so it must be earned there as well.
    for twin in twins_elsewhere {
        if judged.verdict.allowed() {
            let theirs = judge_twin(job, twin, &judged)?;
            judged.include_twin(twin.number, &theirs);
        }
    }
    annotate(job, pull, &judged, &mut memory);
    memory.checked.clone_from(&judged.checked);
    memory.reviews = remarks.pinned;
    memory.approved = landed::approved(pull, &judged.facts);
    Ok((judged, memory))
}

/// Lists the open pull requests that lead from `pull` down to the protected branch `target`.
fn stacked_on<'a>(pull: &Pull, open: &'a [Pull], target: &str) -> Vec<&'a Pull> {
    let mut stack = Vec::new();
    let mut base = pull.base.branch.as_str();
    // Pull requests can form a ring, so the length is bounded.
    while base != target && stack.len() < open.len() {
        let Some(below) = open
            .iter()
            .find(|other| other.head.branch == base && !other.is_from_fork())
        else {
            break;
        };
        stack.push(below);
        base = &below.base.branch;
    }
    stack
}

/// Judges a pull request that has the same commit as `original`, against its own base.
fn judge_twin(job: &ActionsJob, twin: &Pull, original: &JudgedChange) -> Result<JudgedChange> {
    let repo = &job.workspace.repo;
    let subject = subject::of_pull(repo, twin)?;
    let mut facts = audit::facts_for_host(repo, &subject)?;
    let thread = Thread::load(job, twin.number)?;
    opinions::add(job, twin, &thread, &mut facts)?;
    // Results that were found against its own base come first.
    let checks = original
        .checked
        .clone()
        .map_or(KnownChecks::Unknown, KnownChecks::Earlier);
    let remembered = thread.memory().checked;
    JudgedChange::new(repo, subject, facts, &checks, remembered, Vec::new())
}

/// Shows the annotations on the pull request's diff, unless the same ones were sent before.
fn annotate(job: &ActionsJob, pull: &Pull, judged: &JudgedChange, memory: &mut GateMemory) {
    let annotations: Vec<_> = judged
        .annotations()
        .iter()
        .map(Annotation::for_github)
        .collect();
    // GitHub would show an annotation as often as it is sent.
    let content = format!("{} {}", pull.head.sha, serde_json::json!(annotations));
    let digest = format!("{:.16x}", Sha256::digest(content));
    if annotations.is_empty() || memory.annotated.as_ref() == Some(&digest) {
        return;
    }
    match job.api.annotate(&pull.head.sha, &annotations) {
        Ok(()) => memory.annotated = Some(digest),
        // The comment has them too, so a failure is no error.
        Err(error) => job.notice(format!("the lines were not annotated: {error}")),
    }
}

/// Judges a merge group, and posts its status. Each pull request in it brings its own approvals.
pub fn judge_group(
    job: &ActionsJob,
    branch: &str,
    sha: &str,
    checks: &KnownChecks,
) -> Result<Posted> {
    let repo = &job.workspace.repo;
    let posted = post(job, sha, || {
        job.fetch_branches()?;
        job.fetch_commit(sha);
        let subject = subject::of_group(repo, branch, sha)?;
        let mut facts = audit::facts_for_host(repo, &subject)?;
        for number in pulls_in_group(repo, branch, subject.tip)? {
            let pull = job.api.pull(number)?;
            job.fetch_pull(&pull)?;
            opinions::add(job, &pull, &Thread::load(job, number)?, &mut facts)?;
        }
        let mut judged = JudgedChange::new(repo, subject, facts, checks, None, Vec::new())?;
        // Outdated results ask for the pull request to be reopened, and nobody can reopen a group.
        if judged.awaiting == Some(Awaiting::Outdated) {
            judged.awaiting = Some(Awaiting::Unusable);
        }
        Ok(Some(judged.posted(None)))
    })?;
    posted.ok_or_else(|| Error::failure("the merge group got no verdict"))
}

/// Finds the numbers of the group's own pull request, and of those ahead of it in the queue.
fn pulls_in_group(repo: &Repo, branch: &str, tip: Oid) -> Result<BTreeSet<u64>> {
    let mut numbers = BTreeSet::new();
    if let Some((_, number)) = subject::queue_entry(branch) {
        numbers.insert(number);
    }
    for (name, other_tip) in repo.origin_branches()? {
        if let Some((_, number)) = subject::queue_entry(&name)
            && repo.reaches(tip, other_tip)
        {
            numbers.insert(number);
        }
    }
    Ok(numbers)
}
