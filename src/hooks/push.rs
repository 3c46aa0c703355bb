//! The `pre-push` hook: the whole range pushed to a protected branch must pass.

use super::Ruling;
use crate::audit::{self, Subject, Target};
use crate::error::{Error, Result};
use crate::git::{self, Oid};
use crate::record::TaskId;
use crate::report;
use crate::workspace::Workspace;
use crate::{land, ledger};

/// `input` has a line `local-ref local-id remote-ref remote-id` for each ref. The local ref is
/// whatever the user typed, spaces included, so lines are split from the right.
pub fn judge(workspace: &Workspace, input: &str) -> Ruling {
    let mut ruling = Ruling::default();
    for line in input.lines() {
        let [old, name, new, _] = line.rsplitn(4, ' ').collect::<Vec<_>>()[..] else {
            continue;
        };
        let (Some(branch), Some(old), Some(new)) =
            (name.strip_prefix("refs/heads/"), git::id(old), git::id(new))
        else {
            continue;
        };
        if !new.is_zero()
            && let Err(error) = judge_ref(workspace, branch, old, new, &mut ruling)
        {
            let hint = error
                .hint
                .map(|hint| format!("\n  fix: {hint}"))
                .unwrap_or_default();
            ruling.lines.push(format!(
                "git-agent cannot judge the push to {branch}: {}{hint}",
                error.message
            ));
            ruling.blocks = true;
        }
    }
    ruling
}

fn judge_ref(
    workspace: &Workspace,
    branch: &str,
    old: Oid,
    new: Oid,
    ruling: &mut Ruling,
) -> Result<()> {
    let repo = &workspace.repo;
    if !audit::is_protected(repo, branch)? {
        // For reviewers to see. Nothing here may stop the push.
        let subject = |target| {
            Subject::new_at(
                repo,
                branch.into(),
                new,
                ledger::own_task(repo, branch, new),
                target,
            )
        };
        if TaskId::from_branch(branch).is_some()
            && let Ok(verdict) = Target::protected(repo, None)
                .and_then(|target| audit::judge(repo, &subject(target)?))
        {
            ruling.lines.push(format!(
                "{branch} is pushed for review. Its verdict:\n{}",
                report::verdict(&verdict)
            ));
        }
        return Ok(());
    }
    let upstream = repo.upstream(branch).map(|(_, tip)| tip);
    let from = if old.is_zero() {
        // A new protected branch must still answer for what it adds to the main one.
        let main = repo
            .upstream(&audit::main_branch(repo)?.0)
            .map(|(_, tip)| tip);
        upstream
            .or(main)
            .and_then(|known| repo.merge_base(known, new).ok())
    } else if repo.commit_named(&old.to_string()).is_none() {
        return Err(Error::failure(format!(
            "the remote {branch} is at {old}, which is not here"
        ))
        .hint("git pull"));
    } else {
        // What upstream has accepted needs no second verdict on its way to another remote.
        let accepted = upstream.and_then(|upstream| repo.merge_base(upstream, new).ok());
        accepted
            .filter(|&accepted| repo.reaches(accepted, old))
            .or(Some(old))
    };
    let Some(from) = from else {
        ruling.lines.push(format!(
            "git-agent: this is the first push of {branch}, so there is nothing to judge it against"
        ));
        return Ok(());
    };
    let subject = Subject::incoming(repo, new, Target::at(repo, branch, from)?)?;
    let verdict = land::judge_push(workspace, &subject)?;
    if !verdict.allowed() {
        ruling.lines.push(format!(
            "git-agent stopped the push to {branch}.\n{}",
            report::verdict(&verdict)
        ));
        ruling.blocks = true;
    } else if !verdict.notices().is_empty() {
        ruling.lines.push(format!(
            "git-agent, on the push to {branch}:\n{}",
            report::verdict(&verdict)
        ));
    }
    Ok(())
}
