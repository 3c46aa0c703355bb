//! The attempts of a task's several writers, each under a ref until the task is merged or dropped.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::record::TaskId;

const ROOT: &str = "refs/agent-attempts/";

/// What the full names of a task's attempts start with.
pub fn prefix(id: &TaskId) -> String {
    format!("{ROOT}{id}/")
}

/// The full name of the ref for one writer's attempt in one turn.
pub fn name(id: &TaskId, turn: u32, number: usize) -> String {
    format!("{}{turn}-{number}", prefix(id))
}

/// A task's attempts, each with the full name of its ref.
pub fn all(repo: &Repo, id: &TaskId) -> Result<Vec<(String, Oid)>> {
    repo.hidden_refs(&prefix(id))
}

/// The tasks that have any.
pub fn tasks(repo: &Repo) -> Result<BTreeSet<TaskId>> {
    let mut ids = BTreeSet::new();
    for (name, _) in repo.hidden_refs(ROOT)? {
        if let Some((id, _)) = name[ROOT.len()..].split_once('/') {
            ids.extend(TaskId::try_from(id.to_owned()));
        }
    }
    Ok(ids)
}

/// Deletes the refs of a task's attempts.
pub fn forget(repo: &Repo, id: &TaskId) -> Result<()> {
    for (name, _) in all(repo, id)? {
        repo.set_hidden_ref(&name, None)?;
    }
    Ok(())
}
