//! Which recorded results count for the code that is judged.

use super::Facts;
use super::checks::{self, Results};
use crate::config::OldFailures;
use crate::record::{Evidence, Intent, TaskId};

/// Why no recorded results count.
#[derive(Clone, Debug, PartialEq)]
pub enum EvidenceGap {
    /// The change has no evidence at all.
    Missing,
    /// The code has changed since its checks ran.
    OfOtherCode,
    /// The task has begun a turn that has no evidence yet.
    TurnUnderWay { task: TaskId, turn: u32 },
    /// A check that the change needs now did not run.
    LacksCheck { command: String },
    /// The evidence lets old failures stand, and the policy no longer does.
    ToleratesOldFailures,
}

impl Facts {
    /// The recorded results that count for the judged tree, or why none do. Of several, those with
    /// the fewest shortfalls are taken.
    pub fn recorded(&self) -> Result<Results<'_>, EvidenceGap> {
        let mut gap = EvidenceGap::Missing;
        let mut counting = Vec::new();
        for task in &self.tasks {
            let Some(evidence) = &task.evidence else {
                continue;
            };
            match self.gap_in(&task.intent, evidence) {
                None => counting.push(Results::from(evidence)),
                // A stacked task's parents are always about other code, so any other gap says more.
                Some(EvidenceGap::OfOtherCode) if gap != EvidenceGap::Missing => {}
                Some(found) => gap = found,
            }
        }
        counting
            .into_iter()
            .min_by_key(|results| checks::shortfalls(self.tier(), self.test_rules, *results).len())
            .ok_or(gap)
    }

    fn gap_in(&self, intent: &Intent, evidence: &Evidence) -> Option<EvidenceGap> {
        if evidence.tree != self.tree {
            return Some(EvidenceGap::OfOtherCode);
        }
        if evidence.turn_id < intent.turn_id() {
            return Some(EvidenceGap::TurnUnderWay {
                task: intent.id.clone(),
                turn: intent.turn_id(),
            });
        }
        let results = &evidence.verifier_result;
        // The same tree can need more checks than it did, since the target's policy may have
        // changed.
        for check in self.needed(Some(intent)) {
            let command = check.command;
            if !results.iter().any(|result| result.check.command == command) {
                return Some(EvidenceGap::LacksCheck { command });
            }
        }
        let tolerates = results.iter().any(|result| result.by_test.tolerated);
        if tolerates && self.test_rules.old_failures == OldFailures::Block {
            return Some(EvidenceGap::ToleratesOldFailures);
        }
        None
    }
}
