//! Git: libgit2 reads objects and history, and the binary does everything that changes something.

mod blame;
mod branches;
mod build_output;
mod capture;
mod checkout;
mod cleanup;
mod command;
mod commit;
mod compare;
mod copies;
mod history;
mod links;
mod moving;
mod names;
mod notes;
mod objects;
mod omission;
mod patch;
mod pipes;
mod provision;
mod refs;
mod remote;
mod slot;
mod staging;
mod stamp;
mod store;
mod trees;
mod worktree;

use std::path::{Path, PathBuf};

pub use build_output::OutputRules;
pub use capture::UntrackedSnapshot;
pub use checkout::uncommitted;
pub use command::is_inherited_state;
pub use git2::Oid;
pub use history::Commit;
pub use links::Links;
pub use moving::OWN_MOVE;
pub use names::ambiguous;
pub use notes::NOTES;
pub use objects::{Change, Entry};
pub use omission::Omission;
#[cfg(feature = "web")]
pub use patch::as_text;
pub use remote::Access;
pub use stamp::Stamp;
pub use store::id;
pub use worktree::Worktree;

use crate::error::{Error, Result};
use command::Git;

pub struct Repo {
    store: git2::Repository,
    /// Holds `store`, where libgit2 cannot open the repository itself.
    stand_in: Option<tempfile::TempDir>,
    /// This checkout's git directory.
    own: PathBuf,
    /// The user's checkout, or the git directory where there is none.
    root: PathBuf,
    /// The git directory that all worktrees share.
    common: PathBuf,
    large_trees: trees::LargeTrees,
    known_links: links::Known,
    output_rules: &'static OutputRules,
}

impl Repo {
    pub fn discover(folder: &Path) -> Result<Self> {
        let ask = [
            "rev-parse",
            "--path-format=absolute",
            "--git-dir",
            "--git-common-dir",
            "--show-toplevel",
        ];
        let output = Git::inheriting(folder).args(ask).output()?;
        let answer = String::from_utf8_lossy(&output.stdout);
        let paths: Vec<_> = answer.lines().map(PathBuf::from).collect();
        let [own, common, top @ ..] = paths.as_slice() else {
            let said = String::from_utf8_lossy(&output.stderr);
            let said = said.trim().trim_start_matches("fatal: ");
            return Err(Error::input(format!("cannot work in {}: {said}", folder.display()))
                .hint("run this inside a git repository, name one with -C, or create one with `git init`"));
        };
        Self::open(own, top.first().unwrap_or(own), common)
    }

    fn open(own: &Path, root: &Path, common: &Path) -> Result<Self> {
        let (store, stand_in) = store::open(own, common)?;
        let [own, root, common] = [own, root, common].map(PathBuf::from);
        let (large_trees, known_links) = Default::default();
        Ok(Self {
            store,
            stand_in,
            own,
            root,
            common,
            large_trees,
            known_links,
            output_rules: &crate::projects::BUILD_OUTPUT,
        })
    }

    /// Makes a repository at `folder`, with its files committed on `main`.
    pub fn create(folder: &Path, config: &[(&str, &str)], subject: &str) -> Result<()> {
        let git = || Git::at(folder);
        git()
            .args(["init", "--quiet", "--initial-branch=main"])
            .run()?;
        for (key, value) in config {
            git().args(["config", key, value]).run()?;
        }
        git().args(["add", "."]).run()?;
        git()
            .args(["commit", "--quiet", "--message", subject])
            .run()
    }

    /// Maps `items` in order. Many of them are shared among threads, each with its own handle.
    pub fn map<T: Sync, U: Send>(
        &self,
        items: &[T],
        each: impl Fn(&Self, &T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        if items.len() < 256 {
            return items.iter().map(|item| each(self, item)).collect();
        }
        let threads = std::thread::available_parallelism().map_or(1, |count| count.get().min(8));
        let (own, root, common) = (&self.own, &self.root, &self.common);
        let work = |chunk: &[T]| -> Result<Vec<U>> {
            let repo = Self::open(own, root, common)?;
            chunk.iter().map(|item| each(&repo, item)).collect()
        };
        std::thread::scope(|scope| {
            let chunks = items.chunks(items.len().div_ceil(threads));
            let workers: Vec<_> = chunks.map(|chunk| scope.spawn(|| work(chunk))).collect();
            let mut all = Vec::new();
            for worker in workers {
                all.extend(
                    worker
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
                );
            }
            Ok(all)
        })
    }

    /// The folder whose hooks git runs for this checkout.
    pub fn hooks_folder(&self) -> Result<PathBuf> {
        Ok(self
            .git()
            .args(["rev-parse", "--path-format=absolute", "--git-path", "hooks"])
            .text()?
            .into())
    }

    pub fn common_folder(&self) -> &Path {
        &self.common
    }

    pub fn config_file(&self) -> PathBuf {
        self.common.join("config")
    }

    pub fn exclude_file(&self) -> PathBuf {
        self.common.join("info/exclude")
    }

    /// Whether `path` belongs to this repository alone.
    pub fn owns(&self, path: &Path) -> bool {
        let main_checkout = self
            .common
            .parent()
            .filter(|_| self.common.ends_with(".git"));
        [Some(self.root.as_path()), Some(&self.common), main_checkout]
            .into_iter()
            .flatten()
            .any(|own| path.starts_with(own))
    }

    pub fn set_config(&self, key: &str, value: &str) -> Result<()> {
        self.git().args(["config", "--local", key, value]).run()
    }

    /// What a git command prints with the variable `flag` set, whatever its exit status.
    pub fn provoke(&self, args: &[&str], input: &str, flag: &str) -> Result<String> {
        let output = self.git().args(args).env(flag, "1").input(input).output()?;
        Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
    }

    fn git(&self) -> Git {
        Git::in_checkout(&self.root)
    }

    /// For this checkout's own refs, also where its git directory was named by a variable.
    fn git_here(&self) -> Git {
        self.git().env("GIT_DIR", &self.own)
    }

    /// Where git-crypt keeps the keys of an unlocked checkout.
    pub fn crypt_folder(&self) -> PathBuf {
        self.own.join("git-crypt")
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Holds what is never committed: prompts, logs, locks and a task's options.
    pub fn local_folder(&self) -> PathBuf {
        self.common.join("git-agent")
    }

    /// What the hooks in other coding agents remember.
    pub fn sessions_folder(&self) -> PathBuf {
        self.local_folder().join("sessions")
    }

    pub fn config(&self, key: &str) -> Option<String> {
        config(&self.root, key)
    }

    /// A setting that names a file, with `~` expanded.
    pub fn config_path(&self, key: &str) -> Option<PathBuf> {
        self.git()
            .args(["config", "--type=path", "--get", key])
            .text()
            .ok()
            .map(PathBuf::from)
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
}

/// A setting as git sees it from `folder`, which need not be in a repository.
pub fn config(folder: &Path, key: &str) -> Option<String> {
    Git::at(folder)
        .args(["config", "--get", key])
        .text()
        .ok()
        .filter(|value| !value.is_empty())
}

/// By `color.agent` or `color.ui`, for output that goes to a terminal.
pub fn wants_colour(folder: &Path) -> bool {
    Git::at(folder)
        .args(["config", "--get-colorbool", "color.agent", "true"])
        .text()
        .is_ok_and(|is| is == "true")
}

/// The pager that git itself would use, unless `pager.agent` is false.
pub fn pager(folder: &Path) -> Option<String> {
    let is_off = Git::at(folder)
        .args(["config", "--type=bool", "pager.agent"])
        .text()
        .is_ok_and(|is| is == "false");
    Git::at(folder)
        .args(["var", "GIT_PAGER"])
        .text()
        .ok()
        .filter(|pager| !is_off && !["", "cat"].contains(&pager.as_str()))
}

#[cfg(feature = "model")]
pub fn blob_id_of(file: &Path) -> Result<String> {
    use crate::error::Context;
    Ok(Oid::hash_file(git2::ObjectType::Blob, file)
        .context("hash a file")?
        .to_string())
}
