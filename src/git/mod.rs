//! Access to git. libgit2 reads objects and history, and the git binary does everything that
//! changes something, because only it runs the user's hooks, filters and signing.
//!
//! [`Repo`] is the user's repository, and [`Worktree`] is a private checkout of it. Their methods
//! are spread over this folder by subject. Nothing here knows a language or a build tool: the caller
//! passes that in as [`Conventions`].

mod blame;
mod branches;
mod build_output;
mod capture;
mod checkout;
mod cleanup;
mod command;
mod commit;
mod compare;
mod config;
mod conventions;
mod copies;
mod editing;
mod hidden_refs;
mod history;
mod links;
mod merging;
mod moving;
mod names;
mod notes;
mod objects;
mod omission;
mod patch;
mod pipes;
mod provision;
mod reflog;
mod refs;
mod remote;
pub mod saved_id;
mod scratch;
mod slot;
mod staging;
mod stamp;
mod store;
mod submodules;
mod sweep;
mod trees;
mod worktree;

use std::path::{Path, PathBuf};

pub use capture::UntrackedSnapshot;
pub use checkout::uncommitted;
pub use command::is_inherited_state;
pub use config::{config, pager, wants_colour};
pub use conventions::Conventions;
pub use git2::{FileFavor, Oid};
pub use history::Commit;
pub use links::Links;
pub use moving::OWN_MOVE;
pub use names::ambiguous;
pub use notes::NOTES;
pub use objects::{Change, Entry};
pub use omission::Omission;
pub use remote::Access;
pub use scratch::ScratchStore;
pub use stamp::Stamp;
pub use store::id;
pub use sweep::LeftBy;
pub use worktree::Worktree;

use crate::error::{Error, Result};
use crate::{file, text};
use command::Git;

/// Fewer items than this are mapped sooner than threads can open the repository.
const MIN_ITEMS_FOR_THREADS: usize = 256;

const MAX_THREADS: usize = 8;

/// The user's repository, as seen from one of its checkouts.
pub struct Repo {
    store: git2::Repository,
    /// The folder of the stand-in that `store` is, where libgit2 cannot open the repository itself.
    stand_in: Option<tempfile::TempDir>,
    /// This checkout's own git directory.
    git_dir: PathBuf,
    /// The user's checkout, or the git directory where there is none.
    root: PathBuf,
    /// The git directory that all worktrees share.
    common: PathBuf,
    /// The folder that new objects go to, if it is that of a [`ScratchStore`].
    scratch_objects: Option<PathBuf>,
    conventions: &'static Conventions,
    large_trees: trees::LargeTrees,
    known_links: links::LinksByTree,
}

impl Repo {
    /// Opens the repository that git itself would use in `folder`.
    pub fn discover(folder: &Path, conventions: &'static Conventions) -> Result<Self> {
        let output = Git::inheriting(folder)
            .args(["rev-parse", "--path-format=absolute"])
            .args(["--git-dir", "--git-common-dir", "--show-toplevel"])
            .output()?;
        let answer = String::from_utf8_lossy(&output.stdout);
        let mut paths = answer.lines().map(Path::new);
        let (Some(git_dir), Some(common)) = (paths.next(), paths.next()) else {
            let complaint = text::decode(&output.stderr);
            let cause = complaint.trim().trim_start_matches("fatal: ");
            return Err(
                Error::input(format!("cannot work in {}: {cause}", folder.display())).hint(
                    "run this inside a git repository, name one with -C, or create one with `git init`",
                ),
            );
        };
        // In a bare repository, git fails after the first two lines.
        let root = paths.next().unwrap_or(git_dir);
        Self::open(git_dir, root, common, conventions)
    }

    fn open(
        git_dir: &Path,
        root: &Path,
        common: &Path,
        conventions: &'static Conventions,
    ) -> Result<Self> {
        let (store, stand_in) = store::open(git_dir, common)?;
        Ok(Self {
            store,
            stand_in,
            git_dir: git_dir.into(),
            root: root.into(),
            common: common.into(),
            scratch_objects: None,
            conventions,
            large_trees: Default::default(),
            known_links: Default::default(),
        })
    }

    /// Makes a repository at `folder`, with its files committed on `main`.
    pub fn create(folder: &Path, config: &[(&str, &str)], subject: &str) -> Result<()> {
        Git::at(folder)
            .args(["init", "--quiet", "--initial-branch=main"])
            .run()?;
        for (key, value) in config {
            Git::at(folder).args(["config", key, value]).run()?;
        }
        Git::at(folder).args(["add", "."]).run()?;
        Git::at(folder)
            .args(["commit", "--quiet", "--message", subject])
            .run()
    }

    /// Applies `each` to the items, and returns the results in order. Many items are shared among
    /// threads.
    pub fn map<T: Sync, U: Send>(
        &self,
        items: &[T],
        each: impl Fn(&Self, &T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        if items.len() < MIN_ITEMS_FOR_THREADS {
            return items.iter().map(|item| each(self, item)).collect();
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let share = items.len().div_ceil(cores.min(MAX_THREADS));
        // Threads cannot share libgit2's handle, so each opens its own from these.
        let Self {
            git_dir,
            root,
            common,
            conventions,
            ..
        } = self;
        std::thread::scope(|scope| {
            let mut workers = Vec::new();
            for chunk in items.chunks(share) {
                workers.push(scope.spawn(|| -> Result<Vec<U>> {
                    let repo = Self::open(git_dir, root, common, conventions)?;
                    chunk.iter().map(|item| each(&repo, item)).collect()
                }));
            }
            let mut all = Vec::new();
            for worker in workers {
                match worker.join() {
                    Ok(results) => all.extend(results?),
                    Err(panic) => std::panic::resume_unwind(panic),
                }
            }
            Ok(all)
        })
    }

    /// The user's checkout, or the git directory of a bare repository.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The git directory that all worktrees share.
    pub fn common_folder(&self) -> &Path {
        &self.common
    }

    /// The folder whose hooks git runs for this checkout.
    pub fn hooks_folder(&self) -> Result<PathBuf> {
        self.git().git_path("hooks")
    }

    pub fn config_file(&self) -> PathBuf {
        self.common.join("config")
    }

    pub fn exclude_file(&self) -> PathBuf {
        self.common.join("info/exclude")
    }

    /// The folder where git-crypt keeps the keys of an unlocked checkout.
    pub fn crypt_folder(&self) -> PathBuf {
        self.git_dir.join("git-crypt")
    }

    /// The folder for what is never committed: prompts, logs, locks and a task's options.
    pub fn local_folder(&self) -> PathBuf {
        self.common.join("git-agent")
    }

    /// The folder for what the hooks in other coding agents remember.
    pub fn sessions_folder(&self) -> PathBuf {
        self.local_folder().join("sessions")
    }

    /// The folder for what those hooks remember of this checkout.
    pub fn journal_folder(&self) -> PathBuf {
        self.sessions_folder().join(file::name_for(&self.root))
    }

    /// Whether `path` belongs to this repository alone.
    pub fn owns(&self, path: &Path) -> bool {
        // Seen from a linked worktree, the main checkout is the folder above `.git`.
        let is_in_main_checkout = self.common.ends_with(".git")
            && self
                .common
                .parent()
                .is_some_and(|main| path.starts_with(main));
        is_in_main_checkout || path.starts_with(&self.root) || path.starts_with(&self.common)
    }

    /// Runs a git command with the variable `flag` set for its hooks. Returns all that it prints,
    /// whatever its exit status.
    pub fn trigger_hooks(&self, args: &[&str], input: &str, flag: &str) -> Result<String> {
        let output = self.git().args(args).env(flag, "1").input(input).output()?;
        Ok(command::printed(&output))
    }

    fn is_bare(&self) -> bool {
        self.root == self.git_dir
    }

    fn git(&self) -> Git {
        Git::in_checkout(&self.root).with_objects(self.scratch_objects.as_deref())
    }

    /// A command that sees this checkout's own refs, such as HEAD, also where the user named its
    /// git directory by a variable.
    fn git_here(&self) -> Git {
        self.git().env("GIT_DIR", &self.git_dir)
    }
}

/// The id that git would give the file's content.
#[cfg(feature = "model")]
pub fn blob_id_of(file: &Path) -> Result<String> {
    use crate::error::Context;

    let id = Oid::hash_file(git2::ObjectType::Blob, file).context("hash a file")?;
    Ok(id.to_string())
}
