//! One run of a task: a writer proposes, the verifier judges and the model reviews, for as long as a
//! retry is admitted.

use std::time::Instant;

use super::assessment::Assessment;
use super::attempt::Attempt;
use super::journal::Journal;
use super::retry::Attempts;
use crate::agent::Agent;
use crate::error::{Error, Result};
use crate::gate::checks;
use crate::interrupt::Alarm;
use crate::ledger::Options;
use crate::record::{
    Claim, Cost, CriterionResult, Evidence, RetryDecision, State, Tier, WriterComparison,
};
use crate::report::Summary;
use crate::verify::Order;
use crate::workdir::Workdir;
use crate::writer::{self, Brief, Draft, Ending, Writer, WriterPlace};
use crate::{history, text};

/// A run of a task, from a committed intent to committed evidence.
pub struct TaskRun<'a> {
    pub journal: Journal<'a>,
    pub options: Options,
    pub agent: Option<Agent>,
    pub workdir: Workdir<'a>,
    /// What is said to show the criteria. A later claim for a criterion replaces an earlier one.
    pub claims: Vec<Claim>,
    /// The steps that another agent has reported in all its drafts.
    pub reported_steps: Vec<String>,
    /// Which of several writers this run is for, if it is one of theirs and so commits nothing.
    pub place: Option<WriterPlace>,
    /// What became of several writers' attempts, if this run has had them or chosen among them.
    pub comparison: Option<WriterComparison>,
    /// What those writers have spent in this run, in worktrees of their own.
    pub writers_cost: Cost,
    /// Interrupts the run once its time is spent, for as long as it is held.
    _deadline: Option<Alarm>,
}

impl<'a> TaskRun<'a> {
    /// Starts a run. Its budget begins here, less what the model has spent on reading the request.
    pub fn open(
        journal: Journal<'a>,
        options: Options,
        mut agent: Option<Agent>,
        mut workdir: Workdir<'a>,
    ) -> Result<Self> {
        let policy = &journal.subject.target.policy;
        workdir.prepare(journal.subject.tip)?;
        let mut spent_seconds = 0;
        if let Some(agent) = &mut agent {
            let turn = journal.intent.turn_id();
            let earlier_runs = journal.earlier.iter().flat_map(Evidence::runs);
            let runs_of_turn = earlier_runs.filter(|run| run.turn_id == turn).count();
            let generation = options.generation.as_ref();
            let most_tokens = options.max_tokens.or(policy.limits.tokens);
            agent.begin_run(generation, most_tokens, turn, runs_of_turn);
            spent_seconds = agent.cost().model_seconds as u64;
        }
        let most_seconds = options.max_seconds.or(policy.limits.seconds);
        let standings = journal
            .earlier
            .iter()
            .flat_map(|earlier| &earlier.proof.criteria);
        Ok(Self {
            claims: standings.filter_map(CriterionResult::claim).collect(),
            journal,
            options,
            agent,
            workdir,
            reported_steps: Vec::new(),
            place: None,
            comparison: None,
            writers_cost: Cost::default(),
            _deadline: most_seconds.map(|most| deadline(most, spent_seconds)),
        })
    }

    /// Commits an intent that has a new turn, and carries it to evidence.
    pub fn begin(mut self) -> Result<Summary> {
        let writer = writer::choose(&self.options);
        let all = self.options.each_writer();
        for options in &all {
            writer::choose(options).require_ready(&self.workdir, self.journal.subject.tip)?;
        }
        let intent = &mut self.journal.intent;
        if intent.open_question().is_some() {
            intent.enter(State::Running, "the request can be read in two ways");
        } else {
            let reason = format!("the intent of turn {} is clear", intent.turn_id());
            intent.enter(State::Admitted, reason);
            if all.len() > 1 {
                intent.enter(
                    State::Running,
                    format!("{} writers write the code", all.len()),
                );
            } else if writer.works_here() {
                intent.enter(State::Running, format!("{} writes the code", writer.name()));
            }
        }
        self.journal.commit_intent(&self.workdir, &self.options)?;
        self.write()
    }

    /// Carries a committed intent to evidence.
    pub fn write(mut self) -> Result<Summary> {
        let mut attempts = Attempts::default();
        // Nothing is written until the question is answered, but the evidence records that it
        // waits.
        if self.journal.intent.open_question().is_some() {
            return self.conclude(attempts, None);
        }
        let mut chosen = None;
        if let Some(attempt) = self.chosen_attempt() {
            chosen = self.take_up(attempt)?;
        }
        let mut writer = writer::choose(&self.options);
        if !writer.works_here() {
            self.save_transcript()?;
            self.journal.hand_over(self.workdir)?;
            return history::summary_of_own(self.journal.workspace, &self.journal.subject);
        }
        // The model may have edited a manifest in another worktree, or in an earlier run.
        if writer.needs_model() {
            self.workdir.distrust_manifests();
        }
        let all = self.options.each_writer();
        if all.len() > 1 {
            return self.write_with_several(all);
        }
        let failure = self.rounds(writer.as_mut(), chosen, &mut attempts).err();
        // An agent that is still running must be gone before its worktree is.
        drop(writer);
        self.conclude(attempts, failure)
    }

    /// The main loop. It starts with `ready` if the first draft is written already. `attempts` keeps
    /// what was written, also when this fails.
    pub fn rounds(
        &mut self,
        writer: &mut dyn Writer,
        mut ready: Option<Draft>,
        attempts: &mut Attempts,
    ) -> Result<()> {
        let limits = &self.journal.subject.target.policy.limits;
        let most_rounds = self.options.rounds.unwrap_or(limits.rounds);
        loop {
            let last = attempts.all.last();
            let is_for_proof = last.is_some_and(|last| last.is_asked_for_proof);
            let draft = match ready.take() {
                Some(draft) => draft,
                None => self.draft(writer, last)?,
            };
            // The work was done already, and stands if the writer has nothing to add to its proof.
            if is_for_proof && !draft.ending.is_done() {
                return attempts.end_without_proof(draft.ending);
            }
            self.claims.extend_from_slice(&draft.claims);
            let mut attempt = self.attempt(draft, &attempts.all)?;
            let was_asked = attempts
                .all
                .iter()
                .any(|earlier| earlier.is_asked_for_proof);
            attempt.may_be_asked_for_proof = writer.can_add_proof() && !was_asked;
            let last_review = attempts.last_review();
            let attempt = attempts.all.push_mut(attempt);
            match attempt.draft.ending {
                // The tree may be damaged, and is never committed.
                Ending::Failed(_) => return Ok(()),
                // The tree may still be the best, so it is checked as far as the cause allows.
                Ending::CutShort(_) => return self.check(attempt),
                Ending::Asked(_) if attempt.assessment.changes.is_empty() => return Ok(()),
                Ending::Asked(_) => return self.check(attempt),
                Ending::Done | Ending::GaveUp(_) => self.check(attempt)?,
            }
            if attempt.is_worth_a_review() {
                // What the last review asked for stands until another has been given.
                attempt.review = last_review;
                if let Some(review) = self.review(&attempt.assessment)? {
                    attempt.review = Some(review);
                }
            }
            if attempts.end_round(&self.journal.intent, most_rounds) != RetryDecision::Retry {
                return Ok(());
            }
            let next = attempts.all.len() + 1;
            let events = self.workdir.events();
            events.info(format!("Round {next} of {most_rounds}"));
        }
    }

    /// Judges the code that the tip holds, and has none written. If that fails, nothing is recorded.
    pub fn verify(mut self, wants_review: bool) -> Result<Summary> {
        let mut attempt = self.attempt_at_tip()?;
        self.check(&mut attempt)?;
        if wants_review {
            attempt.review = self.review(&attempt.assessment)?;
        }
        self.conclude(Attempts::only(attempt), None)
    }

    /// Goes on with a turn whose code is finished and committed. More is written only if a check
    /// fails on that code.
    pub fn pick_up(mut self) -> Result<Summary> {
        let mut attempt = self.attempt_at_tip()?;
        let mut failure = self.check(&mut attempt).err();
        let has_failing_check = !attempt.assessment.findings.failing.is_empty();
        if has_failing_check && writer::choose(&self.options).works_here() {
            return self.write();
        }
        if failure.is_none() {
            match self.review(&attempt.assessment) {
                Ok(review) => attempt.review = review,
                Err(error) => failure = Some(error),
            }
        }
        self.conclude(Attempts::only(attempt), failure)
    }

    /// An unchecked attempt that stands for the code which is on the branch already.
    pub fn attempt_at_tip(&self) -> Result<Attempt> {
        let tip = self.journal.subject.tip;
        Ok(Attempt {
            draft: Draft::new(tip, Ending::Done),
            assessment: Assessment::unchecked(&self.workdir, &self.journal.subject, tip)?,
            is_new: false,
            may_be_asked_for_proof: false,
            is_asked_for_proof: false,
            review: None,
        })
    }

    /// Has the writer go on from the last attempt, or from the tip if there is none.
    fn draft(&mut self, writer: &mut dyn Writer, last: Option<&Attempt>) -> Result<Draft> {
        let subject = &self.journal.subject;
        let intent = &self.journal.intent;
        let project_checks = subject.target.projects.checks_for(&intent.files);
        // The writer may touch logic whatever the intent lists, so it is always told of the tests.
        let tier = self.journal.expected_tier().max(Tier::L2);
        let brief = Brief {
            intent,
            options: &self.options,
            target: &subject.target,
            checks: &checks::needed(&project_checks, tier, intent.checks()),
            tree: last.map_or(subject.tip, |last| last.draft.tree),
            problem: last.and_then(Attempt::problem),
            place: self.place,
        };
        let mut draft = writer.write(&brief, &mut self.workdir, self.agent.as_mut())?;
        self.reported_steps.append(&mut draft.steps);
        Ok(draft)
    }

    /// Makes an unchecked attempt of a draft. Code that an earlier attempt had keeps its review.
    fn attempt(&self, draft: Draft, earlier: &[Attempt]) -> Result<Attempt> {
        let assessment = Assessment::unchecked(&self.workdir, &self.journal.subject, draft.tree)?;
        let twin = earlier
            .iter()
            .rfind(|other| other.assessment.facts.tree == assessment.facts.tree);
        // A writer that finds unfinished code to be complete has made progress without an edit.
        let is_new = twin.is_none()
            && (!self.journal.is_at_tip(draft.tree)? || self.journal.holds_unfinished_code()?);
        Ok(Attempt {
            draft,
            assessment,
            is_new,
            may_be_asked_for_proof: false,
            is_asked_for_proof: false,
            review: twin.and_then(|twin| twin.review.clone()),
        })
    }

    /// Runs the checks on an attempt.
    pub fn check(&mut self, attempt: &mut Attempt) -> Result<()> {
        let intent = &self.journal.intent;
        // A writer waits for the first failure, and `verify` is asked for all of them.
        let order = if attempt.is_new {
            Order::AffectedFirst
        } else {
            Order::WholeSuite
        };
        attempt
            .assessment
            .check(&mut self.workdir, intent, &self.claims, order)
    }

    /// Keeps the model's prompts and replies so far in the local log, and its conversation for
    /// the next turn.
    pub fn save_transcript(&self) -> Result<()> {
        let Some(agent) = &self.agent else {
            return Ok(());
        };
        let local = self.journal.local();
        for exchange in agent.transcript() {
            local.log(exchange)?;
        }
        agent.save_conversation(&local)
    }
}

/// An alarm that goes off when `most_seconds` are over, of which `spent_seconds` are already.
fn deadline(most_seconds: u64, spent_seconds: u64) -> Alarm {
    let began = Instant::now();
    Alarm::new(move || {
        let is_over = began.elapsed().as_secs() + spent_seconds >= most_seconds;
        is_over.then(|| Error::budget(text::count(most_seconds as usize, "second")))
    })
}
