//! Verdicts that may need checks to be run on the spot.

use crate::audit::{self, Subject};
use crate::error::Result;
use crate::gate::{self, Facts, Verdict};
use crate::git::Oid;
use crate::ledger::Local;
use crate::record::Code;
use crate::verify::{self, Depth, Request};
use crate::workdir::Workdir;
use crate::workspace::Workspace;

/// With `run`, nothing that anyone could have written is believed: the checks are run here, and
/// an approval needs a signature.
pub fn gate(workspace: &Workspace, subject: &Subject, run: bool) -> Result<Verdict> {
    subject.require_target()?;
    let facts = if run {
        subject.require_trusted_target()?;
        checked_facts(workspace, subject)
    } else {
        audit::branch_facts(&workspace.repo, subject)
    };
    Ok(gate::judge(&facts?))
}

/// The facts that `gate --run` judges.
pub fn checked_facts(workspace: &Workspace, subject: &Subject) -> Result<Facts> {
    let fork = subject.fork(&workspace.repo)?;
    let mut facts = Facts {
        trusts_claims: false,
        ..audit::facts(&workspace.repo, subject, fork, subject.tip)?
    };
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
    verdict
        .blockers
        .retain(|blocker| ![Code::NoEvidence, Code::StaleEvidence].contains(&blocker.code));
    if verdict.allowed() {
        check_here(workspace, subject, &mut facts, from)?;
        verdict = gate::judge(&facts);
    }
    Ok(verdict)
}

pub(super) fn check_here(
    workspace: &Workspace,
    subject: &Subject,
    facts: &mut Facts,
    base: Oid,
) -> Result<()> {
    if facts.has_checks_to_run() {
        let mut workdir = Workdir::open(workspace, &subject.target, subject.tip, base)?;
        // A push has either evidence, or a person's own commits.
        let asks_reach = !facts.trusts_claims;
        run_checks(
            workspace,
            &mut workdir,
            subject,
            facts,
            subject.tip,
            asks_reach,
        )?;
    }
    Ok(())
}

pub(super) fn run_checks(
    workspace: &Workspace,
    workdir: &mut Workdir,
    subject: &Subject,
    facts: &mut Facts,
    tree: Oid,
    asks_reach: bool,
) -> Result<()> {
    let mut intent = facts.own(subject.task.as_ref()).cloned();
    if let Some(intent) = &mut intent {
        let options = Local::of(&workspace.repo, &intent.id).options()?;
        workspace.restore_checks(intent, &options);
    }
    let checks = facts.needed(intent.as_ref());
    let mut request = Request {
        intent: intent.as_ref(),
        old_failures: facts.old_failures,
        ..Request::new(workdir, tree, &checks, Depth::Tests)
    };
    if asks_reach {
        request.depth = Depth::Files;
        request.sources = facts.logic_changes().map(Into::into).collect();
    }
    let findings = verify::verify(workdir, &request)?;
    for result in findings
        .results
        .iter()
        .filter(|result| !result.output.is_empty())
    {
        workspace.events().info(&result.output);
    }
    facts.fresh = Some((findings.results, findings.reach));
    Ok(())
}
