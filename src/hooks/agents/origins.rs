//! Tells an agent's own commits from those that it has pulled, merged or switched to.
//!
//! A commit is someone else's if it was there before the turn, or if it has come from a remote. One
//! that the agent has made and pushed is on a remote too, but is in this checkout's reflog. One that
//! a subagent has made in another worktree is new and on no remote, and so is the agent's.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::snapshot::Snapshot;
use crate::error::Result;
use crate::git::{Change, Commit, Entry, FileFavor, Oid, Repo};

/// What the repository had when a turn began.
#[derive(Default, Serialize, Deserialize)]
pub struct KnownCommits {
    /// HEAD and the tips of the local branches.
    tips: Vec<String>,
    reflog_length: usize,
}

impl KnownCommits {
    /// What the repository has now. `head` is where HEAD was at the prompt.
    pub fn now(repo: &Repo, head: Oid) -> Result<Self> {
        let current = repo.current_branch();
        let mut tips = vec![head.to_string()];
        for (name, tip) in repo.branches()? {
            if Some(name) != current {
                tips.push(tip.to_string());
            }
        }
        Ok(Self {
            tips,
            reflog_length: repo.reflog_length(),
        })
    }

    /// The agent's own commits among those that `to` has and `from` lacks, children first.
    fn own_commits(&self, repo: &Repo, from: Oid, to: Oid) -> Result<Vec<Commit>> {
        let mut hidden = vec![from];
        hidden.extend(self.tips.iter().filter_map(|tip| repo.commit_with_id(tip)));
        let mut new = repo.commits(to, &hidden)?;
        if new.is_empty() {
            return Ok(new);
        }
        hidden.extend(repo.fetched_tips()?);
        let mut own = repo.commits_made_since(self.reflog_length);
        own.extend(repo.commits(to, &hidden)?.iter().map(|commit| commit.id));
        new.retain(|commit| own.contains(&commit.id));
        Ok(new)
    }
}

/// The commits that have come into the checkout between two snapshots.
pub struct Arrival<'a> {
    repo: &'a Repo,
    before: &'a Snapshot,
    after: &'a Snapshot,
    own: Vec<Commit>,
}

impl<'a> Arrival<'a> {
    pub fn between(
        repo: &'a Repo,
        known: &KnownCommits,
        before: &'a Snapshot,
        after: &'a Snapshot,
    ) -> Result<Self> {
        let own = if before.head == after.head {
            Vec::new()
        } else {
            known.own_commits(repo, before.head, after.head)?
        };
        Ok(Self {
            repo,
            before,
            after,
            own,
        })
    }

    /// The commit that the agent's new ones are built on, which is HEAD if it has made none.
    pub fn foundation(&self) -> Oid {
        let first = self.foreign_tips().first().copied();
        first.unwrap_or(self.before.head)
    }

    /// The files that other people's commits have changed, as they would be had the agent done
    /// nothing but bring those commits in.
    pub fn foreign_files(&self) -> Result<BTreeMap<String, Option<Entry>>> {
        let mut files = BTreeMap::new();
        for change in self.foreign_changes()? {
            let current = match files.get(&change.path) {
                Some(&entry) => entry,
                None => self.repo.entry(self.before.tree, &change.path)?,
            };
            // The lines of a conflict stay as they were, since the agent has had to write them.
            let merged = self.repo.with_change(current, &change, FileFavor::Ours)?;
            files.insert(change.path, merged);
        }
        Ok(files)
    }

    /// The changes that other people's commits bring, in the order in which they apply.
    fn foreign_changes(&self) -> Result<Vec<Change>> {
        let repo = self.repo;
        let mut tips = self.foreign_tips();
        tips.extend(repo.merge_head());
        let mut changes = Vec::new();
        // A switch also takes away what only the old branch has. On one branch, to take a commit
        // away is the agent's own doing.
        let mut base = self.before.head;
        if self.before.branch != self.after.branch || self.after.branch.is_none() {
            base = self.foundation();
            changes = repo.changes(self.before.head, base)?;
        }
        for &tip in &tips {
            let is_in_another = tips
                .iter()
                .any(|&other| other != tip && repo.reaches(other, tip));
            if !is_in_another {
                // Histories that share nothing can be merged too.
                let fork = repo.merge_base(base, tip).or_else(|_| repo.empty_tree())?;
                changes.extend(repo.changes(fork, tip)?);
            }
        }
        // Someone may have built on a commit that the agent has pushed, and that is still the agent's.
        for commit in &self.own {
            if let [parent] = commit.parents[..]
                && tips.iter().any(|&tip| repo.reaches(tip, commit.id))
            {
                changes.extend(repo.changes(commit.id, parent)?);
            }
        }
        Ok(changes)
    }

    /// The nearest commits to HEAD that are not the agent's, with that of the first parents first.
    fn foreign_tips(&self) -> Vec<Oid> {
        let mut tips = Vec::new();
        let mut visited = HashSet::new();
        let mut pending = vec![self.after.head];
        while let Some(id) = pending.pop() {
            if !visited.insert(id) {
                continue;
            }
            match self.own.iter().find(|commit| commit.id == id) {
                Some(commit) => pending.extend(commit.parents.iter().rev()),
                None => tips.push(id),
            }
        }
        tips
    }
}
