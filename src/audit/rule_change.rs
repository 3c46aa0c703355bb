//! What a change does to the gate's own rules: the policy and the reviewers.

use super::Subject;
use crate::config::{self, Policy};
use crate::error::Result;
use crate::gate::File;
use crate::git::{Oid, Repo};
use crate::record::REVIEWERS;
use crate::signing;

pub struct RuleChange {
    /// Why a file that it brings cannot be read. Such a file would lock the target.
    pub unusable: Vec<String>,
    /// It touches nothing but a policy that is broken on the target.
    pub mends_policy: bool,
    /// It brings a policy to a target that has neither a policy nor reviewers.
    is_first: bool,
}

impl RuleChange {
    /// Fails if the target's policy is broken and the change does more than mend it.
    pub fn of(repo: &Repo, subject: &Subject, to: Oid, files: &[File]) -> Result<Self> {
        let target = &subject.target;
        let touches = |path: &str| files.iter().any(|file| file.change.path == path);
        let mends_policy = target.broken.is_some() && touches(config::PATH) && files.len() == 1;
        if let Some(error) = target.broken.clone().filter(|_| !mends_policy) {
            let hint = error.hint.clone().unwrap_or_default();
            return Err(error.hint(format!(
                "{hint}. A change to that file alone needs only an approval"
            )));
        }
        let proposed = |path: &str| {
            if touches(path) {
                repo.read(to, path)
            } else {
                Ok(None)
            }
        };
        let name = subject.branch.as_deref().unwrap_or("the branch");
        let policy = proposed(config::PATH)?.map(|bytes| Policy::parse(&bytes, name).map(drop));
        let reviewers = proposed(REVIEWERS)?.map(|list| signing::count_reviewers(&list).map(drop));
        let has_rules = repo
            .entry(target.rules_commit(), config::PATH)?
            .or(repo.entry(target.rules_commit(), REVIEWERS)?)
            .is_some();
        let is_first = policy.is_some() && !has_rules;
        let unusable: Vec<_> = [policy, reviewers]
            .into_iter()
            .flatten()
            .filter_map(|read| Some(read.err()?.message))
            .collect();
        Ok(Self {
            is_first: is_first && unusable.is_empty(),
            unusable,
            mends_policy,
        })
    }

    /// Whether `path` is among the first rules, which nobody could yet have approved.
    pub fn founds(&self, path: &str) -> bool {
        self.is_first && [config::PATH, REVIEWERS].contains(&path)
    }
}
