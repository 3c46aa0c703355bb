//! Clears away what killed processes and forgotten tasks leave behind.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use super::Repo;
use super::slot::WorktreeSlot;
use super::worktree::RESULTS;
use crate::file;

/// Git holds a ref's lock for an instant, so one that is this old has no holder.
const STALE_LOCK: Duration = Duration::from_secs(2);

const POLL_PAUSE: Duration = Duration::from_millis(50);

/// Empties a slot, and makes git forget its worktree.
pub(super) fn discard(common: &Path, slot: &WorktreeSlot) {
    // `git worktree remove` refuses one that was killed while it was being added or removed, so
    // this goes by git's documented layout.
    for git_dir in file::children(&common.join("worktrees")) {
        let git_file = file::read_to_string(git_dir.join("gitdir")).unwrap_or_default();
        let tree = git_dir.join(git_file.trim_end()).with_file_name("");
        if tree == slot.tree() || tree.canonicalize().is_ok_and(|real| real == slot.tree()) {
            // Other git commands pass over an entry without this file, so it goes first.
            let _ = fs::remove_file(git_dir.join("gitdir"));
            file::remove_folder(&git_dir);
        }
    }
    slot.empty();
}

impl Repo {
    /// Discards each worktree of ours whose process has ended without removing it.
    pub(super) fn discard_abandoned_worktrees(&self, cache: &Path) {
        let parent = self.worktrees_folder(cache);
        for slot in WorktreeSlot::free(&parent, has_worktree) {
            discard(&self.common, &slot);
        }
    }

    /// Removes the build caches and results, of any repository, that no task has used for `time`.
    pub fn remove_idle_caches(&self, cache: &Path, time: Duration) {
        let own = self.worktrees_folder(cache);
        for folder in file::children(&cache.join("worktrees")) {
            for slot in WorktreeSlot::free(&folder, |slot| WorktreeSlot::is_idle(slot, time)) {
                slot.remove();
            }
            let results = folder.join(RESULTS);
            file::remove_older(&results, time);
            // These folders go only if they are empty.
            let _ = fs::remove_dir(results);
            if folder != own {
                let _ = fs::remove_dir(folder);
            }
        }
    }

    /// Removes the lock of a git that was killed while it moved `branch`. Nobody but the caller may
    /// be moving it.
    pub fn release_branch(&self, branch: &str) {
        remove_stale_lock(&self.common.join(format!("refs/heads/{branch}.lock")));
    }
}

fn has_worktree(slot: &Path) -> bool {
    slot.join("tree").symlink_metadata().is_ok()
}

/// Waits for a git that may still hold `lock`, and then removes it.
pub(super) fn remove_stale_lock(lock: &Path) {
    // Our own clock ends the wait if the file's time is in the future.
    let began = Instant::now();
    while file::age(lock).is_some_and(|age| age.max(began.elapsed()) < STALE_LOCK) {
        std::thread::sleep(POLL_PAUSE);
    }
    if lock.exists() {
        let _ = fs::remove_file(lock);
    }
}
