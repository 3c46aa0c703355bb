//! `gate` and `merge`: verdicts that may need checks to be run on the spot.

use super::Workspace;
use super::bench::Verifier;
use crate::audit::{self, Subject};
use crate::error::{Error, Result};
use crate::gate::{self, Facts, Verdict};
use crate::git::Oid;
use crate::ledger::Local;
use crate::record::{Code, Outcome, Reach, Tier};
use crate::report::commit;
use crate::report::{Merge, MergeResult};
use crate::text;

/// With `run`, nothing that anyone could have written is believed: the checks are run here, and
/// an approval needs a signature.
pub fn gate(workspace: &Workspace, subject: &Subject, run: bool) -> Result<Verdict> {
    let facts =
        if run { checked_facts(workspace, subject) } else { audit::branch_facts(&workspace.repo, subject) };
    Ok(gate::judge(&facts?))
}

/// The facts that `gate --run` judges.
pub fn checked_facts(workspace: &Workspace, subject: &Subject) -> Result<Facts> {
    let fork = subject.fork(&workspace.repo)?;
    let mut facts =
        Facts { trusts_claims: false, ..audit::facts(&workspace.repo, subject, fork, subject.tip)? };
    check_here(workspace, subject, &mut facts, fork)?;
    Ok(facts)
}

/// Judges all that a push would do to the target. Checks run where no evidence counts, unless
/// something else blocks the push anyway.
pub fn judge_push(workspace: &Workspace, subject: &Subject) -> Result<Verdict> {
    let from = subject.target.tip;
    let mut facts = audit::facts(&workspace.repo, subject, from, subject.tip)?;
    let mut verdict = gate::judge(&facts);
    if facts.recorded().is_ok() || !facts.needs_checks() || !facts.damaged.is_empty() {
        return Ok(verdict);
    }
    verdict.blockers.retain(|blocker| ![Code::NoEvidence, Code::StaleEvidence].contains(&blocker.code));
    if verdict.allowed() {
        check_here(workspace, subject, &mut facts, from)?;
        verdict = gate::judge(&facts);
    }
    Ok(verdict)
}

fn check_here(workspace: &Workspace, subject: &Subject, facts: &mut Facts, base: Oid) -> Result<()> {
    if facts.has_checks_to_run() {
        let mut bench = Verifier::open(workspace, &subject.target, subject.tip, base)?;
        run_checks(workspace, &mut bench, subject, facts, subject.tip)?;
    }
    Ok(())
}

fn run_checks(
    workspace: &Workspace,
    bench: &mut Verifier,
    subject: &Subject,
    facts: &mut Facts,
    tree: Oid,
) -> Result<()> {
    let mut intent = facts.own(subject.task.as_ref()).cloned();
    if let Some(intent) = &mut intent {
        let options = Local::of(&workspace.repo, &intent.id).options()?;
        workspace.restore_checks(intent, &options);
    }
    let needed = facts.needed(intent.as_ref());
    let results = bench.confirm(tree, &needed)?;
    let mut reach = Reach::default();
    // Only where no record is believed: a merge or a push has either evidence, or a person's own commits.
    if !facts.trusts_claims {
        let changes: Vec<_> = facts.files_from(Tier::L2).map(|file| (&file.change).into()).collect();
        reach = bench.reach(tree, &changes, &results, 0)?;
        if !reach.files.is_empty() && super::reach::is_proven(&changes, &bench.compare(tree, &needed)?) {
            reach = Reach::default();
        }
    }
    for result in results.iter().filter(|result| result.after != Outcome::Passed) {
        workspace.events().info(&result.output);
    }
    facts.fresh = Some((results, reach));
    Ok(())
}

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
    let mut bench = Verifier::open(workspace, target, target.tip, target.tip)?;
    // The user's commit hooks may need the project's tools.
    bench.prepare(target.tip)?;
    let conflicts = bench.worktree.merge(subject.tip)?;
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
    let merged = bench.worktree.commit(&commit::merge(&name, subject.task.as_ref(), style))?;
    let mut facts = audit::facts(repo, subject, target.tip, merged)?;
    if facts.recorded().is_err() && facts.needs_checks() {
        workspace.events().info(format!("{} has moved on, so the merged tree is checked", target.name));
        run_checks(workspace, &mut bench, subject, &mut facts, merged)?;
    }
    Ok((merged, gate::judge(&facts)))
}
