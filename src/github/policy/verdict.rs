//! Judges a pull request or a merge group, and posts the result. Success is the very last thing
//! written, so whatever goes wrong leaves the status pending or failed.

use sha2::{Digest, Sha256};

use super::judged::{Awaiting, Checks, Judged, Posted};
use super::{landed, opinions, subject};
use crate::audit;
use crate::error::Result;
use crate::github::Job;
use crate::github::api::{Pull, State};
use crate::github::comments::annotations::Annotation;
use crate::github::comments::comment;
use crate::github::comments::thread::{Memory, Thread};

/// Sets the status to pending, and then to what `judge` gives, unless that is `None`.
fn post(
    job: &Job,
    sha: &str,
    judge: impl FnOnce() -> Result<Option<Posted>>,
) -> Result<Option<Posted>> {
    let set = |state, description: &str| {
        job.api
            .set_status(sha, state, description, job.run_url.as_deref())
    };
    set(State::Pending, "Judging")?;
    let posted =
        judge().inspect_err(|error| drop(set(State::Error, &format!("Cannot judge: {error}"))))?;
    posted
        .map(|posted| set(posted.state, &posted.description).map(|()| posted))
        .transpose()
}

/// `None` if the pull request is closed, or was pushed to meanwhile.
pub fn refresh(job: &Job, number: u64, checks: &Checks) -> Result<Option<Posted>> {
    job.with_lock(number, || refresh_in_turn(job, number, checks))
}

fn refresh_in_turn(job: &Job, number: u64, checks: &Checks) -> Result<Option<Posted>> {
    let pull = job.api.pull(number)?;
    if pull.state != "open" {
        return Ok(None);
    }
    post(job, &pull.head.sha, || {
        let mut thread = Thread::load(job, number)?;
        let (judged, memory) = judge_pull(job, &pull, &thread, checks).inspect_err(|error| {
            let _ = thread.show(&thread.memory(), |_| comment::failure(&pull, error));
        })?;
        thread.show(&memory, |reserved| {
            comment::verdict(&pull, &judged, reserved)
        })?;
        let now = job.api.pull(number)?;
        if (&now.head.sha, &now.base.branch) != (&pull.head.sha, &pull.base.branch) {
            job.workspace
                .events()
                .notice("the pull request has changed meanwhile, so the status stays pending");
            return Ok(None);
        }
        Ok(Some(judged.posted(Some(number))))
    })
}

fn judge_pull(
    job: &Job,
    pull: &Pull,
    thread: &Thread,
    checks: &Checks,
) -> Result<(Judged, Memory)> {
    let repo = &job.workspace.repo;
    job.fetch_pull(pull)?;
    let subject = subject::of_pull(repo, pull)?;
    let mut facts = audit::branch_facts(repo, &subject)?;
    let opinions::ReviewRemarks {
        pinned: reviews,
        notices,
    } = opinions::add(job, pull, thread, &mut facts)?;
    let open = job.api.open_pulls()?;
    let twins = open
        .iter()
        .filter(|other| other.number != pull.number && other.head.sha == pull.head.sha);
    let (same, elsewhere): (Vec<_>, Vec<_>) =
        twins.partition(|twin| twin.base.branch == pull.base.branch);
    // What is judged includes the pull requests that this one is stacked on, and a status is shared
    // by all that have its commit. So their reviews count here too.
    let below = |above: &&Pull| {
        let is_stacked = above.base.branch != subject.target.name;
        open.iter().find(|other| {
            is_stacked && other.head.branch == above.base.branch && !other.is_from_fork()
        })
    };
    for other in std::iter::successors(below(&pull), below)
        .take(open.len())
        .chain(same)
    {
        opinions::add(job, other, &Thread::load(job, other.number)?, &mut facts)?;
    }
    let mut memory = thread.memory();
    let mut judged = Judged::new(repo, subject, facts, checks, memory.checked.take(), notices)?;
    for twin in elsewhere {
        if judged.verdict.allowed() {
            let subject = subject::of_pull(repo, twin)?;
            let mut facts = audit::branch_facts(repo, &subject)?;
            let thread = Thread::load(job, twin.number)?;
            opinions::add(job, twin, &thread, &mut facts)?;
            // Results that were found against its own base come first.
            let own = judged
                .checked
                .clone()
                .map_or(Checks::Unknown, Checks::Earlier);
            let theirs = Judged::new(
                repo,
                subject,
                facts,
                &own,
                thread.memory().checked,
                Vec::new(),
            )?;
            judged.include_twin(twin.number, &theirs);
        }
    }
    annotate(job, pull, &judged, &mut memory);
    let approved = landed::approved(pull, &judged.facts);
    let memory = Memory {
        checked: judged.checked.clone(),
        reviews,
        approved,
        ..memory
    };
    Ok((judged, memory))
}

/// GitHub would show an annotation as often as it is sent. The comment has them too, so a failure is no error.
fn annotate(job: &Job, pull: &Pull, judged: &Judged, memory: &mut Memory) {
    let all: Vec<_> = judged
        .annotations()
        .iter()
        .map(Annotation::for_github)
        .collect();
    let digest = Some(format!(
        "{:.16x}",
        Sha256::digest(format!("{} {}", pull.head.sha, serde_json::json!(all)))
    ));
    if !all.is_empty() && memory.annotated != digest {
        match job.api.annotate(&pull.head.sha, &all) {
            Ok(()) => memory.annotated = digest,
            Err(error) => job
                .workspace
                .events()
                .notice(format!("the lines were not annotated: {error}")),
        }
    }
}

/// Each pull request in the group brings its own approvals.
pub fn judge_group(job: &Job, branch: &str, sha: &str, checks: &Checks) -> Result<Posted> {
    let repo = &job.workspace.repo;
    let posted = post(job, sha, || {
        job.fetch_branches()?;
        job.fetch_commit(sha);
        let subject = subject::of_group(repo, branch, sha)?;
        let mut facts = audit::branch_facts(repo, &subject)?;
        let ahead = repo.origin_branches()?.into_iter().filter(|(name, tip)| {
            subject::queue_entry(name).is_some() && repo.reaches(subject.tip, *tip)
        });
        let names = ahead.map(|(name, _)| name).chain([branch.into()]);
        let numbers: std::collections::BTreeSet<_> = names
            .filter_map(|name| Some(subject::queue_entry(&name)?.1))
            .collect();
        for number in numbers {
            let pull = job.api.pull(number)?;
            job.fetch_pull(&pull)?;
            opinions::add(job, &pull, &Thread::load(job, number)?, &mut facts)?;
        }
        let mut judged = Judged::new(repo, subject, facts, checks, None, Vec::new())?;
        // Nobody can reopen a group.
        judged.awaiting = judged.awaiting.map(|why| {
            if why == Awaiting::Outdated {
                Awaiting::Unusable
            } else {
                why
            }
        });
        Ok(Some(judged.posted(None)))
    })?;
    posted.ok_or_else(|| crate::error::Error::failure("the merge group got no verdict"))
}
