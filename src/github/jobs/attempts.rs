//! Carries several writers' attempts from the job that asked a question to the job that gets the
//! answer. No machine outlives its job, so meanwhile they wait on GitHub, under refs that are no
//! branches.

use std::path::{Path, PathBuf};

use super::ActionsJob;
use crate::error::Result;
use crate::git::{Access, Oid, Repo};
use crate::ledger::attempts;
use crate::record::{Evidence, TaskId};
use crate::report::Summary;

fn bundle_path(handoff: &Path) -> PathBuf {
    handoff.join("attempts.bundle")
}

/// Leaves the attempts among which an answer is still to choose for the report step.
pub fn hand_off(repo: &Repo, task: &Summary, start: Oid, handoff: &Path) -> Result<()> {
    let comparison = task.evidence.iter().flat_map(|it| &it.comparison);
    let mut waiting: Vec<_> = comparison.flat_map(|it| &it.attempts).collect();
    waiting.retain(|attempt| attempt.draft.is_some());
    let mut names = Vec::new();
    for (name, _) in attempts::all(repo, &task.intent.id)? {
        if waiting
            .iter()
            .any(|it| it.reference.as_ref() == Some(&name))
        {
            names.push(name);
        }
    }
    if names.is_empty() {
        return Ok(());
    }
    repo.bundle_refs(&bundle_path(handoff), &names, start)
}

/// Makes GitHub hold the attempts that were handed off, and no others of the task on `branch`. If
/// that fails, the answer has its attempt written again, so the command goes on.
pub fn publish(job: &ActionsJob, task: &Summary, branch: &str) {
    let runs = task.evidence.iter().flat_map(Evidence::runs);
    let mut comparisons = runs.filter_map(|run| run.comparison);
    // The id is taken from the order, since the records come from a job that ran untrusted code.
    if comparisons.any(|comparison| !comparison.choices.is_empty())
        && let Some(id) = TaskId::from_branch(branch)
        && let Err(error) = mirror(job, &id)
    {
        let notice = format!("the attempts on GitHub are not up to date: {error}");
        job.workspace.events().notice(notice);
    }
}

fn mirror(job: &ActionsJob, id: &TaskId) -> Result<()> {
    let repo = &job.workspace.repo;
    let prefix = attempts::prefix(id);
    let bundle = bundle_path(&job.handoff);
    attempts::forget(repo, id)?;
    if bundle.exists() {
        repo.unbundle_refs(&bundle, &prefix)?;
    }
    repo.mirror_refs(&job.access, &prefix)
}

/// Fetches the attempts that wait for an answer, if `branch` is that of a task which exists.
pub fn fetch(repo: &Repo, access: &Access, branch: &str) -> Result<()> {
    if let Some(id) = TaskId::from_branch(branch)
        && repo.known_tip(branch).is_some()
    {
        let prefix = attempts::prefix(&id);
        repo.fetch(access, &format!("+{prefix}*:{prefix}*"))?;
    }
    Ok(())
}
