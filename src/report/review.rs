//! What a reviewer is shown before deciding, and what they are told afterwards.

use std::fmt::Write;

use serde::Serialize;

use super::{deep_review, intent, sections, verdict};
use crate::gate::{Attested, Facts, Verdict};
use crate::record::{Code, Decision, FileState, TaskId};
use crate::text::{one_line, revealed};

/// `patches` has an entry for each of the facts' files. Every line of content stands behind a
/// diff's sign, so none can pass for a heading.
pub fn briefing(facts: &Facts, patches: &[Option<String>], judged: &Verdict) -> String {
    let mut text = String::new();
    for task in &facts.tasks {
        let _ = writeln!(
            text,
            "Task {}, for {}",
            task.intent.id,
            one_line(&task.intent.requester)
        );
        let _ = writeln!(
            text,
            "Request: {}\n{}",
            one_line(&task.intent.request),
            intent(&task.intent)
        );
        if let Some(evidence) = &task.evidence {
            let stale = if evidence.tree == facts.tree {
                ""
            } else {
                "This evidence is about an earlier state of the code.\n"
            };
            let _ = writeln!(
                text,
                "{stale}{}\n{}",
                sections(None, evidence),
                deep_review(evidence)
            );
        }
    }
    for (file, patch) in facts.files.iter().zip(patches) {
        let (before, after) = (&file.change.before, &file.change.after);
        let state = |side: &Option<FileState>| {
            side.as_ref().map_or("absent".into(), |state| {
                format!("{} {:.10}", state.mode, state.blob)
            })
        };
        let _ = writeln!(
            text,
            "=== {} ({}: {})",
            one_line(&revealed(&file.change.path)),
            file.risk.tier,
            file.risk.reason
        );
        let _ = writeln!(
            text,
            "{} -> {}\n{}",
            state(before),
            state(after),
            patch
                .as_deref()
                .map_or("binary, or a submodule: not shown\n".into(), revealed)
        );
    }
    text + &verdict(judged)
}

#[derive(Debug, Serialize)]
pub struct Reviewed {
    id: TaskId,
    decision: Decision,
    reviewer: String,
    signed: bool,
    waives: Vec<Code>,
    gate: Verdict,
    #[serde(skip)]
    next: String,
}

impl Reviewed {
    pub fn new(attested: &Attested, gate: Verdict, word: &str, lands_by_push: bool) -> Self {
        let statement = &attested.statement;
        Self {
            id: statement.task.clone(),
            decision: statement.decision,
            reviewer: attested.reviewer().into(),
            signed: !attested.signer.is_empty(),
            waives: statement.waives.clone(),
            next: if gate.allowed() {
                format!("Next: {}\n", super::landing(word, lands_by_push))
            } else {
                String::new()
            },
            gate,
        }
    }

    pub fn text(&self) -> String {
        let verb = if self.decision == Decision::Approve {
            "Approved"
        } else {
            "Rejected"
        };
        format!(
            "{verb} {} as {}\n{}{}",
            self.id,
            one_line(&self.reviewer),
            verdict(&self.gate),
            self.next
        )
    }
}
