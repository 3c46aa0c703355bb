//! Merges a branch that the gate allows.

use super::judge::run_checks;
use crate::audit::{self, Subject};
use crate::error::{Error, Result};
use crate::gate::{self, Facts, Verdict};
use crate::git::Oid;
use crate::lock::Lock;
use crate::record::Code;
use crate::report::{Merge, MergeResult, commit};
use crate::text;
use crate::workdir::Workdir;
use crate::workspace::Workspace;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum History {
    Kept,
    Squashed,
}

/// Moves the target only after the tree that it would get has passed the gate.
pub fn merge(workspace: &Workspace, subject: &Subject, history: History) -> Result<Merge> {
    let (repo, name) = (&workspace.repo, &subject.require_target()?.name);
    let report = |result, gate| Merge::new(result, subject.word(), name.clone(), gate);
    if repo.reaches(subject.target.tip, subject.tip) {
        return Ok(report(MergeResult::AlreadyMerged, Verdict::default()));
    }
    // Merges take turns, and each is judged against what the one before has left.
    let _turn = Lock::wait_for(&repo.local_folder().join("merge.lock"))?;
    let Some(old) = repo.branch_tip(name) else {
        return Err(
            Error::input(format!("there is no local branch {name} to merge into"))
                .hint("check the target out once, and name the branch to merge"),
        );
    };
    let mut subject = subject.clone();
    if !repo.reaches(subject.target.tip, old) {
        subject.target = subject
            .target
            .moved_to(repo, old)?
            .caught_up(repo, subject.tip)?;
    }
    let (subject, target) = (&subject, &subject.target);
    let _lock = subject
        .task
        .as_ref()
        .map(|id| workspace.lock(id))
        .transpose()?;
    let mut facts = audit::branch_facts(repo, subject)?;
    let is_empty = audit::code_changes(repo, subject.fork(repo)?, subject.tip)?.is_empty();
    if repo.reaches(target.tip, subject.tip)
        || !is_empty
            && facts.files.is_empty()
            && facts.tasks.is_empty()
            && facts.founding.is_empty()
    {
        return Ok(report(MergeResult::AlreadyMerged, Verdict::default()));
    }
    let mut verdict = gate::judge(&facts);
    let is_stale = |verdict: &Verdict| {
        matches!(&verdict.blockers[..], [only] if only.code == Code::StaleEvidence)
            && facts.every_turn_has_ended()
    };
    let is_stale = is_stale(&verdict);
    if !verdict.allowed() && !is_stale {
        return Ok(report(MergeResult::Blocked, verdict));
    }
    if is_empty {
        return Err(Error::input(format!(
            "{} changes no file, so there is nothing to merge",
            subject.word()
        ))
        .hint(format!("git agent show {}", subject.word())));
    }
    let needs_commit = history == History::Squashed
        || !repo.reaches(subject.tip, target.tip)
        || repo.config("merge.ff").as_deref() == Some("false");
    let mut tip = subject.tip;
    if needs_commit || is_stale {
        let mut workdir = Workdir::open(workspace, target, target.tip, target.tip)?;
        if needs_commit {
            tip = commit_aside(workspace, &mut workdir, subject, &facts, history)?;
            facts = audit::facts(repo, subject, target.tip, tip)?;
        }
        if facts.recorded().is_err() && facts.needs_checks() {
            workspace
                .events()
                .info("No evidence is about the merged tree, so it is checked");
            run_checks(workspace, &mut workdir, subject, &mut facts, tip, is_stale)?;
        }
        verdict = gate::judge(&facts);
        if !verdict.allowed() {
            return Ok(report(MergeResult::Blocked, verdict));
        }
    }
    repo.advance(name, Some(old), tip)?;
    if let Some(Err(error)) = subject
        .branch
        .as_deref()
        .map(|branch| workspace.remove_own_worktree(branch))
    {
        workspace.events().notice(format!(
            "{error}, so it stays: {}",
            error.hint.as_deref().unwrap_or_default()
        ));
    }
    Ok(report(MergeResult::Merged, verdict))
}

/// Makes the merge commit in the verifier's worktree, with the user's hooks and signing.
fn commit_aside(
    workspace: &Workspace,
    workdir: &mut Workdir,
    subject: &Subject,
    facts: &Facts,
    history: History,
) -> Result<Oid> {
    let (repo, target) = (&workspace.repo, &subject.target);
    let identity = repo.identity()?;
    // The user's commit hooks may need the project's tools.
    workdir.prepare(target.tip)?;
    let conflicts = workdir
        .worktree()
        .merge(subject.tip, history == History::Squashed)?;
    if !conflicts.is_empty() {
        let message = format!(
            "{} conflicts with {} in {}; nothing was changed",
            subject.word(),
            target.name,
            text::some_of(&conflicts)
        );
        let hint = format!(
            "merge {} into the branch, resolve the conflict, then git agent verify {}",
            target.name,
            subject.word()
        );
        return Err(Error::failure(message).hint(hint));
    }
    let style = workspace.style(target)?;
    let name = subject.branch.clone().unwrap_or_else(|| subject.word());
    let message = match history {
        History::Kept => commit::merge(&name, subject.task.as_ref(), style),
        History::Squashed => {
            let mut commits = audit::code_commits(repo, subject.tip, target.tip)?;
            commits.reverse();
            let tasks: Vec<_> = facts.tasks.iter().map(|task| &task.intent.id).collect();
            commit::squash(&name, &commits, &tasks, &identity, style)
        }
    };
    workdir.worktree().commit(&message, None)
}
