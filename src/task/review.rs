//! Has the model review a run's code, and says how much of the earlier reviews still stands.

use super::assessment::Assessment;
use super::run::TaskRun;
use crate::agent::Agent;
use crate::error::Result;
use crate::gate::Facts;
use crate::record::{DeepReview, Evidence, Review, ReviewResult, StopReason, Tier};

impl TaskRun<'_> {
    /// The model, unless the user has turned reviews off.
    fn reviewer(&mut self) -> Option<&mut Agent> {
        if self.options.no_review {
            return None;
        }
        self.agent.as_mut()
    }

    /// Has the model compare the task's changes with its intent.
    pub fn review(&mut self, assessment: &Assessment) -> Result<Option<Review>> {
        let repo = self.journal.repo();
        let intent = self.journal.intent.clone();
        let Some(agent) = self.reviewer() else {
            return Ok(None);
        };
        let mut diffs = Vec::new();
        for change in &assessment.changes {
            diffs.push((change.path.clone(), repo.patch(change)?));
        }
        let may_raise = assessment.facts.rules.model_raises_tier;
        agent.review(&intent, &diffs, &assessment.findings, may_raise)
    }

    /// Has the model read the files from L3 up, except those that it has read as they are.
    pub fn deep_review(&mut self, assessment: &Assessment) -> Result<Option<DeepReview>> {
        // Such a branch has to change again before it can be merged.
        if matches!(
            assessment.stop_reason(),
            StopReason::ChecksFailed | StopReason::NoChange
        ) {
            return Ok(None);
        }
        let repo = self.journal.repo();
        let intent = self.journal.intent.clone();
        let Some(agent) = self.reviewer() else {
            return Ok(None);
        };
        let mut diffs = Vec::new();
        // The riskiest files come first, in case there is no room for all.
        for tier in [Tier::L4, Tier::L3] {
            for file in assessment.facts.without_deep_review(tier) {
                // The list for L3 has the L4 files too, and they must not be read twice.
                if file.risk.tier == tier {
                    let patch = repo.patch(&(&file.change).into())?;
                    diffs.push((file.change.clone(), patch));
                }
            }
        }
        if diffs.is_empty() {
            return Ok(None);
        }
        let browser = agent.browser(repo, assessment.tree);
        let mut whole = Vec::new();
        for change in &assessment.changes {
            whole.push((change.into(), repo.patch(change)?));
        }
        Ok(Some(agent.deep_review(browser, &intent, &diffs, &whole)?))
    }
}

/// The review to record. An earlier one that rejected the change stands until a new one finds it on
/// course or rejects it anew, and one that left the work unfinished stands until there is any other.
pub fn standing_review(new: Option<Review>, earlier: Option<&Evidence>) -> Option<Review> {
    let Some(earlier) = earlier else {
        return new;
    };
    let Some(old) = &earlier.review else {
        return new;
    };
    let new_result = new.as_ref().map(|review| review.review_result);
    let old_one_stands = match old.review_result {
        ReviewResult::OffIntent => matches!(new_result, None | Some(ReviewResult::NeedsWork)),
        ReviewResult::NeedsWork => new_result.is_none() && earlier.unfinished.is_some(),
        ReviewResult::OnCourse => false,
    };
    if old_one_stands {
        Some(old.clone())
    } else {
        new
    }
}

/// Joins a new deep review with what an earlier one said about files that have not changed since.
pub fn standing_deep_review(
    new: Option<DeepReview>,
    earlier: Option<&Evidence>,
    facts: &Facts,
) -> Option<DeepReview> {
    let mut kept = earlier
        .and_then(|earlier| earlier.deep_review.clone())
        .unwrap_or_default();
    let changed = &facts.files;
    kept.files
        .retain(|read| changed.iter().any(|file| file.change == *read));
    kept.findings
        .retain(|finding| kept.files.iter().any(|read| read.path == finding.path));
    kept.unread
        .retain(|unread| changed.iter().any(|file| file.change.path == unread.path));
    match new {
        Some(new) => Some(DeepReview {
            files: [kept.files, new.files].concat(),
            findings: [kept.findings, new.findings].concat(),
            ..new
        }),
        None if kept.files.is_empty() => None,
        None => Some(kept),
    }
}
