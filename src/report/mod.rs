//! Results as values, and their wording. No files, processes or clock.

pub mod commit;
mod criteria;
#[cfg(feature = "web")]
mod detail;
pub mod findings;
pub mod inbox;
mod insights;
mod ratings;
mod replay;
mod review;
mod task;
pub mod uncovered;
mod why;

use std::collections::BTreeSet;
use std::fmt::Write;

use serde::Serialize;

pub use criteria::standings;
#[cfg(feature = "web")]
pub use detail::{ChangedFile, Detail, Reviewable, ReviewedFile};
pub use insights::{Insights, since};
pub use ratings::{RatedCommit, Ratings};
pub use replay::{Replay, ReplayedRun, ReplayedTurn, Rerun, RerunCheck};
pub use review::{Reviewed, briefing};
pub use task::{Dropped, Listed, Summary, intent, list, question, trace};
pub use why::{Attribution, Lines, ReviewSummary, Why};

use crate::gate::risk::Risk;
use crate::gate::{Blocker, Verdict};
use crate::record::{self, Check, CheckResult, Cost, Evidence, Intent, Outcome, Tier};
use crate::text::{count, one_line};

/// The most items that a section lists.
const LISTED: usize = 40;

fn section(title: &str, items: &[String]) -> String {
    let mut lines: Vec<_> = items
        .iter()
        .take(LISTED)
        .map(|item| one_line(item))
        .collect();
    match items.len() {
        0 => lines.push("nothing".into()),
        more if more > LISTED => lines.push(format!("and {} more", more - LISTED)),
        _ => {}
    }
    format!("{title}:\n- {}\n", lines.join("\n- "))
}

/// An example goes by its words, and any other check by its command.
fn check_name(intent: Option<&Intent>, check: &Check) -> String {
    match intent.and_then(|intent| intent.example(check)) {
        Some(example) => format!("the example ({})", one_line(&example.text)),
        None => format!("`{}`", one_line(&check.command)),
    }
}

/// Changed, Verified and Uncovered. A reviewer gets them without an `intent`, and so sees every
/// command as it is, whatever the branch calls it.
fn sections(intent: Option<&Intent>, evidence: &Evidence) -> String {
    let holds = |result: &&CheckResult| result.after == Outcome::Passed || result.by_test.tolerated;
    let passed = evidence
        .verifier_result
        .iter()
        .filter(holds)
        .filter(|result| !result.is_weakened());
    let verified = passed.map(|result| {
        let how = match () {
            () if result.by_test.tolerated => "fails only where it did before",
            () if result.is_proof() => "passes, and did not before the change",
            () => "passes, as it did before",
        };
        let tests = result
            .tests
            .map(|tests| format!(" ({})", count(tests.passed as usize, "test")))
            .unwrap_or_default();
        format!(
            "{}: {} {how}{tests}",
            record::word(result.check.name),
            check_name(intent, &result.check)
        )
    });
    let proofs: BTreeSet<_> = evidence
        .verifier_result
        .iter()
        .flat_map(|result| &result.by_test.proofs)
        .collect();
    let proofs = proofs
        .into_iter()
        .map(|test| format!("{test} fails without the change, and passes with it"));
    let all = [
        ("Changed", &evidence.changed_files),
        ("Verified", &verified.chain(proofs).collect()),
        ("Uncovered", &evidence.uncovered),
    ];
    let mut sections = all.map(|(title, items)| section(title, items)).to_vec();
    if !evidence.code_sent_to.is_empty() {
        sections.push(section(
            "Code left this machine for",
            &evidence.code_sent_to,
        ));
    }
    sections.extend(
        evidence
            .writer
            .as_ref()
            .map(|writer| format!("Written by {}\n", one_line(writer))),
    );
    sections.join("\n")
}

/// The findings, if there was a deep review.
fn deep_review(evidence: &Evidence) -> String {
    let Some(review) = &evidence.deep_review else {
        return String::new();
    };
    let line = |f: &record::Finding| format!("{} ({}): {}", f.place(), spoken(f.pass), f.message);
    let title = format!(
        "Findings of the deep review, by {}",
        one_line(&review.model)
    );
    section(
        &title,
        &review.findings.iter().map(line).collect::<Vec<_>>(),
    ) + "\n"
}

fn cost(cost: Cost) -> String {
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

/// A variant's word, as prose.
pub fn spoken(variant: impl Serialize) -> String {
    record::word(variant).replace('_', " ")
}

/// The command for a change that the gate allows.
fn landing(word: &str, by_push: bool) -> String {
    if by_push {
        "git push".into()
    } else {
        format!("git agent merge {word}")
    }
}

pub fn tier(tier: Tier) -> String {
    let meaning = match tier {
        Tier::L0 => "docs",
        Tier::L1 => "presentation",
        Tier::L2 => "logic",
        Tier::L3 => "interfaces, data or dependencies",
        Tier::L4 => "auth, payments, secrets or CI",
    };
    format!("{tier} ({meaning})")
}

pub fn blockers(all: &[Blocker]) -> String {
    let mut text = String::new();
    for blocker in all {
        let _ = writeln!(text, "  {}", one_line(&blocker.message));
        text.extend(blocker.output.lines().map(|line| format!("    | {line}\n")));
        let _ = writeln!(text, "  fix: {}", blocker.fix);
        text.extend(
            blocker
                .alternative
                .as_ref()
                .map(|command| format!("  or, by a reviewer: {command}\n")),
        );
    }
    text
}

pub fn verdict(verdict: &Verdict) -> String {
    let mut text = format!(
        "{} at {}\n",
        if verdict.allowed() {
            "Allowed"
        } else {
            "Blocked"
        },
        tier(verdict.tier)
    );
    text += &blockers(&verdict.blockers);
    for notice in &verdict.notices {
        let _ = writeln!(text, "  note: {}", one_line(notice));
    }
    text
}

pub fn risk(risk: &Risk) -> String {
    let files = risk
        .files
        .iter()
        .map(|file| format!("{}  {}: {}\n", file.tier, one_line(&file.path), file.reason));
    format!(
        "{}{} in {}\n",
        files.collect::<String>(),
        tier(risk.tier),
        count(risk.files.len(), "changed file")
    )
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeResult {
    Merged,
    AlreadyMerged,
    Blocked,
}

#[derive(Debug, Serialize)]
pub struct Merge {
    pub result: MergeResult,
    source: String,
    target: String,
    pub gate: Verdict,
}

impl Merge {
    pub fn new(result: MergeResult, source: String, target: String, gate: Verdict) -> Self {
        Self {
            result,
            source,
            target,
            gate,
        }
    }

    pub fn text(&self) -> String {
        let Self {
            source,
            target,
            gate,
            ..
        } = self;
        match self.result {
            MergeResult::Merged => format!("{}Merged {source} into {target}\n", verdict(gate)),
            MergeResult::AlreadyMerged => format!("{target} already has {source}\n"),
            MergeResult::Blocked => format!("{}Nothing was merged\n", verdict(gate)),
        }
    }
}
