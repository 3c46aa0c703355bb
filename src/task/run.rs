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
use crate::history;
use crate::interrupt::Alarm;
use crate::ledger::Options;
use crate::record::{Evidence, RetryDecision, Review, State, Tier};
use crate::report::Summary;
use crate::text;
use crate::workdir::Workdir;
use crate::writer::{self, Brief, Draft, Ending, Writer};

pub struct TaskRun<'a> {
    pub journal: Journal<'a>,
    pub options: Options,
    pub agent: Option<Agent>,
    pub workdir: Workdir<'a>,
    _deadline: Option<Alarm>,
}

impl<'a> TaskRun<'a> {
    /// The budget starts here, less what the model has spent on reading the request.
    pub fn open(
        journal: Journal<'a>,
        options: Options,
        mut agent: Option<Agent>,
        mut workdir: Workdir<'a>,
    ) -> Result<Self> {
        let Journal {
            subject,
            intent,
            earlier,
            ..
        } = &journal;
        let policy = &subject.target.policy;
        workdir.prepare(subject.tip)?;
        if let Some(agent) = &mut agent {
            let runs = earlier
                .iter()
                .flat_map(Evidence::runs)
                .filter(|run| run.turn_id == intent.turn_id());
            let generation = options
                .generation
                .as_ref()
                .unwrap_or(&policy.generation)
                .clone();
            agent.begin_run(
                generation,
                options.max_tokens.or(policy.limits.tokens),
                intent.turn_id(),
                runs.count(),
            );
        }
        let (began, read) = (
            Instant::now(),
            agent
                .as_ref()
                .map_or(0, |agent| agent.cost().model_seconds as u64),
        );
        let deadline = options.max_seconds.or(policy.limits.seconds).map(|most| {
            let spent = move || Error::budget(text::count(most as usize, "second"));
            Alarm::new(move || (began.elapsed().as_secs() + read >= most).then(spent))
        });
        Ok(Self {
            journal,
            options,
            agent,
            workdir,
            _deadline: deadline,
        })
    }

    /// Commits an intent that has a new turn, and carries it to evidence.
    pub fn begin(mut self) -> Result<Summary> {
        let (writer, intent) = (writer::choose(&self.options), &mut self.journal.intent);
        writer.require_ready(&self.workdir, self.journal.subject.tip)?;
        if intent.open_question().is_some() {
            intent.enter(State::Running, "the request can be read in two ways");
        } else {
            intent.enter(
                State::Admitted,
                format!("the intent of turn {} is clear", intent.turn_id()),
            );
            if writer.works_here() {
                intent.enter(State::Running, format!("{} writes the code", writer.name()));
            }
        }
        self.journal.commit_intent(&self.workdir, &self.options)?;
        self.write()
    }

    /// Carries a committed intent to evidence.
    pub fn write(mut self) -> Result<Summary> {
        let (mut writer, mut attempts) = (writer::choose(&self.options), Attempts::default());
        if self.journal.intent.open_question().is_some() {
            return self.conclude(attempts, Ok(()));
        }
        if !writer.works_here() {
            self.save_transcript()?;
            self.journal.hand_over(self.workdir)?;
            return history::summary_of_own(self.journal.workspace, &self.journal.subject);
        }
        let played = self.rounds(writer.as_mut(), &mut attempts);
        self.conclude(attempts, played)
    }

    /// The main loop. `attempts` keeps what was written, also when this fails.
    fn rounds(&mut self, writer: &mut dyn Writer, attempts: &mut Attempts) -> Result<()> {
        let most = self
            .options
            .rounds
            .unwrap_or(self.journal.subject.target.policy.limits.rounds);
        loop {
            let draft = self.draft(writer, attempts.all.last())?;
            let attempt = self.attempt(draft, &attempts.all)?;
            let wish = attempts
                .all
                .iter()
                .rev()
                .find_map(|earlier| earlier.review.clone());
            let attempt = attempts.all.push_mut(attempt);
            self.check(attempt)?;
            if attempt.is_worth_a_review() {
                // What the last review asked for stands until another has been given.
                attempt.review = wish;
                attempt.review = self.review(&attempt.assessment)?.or(attempt.review.take());
            }
            if attempts.decide(&self.journal.intent, most) != RetryDecision::Retry {
                return Ok(());
            }
            self.workdir
                .events()
                .info(format!("Round {} of {most}", attempts.all.len() + 1));
        }
    }

    /// Judges the code that the tip holds, and has none written. If that fails, nothing is recorded.
    pub fn verify(mut self, wants_review: bool) -> Result<Summary> {
        let mut attempt = self.attempt_at_tip()?;
        self.check(&mut attempt)?;
        if wants_review {
            attempt.review = self.review(&attempt.assessment)?;
        }
        self.conclude(
            Attempts {
                all: vec![attempt],
                rounds: Vec::new(),
            },
            Ok(()),
        )
    }

    /// Goes on with a turn whose code is finished and committed. More is written only if that fails.
    pub fn pick_up(mut self) -> Result<Summary> {
        let mut attempt = self.attempt_at_tip()?;
        let checked = self.check(&mut attempt);
        if !attempt.assessment.findings.failing.is_empty()
            && writer::choose(&self.options).works_here()
        {
            return self.write();
        }
        let judged = checked
            .and_then(|()| self.review(&attempt.assessment))
            .map(|review| attempt.review = review);
        self.conclude(
            Attempts {
                all: vec![attempt],
                rounds: Vec::new(),
            },
            judged,
        )
    }

    pub fn attempt_at_tip(&self) -> Result<Attempt> {
        Ok(Attempt {
            is_new: false,
            ..self.attempt(Draft::new(self.journal.subject.tip, Ending::Done), &[])?
        })
    }

    fn draft(&mut self, writer: &mut dyn Writer, last: Option<&Attempt>) -> Result<Draft> {
        let Journal {
            subject, intent, ..
        } = &self.journal;
        let checks = checks::needed(
            &subject.target.projects.checks_for(&intent.files),
            self.journal.expected_tier().max(Tier::L2),
            intent.checks(),
        );
        let (tree, problem) = (
            last.map_or(subject.tip, |last| last.draft.tree),
            last.and_then(Attempt::problem),
        );
        let brief = Brief {
            intent,
            options: &self.options,
            target: &subject.target,
            checks: &checks,
            tree,
            problem,
        };
        writer.write(&brief, &mut self.workdir, self.agent.as_mut())
    }

    /// Code that an earlier attempt had keeps its review.
    fn attempt(&self, draft: Draft, earlier: &[Attempt]) -> Result<Attempt> {
        let assessment = Assessment::unchecked(&self.workdir, &self.journal.subject, draft.tree)?;
        let twin = earlier
            .iter()
            .rfind(|other| other.assessment.facts.tree == assessment.facts.tree);
        let is_new = twin.is_none()
            && (!self.journal.is_at_tip(draft.tree)? || self.journal.holds_unfinished_code()?);
        Ok(Attempt {
            draft,
            assessment,
            is_checked: false,
            is_new,
            review: twin.and_then(|twin| twin.review.clone()),
        })
    }

    /// Work that was cut short is checked too, as far as its cause allows.
    pub fn check(&mut self, attempt: &mut Attempt) -> Result<()> {
        if let Ending::Failed(error) = &attempt.draft.ending {
            return Err(error.clone());
        }
        let checked = attempt
            .assessment
            .check(&mut self.workdir, &self.journal.intent);
        attempt.is_checked = checked.is_ok();
        match &attempt.draft.ending {
            Ending::CutShort(error) => Err(error.clone()),
            _ => checked,
        }
    }

    pub fn reviewer(&mut self) -> Option<&mut Agent> {
        self.agent.as_mut().filter(|_| !self.options.no_review)
    }

    fn review(&mut self, assessment: &Assessment) -> Result<Option<Review>> {
        let (repo, intent) = (self.journal.repo(), self.journal.intent.clone());
        let may_raise = assessment.facts.rules.model_raises_tier;
        let Some(agent) = self.reviewer() else {
            return Ok(None);
        };
        let diffs = assessment
            .changes
            .iter()
            .map(|change| Ok((change.path.clone(), repo.patch(change)?)));
        agent.review(
            &intent,
            &diffs.collect::<Result<Vec<_>>>()?,
            &assessment.findings.results,
            may_raise,
        )
    }

    /// Keeps the model's prompts and replies so far in the local log.
    pub fn save_transcript(&self) -> Result<()> {
        let local = self.journal.local();
        self.agent
            .iter()
            .flat_map(Agent::transcript)
            .try_for_each(|exchange| local.log(exchange))
    }
}
