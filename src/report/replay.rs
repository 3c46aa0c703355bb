//! A task's turns, as `replay` presents them.

use std::fmt::Write;

use serde::Serialize;

use super::{check_name, cost, spoken};
use crate::record::{
    self, CheckResult, Cost, Intent, Outcome, Question, Run, StepTokens, TaskId, Transition, Turn,
};
use crate::text::{count, one_line};

#[derive(Serialize)]
pub struct Replay {
    pub id: TaskId,
    pub request: String,
    pub turns: Vec<ReplayedTurn>,
    pub transitions: Vec<Transition>,
    pub cost: Cost,
    /// Whether the checks gave their recorded results again, if they were run.
    pub holds: Option<bool>,
    #[serde(skip)]
    pub intent: Intent,
}

#[derive(Serialize)]
pub struct ReplayedTurn {
    #[serde(flatten)]
    pub turn: Turn,
    pub question: Option<Question>,
    pub runs: Vec<ReplayedRun>,
}

#[derive(Serialize)]
pub struct ReplayedRun {
    #[serde(flatten)]
    pub run: Run,
    pub patch: Option<String>,
    pub rerun: Option<Rerun>,
}

#[derive(Serialize)]
pub struct Rerun {
    pub commit: String,
    /// The commit has the very tree that was checked.
    pub exact: bool,
    pub checks: Vec<RerunCheck>,
}

#[derive(Serialize)]
pub struct RerunCheck {
    pub recorded: CheckResult,
    /// `None` where the base is gone.
    pub before: Option<Outcome>,
    pub after: Outcome,
}

impl RerunCheck {
    fn holds(&self) -> bool {
        self.after == self.recorded.after
            && self
                .before
                .is_none_or(|before| before == self.recorded.before)
    }
}

impl Rerun {
    pub fn holds(&self) -> bool {
        self.checks.iter().all(RerunCheck::holds)
    }
}

fn outcomes(before: Option<Outcome>, after: Outcome) -> String {
    before
        .map(|before| format!("{} before, ", spoken(before)))
        .unwrap_or_default()
        + &spoken(after)
        + " after"
}

impl Replay {
    pub fn text(&self) -> String {
        let mut text = format!("Task {}\nRequest: {}\n", self.id, one_line(&self.request));
        for ReplayedTurn {
            turn,
            question,
            runs,
        } in &self.turns
        {
            let _ = writeln!(
                text,
                "\nTurn {}, {}",
                turn.turn_id,
                turn.created_at.strftime("%F %T UTC")
            );
            let note = turn
                .note
                .as_ref()
                .map(|note| format!(": {}", one_line(note)))
                .unwrap_or_default();
            let _ = writeln!(text, "  Trigger: {}{note}", spoken(turn.trigger));
            let _ = writeln!(
                text,
                "  Understanding: {}",
                one_line(&turn.stated_understanding)
            );
            if !turn.stated_assumption.is_empty() {
                let _ = writeln!(text, "  Assumption: {}", one_line(&turn.stated_assumption));
            }
            text.extend(
                question
                    .iter()
                    .map(|question| format!("  Question: {}\n", one_line(&question.text))),
            );
            text.extend(runs.iter().map(|run| self.run(run)));
        }
        if !self.transitions.is_empty() {
            text += "\nStates:\n";
        }
        for Transition { state, reason, at } in &self.transitions {
            let _ = writeln!(
                text,
                "  {}  {:8}  {}",
                at.strftime("%F %T"),
                record::word(state),
                one_line(reason)
            );
        }
        let _ = writeln!(text, "\nCost: {}", cost(self.cost));
        text + match self.holds {
            None => "",
            Some(true) => "The evidence holds\n",
            Some(false) => "The evidence does not hold\n",
        }
    }

    fn run(&self, ReplayedRun { run, patch, rerun }: &ReplayedRun) -> String {
        let name = |result: &CheckResult| check_name(Some(&self.intent), &result.check);
        let step = |(index, step): (usize, &String)| {
            let tokens = run
                .step_tokens
                .get(index)
                .filter(|tokens| **tokens != StepTokens::default());
            let tokens = tokens.map(|StepTokens { read, reused }| {
                format!(" ({} read, {reused} reused)", count(*read, "token"))
            });
            format!("Step: {}{}", one_line(step), tokens.unwrap_or_default())
        };
        let mut lines: Vec<_> = run.steps.iter().enumerate().map(step).collect();
        for (round, number) in run.rounds.iter().zip(1..) {
            let failure = round
                .failure
                .map(|failure| format!(", the best fails ({})", spoken(failure)));
            let tried = count(round.candidates as usize, "candidate");
            lines.push(format!(
                "Round {number}: {tried}{}; {}",
                failure.unwrap_or_default(),
                spoken(round.decision)
            ));
        }
        lines.extend(run.edit.iter().map(|stat| {
            format!(
                "Edit: {} +{} -{}",
                one_line(&stat.path),
                stat.added,
                stat.removed
            )
        }));
        lines.extend(
            patch
                .iter()
                .flat_map(|patch| patch.lines())
                .map(|line| format!("  {}", crate::text::revealed(line))),
        );
        for result in &run.verifier_result {
            lines.push(format!(
                "Check: {} {}",
                name(result),
                outcomes(Some(result.before), result.after)
            ));
        }
        lines.extend(run.review.iter().map(|r| {
            format!(
                "Review: {}. {}",
                record::word(r.review_result),
                one_line(&r.notes)
            )
        }));
        lines.push(format!(
            "Stopped: {}; {}",
            record::word(run.stop_reason),
            cost(run.cost)
        ));
        match rerun {
            Some(Rerun {
                commit,
                exact,
                checks,
            }) => {
                let place = if *exact {
                    ""
                } else {
                    ", where it landed; this clone lacks the tree that was checked"
                };
                lines.push(format!("Run again at {commit:.10}{place}:"));
                lines.extend(checks.iter().map(|check| {
                    let verdict = if check.holds() {
                        "as recorded"
                    } else {
                        "NOT as recorded"
                    };
                    format!(
                        "  {} {}: {verdict}",
                        name(&check.recorded),
                        outcomes(check.before, check.after)
                    )
                }));
            }
            None if self.holds.is_some() && !run.verifier_result.is_empty() => {
                lines.push("Not run again: this clone lacks the tree that was checked".into())
            }
            None => {}
        }
        lines.iter().map(|line| format!("  {line}\n")).collect()
    }
}
