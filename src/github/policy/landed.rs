//! Notes on a merged pull request's commits who approved it, so that a clone can tell.

use std::collections::btree_map::{BTreeMap, Entry};

use crate::error::Result;
use crate::gate::{Facts, Reviews};
use crate::git::Oid;
use crate::github::ActionsJob;
use crate::github::api::Pull;
use crate::github::comments::thread::Thread;
use crate::record::{FORMAT, PullApproval, PullApprovals};
use crate::yaml;

/// How many commits of one push are looked at. Each costs a call, and a merge queue lands fewer at
/// once.
const MOST_COMMITS: usize = 100;
/// The lock that guards the notes. No pull request or issue has this number.
const NOTES_LOCK: u64 = 0;

/// Collects the approvals on GitHub that count, and that are about any file as it is now.
pub fn approved(pull: &Pull, facts: &Facts) -> Option<PullApprovals> {
    let mut approvals = Vec::new();
    for approval in Reviews::of(facts).approvals {
        let statement = &approval.statement;
        let is_current = facts
            .files
            .iter()
            .any(|file| statement.files.contains(&file.change));
        if approval.on_github && is_current {
            approvals.push(PullApproval {
                reviewer: approval.reviewer().into(),
                created_at: statement.created_at,
                waives: statement.waives.clone(),
            });
        }
    }
    if approvals.is_empty() {
        return None;
    }
    Some(PullApprovals {
        format: FORMAT,
        pull_request: pull.number,
        head: pull.head.sha.clone(),
        approvals,
    })
}

/// Publishes a note on each commit that a push has added to `branch` from an approved pull request.
pub fn note_approvals(job: &ActionsJob, branch: &str, before: Oid, after: Oid) -> Result<()> {
    let repo = &job.workspace.repo;
    let mut notes = Vec::new();
    // A rebased pull request lands as many commits, and its thread is read only once.
    let mut note_by_pull = BTreeMap::new();
    let mut tip = after;
    for _ in 0..MOST_COMMITS {
        let Some(parent) = repo.commit(tip)?.parents.first().copied() else {
            break;
        };
        if repo.reaches(before, tip) {
            break;
        }
        if let Some(pull) = merged_pull(job, tip, branch)? {
            let note = match note_by_pull.entry(pull.number) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(note_for(job, &pull)?),
            };
            if let Some(note) = note {
                // A merge commit brings the pull request's own commits with it.
                for commit in repo.commits(tip, &[parent])? {
                    notes.push((commit.id, note.clone()));
                }
            }
        }
        tip = parent;
    }
    if notes.is_empty() {
        return Ok(());
    }
    job.with_lock(NOTES_LOCK, || repo.publish_notes(&job.access, &notes))
}

/// Finds the pull request that brought `commit` to `branch`.
fn merged_pull(job: &ActionsJob, commit: Oid, branch: &str) -> Result<Option<Pull>> {
    let pulls = job.api.pulls_with(&commit.to_string())?;
    Ok(pulls
        .into_iter()
        .find(|pull| pull.merged_at.is_some() && pull.base.branch == branch))
}

/// Writes the note for a pull request, if its last verdict had approvals and was about the commit
/// that was merged.
fn note_for(job: &ActionsJob, pull: &Pull) -> Result<Option<String>> {
    match Thread::load(job, pull.number)?.memory().approved {
        Some(approved) if approved.head == pull.head.sha => yaml::write(&approved).map(Some),
        _ => Ok(None),
    }
}
