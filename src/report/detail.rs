//! One task, or one branch, as the web page presents it.

use serde::Serialize;

use super::criteria::Standing;
use super::{ReplayedTurn, ReviewSummary, Summary};
use crate::gate::Verdict;
use crate::gate::risk::FileRisk;
use crate::git::Change;
use crate::record::{FileChange, FileState, Transition};

#[derive(Serialize)]
pub struct Detail {
    #[serde(flatten)]
    pub task: Summary,
    /// The tip that all of this is about.
    pub commit: String,
    pub files: Vec<ChangedFile>,
    pub criteria: Vec<Standing>,
    pub reviews: Vec<ReviewSummary>,
    pub turns: Vec<ReplayedTurn>,
    pub transitions: Vec<Transition>,
    /// The first draft is round 1, and each revision one more.
    pub round: u32,
    pub round_limit: u32,
}

#[derive(Serialize)]
pub struct ChangedFile {
    #[serde(flatten)]
    pub risk: FileRisk,
    /// Before and after, in octal; `None` where the file is absent.
    pub modes: [Option<String>; 2],
    /// `None` for a binary file, a submodule, or one that is `too_large`.
    pub patch: Option<String>,
    pub too_large: bool,
}

/// All of it is about one commit.
#[derive(Serialize)]
pub struct Reviewable {
    pub commit: String,
    pub branch: Option<String>,
    pub target: String,
    /// Of its newest commits.
    pub subjects: Vec<String>,
    pub merged: bool,
    pub gate: Verdict,
    pub conflicts: Vec<String>,
    pub files: Vec<ReviewedFile>,
    /// By whoever git takes the user for.
    pub last_review: Option<ReviewSummary>,
    pub since_last_review: Option<Vec<ReviewedFile>>,
    pub evidence_is_current: bool,
    /// Without its `files`.
    pub task: Option<Detail>,
}

#[derive(Clone, Serialize)]
pub struct ReviewedFile {
    #[serde(flatten)]
    pub risk: FileRisk,
    pub old_path: Option<String>,
    pub before: Option<FileState>,
    pub after: Option<FileState>,
}

impl ReviewedFile {
    pub fn new(change: &Change, risk: FileRisk) -> Self {
        let FileChange { before, after, .. } = change.into();
        Self {
            risk,
            old_path: None,
            before,
            after,
        }
    }
}
