//! Reads what is known about tasks.

use jiff::Timestamp;

use crate::audit::{self, Subject, own_base};
use crate::error::Result;
use crate::event::Events;
use crate::git::{Oid, Repo};
use crate::ledger::{self, Local, Place};
use crate::record::{Digest, State, TaskId};
use crate::report::{Insights, Listed, Listing, Summary};
use crate::workspace::Workspace;

/// Who asks about a task.
#[derive(Clone, Copy, PartialEq)]
enum Asker {
    /// The process that holds the task's lock, whose own hold does not mean that it runs.
    Holder,
    Onlooker,
}

/// Adds what only this machine knows: whether a process holds the task, or has replayed it.
fn add_local_state(repo: &Repo, digest: &mut Digest, asker: Asker) {
    let local = Local::of(repo, &digest.id);
    if asker == Asker::Onlooker && local.is_held() {
        digest.state = State::Running;
        // The recorded reason is that of an earlier run.
        digest.stop_reason = None;
    } else if digest.state == State::Stopped
        && let Some(replay) = local.replays().unwrap_or_default().last()
        && Some(replay.at) >= digest.changed_at
    {
        digest.state = State::Replayed;
    }
}

/// A task as it stands, with the gate's verdict on it.
pub fn summary(workspace: &Workspace, subject: &Subject) -> Result<Summary> {
    summarize(workspace, subject, Asker::Onlooker)
}

/// Like [`summary`], for the holder of a task who is done with it.
pub fn summary_of_own(workspace: &Workspace, subject: &Subject) -> Result<Summary> {
    summarize(workspace, subject, Asker::Holder)
}

fn summarize(workspace: &Workspace, subject: &Subject, asker: Asker) -> Result<Summary> {
    let repo = &workspace.repo;
    let branch = match &subject.branch {
        Some(branch) => branch.clone(),
        None => subject.tip.to_string(),
    };
    let (intent, evidence) = ledger::load(repo, subject.tip, subject.require_task()?)?;
    let mut digest = Digest::new(&intent, evidence.as_ref());
    if let Some(folder) = repo.subtree(subject.tip, &intent.id.folder())? {
        ledger::add_reviewed_change(repo, folder, &mut digest)?;
    }
    add_local_state(repo, &mut digest, asker);
    let is_stale = is_stale(repo, &digest, subject.tip)?;
    let mut listed = Listed::new(digest, branch, subject.is_merged(repo)?);
    let gate = audit::judge(repo, subject)?;
    let mut changes = Vec::new();
    // An open branch may have gone on since its record was written, so git is asked.
    if !listed.merged {
        listed.stale = is_stale;
        changes = audit::code_changes(repo, own_base(repo, subject, &intent)?, subject.tip)?;
        listed.changed_files = changes.iter().map(|change| change.path.clone()).collect();
        if !changes.is_empty() {
            listed.tier = gate.tier();
        }
    }
    let checkout = repo.checkout_of(&listed.branch)?;
    Ok(Summary {
        worktree: checkout.filter(|folder| workspace.is_own_worktree(folder)),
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

/// Whether a task has stopped, and the code at `tip` is no longer what it checked.
fn is_stale(repo: &Repo, digest: &Digest, tip: Oid) -> Result<bool> {
    match &digest.tree {
        Some(tree) if digest.stop_reason.is_some() => Ok(*tree != repo.fingerprint(tip)?),
        _ => Ok(false),
    }
}

/// Whether a task has landed, on the main branch or on the target that it records.
fn has_landed(repo: &Repo, digest: &Digest, place: &Place) -> Result<bool> {
    if place.merged {
        return Ok(true);
    }
    let Some(tip) = repo.known_tip(&digest.target) else {
        return Ok(false);
    };
    let newest = repo.fast_forwarded(&digest.target, tip);
    Ok(repo.entry(newest, &digest.id.folder())?.is_some())
}

/// Every task, oldest first. A record that cannot be read is added to `unreadable`, and `events` is
/// told.
fn digests(
    repo: &Repo,
    events: &Events,
    unreadable: &mut Vec<TaskId>,
) -> Result<Vec<(Digest, Place)>> {
    let places = ledger::places(repo, &audit::main_branch(repo)?, "")?;
    // One listing of the folder spares a look at the disk for each of thousands of tasks.
    let known_here = Local::ids(repo);
    let mut all = Vec::new();
    for (digest, place) in ledger::digests(repo, &places)?.into_iter().zip(places) {
        match digest {
            Ok(mut digest) => {
                if known_here.contains(&digest.id) {
                    add_local_state(repo, &mut digest, Asker::Onlooker);
                }
                all.push((digest, place));
            }
            Err(error) => {
                events.notice(format!("skipped: {error}"));
                unreadable.push(place.id);
            }
        }
    }
    all.sort_by_key(|(digest, _)| digest.created_at);
    Ok(all)
}

/// Every task, oldest first. `events` is told of each record that cannot be read.
pub fn list(repo: &Repo, events: &Events) -> Result<Vec<Listed>> {
    Ok(listing(repo, events)?.tasks)
}

/// Like [`list`], with the ids of the tasks whose records cannot be read.
pub fn listing(repo: &Repo, events: &Events) -> Result<Listing> {
    let mut listing = Listing::default();
    for (digest, place) in digests(repo, events, &mut listing.unreadable)? {
        let merged = has_landed(repo, &digest, &place)?;
        let stale = !merged && is_stale(repo, &digest, place.tip)?;
        listing.tasks.push(Listed {
            stale,
            ..Listed::new(digest, place.branch, merged)
        });
    }
    Ok(listing)
}

/// What the tasks that began at `since` or later add up to.
pub fn insights(workspace: &Workspace, since: Option<Timestamp>) -> Result<Insights> {
    // `None` is less than any time, so without `since` every task is kept.
    let tasks: Vec<_> = digests(&workspace.repo, workspace.events(), &mut Vec::new())?
        .into_iter()
        .map(|(digest, _)| digest)
        .filter(|task| task.created_at >= since)
        .collect();
    Ok(Insights::new(&tasks, since))
}
