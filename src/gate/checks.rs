//! What a tier needs from the checks. A task's stop reason and the gate both decide by this.

use crate::record::{Check, CheckKind, CheckResult, Outcome, Tier, Weakening};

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
    Unreached(&'a [String]),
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
pub fn shortfalls(tier: Tier, results: Results) -> Vec<Shortfall> {
    let mut all = Vec::new();
    for result in results.checks {
        if result.has_failed() {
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
    if !results.unreached.is_empty() {
        all.push(Shortfall::Unreached(results.unreached));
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
