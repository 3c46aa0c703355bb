//! What each task and branch waits for.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::gate::Verdict;
use crate::record::{self, Code, State, StopReason, TaskId, Tier};
use crate::text::{one_line, shorten};

/// The most pressing first.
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

    /// Of a branch that is at rest. `approver` is one whose approval counts, and `is_reworked` says that
    /// the code is no longer what anyone rejected.
    pub fn judged(
        verdict: &Verdict,
        conflicts: &[String],
        approver: Option<&str>,
        is_reworked: bool,
    ) -> Self {
        let is_reviewers = |code| {
            [
                Code::ReviewRequired,
                Code::DeepReviewMissing,
                Code::Rejected,
            ]
            .contains(&code)
        };
        let find = |wanted: &dyn Fn(Code) -> bool| {
            verdict.blockers.iter().find(|blocker| wanted(blocker.code))
        };
        let writers = find(&|code| code == Code::Rejected && !is_reworked)
            .or_else(|| find(&|code| !is_reviewers(code)));
        let (needs, reason) = match (
            writers,
            find(&|code| code == Code::ReviewRequired).or(verdict.blockers.first()),
        ) {
            (Some(blocker), _) => (Needs::Blocked, blocker.message.clone()),
            _ if !conflicts.is_empty() => (
                Needs::Blocked,
                format!(
                    "it conflicts with its target in {}",
                    crate::text::some_of(conflicts)
                ),
            ),
            _ if find(&|code| code == Code::Rejected).is_some() => {
                (Needs::Review, "it has changed since it was rejected".into())
            }
            (_, Some(blocker)) => (Needs::Review, blocker.message.clone()),
            _ => (
                Needs::Merge,
                approver.map_or("the gate allows it".into(), |name| {
                    format!("approved by {name}")
                }),
            ),
        };
        Self {
            needs,
            tier: verdict.tier,
            reason: shorten(&reason, 300),
        }
    }
}

/// The fields of a task are `None` for an ordinary branch.
#[derive(Debug, Serialize)]
pub struct Row {
    /// What finds it again.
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
    pub fn mentions(&self, words: &str) -> bool {
        let text =
            format!("{} {} {}", self.name, self.request, self.standing.reason).to_lowercase();
        words
            .to_lowercase()
            .split_whitespace()
            .all(|word| text.contains(word))
    }
}

pub fn inbox(rows: &[Row]) -> String {
    let width = rows
        .iter()
        .map(|row| row.name.chars().count())
        .max()
        .unwrap_or(0);
    let line = |Row {
                    name,
                    request,
                    standing:
                        Standing {
                            needs,
                            tier,
                            reason,
                        },
                    ..
                }: &Row| {
        let (name, needs) = (one_line(name), record::word(needs));
        format!(
            "{name:width$}  {needs:7}  {tier}  {}\n  {}\n",
            shorten(request, 60),
            one_line(reason)
        )
    };
    rows.iter().map(line).collect()
}
