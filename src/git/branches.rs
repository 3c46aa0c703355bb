//! Reads branches.

use std::path::PathBuf;

use git2::{BranchType, Oid};

use super::Repo;
use crate::error::{Context, Result};

impl Repo {
    pub fn branch_tip(&self, branch: &str) -> Option<Oid> {
        self.store.refname_to_id(&format!("refs/heads/{branch}")).ok()
    }

    /// The local branch's tip, or that of its namesake on `origin`.
    pub fn known_tip(&self, branch: &str) -> Option<Oid> {
        self.branch_tip(branch).or_else(|| self.remote_tip(branch))
    }

    /// The name and tip of the same branch on the remote that it tracks, or else on `origin`. A
    /// tracked branch of another name, as after `push -u origin main:review`, has accepted nothing.
    pub fn upstream(&self, branch: &str) -> Option<(String, Oid)> {
        let remote = self.store.branch_upstream_remote(&format!("refs/heads/{branch}")).ok();
        let remotes = remote
            .map(|name| String::from_utf8_lossy(&name).into_owned())
            .into_iter()
            .chain(["origin".into()]);
        let mut names = remotes.map(|remote| format!("{remote}/{branch}"));
        names.find_map(|name| {
            self.store.refname_to_id(&format!("refs/remotes/{name}")).ok().map(|tip| (name, tip))
        })
    }

    /// Whether any checkout is in the middle of rebasing `branch`.
    pub fn is_being_rebased(&self, branch: &str) -> bool {
        let linked = self
            .common
            .join("worktrees")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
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
        let own = format!("refs/heads/{branch}");
        let counts = |reference: &git2::Reference| {
            (reference.is_branch() || reference.is_remote() || reference.is_tag())
                && reference.name_bytes() != own.as_bytes()
        };
        let references = self.store.references().context("list the refs")?.flatten().filter(counts);
        Ok(references.filter_map(|reference| Some(reference.peel_to_commit().ok()?.id())).collect())
    }

    fn points_to(&self, symbolic: &str, prefix: &str) -> Option<String> {
        let reference = self.store.find_reference(symbolic).ok()?;
        let target = String::from_utf8_lossy(reference.symbolic_target_bytes()?);
        Some(target.strip_prefix(prefix)?.into())
    }

    pub fn current_branch(&self) -> Option<String> {
        self.points_to("HEAD", "refs/heads/")
    }

    pub fn origin_head(&self) -> Option<String> {
        self.points_to("refs/remotes/origin/HEAD", "refs/remotes/origin/")
    }

    /// Every local branch, with its tip.
    pub fn branches(&self) -> Result<Vec<(String, Oid)>> {
        self.branches_of(BranchType::Local)
    }

    /// The branches of `origin`, under the names that they have there.
    pub fn origin_branches(&self) -> Result<Vec<(String, Oid)>> {
        let plain = |(name, tip): (String, Oid)| Some((name.strip_prefix("origin/")?.into(), tip));
        Ok(self.branches_of(BranchType::Remote)?.into_iter().filter_map(plain).collect())
    }

    fn branches_of(&self, kind: BranchType) -> Result<Vec<(String, Oid)>> {
        let branches = self.store.branches(Some(kind)).context("list the branches")?;
        let named = |(branch, _): (git2::Branch, _)| {
            Some((String::from_utf8_lossy(branch.name_bytes().ok()?).into(), branch.get().target()?))
        };
        Ok(branches.flatten().filter_map(named).collect())
    }

    /// The branches that are checked out, each with its folder.
    pub fn checkouts(&self) -> Result<Vec<(String, PathBuf)>> {
        let listing =
            self.git().args(["worktree", "list", "--porcelain", "-z"]).patiently().text_entries()?;
        let (mut folder, mut all) = (PathBuf::new(), Vec::new());
        for line in listing {
            if let Some(path) = line.strip_prefix("worktree ") {
                folder = path.into();
            } else if let Some(branch) = line.strip_prefix("branch refs/heads/").filter(|_| folder.exists()) {
                all.push((branch.into(), folder.clone()));
            }
        }
        Ok(all)
    }

    /// The folder that has `branch` checked out.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        Ok(self.checkouts()?.into_iter().find(|(name, _)| name == branch).map(|(_, folder)| folder))
    }

    /// Fails if it is no longer at `tip`.
    pub fn delete_branch(&self, branch: &str, tip: Oid) -> Result<()> {
        self.git().args(["update-ref", "-d", &format!("refs/heads/{branch}"), &tip.to_string()]).run()
    }
}
