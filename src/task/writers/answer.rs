//! Takes up the attempt that the answer to the writers' question has chosen.
//!
//! All that this needs is in the records and under the attempts' refs, so the answer may come from
//! another process, on another day.

use crate::audit;
use crate::error::Result;
use crate::git::Oid;
use crate::record::{
    AnswerChoice, Claim, Claimant, Criterion, CriterionResult, Evidence, Intent, Origin, Outcome,
    Trigger, WinReason, Winner, WriterComparison,
};
use crate::task::criteria::Examples;
use crate::task::journal::Journal;
use crate::task::run::TaskRun;
use crate::workdir::Workdir;
use crate::writer::{Draft, Ending};

/// An attempt that an answer has chosen, and that has not been taken up yet.
pub struct ChosenAttempt {
    comparison: WriterComparison,
    choice: AnswerChoice,
}

impl ChosenAttempt {
    fn find(intent: &Intent, earlier: Option<&Evidence>) -> Option<Self> {
        let comparison = earlier?.comparison.as_ref()?;
        let question = intent.question.as_ref()?;
        let answer = question.answer.as_ref()?;
        let position = question.choices.iter().position(|it| it == answer)?;
        if comparison.winner.is_some() {
            return None;
        }
        Some(Self {
            choice: comparison.choices.get(position)?.clone(),
            comparison: comparison.clone(),
        })
    }

    /// The tip's tree with the attempt's code. `None` if this clone lacks the attempt, if the branch's
    /// code has changed since, or if the attempt contradicts the request in something else.
    fn tree(&self, journal: &Journal) -> Result<Option<Oid>> {
        let repo = journal.repo();
        let number = self.choice.attempt;
        let recorded = self.comparison.attempt(number);
        let id = recorded.and_then(|attempt| attempt.commit.as_deref());
        let Some(commit) = id.and_then(|id| repo.commit_with_id(id)) else {
            return Ok(None);
        };
        let Some(parent) = repo.commit_named(&format!("{commit}^")) else {
            return Ok(None);
        };
        if self.comparison.is_ruled_out(number) || !journal.is_at_tip(parent)? {
            return Ok(None);
        }
        // The attempt's own tree has the records as they were before the question.
        let changes = audit::code_changes(repo, parent, commit)?;
        let entries = changes.iter().map(|it| (it.path.as_str(), it.after));
        repo.tree_with(journal.subject.tip, entries).map(Some)
    }
}

/// Whether the answer to the task's question is one of the two attempts' results.
pub fn is_chosen_by_answer(journal: &Journal) -> bool {
    ChosenAttempt::find(&journal.intent, journal.earlier.as_ref()).is_some()
}

/// Gives the answer, which is the last criterion, a command if it is a call that one can repeat.
pub fn make_answer_a_check(journal: &mut Journal, workdir: &mut Workdir) -> Result<()> {
    let repo = journal.repo();
    let Some(chosen) = ChosenAttempt::find(&journal.intent, journal.earlier.as_ref()) else {
        return Ok(());
    };
    let Some(tree) = chosen.tree(journal)? else {
        return Ok(());
    };
    let changes = audit::code_changes(repo, journal.subject.tip, tree)?;
    let mut scratch = Intent {
        files: changes.into_iter().map(|change| change.path).collect(),
        success_criteria: Vec::new(),
        ..journal.intent.clone()
    };
    let Some(criterion) = journal.intent.success_criteria.last_mut() else {
        return Ok(());
    };
    Examples::open(repo, Some(workdir), tree, &scratch)?
        .adopt_said(&criterion.text, &mut scratch)?;
    // The value may be shown cut short, or rest on what its test had set up. Then the command fails
    // on the very code that gave that value.
    if let [Criterion { check, .. }] = &scratch.success_criteria[..]
        && let Some(command) = check
        && workdir.run_example(tree, command)?.outcome == Outcome::Passed
    {
        criterion.check = Some(command.clone());
        criterion.origin = Some(Origin::Request);
    }
    Ok(())
}

impl TaskRun<'_> {
    /// The attempt that this turn's answer has chosen.
    pub(in crate::task) fn chosen_attempt(&self) -> Option<ChosenAttempt> {
        let intent = &self.journal.intent;
        if intent.turns.last()?.trigger != Trigger::Answer {
            return None;
        }
        ChosenAttempt::find(intent, self.journal.earlier.as_ref())
    }

    /// Makes the chosen attempt's writer this run's only one. Returns that attempt as its first draft,
    /// unless it must be written again.
    pub(in crate::task) fn take_up(&mut self, chosen: ChosenAttempt) -> Result<Option<Draft>> {
        let tree = chosen.tree(&self.journal)?;
        let ChosenAttempt {
            mut comparison,
            choice,
        } = chosen;
        let number = choice.attempt;
        let mut writers = self.options.each_writer();
        // The answer may have come with other writers than the task had.
        let position = number.clamp(1, writers.len()) - 1;
        self.options = writers.swap_remove(position);

        let waiting = comparison.attempt(number).and_then(|it| it.draft.clone());
        for attempt in &mut comparison.attempts {
            attempt.draft = None;
        }
        let events = self.workdir.events();
        let (draft, reason) = match tree.zip(waiting) {
            Some((tree, waiting)) => {
                events.info(format!("The answer chooses attempt {number}"));
                self.claims
                    .extend(waiting.criteria.iter().filter_map(claim));
                self.claims.extend(self.claim_for_answer(choice.test));
                let draft = Draft {
                    message: waiting.message,
                    other_agent: waiting.agent,
                    remarks: waiting.remarks,
                    invented_tests: waiting.invented_tests,
                    ..Draft::new(tree, Ending::Done)
                };
                (Some(draft), WinReason::Answer)
            }
            None => {
                events.info(format!(
                    "The answer chooses attempt {number}, which cannot be used as it is, \
                     so its writer writes again"
                ));
                (None, WinReason::AnswerRewritten)
            }
        };
        comparison.winner = Some(Winner {
            attempt: number,
            reason,
        });
        self.comparison = Some(comparison);
        Ok(draft)
    }

    /// Ties the test that told the attempts apart to the answer, unless that has a command.
    fn claim_for_answer(&self, test: Option<String>) -> Option<Claim> {
        let criterion = self.journal.intent.success_criteria.last()?;
        if criterion.check.is_some() {
            return None;
        }
        Some(Claim {
            criterion: criterion.text.clone(),
            tests: vec![test?],
            command: None,
            by: Claimant::Comparison,
        })
    }
}

/// The claim behind a criterion's standing in the chosen attempt.
fn claim(criterion: &CriterionResult) -> Option<Claim> {
    // The change's proofs stood for the request while that was the only criterion, and still do.
    if criterion.tied_by == Some(Claimant::Verifier) {
        let tied = CriterionResult {
            tied_by: Some(Claimant::Comparison),
            ..criterion.clone()
        };
        return tied.claim();
    }
    criterion.claim()
}
