//! Rates past commits, to show what the gate would have asked of them.

use crate::audit::{self, Subject, Target};
use crate::config::{self, Policy};
use crate::error::{Context, Result};
use crate::gate::risk;
use crate::git::{Oid, Repo};
use crate::record::Tier;
use crate::report::{RatedCommit, Ratings};

/// Rates the last `count` changes along first parents, so that a merge counts as all that it
/// brought.
pub fn ratings(repo: &Repo, subject: &Subject, count: usize) -> Result<Ratings> {
    let target = with_draft_policy(repo, subject.target.clone())?;
    let mut rated = Vec::new();
    let mut commit = repo.commit(subject.tip)?;
    // The first commit, or that of a shallow clone, brings every file and is no change.
    while rated.len() < count
        && let Some(&parent) = commit.parents.first()
    {
        let changes = audit::code_changes(repo, parent, commit.id)?;
        let links = repo.links(&[parent, commit.id])?;
        let files = repo.map(&changes, |repo, change| {
            audit::rate(repo, &target, change, &links, Tier::L0)
        })?;
        // A commit that changes no code, such as one that only adds a record, does not count.
        if !files.is_empty() {
            rated.push(RatedCommit::new(&commit, files.into_iter().collect()));
        }
        commit = repo.commit(parent)?;
    }
    Ok(Ratings::new(rated, |path| {
        may_be_lowered(repo, &target, subject.tip, path)
    }))
}

/// Whether a file is still there, and holds no access check. A rule that lowers a file keeps its
/// contents from being read, so a check in it could then be removed without a review.
fn may_be_lowered(repo: &Repo, target: &Target, tip: Oid, path: &str) -> bool {
    let Ok(Some(code)) = repo.read(tip, path) else {
        return false;
    };
    risk::pinned(path).is_none()
        && risk::access_code(path, &code, &target.policy.access_functions).is_empty()
}

/// Takes the checkout's policy where there is one, so that a rule can be tried before it is
/// committed.
fn with_draft_policy(repo: &Repo, mut target: Target) -> Result<Target> {
    let draft = repo.root().join(config::PATH);
    if draft.is_file() {
        let bytes = std::fs::read(draft).context("read the policy")?;
        target.policy = Policy::parse(&bytes, &target.name)?;
    } else {
        target.require_sound()?;
    }
    Ok(target)
}
