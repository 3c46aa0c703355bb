//! Keeps a run's attempts, and decides whether another round is worth its time. Pure.

use super::attempt::Attempt;
use crate::record::{Failure, Intent, RetryDecision, ReviewResult, Round};

#[derive(Default)]
pub struct Attempts {
    pub all: Vec<Attempt>,
    /// One for each attempt that was judged to its end.
    pub rounds: Vec<Round>,
}

impl Attempts {
    /// Each builds on the one before, so the later of two equals wins.
    pub fn best(&self, intent: &Intent) -> Option<usize> {
        (0..self.all.len())
            .rev()
            .min_by_key(|&at| self.all[at].rank(intent))
    }

    /// Ends the round of the latest attempt.
    pub fn decide(&mut self, intent: &Intent, most_rounds: u32) -> RetryDecision {
        let (Some(latest), Some(best)) = (self.all.last(), self.best(intent)) else {
            return RetryDecision::NoProgress;
        };
        let decision = match () {
            () if latest.gave_up().is_some() => RetryDecision::GaveUp,
            () if latest.worst_failure() == Some(Failure::Environment) => {
                RetryDecision::Environment
            }
            () if latest.review_result() == Some(ReviewResult::OffIntent) => {
                RetryDecision::OffIntent
            }
            () if latest.is_new && latest.problem().is_none() => RetryDecision::Done,
            () if self.all.len() >= most_rounds as usize => RetryDecision::OutOfRounds,
            () if !latest.is_new => RetryDecision::NoProgress,
            () => RetryDecision::Retry,
        };
        let (tally, is_kept) = (
            latest.draft.tally,
            latest.is_new && best + 1 == self.all.len(),
        );
        self.rounds.push(Round {
            candidates: tally.dropped + 1,
            duplicates: tally.duplicates + u32::from(!latest.is_new),
            refused: tally.refused,
            kept: is_kept.then_some(tally.dropped + 1),
            approach: latest.draft.approach.filter(|_| is_kept),
            failure: self.all[best].worst_failure(),
            decision,
        });
        decision
    }

    /// Why no further round was admitted, where rounds were left and something was amiss.
    pub fn refusal(&self) -> Option<&'static str> {
        match self.rounds.last()?.decision {
            RetryDecision::OffIntent => Some("the review finds the direction wrong"),
            RetryDecision::Environment => {
                Some("the environment is at fault, and no edit could mend that")
            }
            RetryDecision::NoProgress => Some("the last one made no progress"),
            _ => None,
        }
    }
}
