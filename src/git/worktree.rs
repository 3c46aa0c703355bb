//! A private, detached worktree, in which a task edits, checks and commits.
//!
//! It holds no branch, so a crash leaves none locked, and a branch moves only to a commit that
//! exists. Its index is the state under test. Task records are in the index but not on the disk, so
//! that no check trips over them.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use sha2::{Digest, Sha256};

use super::build_output::BuildOutput;
use super::checkout::ignored;
use super::cleanup::discard;
use super::command::Git;
use super::slot::WorktreeSlot;
use super::{Conventions, Oid, Omission, Repo};
use crate::error::{Context, Error, Result};
use crate::record::{HOME, TASKS};
use crate::{file, text};

/// The name of the folder of test results, beside a repository's worktrees.
pub(super) const RESULTS: &str = "results";

/// The size of an index of about two thousand files.
const SMALL_INDEX_BYTES: u64 = 200_000;

/// A checkout of our own, which is removed when it is dropped.
pub struct Worktree {
    path: PathBuf,
    /// The user's checkout.
    owner: PathBuf,
    /// The git directory of the user's checkout.
    owners_git_dir: PathBuf,
    /// The git directory that all worktrees share.
    pub(super) common: PathBuf,
    /// The user's hooks. A relative `core.hooksPath` is often ignored, and so absent here.
    pub(super) hooks: PathBuf,
    /// The content of the `.git` file, which leads git to the repository.
    git_file: Vec<u8>,
    pub(super) slot: WorktreeSlot,
    pub(super) conventions: &'static Conventions,
    /// The tree that the index last had, as far as is known.
    pub(super) last_tree: Cell<Option<Oid>>,
    /// The result of [`Self::ignored_by_owner`], once that has been asked.
    pub(super) owners_ignored: OnceCell<BTreeSet<String>>,
    /// The result of [`Self::lent_files`], once that has been asked.
    pub(super) lent: OnceCell<BTreeSet<String>>,
    /// What writers made here that was left out of their trees.
    pub(super) omissions: RefCell<BTreeMap<String, Omission>>,
}

impl Repo {
    /// The folder below `home`, such as the cache, that holds this repository's worktrees.
    pub fn worktrees_folder(&self, home: &Path) -> PathBuf {
        let key = Sha256::digest(self.common.as_os_str().as_encoded_bytes());
        home.join("worktrees").join(format!("{key:.12x}"))
    }

    /// The folder below `cache` that holds this repository's test results.
    pub fn results_folder(&self, cache: &Path) -> PathBuf {
        self.worktrees_folder(cache).join(RESULTS)
    }

    fn take_slot(&self, cache: &Path) -> Result<WorktreeSlot> {
        WorktreeSlot::take(&self.worktrees_folder(cache))
            .context(format!("use the cache folder {}", cache.display()))
            .map_err(|error| error.hint("set XDG_CACHE_HOME to a folder that you can write"))
    }

    /// Fails if no worktree can be made below `cache`.
    pub fn try_cache(&self, cache: &Path) -> Result<()> {
        self.take_slot(cache).map(drop)
    }

    /// Checks `commit` out into a new worktree below `cache`.
    pub fn add_worktree(&self, cache: &Path, commit: Oid) -> Result<Worktree> {
        let slot = self.take_slot(cache)?;
        // A process that was killed may have left its worktree here.
        discard(&self.common, &slot);
        self.discard_abandoned_worktrees(cache);
        let path = slot.choose_tree();
        let hooks = self.hooks_folder()?;
        // The files come later, once the records can be left out.
        self.git()
            .args(["worktree", "add", "--quiet", "--force"])
            .args(["--detach", "--no-checkout"])
            .arg(&path)
            .arg(commit.to_string())
            .with_retries()
            .run()?;
        let worktree = Worktree {
            git_file: file::read(path.join(".git")).context("read the new worktree")?,
            path,
            owner: self.root.clone(),
            owners_git_dir: self.git_dir.clone(),
            common: self.common.clone(),
            hooks,
            slot,
            conventions: self.conventions,
            last_tree: Cell::default(),
            owners_ignored: OnceCell::new(),
            lent: OnceCell::new(),
            omissions: RefCell::default(),
        };
        worktree.set_sparse_patterns()?;
        if self.crypt_folder().is_dir() {
            std::os::unix::fs::symlink(self.crypt_folder(), worktree.git_dir().join("git-crypt"))
                .context("lead git-crypt to its keys")?;
        }
        worktree.restore(commit)?;
        worktree.restore_cached_builds()?;
        Ok(worktree)
    }

    /// Removes a person's worktree. Fails if it holds uncommitted work.
    pub fn remove_clean_worktree(&self, path: &Path) -> Result<()> {
        let mut output = BuildOutput::new(self.conventions, path, path.join(".git"));
        // Git would delete ignored files without a word.
        let mut ignored = ignored(Git::in_checkout(path))?;
        ignored.retain(|entry| !output.contains(entry));
        if let Some(entry) = super::uncommitted(path)?.first().or(ignored.first()) {
            return Err(Error::input(format!(
                "the worktree holds files that are not committed, such as {entry}"
            )));
        }
        self.git().args(["worktree", "remove"]).arg(path).run()
    }
}

impl Worktree {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The user's checkout.
    pub fn owner(&self) -> &Path {
        &self.owner
    }

    /// A folder for tools' caches, which the next worktree in this place gets too.
    pub fn cache(&self) -> PathBuf {
        self.slot.cache()
    }

    /// A folder for our test reporters, which no check can write.
    pub fn reporters(&self) -> PathBuf {
        self.slot.folder().join("reporters")
    }

    /// Makes a folder for temporary files, which goes when the worktree does.
    pub fn temporary(&self) -> Result<PathBuf> {
        self.slot.temporary().context("create a temporary folder")
    }

    /// Tells which paths here are build output.
    pub(super) fn build_output(&self) -> BuildOutput<'_> {
        BuildOutput::new(self.conventions, &self.path, self.git_dir())
    }

    /// Tells which paths in the user's checkout are build output.
    pub(super) fn owners_build_output(&self) -> BuildOutput<'_> {
        BuildOutput::new(self.conventions, &self.owner, self.owners_git_dir.clone())
    }

    pub(super) fn git_dir(&self) -> PathBuf {
        let target = self.git_file.trim_ascii().strip_prefix(b"gitdir: ");
        // The path is relative where the user has set `worktree.useRelativePaths`.
        self.path
            .join(OsStr::from_bytes(target.unwrap_or_default()))
    }

    pub(super) fn git(&self) -> Git {
        // A check can write here, and could lead git to a repository whose settings run its code.
        // So the way to ours is put back first.
        let place = self.path.join(".git");
        if place.is_symlink() || !file::read(&place).is_ok_and(|bytes| bytes == self.git_file) {
            file::remove(&place);
            let _ = fs::write(&place, &self.git_file);
        }
        // Nobody goes on working with these files, so their line ends need not survive a round trip.
        Git::in_checkout(&self.path)
            .setting("core.safecrlf=false")
            .env("GIT_DIR", self.git_dir())
            .env("GIT_WORK_TREE", &self.path)
    }

    pub fn head(&self) -> Result<Oid> {
        self.git().args(["rev-parse", "HEAD"]).id()
    }

    /// The tree in the index.
    pub fn tree(&self) -> Result<Oid> {
        let tree = self.git().arg("write-tree").id()?;
        self.last_tree.set(Some(tree));
        Ok(tree)
    }

    /// Keeps `git gc` from pruning `tree` while this worktree exists.
    pub fn keep(&self, tree: Oid) -> Result<()> {
        let commit = self
            .git()
            .anonymously()
            .args(["commit-tree", "--no-gpg-sign", "-m", "Attempt"])
            .arg(format!("{tree}^{{tree}}"))
            .id()?;
        // The reflog holds on to earlier attempts too, and goes with the worktree.
        self.git()
            .anonymously()
            .without_hooks()
            .args(["update-ref", "--create-reflog", "refs/worktree/attempt"])
            .arg(commit.to_string())
            .run()
    }

    /// Makes the index and the tracked files equal `tree`. Untracked files stay.
    pub fn restore(&self, tree: Oid) -> Result<()> {
        // A reset reads every folder of the tree, and a move from a known one only those that
        // differ. But a move takes a second process, which costs more than a small tree does.
        let is_done = match self.last_tree.replace(Some(tree)) {
            Some(last) if (last == tree || self.is_large()) && self.still_holds(last) => {
                last == tree || self.read_tree("-m", &[last, tree]).is_ok()
            }
            _ => false,
        };
        if !is_done {
            self.read_tree("--reset", &[tree])?;
        }
        self.hide_records()
    }

    fn is_large(&self) -> bool {
        let index = self.git_dir().join("index").metadata();
        index.is_ok_and(|index| index.len() > SMALL_INDEX_BYTES)
    }

    /// Whether the index and the tracked files equal `tree`.
    fn still_holds(&self, tree: Oid) -> bool {
        self.git()
            .args(["diff-index", "--quiet", "--ignore-submodules=dirty"])
            .args([&tree.to_string(), "--"])
            .succeeds()
    }

    fn read_tree(&self, mode: &str, trees: &[Oid]) -> Result<()> {
        // Sparse for this command alone, so that thousands of records are not written and removed.
        self.git()
            .setting("core.sparseCheckout=true")
            .setting("core.sparseCheckoutCone=false")
            .args(["read-tree", mode, "-u", "--no-recurse-submodules"])
            .args(trees.iter().map(Oid::to_string))
            .run()
    }

    /// Writes the patterns by which [`Self::read_tree`] checks out everything but the records.
    fn set_sparse_patterns(&self) -> Result<()> {
        // Evidence is about the whole tree, whatever part of it the user has checked out.
        if self.git().flag("core.sparseCheckout") == Some(true) {
            self.git().args(["sparse-checkout", "disable"]).run()?;
        }
        let patterns = format!("/*\n!/{TASKS}/\n");
        let path = self.git_dir().join("info/sparse-checkout");
        file::replace(&path, patterns.as_bytes()).context("prepare the worktree")
    }

    /// Gives every task record a flag of `git update-index`, such as `--skip-worktree`.
    pub(super) fn mark_records(&self, flag: &str) -> Result<()> {
        let records = self.git().args(["ls-files", "-z", "--", TASKS]).entries()?;
        self.git()
            .args(["update-index", flag, "-z", "--stdin"])
            .paths(records)
            .run()
    }

    /// Takes the task records off the disk, and leaves them in the index.
    pub(super) fn hide_records(&self) -> Result<()> {
        // A symlink on the way would lead the removal to somebody else's files.
        if self.path.join(TASKS).exists() && self.resolve(TASKS).is_ok() {
            self.mark_records("--skip-worktree")?;
            let _ = fs::remove_dir_all(self.path.join(TASKS));
            let _ = fs::remove_dir(self.path.join(HOME));
        }
        Ok(())
    }

    /// Merges `commit` into the index, without committing. Returns the paths in conflict.
    pub fn merge(&self, commit: Oid, squashes: bool) -> Result<Vec<String>> {
        // Both forms override the user's `merge.ff`.
        if squashes {
            self.stage_merged(&["merge", "--quiet", "--ff", "--squash"], commit)
        } else {
            self.stage_merged(&["merge", "--quiet", "--no-ff"], commit)
        }
    }

    /// Like [`Self::merge`], but takes only what `commit` itself changes.
    pub fn pick(&self, commit: Oid) -> Result<Vec<String>> {
        self.stage_merged(&["cherry-pick"], commit)
    }

    fn stage_merged(&self, command: &[&str], commit: Oid) -> Result<Vec<String>> {
        // Git can merge the records only if they are on the disk.
        self.mark_records("--no-skip-worktree")?;
        self.git()
            .args(["checkout-index", "--all", "--force", "--index"])
            .run()?;
        let merged = self
            .git()
            .without_hooks()
            .args(command)
            .args(["--no-commit", &commit.to_string()])
            .run();
        let conflicts = self
            .git()
            .args(["diff", "--name-only", "-z", "--diff-filter=U"])
            .text_entries()?;
        // Git fails on a conflict too, and that is an answer and no error.
        if conflicts.is_empty() {
            merged?;
            self.hide_records()?;
        }
        Ok(conflicts)
    }

    /// Leaves the worktree to a person, as an ordinary checkout of `branch`. It moves below
    /// `parent`, into a folder that is called after `name`.
    pub fn hand_over(self, branch: &str, parent: &Path, name: &str) -> Result<()> {
        fs::create_dir_all(parent)
            .context(format!("create {}", parent.display()))
            .map_err(|error| error.hint("set XDG_DATA_HOME to a folder that you can write"))?;
        self.git()
            .args(["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")])
            .run()?;
        self.mark_records("--no-skip-worktree")?;
        self.git()
            .args(["checkout", "--quiet", "--", TASKS])
            .run()?;
        let folder = parent.join(format!("{name}-{:06x}", fastrand::u32(..1 << 24)));
        // Unlike `git worktree move`, this reaches another file system, where caches often are.
        let moved = Command::new("mv")
            .arg(&self.path)
            .arg(&folder)
            .output()
            .context("run mv")?;
        if !moved.status.success() {
            let cause = text::one_line(&text::decode(&moved.stderr));
            return Err(Error::failure(format!(
                "could not move the worktree: {cause}"
            )));
        }
        Git::at(&self.owner)
            .args(["worktree", "repair"])
            .arg(folder)
            .with_retries()
            .run()
    }

    /// The difference between two trees, as `git apply` takes it.
    pub fn patch(&self, before: Oid, after: Oid) -> Result<Vec<u8>> {
        self.git()
            .args(["diff-tree", "--binary", "-p"])
            .args([before.to_string(), after.to_string()])
            .bytes()
    }
}

impl Drop for Worktree {
    fn drop(&mut self) {
        // A worktree that was handed over has moved away, with its builds.
        if self.path.exists() {
            let _ = self.cache_builds();
        }
        discard(&self.common, &self.slot);
    }
}
