//! Keeps a run's attempts, and decides whether another round is worth its time. It runs nothing.

use super::attempt::Attempt;
use crate::error::{Kind, Result};
use crate::record::{Failure, Intent, RetryDecision, Review, ReviewResult, Round};
use crate::writer::Ending;

/// The attempts of one run, oldest first.
#[derive(Default)]
pub struct Attempts {
    pub all: Vec<Attempt>,
    /// There is one round for each attempt that was judged to its end.
    pub rounds: Vec<Round>,
}

impl Attempts {
    /// The attempts of a run that only judges code which is there already.
    pub fn only(attempt: Attempt) -> Self {
        Self {
            all: vec![attempt],
            rounds: Vec::new(),
        }
    }

    /// The position of the best attempt.
    pub fn best(&self, intent: &Intent) -> Option<usize> {
        self.best_of_first(self.all.len(), intent)
    }

    /// The position of the best among the first `count` attempts.
    pub fn best_of_first(&self, count: usize, intent: &Intent) -> Option<usize> {
        // Each builds on the one before, so the later of two equals wins.
        (0..count)
            .rev()
            .min_by_key(|&position| self.all[position].rank(intent))
    }

    /// How the writer ended its last draft. A run without a draft has left nothing half done.
    pub fn ending(&self) -> Ending {
        match self.all.last() {
            Some(last) => last.draft.ending.clone(),
            None => Ending::Done,
        }
    }

    /// The newest review that any attempt has had.
    pub fn last_review(&self) -> Option<Review> {
        let mut newest_first = self.all.iter().rev();
        newest_first.find_map(|attempt| attempt.review.clone())
    }

    /// The name and version of the other coding agent that wrote the attempts, if one did.
    pub fn other_agent(&self) -> Option<String> {
        let mut newest_first = self.all.iter().rev();
        newest_first.find_map(|attempt| attempt.draft.other_agent.clone())
    }

    /// How many attempts a writer made, as opposed to code that was only judged.
    pub fn written(&self) -> usize {
        // Without a round, an attempt is either the tip's own code or a first draft that broke off.
        if self.rounds.is_empty() {
            self.all.iter().filter(|attempt| attempt.is_new).count()
        } else {
            self.all.len()
        }
    }

    /// Records the round of the latest attempt, and says whether another follows.
    pub fn end_round(&mut self, intent: &Intent, most_rounds: u32) -> RetryDecision {
        let (Some(latest), Some(best)) = (self.all.last(), self.best(intent)) else {
            return RetryDecision::NoProgress;
        };
        let has_round_left = self.all.len() < most_rounds as usize;
        let follows_request_for_proof =
            matches!(&self.all[..], [.., earlier, _] if earlier.is_asked_for_proof);
        let is_in_order =
            latest.problem().is_none() && (latest.is_new || follows_request_for_proof);
        let asks_for_proof = is_in_order && has_round_left && latest.lacks_proof();
        let decision = if matches!(latest.draft.ending, Ending::GaveUp(_)) {
            RetryDecision::GaveUp
        } else if latest.worst_failure() == Some(Failure::Environment) {
            RetryDecision::Environment
        } else if latest.review_result() == Some(ReviewResult::OffIntent) {
            RetryDecision::OffIntent
        } else if asks_for_proof {
            RetryDecision::Retry
        } else if is_in_order {
            RetryDecision::Done
        } else if !has_round_left {
            RetryDecision::OutOfRounds
        } else if latest.is_new {
            RetryDecision::Retry
        } else {
            RetryDecision::NoProgress
        };
        let tally = latest.draft.tally;
        let mut round = Round {
            // The draft itself is the candidate that came after the dropped ones.
            candidates: tally.dropped + 1,
            duplicates: tally.duplicates + u32::from(!latest.is_new),
            refused: tally.refused,
            kept: None,
            approach: None,
            failure: self.all[best].worst_failure(),
            decision,
        };
        if latest.is_new && best + 1 == self.all.len() {
            round.kept = Some(round.candidates);
            round.approach = latest.draft.approach;
        }
        self.rounds.push(round);
        if let Some(latest) = self.all.last_mut() {
            latest.is_asked_for_proof = asks_for_proof;
        }
        decision
    }

    /// Ends a run whose last round was to add proof, and ended so instead. Only an interruption is
    /// worth telling: the work was done before.
    pub fn end_without_proof(&mut self, ending: Ending) -> Result<()> {
        if let Some(round) = self.rounds.last_mut() {
            round.decision = RetryDecision::Done;
        }
        match ending.error() {
            Some(error) if error.kind == Kind::Interrupted => Err(error.clone()),
            _ => Ok(()),
        }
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
