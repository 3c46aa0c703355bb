//! Brings branches and commits from GitHub into a job's clone.

use super::ActionsJob;
use crate::error::{Error, Result};
use crate::git::{self, Oid};
use crate::github::api::Pull;

impl ActionsJob<'_> {
    /// Brings every remote-tracking branch up to date.
    pub(in crate::github) fn fetch_branches(&self) -> Result<()> {
        self.workspace.repo.fetch_branches(&self.access)
    }

    /// Finds a commit, and fetches it if the clone lacks it. That also works for one that a
    /// force-push has left behind, as long as GitHub keeps it.
    pub(in crate::github) fn fetch_commit(&self, sha: &str) -> Option<Oid> {
        let repo = &self.workspace.repo;
        if let Some(commit) = repo.commit_with_id(sha) {
            return Some(commit);
        }
        // Only a well-formed id is passed on, since git would read other text as a refspec.
        let id = git::id(sha)?;
        repo.fetch(&self.access, &id.to_string()).ok()?;
        repo.commit_with_id(sha)
    }

    /// Fetches the branches and a pull request's head, and returns that head.
    pub(in crate::github) fn fetch_pull(&self, pull: &Pull) -> Result<Oid> {
        self.fetch_branches()?;
        let repo = &self.workspace.repo;
        let sha = &pull.head.sha;
        if repo.commit_with_id(sha).is_none() {
            // A fork's commits are on none of this repository's branches.
            repo.fetch(&self.access, &format!("refs/pull/{}/head", pull.number))?;
        }
        self.fetch_commit(sha)
            .ok_or_else(|| Error::failure(format!("could not fetch {sha}")))
    }
}
