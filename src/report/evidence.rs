//! The wording of a task's evidence.

use std::collections::BTreeSet;

use super::{section, spoken};
use crate::record::{self, Check, CheckResult, Cost, Evidence, Intent, Outcome, Review};
use crate::text::{count, one_line};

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
        section("Verified", &verified(intent, &evidence.verifier_result)),
        section("Uncovered", &evidence.uncovered),
    ];
    if !evidence.code_sent_to.is_empty() {
        sections.push(section(
            "Code left this machine for",
            &evidence.code_sent_to,
        ));
    }
    if let Some(writer) = &evidence.writer {
        sections.push(format!("Written by {}\n", one_line(writer)));
    }
    sections.join("\n")
}

/// A line for each check that holds, then one for each test that proves the change.
fn verified(intent: Option<&Intent>, results: &[CheckResult]) -> Vec<String> {
    let mut lines = Vec::new();
    // Two checks may run the same test, which is still listed only once.
    let mut proofs = BTreeSet::new();
    for result in results {
        let holds = result.after == Outcome::Passed || result.by_test.tolerated;
        if holds && !result.is_weakened() {
            lines.push(holding_check(intent, result));
        }
        proofs.extend(&result.by_test.proofs);
    }
    for test in proofs {
        lines.push(format!(
            "{test} fails without the change, and passes with it"
        ));
    }
    lines
}

fn holding_check(intent: Option<&Intent>, result: &CheckResult) -> String {
    let how = if result.by_test.tolerated {
        "fails only where it did before"
    } else if result.is_proof() {
        "passes, and did not before the change"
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
