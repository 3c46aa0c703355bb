//! How a change lands, and what came of a merge.

use serde::Serialize;

use super::verdict;
use crate::gate::Verdict;

/// The command that lands a change which the gate allows.
pub(super) fn landing_command(verdict: &Verdict, lands_by_push: bool) -> String {
    if lands_by_push {
        "git push".into()
    } else {
        verdict::command("merge", verdict.invocation())
    }
}

/// How `merge` ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeResult {
    Merged,
    AlreadyMerged,
    Blocked,
}

/// What `merge` reports.
#[derive(Debug, Serialize)]
pub struct Merge {
    pub result: MergeResult,
    source: String,
    target: String,
    pub gate: Verdict,
    /// The local branch that was deleted after the merge.
    pub deleted_branch: Option<String>,
}

impl Merge {
    pub fn new(result: MergeResult, source: String, target: String, gate: Verdict) -> Self {
        Self {
            result,
            source,
            target,
            gate,
            deleted_branch: None,
        }
    }

    /// The report as a terminal shows it.
    pub fn text(&self) -> String {
        let Self { source, target, .. } = self;
        let verdict = verdict(&self.gate);
        match self.result {
            MergeResult::Merged => {
                let mut text = format!("{verdict}Merged {source} into {target}\n");
                if let Some(branch) = &self.deleted_branch {
                    text += &format!("Deleted the branch {branch}\n");
                }
                text
            }
            MergeResult::AlreadyMerged => format!("{target} already has {source}\n"),
            MergeResult::Blocked => format!("{verdict}Nothing was merged\n"),
        }
    }
}
