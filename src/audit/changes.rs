//! Which files and commits make up a change.

use std::collections::{HashMap, HashSet};

use super::Subject;
use super::records::record_file;
use crate::error::Result;
use crate::git::{self, Change, Commit, Oid, Repo};
use crate::record::Intent;

/// What a change would do to its target.
pub(super) struct Effect {
    pub changes: Vec<Change>,
    /// The paths that the target has changed as well.
    pub diverged: HashSet<String>,
}

/// What the change from the commit `from` to the tree `to` would do to the subject's target.
pub(super) fn effect_on_target(
    repo: &Repo,
    subject: &Subject,
    from: Oid,
    to: Oid,
) -> Result<Effect> {
    let target = subject.target.tip;
    let on_target: HashMap<_, _> = repo
        .changes(from, target)?
        .into_iter()
        .map(|change| (change.path, change.after))
        .collect();
    let mut changes = repo.changes(from, to)?;
    // What the target already has, as after a squash of an earlier task, does nothing to it.
    changes.retain(|change| on_target.get(&change.path) != Some(&change.after));
    // A file that one side edited and the other deleted may in truth have been renamed.
    let may_be_renamed = changes.iter().any(|change| {
        on_target
            .get(&change.path)
            .is_some_and(|theirs| theirs.is_none() || change.after.is_none())
    });
    let mut effect = Effect {
        changes,
        diverged: on_target.into_keys().collect(),
    };
    // After a rename, or with several merge bases, a merge can change files that the branch never
    // touched. Trying it is slow, so it is done in these two cases alone.
    let needs_merge = from != target && to == subject.tip;
    if needs_merge && (may_be_renamed || repo.has_several_merge_bases(target, to)) {
        let merged = if subject.landed_base(repo).ok().flatten() == Some(from) {
            repo.picked_tree(target, from, to)?
        } else {
            repo.merged_tree(target, to)?
        };
        effect.add_merged(code_changes(repo, target, merged)?);
    }
    Ok(effect)
}

impl Effect {
    /// Marks each file that a merge leaves otherwise than the branch does.
    fn add_merged(&mut self, merged_changes: Vec<Change>) {
        for merged in merged_changes {
            match self.changes.iter().find(|own| own.path == merged.path) {
                Some(own) if *own == merged => continue,
                Some(_) => {}
                None => self.changes.push(merged.clone()),
            }
            self.diverged.insert(merged.path);
        }
    }
}

/// The changes from one tree to another, task records aside.
pub fn code_changes(repo: &Repo, from: Oid, to: Oid) -> Result<Vec<Change>> {
    let mut changes = repo.changes(from, to)?;
    changes.retain(|change| record_file(change).is_none());
    Ok(changes)
}

/// The commits of `tip` that `base` lacks and that change more than records, newest first. Merges
/// are left out.
pub fn code_commits(repo: &Repo, tip: Oid, base: Oid) -> Result<Vec<Commit>> {
    let mut commits = Vec::new();
    for commit in repo.commits(tip, &[base])? {
        if let [parent] = commit.parents[..]
            && !code_changes(repo, parent, commit.id)?.is_empty()
        {
            commits.push(commit);
        }
    }
    Ok(commits)
}

/// The commit that a task's own change starts from: the recorded one, unless the branch has since
/// been rebased or has merged its target.
pub fn own_base(repo: &Repo, subject: &Subject, intent: &Intent) -> Result<Oid> {
    let fork = subject.fork(repo)?;
    match git::id(&intent.base) {
        Some(base) if repo.reaches(subject.tip, base) && repo.reaches(base, fork) => Ok(base),
        _ => Ok(fork),
    }
}
