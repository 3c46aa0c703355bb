//! Ends a run: commits its best attempt, and the evidence of what it has found and spent.

use std::collections::BTreeSet;

use super::assessment::Assessment;
use super::attempt::Attempt;
use super::ending::{self, Writing};
use super::journal::Journal;
use super::retry::Attempts;
use super::run::TaskRun;
use crate::agent::Agent;
use crate::error::{Error, Kind, Result};
use crate::gate::Facts;
use crate::record::{
    Cost, DeepReview, DiffStat, Evidence, Round, StepTokens, StopReason, Tier, Trigger,
};
use crate::report::Summary;
use crate::text::{self, one_line};
use crate::writer::{self, Ending};
use crate::{audit, history, interrupt, secrets};

/// Of a longer run, the record keeps the first and the last.
const RECORDED_STEPS: usize = 80;

/// What a run adds to the findings about its committed code.
#[derive(Default)]
struct Account {
    rounds: Vec<Round>,
    /// How many attempts were written.
    written: u32,
    writer: Option<String>,
    gave_up: Option<String>,
    remarks: Vec<String>,
    invented: Vec<String>,
    deep_review: Option<DeepReview>,
    /// The first.
    error: Option<Error>,
}

impl TaskRun<'_> {
    /// `played` is how the rounds ended. Whatever has failed, evidence is committed if it can be.
    pub fn conclude(mut self, mut attempts: Attempts, played: Result<()>) -> Result<Summary> {
        interrupt::clear();
        let mut account = self.account(&mut attempts, played)?;
        let best = attempts.best(&self.journal.intent);
        let kept = attempts.all.iter().take(best.map_or(0, |best| best + 1));
        account.invented = kept
            .flat_map(|attempt| attempt.draft.invented.clone())
            .collect();
        let cut_short = attempts
            .all
            .last()
            .filter(|last| last.is_new && !matches!(last.draft.ending, Ending::Done));
        let cut_short = cut_short
            .filter(|_| best != Some(attempts.all.len() - 1))
            .map(|last| last.draft.tree);
        let mut attempt = self.commit_best(
            best.map(|best| attempts.all.swap_remove(best)),
            &mut account,
        )?;
        for raise in attempt.review.iter().flat_map(|review| &review.sensitive) {
            attempt.assessment.facts.raise(raise);
        }
        if let Some(tree) = cut_short {
            account
                .remarks
                .extend(self.journal.rescue(&self.workdir, tree)?);
        }
        if account.error.is_none() && account.gave_up.is_none() && attempt.is_checked {
            account.error = self
                .deep_review(&attempt.assessment)
                .map(|review| account.deep_review = review)
                .err();
        }
        interrupt::clear();
        self.save_transcript()?;
        let error = account.error.clone();
        let recorded = self
            .evidence(attempt, account)
            .and_then(|evidence| self.journal.commit_evidence(&self.workdir, evidence));
        // If this fails too, the first error is the one to report.
        recorded.map_err(|second| error.clone().unwrap_or(second))?;
        let Journal {
            workspace, subject, ..
        } = self.journal;
        drop(self.workdir);
        // Judge what git stored, so that this verdict matches every later one.
        let error = error.filter(|error| error.kind != Kind::Budget);
        Ok(Summary {
            error,
            ..history::summary_of_own(workspace, &subject)?
        })
    }

    /// Also takes a draft that may be damaged out of `attempts`, and saves it aside.
    fn account(&self, attempts: &mut Attempts, played: Result<()>) -> Result<Account> {
        let was_written = |attempt: &&Attempt| attempt.is_new || !attempts.rounds.is_empty();
        let mut account = Account {
            rounds: attempts.rounds.clone(),
            written: attempts.all.iter().filter(was_written).count() as u32,
            gave_up: attempts
                .all
                .last()
                .and_then(Attempt::gave_up)
                .map(String::from),
            writer: attempts
                .all
                .iter()
                .rev()
                .find_map(|attempt| attempt.draft.writer.clone()),
            error: played.err(),
            ..Account::default()
        };
        if let Some(failed) = attempts
            .all
            .pop_if(|last| matches!(last.draft.ending, Ending::Failed(_)))
        {
            account
                .remarks
                .extend(self.journal.rescue(&self.workdir, failed.draft.tree)?);
        }
        if let Some(why_not) = attempts.refusal() {
            self.workdir
                .events()
                .info(format!("No further round: {why_not}"));
            account
                .remarks
                .push(format!("no further round was admitted: {why_not}"));
        }
        Ok(account)
    }

    /// Returns the attempt that the tip then holds.
    fn commit_best(&mut self, best: Option<Attempt>, account: &mut Account) -> Result<Attempt> {
        let Some(mut best) = best else {
            return self.attempt_at_tip();
        };
        account.remarks.append(&mut best.draft.remarks);
        if self.journal.is_at_tip(best.draft.tree)? {
            return Ok(best);
        }
        let is_finished = matches!(best.draft.ending, Ending::Done) && account.gave_up.is_none();
        if let Err(error) = self.journal.commit_code(
            &self.workdir,
            best.draft.tree,
            best.draft.message.as_deref(),
            is_finished,
        ) {
            interrupt::clear();
            account.error.get_or_insert(error);
            account
                .remarks
                .extend(self.journal.rescue(&self.workdir, best.draft.tree)?);
            account.invented.clear();
            return self.attempt_at_tip();
        }
        if !self.journal.is_at_tip(best.draft.tree)? {
            self.workdir
                .events()
                .notice("a commit hook changed the code, so the checks run again");
            let mut changed = self.attempt_at_tip()?;
            account.error = account
                .error
                .take()
                .or_else(|| self.check(&mut changed).err());
            (best.assessment, best.is_checked) = (changed.assessment, changed.is_checked);
        }
        Ok(best)
    }

    /// Has the model read the files from L3 up, except those that it has read as they are.
    fn deep_review(&mut self, assessment: &Assessment) -> Result<Option<DeepReview>> {
        let (repo, intent) = (self.journal.repo(), self.journal.intent.clone());
        let is_wanted =
            ![StopReason::ChecksFailed, StopReason::NoChange].contains(&assessment.stop_reason());
        let Some(agent) = self.reviewer().filter(|_| is_wanted) else {
            return Ok(None);
        };
        let mut diffs = Vec::new();
        for tier in [Tier::L4, Tier::L3] {
            for file in assessment
                .facts
                .without_deep_review(tier)
                .into_iter()
                .filter(|file| file.risk.tier == tier)
            {
                diffs.push((file.change.clone(), repo.patch(&(&file.change).into())?));
            }
        }
        let browser = agent.browser(repo, assessment.tree);
        (!diffs.is_empty())
            .then(|| agent.deep_review(browser, &intent, &diffs))
            .transpose()
    }

    fn writing<'w>(&self, attempt: &Attempt, gave_up: Option<&'w str>) -> Result<Writing<'w>> {
        Ok(match (gave_up, &attempt.draft.ending) {
            (Some(reason), _) => Writing::GaveUp(reason),
            (_, Ending::CutShort(_)) if attempt.is_new => Writing::CutShort,
            // A person says that they are done by asking for the verdict.
            _ if attempt.is_new || !writer::choose(&self.options).works_here() => Writing::Finished,
            _ => Writing::Idle {
                is_under_way: self.journal.holds_unfinished_code()?,
            },
        })
    }

    fn evidence(&self, attempt: Attempt, account: Account) -> Result<Evidence> {
        let Journal {
            intent,
            subject,
            earlier,
            ..
        } = &self.journal;
        let (earlier, agent, assessment) =
            (earlier.as_ref(), self.agent.as_ref(), &attempt.assessment);
        let with_earlier = |of: fn(&Evidence) -> &Vec<String>, new: Vec<String>| {
            let mut all = earlier.map(of).cloned().unwrap_or_default();
            all.extend(
                new.into_iter()
                    .filter(|item| earlier.is_none_or(|earlier| !of(earlier).contains(item))),
            );
            all
        };
        let model = agent.map(Agent::cost).unwrap_or_default();
        let (steps, step_tokens) = abridged(agent.map(Agent::steps).unwrap_or_default());
        let mut evidence = Evidence {
            review: ending::standing_review(attempt.review.clone(), earlier),
            deep_review: joined(earlier, account.deep_review, &assessment.facts),
            invented_tests: with_earlier(|e| &e.invented_tests, account.invented),
            code_sent_to: with_earlier(
                |e| &e.code_sent_to,
                agent.and_then(Agent::sent_to).into_iter().collect(),
            ),
            model: agent.map(Agent::model_name),
            writer: account
                .writer
                .or_else(|| earlier.filter(|_| account.written == 0)?.writer.clone()),
            steps,
            step_tokens,
            rounds: account.rounds,
            cost: Cost {
                check_seconds: self.workdir.seconds(),
                rounds: account.written,
                ..model
            }
            .rounded(),
            ..assessment.evidence(&self.workdir, intent)?
        };
        let writing = self.writing(&attempt, account.gave_up.as_deref())?;
        let is_revision = intent
            .turns
            .last()
            .is_some_and(|turn| turn.trigger == Trigger::Revision);
        let is_unwritten = is_revision
            && !self
                .journal
                .code_commits()?
                .iter()
                .any(|(_, is_of_turn)| *is_of_turn);
        evidence.unfinished =
            ending::unfinished(intent, &evidence, earlier, &writing, is_unwritten);
        evidence.stop_reason =
            ending::stop_reason(intent, &evidence, &writing, account.error.as_ref());
        let stopped = account.error.iter().map(ending::remark).collect();
        evidence.uncovered = [
            stopped,
            account.remarks,
            evidence.uncovered.clone(),
            unread(&evidence),
        ]
        .concat();

        // It is cleaned here, so that it can be compared with the evidence that is recorded.
        secrets::clean_record(&Evidence {
            commit: Some(subject.tip.to_string()),
            edit: self.edit(assessment)?,
            commit_marks: self.commit_marks()?,
            earlier: earlier.map(Evidence::runs).unwrap_or_default(),
            ..evidence
        })
    }

    /// Since the run before, or since the base where a rebase has taken that run's commit away.
    fn edit(&self, assessment: &Assessment) -> Result<Vec<DiffStat>> {
        let (repo, earlier) = (self.journal.repo(), self.journal.earlier.as_ref());
        let commit = earlier.and_then(|earlier| crate::git::id(earlier.commit.as_ref()?));
        let Some(from) = commit.filter(|&commit| repo.reaches(self.journal.subject.tip, commit))
        else {
            return repo.diffstat(&assessment.changes);
        };
        let mut changes = audit::code_changes(repo, from, assessment.tree)?;
        // A merge of the target brings changes that are not the task's.
        changes.retain(|change| {
            assessment.changes.iter().any(|own| own.path == change.path)
                || earlier.is_some_and(|earlier| earlier.changed_files.contains(&change.path))
        });
        repo.diffstat(&changes)
    }

    fn commit_marks(&self) -> Result<Vec<String>> {
        let Journal {
            subject, intent, ..
        } = &self.journal;
        let commits = self
            .journal
            .repo()
            .commits(subject.tip, &[self.workdir.base(), subject.target.tip])?;
        let unnamed = commits
            .iter()
            .filter(|commit| !commit.names_task(&intent.id));
        Ok(unnamed
            .map(|commit| commit.mark())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect())
    }
}

fn abridged(steps: &[(String, StepTokens)]) -> (Vec<String>, Vec<StepTokens>) {
    let (half, left_out) = (
        RECORDED_STEPS / 2,
        steps.len().saturating_sub(RECORDED_STEPS),
    );
    let mut steps = steps.to_vec();
    if left_out > 0 {
        let gap = format!("({} left out)", text::count(left_out, "step"));
        steps.splice(half..half + left_out, [(gap, StepTokens::default())]);
    }
    steps.into_iter().unzip()
}

/// Joins a new deep review with what an earlier one said about files that have not changed since.
fn joined(
    earlier: Option<&Evidence>,
    new: Option<DeepReview>,
    facts: &Facts,
) -> Option<DeepReview> {
    let mut kept = earlier
        .and_then(|earlier| earlier.deep_review.clone())
        .unwrap_or_default();
    kept.files
        .retain(|read| facts.files.iter().any(|file| file.change == *read));
    kept.findings
        .retain(|finding| kept.files.iter().any(|read| read.path == finding.path));
    kept.unread.retain(|unread| {
        facts
            .files
            .iter()
            .any(|file| file.change.path == unread.path)
    });
    match new {
        Some(new) => Some(DeepReview {
            files: [kept.files, new.files].concat(),
            findings: [kept.findings, new.findings].concat(),
            ..new
        }),
        None => (!kept.files.is_empty()).then_some(kept),
    }
}

/// The lines for Uncovered about what no person or model has read.
fn unread(evidence: &Evidence) -> Vec<String> {
    let mut lines = Vec::new();
    if !evidence.invented_tests.is_empty() {
        lines.push(format!(
            "the model invented tests, which no person has read: {}",
            text::some_of(&evidence.invented_tests)
        ));
    }
    for unread in evidence
        .deep_review
        .iter()
        .flat_map(|review| &review.unread)
    {
        lines.push(format!(
            "the deep review did not read {}: {}",
            one_line(&unread.path),
            unread.reason
        ));
    }
    match &evidence.review {
        None if !evidence.changed_files.is_empty() => {
            lines.push("no model reviewed the change".into())
        }
        Some(review) if !review.unread.is_empty() => lines.push(format!(
            "the review did not read {}",
            text::some_of(&review.unread)
        )),
        _ => {}
    }
    lines
}
