//! Verdicts that may need checks to be run on the spot.

use crate::audit::{self, Subject};
use crate::config::{Severity, TestRules};
use crate::error::Result;
use crate::gate::checks::FreshResults;
use crate::gate::{self, Facts, Mode, Verdict};
use crate::git::Oid;
use crate::ledger::Local;
use crate::verify::{self, Depth, Order, Request};
use crate::workdir::Workdir;
use crate::workspace::Workspace;

/// The verdict of `gate`, or with a `run` that of `gate --run`.
pub fn gate(workspace: &Workspace, subject: &Subject, run: Option<Scope>) -> Result<Verdict> {
    subject.require_target()?;
    let Some(scope) = run else {
        return audit::judge(&workspace.repo, subject);
    };
    subject.require_trusted_target()?;
    let facts = checked_facts(workspace, subject, scope)?;
    Ok(gate::judge(&facts, Mode::Rerun))
}

/// The facts of all that git's own merge of a branch would bring, with the results of running its
/// checks here.
pub fn checked_facts(workspace: &Workspace, subject: &Subject, scope: Scope) -> Result<Facts> {
    let base = subject.merge_base(&workspace.repo)?;
    let mut facts = audit::facts_for_host(&workspace.repo, subject)?;
    check_here(workspace, subject, &mut facts, base, scope)?;
    Ok(facts)
}

/// Judges all that a push would do to the target. Checks run where no evidence counts, unless
/// something else blocks the push anyway.
pub fn judge_push(workspace: &Workspace, subject: &Subject) -> Result<Verdict> {
    let from = subject.target.tip;
    let mut facts = audit::facts(&workspace.repo, subject, from, subject.tip)?;
    if facts.needs_checks() && facts.recorded().is_err() {
        let verdict = gate::judge(&facts, Mode::BeforeChecks);
        if !verdict.allowed() {
            return Ok(verdict);
        }
        // A task brings evidence, so these are a person's own commits, and passing is enough.
        check_here(workspace, subject, &mut facts, from, Scope::Checks)?;
    }
    Ok(gate::judge(&facts, Mode::Recorded))
}

/// How much is found out when checks run on the spot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Whether the checks pass.
    Checks,
    /// Also whether the tests reach the changed source.
    ChecksAndReach,
    /// The same, and no result of an earlier command is believed.
    Rerun,
    /// Like `Rerun`, and with all the findings that a reader of the diff would want.
    RerunWithProof,
    /// All that evidence would say of the code.
    Proof,
    /// The same, as quickly as a waiting agent needs it.
    AgentTurn,
}

impl Scope {
    fn depth(self, rules: TestRules) -> Depth {
        match self {
            Self::Checks => Depth::Tests,
            // Mutants take time, and cannot alter this verdict unless the policy says so.
            Self::ChecksAndReach | Self::Rerun if rules.unproven == Severity::Allow => Depth::Reach,
            _ => Depth::Proof,
        }
    }
}

/// Runs the checks that the change from `base` needs, if any, and puts the results in `facts`.
pub(super) fn check_here(
    workspace: &Workspace,
    subject: &Subject,
    facts: &mut Facts,
    base: Oid,
    scope: Scope,
) -> Result<()> {
    if !facts.has_checks_to_run() {
        return Ok(());
    }
    let mut workdir = Workdir::open(workspace, &subject.target, subject.tip, base)?;
    run_checks(workspace, &mut workdir, subject, facts, subject.tip, scope)
}

/// Runs the checks on `tree`, and puts the results in `facts`.
pub(super) fn run_checks(
    workspace: &Workspace,
    workdir: &mut Workdir,
    subject: &Subject,
    facts: &mut Facts,
    tree: Oid,
    scope: Scope,
) -> Result<()> {
    let mut intent = facts.own(subject.task.as_ref()).cloned();
    // The record has each command scrubbed, and only the typed one may run.
    if let Some(intent) = &mut intent {
        let options = Local::of(&workspace.repo, &intent.id).options()?;
        workspace.restore_checks(intent, &options);
    }
    let checks = facts.needed(intent.as_ref());
    let mut request = Request {
        intent: intent.as_ref(),
        rules: facts.test_rules,
        sources: facts.logic_changes().map(Into::into).collect(),
        ..Request::new(workdir, tree, &checks, scope.depth(facts.test_rules))
    };
    match scope {
        Scope::Rerun | Scope::RerunWithProof => workdir.ignore_stored_results(),
        Scope::AgentTurn => request.order = Order::AffectedIfSlow,
        Scope::Checks | Scope::ChecksAndReach | Scope::Proof => {}
    }
    let findings = verify::verify(workdir, &request)?;
    for result in &findings.results {
        if !result.output.is_empty() {
            workspace.events().info(&result.output);
        }
    }
    facts.fresh = Some(FreshResults {
        checks: findings.results,
        reach: findings.reach,
        findings: findings.lines,
    });
    Ok(())
}
