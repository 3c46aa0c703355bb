//! Ends a run: commits its best attempt, and then its evidence.

use super::attempt::Attempt;
use super::retry::Attempts;
use super::run::TaskRun;
use crate::error::{Error, Kind, Result};
use crate::git::Oid;
use crate::record::{DeepReview, Round};
use crate::report::Summary;
use crate::report::commit::CodeMessage;
use crate::secrets;
use crate::writer::Ending;
use crate::{history, interrupt};

/// What a run adds to the findings about its committed code.
pub struct RunAccount {
    /// How the writer ended its last draft.
    pub ending: Ending,
    /// The first error outside the writer.
    pub failure: Option<Error>,
    /// Whether the last draft ranked best.
    pub is_last_draft_best: bool,
    pub rounds: Vec<Round>,
    /// How many attempts were written.
    pub written: u32,
    /// The name and version of the other coding agent that wrote them, if one did.
    pub other_agent: Option<String>,
    /// Lines for the evidence's list of what is not covered.
    pub remarks: Vec<String>,
    /// The tests in the committed code that a model wrote, each as `path: name`.
    pub invented_tests: Vec<String>,
    pub deep_review: Option<DeepReview>,
}

impl RunAccount {
    fn new(attempts: &Attempts, failure: Option<Error>) -> Self {
        Self {
            ending: attempts.ending(),
            failure,
            is_last_draft_best: false,
            rounds: attempts.rounds.clone(),
            written: attempts.written() as u32,
            other_agent: attempts.other_agent(),
            remarks: Vec::new(),
            invented_tests: Vec::new(),
            deep_review: None,
        }
    }

    /// The error that ended the run early. The writer's came first, if it had one.
    pub fn error(&self) -> Option<&Error> {
        self.ending.error().or(self.failure.as_ref())
    }
}

impl TaskRun<'_> {
    /// Ends the run, which `failure` may have broken off. Whatever has failed, evidence is committed
    /// if it can be.
    pub fn conclude(mut self, attempts: Attempts, failure: Option<Error>) -> Result<Summary> {
        // The signal that stopped the rounds must not also stop the commits that record them.
        interrupt::clear();
        let mut account = RunAccount::new(&attempts, failure);
        let mut attempt = self.commit_best(attempts, &mut account)?;
        if let Ending::Asked(question) = &account.ending {
            // This follows the code, whose tree holds the intent as it was before.
            self.journal.intent.question = Some(question.clone());
            self.journal.commit_intent(&self.workdir, &self.options)?;
        }
        for raise in attempt.review.iter().flat_map(|review| &review.sensitive) {
            attempt.assessment.facts.raise(raise);
        }
        let went_well = account.ending.is_done() && account.failure.is_none();
        if went_well && attempt.assessment.has_findings() {
            match self.deep_review(&attempt.assessment) {
                Ok(review) => account.deep_review = review,
                Err(error) => account.failure = Some(error),
            }
        }

        // Another signal may have come during the deep review.
        interrupt::clear();
        self.save_transcript()?;
        let error = account.error().cloned();
        if let Err(second_error) = self.record(&attempt, account) {
            // The error that ended the run came first, and may be the cause of this one.
            return Err(error.unwrap_or(second_error));
        }

        drop(self.workdir);
        // The summary judges what git stored, so that this verdict matches every later one.
        let summary = history::summary_of_own(self.journal.workspace, &self.journal.subject)?;
        // A spent budget is a stop that the user asked for, and the stop reason already tells of it.
        let error = error.filter(|error| error.kind != Kind::Budget);
        Ok(Summary { error, ..summary })
    }

    fn record(&mut self, attempt: &Attempt, account: RunAccount) -> Result<()> {
        let evidence = self.evidence(attempt, account)?;
        self.journal.commit_evidence(&self.workdir, evidence)
    }

    /// Commits the best attempt, and saves aside an unfinished one that is passed over. Returns the
    /// attempt that the tip then holds.
    fn commit_best(&mut self, mut attempts: Attempts, account: &mut RunAccount) -> Result<Attempt> {
        // This is counted before a damaged draft is removed, so that the one before it is not taken
        // for the last.
        let count = attempts.all.len();
        if matches!(account.ending, Ending::Failed(_))
            && let Some(damaged) = attempts.all.pop()
        {
            self.save_aside(damaged.draft.tree, account)?;
        }
        if let Some(why_not) = attempts.refusal() {
            let events = self.workdir.events();
            events.info(format!("No further round: {why_not}"));
            let remark = format!("no further round was admitted: {why_not}");
            account.remarks.push(remark);
        }
        let Some(best) = attempts.best(&self.journal.intent) else {
            return self.attempt_at_tip();
        };
        account.is_last_draft_best = best + 1 == count;
        // Each attempt builds on those before it, so the best holds their tests too.
        for attempt in &attempts.all[..=best] {
            account
                .invented_tests
                .extend_from_slice(&attempt.draft.invented_tests);
        }

        // A last round that changed nothing, as one for more proof may, does not make the code old.
        let code = &attempts.all[best].assessment.facts.tree;
        let mut so_far = attempts.all[..=best].iter();
        let is_new = so_far.any(|it| it.is_new && it.assessment.facts.tree == *code);
        attempts.all[best].is_new = is_new;

        let passed_over = attempts.all.split_off(best + 1);
        let committed = self.commit_attempt(attempts.all.swap_remove(best), account)?;
        // Unfinished work may have lost only for being half done, so a person may still want it.
        if let Some(last) = passed_over.last()
            && last.is_new
            && !last.draft.ending.is_done()
        {
            self.save_aside(last.draft.tree, account)?;
        }
        Ok(committed)
    }

    /// Commits the code of `attempt`, and returns the attempt that the tip then holds.
    fn commit_attempt(
        &mut self,
        mut attempt: Attempt,
        account: &mut RunAccount,
    ) -> Result<Attempt> {
        account.remarks.append(&mut attempt.draft.remarks);
        let tree = attempt.draft.tree;
        if self.journal.is_at_tip(tree)? {
            return Ok(attempt);
        }
        // A writer that later gave up or asked has taken back its word that this draft was done.
        let is_taken_back = matches!(account.ending, Ending::GaveUp(_) | Ending::Asked(_));
        let is_finished = attempt.draft.ending.is_done() && !is_taken_back;
        let message = CodeMessage {
            typed: self.options.message.as_deref().map(secrets::clean),
            written: attempt.draft.message.as_deref().map(secrets::clean),
            effect: attempt.assessment.effect(self.workdir.repo()),
            is_finished,
        };
        if let Err(error) = self.journal.commit_code(&self.workdir, tree, &message) {
            interrupt::clear();
            account.failure.get_or_insert(error);
            self.save_aside(tree, account)?;
            // The tests were in the code that could not be committed.
            account.invented_tests.clear();
            return self.attempt_at_tip();
        }
        if !self.journal.is_at_tip(tree)? {
            let events = self.workdir.events();
            events.notice("a commit hook changed the code, so the checks run again");
            let mut changed = self.attempt_at_tip()?;
            if account.error().is_none() {
                account.failure = self.check(&mut changed).err();
            }
            attempt.assessment = changed.assessment;
        }
        Ok(attempt)
    }

    /// Keeps a tree that is not committed as a patch, and has the evidence say where.
    fn save_aside(&self, tree: Oid, account: &mut RunAccount) -> Result<()> {
        if let Some(remark) = self.journal.rescue(&self.workdir, tree)? {
            account.remarks.push(remark);
        }
        Ok(())
    }
}
