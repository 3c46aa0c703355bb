//! One task as the web page presents it.

use serde::Serialize;

use super::criteria::Standing;
use super::{ReplayedTurn, ReviewSummary, Summary};
use crate::gate::risk::FileRisk;
use crate::record::Transition;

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
