//! Reads what is known about tasks.

use super::Workspace;
use super::turn::own_base;
use crate::audit::{self, Subject};
use crate::error::Result;
use crate::git::Repo;
use crate::ledger::{self, Local, Place};
use crate::report::{Listed, Summary};

fn listed(
    repo: &Repo,
    place: Place,
) -> Result<(Listed, crate::record::Intent, Option<crate::record::Evidence>)> {
    let (intent, evidence) = ledger::load(repo, place.tip, &place.id)?;
    let listed = Listed::new(&intent, evidence.as_ref(), place.branch, Local::of(repo, &place.id).is_held());
    Ok((listed, intent, evidence))
}

pub fn summary(workspace: &Workspace, subject: &Subject) -> Result<Summary> {
    let repo = &workspace.repo;
    let branch = subject.branch.clone().unwrap_or_else(|| subject.tip.to_string());
    let (mut listed, intent, evidence) =
        listed(repo, Place { id: subject.require_task()?.clone(), branch, tip: subject.tip })?;
    let merged = subject.is_merged(repo)?;
    let gate = audit::judge(repo, subject)?;
    let mut changes = Vec::new();
    if !merged {
        changes = audit::code_changes(repo, own_base(repo, subject, &intent)?, subject.tip)?;
        listed.changed_files = changes.iter().map(|change| change.path.clone()).collect();
        listed.tier = if changes.is_empty() { listed.tier } else { gate.tier };
    }
    Ok(Summary {
        worktree: repo.checkout_of(&listed.branch)?.filter(|folder| workspace.is_own_worktree(folder)),
        diffstat: repo.diffstat(&changes)?,
        word: subject.word(),
        lands_by_push: subject.lands_by_push(),
        target: subject.target.name.clone(),
        listed,
        merged,
        gate,
        intent,
        evidence,
        error: None,
    })
}

/// Oldest first. A record that cannot be read is named and skipped.
pub fn list(workspace: &Workspace) -> Result<Vec<Listed>> {
    let repo = &workspace.repo;
    let mut all = Vec::new();
    for place in ledger::places(repo, &audit::main_branch(repo)?.0)? {
        match listed(repo, place) {
            Ok((listed, ..)) => all.push(listed),
            Err(error) => workspace.events().notice(format!("skipped: {error}")),
        }
    }
    all.sort_by_key(|listed| listed.created_at);
    Ok(all)
}

impl Workspace {
    /// Whether git-agent made this worktree, for `--manual`.
    pub(super) fn is_own_worktree(&self, folder: &std::path::Path) -> bool {
        self.repo
            .worktrees_folder(&self.machine.cache)
            .canonicalize()
            .is_ok_and(|own| folder.starts_with(own))
    }
}
