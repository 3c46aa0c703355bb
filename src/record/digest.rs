//! What listings and insights need of a task's records, small enough to cache for thousands.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Cost, Evidence, Intent, Outcome, Standing, State, StopReason, TaskId, Tier, Trigger};

/// The gist of one task's intent and evidence.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Digest {
    pub id: TaskId,
    pub request: String,
    pub created_at: Option<Timestamp>,
    /// Where the task stands. This is never `Running` or `Replayed`, since only the machine where
    /// that happens knows of it.
    pub state: State,
    /// When its state last changed.
    pub changed_at: Option<Timestamp>,
    /// Why it stopped, or `None` if its latest turn has no evidence yet.
    pub stop_reason: Option<StopReason>,
    pub tier: Tier,
    pub changed_files: Vec<String>,
    /// The branch that it means to land on.
    pub target: String,
    /// The fingerprint of the code that its evidence is about.
    pub tree: Option<String>,
    /// The sum over all its runs.
    pub cost: Cost,
    /// Whether an understanding was stated to a person. A record that `verify` made has none.
    pub was_stated: bool,
    /// Whether a person corrected that understanding before any edit.
    pub was_corrected: bool,
    pub was_revised: bool,
    /// The turn in which a question was asked, if one was.
    pub question_turn: Option<u32>,
    /// How many turns ended in evidence.
    pub evidenced_turns: usize,
    /// How many turns have a check that passed in their last evidence.
    pub verified_turns: usize,
    /// The standing of each criterion in its latest evidence.
    pub standings: Vec<Standing>,
}

impl Digest {
    /// Sums up a task's records.
    pub fn new(intent: &Intent, evidence: Option<&Evidence>) -> Self {
        let last = intent.transitions.last();
        // Evidence is out of date once the task has been revised or taken up again.
        let has_stopped = last.is_none_or(|last| last.state == State::Stopped);
        let current =
            evidence.filter(|evidence| has_stopped && evidence.turn_id >= intent.turn_id());
        let state = if current.is_some() {
            State::Stopped
        } else if last.is_some_and(|last| last.state == State::Queued) {
            State::Queued
        } else if evidence.is_none() && is_made_by_review(intent) {
            State::Reviewed
        } else {
            State::Admitted
        };
        let runs = evidence.map(Evidence::runs).unwrap_or_default();
        // A later run of the same turn replaces the earlier one.
        let mut passed_by_turn = BTreeMap::new();
        for run in &runs {
            let mut results = run.verifier_result.iter();
            let has_passed = results.any(|result| result.after == Outcome::Passed);
            passed_by_turn.insert(run.turn_id, has_passed);
        }
        let criteria = evidence.iter().flat_map(|it| &it.proof.criteria);
        Self {
            id: intent.id.clone(),
            request: intent.request.clone(),
            created_at: created_at(intent),
            state,
            changed_at: last.map(|last| last.at),
            stop_reason: current.map(|evidence| evidence.stop_reason),
            tier: evidence.map_or(intent.tier, |evidence| evidence.tier),
            changed_files: evidence
                .map(|evidence| evidence.changed_files.clone())
                .unwrap_or_default(),
            target: intent.target.clone(),
            tree: evidence.map(|evidence| evidence.tree.clone()),
            cost: runs.iter().map(|run| run.cost).sum(),
            was_stated: has_turn(intent, Trigger::Request),
            was_corrected: has_turn(intent, Trigger::Correction),
            was_revised: has_turn(intent, Trigger::Revision),
            question_turn: intent.question.as_ref().map(|question| question.turn_id),
            evidenced_turns: passed_by_turn.len(),
            verified_turns: passed_by_turn.values().filter(|&&passed| passed).count(),
            standings: criteria.map(|criterion| criterion.standing).collect(),
        }
    }
}

/// Whether the intent describes an ordinary branch, and no run was ever admitted for it.
fn is_made_by_review(intent: &Intent) -> bool {
    intent.transitions.is_empty()
        && matches!(&intent.turns[..], [only] if only.trigger == Trigger::Verify)
}

/// Finds when a task was queued, or else when its first turn began.
fn created_at(intent: &Intent) -> Option<Timestamp> {
    match intent.transitions.first() {
        Some(first) if first.state == State::Queued => Some(first.at),
        _ => intent.turns.first().map(|turn| turn.created_at),
    }
}

/// Whether any turn began for this reason.
fn has_turn(intent: &Intent, trigger: Trigger) -> bool {
    intent.turns.iter().any(|turn| turn.trigger == trigger)
}
