//! Changes that are stacked on another task, and where their own part begins.

use super::Subject;
use super::records::split_path;
use super::target::is_protected;
use crate::error::Result;
use crate::git::{self, Oid, Repo};
use crate::ledger;
use crate::record::{Intent, TASKS, TaskId};

/// The open task that a change is stacked on.
pub struct Parent {
    pub intent: Intent,
    /// The newest of its commits that the change has.
    pub tip: Oid,
    /// Whether its evidence is about the code of that commit.
    pub is_checked: bool,
}

/// The topmost task below `tip` that `target` lacks, apart from any on the branch `own_branch`.
pub fn parent_of(
    repo: &Repo,
    tip: Oid,
    target: Oid,
    own_branch: Option<&str>,
) -> Result<Option<Parent>> {
    let mut topmost: Option<Parent> = None;
    for id in ledger::unmerged(repo, tip, target)? {
        // The gate reports a record that cannot be read.
        let Ok((intent, evidence)) = ledger::load(repo, tip, &id) else {
            continue;
        };
        if Some(intent.branch.as_str()) == own_branch || is_protected(repo, &intent.branch)? {
            continue;
        }
        // A task that has landed on a release is part of that branch, and no longer open.
        if let Some(its_target) = repo.known_tip(&intent.target)
            && repo.entry(its_target, &id.folder())?.is_some()
        {
            continue;
        }
        let Some(shared) = last_shared_commit(repo, tip, &intent)? else {
            continue;
        };
        if topmost
            .as_ref()
            .is_none_or(|below| repo.reaches(shared, below.tip))
        {
            let code = repo.fingerprint(shared)?;
            topmost = Some(Parent {
                intent,
                tip: shared,
                is_checked: evidence.is_some_and(|evidence| evidence.tree == code),
            });
        }
    }
    Ok(topmost)
}

/// The newest commit of a task that `tip` has, unless `tip` only has a copy of its records.
fn last_shared_commit(repo: &Repo, tip: Oid, intent: &Intent) -> Result<Option<Oid>> {
    let Some(branch_tip) = repo.known_tip(&intent.branch) else {
        return last_record_commit(repo, tip, &intent.id);
    };
    let branch_tip = repo.fast_forwarded(&intent.branch, branch_tip);
    let Ok(shared) = repo.merge_base(branch_tip, tip) else {
        return Ok(None);
    };
    Ok(repo.entry(shared, &intent.id.folder())?.map(|_| shared))
}

fn last_record_commit(repo: &Repo, tip: Oid, id: &TaskId) -> Result<Option<Oid>> {
    Ok(repo.commits_changing(tip, &id.folder())?.first().copied())
}

/// The commit up to which the subject's history belongs to tasks that its target has got by a
/// squash or a rebase. Git sees no tie between the two, so their merge base is earlier.
pub(super) fn landed_base(repo: &Repo, subject: &Subject, merge_base: Oid) -> Result<Option<Oid>> {
    let target = subject.target.tip;
    if merge_base == target {
        return Ok(None);
    }
    let mut landed = Vec::new();
    let mut open = Vec::new();
    for change in repo.changes_in(TASKS, merge_base, subject.tip)? {
        let Some((id, "intent.yaml")) = split_path(&change.path) else {
            continue;
        };
        if repo.entry(target, &id.folder())?.is_none() {
            open.push(id);
        } else if subject.task.as_ref() != Some(&id) {
            landed.push(id);
        }
    }
    if landed.is_empty() {
        return Ok(None);
    }

    let mut candidates = Vec::new();
    for id in &landed {
        if let Some(commit) = last_record_commit(repo, subject.tip, id)?
            && is_work_of(repo, commit, id, target)?
        {
            candidates.push(commit);
        }
    }
    // A task may start between two of its parent's records, where only its own intent tells.
    for id in &open {
        if let Ok((intent, _)) = ledger::load(repo, subject.tip, id)
            && intent.parent.is_some_and(|parent| landed.contains(&parent))
        {
            candidates.extend(git::id(&intent.base));
        }
    }
    let mut newest = merge_base;
    for commit in candidates {
        if repo.reaches(subject.tip, commit) && repo.reaches(commit, newest) {
            newest = commit;
        }
    }
    Ok((newest != merge_base).then_some(newest))
}

/// Whether `commit` holds nothing but the work of a task that `target` has. It holds more if the
/// task was copied on top of other commits, and those must not be passed over.
fn is_work_of(repo: &Repo, commit: Oid, id: &TaskId, target: Oid) -> Result<bool> {
    let code = repo.fingerprint(commit)?;
    // An earlier run counts too, since the task may have been revised before it landed.
    if let Ok((_, Some(evidence))) = ledger::load(repo, target, id)
        && evidence.runs().iter().any(|run| run.tree == code)
    {
        return Ok(true);
    }
    let merged = repo.merged_tree(target, commit)?;
    Ok(repo.fingerprint(merged)? == repo.fingerprint(target)?)
}
