//! Builds trees and commits in a throwaway index. Nothing is checked out, and no hook runs.

use git2::Oid;

use super::Repo;
use crate::error::{Context, Result};

impl Repo {
    /// The checkout as a tree, with its uncommitted work. `None` if there is none.
    pub fn snapshot(&self) -> Result<Option<Oid>> {
        if self.uncommitted()?.is_empty() {
            return Ok(None);
        }
        let folder = tempfile::tempdir().context("create a temporary index")?;
        let (original, index) = (self.own.join("index"), folder.path().join("index"));
        // Git tells a same-size edit from an unchanged file by comparing with the index's time.
        if let Ok(modified) = original.metadata().and_then(|data| data.modified()) {
            let keep_time = |_| std::fs::File::open(&index)?.set_modified(modified);
            std::fs::copy(original, &index).and_then(keep_time).context("copy the index")?;
        }
        let git = || self.git().env("GIT_INDEX_FILE", &index).args(["-c", "core.splitIndex=false"]);
        git().args(["-c", "core.safecrlf=false", "add", "--all"]).run()?;
        git().arg("write-tree").id().map(Some)
    }

    /// A child of `parent` that adds `files` byte for byte, signed if the user signs commits.
    pub fn commit_files(&self, parent: Oid, files: &[(String, Vec<u8>)], message: &str) -> Result<Oid> {
        let folder = tempfile::tempdir().context("create a temporary index")?;
        let git = || {
            self.git()
                .env("GIT_INDEX_FILE", folder.path().join("index"))
                .args(["-c", "core.splitIndex=false"])
        };
        git().args(["read-tree", &parent.to_string()]).run()?;
        for (path, bytes) in files {
            let blob = git().args(["hash-object", "-w", "--stdin"]).input(bytes.as_slice()).text()?;
            git().args(["update-index", "--add", "--cacheinfo", "100644", &blob, path]).run()?;
        }
        let tree = git().args(["write-tree", "--missing-ok"]).text()?;
        let signs =
            git().args(["config", "--type=bool", "commit.gpgSign"]).text().is_ok_and(|value| value == "true");
        git()
            .args(["commit-tree", &tree, "-p", &parent.to_string()])
            .args(signs.then_some("-S"))
            .input(super::commit::signed_off(|| self.git(), message)?.trim_end().to_owned() + "\n")
            .id()
    }
}
