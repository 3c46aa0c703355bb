//! Reads refs, through libgit2 where it can and through git where it cannot.

use super::{Oid, Repo, id};
use crate::error::{Context, Result};

impl Repo {
    fn git_reads_refs(&self) -> bool {
        self.stand_in.is_some()
    }

    /// What the ref with exactly this name leads to.
    pub(super) fn ref_id(&self, name: &str) -> Option<Oid> {
        if !self.git_reads_refs() {
            return self.store.refname_to_id(name).ok();
        }
        let is_like_head = name
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        match name.starts_with("refs/") {
            true => self
                .git_here()
                .args(["show-ref", "--verify", "--hash", name])
                .id()
                .ok(),
            false => is_like_head.then(|| self.commit_named(name)).flatten(),
        }
    }

    /// The commit that an object is, or that a tag names.
    pub(super) fn peeled(&self, object: Oid) -> Option<Oid> {
        Some(
            self.store
                .find_object(object, None)
                .ok()?
                .peel_to_commit()
                .ok()?
                .id(),
        )
    }

    /// For `HEAD`, a full id or a full name. What a person typed goes to [`Self::resolve`].
    pub fn commit_named(&self, revision: &str) -> Option<Oid> {
        let ask = [
            "--no-replace-objects",
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            revision,
        ];
        self.peeled(match id(revision) {
            Some(object) => object,
            None if self.git_reads_refs() => self.git_here().args(ask).id().ok()?,
            None => self.store.revparse_single(revision).ok()?.id(),
        })
    }

    /// The refs below `prefix`, without it. Symbolic ones are left out.
    pub(super) fn refs_below(&self, prefix: &str) -> Result<Vec<(String, Oid)>> {
        let short = |name: &str, target| Some((name.strip_prefix(prefix)?.to_owned(), target));
        if !self.git_reads_refs() {
            let all = self
                .store
                .references_glob(&format!("{prefix}*"))
                .context("list the refs")?
                .flatten();
            return Ok(all
                .filter_map(|r| short(&String::from_utf8_lossy(r.name_bytes()), r.target()?))
                .collect());
        }
        let list = [
            "for-each-ref",
            "--format=%(objectname)%(symref) %(refname)",
            prefix,
        ];
        let row = |line: &str| {
            line.split_once(' ')
                .and_then(|(target, name)| short(name, id(target)?))
        };
        Ok(self
            .git_here()
            .args(list)
            .text()?
            .lines()
            .filter_map(row)
            .collect())
    }

    /// The full name that a symbolic ref holds.
    pub(super) fn points_to(&self, symbolic: &str) -> Option<String> {
        if self.git_reads_refs() {
            return self
                .git_here()
                .args(["symbolic-ref", "--quiet", symbolic])
                .text()
                .ok();
        }
        Some(
            String::from_utf8_lossy(
                self.store
                    .find_reference(symbolic)
                    .ok()?
                    .symbolic_target_bytes()?,
            )
            .into(),
        )
    }

    /// The remote that a branch tracks.
    pub(super) fn remote_of(&self, branch: &str) -> Option<String> {
        if self.git_reads_refs() {
            return self.config(&format!("branch.{branch}.remote"));
        }
        let remote = self
            .store
            .branch_upstream_remote(&format!("refs/heads/{branch}"))
            .ok()?;
        Some(String::from_utf8_lossy(&remote).into())
    }

    /// Whether a marker such as `CHERRY_PICK_HEAD` shows an operation under way in this checkout.
    pub fn is_during(&self, marker: &str) -> bool {
        self.own.join(marker).exists() || self.git_reads_refs() && self.ref_id(marker).is_some()
    }
}
