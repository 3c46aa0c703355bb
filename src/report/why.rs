//! Where lines came from, as `why` presents it.

use jiff::Timestamp;
use serde::Serialize;

use super::evidence::sections;
use super::{intent, section};
use crate::gate::Attested;
use crate::git::Commit;
use crate::record::{self, Code, Decision, Evidence, Intent, PullApprovals, TaskId};
use crate::text::{one_line, shorten};

/// What `why` reports.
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

/// A run of lines that one commit brought.
#[derive(Clone, Serialize)]
pub struct Lines {
    pub first: usize,
    last: usize,
    /// The commit's id, which is `None` for lines that are not committed.
    commit: Option<String>,
    author: Option<String>,
    subject: Option<String>,
    /// The approvals of the pull request that brought the commit.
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
        let range = if self.first == self.last {
            format!("line {}", self.first)
        } else {
            format!("lines {}-{}", self.first, self.last)
        };
        let Some(commit) = &self.commit else {
            return format!("{range}: not committed");
        };
        let author = one_line(self.author.as_deref().unwrap_or_default());
        let subject = shorten(self.subject.as_deref().unwrap_or_default(), 72);
        format!("{range}: {commit:.10} by {author}, {subject}")
    }

    fn text_with_approvals(&self) -> String {
        let mut text = self.text();
        for approval in &self.approvals {
            text += &format!("; {}", approval.text());
        }
        text
    }
}

/// A person's review, in brief.
#[derive(Clone, PartialEq, Serialize)]
pub struct ReviewSummary {
    reviewer: String,
    decision: Decision,
    /// Whether it is signed by a key that was listed among the reviewers.
    signed: bool,
    note: Option<String>,
    waives: Vec<Code>,
    created_at: Timestamp,
    /// The number of the pull request, if it was given on GitHub.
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

    /// The approvals that the workflow noted when a pull request landed.
    pub fn on_github(noted: PullApprovals) -> Vec<Self> {
        let summaries = noted.approvals.into_iter().map(|approval| Self {
            reviewer: approval.reviewer,
            decision: Decision::Approve,
            signed: false,
            note: None,
            waives: approval.waives,
            created_at: approval.created_at,
            pull_request: Some(noted.pull_request),
        });
        summaries.collect()
    }

    fn text(&self) -> String {
        let verb = match self.decision {
            Decision::Approve => "approved",
            Decision::Reject => "rejected",
        };
        let proof = match self.pull_request {
            Some(number) => {
                format!("on GitHub, in pull request {number}; noted by the workflow, not signed")
            }
            None if self.signed => "with a listed key".into(),
            None => "identity not checked".into(),
        };
        let date = self.created_at.strftime("%F");
        let mut text = format!("{verb} by {} on {date} ({proof})", self.reviewer);
        for code in &self.waives {
            text += &format!(", waiving {}", record::word(code));
        }
        if let Some(note) = &self.note {
            text += &format!(": {note}");
        }
        text
    }
}

/// A task, with the lines of the file that it brought.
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

    /// Adds lines that the task brought, and their approvals on GitHub to its reviews.
    pub fn add(&mut self, lines: Lines) {
        for approval in &lines.approvals {
            if !self.reviews.contains(approval) {
                self.reviews.push(approval.clone());
            }
        }
        self.lines.push(lines);
    }

    fn text(&self) -> String {
        let lines: Vec<_> = self.lines.iter().map(Lines::text).collect();
        let reviews: Vec<_> = self.reviews.iter().map(ReviewSummary::text).collect();
        let stop = record::word(self.evidence.stop_reason);
        let mut text = format!("Task {}: {stop}\n", self.id);
        text += &section("Brought", &lines);
        text += &format!("\nRequest: {}\n", one_line(&self.request));
        text += &format!("Requester: {}\n", one_line(&self.intent.requester));
        text += &format!("{}\n", intent(&self.intent));
        text += &format!("{}\n", sections(Some(&self.intent), &self.evidence));
        text + &section("Reviews by people", &reviews)
    }
}

impl Why {
    /// The report as a terminal shows it.
    pub fn text(&self) -> String {
        let mut parts: Vec<_> = self.tasks.iter().map(Attribution::text).collect();
        if !self.others.is_empty() || parts.is_empty() {
            let lines: Vec<_> = self.others.iter().map(Lines::text_with_approvals).collect();
            parts.push(section("From no task", &lines));
        }
        if let Some(unknown) = &self.unknown {
            parts.push(format!("{unknown}\n"));
        }
        parts.join("\n")
    }
}
