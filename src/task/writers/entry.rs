//! Sums up each writer's attempt for the record, and says which is kept.

use std::cmp::Reverse;

use super::work::Written;
use crate::error::Result;
use crate::git::Oid;
use crate::ledger::attempts;
use crate::record::{
    Cost, Intent, Standing, StopReason, WaitingDraft, WinReason, Winner, WriterAttempt,
    WriterComparison,
};
use crate::task::attempt::Attempt;
use crate::task::outcome::{self, CodeOrigin, EndedRun, RunOutcome};
use crate::task::run::TaskRun;
use crate::{lang, text};

impl TaskRun<'_> {
    /// Keeps a writer's code under a ref, and makes its entry in the record.
    pub(super) fn enter(&self, written: &Written) -> Result<WriterAttempt> {
        let intent = &self.journal.intent;
        let best = written.best(intent);
        let outcome = self.outcome_alone(written)?;
        let problem = written.error().map(|error| error.message);
        // Any further lines are a command's output, which may be private.
        let problem = problem.or(outcome.unfinished).map(|problem| {
            let first_line = problem.lines().next().unwrap_or_default();
            text::shorten(first_line.trim_end_matches(':'), 200)
        });
        let cost = Cost {
            check_seconds: written.check_seconds,
            rounds: written.attempts.written() as u32,
            ..written.account.cost
        };
        let other_agent = written.attempts.other_agent();
        let mut entry = WriterAttempt {
            number: written.number,
            writer: other_agent.unwrap_or_else(|| written.name.clone()),
            stop_reason: outcome.stop_reason,
            problem,
            proven: 0,
            mutants: Default::default(),
            lines: 0,
            cost: cost.rounded(),
            seconds: written.seconds,
            commit: None,
            reference: None,
            draft: None,
        };
        // Even what a failed command has left may be worth a look.
        let Some(shown) = best.or(written.attempts.all.last()) else {
            return Ok(entry);
        };
        let proof = &shown.assessment.findings.proof;
        let criteria = proof.criteria.iter();
        entry.proven = criteria
            .filter(|it| it.standing == Standing::Proven)
            .count();
        entry.mutants = proof.mutants;
        for stat in self.journal.repo().diffstat(&shown.assessment.changes)? {
            if !lang::is_test(&stat.path) {
                entry.lines += stat.added + stat.removed;
            }
        }
        if !self.journal.is_at_tip(shown.draft.tree)? {
            let name = attempts::name(&intent.id, intent.turn_id(), written.number);
            entry.commit = Some(self.keep_aside(shown, &entry, &name)?.to_string());
            entry.reference = Some(name);
        }
        Ok(entry)
    }

    /// Commits an attempt on top of the tip, under the ref `name`.
    fn keep_aside(&self, attempt: &Attempt, entry: &WriterAttempt, name: &str) -> Result<Oid> {
        let repo = self.journal.repo();
        let message = format!("Attempt {}, by {}\n", entry.number, entry.writer);
        let commit = repo.commit_aside(attempt.draft.tree, self.journal.subject.tip, &message)?;
        repo.set_hidden_ref(name, Some(commit))?;
        Ok(commit)
    }

    /// How the run would have ended with this writer alone.
    fn outcome_alone(&self, written: &Written) -> Result<RunOutcome> {
        let intent = &self.journal.intent;
        let at_tip = self.attempt_at_tip()?;
        let best = written.best(intent).unwrap_or(&at_tip);
        let mut evidence = best.assessment.evidence(&self.workdir, intent)?;
        evidence.review.clone_from(&best.review);
        // In a revision the checks pass on the earlier turn's code, whoever has added nothing to it.
        if self.journal.is_at_tip(best.draft.tree)? && !best.is_new {
            evidence.stop_reason = StopReason::NoChange;
        }
        let run = EndedRun {
            intent,
            earlier: None,
            ending: &written.attempts.ending(),
            failure: written.failure.as_ref(),
            code: CodeOrigin::LastDraft,
            is_revision_unwritten: false,
        };
        Ok(outcome::decide(&run, &evidence))
    }
}

impl Written {
    /// What a later run needs besides the code, in order to take the best attempt up.
    pub(super) fn waiting_draft(&self, intent: &Intent) -> Option<WaitingDraft> {
        let position = self.best_position(intent)?;
        let best = &self.attempts.all[position];
        let mut criteria = best.assessment.findings.proof.criteria.clone();
        criteria.retain(|criterion| criterion.tied_by.is_some());
        // Each attempt builds on those before it, so the best holds their tests too.
        let so_far = self.attempts.all[..=position].iter();
        Some(WaitingDraft {
            criteria,
            invented_tests: so_far
                .flat_map(|attempt| attempt.draft.invented_tests.clone())
                .collect(),
            remarks: best.draft.remarks.clone(),
            message: best.draft.message.clone(),
            agent: self.attempts.other_agent(),
        })
    }
}

/// How weak a verified attempt's evidence is. An earlier field outweighs all later ones.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Weakness {
    proven: Reverse<usize>,
    /// The share in thousandths. A count would favour the attempt with more code to spoil.
    mutants_caught: Reverse<usize>,
    lines: usize,
    number: usize,
}

impl Weakness {
    fn of(attempt: &WriterAttempt) -> Self {
        Self {
            proven: Reverse(attempt.proven),
            mutants_caught: Reverse(1000 * attempt.mutants.caught / attempt.mutants.tried.max(1)),
            lines: attempt.lines,
            number: attempt.number,
        }
    }

    /// The first way in which it is less weak than `other`.
    fn advantage_over(&self, other: &Self) -> WinReason {
        if self.proven != other.proven {
            WinReason::Criteria
        } else if self.mutants_caught != other.mutants_caught {
            WinReason::Mutants
        } else if self.lines != other.lines {
            WinReason::Smaller
        } else {
            WinReason::First
        }
    }
}

/// The verified attempts, the strongest first.
pub fn verified(comparison: &WriterComparison) -> Vec<&WriterAttempt> {
    let mut verified: Vec<_> = comparison.attempts.iter().collect();
    verified.retain(|attempt| attempt.stop_reason == StopReason::Verified);
    verified.sort_by_key(|attempt| Weakness::of(attempt));
    verified
}

/// Chooses the attempt to keep. Where none is verified, `rank` places each writer's among the others,
/// unless that writer has none.
pub fn winner<R: Ord>(comparison: &WriterComparison, rank: impl Fn(usize) -> Option<R>) -> Winner {
    let verified = verified(comparison);
    let mut left = verified.clone();
    left.retain(|attempt| !comparison.is_ruled_out(attempt.number));
    let (attempt, reason) = match left[..] {
        [] => {
            let numbers = comparison.attempts.iter().map(|attempt| attempt.number);
            let nearest = numbers.min_by_key(|&number| {
                let rank = rank(number);
                (rank.is_none(), rank)
            });
            (nearest.unwrap_or(1), WinReason::Nearest)
        }
        [only] if verified.len() == 1 => (only.number, WinReason::OnlyVerified),
        [best, next, ..] if best.number == verified[0].number => {
            let reason = Weakness::of(best).advantage_over(&Weakness::of(next));
            (best.number, reason)
        }
        [best, ..] => (best.number, WinReason::FollowsRequest),
    };
    Winner { attempt, reason }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{ComparedPair, MutantCounts, PairResult};

    /// An attempt by its stop reason, its proven criteria, its caught and tried mutants, and its lines.
    type Figures = (StopReason, usize, [usize; 2], usize);

    fn comparison_of(attempts: &[Figures]) -> WriterComparison {
        let mut comparison = WriterComparison::default();
        for (number, &(stop_reason, proven, [caught, tried], lines)) in (1..).zip(attempts) {
            comparison.attempts.push(WriterAttempt {
                number,
                writer: "a command".into(),
                stop_reason,
                problem: None,
                proven,
                mutants: MutantCounts { caught, tried },
                lines,
                cost: Cost::default(),
                seconds: 0,
                commit: None,
                reference: None,
                draft: None,
            });
        }
        comparison
    }

    #[test]
    fn the_strongest_evidence_wins_and_an_earlier_kind_outweighs_all_later_ones() {
        use StopReason::{Unverified, Verified};
        let second = (Verified, 1, [2, 4], 10);
        for (first, attempt, reason) in [
            ((Unverified, 3, [4, 4], 1), 2, WinReason::OnlyVerified),
            ((Verified, 0, [4, 4], 1), 2, WinReason::Criteria),
            ((Verified, 1, [3, 8], 1), 2, WinReason::Mutants),
            ((Verified, 1, [0, 0], 1), 2, WinReason::Mutants),
            ((Verified, 1, [4, 8], 11), 2, WinReason::Smaller),
            (second, 1, WinReason::First),
        ] {
            let found = winner(&comparison_of(&[first, second]), Some);
            assert_eq!(found, Winner { attempt, reason }, "{first:?}");
        }
    }

    #[test]
    fn an_attempt_that_contradicts_the_request_loses_whatever_its_evidence() {
        let mut comparison = comparison_of(&[
            (StopReason::Verified, 3, [4, 4], 1),
            (StopReason::Verified, 0, [0, 4], 9),
        ]);
        comparison.pairs.push(ComparedPair {
            attempts: [1, 2],
            result: PairResult::Settled,
            same_tests: 0,
            same_calls: 0,
            skipped_tests: 0,
            differences: Vec::new(),
            ruled_out: Some(1),
            ruling: None,
        });
        let Winner { attempt, reason } = winner(&comparison, Some);
        assert_eq!((attempt, reason), (2, WinReason::FollowsRequest));
    }
}
