//! A run with several writers. Where their attempts differ, the request may have left a choice open.
//!
//! - [`work`] has each write in a worktree of its own.
//! - [`entry`] sums an attempt up for the record, and says which of two is the stronger.
//! - [`compare`] runs the verified attempts against each other, and may come to a question.
//! - [`answer`] takes up the attempt that a later answer chooses.

mod answer;
mod compare;
mod entry;
mod work;

pub use answer::{is_chosen_by_answer, make_answer_a_check};

use super::retry::Attempts;
use super::run::TaskRun;
use crate::error::{Error, Kind, Result};
use crate::ledger::Options;
use crate::record::{PairResult, Question, StopReason, Winner, WriterComparison};
use crate::report::{self, Summary};
use crate::{interrupt, secrets};
use work::Written;

impl TaskRun<'_> {
    /// Has each of `writers` write, and ends the run with one attempt or with a question.
    pub(super) fn write_with_several(mut self, writers: Vec<Options>) -> Result<Summary> {
        let mut all = self.have_each_write(writers);
        let mut failure = interruption(&all);
        if failure.is_none() {
            failure = self.review_afterwards(&mut all).err();
        }
        if failure.is_some() {
            // What stopped the writers must not also stop the keeping of their work.
            interrupt::clear();
        }

        let mut comparison = WriterComparison::default();
        for written in &mut all {
            comparison.attempts.push(self.enter(written)?);
            if let Some(agent) = &mut self.agent {
                agent.absorb(&mut written.account);
            }
        }
        self.writers_cost = comparison.attempts.iter().map(|it| it.cost).sum();
        if failure.is_none() {
            match self.compare(&all, &mut comparison) {
                Ok(Some(question)) => return self.ask(question, &all, comparison),
                Ok(None) => {}
                Err(error) => failure = Some(error),
            }
        }
        let winner = entry::winner(&comparison, |number| {
            let best = all[number - 1].best(&self.journal.intent);
            best.map(|attempt| attempt.rank(&self.journal.intent))
        });
        self.keep(
            all.swap_remove(winner.attempt - 1),
            winner,
            comparison,
            failure,
        )
    }

    /// Whether a difference may become the task's question. A task asks one at most, and only before
    /// it has any code.
    fn may_ask(&self) -> bool {
        !self.options.assume
            && self.journal.intent.question.is_none()
            && self
                .journal
                .code_commits()
                .is_ok_and(|made| made.is_empty())
    }

    /// Reviews the attempts whose writers had no model at hand.
    fn review_afterwards(&mut self, all: &mut [Written]) -> Result<()> {
        for written in all.iter_mut().filter(|written| !written.had_model) {
            if let Some(best) = written.best_position(&self.journal.intent)
                && let attempt = &mut written.attempts.all[best]
                && attempt.is_worth_a_review()
            {
                attempt.review = self.review(&attempt.assessment)?;
            }
        }
        Ok(())
    }

    /// Ends the run with a question. No code is committed until it is answered.
    fn ask(
        mut self,
        question: Question,
        all: &[Written],
        mut comparison: WriterComparison,
    ) -> Result<Summary> {
        for choice in &comparison.choices {
            let written = &all[choice.attempt - 1];
            comparison.attempts[choice.attempt - 1].draft =
                written.waiting_draft(&self.journal.intent);
        }
        self.comparison = Some(comparison);
        // An answer is matched with the choices as they are recorded.
        self.journal.intent.question = Some(secrets::clean_record(&question)?);
        self.journal.commit_intent(&self.workdir, &self.options)?;
        self.conclude(Attempts::default(), None)
    }

    /// Ends the run as if the winner's writer had been the only one.
    fn keep(
        mut self,
        mut written: Written,
        winner: Winner,
        mut comparison: WriterComparison,
        failure: Option<Error>,
    ) -> Result<Summary> {
        if let Some(best) = written.best_position(&self.journal.intent) {
            let remarks = &mut written.attempts.all[best].draft.remarks;
            for pair in &comparison.pairs {
                if pair.result == PairResult::Open && pair.attempts.contains(&winner.attempt) {
                    let differences = pair.differences.first();
                    remarks.extend(differences.map(|it| report::writers::undecided(it)));
                }
            }
        }
        for attempt in &comparison.attempts {
            // A writer that could not even start may be the user's mistake, which a win would hide.
            if attempt.stop_reason == StopReason::Error && attempt.number != winner.attempt {
                let problem = attempt.problem.as_deref().unwrap_or_default();
                let notice = format!("writer {} failed: {problem}", attempt.number);
                self.workdir.events().notice(notice);
            }
        }
        comparison.winner = Some(winner);
        self.comparison = Some(comparison);
        self.claims = written.claims;
        self.reported_steps = written.reported_steps;
        if let Some(agent) = &mut self.agent {
            agent.adopt_steps(written.account);
        }
        self.conclude(written.attempts, failure.or(written.failure))
    }
}

/// The stop, signal or spent budget that reached the writers. Any other error is one writer's own.
fn interruption(all: &[Written]) -> Option<Error> {
    let mut errors = all.iter().filter_map(Written::error);
    interrupt::check().err().or_else(|| errors.find(is_for_all))
}

fn is_for_all(error: &Error) -> bool {
    matches!(error.kind, Kind::Interrupted | Kind::Budget)
}
