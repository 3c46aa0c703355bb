//! A private, detached worktree, in which a task edits, checks and commits.
//!
//! It holds no branch, so a crash leaves none locked, and a branch moves only to a commit that
//! exists. Its index is the state under test. Task records are in the index but not on disk, so
//! that no check trips over them.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::Oid;
use sha2::{Digest, Sha256};

use super::build_output::{BuildOutput, OutputRules};
use super::checkout::ignored;
use super::cleanup::discard;
use super::command::Git;
use super::commit::{ANYONE, NO_HOOKS};
use super::slot::WorktreeSlot;
use super::{Entry, Omission, Repo};
use crate::error::{Context, Error, Result};
use crate::file;
use crate::record::{HOME, TASKS};

pub(super) const RESULTS: &str = "results";

pub struct Worktree {
    path: PathBuf,
    owner: PathBuf,
    pub(super) common: PathBuf,
    /// The user's hooks. A relative `core.hooksPath` is often ignored, and so absent here.
    pub(super) hooks: PathBuf,
    /// The `.git` file, which leads git to the repository.
    link: Vec<u8>,
    slot: WorktreeSlot,
    /// The tree that the index last had, as far as is known.
    pub(super) last: Cell<Option<Oid>>,
    pub(super) owners_ignored: OnceCell<BTreeSet<String>>,
    /// The result of [`Self::lent_files`], once that has been asked.
    pub(super) lent: OnceCell<BTreeSet<String>>,
    /// What writers made here that was left out of their trees.
    pub(super) omissions: RefCell<BTreeMap<String, Omission>>,
    pub(super) output_rules: &'static OutputRules,
    /// The git directory of the user's checkout.
    owners_git_dir: PathBuf,
}

impl Repo {
    /// The folder below `cache` that holds this repository's worktrees.
    pub fn worktrees_folder(&self, cache: &Path) -> PathBuf {
        let key = Sha256::digest(self.common.as_os_str().as_encoded_bytes());
        cache.join("worktrees").join(format!("{key:.12x}"))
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

    pub fn add_worktree(&self, cache: &Path, commit: Oid) -> Result<Worktree> {
        let slot = self.take_slot(cache)?;
        // A process that was killed has left its worktree here.
        discard(&self.common, &slot);
        self.discard_abandoned_worktrees(cache);
        let (path, hooks) = (slot.choose_tree(), self.hooks_folder()?);
        let add = [
            "worktree",
            "add",
            "--quiet",
            "--force",
            "--detach",
            "--no-checkout",
        ];
        self.git()
            .args(add)
            .arg(&path)
            .arg(commit.to_string())
            .patiently()
            .run()?;
        let link = fs::read(path.join(".git")).context("read the new worktree")?;
        let (owner, common) = (self.root.clone(), self.common.clone());
        let worktree = Worktree {
            path,
            owner,
            common,
            hooks,
            link,
            slot,
            last: Cell::default(),
            owners_ignored: OnceCell::new(),
            lent: OnceCell::new(),
            omissions: RefCell::default(),
            output_rules: self.output_rules,
            owners_git_dir: self.own.clone(),
        };
        // Evidence is about the whole tree, whatever part of it the user has checked out.
        if super::config(worktree.path(), "core.sparseCheckout")
            .is_some_and(|value| value == "true")
        {
            worktree.git().args(["sparse-checkout", "disable"]).run()?;
        }
        let patterns = format!("/*\n!/{TASKS}/\n");
        file::replace(
            &worktree.git_dir().join("info/sparse-checkout"),
            patterns.as_bytes(),
        )
        .context("prepare the worktree")?;
        if self.crypt_folder().is_dir() {
            std::os::unix::fs::symlink(self.crypt_folder(), worktree.git_dir().join("git-crypt"))
                .context("lead git-crypt to its keys")?;
        }
        worktree.restore(commit)?;
        worktree.unshelve(&worktree.slot)?;
        Ok(worktree)
    }

    /// Fails if the worktree holds uncommitted work. Git would delete ignored files without a word.
    pub fn remove_clean_worktree(&self, path: &Path) -> Result<()> {
        let mut output = BuildOutput::new(self.output_rules, path, path.join(".git"));
        let ignored = ignored(Git::in_checkout(path))?
            .into_iter()
            .filter(|entry| !output.contains(entry));
        match super::uncommitted(path)?.into_iter().chain(ignored).next() {
            Some(entry) => Err(Error::input(format!(
                "the worktree holds files that are not committed, such as {entry}"
            ))),
            None => self.git().args(["worktree", "remove"]).arg(path).run(),
        }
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

    /// Keeps `git gc` from pruning `tree` while this worktree exists, by an entry in a reflog of its own.
    pub fn keep(&self, tree: Oid) -> Result<()> {
        let commit = [
            "commit-tree",
            "--no-gpg-sign",
            "-m",
            "Attempt",
            &format!("{tree}^{{tree}}"),
        ];
        let commit = self.git().args(ANYONE).args(commit).id()?;
        let note = [
            "update-ref",
            "--create-reflog",
            "refs/worktree/attempt",
            &commit.to_string(),
        ];
        self.git().args(ANYONE).args(NO_HOOKS).args(note).run()
    }

    /// A new folder for temporary files, which goes when the worktree does.
    pub fn temporary(&self) -> Result<PathBuf> {
        self.slot.temporary().context("create a temporary folder")
    }

    /// Tells which paths here are build output.
    pub(super) fn build_output(&self) -> BuildOutput<'_> {
        BuildOutput::new(self.output_rules, &self.path, self.git_dir())
    }

    /// Tells which paths in the user's checkout are build output.
    pub(super) fn owners_build_output(&self) -> BuildOutput<'_> {
        BuildOutput::new(self.output_rules, &self.owner, self.owners_git_dir.clone())
    }

    pub(super) fn git_dir(&self) -> PathBuf {
        self.path.join(OsStr::from_bytes(
            self.link
                .trim_ascii()
                .strip_prefix(b"gitdir: ")
                .unwrap_or_default(),
        ))
    }

    /// A check can write here, and could lead git to a repository whose settings run its code. So
    /// the way to ours is put back first.
    pub(super) fn git(&self) -> Git {
        let link = self.path.join(".git");
        if link.is_symlink() || file::read(&link).ok().as_ref() != Some(&self.link) {
            let _ = fs::remove_file(&link).or_else(|_| fs::remove_dir_all(&link));
            let _ = fs::write(&link, &self.link);
        }
        // Nobody goes on working with these files, so their line ends need not survive a round trip.
        let git = Git::in_checkout(&self.path).args(["-c", "core.safecrlf=false"]);
        git.env("GIT_DIR", self.git_dir())
            .env("GIT_WORK_TREE", &self.path)
    }

    pub fn head(&self) -> Result<Oid> {
        self.git().args(["rev-parse", "HEAD"]).id()
    }

    /// The tree in the index.
    pub fn tree(&self) -> Result<Oid> {
        self.git()
            .arg("write-tree")
            .id()
            .inspect(|&tree| self.last.set(Some(tree)))
    }

    /// Makes the index and the tracked files equal `tree`. Untracked files stay.
    pub fn restore(&self, tree: Oid) -> Result<()> {
        // Sparse for this command alone, so that thousands of records are not written and removed.
        let read_tree = |how: &str, trees: &[Oid]| {
            let sparse = self.git().args([
                "-c",
                "core.sparseCheckout=true",
                "-c",
                "core.sparseCheckoutCone=false",
            ]);
            sparse
                .args(["read-tree", how, "-u", "--no-recurse-submodules"])
                .args(trees.iter().map(Oid::to_string))
                .run()
        };
        let is_untouched = |last: &Oid| {
            self.git()
                .args([
                    "diff-index",
                    "--quiet",
                    "--ignore-submodules=dirty",
                    &last.to_string(),
                    "--",
                ])
                .run()
                .is_ok()
        };
        // A reset reads every folder of the tree, and a move from a known one only those that differ.
        match self.last.replace(Some(tree)).filter(is_untouched) {
            Some(last) if last == tree => {}
            Some(last) if read_tree("-m", &[last, tree]).is_ok() => {}
            _ => read_tree("--reset", &[tree])?,
        }
        self.hide_records()
    }

    pub(super) fn mark_records(&self, flag: &str) -> Result<()> {
        let records = self.git().args(["ls-files", "-z", "--", TASKS]).entries()?;
        self.git()
            .args(["update-index", flag, "-z", "--stdin"])
            .paths(records)
            .run()
    }

    pub(super) fn hide_records(&self) -> Result<()> {
        if self.path.join(TASKS).exists() && self.resolve(TASKS).is_ok() {
            self.mark_records("--skip-worktree")?;
            let _ = fs::remove_dir_all(self.path.join(TASKS));
            let _ = fs::remove_dir(self.path.join(HOME));
        }
        Ok(())
    }

    /// The place of a relative path. It fails if the way there leads through a symlink or into
    /// another repository.
    pub fn resolve(&self, path: &str) -> Result<PathBuf> {
        let mut place = self.path.clone();
        for name in path.split('/') {
            place.push(name);
            let escapes = ["", ".", "..", ".git"].contains(&name.to_lowercase().as_str());
            if escapes || place.is_symlink() || place.join(".git").exists() {
                return Err(Error::input(format!(
                    "{path} leads through a link or out of the repository"
                )));
            }
        }
        Ok(place)
    }

    /// A file as it is checked out, after git's filters.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let place = self.resolve(path)?;
        place
            .exists()
            .then(|| file::read(place).context(format!("read {path}")))
            .transpose()
    }

    pub fn is_ignored(&self, path: &str) -> Result<bool> {
        Ok(self
            .git()
            .args(["check-ignore", "-z", "--stdin"])
            .paths([path])
            .output()?
            .status
            .success())
    }

    /// Writes and stages files. An existing file keeps its mode.
    pub fn write(&self, files: &[(String, Vec<u8>)]) -> Result<()> {
        for (path, bytes) in files {
            let place = self.resolve(path)?;
            // Git shows no pipe that a command has left, and writing to one would wait for ever.
            if file::is_special(&place) {
                file::remove(&place);
            }
            let folder = place.parent().unwrap_or(&self.path);
            fs::create_dir_all(folder)
                .and_then(|()| fs::write(&place, bytes))
                .context(format!("write {path}"))?;
        }
        let paths = || files.iter().map(|(path, _)| path);
        // Fails for a path that is not tracked yet, which has no such mark to clear.
        for path in paths() {
            self.git()
                .args(["update-index", "--no-skip-worktree", "--", path])
                .output()?;
        }
        self.stage(paths())
    }

    /// `tree` with these paths set, or removed where there is no entry.
    pub fn tree_with_entries(&self, tree: Oid, entries: &[(&str, Option<Entry>)]) -> Result<Oid> {
        self.restore(tree)?;
        let lines = entries
            .iter()
            .map(|(path, entry)| Entry::index_line(*entry, path, tree));
        self.git()
            .args(["update-index", "-z", "--index-info"])
            .paths(lines)
            .run()?;
        let changed = self.git().arg("write-tree").id();
        // The files have not moved with the index, so it goes back to what they are.
        self.last.set(None);
        self.restore(tree)?;
        changed
    }

    pub(super) fn stage<P: AsRef<[u8]>>(&self, paths: impl IntoIterator<Item = P>) -> Result<()> {
        self.git()
            .args(["update-index", "--add", "--replace", "-z", "--stdin"])
            .paths(paths)
            .run()
    }

    /// Takes these untracked paths out of the worktree. Returns those that [`Self::put_back`] is for.
    pub fn set_aside(&self, paths: &[String]) -> Result<Vec<String>> {
        let mut taken = Vec::new();
        let mut output = self.build_output();
        for path in paths
            .iter()
            .map(|path| path.trim_end_matches('/'))
            .filter(|path| !output.contains(path))
        {
            if let Some(place) = self.resolve(path).ok().filter(|place| place.exists())
                && !self.is_tracked(path)?
            {
                fs::rename(place, self.slot.aside(path).context("make room")?)
                    .context(format!("set {path} aside"))?;
                taken.push(path.into());
            }
        }
        Ok(taken)
    }

    /// One whose place has been taken stays out.
    pub fn put_back(&self, paths: &[String]) -> Result<()> {
        for path in paths {
            if let Some(place) = self.resolve(path).ok().filter(|place| !place.exists())
                && fs::create_dir_all(place.parent().unwrap_or(&self.path)).is_ok()
            {
                self.slot
                    .aside(path)
                    .and_then(|aside| fs::rename(aside, place))
                    .context(format!("put {path} back"))?;
            }
        }
        self.slot.clear_aside();
        Ok(())
    }

    /// Tracked files that differ from the index.
    pub fn modified(&self) -> Result<Vec<String>> {
        self.git()
            .args([
                "diff",
                "--name-only",
                "-z",
                "--no-renames",
                "--ignore-submodules",
            ])
            .text_entries()
    }

    /// Merges `commit` into the index, without committing. Returns the paths in conflict.
    pub fn merge(&self, commit: Oid, squashes: bool) -> Result<Vec<String>> {
        self.mark_records("--no-skip-worktree")?;
        self.git()
            .args(["checkout-index", "--all", "--force", "--index"])
            .run()?;
        let merge = ["merge", "--quiet", "--no-commit"];
        let how: &[_] = if squashes {
            &["--ff", "--squash"]
        } else {
            &["--no-ff"]
        };
        let merged = self
            .git()
            .args(NO_HOOKS)
            .args(merge)
            .args(how)
            .arg(commit.to_string())
            .run();
        let conflicts = self
            .git()
            .args(["diff", "--name-only", "-z", "--diff-filter=U"])
            .text_entries()?;
        if conflicts.is_empty() {
            merged?;
            self.hide_records()?;
        }
        Ok(conflicts)
    }

    /// Leaves the worktree to a person, as an ordinary checkout of `branch`.
    pub fn hand_over(self, branch: &str, name: &str) -> Result<()> {
        self.git()
            .args(["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")])
            .run()?;
        self.mark_records("--no-skip-worktree")?;
        self.git()
            .args(["checkout", "--quiet", "--", TASKS])
            .run()?;
        let place = self
            .slot
            .folder()
            .with_file_name(format!("{name}-{:06x}", fastrand::u32(..1 << 24)));
        Git::at(&self.owner)
            .args(["worktree", "move"])
            .arg(&self.path)
            .arg(place)
            .patiently()
            .run()
    }

    /// The difference between two trees, as `git apply` takes it.
    pub fn patch(&self, before: Oid, after: Oid) -> Result<Vec<u8>> {
        self.git()
            .args([
                "diff-tree",
                "--binary",
                "-p",
                &before.to_string(),
                &after.to_string(),
            ])
            .bytes()
    }
}

impl Drop for Worktree {
    fn drop(&mut self) {
        if self.path.exists() {
            let _ = self.shelve(&self.slot);
        }
        discard(&self.common, &self.slot);
    }
}
