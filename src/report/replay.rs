//! A task's turns, as `replay` presents them.

use serde::Serialize;

use super::evidence::{check_name, cost, self_review};
use super::spoken;
use crate::record::{
    self, CheckResult, Cost, Intent, Outcome, Question, RecordedRun, StepTokens, TaskId,
    Transition, Turn,
};
use crate::text::{count, one_line, revealed};

/// What `replay` reports.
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

/// One turn, with the question that it asked and the runs that it took.
#[derive(Serialize)]
pub struct ReplayedTurn {
    #[serde(flatten)]
    pub turn: Turn,
    pub question: Option<Question>,
    pub runs: Vec<ReplayedRun>,
}

/// One recorded run, with its diff and its rerun where they were asked for.
#[derive(Serialize)]
pub struct ReplayedRun {
    #[serde(flatten)]
    pub run: RecordedRun,
    pub patch: Option<String>,
    pub rerun: Option<Rerun>,
}

/// The checks of a recorded run, as they ran again.
#[derive(Serialize)]
pub struct Rerun {
    pub commit: String,
    /// Whether the commit has the very tree that was checked.
    pub exact: bool,
    pub checks: Vec<RerunCheck>,
}

/// One check as it was recorded, and as it ran again.
#[derive(Serialize)]
pub struct RerunCheck {
    pub recorded: CheckResult,
    /// The outcome on the base, unless this clone lacks it.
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
    /// Whether every check gave its recorded result again.
    pub fn holds(&self) -> bool {
        self.checks.iter().all(RerunCheck::holds)
    }
}

fn outcomes(before: Option<Outcome>, after: Outcome) -> String {
    match before {
        Some(before) => format!("{} before, {} after", spoken(before), spoken(after)),
        None => format!("{} after", spoken(after)),
    }
}

impl Replay {
    /// The report as a terminal shows it.
    pub fn text(&self) -> String {
        let mut text = format!("Task {}\nRequest: {}\n", self.id, one_line(&self.request));
        for turn in &self.turns {
            text += &self.turn_text(turn);
        }
        if !self.transitions.is_empty() {
            text += "\nStates:\n";
        }
        for Transition { state, reason, at } in &self.transitions {
            let time = at.strftime("%F %T");
            text += &format!(
                "  {time}  {:8}  {}\n",
                record::word(state),
                one_line(reason)
            );
        }
        text += &format!("\nCost: {}\n", cost(self.cost));
        match self.holds {
            None => text,
            Some(true) => text + "The evidence holds\n",
            Some(false) => text + "The evidence does not hold\n",
        }
    }

    fn turn_text(&self, replayed: &ReplayedTurn) -> String {
        let turn = &replayed.turn;
        let mut trigger = spoken(turn.trigger);
        if let Some(note) = &turn.note {
            trigger += &format!(": {}", one_line(note));
        }
        let mut lines = vec![
            format!("Trigger: {trigger}"),
            format!("Understanding: {}", one_line(&turn.stated_understanding)),
        ];
        if !turn.stated_assumption.is_empty() {
            lines.push(format!("Assumption: {}", one_line(&turn.stated_assumption)));
        }
        if let Some(question) = &replayed.question {
            lines.push(format!("Question: {}", one_line(&question.text)));
        }
        for run in &replayed.runs {
            lines.extend(self.run_lines(run));
        }
        let time = turn.created_at.strftime("%F %T UTC");
        format!(
            "\nTurn {}, {time}\n  {}\n",
            turn.turn_id,
            lines.join("\n  ")
        )
    }

    fn run_lines(&self, replayed: &ReplayedRun) -> Vec<String> {
        let run = &replayed.run;
        let mut lines = step_lines(run);
        lines.extend(round_lines(run));
        if let Some(comparison) = &run.comparison {
            lines.extend(
                super::writers::writers(comparison)
                    .lines()
                    .map(String::from),
            );
        }
        for stat in &run.edit {
            let path = one_line(&stat.path);
            lines.push(format!("Edit: {path} +{} -{}", stat.added, stat.removed));
        }
        for line in replayed.patch.as_deref().unwrap_or_default().lines() {
            lines.push(format!("  {}", revealed(line)));
        }
        for result in &run.verifier_result {
            let name = check_name(Some(&self.intent), &result.check);
            let outcomes = outcomes(Some(result.before), result.after);
            lines.push(format!("Check: {name} {outcomes}"));
        }
        lines.extend(run.review.as_ref().map(self_review));
        let stop = record::word(run.stop_reason);
        lines.push(format!("Stopped: {stop}; {}", cost(run.cost)));
        if let Some(rerun) = &replayed.rerun {
            lines.extend(self.rerun_lines(rerun));
        } else if self.holds.is_some() && !run.verifier_result.is_empty() {
            lines.push("Not run again: this clone lacks the tree that was checked".into());
        }
        lines
    }

    fn rerun_lines(&self, rerun: &Rerun) -> Vec<String> {
        let caveat = if rerun.exact {
            ""
        } else {
            ", where it landed; this clone lacks the tree that was checked"
        };
        let mut lines = vec![format!("Run again at {:.10}{caveat}:", rerun.commit)];
        for check in &rerun.checks {
            let name = check_name(Some(&self.intent), &check.recorded.check);
            let outcomes = outcomes(check.before, check.after);
            let comparison = if check.holds() {
                "as recorded"
            } else {
                "NOT as recorded"
            };
            lines.push(format!("  {name} {outcomes}: {comparison}"));
        }
        lines
    }
}

fn step_lines(run: &RecordedRun) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, step) in run.steps.iter().enumerate() {
        let mut line = format!("Step: {}", one_line(step));
        // The later calls of one reply have no prompt of their own, and so no figures to show.
        if let Some(tokens) = run.step_tokens.get(index)
            && *tokens != StepTokens::default()
        {
            let read = count(tokens.read, "token");
            line += &format!(" ({read} read, {} reused)", tokens.reused);
        }
        lines.push(line);
    }
    lines
}

fn round_lines(run: &RecordedRun) -> Vec<String> {
    let mut lines = Vec::new();
    for (round, number) in run.rounds.iter().zip(1..) {
        let mut tried = count(round.candidates as usize, "candidate");
        if let Some(failure) = round.failure {
            tried += &format!(", the best fails ({})", spoken(failure));
        }
        lines.push(format!(
            "Round {number}: {tried}; {}",
            spoken(round.decision)
        ));
    }
    lines
}
