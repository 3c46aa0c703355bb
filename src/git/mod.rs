//! Git: libgit2 reads objects and history, and the binary does everything that changes something.

mod branches;
mod command;
mod objects;
mod worktree;

use std::path::{Path, PathBuf};

pub use command::is_inherited_state;
pub use git2::Oid;
pub use objects::{Change, DiffStat};
pub use worktree::Worktree;

use crate::error::{Error, Result};
use command::Git;

pub struct Repo {
    store: git2::Repository,
    /// The user's checkout, or the git directory where there is none.
    root: PathBuf,
    /// The git directory that all worktrees share.
    common: PathBuf,
}

impl Repo {
    pub fn discover(folder: &Path) -> Result<Self> {
        let ask = ["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir", "--show-toplevel"];
        let output = Git::inheriting(folder).args(ask).output()?;
        let answer = String::from_utf8_lossy(&output.stdout);
        let paths: Vec<_> = answer.lines().map(PathBuf::from).collect();
        let [own, common, top @ ..] = paths.as_slice() else {
            let said = String::from_utf8_lossy(&output.stderr);
            let said = said.trim().trim_start_matches("fatal: ");
            return Err(Error::input(format!("cannot work in {}: {said}", folder.display()))
                .hint("run this inside a git repository, name one with -C, or create one with `git init`"));
        };
        let store = git2::Repository::open(own).map_err(|cause| unreadable(own, &cause))?;
        Ok(Self { store, root: top.first().unwrap_or(own).clone(), common: common.clone() })
    }

    /// Makes a repository at `folder`, with its files committed on `main`.
    pub fn create(folder: &Path, config: &[(&str, &str)], subject: &str) -> Result<()> {
        let git = || Git::at(folder);
        git().args(["init", "--quiet", "--initial-branch=main"]).run()?;
        for (key, value) in config {
            git().args(["config", key, value]).run()?;
        }
        git().args(["add", "."]).run()?;
        git().args(["commit", "--quiet", "--message", subject]).run()
    }

    fn git(&self) -> Git {
        Git::at(&self.root)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Holds what is never committed: prompts, logs, locks and a task's options.
    pub fn local_folder(&self) -> PathBuf {
        self.common.join("git-agent")
    }

    pub fn config(&self, key: &str) -> Option<String> {
        config(&self.root, key)
    }

    /// The author of new commits, as `Name <email>`.
    pub fn identity(&self) -> Result<String> {
        let ident = |role| self.git().args(["var", role]).text().ok();
        let author = ident("GIT_COMMITTER_IDENT").and(ident("GIT_AUTHOR_IDENT"));
        author.and_then(|line| Some(line[..=line.rfind('>')?].to_owned())).ok_or_else(|| {
            Error::input("git does not know who you are, so it cannot commit").hint(
                "git config --global user.name \"Your Name\" && git config --global user.email you@example.com",
            )
        })
    }

    /// The checkout's modified and untracked paths.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        match self.store.is_bare() {
            true => Ok(Vec::new()),
            false => uncommitted(&self.root),
        }
    }
}

/// A setting as git sees it from `folder`, which need not be in a repository.
pub fn config(folder: &Path, key: &str) -> Option<String> {
    Git::at(folder).args(["config", "--get", key]).text().ok().filter(|value| !value.is_empty())
}

pub fn uncommitted(checkout: &Path) -> Result<Vec<String>> {
    let status =
        ["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"];
    let entries = Git::at(checkout).args(status).text_entries()?;
    Ok(entries.iter().filter_map(|entry| Some(entry.get(3..)?.to_owned())).collect())
}

#[cfg(feature = "model")]
pub fn blob_id_of(file: &Path) -> Result<String> {
    use crate::error::Context;
    Ok(Oid::hash_file(git2::ObjectType::Blob, file).context("hash a file")?.to_string())
}

fn unreadable(git_dir: &Path, cause: &git2::Error) -> Error {
    let uses = |key, value| config(git_dir, key).is_some_and(|found| found == value);
    if uses("extensions.objectFormat", "sha256") {
        Error::failure("this is a SHA-256 repository, which libgit2 cannot read")
            .hint("use git-agent in a SHA-1 repository")
    } else if uses("extensions.refStorage", "reftable") {
        Error::failure("this repository keeps its refs in a reftable, which libgit2 cannot read")
            .hint("git refs migrate --ref-format=files")
    } else {
        Error::failure(format!("could not open the repository: {}", cause.message()))
    }
}
