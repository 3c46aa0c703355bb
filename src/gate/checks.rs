//! What a tier needs from the checks. A task's stop reason and the gate both decide by this.

use crate::config::{Severity, TestRules};
use crate::lang;
use crate::record::{
    Check, CheckKind, CheckResult, CriterionResult, Evidence, LineFinding, Outcome, Reach,
    Standing, Tier, Weakening,
};

/// The project's checks that `tier` needs, then the criteria's, each command once.
pub fn needed(
    project: &[Check],
    tier: Tier,
    criteria: impl IntoIterator<Item = Check>,
) -> Vec<Check> {
    let mut needed: Vec<_> = project
        .iter()
        .filter(|check| check.name.is_needed_at(tier))
        .cloned()
        .collect();
    for check in criteria {
        if !needed.iter().any(|other| other.command == check.command) {
            needed.push(check);
        }
    }
    needed
}

/// What running the checks showed.
#[derive(Clone, Copy)]
pub struct Results<'a> {
    pub checks: &'a [CheckResult],
    pub reach: &'a Reach,
    pub findings: &'a [LineFinding],
    /// The standing of the task's criteria, which only evidence has.
    pub criteria: &'a [CriterionResult],
}

impl<'a> From<&'a Evidence> for Results<'a> {
    fn from(evidence: &'a Evidence) -> Self {
        Self {
            checks: &evidence.verifier_result,
            reach: &evidence.unreached,
            findings: &evidence.findings,
            criteria: &evidence.proof.criteria,
        }
    }
}

/// What checks showed that were run for one verdict, in place of evidence.
#[derive(Clone, Default)]
pub struct FreshResults {
    pub checks: Vec<CheckResult>,
    pub reach: Reach,
    pub findings: Vec<LineFinding>,
}

impl<'a> From<&'a FreshResults> for Results<'a> {
    fn from(fresh: &'a FreshResults) -> Self {
        Self {
            checks: &fresh.checks,
            reach: &fresh.reach,
            findings: &fresh.findings,
            criteria: &[],
        }
    }
}

/// One way in which results fall short of what a tier needs.
pub enum Shortfall<'a> {
    /// A check ran and failed.
    Failed(&'a CheckResult),
    /// A check that is required could not run.
    Unavailable(&'a CheckResult),
    /// A test passes only because the change weakened it.
    Weakened(&'a Weakening),
    /// The tier needs a test, and none ran.
    NoTest,
    /// No test reaches these source files.
    Unreached(Vec<String>),
    /// Changed code never ran, and this obstacle of the sandbox's may have had its tests skipped.
    Hindered(&'a str),
    /// The tests would not notice wrong code here, and the policy asks that they do.
    LacksProof(&'a LineFinding),
    /// Nothing shows the criterion with this number, from 1, and the policy asks that something does.
    Unproven(usize, &'a CriterionResult),
}

/// The weakened tests in `results`, each once, although two checks may run the same test.
pub fn weakenings(results: &[CheckResult]) -> Vec<&Weakening> {
    let mut all = Vec::new();
    for weakening in results.iter().flat_map(|result| &result.by_test.weakened) {
        if !all.contains(&weakening) {
            all.push(weakening);
        }
    }
    all
}

/// All the ways in which `results` fall short of what `tier` needs, the weightiest first.
pub fn shortfalls(tier: Tier, rules: TestRules, results: Results) -> Vec<Shortfall> {
    let mut all = Vec::new();
    let mut causes = Vec::new();
    for result in results.checks {
        // Checks that never ran for one cause are one failure.
        if result.has_failed()
            && !result
                .cause
                .as_ref()
                .is_some_and(|cause| causes.contains(&cause))
        {
            causes.extend(&result.cause);
            all.push(Shortfall::Failed(result));
        }
    }
    for result in results.checks {
        // A check that passed before and cannot run now has failed, and is already listed.
        if result.after == Outcome::Unavailable && !result.has_failed() && !result.is_excused() {
            all.push(Shortfall::Unavailable(result));
        }
    }
    for weakening in weakenings(results.checks) {
        all.push(Shortfall::Weakened(weakening));
    }
    if tier >= Tier::L2 && !results.checks.iter().any(is_attempt_to_test) {
        all.push(Shortfall::NoTest);
    }
    let reach = results.reach;
    all.extend(
        reach
            .hindered_by
            .iter()
            .map(|obstacle| Shortfall::Hindered(obstacle)),
    );
    let unreached = match rules.untested {
        Severity::Allow => reach.missed(),
        Severity::Block => reach
            .files
            .iter()
            .filter(|path| lang::is_program(path))
            .cloned()
            .collect(),
    };
    if !unreached.is_empty() {
        all.push(Shortfall::Unreached(unreached));
    }
    // Of a change that is stopped by its checks, it is no news that it proves nothing.
    let is_stopped = results.checks.iter().any(CheckResult::stops_the_change);
    if rules.unproven == Severity::Block && tier >= Tier::L2 && !is_stopped {
        let findings = results.findings.iter();
        all.extend(
            findings
                .filter(|it| it.kind.is_lack_of_proof())
                .map(Shortfall::LacksProof),
        );
        for (number, criterion) in (1..).zip(results.criteria) {
            if criterion.standing == Standing::Unproven {
                all.push(Shortfall::Unproven(number, criterion));
            }
        }
    }
    all
}

/// Whether this check tested the change, or has a shortfall of its own that says why it did not.
fn is_attempt_to_test(result: &CheckResult) -> bool {
    let kind = result.check.name;
    result.is_passing_test()
        || (kind.runs_tests() && result.after != Outcome::NoTests)
        || (kind == CheckKind::Criterion && result.has_failed())
}
