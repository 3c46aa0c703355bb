//! What each task and branch waits for.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::blocker_message;
use crate::gate::{Blocker, Verdict};
use crate::record::{self, Code, State, StopReason, TaskId, Tier};
use crate::text::{one_line, shorten, some_of};

/// What a task or a branch waits for. The most pressing comes first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Needs {
    /// A person's review is all that it lacks.
    Review,
    /// It has asked a question.
    Answer,
    /// Its writer has more to do.
    Blocked,
    /// It is ready.
    Merge,
    /// It is running, or queued.
    Time,
    /// It is merged.
    Nothing,
    /// There was no time to judge it yet.
    #[value(skip)]
    Unknown,
}

/// What a task or a branch waits for, and why.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standing {
    pub needs: Needs,
    pub tier: Tier,
    pub reason: String,
}

impl Standing {
    pub fn new(needs: Needs, tier: Tier, reason: impl Into<String>) -> Self {
        Self {
            needs,
            tier,
            reason: reason.into(),
        }
    }

    /// The standing of a branch that is at rest. `approver` is one whose approval counts, and
    /// `is_reworked` says that the code is no longer what anyone rejected.
    pub fn judged(
        verdict: &Verdict,
        conflicts: &[String],
        approver: Option<&str>,
        is_reworked: bool,
    ) -> Self {
        let blockers = verdict.blockers();
        let rejection = blockers.iter().find(|it| it.code() == Code::Rejected);
        // A rejection stays until its reviewer lifts it. It is the writer's turn only until the
        // code has changed.
        let for_writer = match rejection {
            Some(_) if !is_reworked => rejection,
            _ => blockers.iter().find(|it| !waits_for_a_reviewer(it)),
        };
        let for_reviewer = blockers
            .iter()
            .find(|it| it.code() == Code::ReviewRequired)
            .or(blockers.first());
        let (needs, reason) = if let Some(blocker) = for_writer {
            (Needs::Blocked, blocker_message(blocker))
        } else if !conflicts.is_empty() {
            let reason = format!("it conflicts with its target in {}", some_of(conflicts));
            (Needs::Blocked, reason)
        } else if rejection.is_some() {
            (Needs::Review, "it has changed since it was rejected".into())
        } else if let Some(blocker) = for_reviewer {
            (Needs::Review, blocker_message(blocker))
        } else if let Some(name) = approver {
            (Needs::Merge, format!("approved by {name}"))
        } else {
            (Needs::Merge, "the gate allows it".into())
        };
        Self::new(needs, verdict.tier(), shorten(&reason, 300))
    }
}

fn waits_for_a_reviewer(blocker: &Blocker) -> bool {
    matches!(
        blocker.code(),
        Code::ReviewRequired | Code::DeepReviewMissing | Code::Rejected
    )
}

/// A task or a branch in the inbox. The fields of a task are `None` for an ordinary branch.
#[derive(Debug, Serialize)]
pub struct Row {
    /// The id or the branch that finds it again.
    pub name: String,
    pub id: Option<TaskId>,
    pub request: String,
    pub branch: String,
    pub state: Option<State>,
    pub stop_reason: Option<StopReason>,
    pub created_at: Option<Timestamp>,
    #[serde(flatten)]
    pub standing: Standing,
}

impl Row {
    /// Whether each of `words` is in its name, request or reason, in any case.
    pub fn mentions(&self, words: &str) -> bool {
        let text = format!("{} {} {}", self.name, self.request, self.standing.reason);
        let text = text.to_lowercase();
        let words = words.to_lowercase();
        words.split_whitespace().all(|word| text.contains(word))
    }
}

/// The rows as a table, with each one's reason on a line below it.
pub fn inbox(rows: &[Row]) -> String {
    let widths = rows.iter().map(|row| row.name.chars().count());
    let width = widths.max().unwrap_or(0);
    let mut text = String::new();
    for row in rows {
        let name = one_line(&row.name);
        let needs = record::word(row.standing.needs);
        let request = shorten(&row.request, 60);
        text += &format!(
            "{name:width$}  {needs:7}  {}  {request}\n",
            row.standing.tier
        );
        text += &format!("  {}\n", one_line(&row.standing.reason));
    }
    text
}
