//! Reviews by people and by the model. Each belongs to the exact file contents that it saw.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{TaskId, Tier};

/// A file as git stores it in one tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileState {
    /// The mode in octal, as git prints it.
    pub mode: String,
    /// The id of its contents.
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
    /// No checks are recorded, or a record cannot be read.
    NoEvidence,
    /// The evidence is not about this code, or lacks a needed check.
    StaleEvidence,
    /// A check fails.
    CheckFailed,
    /// No test shows that the change works.
    NoChecks,
    /// The model's review found that the change is not what was asked for.
    OffIntent,
    /// A risky change has not had its deep review.
    DeepReviewMissing,
    /// A person must approve the change.
    ReviewRequired,
    /// A person has rejected the change.
    Rejected,
    /// The task's work is not done.
    Unfinished,
    /// The change makes a test less able to fail.
    TestsWeakened,
}

impl Code {
    /// The blockers that a reviewer may accept.
    pub const WAIVABLE: [Self; 4] = [
        Self::NoChecks,
        Self::CheckFailed,
        Self::TestsWeakened,
        Self::DeepReviewMissing,
    ];

    /// Finds the blocker called `word`, if it may be waived.
    pub fn waivable(word: &str) -> Option<Self> {
        Self::WAIVABLE
            .into_iter()
            .find(|code| super::word(code) == word)
    }
}

/// One thing that a reviewer has accepted by a waiver.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WaivedFinding {
    pub code: Code,
    /// The check that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
}

/// What a reviewer has decided.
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
    /// The blockers that the reviewer accepts.
    #[serde(default)]
    pub waives: Vec<Code>,
    /// What blockers of those kinds were about when the reviewer accepted them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<WaivedFinding>,
    /// The change's tier at the time. It is only shown, and the gate rates the change itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    /// The blob ids of this reviewer's rejections that an approval lifts.
    #[serde(default)]
    pub lifts: Vec<String>,
    /// The people who had asked for or written the change, as `Name <email>`.
    #[serde(default)]
    pub authors: Vec<String>,
    /// The fingerprint of the reviewed tree.
    pub tree: String,
    /// The target's tip at the time. No earlier commit can hold this statement.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// The exact contents that were reviewed.
    pub files: Vec<FileChange>,
}

/// Who had approved a pull request on GitHub. Once it has landed, this is a git note on each of its
/// commits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullApprovals {
    pub format: u32,
    pub pull_request: u64,
    /// The pull request's last commit.
    pub head: String,
    pub approvals: Vec<PullApproval>,
}

/// One person's approval of a pull request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullApproval {
    /// The reviewer's login.
    pub reviewer: String,
    pub created_at: Timestamp,
    #[serde(default)]
    pub waives: Vec<Code>,
}

/// The model's reading of a risky change. It informs a reviewer and approves nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeepReview {
    pub model: String,
    /// The files that every pass read in full.
    pub files: Vec<FileChange>,
    pub unread: Vec<Unread>,
    pub findings: Vec<Finding>,
    /// The findings that the model took back when it checked them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dismissed: Vec<Finding>,
}

/// A changed file that the deep review did not read, with the reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unread {
    pub path: String,
    pub reason: String,
}

/// What one pass of the deep review looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pass {
    Security,
    Architecture,
    BusinessLogic,
}

/// Something that the deep review points out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub pass: Pass,
    pub path: String,
    /// The line in the file after the change, or 0 if it is not known. For removed code, it is the
    /// line that follows.
    pub line: u32,
    pub message: String,
}

impl Finding {
    /// Writes `PATH:LINE`, or only the path where the line is not known.
    pub fn place(&self) -> String {
        if self.line == 0 {
            self.path.clone()
        } else {
            format!("{}:{}", self.path, self.line)
        }
    }
}
