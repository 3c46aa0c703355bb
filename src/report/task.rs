//! A task as `task`, `verify`, `show` and `list` present it.

use std::fmt::Write;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::{section, sections, verdict};
use crate::error::Error;
use crate::gate::Verdict;
use crate::record::{
    self, Cost, DiffStat, Digest, Evidence, Intent, Outcome, State, StopReason, TaskId, Tier,
    Trace, Trigger,
};
use crate::text::{count, one_line, shell_word, shorten};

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
    /// Of all its runs.
    pub cost: Cost,
}

impl Listed {
    pub fn new(digest: Digest, branch: String, merged: bool) -> Self {
        let Digest {
            id,
            request,
            state,
            stop_reason,
            tier,
            changed_files,
            created_at,
            cost,
            ..
        } = digest;
        Self {
            id,
            request,
            branch,
            state,
            stop_reason,
            tier,
            changed_files,
            created_at,
            merged,
            cost,
        }
    }

    pub fn status(&self) -> String {
        self.stop_reason
            .map_or_else(|| record::word(self.state), record::word)
    }
}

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
    /// What follows `word` in a command that would otherwise take another target.
    #[serde(skip)]
    pub base_option: String,
    #[serde(skip)]
    pub lands_by_push: bool,
    /// What ended the run early.
    #[serde(skip)]
    pub error: Option<Error>,
}

impl Summary {
    /// The end of a run.
    pub fn text(&self) -> String {
        let mut text = format!(
            "Task {} on {}: {}\n\n",
            self.listed.id,
            self.listed.branch,
            self.listed.status()
        );
        if self.intent.open_question().is_some() && self.diffstat.is_empty() {
            return format!(
                "{text}{}Next: git agent revise {} \"a number, or your own answer\"\n",
                question(&self.intent),
                self.word
            );
        }
        if let Some(evidence) = self
            .evidence
            .as_ref()
            .filter(|_| self.listed.stop_reason.is_some())
        {
            let _ = writeln!(text, "{}", sections(Some(&self.intent), evidence));
            for result in evidence
                .verifier_result
                .iter()
                .filter(|r| r.after != Outcome::Passed && !r.output.is_empty())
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
        if self.listed.merged {
            return format!("{text}Merged into {}\n", self.target);
        }
        if !self.diffstat.is_empty() {
            text += &verdict(&self.gate);
        }
        if let Some(folder) = &self.worktree {
            let _ = writeln!(text, "Worktree: {}", shell_word(&folder.to_string_lossy()));
        }
        format!("{text}{}Next: {}\n", self.balance(), self.next())
    }

    /// What is done and what is not, for a task that has stopped short of `verified`.
    fn balance(&self) -> String {
        let (Some(evidence), Some(stop)) = (&self.evidence, self.listed.stop_reason) else {
            return String::new();
        };
        let passing = evidence
            .verifier_result
            .iter()
            .filter(|result| result.after == Outcome::Passed)
            .count();
        let done = match (self.diffstat.len(), evidence.verifier_result.len()) {
            (0, _) => "nothing is changed".into(),
            (files, 0) => {
                format!(
                    "{} changed on {}, and not checked",
                    count(files, "file"),
                    self.listed.branch
                )
            }
            (files, checks) => format!(
                "{} changed on {}, with {passing} of {} passing",
                count(files, "file"),
                self.listed.branch,
                count(checks, "check")
            ),
        };
        let blocker = self
            .gate
            .blockers
            .first()
            .map(|blocker| blocker.message.as_str());
        let left = match stop {
            StopReason::Verified => return String::new(),
            _ => evidence
                .unfinished
                .as_deref()
                .or(blocker.filter(|_| !self.diffstat.is_empty())),
        };
        let left = left.or(evidence
            .uncovered
            .first()
            .filter(|_| stop.is_early())
            .map(String::as_str));
        format!(
            "So far: {done}\nNot done: {}\n",
            shorten(left.unwrap_or(&self.intent.understanding), 300)
        )
    }

    /// The whole record.
    pub fn full_text(&self) -> String {
        let mut text = format!(
            "Request: {}\nRequester: {}\n{}",
            one_line(&self.intent.request),
            one_line(&self.intent.requester),
            intent(&self.intent)
        );
        if let Some(evidence) = &self.evidence {
            text.extend(
                evidence
                    .model
                    .as_ref()
                    .map(|model| format!("Model: {}\n", one_line(model))),
            );
            let _ = writeln!(text, "Cost: {}", super::cost(self.listed.cost));
        }
        format!("{text}\n{}", self.text())
    }

    pub fn next(&self) -> String {
        let word = &self.word;
        // As in the record that a review makes of an ordinary branch.
        let is_written = self
            .intent
            .turns
            .last()
            .is_some_and(|turn| turn.trigger == Trigger::Verify);
        match self.gate.blockers.first() {
            _ if self.listed.state == State::Running => format!("git agent show {word}"),
            _ if self.listed.state == State::Admitted && self.worktree.is_some() => {
                format!("commit your change in that worktree, then git agent verify {word}")
            }
            _ if self.listed.stop_reason == Some(StopReason::Budget) => {
                format!(
                    "git agent run {word}, with a higher --max-seconds or --max-tokens if it needs one"
                )
            }
            _ if self
                .listed
                .stop_reason
                .map_or(!is_written, StopReason::is_early) =>
            {
                format!("git agent run {word}")
            }
            _ if self.diffstat.is_empty()
                || self.listed.stop_reason == Some(StopReason::NoChange) =>
            {
                format!("git agent revise {word} \"what to change\"")
            }
            Some(blocker) => blocker.fix.clone(),
            None => super::landing(&format!("{word}{}", self.base_option), self.lands_by_push),
        }
    }
}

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

    pub fn text(&self) -> String {
        format!(
            "Dropped {}. Until git prunes its commits, this brings it back:\n  {}\n",
            self.id, self.restore
        )
    }
}

fn diffstat(stats: &[DiffStat]) -> String {
    if stats.is_empty() {
        return String::new();
    }
    let width = stats
        .iter()
        .map(|stat| stat.path.chars().count())
        .max()
        .unwrap_or(0)
        .min(60);
    let line = |stat: &DiffStat| {
        format!(
            " {:width$} | +{} -{}\n",
            one_line(&stat.path),
            stat.added,
            stat.removed
        )
    };
    let (added, removed) = stats.iter().fold((0, 0), |sums, stat| {
        (sums.0 + stat.added, sums.1 + stat.removed)
    });
    let lines: String = stats.iter().take(super::LISTED).map(line).collect();
    format!(
        "{lines} {} changed, {}, {}\n\n",
        count(stats.len(), "file"),
        count(added, "insertion"),
        count(removed, "deletion")
    )
}

pub fn intent(intent: &Intent) -> String {
    let criteria: Vec<_> = intent
        .success_criteria
        .iter()
        .map(|criterion| criterion.text.clone())
        .collect();
    let notes: Vec<_> = intent.notes().into_iter().map(String::from).collect();
    let lists = [
        ("Your notes", &notes),
        ("Assumptions", &intent.assumptions),
        ("Constraints", &intent.business_constraints),
        ("Success criteria", &criteria),
        ("Files", &intent.files),
    ];
    let lists = lists
        .into_iter()
        .filter(|(_, items)| !items.is_empty())
        .map(|(title, items)| section(title, items));
    format!(
        "Understanding: {}\n{}",
        one_line(&intent.understanding),
        lists.collect::<String>()
    )
}

/// The open question with its choices, if there is one.
pub fn question(intent: &Intent) -> String {
    let Some(question) = intent.open_question() else {
        return String::new();
    };
    let choices = question
        .choices
        .iter()
        .zip(1..)
        .map(|(choice, number)| format!("  {number}. {}\n", one_line(choice)));
    format!(
        "Question: {}\n{}",
        one_line(&question.text),
        choices.collect::<String>()
    )
}

pub fn trace(trace: &Trace) -> String {
    let Some(said) = &trace.model_said else {
        return "No model read the request.\n".into();
    };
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
    let width = tasks
        .iter()
        .map(|task| task.id.as_str().len())
        .max()
        .unwrap_or(0);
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
