//! The wording of a task's evidence.

use std::collections::BTreeSet;

use super::{section, spoken};
use crate::record::{
    self, Check, CheckResult, Claimant, Cost, Evidence, Intent, MutantCounts, Outcome, Review,
    Standing,
};
use crate::text::{count, one_line, shorten, some_of};

/// What a report calls a check: an example by its words, and any other by its command.
pub(super) fn check_name(intent: Option<&Intent>, check: &Check) -> String {
    match intent.and_then(|intent| intent.example(check)) {
        Some(example) => format!("the example ({})", one_line(&example.text)),
        None => format!("`{}`", one_line(&check.command)),
    }
}

/// The sections Changed, Verified and Uncovered. A reviewer gets them without an `intent`, and so
/// sees every command as it is, whatever the branch calls it.
pub(super) fn sections(intent: Option<&Intent>, evidence: &Evidence) -> String {
    let mut sections = vec![
        section("Changed", &evidence.changed_files),
        section("Verified", &verified(intent, evidence)),
    ];
    let functions = evidence.proof.behaviour.iter();
    let examples: Vec<_> = functions.flat_map(|it| it.examples.clone()).collect();
    if !examples.is_empty() {
        sections.push(section("Behaviour", &examples));
    }
    sections.push(section("Uncovered", &evidence.uncovered));
    if !evidence.code_sent_to.is_empty() {
        sections.push(section(
            "Code left this machine for",
            &evidence.code_sent_to,
        ));
    }
    if let Some(comparison) = &evidence.comparison {
        sections.push(super::writers::writers(comparison));
    }
    if let Some(writer) = &evidence.writer {
        sections.push(format!("Written by {}\n", one_line(writer)));
    }
    sections.join("\n")
}

/// A line for each criterion that holds, for each check that holds, and for the other proofs.
fn verified(intent: Option<&Intent>, evidence: &Evidence) -> Vec<String> {
    let proof = &evidence.proof;
    let mut lines = Vec::new();
    // Two checks may run the same test, which is still listed only once.
    let mut proofs = BTreeSet::new();
    proofs.extend(
        evidence
            .verifier_result
            .iter()
            .flat_map(|it| &it.by_test.proofs),
    );
    for criterion in &proof.criteria {
        // A criterion with a command of its own is among the checks.
        if criterion.standing != Standing::Unproven && criterion.tied_by != Some(Claimant::Intent) {
            lines.push(format!(
                "{}: {}",
                shorten(&criterion.text, 200),
                criterion.reason
            ));
            if let Some(named) = criterion.tests.first() {
                proofs.remove(&named.name);
            }
        }
    }
    for result in &evidence.verifier_result {
        let holds = result.after == Outcome::Passed || result.by_test.tolerated;
        if holds && !result.is_weakened() {
            lines.push(holding_check(intent, result));
        }
    }
    let proofs: Vec<_> = proofs.into_iter().collect();
    match proofs[..] {
        [] => {}
        [test] => lines.push(format!(
            "{test} fails without the change, and passes with it"
        )),
        _ => lines.push(format!(
            "{} fail without the change, and pass with it",
            some_of(&proofs)
        )),
    }
    if proof.mutants.caught > 0 {
        let MutantCounts { caught, tried } = proof.mutants;
        lines.push(format!(
            "the tests caught {caught} of {} of the change",
            count(tried, "mutant")
        ));
    }
    let same: usize = proof.behaviour.iter().map(|function| function.same).sum();
    let has_differences = proof
        .behaviour
        .iter()
        .any(|function| function.different > 0);
    if same > 0 {
        let noun = if has_differences {
            "other call"
        } else {
            "call"
        };
        lines.push(format!(
            "{} of the changed functions gave the same result as before",
            count(same, noun)
        ));
    }
    lines
}

fn holding_check(intent: Option<&Intent>, result: &CheckResult) -> String {
    let how = if result.by_test.tolerated {
        "fails only where it did before"
    } else if result.is_proof() {
        "passes, and did not before the change"
    } else if result.before == Outcome::NotRun || result.before_is_partial {
        "passes"
    } else {
        "passes, as it did before"
    };
    let kind = record::word(result.check.name);
    let mut line = format!("{kind}: {} {how}", check_name(intent, &result.check));
    if let Some(tests) = result.tests {
        line += &format!(" ({})", count(tests.passed as usize, "test"));
    }
    line
}

/// The model's review of its own change, in one line.
pub(super) fn self_review(review: &Review) -> String {
    let result = record::word(review.review_result);
    format!("Review: {result}. {}", one_line(&review.notes))
}

/// The findings of the deep review, or nothing if there was none.
pub(super) fn deep_review(evidence: &Evidence) -> String {
    let Some(review) = &evidence.deep_review else {
        return String::new();
    };
    let lines: Vec<_> = review
        .findings
        .iter()
        .map(|it| format!("{} ({}): {}", it.place(), spoken(it.pass), it.message))
        .collect();
    let title = format!(
        "Findings of the deep review, by {}",
        one_line(&review.model)
    );
    section(&title, &lines) + "\n"
}

/// The tokens, seconds and rounds that were spent, in one line.
pub(super) fn cost(cost: Cost) -> String {
    let cached = if cost.tokens_cached > 0 {
        format!(" ({} cached)", cost.tokens_cached)
    } else {
        String::new()
    };
    format!(
        "{} tokens in{cached} and {} out, {} s of the model, {} s of checks, {}",
        cost.tokens_in,
        cost.tokens_out,
        cost.model_seconds,
        cost.check_seconds,
        count(cost.rounds as usize, "round")
    )
}
