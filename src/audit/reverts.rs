//! Recognises a change that takes merged tasks back, records and all, as `git revert` does.

use std::collections::BTreeSet;

use super::code_changes;
use super::records::split_path;
use crate::error::Result;
use crate::git::{Change, Oid, Repo};
use crate::ledger;
use crate::record::{TASKS, TaskId, Tier};

/// The tasks that lose a file of their folder.
fn tasks_with_deletions(changes: &[Change]) -> BTreeSet<TaskId> {
    changes
        .iter()
        .filter(|change| change.after.is_none())
        .filter_map(|change| split_path(&change.path))
        .map(|(id, _)| id)
        .collect()
}

/// The tasks below L4 whose whole folder goes with a change to their code. `changes` lead to `to`.
pub fn routine(repo: &Repo, changes: &[Change], to: Oid, target: Oid) -> Result<BTreeSet<TaskId>> {
    let mut tasks = BTreeSet::new();
    for id in tasks_with_deletions(changes) {
        if let Ok((intent, Some(evidence))) = ledger::load(repo, target, &id)
            && intent.tier.max(evidence.tier) < Tier::L4
            && repo.entry(to, &id.folder())?.is_none()
            && changes
                .iter()
                .any(|change| evidence.changed_files.contains(&change.path))
        {
            tasks.insert(id);
        }
    }
    Ok(tasks)
}

/// The commit before a task's first record in the history of `tip`, and the commit of its last.
pub fn landing(repo: &Repo, tip: Oid, id: &TaskId) -> Result<Option<(Oid, Oid)>> {
    let newest_first = repo.commits_changing(tip, &id.folder())?;
    let (Some(&newest), Some(&oldest)) = (newest_first.first(), newest_first.last()) else {
        return Ok(None);
    };
    let parents = repo.commit(oldest)?.parents;
    Ok(parents.first().map(|&before| (before, newest)))
}

/// What `tree` changes beyond what git would make of `base` by taking back the tasks whose records
/// `tree` removes. `None` if it removes none.
pub fn beyond_revert(repo: &Repo, base: Oid, tree: Oid) -> Result<Option<Vec<Change>>> {
    let mut ranges = Vec::new();
    for id in tasks_with_deletions(&repo.changes_in(TASKS, base, tree)?) {
        ranges.extend(landing(repo, base, &id)?);
    }
    if ranges.is_empty() {
        return Ok(None);
    }
    // The latest is taken back first, since it may build on the others.
    ranges.sort_by_cached_key(|(_, to)| repo.commits(base, &[*to]).map_or(0, |later| later.len()));
    let mut undone = base;
    for (from, to) in ranges {
        // A revert is the change from the task's end back to its start.
        undone = repo.picked_tree(undone, to, from)?;
    }
    code_changes(repo, undone, tree).map(Some)
}
