//! Builds trees and commits in a throwaway index. Nothing is checked out, and no hook runs.

use std::path::Path;

use super::build_output::BuildOutput;
use super::command::Git;
use super::commit::ANYONE;
use super::{Entry, Oid, Repo};
use crate::error::{Context, Result};

impl Repo {
    /// The checkout as a tree, if it has uncommitted work.
    pub fn snapshot(&self) -> Result<Option<Oid>> {
        (!self.uncommitted()?.is_empty())
            .then(|| self.working_tree())
            .transpose()
    }

    /// The checkout as a tree. Tools' litter and other repositories are left out, unless they are tracked.
    pub fn working_tree(&self) -> Result<Oid> {
        let folder = tempfile::tempdir().context("create a temporary index")?;
        let (original, index) = (self.own.join("index"), folder.path().join("index"));
        // Git tells a same-size edit from an unchanged file by comparing with the index's time.
        if let Ok(modified) = original.metadata().and_then(|data| data.modified()) {
            let keep_time = |_| std::fs::File::open(&index)?.set_modified(modified);
            std::fs::copy(original, &index)
                .and_then(keep_time)
                .context("copy the index")?;
        }
        let git = || {
            self.with_index(folder.path())
                .args(["-c", "core.safecrlf=false"])
        };
        git().args(["add", "--update"]).run()?;
        let mut new = git()
            .args(["ls-files", "--others", "--exclude-standard", "-z"])
            .entries()?;
        let mut output = BuildOutput::new(self.output_rules, &self.root, self.own.clone());
        new.retain(|path| {
            !path.ends_with(b"/") && !output.contains(&String::from_utf8_lossy(path))
        });
        if !new.is_empty() {
            git()
                .args([
                    "update-index",
                    "--add",
                    "--remove",
                    "--replace",
                    "-z",
                    "--stdin",
                ])
                .paths(new)
                .run()?;
        }
        git().arg("write-tree").id()
    }

    fn with_index(&self, folder: &Path) -> Git {
        self.git()
            .env("GIT_INDEX_FILE", folder.join("index"))
            .args(["-c", "core.splitIndex=false"])
    }

    /// `tree` with these paths set, or removed where there is no entry.
    pub fn tree_with<'a>(
        &self,
        tree: Oid,
        entries: impl Iterator<Item = (&'a str, Option<Entry>)>,
    ) -> Result<Oid> {
        let lines: Vec<_> = entries
            .map(|(path, entry)| Entry::index_line(entry, path, tree))
            .collect();
        if lines.is_empty() {
            return Ok(tree);
        }
        let folder = tempfile::tempdir().context("create a temporary index")?;
        let git = || self.with_index(folder.path());
        git().args(["read-tree", &tree.to_string()]).run()?;
        git()
            .args(["update-index", "--replace", "-z", "--index-info"])
            .paths(lines)
            .run()?;
        git().args(["write-tree", "--missing-ok"]).id()
    }

    /// A commit of `tree` that no ref leads to: `parent` itself if that has it, or else its child.
    pub fn loose_commit(&self, tree: Oid, parent: Oid) -> Result<Oid> {
        if self.tree_with_id(&tree.to_string()) == self.tree_with_id(&parent.to_string()) {
            return Ok(parent);
        }
        let commit = [
            "commit-tree",
            "--no-gpg-sign",
            "-m",
            "Uncommitted work",
            "-p",
            &parent.to_string(),
        ];
        self.git()
            .args(ANYONE)
            .args(commit)
            .arg(format!("{tree}^{{tree}}"))
            .id()
    }

    /// A child of `parent` that adds `files` byte for byte, signed if the user signs commits.
    pub fn commit_files(
        &self,
        parent: Oid,
        files: &[(String, Vec<u8>)],
        message: &str,
    ) -> Result<Oid> {
        let folder = tempfile::tempdir().context("create a temporary index")?;
        let git = || self.with_index(folder.path());
        git().args(["read-tree", &parent.to_string()]).run()?;
        for (path, bytes) in files {
            let blob = git()
                .args(["hash-object", "-w", "--stdin"])
                .input(bytes.as_slice())
                .text()?;
            git()
                .args([
                    "update-index",
                    "--add",
                    "--cacheinfo",
                    "100644",
                    &blob,
                    path,
                ])
                .run()?;
        }
        let tree = git().args(["write-tree", "--missing-ok"]).text()?;
        let signs = git()
            .args(["config", "--type=bool", "commit.gpgSign"])
            .text()
            .is_ok_and(|value| value == "true");
        git()
            .args(["commit-tree", &tree, "-p", &parent.to_string()])
            .args(signs.then_some("-S"))
            .input(
                super::commit::final_message(|| self.git(), message)?
                    .trim_end()
                    .to_owned()
                    + "\n",
            )
            .id()
    }
}
