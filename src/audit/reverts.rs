//! Recognises a change that takes merged tasks back, records and all, as `git revert` does.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::git::{Change, Oid, Repo};
use crate::ledger;
use crate::record::{TASKS, TaskId, Tier};

/// The task in whose folder `path` lies.
pub fn task_of(path: &str) -> Option<TaskId> {
    path.strip_prefix(TASKS)?
        .strip_prefix('/')?
        .split_once('/')?
        .0
        .to_owned()
        .try_into()
        .ok()
}

/// The tasks below L4 whose whole folder goes with a change to their code. `changes` lead to `to`.
pub fn routine(repo: &Repo, changes: &[Change], to: Oid, target: Oid) -> Result<BTreeSet<TaskId>> {
    let removed = changes.iter().filter(|change| change.after.is_none());
    let mut tasks = BTreeSet::new();
    for id in removed
        .filter_map(|change| task_of(&change.path))
        .collect::<BTreeSet<_>>()
    {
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

/// The commits before a task's first record in the history of `tip`, and at its last.
pub fn landing(repo: &Repo, tip: Oid, id: &TaskId) -> Result<Option<(Oid, Oid)>> {
    let history = repo.commits_changing(tip, &id.folder())?;
    let first = history
        .last()
        .map(|&first| repo.commit(first))
        .transpose()?;
    Ok(first
        .and_then(|first| first.parents.first().copied())
        .zip(history.first().copied()))
}

/// What `tree` changes beyond what git would make of `base` by taking back the tasks whose records
/// `tree` removes. `None` if it removes none.
pub fn beyond_revert(repo: &Repo, base: Oid, tree: Oid) -> Result<Option<Vec<Change>>> {
    let removed = repo
        .changes_in(TASKS, base, tree)?
        .into_iter()
        .filter(|change| change.after.is_none());
    let mut ranges = Vec::new();
    for id in removed
        .filter_map(|change| task_of(&change.path))
        .collect::<BTreeSet<_>>()
    {
        ranges.extend(landing(repo, base, &id)?);
    }
    if ranges.is_empty() {
        return Ok(None);
    }
    // The latest goes first.
    ranges.sort_by_cached_key(|(_, to)| repo.commits(base, &[*to]).map_or(0, |later| later.len()));
    let undone = ranges
        .into_iter()
        .try_fold(base, |tree, (from, to)| repo.reverted_tree(tree, from, to))?;
    super::code_changes(repo, undone, tree).map(Some)
}
