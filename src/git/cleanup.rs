//! Clears away what killed processes and forgotten tasks leave behind.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::Repo;
use super::slot::WorktreeSlot;
use crate::file;

/// Git holds a ref's lock for an instant.
const STALE_LOCK: Duration = Duration::from_secs(2);

/// Empties a slot, and makes git forget its worktree. `git worktree remove` refuses one that was
/// killed while it was being added or removed, so this goes by git's documented layout.
pub(super) fn discard(common: &Path, slot: &WorktreeSlot) {
    for own in file::children(&common.join("worktrees")) {
        let link = fs::read_to_string(own.join("gitdir")).unwrap_or_default();
        let tree = own.join(link.trim_end()).with_file_name("");
        if tree == slot.tree() || tree.canonicalize().is_ok_and(|tree| tree == slot.tree()) {
            // Other git commands pass over an entry without this file.
            let _ = fs::remove_file(own.join("gitdir"));
            file::remove_folder(&own);
        }
    }
    slot.empty();
}

impl Repo {
    pub(super) fn discard_abandoned_worktrees(&self, cache: &Path) {
        let is_used = |folder: &Path| folder.join("tree").symlink_metadata().is_ok();
        WorktreeSlot::free(&self.worktrees_folder(cache), is_used)
            .for_each(|slot| discard(&self.common, &slot));
    }

    /// Removes the build caches, of any repository, that no task has used for `time`.
    pub fn remove_idle_caches(&self, cache: &Path, time: Duration) {
        let own = self.worktrees_folder(cache);
        for folder in file::children(&cache.join("worktrees")) {
            WorktreeSlot::free(&folder, |slot| WorktreeSlot::is_idle(slot, time))
                .for_each(WorktreeSlot::remove);
            let results = folder.join(super::worktree::RESULTS);
            for old in file::children(&results)
                .filter(|path| file::age(path).is_some_and(|age| age > time))
            {
                let _ = fs::remove_file(old);
            }
            let _ = fs::remove_dir(results);
            if folder != own {
                let _ = fs::remove_dir(folder);
            }
        }
    }

    /// Removes the lock of a git that was killed while it moved `branch`. Only for a branch that
    /// the caller alone may move.
    pub fn release_branch(&self, branch: &str) {
        release(&self.common.join(format!("refs/heads/{branch}.lock")));
    }
}

/// Waits for a git that may still hold `lock`, and then removes it.
pub(super) fn release(lock: &Path) {
    let began = std::time::Instant::now();
    while file::age(lock).is_some_and(|age| age.max(began.elapsed()) < STALE_LOCK) {
        std::thread::sleep(STALE_LOCK / 40);
    }
    if lock.exists() {
        let _ = fs::remove_file(lock);
    }
}
