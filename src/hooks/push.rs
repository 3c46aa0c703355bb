//! The `pre-push` hook: the whole range that is pushed to a protected branch must pass.

use super::HookDecision;
use crate::audit::{self, Subject, Target};
use crate::error::{Error, Result};
use crate::gate::Verdict;
use crate::git::{self, Oid, Repo};
use crate::record::TaskId;
use crate::workspace::Workspace;
use crate::{land, ledger, report};

/// One branch that a push creates or moves on the remote.
struct PushedBranch<'a> {
    /// The branch's name on the remote.
    name: &'a str,
    /// Its tip there, which is zero if the remote has no such branch yet.
    old: Oid,
    new: Oid,
}

impl<'a> PushedBranch<'a> {
    /// Parses `local-ref local-id remote-ref remote-id`. Returns `None` for a tag or a deletion.
    fn parse(line: &'a str) -> Option<Self> {
        // The local ref is whatever the user typed, spaces included, so the line is read from the right.
        let mut fields = line.rsplitn(4, ' ');
        let old = git::id(fields.next()?)?;
        let name = fields.next()?.strip_prefix("refs/heads/")?;
        let new = git::id(fields.next()?)?;
        (!new.is_zero()).then_some(Self { name, old, new })
    }
}

/// Judges a push. `input` has a line for each ref.
pub fn judge(workspace: &Workspace, input: &str) -> HookDecision {
    let mut decision = HookDecision::default();
    for pushed in input.lines().filter_map(PushedBranch::parse) {
        if let Err(error) = judge_branch(workspace, &pushed, &mut decision) {
            let mut text = format!(
                "git-agent cannot judge the push to {}: {error}",
                pushed.name
            );
            if let Some(hint) = error.hint {
                text += &format!("\n  fix: {hint}");
            }
            decision.block(text);
        }
    }
    decision
}

fn judge_branch(
    workspace: &Workspace,
    pushed: &PushedBranch,
    decision: &mut HookDecision,
) -> Result<()> {
    let repo = &workspace.repo;
    let branch = pushed.name;
    if !audit::is_protected(repo, branch)? {
        // This verdict is only for reviewers to see, so not even its failure stops the push.
        if TaskId::from_branch(branch).is_some()
            && let Ok(verdict) = verdict_for_review(repo, pushed)
        {
            let verdict = report::verdict(&verdict);
            decision.say(format!(
                "{branch} is pushed for review. Its verdict:\n{verdict}"
            ));
        }
        return Ok(());
    }
    let Some(from) = start_of_range(repo, pushed)? else {
        decision.say(format!(
            "git-agent: this is the first push of {branch}, so there is nothing to judge it against"
        ));
        return Ok(());
    };
    let subject = Subject::incoming(repo, pushed.new, Target::at(repo, branch, from)?)?;
    let verdict = land::judge_push(workspace, &subject)?;
    let text = report::verdict(&verdict);
    if !verdict.allowed() {
        decision.block(format!("git-agent stopped the push to {branch}.\n{text}"));
    } else if !verdict.notices().is_empty() {
        decision.say(format!("git-agent, on the push to {branch}:\n{text}"));
    }
    Ok(())
}

fn verdict_for_review(repo: &Repo, pushed: &PushedBranch) -> Result<Verdict> {
    let target = Target::protected(repo, None)?;
    let task = ledger::own_task(repo, pushed.name, pushed.new);
    let subject = Subject::new_at(repo, pushed.name.into(), pushed.new, task, target)?;
    audit::judge(repo, &subject)
}

/// The commit after which the pushed history needs a verdict, unless no remote has any of it.
fn start_of_range(repo: &Repo, pushed: &PushedBranch) -> Result<Option<Oid>> {
    let PushedBranch { name, old, new } = *pushed;
    let upstream = upstream_tip(repo, name);
    if old.is_zero() {
        // A new protected branch must still answer for what it adds to the main one.
        let (main, _) = audit::main_branch(repo)?;
        let known = upstream.or_else(|| upstream_tip(repo, &main));
        return Ok(known.and_then(|known| repo.merge_base(known, new).ok()));
    }
    if repo.commit_named(&old.to_string()).is_none() {
        let problem = format!("the remote {name} is at {old}, which is not here");
        return Err(Error::failure(problem).hint("git pull"));
    }
    // What upstream has accepted needs no second verdict on its way to another remote.
    if let Some(upstream) = upstream
        && let Ok(accepted) = repo.merge_base(upstream, new)
        && repo.reaches(accepted, old)
    {
        return Ok(Some(accepted));
    }
    Ok(Some(old))
}

fn upstream_tip(repo: &Repo, branch: &str) -> Option<Oid> {
    repo.upstream(branch).map(|(_, tip)| tip)
}
