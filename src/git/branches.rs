//! Reads branches, and finds where they are checked out.

use std::path::{Path, PathBuf};

use super::{Oid, Repo};
use crate::error::Result;
use crate::file;

impl Repo {
    /// The tip of a local branch.
    pub fn branch_tip(&self, branch: &str) -> Option<Oid> {
        self.ref_id(&format!("refs/heads/{branch}"))
    }

    /// The local branch's tip, or else that of its namesake on `origin`.
    pub fn known_tip(&self, branch: &str) -> Option<Oid> {
        self.branch_tip(branch).or_else(|| self.remote_tip(branch))
    }

    /// The name and tip of the same branch on the remote that it tracks, or else on `origin`.
    pub fn upstream(&self, branch: &str) -> Option<(String, Oid)> {
        // Only the remote is taken from the settings. A tracked branch of another name, as after
        // `push -u origin main:review`, has accepted nothing.
        for remote in self.remote_of(branch).into_iter().chain(["origin".into()]) {
            let name = format!("{remote}/{branch}");
            if let Some(tip) = self.ref_id(&format!("refs/remotes/{name}")) {
                return Some((name, tip));
            }
        }
        None
    }

    /// The remote that `branch` is pushed to: the one that it tracks, or else `origin`.
    pub fn remote_for(&self, branch: &str) -> Option<String> {
        let mut remotes = self.remote_of(branch).into_iter().chain(["origin".into()]);
        remotes.find(|remote| self.config(&format!("remote.{remote}.url")).is_some())
    }

    /// `tip`, or the tip of the branch's upstream if that has gone on from there.
    pub fn fast_forwarded(&self, branch: &str, tip: Oid) -> Oid {
        match self.upstream(branch) {
            Some((_, fetched)) if self.reaches(fetched, tip) => fetched,
            _ => tip,
        }
    }

    /// Whether the local branch has had `commit` in its history, as far as its reflog tells. This is
    /// the test of `git push --force-if-includes`.
    pub fn once_had(&self, branch: &str, commit: Oid) -> bool {
        let earlier_tips = self
            .git()
            .args([
                "rev-list",
                "--walk-reflogs",
                &format!("refs/heads/{branch}"),
                "--",
            ])
            .ids();
        earlier_tips.is_ok_and(|tips| tips.into_iter().any(|tip| self.reaches(tip, commit)))
    }

    /// Whether any checkout is in the middle of rebasing `branch`.
    pub fn is_being_rebased(&self, branch: &str) -> bool {
        // A rebase detaches HEAD, so `git worktree list` does not show its branch.
        let mut linked = file::children(&self.common.join("worktrees"));
        is_rebasing(&self.common, branch) || linked.any(|git_dir| is_rebasing(&git_dir, branch))
    }

    /// The commits that branches, remote branches and tags point to, leaving out `branch`.
    pub fn other_tips(&self, branch: &str) -> Result<Vec<Oid>> {
        let mut refs = self.branches()?;
        refs.retain(|(name, _)| name != branch);
        refs.extend(self.refs_below("refs/remotes/")?);
        refs.extend(self.refs_below("refs/tags/")?);
        let targets = refs.into_iter().map(|(_, target)| target);
        Ok(targets.filter_map(|target| self.peeled(target)).collect())
    }

    /// The commits that remote branches and tags point to, and the one that was last fetched.
    pub fn fetched_tips(&self) -> Result<Vec<Oid>> {
        let mut refs = self.refs_below("refs/remotes/")?;
        refs.extend(self.refs_below("refs/tags/")?);
        let targets = refs.into_iter().map(|(_, target)| target);
        let mut tips: Vec<Oid> = targets.filter_map(|target| self.peeled(target)).collect();
        // A pull by address moves no remote branch.
        let fetched =
            self.git_here()
                .args(["rev-parse", "--verify", "--quiet", "FETCH_HEAD^{commit}"]);
        tips.extend(fetched.id());
        Ok(tips)
    }

    /// The branch that this checkout is on, unless it is detached.
    pub fn current_branch(&self) -> Option<String> {
        let name = self.points_to("HEAD")?;
        name.strip_prefix("refs/heads/").map(String::from)
    }

    /// The default branch of `origin`, if this clone knows it.
    pub fn origin_head(&self) -> Option<String> {
        let name = self.points_to("refs/remotes/origin/HEAD")?;
        name.strip_prefix("refs/remotes/origin/").map(String::from)
    }

    /// Every local branch, with its tip.
    pub fn branches(&self) -> Result<Vec<(String, Oid)>> {
        self.refs_below("refs/heads/")
    }

    /// The branches of `origin`, under the names that they have there.
    pub fn origin_branches(&self) -> Result<Vec<(String, Oid)>> {
        self.refs_below("refs/remotes/origin/")
    }

    /// The branches that are checked out, each with its folder.
    pub fn checkouts(&self) -> Result<Vec<(String, PathBuf)>> {
        let listing = self
            .git()
            .args(["worktree", "list", "--porcelain", "-z"])
            .with_retries()
            .text_entries()?;
        let mut checkouts = Vec::new();
        let mut folder = PathBuf::new();
        for line in listing {
            if let Some(path) = line.strip_prefix("worktree ") {
                folder = path.into();
            } else if let Some(branch) = line.strip_prefix("branch refs/heads/")
                // Git goes on listing a worktree whose folder was deleted by hand.
                && folder.exists()
            {
                checkouts.push((branch.into(), folder.clone()));
            }
        }
        Ok(checkouts)
    }

    /// The folder that has `branch` checked out.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        let mut checkouts = self.checkouts()?.into_iter();
        let found = checkouts.find(|(name, _)| name == branch);
        Ok(found.map(|(_, folder)| folder))
    }

    /// Deletes a local branch. Fails if it is no longer at `tip`.
    pub fn delete_branch(&self, branch: &str, tip: Oid) -> Result<()> {
        self.git()
            .args(["update-ref", "-d"])
            .args([format!("refs/heads/{branch}"), tip.to_string()])
            .run()
    }
}

/// Whether the checkout with this git directory is rebasing `branch`, by either of git's two ways.
fn is_rebasing(git_dir: &Path, branch: &str) -> bool {
    ["rebase-merge", "rebase-apply"].iter().any(|state| {
        file::read_to_string(git_dir.join(state).join("head-name"))
            .is_ok_and(|name| name.trim().strip_prefix("refs/heads/") == Some(branch))
    })
}
