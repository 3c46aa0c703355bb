//! Reads what is known about tasks.

use jiff::Timestamp;

use crate::audit::{self, Subject, own_base};
use crate::error::Result;
use crate::event::Events;
use crate::git::Repo;
use crate::ledger::{self, Local, Place};
use crate::record::{Digest, State};
use crate::report::{Insights, Listed, Summary};
use crate::workspace::Workspace;

/// Adds what only this machine knows: whether a process holds the task, or has replayed it.
fn with_local(repo: &Repo, mut digest: Digest, is_own_hold: bool) -> Digest {
    let local = Local::of(repo, &digest.id);
    let replayed_at = || local.replays().ok()?.pop().map(|replay| replay.at);
    if !is_own_hold && local.is_held() {
        (digest.state, digest.stop_reason) = (State::Running, None);
    } else if digest.state == State::Stopped
        && replayed_at().is_some_and(|at| Some(at) >= digest.changed_at)
    {
        digest.state = State::Replayed;
    }
    digest
}

pub fn summary(workspace: &Workspace, subject: &Subject) -> Result<Summary> {
    summarize(workspace, subject, false)
}

/// For the holder of a task, who is done with it.
pub fn summary_of_own(workspace: &Workspace, subject: &Subject) -> Result<Summary> {
    summarize(workspace, subject, true)
}

fn summarize(workspace: &Workspace, subject: &Subject, is_own_hold: bool) -> Result<Summary> {
    let repo = &workspace.repo;
    let branch = subject
        .branch
        .clone()
        .unwrap_or_else(|| subject.tip.to_string());
    let (intent, evidence) = ledger::load(repo, subject.tip, subject.require_task()?)?;
    let merged = subject.is_merged(repo)?;
    let mut listed = Listed::new(
        with_local(repo, Digest::new(&intent, evidence.as_ref()), is_own_hold),
        branch,
        merged,
    );
    let gate = audit::judge(repo, subject)?;
    let mut changes = Vec::new();
    if !merged {
        changes = audit::code_changes(repo, own_base(repo, subject, &intent)?, subject.tip)?;
        listed.changed_files = changes.iter().map(|change| change.path.clone()).collect();
        listed.tier = if changes.is_empty() {
            listed.tier
        } else {
            gate.tier()
        };
    }
    Ok(Summary {
        worktree: repo
            .checkout_of(&listed.branch)?
            .filter(|folder| workspace.is_own_worktree(folder)),
        diffstat: repo.diffstat(&changes)?,
        word: subject.word(),
        lands_by_push: subject.lands_by_push(),
        target: subject.target.name.clone(),
        listed,
        gate,
        intent,
        evidence,
        error: None,
    })
}

/// Oldest first. A record that cannot be read is skipped, and `events` is told.
fn digests(repo: &Repo, events: &Events) -> Result<Vec<(Digest, Place)>> {
    let (places, known_here) = (
        ledger::places(repo, &audit::main_branch(repo)?, "")?,
        Local::ids(repo),
    );
    let mut all = Vec::new();
    for (digest, place) in ledger::digests(repo, &places)?.into_iter().zip(places) {
        match digest {
            Ok(digest) if known_here.contains(&digest.id) => {
                all.push((with_local(repo, digest, false), place))
            }
            Ok(digest) => all.push((digest, place)),
            Err(error) => events.notice(format!("skipped: {error}")),
        }
    }
    all.sort_by_key(|(digest, _)| digest.created_at);
    Ok(all)
}

pub fn list(workspace: &Workspace) -> Result<Vec<Listed>> {
    list_telling(&workspace.repo, workspace.events())
}

pub fn list_telling(repo: &Repo, events: &Events) -> Result<Vec<Listed>> {
    let listed = |(digest, place): (Digest, Place)| Listed::new(digest, place.branch, place.merged);
    Ok(digests(repo, events)?.into_iter().map(listed).collect())
}

/// Of the tasks that began at `since` or later.
pub fn insights(workspace: &Workspace, since: Option<Timestamp>) -> Result<Insights> {
    let tasks = digests(&workspace.repo, workspace.events())?
        .into_iter()
        .map(|(digest, _)| digest);
    Ok(Insights::new(
        &tasks
            .filter(|task| task.created_at >= since)
            .collect::<Vec<_>>(),
        since,
    ))
}
