//! Merges a branch that the gate allows.

use super::judge::run_checks;
use crate::audit::{self, Subject};
use crate::error::{Error, Result};
use crate::gate::{self, Verdict};
use crate::git::Oid;
use crate::report::{Merge, MergeResult, commit};
use crate::text;
use crate::verify::Verifier;
use crate::workspace::Workspace;

/// Moves the target only after the tree that it would get has passed the gate.
pub fn merge(workspace: &Workspace, subject: &Subject) -> Result<Merge> {
    let (repo, target) = (&workspace.repo, &subject.target);
    let report = |result, gate| Merge::new(result, subject.word(), target.name.clone(), gate);
    if repo.reaches(target.tip, subject.tip) {
        return Ok(report(MergeResult::AlreadyMerged, Verdict::default()));
    }
    let Some(old) = repo.branch_tip(&target.name) else {
        return Err(Error::input(format!("there is no local branch {} to merge into", target.name))
            .hint("check the protected branch out once, and name the branch to merge"));
    };
    let _lock = subject.task.as_ref().map(|id| workspace.lock(id)).transpose()?;
    let mut verdict = audit::judge(repo, subject)?;
    if !verdict.allowed() {
        return Ok(report(MergeResult::Blocked, verdict));
    }
    if audit::code_changes(repo, subject.fork(repo)?, subject.tip)?.is_empty() {
        return Err(Error::input(format!(
            "{} changes no file, so there is nothing to merge",
            subject.word()
        ))
        .hint(format!("git agent show {}", subject.word())));
    }
    let mut tip = subject.tip;
    if !repo.reaches(subject.tip, target.tip) || repo.config("merge.ff").as_deref() == Some("false") {
        (tip, verdict) = merge_commit(workspace, subject)?;
        if !verdict.allowed() {
            return Ok(report(MergeResult::Blocked, verdict));
        }
    }
    repo.advance(&target.name, Some(old), tip)?;
    if let Some(Err(error)) = subject.branch.as_deref().map(|branch| workspace.remove_own_worktree(branch)) {
        workspace
            .events()
            .notice(format!("{error}, so it stays: {}", error.hint.as_deref().unwrap_or_default()));
    }
    Ok(report(MergeResult::Merged, verdict))
}

/// Makes the merge commit aside, with the user's hooks and signing, and judges that very commit.
fn merge_commit(workspace: &Workspace, subject: &Subject) -> Result<(Oid, Verdict)> {
    let (repo, target) = (&workspace.repo, &subject.target);
    repo.identity()?;
    let mut verifier = Verifier::open(workspace, target, target.tip, target.tip)?;
    // The user's commit hooks may need the project's tools.
    verifier.prepare(target.tip)?;
    let conflicts = verifier.worktree().merge(subject.tip)?;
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
    let merged = verifier.worktree().commit(&commit::merge(&name, subject.task.as_ref(), style))?;
    let mut facts = audit::facts(repo, subject, target.tip, merged)?;
    if facts.recorded().is_err() && facts.needs_checks() {
        workspace.events().info(format!("{} has moved on, so the merged tree is checked", target.name));
        run_checks(workspace, &mut verifier, subject, &mut facts, merged)?;
    }
    Ok((merged, gate::judge(&facts)))
}
