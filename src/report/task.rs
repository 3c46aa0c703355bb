//! A task as `task`, `verify`, `show` and `list` present it.

use std::fmt::Write;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::{section, sections, verdict};
use crate::error::Error;
use crate::gate::Verdict;
use crate::git::DiffStat;
use crate::record::{self, Evidence, Intent, Outcome, StopReason, TaskId, Tier, Trace};
use crate::text::{count, one_line, shell_word, shorten};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Admitted,
    Running,
    Stopped,
}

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
}

impl Listed {
    pub fn new(intent: &Intent, evidence: Option<&Evidence>, branch: String, running: bool) -> Self {
        let stop_reason = evidence
            .filter(|evidence| !running && evidence.turn_id >= intent.turn_id())
            .map(|e| e.stop_reason);
        Self {
            id: intent.id.clone(),
            request: intent.request.clone(),
            branch,
            state: match stop_reason {
                _ if running => State::Running,
                Some(_) => State::Stopped,
                None => State::Admitted,
            },
            stop_reason,
            tier: evidence.map_or(intent.tier, |evidence| evidence.tier),
            changed_files: evidence.map(|evidence| evidence.changed_files.clone()).unwrap_or_default(),
            created_at: intent.turns.first().map(|turn| turn.created_at),
        }
    }

    fn status(&self) -> String {
        self.stop_reason.map_or_else(|| record::word(self.state), record::word)
    }
}

#[derive(Debug, Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub listed: Listed,
    pub gate: Verdict,
    pub target: String,
    pub merged: bool,
    pub diffstat: Vec<DiffStat>,
    /// Where a person writes the code of a `--manual` task.
    pub worktree: Option<PathBuf>,
    pub intent: Intent,
    pub evidence: Option<Evidence>,
    /// The task's name in a command.
    #[serde(skip)]
    pub word: String,
    #[serde(skip)]
    pub lands_by_push: bool,
    /// What ended the run early.
    #[serde(skip)]
    pub error: Option<Error>,
}

impl Summary {
    /// The end of a run.
    pub fn text(&self) -> String {
        let mut text =
            format!("Task {} on {}: {}\n\n", self.listed.id, self.listed.branch, self.listed.status());
        if self.intent.open_question().is_some() && self.diffstat.is_empty() {
            return format!(
                "{text}{}Next: git agent revise {} \"a number, or your own answer\"\n",
                question(&self.intent),
                self.word
            );
        }
        if let Some(evidence) = self.evidence.as_ref().filter(|_| self.listed.state == State::Stopped) {
            let _ = writeln!(text, "{}", sections(Some(&self.intent), evidence));
            for result in
                evidence.verifier_result.iter().filter(|r| r.after != Outcome::Passed && !r.output.is_empty())
            {
                let _ = writeln!(
                    text,
                    "Output of {}:\n  {}\n",
                    super::check_name(Some(&self.intent), &result.check),
                    result.output.replace('\n', "\n  ")
                );
            }
            if let Some(review) = &evidence.review {
                let _ = writeln!(
                    text,
                    "Review: {}. {}\n",
                    record::word(review.review_result),
                    one_line(&review.notes)
                );
            }
            text += &super::deep_review(evidence);
        }
        text += &diffstat(&self.diffstat);
        if self.merged {
            return format!("{text}Merged into {}\n", self.target);
        }
        if !self.diffstat.is_empty() {
            text += &verdict(&self.gate);
        }
        if let Some(folder) = &self.worktree {
            let _ = writeln!(text, "Worktree: {}", shell_word(&folder.to_string_lossy()));
        }
        format!("{text}Next: {}\n", self.next())
    }

    /// The whole record.
    pub fn full_text(&self) -> String {
        let mut text = format!(
            "Request: {}\nRequester: {}\n{}",
            one_line(&self.intent.request),
            one_line(&self.intent.requester),
            intent(&self.intent)
        );
        if let Some(Evidence { cost, model: Some(model), .. }) = &self.evidence {
            let _ = writeln!(
                text,
                "Model: {}, {} tokens in and {} out, {} s",
                one_line(model),
                cost.tokens_in,
                cost.tokens_out,
                cost.model_seconds
            );
        }
        format!("{text}\n{}", self.text())
    }

    fn next(&self) -> String {
        let word = &self.word;
        match self.gate.blockers.first() {
            _ if self.listed.state == State::Running => format!("git agent show {word}"),
            _ if self.listed.state == State::Admitted && self.worktree.is_some() => {
                format!("commit your change in that worktree, then git agent verify {word}")
            }
            _ if self.diffstat.is_empty() || self.listed.stop_reason == Some(StopReason::NoChange) => {
                format!("git agent revise {word} \"what to change\"")
            }
            Some(blocker) => blocker.fix.clone(),
            None => super::landing(word, self.lands_by_push),
        }
    }
}

fn diffstat(stats: &[DiffStat]) -> String {
    if stats.is_empty() {
        return String::new();
    }
    let width = stats.iter().map(|stat| stat.path.chars().count()).max().unwrap_or(0).min(60);
    let line =
        |stat: &DiffStat| format!(" {:width$} | +{} -{}\n", one_line(&stat.path), stat.added, stat.removed);
    let (added, removed) =
        stats.iter().fold((0, 0), |sums, stat| (sums.0 + stat.added, sums.1 + stat.removed));
    let lines: String = stats.iter().take(super::LISTED).map(line).collect();
    format!(
        "{lines} {} changed, {}, {}\n\n",
        count(stats.len(), "file"),
        count(added, "insertion"),
        count(removed, "deletion")
    )
}

pub fn intent(intent: &Intent) -> String {
    let criteria: Vec<_> = intent.success_criteria.iter().map(|criterion| criterion.text.clone()).collect();
    let notes: Vec<_> = intent.notes().into_iter().map(String::from).collect();
    let lists = [
        ("Your notes", &notes),
        ("Assumptions", &intent.assumptions),
        ("Constraints", &intent.business_constraints),
        ("Success criteria", &criteria),
        ("Files", &intent.files),
    ];
    let lists =
        lists.into_iter().filter(|(_, items)| !items.is_empty()).map(|(title, items)| section(title, items));
    format!("Understanding: {}\n{}", one_line(&intent.understanding), lists.collect::<String>())
}

/// The open question with its choices, if there is one.
pub fn question(intent: &Intent) -> String {
    let Some(question) = intent.open_question() else { return String::new() };
    let choices = question
        .choices
        .iter()
        .zip(1..)
        .map(|(choice, number)| format!("  {number}. {}\n", one_line(choice)));
    format!("Question: {}\n{}", one_line(&question.text), choices.collect::<String>())
}

pub fn trace(trace: &Trace) -> String {
    let Some(said) = &trace.model_said else { return "No model read the request.\n".into() };
    let decision = |d: &record::Ruling| {
        format!(
            "  {} {}: {} ({})\n",
            if d.kept { "kept   " } else { "dropped" },
            d.field,
            one_line(&d.value),
            d.reason
        )
    };
    format!(
        "The model said:\n  {}\nOf that:\n{}",
        one_line(said),
        trace.decisions.iter().map(decision).collect::<String>()
    )
}

pub fn list(tasks: &[Listed]) -> String {
    let width = tasks.iter().map(|task| task.id.as_str().len()).max().unwrap_or(0);
    tasks
        .iter()
        .map(|task| {
            format!(
                "{:width$}  {:13}  {}  {}\n",
                task.id,
                task.status(),
                task.tier,
                shorten(&task.request, 60)
            )
        })
        .collect()
}
