//! Puts a run's evidence together: what its checks found, what it spent, and how it ended.

use std::collections::BTreeSet;

use super::assessment::Assessment;
use super::attempt::Attempt;
use super::conclude::RunAccount;
use super::outcome::{self, CodeOrigin, EndedRun};
use super::review::{standing_deep_review, standing_review};
use super::run::TaskRun;
use crate::agent::Agent;
use crate::error::{Error, Result};
use crate::finding::Limitation;
use crate::record::{Cost, DiffStat, Evidence, StepTokens, Trigger};
use crate::{audit, git, report, secrets, text, verify, writer};

/// How many steps are recorded. Of a longer run, the record keeps the first and the last.
const RECORDED_STEPS: usize = 80;

impl TaskRun<'_> {
    /// The evidence for `attempt`, which the tip holds.
    pub fn evidence(&self, attempt: &Attempt, account: RunAccount) -> Result<Evidence> {
        let intent = &self.journal.intent;
        let earlier = self.journal.earlier.as_ref();
        let assessment = &attempt.assessment;
        let mut evidence = assessment.evidence(&self.workdir, intent)?;
        evidence.review = standing_review(attempt.review.clone(), earlier);

        let run = EndedRun {
            intent,
            earlier,
            ending: &account.ending,
            failure: account.failure.as_ref(),
            code: self.code_origin(attempt, &account)?,
            is_revision_unwritten: self.is_revision_unwritten()?,
        };
        let outcome = outcome::decide(&run, &evidence);
        evidence.stop_reason = outcome.stop_reason;
        evidence.unfinished = outcome.unfinished;

        let mut uncovered = Vec::new();
        if let Some(error) = account.error() {
            uncovered.push(early_stop_remark(error));
        }
        self.add_writing(&mut evidence, &account);
        evidence.deep_review =
            standing_deep_review(account.deep_review, earlier, &assessment.facts);
        uncovered.extend(account.remarks);
        uncovered.append(&mut evidence.uncovered);
        uncovered.extend(unread_remarks(&evidence));
        let mut limitations =
            verify::limitations(&self.workdir, &assessment.facts, &evidence.verifier_result);
        if evidence.review.is_none() && !evidence.changed_files.is_empty() {
            limitations.push(Limitation::NoReview);
        }
        uncovered.extend(report::uncovered::closing_line(&limitations));
        evidence.uncovered = uncovered;

        evidence.commit = Some(self.journal.subject.tip.to_string());
        evidence.edit = self.edit_of_run(assessment)?;
        evidence.commit_marks = self.commit_marks()?;
        evidence.earlier = earlier.map(Evidence::runs).unwrap_or_default();
        // It is cleaned here, so that it can be compared with the evidence that is recorded.
        secrets::clean_record(&evidence)
    }

    /// Fills in who wrote the code, in which steps and at what cost.
    fn add_writing(&self, evidence: &mut Evidence, account: &RunAccount) {
        evidence.rounds.clone_from(&account.rounds);
        evidence.writer.clone_from(&account.other_agent);
        evidence.comparison.clone_from(&self.comparison);
        if let Some(earlier) = &self.journal.earlier {
            // These two lists are about the whole task, and not about one run.
            evidence.invented_tests.clone_from(&earlier.invented_tests);
            evidence.code_sent_to.clone_from(&earlier.code_sent_to);
            // A run that wrote nothing leaves the credit with whoever wrote the code.
            if account.written == 0 && evidence.writer.is_none() {
                evidence.writer.clone_from(&earlier.writer);
            }
            if account.written == 0 && evidence.comparison.is_none() {
                evidence.comparison.clone_from(&earlier.comparison);
            }
        }
        let mut new_tests = account.invented_tests.clone();
        new_tests.retain(|test| !evidence.invented_tests.contains(test));
        evidence.invented_tests.extend(new_tests);

        let agent = self.agent.as_ref();
        if let Some(server) = agent.and_then(Agent::sent_to)
            && !evidence.code_sent_to.contains(&server)
        {
            evidence.code_sent_to.push(server);
        }
        evidence.model = agent.map(Agent::model_name);
        let mut steps = agent.map(Agent::steps).unwrap_or_default().to_vec();
        for line in &self.reported_steps {
            steps.push((line.clone(), StepTokens::default()));
        }
        (evidence.steps, evidence.step_tokens) = abridged(&steps).into_iter().unzip();
        // Another agent does not say what a step has cost.
        if agent.is_none() {
            evidence.step_tokens.clear();
        }
        let cost = Cost {
            check_seconds: self.workdir.seconds() + self.writers_cost.check_seconds,
            // The rounds of several writers include those of the one whose code is kept.
            rounds: account.written.max(self.writers_cost.rounds),
            ..agent.map(Agent::cost).unwrap_or_default()
        };
        evidence.cost = cost.rounded();
    }

    /// Says where the code of `attempt`, which the tip holds, came from.
    fn code_origin(&self, attempt: &Attempt, account: &RunAccount) -> Result<CodeOrigin> {
        let origin = if attempt.is_new && account.is_last_draft_best {
            CodeOrigin::LastDraft
        } else if attempt.is_new {
            CodeOrigin::EarlierDraft
        } else if !writer::choose(&self.options).works_here() {
            CodeOrigin::Person
        } else if self.journal.holds_unfinished_code()? {
            CodeOrigin::UnfinishedRun
        } else {
            CodeOrigin::EarlierRun
        };
        Ok(origin)
    }

    /// Whether the present turn is a revision for which no code has been committed.
    fn is_revision_unwritten(&self) -> Result<bool> {
        let turn = self.journal.intent.turns.last();
        let is_revision = turn.is_some_and(|turn| turn.trigger == Trigger::Revision);
        Ok(is_revision && self.journal.code_commits_of_turn()?.is_empty())
    }

    /// What has changed since the run before, or since the base where a rebase has taken that run's
    /// commit away.
    fn edit_of_run(&self, assessment: &Assessment) -> Result<Vec<DiffStat>> {
        let repo = self.journal.repo();
        if let Some(earlier) = &self.journal.earlier
            && let Some(commit) = earlier.commit.as_deref().and_then(git::id)
            && repo.reaches(self.journal.subject.tip, commit)
        {
            let mut changes = audit::code_changes(repo, commit, assessment.tree)?;
            // A merge of the target brings changes that are not the task's.
            changes.retain(|change| {
                assessment.changes.iter().any(|own| own.path == change.path)
                    || earlier.changed_files.contains(&change.path)
            });
            return repo.diffstat(&changes);
        }
        repo.diffstat(&assessment.changes)
    }

    /// The marks by which those of the branch's commits that do not name the task can be found again.
    fn commit_marks(&self) -> Result<Vec<String>> {
        let subject = &self.journal.subject;
        let hidden = [self.workdir.base(), subject.target.tip];
        let mut marks = BTreeSet::new();
        for commit in self.journal.repo().commits(subject.tip, &hidden)? {
            if !commit.names_task(&self.journal.intent.id) {
                marks.insert(commit.mark());
            }
        }
        Ok(marks.into_iter().collect())
    }
}

/// The steps to record, with one line in place of the middle of a long run.
fn abridged(steps: &[(String, StepTokens)]) -> Vec<(String, StepTokens)> {
    let mut kept = steps.to_vec();
    let left_out = steps.len().saturating_sub(RECORDED_STEPS);
    if left_out > 0 {
        let start = RECORDED_STEPS / 2;
        let gap = format!("({} left out)", text::count(left_out, "step"));
        kept.splice(start..start + left_out, [(gap, StepTokens::default())]);
    }
    kept
}

/// The evidence's line about the error that ended a run early.
pub fn early_stop_remark(error: &Error) -> String {
    // Any further lines are a command's output, such as a commit hook's, which may be private.
    let first_line = error.message.lines().next().unwrap_or_default();
    let cause = text::shorten(first_line.trim_end_matches(':'), 300);
    format!("the run stopped early: {cause}")
}

/// The evidence's lines about what no person or model has read.
fn unread_remarks(evidence: &Evidence) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(review) = &evidence.deep_review {
        for unread in &review.unread {
            let path = text::one_line(&unread.path);
            lines.push(format!(
                "the deep review did not read {path}: {}",
                unread.reason
            ));
        }
    }
    if let Some(review) = evidence
        .review
        .as_ref()
        .filter(|review| !review.unread.is_empty())
    {
        let paths = text::some_of(&review.unread);
        lines.push(format!("the review did not read {paths}"));
    }
    lines
}
