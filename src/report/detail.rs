//! One task, or one branch, as the web page presents it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::criteria::CriterionStanding;
use super::{ReplayedTurn, ReviewSummary, Summary};
use crate::gate::Verdict;
use crate::gate::risk::FileRisk;
use crate::git::Change;
use crate::record::{FileChange, FileState, Transition};

/// A task with its files, reviews and turns.
#[derive(Serialize)]
pub struct Detail {
    #[serde(flatten)]
    pub task: Summary,
    /// The tip that all of this is about.
    pub commit: String,
    pub files: Vec<ChangedFile>,
    pub criteria: Vec<CriterionStanding>,
    pub reviews: Vec<ReviewSummary>,
    pub turns: Vec<ReplayedTurn>,
    pub transitions: Vec<Transition>,
    /// The first draft is round 1, and each revision one more.
    pub round: u32,
    pub round_limit: u32,
}

/// A changed file with its diff.
#[derive(Serialize)]
pub struct ChangedFile {
    #[serde(flatten)]
    pub risk: FileRisk,
    /// Its mode before and after, in octal. It is `None` where the file is absent.
    pub modes: [Option<String>; 2],
    /// The diff, which is `None` for a binary file, a submodule, or one that is `too_large`.
    pub patch: Option<String>,
    /// Whether the diffs up to this one are more than is sent at once.
    pub too_large: bool,
}

/// A task or an ordinary branch as it is at one commit, for a reviewer.
#[derive(Serialize)]
pub struct Reviewable {
    pub commit: String,
    pub branch: Option<String>,
    pub target: String,
    /// The subjects of its newest commits.
    pub subjects: Vec<String>,
    pub merged: bool,
    pub gate: Verdict,
    /// The files in which a merge would conflict.
    pub conflicts: Vec<String>,
    pub files: Vec<ReviewedFile>,
    /// The latest review by whoever git takes the user for.
    pub last_review: Option<ReviewSummary>,
    /// What has changed since that review.
    pub since_last_review: Option<Vec<ReviewedFile>>,
    /// Whether that review is an approval that counts, and nothing has changed since.
    pub approved: bool,
    pub evidence_is_current: bool,
    /// What the evidence says about single lines, if it is current.
    pub marks: Vec<LineMark>,
    /// Where the tests that the current evidence names are defined.
    pub test_places: BTreeMap<String, LinePlace>,
    /// The task, if there is one, with its own `files` left empty.
    pub task: Option<Detail>,
}

/// A line in one version of a file.
#[derive(Clone, PartialEq, Serialize)]
pub struct LinePlace {
    pub path: String,
    /// The contents in which `line` counts, from 1.
    pub blob: String,
    pub line: usize,
    /// Whether those are the contents before the change.
    pub is_old: bool,
}

/// A remark of the evidence about one line.
#[derive(PartialEq, Serialize)]
pub struct LineMark {
    #[serde(flatten)]
    pub place: LinePlace,
    pub title: String,
    pub text: String,
}

/// A changed file by its two states, from which the page fetches the diff.
#[derive(Clone, Serialize)]
pub struct ReviewedFile {
    #[serde(flatten)]
    pub risk: FileRisk,
    /// Its path before a rename.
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
