//! Verdicts on a checkout as it is. Nothing is written but loose objects.

use super::judge::{Scope, check_here};
use crate::audit::{self, Subject};
use crate::error::Result;
use crate::gate::{self, Excerpt, Facts, Mode, Verdict};
use crate::git::Oid;
use crate::runner;
use crate::workspace::Workspace;

/// What `gate --run` would say of `subject`, were the uncommitted work committed.
pub fn check(workspace: &Workspace, subject: &Subject) -> Result<Verdict> {
    let tree = workspace.repo.snapshot()?.unwrap_or(subject.tip);
    let facts = checked_facts(workspace, subject, tree, Scope::Proof)?;
    let mode = Mode::Checkout {
        has_uncommitted_work: tree != subject.tip,
    };
    Ok(gate::judge(&facts, mode))
}

/// The checks' verdict on the step from the commit `start` to `tree`, which is one writer's work,
/// with the reviews that the whole branch needs.
pub fn check_since(workspace: &Workspace, start: Oid, tree: Oid) -> Result<Verdict> {
    let repo = &workspace.repo;
    let mut branch = Subject::find_local(repo, None, None)?;
    // A writer that commits on the protected branch does not thereby set its own rules.
    if branch.target.tip == branch.tip {
        let before_its_commits = repo.merge_base(start, branch.tip)?;
        branch.target = branch.target.moved_to(repo, before_its_commits)?;
    }
    let mut turn = Subject {
        branch: None,
        tip: start,
        task: None,
        target: branch.target.clone(),
    };
    turn.target.tip = start;
    let turn_facts = checked_facts(workspace, &turn, tree, Scope::AgentTurn)?;
    let branch_facts = audit::facts(repo, &branch, branch.fork(repo)?, tree)?;
    let mode = Mode::AgentTurn {
        branch: &branch_facts,
    };
    Ok(gate::judge(&turn_facts, mode))
}

/// The facts of `subject` as if its tip had `tree`, with the checks' results and excerpts.
fn checked_facts(
    workspace: &Workspace,
    subject: &Subject,
    tree: Oid,
    scope: Scope,
) -> Result<Facts> {
    let repo = &workspace.repo;
    let fork = subject.fork(repo)?;
    let mut facts = audit::facts(repo, subject, fork, tree)?;
    // A workdir is checked out from a commit, so the tree gets one that no branch points to.
    let committed = Subject {
        tip: repo.loose_commit(tree, subject.tip)?,
        ..subject.clone()
    };
    check_here(workspace, &committed, &mut facts, fork, scope)?;
    for result in facts.fresh.iter().flat_map(|fresh| &fresh.checks) {
        if result.has_failed() && !result.output.is_empty() {
            let excerpt = Excerpt {
                places: runner::places(&result.output),
                lines: runner::useful_lines(&result.output),
            };
            facts.excerpts.insert(result.check.command.clone(), excerpt);
        }
    }
    Ok(facts)
}
