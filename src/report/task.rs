//! A task as `task`, `verify`, `show` and `list` present it.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::evidence::{check_name, cost, deep_review, sections, self_review};
use super::landing::landing_command;
use super::writers::{other_attempts, writers};
use super::{MOST_LISTED, blocker_message, intent, question, verdict};
use crate::error::Error;
use crate::gate::Verdict;
use crate::record::{
    self, Cost, DiffStat, Digest, Evidence, Intent, Outcome, State, StopReason, TaskId, Tier,
    Trigger, WriterComparison,
};
use crate::text::{count, one_line, shell_word, shorten};

/// The widest that a diffstat's column of paths gets. A longer path pushes out only its own line.
const WIDEST_PATH: usize = 60;

/// One task in a list.
#[derive(Debug, Serialize)]
pub struct Listed {
    pub id: TaskId,
    pub request: String,
    pub branch: String,
    pub state: State,
    pub stop_reason: Option<StopReason>,
    pub tier: Tier,
    pub changed_files: Vec<String>,
    pub created_at: Option<Timestamp>,
    pub merged: bool,
    /// Whether it is open, and its code has changed since its checks ran.
    pub stale: bool,
    /// What all of its runs have cost together.
    pub cost: Cost,
}

impl Listed {
    pub fn new(digest: Digest, branch: String, merged: bool) -> Self {
        Self {
            id: digest.id,
            request: digest.request,
            branch,
            state: digest.state,
            stop_reason: digest.stop_reason,
            tier: digest.tier,
            changed_files: digest.changed_files,
            created_at: digest.created_at,
            merged,
            stale: false,
            cost: digest.cost,
        }
    }

    /// Why the task stopped, or else its state, in one word.
    pub fn status(&self) -> String {
        match self.stop_reason {
            Some(reason) => record::word(reason),
            None => record::word(self.state),
        }
    }

    /// Whether it has landed, is on its way, or has ended in a failure.
    fn progress(&self) -> &'static str {
        let has_failed = matches!(
            self.stop_reason,
            Some(StopReason::ChecksFailed | StopReason::Error)
        );
        if self.merged {
            "merged"
        } else if has_failed && !self.stale {
            "broken"
        } else {
            "open"
        }
    }
}

/// Every task in a repository.
#[derive(Default)]
pub struct Listing {
    pub tasks: Vec<Listed>,
    /// The tasks whose records cannot be read.
    pub unreadable: Vec<TaskId>,
}

impl Listing {
    /// The tasks as a table, with a line for each.
    pub fn text(&self) -> String {
        let ids = self.tasks.iter().map(|task| &task.id);
        let widths = ids.chain(&self.unreadable).map(|id| id.as_str().len());
        let width = widths.max().unwrap_or(0);
        let mut text = String::new();
        for task in &self.tasks {
            let progress = task.progress();
            // How the last run ended says nothing of code that came after it.
            let status = if task.stale {
                "stale".into()
            } else {
                task.status()
            };
            let request = shorten(&task.request, 60);
            text += &format!(
                "{:width$}  {progress:6}  {status:13}  {}  {request}\n",
                task.id, task.tier
            );
        }
        for id in &self.unreadable {
            text += &format!("{id:width$}  broken  unreadable\n");
        }
        text
    }
}

/// One task with its records, and the gate's verdict on it.
#[derive(Debug, Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub listed: Listed,
    pub gate: Verdict,
    pub target: String,
    pub diffstat: Vec<DiffStat>,
    /// Where a person writes the code of a `--manual` task.
    pub worktree: Option<PathBuf>,
    pub intent: Intent,
    pub evidence: Option<Evidence>,
    /// The task's name in a command.
    #[serde(skip)]
    pub word: String,
    /// Whether its commits are on the local protected branch, so that a push lands them.
    #[serde(skip)]
    pub lands_by_push: bool,
    /// What ended the run early.
    #[serde(skip)]
    pub error: Option<Error>,
}

impl Summary {
    /// The screen at the end of a run.
    pub fn text(&self) -> String {
        let Listed { id, branch, .. } = &self.listed;
        let mut text = format!("Task {id} on {branch}: {}\n\n", self.listed.status());
        if self.intent.open_question().is_some() && self.diffstat.is_empty() {
            text += &self.question_text();
            return format!("{text}Next: {}\n", self.answering_command());
        }
        // While a task runs, its evidence is that of an earlier run.
        if let Some(evidence) = &self.evidence
            && self.listed.stop_reason.is_some()
        {
            text += &self.evidence_text(evidence);
        }
        text += &diffstat(&self.diffstat);
        if self.listed.merged {
            return format!("{text}Merged into {}\n", self.target);
        }
        if !self.diffstat.is_empty() {
            // A notice that stands under Uncovered is not said twice.
            let said = self
                .evidence
                .as_ref()
                .filter(|_| self.listed.stop_reason.is_some());
            text += &verdict::verdict_beside(&self.gate, said.map_or(&[], |it| &it.uncovered));
        }
        if let Some(folder) = &self.worktree {
            text += &format!("Worktree: {}\n", shell_word(&folder.to_string_lossy()));
        }
        text.extend(self.comparison().map(other_attempts));
        text += &self.progress();
        // An agent may ask in the middle of its work.
        text += &question(&self.intent);
        format!("{text}Next: {}\n", self.next())
    }

    fn comparison(&self) -> Option<&WriterComparison> {
        self.evidence.as_ref()?.comparison.as_ref()
    }

    /// The open question, after the attempts that led to it if there are any.
    pub fn question_text(&self) -> String {
        let mut text = String::new();
        if let Some(comparison) = self.comparison() {
            text = format!("{}{}\n", writers(comparison), other_attempts(comparison));
        }
        text + &question(&self.intent)
    }

    /// The whole record, as `show` prints it.
    pub fn full_text(&self) -> String {
        let mut text = format!("Request: {}\n", one_line(&self.intent.request));
        text += &format!("Requester: {}\n", one_line(&self.intent.requester));
        text += &intent(&self.intent);
        if let Some(evidence) = &self.evidence {
            if let Some(model) = &evidence.model {
                text += &format!("Model: {}\n", one_line(model));
            }
            text += &format!("Cost: {}\n", cost(self.listed.cost));
        }
        format!("{text}\n{}", self.text())
    }

    fn evidence_text(&self, evidence: &Evidence) -> String {
        let mut text = sections(Some(&self.intent), evidence) + "\n";
        for result in &evidence.verifier_result {
            if result.after != Outcome::Passed && !result.output.is_empty() {
                let name = check_name(Some(&self.intent), &result.check);
                let output = result.output.replace('\n', "\n  ");
                text += &format!("Output of {name}:\n  {output}\n\n");
            }
        }
        if let Some(review) = &evidence.review {
            text += &format!("{}\n\n", self_review(review));
        }
        text + &deep_review(evidence)
    }

    /// What is done and what is not, for a task that has stopped short of `verified`.
    fn progress(&self) -> String {
        match (&self.evidence, self.listed.stop_reason) {
            (Some(evidence), Some(stop)) if stop != StopReason::Verified => {
                let not_done = shorten(&self.not_done(evidence, stop), 300);
                format!("So far: {}\nNot done: {not_done}\n", self.done(evidence))
            }
            _ => String::new(),
        }
    }

    fn done(&self, evidence: &Evidence) -> String {
        if self.diffstat.is_empty() {
            return "nothing is changed".into();
        }
        let files = count(self.diffstat.len(), "file");
        let changed = format!("{files} changed on {}", self.listed.branch);
        let results = &evidence.verifier_result;
        if results.is_empty() {
            return format!("{changed}, and not checked");
        }
        let passing = results.iter().filter(|it| it.after == Outcome::Passed);
        let checks = count(results.len(), "check");
        format!("{changed}, with {} of {checks} passing", passing.count())
    }

    /// The most exact account that there is of what is left.
    fn not_done(&self, evidence: &Evidence, stop: StopReason) -> String {
        if let Some(reason) = &evidence.unfinished {
            reason.clone()
        } else if let Some(blocker) = self.gate.blockers().first()
            && !self.diffstat.is_empty()
        {
            blocker_message(blocker)
        } else if let Some(cause) = evidence.uncovered.first()
            && stop.is_early()
        {
            cause.clone()
        } else {
            self.intent.understanding.clone()
        }
    }

    /// The command that moves the task on.
    pub fn next(&self) -> String {
        let word = &self.word;
        let Listed {
            state, stop_reason, ..
        } = self.listed;
        if state == State::Running {
            format!("git agent show {word}")
        } else if state == State::Admitted && self.worktree.is_some() {
            format!("commit your change in that worktree, then git agent verify {word}")
        } else if stop_reason == Some(StopReason::Budget) {
            format!(
                "git agent run {word}, with a higher --max-seconds or --max-tokens if it needs one"
            )
        } else if self.has_more_to_write() {
            format!("git agent run {word}")
        } else if stop_reason == Some(StopReason::NeedsAnswer) {
            self.answering_command()
        } else if self.diffstat.is_empty() || stop_reason == Some(StopReason::NoChange) {
            format!("git agent revise {word} \"what to change\"")
        } else if let Some(blocker) = self.gate.blockers().first() {
            verdict::fix(blocker, self.gate.invocation())
        } else {
            landing_command(&self.gate, self.lands_by_push)
        }
    }

    fn answering_command(&self) -> String {
        let word = &self.word;
        format!("git agent revise {word} \"a number, or your own answer\"")
    }

    fn has_more_to_write(&self) -> bool {
        if let Some(reason) = self.listed.stop_reason {
            return reason.is_early();
        }
        // The record of an ordinary branch needs no writer.
        let last_turn = self.intent.turns.last();
        last_turn.is_none_or(|turn| turn.trigger != Trigger::Verify)
    }
}

fn diffstat(stats: &[DiffStat]) -> String {
    let Some(widest) = stats.iter().map(|stat| stat.path.chars().count()).max() else {
        return String::new();
    };
    let width = widest.min(WIDEST_PATH);
    let mut text = String::new();
    for stat in stats.iter().take(MOST_LISTED) {
        let path = one_line(&stat.path);
        text += &format!(" {path:width$} | +{} -{}\n", stat.added, stat.removed);
    }
    format!(
        "{text} {} changed, {}, {}\n\n",
        count(stats.len(), "file"),
        count(stats.iter().map(|stat| stat.added).sum(), "insertion"),
        count(stats.iter().map(|stat| stat.removed).sum(), "deletion")
    )
}

/// What `drop` reports.
#[derive(Serialize)]
pub struct Dropped {
    id: TaskId,
    branch: String,
    commit: String,
    /// The command that brings it back.
    restore: String,
}

impl Dropped {
    pub fn new(id: TaskId, branch: String, commit: String) -> Self {
        Self {
            restore: format!("git branch {branch} {commit}"),
            id,
            branch,
            commit,
        }
    }

    /// The report as a terminal shows it.
    pub fn text(&self) -> String {
        format!(
            "Dropped {}. Until git prunes its commits, this brings it back:\n  {}\n",
            self.id, self.restore
        )
    }
}
