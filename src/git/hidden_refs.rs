//! Keeps commits under refs that are no branches, so that git neither lists nor prunes them.

use super::commit::final_message;
use super::{Oid, Repo};
use crate::error::Result;

impl Repo {
    /// Makes a child of `parent` that has `tree`. No hook runs, and it is not signed.
    pub fn commit_aside(&self, tree: Oid, parent: Oid, message: &str) -> Result<Oid> {
        let message = final_message(|| self.git(), message)?;
        self.git()
            .args(["commit-tree", "--no-gpg-sign", "-p", &parent.to_string()])
            .arg(format!("{tree}^{{tree}}"))
            .input(message)
            .id()
    }

    /// Points the ref with this full name at `commit`, or deletes it for `None`.
    pub fn set_hidden_ref(&self, name: &str, commit: Option<Oid>) -> Result<()> {
        let update = self.git().without_hooks().arg("update-ref");
        let update = match commit {
            Some(commit) => update.args([name, &commit.to_string()]),
            None => update.args(["-d", name]),
        };
        update.with_retries().run()
    }

    /// The refs whose full names start with `prefix`, which ends in a slash.
    pub fn hidden_refs(&self, prefix: &str) -> Result<Vec<(String, Oid)>> {
        let refs = self.refs_below(prefix)?.into_iter();
        Ok(refs
            .map(|(name, commit)| (format!("{prefix}{name}"), commit))
            .collect())
    }
}
