//! What a tier needs from the checks. A task's stop reason and the gate both decide by this.

use crate::record::{Check, CheckResult, Outcome, Tier, Weakening};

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
    /// Source files that the tests do not reach.
    pub unreached: &'a [String],
}

pub enum Shortfall<'a> {
    Failed(&'a CheckResult),
    Unavailable(&'a CheckResult),
    Weakened(&'a Weakening),
    NoTest,
    Unreached(&'a [String]),
}

/// Each once, although two checks may run the same test.
pub fn weakenings(results: &[CheckResult]) -> Vec<&Weakening> {
    let mut all = Vec::new();
    for weakening in results.iter().flat_map(|result| &result.by_test.weakened) {
        all.extend((!all.contains(&weakening)).then_some(weakening));
    }
    all
}

pub fn shortfalls(
    tier: Tier,
    Results {
        checks: results,
        unreached,
    }: Results,
) -> Vec<Shortfall> {
    let failed = results
        .iter()
        .filter(|result| result.has_failed())
        .map(Shortfall::Failed);
    let unavailable = results.iter().filter(|result| {
        result.after == Outcome::Unavailable && !result.has_failed() && !result.is_excused()
    });
    let mut all: Vec<_> = failed
        .chain(unavailable.map(Shortfall::Unavailable))
        .collect();
    all.extend(weakenings(results).into_iter().map(Shortfall::Weakened));
    let tried =
        |result: &CheckResult| result.check.name.runs_tests() && result.after != Outcome::NoTests;
    let tested = results
        .iter()
        .any(|result| result.is_passing_test() || tried(result));
    let criterion_failed = results
        .iter()
        .any(|r| r.has_failed() && r.check.name == crate::record::CheckKind::Criterion);
    if tier >= Tier::L2 && !tested && !criterion_failed {
        all.push(Shortfall::NoTest);
    }
    all.extend((!unreached.is_empty()).then_some(Shortfall::Unreached(unreached)));
    all
}
