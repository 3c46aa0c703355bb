//! Verdicts on a checkout as it is. Nothing is written but loose objects.

use super::judge::check_here;
use crate::audit::{self, Subject};
use crate::error::Result;
use crate::gate::{self, Facts, Verdict};
use crate::git::{Oid, Repo};
use crate::record::Code;
use crate::runner;
use crate::workspace::Workspace;

/// What `gate --run` would say of `subject`, were the uncommitted work committed.
pub fn check(workspace: &Workspace, subject: &Subject) -> Result<Verdict> {
    let repo = &workspace.repo;
    let tree = repo.snapshot()?.unwrap_or(subject.tip);
    let mut verdict = run(workspace, subject, tree)?;
    let needs_a_commit = verdict
        .blockers
        .iter()
        .any(|blocker| blocker.fix.contains(" HEAD"));
    if needs_a_commit && tree != subject.tip {
        verdict
            .notices
            .push("evidence and approvals are for commits, so commit on a branch first".into());
    }
    Ok(verdict)
}

/// The checks' verdict on the step from the commit `start` to `tree`, which is one writer's work,
/// with the reviews that the whole branch needs.
pub fn check_since(workspace: &Workspace, start: Oid, tree: Oid) -> Result<Verdict> {
    let repo = &workspace.repo;
    let mut branch = Subject::find(repo, None, None)?;
    // A writer that commits on the protected branch does not thereby set its own rules.
    if branch.target.tip == branch.tip {
        branch.target = branch
            .target
            .moved_to(repo, repo.merge_base(start, branch.tip)?)?;
    }
    let mut target = branch.target.clone();
    target.tip = start;
    let mut verdict = run(
        workspace,
        &Subject {
            branch: None,
            tip: start,
            task: None,
            target,
        },
        tree,
    )?;
    let is_about_checks =
        |code| [Code::CheckFailed, Code::TestsWeakened, Code::NoChecks].contains(&code);
    verdict
        .blockers
        .retain(|blocker| is_about_checks(blocker.code));
    let reviews = gate::judge(&facts(repo, &branch, tree)?)
        .blockers
        .into_iter();
    verdict.blockers.extend(
        reviews.filter(|blocker| [Code::ReviewRequired, Code::Rejected].contains(&blocker.code)),
    );
    Ok(verdict)
}

fn facts(repo: &Repo, subject: &Subject, tree: Oid) -> Result<Facts> {
    let facts = audit::facts(repo, subject, subject.fork(repo)?, tree)?;
    Ok(Facts {
        subject: "HEAD".into(),
        has_branch: true,
        is_checkout: true,
        trusts_claims: false,
        ..facts
    })
}

fn run(workspace: &Workspace, subject: &Subject, tree: Oid) -> Result<Verdict> {
    let repo = &workspace.repo;
    let mut facts = facts(repo, subject, tree)?;
    let commit = repo.loose_commit(tree, subject.tip)?;
    check_here(
        workspace,
        &Subject {
            tip: commit,
            ..subject.clone()
        },
        &mut facts,
        subject.fork(repo)?,
    )?;
    let mut verdict = gate::judge(&facts);
    for blocker in verdict
        .blockers
        .iter_mut()
        .filter(|blocker| !blocker.output.is_empty())
    {
        let places = runner::places(&blocker.output);
        if !places.is_empty() {
            blocker.message += &format!(" ({})", places.join(", "));
        }
        blocker.output = runner::useful_lines(&blocker.output);
    }
    Ok(verdict)
}
