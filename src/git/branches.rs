//! Reads branches.

use std::path::PathBuf;

use super::{Oid, Repo};
use crate::error::Result;

impl Repo {
    pub fn branch_tip(&self, branch: &str) -> Option<Oid> {
        self.ref_id(&format!("refs/heads/{branch}"))
    }

    /// The local branch's tip, or that of its namesake on `origin`.
    pub fn known_tip(&self, branch: &str) -> Option<Oid> {
        self.branch_tip(branch).or_else(|| self.remote_tip(branch))
    }

    /// The name and tip of the same branch on the remote that it tracks, or else on `origin`. A
    /// tracked branch of another name, as after `push -u origin main:review`, has accepted nothing.
    pub fn upstream(&self, branch: &str) -> Option<(String, Oid)> {
        let remotes = self.remote_of(branch).into_iter().chain(["origin".into()]);
        let mut names = remotes.map(|remote| format!("{remote}/{branch}"));
        names.find_map(|name| {
            self.ref_id(&format!("refs/remotes/{name}"))
                .map(|tip| (name, tip))
        })
    }

    /// Whether any checkout is in the middle of rebasing `branch`.
    pub fn is_being_rebased(&self, branch: &str) -> bool {
        let linked = crate::file::children(&self.common.join("worktrees"));
        let mut notes = linked.chain([self.common.clone()]).flat_map(|folder| {
            ["rebase-merge", "rebase-apply"].map(|kind| folder.join(kind).join("head-name"))
        });
        notes.any(|note| {
            std::fs::read_to_string(note)
                .is_ok_and(|name| name.trim().strip_prefix("refs/heads/") == Some(branch))
        })
    }

    /// The commits that branches, remote branches and tags point to, leaving out `branch`.
    pub fn other_tips(&self, branch: &str) -> Result<Vec<Oid>> {
        let mut all = self.branches()?;
        all.retain(|(name, _)| name != branch);
        all.extend(
            [
                self.refs_below("refs/remotes/")?,
                self.refs_below("refs/tags/")?,
            ]
            .concat(),
        );
        Ok(all
            .into_iter()
            .filter_map(|(_, target)| self.peeled(target))
            .collect())
    }

    pub fn current_branch(&self) -> Option<String> {
        Some(self.points_to("HEAD")?.strip_prefix("refs/heads/")?.into())
    }

    pub fn origin_head(&self) -> Option<String> {
        Some(
            self.points_to("refs/remotes/origin/HEAD")?
                .strip_prefix("refs/remotes/origin/")?
                .into(),
        )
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
            .patiently()
            .text_entries()?;
        let (mut folder, mut all) = (PathBuf::new(), Vec::new());
        for line in listing {
            if let Some(path) = line.strip_prefix("worktree ") {
                folder = path.into();
            } else if let Some(branch) = line
                .strip_prefix("branch refs/heads/")
                .filter(|_| folder.exists())
            {
                all.push((branch.into(), folder.clone()));
            }
        }
        Ok(all)
    }

    /// The folder that has `branch` checked out.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        Ok(self
            .checkouts()?
            .into_iter()
            .find(|(name, _)| name == branch)
            .map(|(_, folder)| folder))
    }

    /// Fails if it is no longer at `tip`.
    pub fn delete_branch(&self, branch: &str, tip: Oid) -> Result<()> {
        self.git()
            .args([
                "update-ref",
                "-d",
                &format!("refs/heads/{branch}"),
                &tip.to_string(),
            ])
            .run()
    }
}
