//! What a tier needs from the checks. A task's stop reason and the gate both decide by this.

use crate::record::{Check, CheckResult, Outcome, Tier};

/// The project's checks that `tier` needs, then the criteria's, each command once.
pub fn needed(project: &[Check], tier: Tier, criteria: impl IntoIterator<Item = Check>) -> Vec<Check> {
    let mut needed: Vec<_> = project.iter().filter(|check| check.name.is_needed_at(tier)).cloned().collect();
    for check in criteria {
        if !needed.iter().any(|other| other.command == check.command) {
            needed.push(check);
        }
    }
    needed
}

pub enum Shortfall<'a> {
    Failed(&'a CheckResult),
    Unavailable(&'a CheckResult),
    NoTest,
}

pub fn shortfalls(tier: Tier, results: &[CheckResult]) -> Vec<Shortfall<'_>> {
    let failed = results.iter().filter(|result| result.has_failed()).map(Shortfall::Failed);
    let unavailable =
        results.iter().filter(|result| result.after == Outcome::Unavailable && !result.has_failed());
    let mut all: Vec<_> = failed.chain(unavailable.map(Shortfall::Unavailable)).collect();
    let tried = |result: &CheckResult| result.check.name.runs_tests() && result.after != Outcome::NoTests;
    let tested = results.iter().any(|result| result.is_passing_test() || tried(result));
    let criterion_failed =
        results.iter().any(|r| r.has_failed() && r.check.name == crate::record::CheckKind::Criterion);
    if tier >= Tier::L2 && !tested && !criterion_failed {
        all.push(Shortfall::NoTest);
    }
    all
}
