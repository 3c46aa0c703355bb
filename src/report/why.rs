//! Where lines came from, as `why` presents it.

use std::fmt::Write;

use jiff::Timestamp;
use serde::Serialize;

use super::{intent, section, sections};
use crate::gate::Attested;
use crate::git::Commit;
use crate::record::{self, Code, Decision, Evidence, Intent, PullApproval, PullApprovals, TaskId};
use crate::text::{one_line, shorten};

#[derive(Serialize)]
pub struct Why {
    pub path: String,
    pub line: Option<usize>,
    pub tasks: Vec<Attribution>,
    /// The lines that no task brought.
    pub others: Vec<Lines>,
    /// What this clone cannot tell about approvals on GitHub.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct Lines {
    pub first: usize,
    last: usize,
    /// `None` for lines that are not committed.
    commit: Option<String>,
    author: Option<String>,
    subject: Option<String>,
    /// Of the pull request that brought the commit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<ReviewSummary>,
}

impl Lines {
    pub fn new(
        first: usize,
        last: usize,
        commit: Option<&Commit>,
        approvals: Vec<ReviewSummary>,
    ) -> Self {
        Self {
            first,
            last,
            commit: commit.map(|commit| commit.id.to_string()),
            author: commit.map(|commit| commit.author.clone()),
            subject: commit.map(|commit| commit.message.lines().next().unwrap_or_default().into()),
            approvals,
        }
    }

    fn text(&self) -> String {
        let Self {
            first,
            last,
            commit,
            author,
            subject,
            ..
        } = self;
        let range = if first == last {
            format!("line {first}")
        } else {
            format!("lines {first}-{last}")
        };
        match (commit, author, subject) {
            (Some(commit), Some(author), Some(subject)) => {
                format!(
                    "{range}: {commit:.10} by {}, {}",
                    one_line(author),
                    shorten(subject, 72)
                )
            }
            _ => format!("{range}: not committed"),
        }
    }
}

/// A person's review, in brief.
#[derive(Clone, PartialEq, Serialize)]
pub struct ReviewSummary {
    reviewer: String,
    decision: Decision,
    /// By a key that was listed among the reviewers.
    signed: bool,
    note: Option<String>,
    waives: Vec<Code>,
    created_at: Timestamp,
    /// Where it was given on GitHub.
    #[serde(skip_serializing_if = "Option::is_none")]
    pull_request: Option<u64>,
}

impl ReviewSummary {
    pub fn new(attested: &Attested) -> Self {
        let statement = &attested.statement;
        Self {
            reviewer: attested.reviewer().into(),
            decision: statement.decision,
            signed: !attested.signer.is_empty(),
            note: statement.note.clone(),
            waives: statement.waives.clone(),
            created_at: statement.created_at,
            pull_request: None,
        }
    }

    pub fn on_github(
        PullApprovals {
            pull_request,
            approvals,
            ..
        }: PullApprovals,
    ) -> Vec<Self> {
        let summary = |PullApproval {
                           reviewer,
                           created_at,
                           waives,
                       }| Self {
            reviewer,
            decision: Decision::Approve,
            signed: false,
            note: None,
            waives,
            created_at,
            pull_request: Some(pull_request),
        };
        approvals.into_iter().map(summary).collect()
    }

    fn text(&self) -> String {
        let verb = if self.decision == Decision::Approve {
            "approved"
        } else {
            "rejected"
        };
        let proof = match self.pull_request {
            Some(number) => {
                format!("on GitHub, in pull request {number}; noted by the workflow, not signed")
            }
            None if self.signed => "with a listed key".into(),
            None => "identity not checked".into(),
        };
        let waives: String = self
            .waives
            .iter()
            .map(|code| format!(", waiving {}", record::word(code)))
            .collect();
        let note = self
            .note
            .as_ref()
            .map(|note| format!(": {note}"))
            .unwrap_or_default();
        format!(
            "{verb} by {} on {} ({proof}){waives}{note}",
            self.reviewer,
            self.created_at.strftime("%F")
        )
    }
}

#[derive(Serialize)]
pub struct Attribution {
    id: TaskId,
    request: String,
    pub lines: Vec<Lines>,
    intent: Intent,
    evidence: Evidence,
    reviews: Vec<ReviewSummary>,
}

impl Attribution {
    pub fn new(intent: Intent, evidence: Evidence, reviews: Vec<ReviewSummary>) -> Self {
        Self {
            id: intent.id.clone(),
            request: intent.request.clone(),
            lines: Vec::new(),
            intent,
            evidence,
            reviews,
        }
    }

    pub fn add(&mut self, lines: Lines) {
        for approval in &lines.approvals {
            self.reviews
                .extend((!self.reviews.contains(approval)).then(|| approval.clone()));
        }
        self.lines.push(lines);
    }

    fn text(&self) -> String {
        let mut text = format!(
            "Task {}: {}\n",
            self.id,
            record::word(self.evidence.stop_reason)
        );
        text += &section(
            "Brought",
            &self.lines.iter().map(Lines::text).collect::<Vec<_>>(),
        );
        let _ = writeln!(
            text,
            "\nRequest: {}\nRequester: {}",
            one_line(&self.request),
            one_line(&self.intent.requester)
        );
        let _ = writeln!(
            text,
            "{}\n{}",
            intent(&self.intent),
            sections(Some(&self.intent), &self.evidence)
        );
        text + &section(
            "Reviews by people",
            &self
                .reviews
                .iter()
                .map(ReviewSummary::text)
                .collect::<Vec<_>>(),
        )
    }
}

impl Why {
    pub fn text(&self) -> String {
        let mut parts: Vec<_> = self.tasks.iter().map(Attribution::text).collect();
        if !self.others.is_empty() || parts.is_empty() {
            let line = |lines: &Lines| {
                lines.approvals.iter().fold(lines.text(), |text, approval| {
                    format!("{text}; {}", approval.text())
                })
            };
            parts.push(section(
                "From no task",
                &self.others.iter().map(line).collect::<Vec<_>>(),
            ));
        }
        parts.extend(self.unknown.as_ref().map(|unknown| format!("{unknown}\n")));
        parts.join("\n")
    }
}
