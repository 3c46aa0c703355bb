//! What a reviewer is shown before deciding, and what they are told afterwards.

use serde::Serialize;

use super::evidence::{deep_review, sections};
use super::landing::landing_command;
use super::{NO_PATCH, intent, verdict};
use crate::gate::{Attested, Facts, RatedFile, TaskRecord, Verdict};
use crate::record::{Code, Decision, FileState, TaskId};
use crate::text::{one_line, revealed};

/// All that a reviewer reads before deciding. `patches` has an entry for each of the facts' files.
pub fn briefing(facts: &Facts, patches: &[Option<String>], judged: &Verdict) -> String {
    let mut text = String::new();
    for task in &facts.tasks {
        text += &task_briefing(task, &facts.tree);
    }
    for (file, patch) in facts.files.iter().zip(patches) {
        text += &file_briefing(file, patch.as_deref());
    }
    text + &verdict(judged)
}

/// One task's request, intent and evidence. `tree` is the fingerprint of the code under review.
fn task_briefing(task: &TaskRecord, tree: &str) -> String {
    let requester = one_line(&task.intent.requester);
    let mut text = format!("Task {}, for {requester}\n", task.intent.id);
    text += &format!("Request: {}\n", one_line(&task.intent.request));
    text += &format!("{}\n", intent(&task.intent));
    if let Some(evidence) = &task.evidence {
        if evidence.tree != tree {
            text += "This evidence is about an earlier state of the code.\n";
        }
        text += &format!("{}\n{}\n", sections(None, evidence), deep_review(evidence));
    }
    text
}

fn file_briefing(file: &RatedFile, patch: Option<&str>) -> String {
    let RatedFile { change, risk, .. } = file;
    let path = one_line(&revealed(&change.path));
    let before = file_state(change.before.as_ref());
    let after = file_state(change.after.as_ref());
    // Every line of content stands behind a diff's sign, so none can pass for a heading.
    let patch = patch.map_or(NO_PATCH.into(), revealed);
    format!(
        "=== {path} ({}: {})\n{before} -> {after}\n{patch}\n",
        risk.tier, risk.reason
    )
}

fn file_state(state: Option<&FileState>) -> String {
    match state {
        Some(state) => format!("{} {:.10}", state.mode, state.blob),
        None => "absent".into(),
    }
}

/// Where a review was pushed.
#[derive(Debug, Serialize)]
pub struct Published {
    pub remote: String,
    pub branch: String,
}

/// What `approve` and `reject` report.
#[derive(Debug, Serialize)]
pub struct Reviewed {
    id: TaskId,
    decision: Decision,
    reviewer: String,
    /// Whether it is signed with a key that the target lists.
    signed: bool,
    waives: Vec<Code>,
    /// The verdict with this review in it.
    gate: Verdict,
    /// The command that shares the review, while only this clone has it.
    publish: Option<String>,
    published: Option<Published>,
    #[serde(skip)]
    lands_by_push: bool,
}

impl Reviewed {
    pub fn new(
        attested: &Attested,
        gate: Verdict,
        lands_by_push: bool,
        publish: Option<String>,
    ) -> Self {
        let statement = &attested.statement;
        Self {
            id: statement.task.clone(),
            decision: statement.decision,
            reviewer: attested.reviewer().into(),
            signed: !attested.signer.is_empty(),
            waives: statement.waives.clone(),
            gate,
            publish,
            published: None,
            lands_by_push,
        }
    }

    /// Notes that the review has been pushed.
    pub fn mark_published(&mut self, published: Published) {
        self.publish = None;
        self.published = Some(published);
    }

    /// The report as a terminal shows it.
    pub fn text(&self) -> String {
        let verb = match self.decision {
            Decision::Approve => "Approved",
            Decision::Reject => "Rejected",
        };
        let mut text = format!("{verb} {} as {}\n", self.id, one_line(&self.reviewer));
        text += &verdict(&self.gate);
        if let Some(Published { remote, branch }) = &self.published {
            text += &format!("Pushed {} to {}\n", one_line(branch), one_line(remote));
        }
        if let Some(command) = &self.publish {
            text += &format!("Only this clone has the review. To publish it: {command}\n");
        }
        if self.gate.allowed() {
            text += &format!(
                "Next: {}\n",
                landing_command(&self.gate, self.lands_by_push)
            );
        }
        text
    }
}
