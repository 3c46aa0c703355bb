//! What listings and insights need of a task's records, small enough to cache for thousands.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Cost, Evidence, Intent, Outcome, State, StopReason, TaskId, Tier, Trigger};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Digest {
    pub id: TaskId,
    pub request: String,
    pub created_at: Option<Timestamp>,
    /// Never `Running` or `Replayed`: only the machine where that happens knows of it.
    pub state: State,
    pub changed_at: Option<Timestamp>,
    pub stop_reason: Option<StopReason>,
    pub tier: Tier,
    pub changed_files: Vec<String>,
    /// Of all its runs.
    pub cost: Cost,
    /// An understanding was stated to a person. A record that `verify` made has none.
    pub was_stated: bool,
    pub was_corrected: bool,
    pub was_revised: bool,
    pub question_turn: Option<u32>,
    /// The turns that ended in evidence, and those whose last evidence has a check that passed.
    pub evidenced_turns: usize,
    pub verified_turns: usize,
}

impl Digest {
    pub fn new(intent: &Intent, evidence: Option<&Evidence>) -> Self {
        let last = intent.transitions.last();
        let has_stopped = last.is_none_or(|last| last.state == State::Stopped);
        let current =
            evidence.filter(|evidence| has_stopped && evidence.turn_id >= intent.turn_id());
        let runs = evidence.map(Evidence::runs).unwrap_or_default();
        let turns: BTreeMap<_, _> = runs
            .iter()
            .map(|run| {
                (
                    run.turn_id,
                    run.verifier_result
                        .iter()
                        .any(|r| r.after == Outcome::Passed),
                )
            })
            .collect();
        let has = |trigger| intent.turns.iter().any(|turn| turn.trigger == trigger);
        let queued = intent
            .transitions
            .first()
            .filter(|first| first.state == State::Queued);
        Self {
            id: intent.id.clone(),
            request: intent.request.clone(),
            created_at: queued
                .map(|queued| queued.at)
                .or(intent.turns.first().map(|turn| turn.created_at)),
            state: match last {
                _ if current.is_some() => State::Stopped,
                Some(last) if last.state == State::Queued => State::Queued,
                _ => State::Admitted,
            },
            changed_at: last.map(|last| last.at),
            stop_reason: current.map(|evidence| evidence.stop_reason),
            tier: evidence.map_or(intent.tier, |evidence| evidence.tier),
            changed_files: evidence
                .map(|evidence| evidence.changed_files.clone())
                .unwrap_or_default(),
            cost: runs.iter().map(|run| run.cost).sum(),
            was_stated: has(Trigger::Request),
            was_corrected: has(Trigger::Correction),
            was_revised: has(Trigger::Revision),
            question_turn: intent.question.as_ref().map(|question| question.turn_id),
            evidenced_turns: turns.len(),
            verified_turns: turns.values().filter(|&&verified| verified).count(),
        }
    }
}
