//! Reads refs, through libgit2 where it can and through git where it cannot.

use super::command::spelling;
use super::{Oid, Repo, id};
use crate::error::{Context, Result};

impl Repo {
    /// Whether libgit2 has only a stand-in for this repository, which has no refs.
    fn git_reads_refs(&self) -> bool {
        self.stand_in.is_some()
    }

    /// What the ref with exactly this name leads to.
    pub(super) fn ref_id(&self, name: &str) -> Option<Oid> {
        if !self.git_reads_refs() {
            return self.store.refname_to_id(name).ok();
        }
        if name.starts_with("refs/") {
            let show = self
                .git_here()
                .args(["show-ref", "--verify", "--hash", name]);
            return show.id().ok();
        }
        // Git would take any name but one such as `MERGE_HEAD` for an abbreviation.
        let is_pseudoref = name
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        if is_pseudoref {
            self.commit_named(name)
        } else {
            None
        }
    }

    /// The commit that an object is, or that a tag names.
    pub(super) fn peeled(&self, object: Oid) -> Option<Oid> {
        let object = self.store.find_object(object, None).ok()?;
        Some(object.peel_to_commit().ok()?.id())
    }

    /// Finds a commit by `HEAD`, a full id or a full name. What a person typed goes to
    /// [`Self::resolve`].
    pub fn commit_named(&self, revision: &str) -> Option<Oid> {
        let object = if let Some(object) = id(revision) {
            object
        } else if self.git_reads_refs() {
            self.git_here()
                .args(["--no-replace-objects", "rev-parse", "--verify", "--quiet"])
                .args(["--end-of-options", revision])
                .id()
                .ok()?
        } else {
            self.store.revparse_single(revision).ok()?.id()
        };
        self.peeled(object)
    }

    /// The refs below `prefix`, named without it. Symbolic ones are left out.
    pub(super) fn refs_below(&self, prefix: &str) -> Result<Vec<(String, Oid)>> {
        let mut refs = Vec::new();
        if self.git_reads_refs() {
            // A symbolic ref's target is joined to its id, which then does not parse.
            let format = "--format=%(objectname)%(symref) %(refname)";
            let listing = self.git_here().args(["for-each-ref", format, prefix]);
            for line in listing.text()?.lines() {
                if let Some((target, name)) = line.split_once(' ')
                    && let Some(target) = id(target)
                    && let Some(name) = name.strip_prefix(prefix)
                {
                    refs.push((name.to_owned(), target));
                }
            }
        } else {
            let references = self.store.references_glob(&format!("{prefix}*"));
            for reference in references.context("list the refs")?.flatten() {
                if let Some(target) = reference.target()
                    && let Some(name) = reference.name_bytes().strip_prefix(prefix.as_bytes())
                {
                    refs.push((spelling(name), target));
                }
            }
        }
        Ok(refs)
    }

    /// The full name that a symbolic ref holds.
    pub(super) fn points_to(&self, symbolic: &str) -> Option<String> {
        if self.git_reads_refs() {
            let read = self.git_here().args(["symbolic-ref", "--quiet", symbolic]);
            return read.text().ok();
        }
        let reference = self.store.find_reference(symbolic).ok()?;
        reference.symbolic_target_bytes().map(spelling)
    }

    /// The remote that a branch tracks.
    pub(super) fn remote_of(&self, branch: &str) -> Option<String> {
        if self.git_reads_refs() {
            return self.config(&format!("branch.{branch}.remote"));
        }
        let name = format!("refs/heads/{branch}");
        let remote = self.store.branch_upstream_remote(&name).ok()?;
        Some(spelling(&remote))
    }

    /// The commit that is being merged into this checkout, if a merge has stopped before its commit.
    pub fn merge_head(&self) -> Option<Oid> {
        self.ref_id("MERGE_HEAD")
    }

    /// Whether a merge or a rebase has stopped half way in this checkout.
    pub fn is_mid_operation(&self) -> bool {
        let markers = ["MERGE_HEAD", "rebase-merge", "rebase-apply"];
        markers.into_iter().any(|marker| self.is_during(marker))
    }

    /// Whether a marker such as `CHERRY_PICK_HEAD` shows an operation under way in this checkout.
    pub fn is_during(&self, marker: &str) -> bool {
        // With a reftable, some markers are refs and not files.
        self.git_dir.join(marker).exists() || self.git_reads_refs() && self.ref_id(marker).is_some()
    }
}
