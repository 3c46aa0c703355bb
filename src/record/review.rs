//! Reviews by people and by the model. Each belongs to the exact file contents that it saw.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::TaskId;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileState {
    /// In octal, as git prints it.
    pub mode: String,
    pub blob: String,
}

/// What a change does to one path. `None` means that the path is absent.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    pub before: Option<FileState>,
    pub after: Option<FileState>,
}

/// The kinds of blocker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    NoEvidence,
    StaleEvidence,
    CheckFailed,
    NoChecks,
    OffIntent,
    DeepReviewMissing,
    ReviewRequired,
    Rejected,
    Unfinished,
    TestsWeakened,
}

impl Code {
    pub const WAIVABLE: [Self; 4] = [
        Self::NoChecks,
        Self::CheckFailed,
        Self::TestsWeakened,
        Self::DeepReviewMissing,
    ];

    pub fn waivable(word: &str) -> Option<Self> {
        Self::WAIVABLE
            .into_iter()
            .find(|code| super::word(code) == word)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Approve,
    Reject,
}

/// A person's review. Its signature is a file beside it, so that it survives a rebase.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    pub format: u32,
    pub task: TaskId,
    pub decision: Decision,
    pub reviewer: String,
    pub created_at: Timestamp,
    #[serde(default)]
    pub note: Option<String>,
    #[serde(default)]
    pub waives: Vec<Code>,
    /// The blob ids of this reviewer's rejections that an approval lifts.
    #[serde(default)]
    pub lifts: Vec<String>,
    /// Who had asked for or written the change, as `Name <email>`.
    #[serde(default)]
    pub authors: Vec<String>,
    /// The fingerprint of the reviewed tree.
    pub tree: String,
    /// The target's tip at the time. No earlier commit can hold this statement.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    pub files: Vec<FileChange>,
}

/// Who had approved a pull request on GitHub. Once it has landed, this is a git note on each of its commits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullApprovals {
    pub format: u32,
    pub pull_request: u64,
    /// The pull request's last commit.
    pub head: String,
    pub approvals: Vec<PullApproval>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullApproval {
    /// Their login.
    pub reviewer: String,
    pub created_at: Timestamp,
    #[serde(default)]
    pub waives: Vec<Code>,
}

/// The model's three passes over a risky change. It informs a reviewer and approves nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeepReview {
    pub model: String,
    /// What every pass read in full.
    pub files: Vec<FileChange>,
    pub unread: Vec<Unread>,
    pub findings: Vec<Finding>,
    /// Those that the model took back when it checked them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dismissed: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unread {
    pub path: String,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pass {
    Security,
    Architecture,
    BusinessLogic,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub pass: Pass,
    pub path: String,
    /// In the file after the change; for removed code, the line that follows it. 0 if it is not known.
    pub line: u32,
    pub message: String,
}

impl Finding {
    pub fn place(&self) -> String {
        if self.line == 0 {
            self.path.clone()
        } else {
            format!("{}:{}", self.path, self.line)
        }
    }
}
