//! Rates past commits, to show what the gate would have asked of them.

use crate::audit::{self, Subject, Target};
use crate::config::{self, Policy};
use crate::error::{Context, Result};
use crate::git::Repo;
use crate::record::Tier;
use crate::report::{RatedCommit, Ratings};

/// The last `count` changes along first parents, so that a merge counts as all that it brought.
/// The checkout's policy is used where there is one, so that a rule can be tried before it is committed.
pub fn ratings(repo: &Repo, subject: &Subject, count: usize) -> Result<Ratings> {
    let (draft, mut target): (_, Target) = (repo.root().join(config::PATH), subject.target.clone());
    match draft.is_file() {
        true => {
            target.policy = Policy::parse(
                &std::fs::read(draft).context("read the policy")?,
                &target.name,
            )?
        }
        false => target.require_sound()?,
    }
    let (mut commits, mut commit) = (Vec::new(), repo.commit(subject.tip)?);
    // The first commit, or that of a shallow clone, brings every file and is no change.
    while let Some(&parent) = commit.parents.first().filter(|_| commits.len() < count) {
        let (changes, links) = (
            audit::code_changes(repo, parent, commit.id)?,
            repo.links(&[parent, commit.id])?,
        );
        let files = repo.map(&changes, |repo, change| {
            audit::rate(repo, &target, change, &links, Tier::L0)
        })?;
        commits.extend(
            (!files.is_empty()).then(|| RatedCommit::new(&commit, files.into_iter().collect())),
        );
        commit = repo.commit(parent)?;
    }
    Ok(Ratings::new(commits))
}
