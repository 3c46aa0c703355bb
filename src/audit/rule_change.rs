//! What a change does to the gate's own rules: the policy and the reviewers.

use super::Subject;
use crate::config::{self, Policy};
use crate::error::Result;
use crate::gate::RatedFile;
use crate::git::{Oid, Repo};
use crate::record::REVIEWERS;
use crate::signing;

/// What a change does to the policy and the reviewers file.
pub struct RuleChange {
    /// Why a file that it brings cannot be read. Such a file would lock the target.
    pub unusable: Vec<String>,
    /// Whether it touches nothing but a policy that is broken on the target.
    pub repairs_policy: bool,
    /// Whether it brings a sound policy to a target that has neither a policy nor reviewers.
    is_first: bool,
}

impl RuleChange {
    /// Fails if the target's policy is broken and the change does more than repair it.
    pub fn of(repo: &Repo, subject: &Subject, to: Oid, files: &[RatedFile]) -> Result<Self> {
        let target = &subject.target;
        if let Some(error) = &target.broken
            && !matches!(files, [only] if only.change.path == config::PATH)
        {
            let hint = error.hint.as_deref().unwrap_or_default();
            let hint = format!("{hint}. A change to that file alone needs only an approval");
            return Err(error.clone().hint(hint));
        }
        let mut unusable = Vec::new();
        let policy = proposed(repo, to, files, config::PATH)?;
        let branch = subject.branch.as_deref().unwrap_or("the branch");
        if let Some(bytes) = &policy
            && let Err(error) = Policy::parse(bytes, branch)
        {
            unusable.push(error.message);
        }
        if let Some(list) = proposed(repo, to, files, REVIEWERS)?
            && let Err(error) = signing::count_reviewers(&list)
        {
            unusable.push(error.message);
        }
        // A target that is judged by another branch's rules may still have its own to protect.
        let mut has_rules = false;
        for commit in [target.tip, target.rules_commit()] {
            for path in [config::PATH, REVIEWERS] {
                has_rules |= repo.entry(commit, path)?.is_some();
            }
        }
        Ok(Self {
            is_first: policy.is_some() && !has_rules && unusable.is_empty(),
            repairs_policy: target.broken.is_some(),
            unusable,
        })
    }

    /// Whether `path` is among the target's first rules, which nobody could yet have approved.
    pub fn is_first_policy(&self, path: &str) -> bool {
        self.is_first && [config::PATH, REVIEWERS].contains(&path)
    }
}

/// The content that the change gives `path`, unless it leaves that file alone or deletes it.
fn proposed(repo: &Repo, to: Oid, files: &[RatedFile], path: &str) -> Result<Option<Vec<u8>>> {
    if files.iter().any(|file| file.change.path == path) {
        repo.read(to, path)
    } else {
        Ok(None)
    }
}
