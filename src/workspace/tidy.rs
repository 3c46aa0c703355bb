//! Removes the worktrees, caches and logs that tasks no longer need.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Workspace;
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::ledger::{Local, NotedRequest, attempts};
use crate::record::TaskId;
use crate::{audit, file, text};

const DAY: Duration = Duration::from_secs(86_400);

/// How long an unused build cache, and what is noted of another agent's session, are kept.
const CACHE_DAYS: u32 = 14;

/// How long noted requests, and the logs of a task that is no longer open, are kept.
const LOG_DAYS: u32 = 30;

impl Workspace {
    /// The folder of the worktrees in which people write. It is no cache, which anyone may empty.
    pub fn manual_worktrees(&self) -> PathBuf {
        self.repo.worktrees_folder(&self.machine.data)
    }

    /// Whether git-agent made this worktree, for `--manual`.
    pub fn is_own_worktree(&self, folder: &Path) -> bool {
        self.manual_worktrees()
            .canonicalize()
            .is_ok_and(|own| folder.starts_with(own))
    }

    /// Removes the worktree that git-agent made for `branch`, unless the user is in it. Fails if it
    /// holds files that are not committed.
    pub fn remove_own_worktree(&self, branch: &str) -> Result<()> {
        let checkout = self.repo.checkout_of(branch)?;
        let Some(folder) = checkout.or_else(|| self.detached_worktree(branch)) else {
            return Ok(());
        };
        if !self.is_own_worktree(&folder) || folder == self.repo.root() {
            return Ok(());
        }
        self.repo.remove_clean_worktree(&folder).map_err(|error| {
            error.hint(format!(
                "git worktree remove --force {}",
                text::shell_word(&folder.to_string_lossy())
            ))
        })
    }

    /// The worktree that was made for `branch`, if it is detached at one of that branch's commits.
    /// One that has gone on to other work stays, and the user is told.
    fn detached_worktree(&self, branch: &str) -> Option<PathBuf> {
        let id = TaskId::from_branch(branch)?;
        let tip = self.repo.branch_tip(branch)?;
        let worktrees = self.manual_worktrees();
        let folder = file::children(&worktrees).find(|folder| is_worktree_of(folder, &id))?;
        let there = Repo::discover(&folder, &crate::projects::CONVENTIONS).ok()?;
        let is_spare = there.only_looks_at(tip);
        if !is_spare {
            self.events().notice(format!(
                "the worktree {} holds other work, and stays",
                folder.display()
            ));
        }
        is_spare.then(|| there.root().into())
    }

    /// Lets go of the other attempts of each task whose records `target` has. The merge stands even if
    /// that fails, and the daily tidying tries again.
    pub fn forget_merged_attempts(&self, target: Oid) {
        for id in attempts::tasks(&self.repo).unwrap_or_default() {
            if let Ok(Some(_)) = self.repo.entry(target, &id.folder()) {
                let _ = attempts::forget(&self.repo, &id);
            }
        }
    }

    /// Removes idle build caches, the worktrees of merged tasks, and the logs of tasks that are
    /// long gone. None of it is urgent, so a failure is passed over.
    pub fn tidy_daily(&self) {
        let repo = &self.repo;
        let stamp = repo.local_folder().join("tidied");
        if file::age(&stamp).is_some_and(|age| age < DAY) || file::replace(&stamp, b"").is_err() {
            return;
        }
        repo.remove_idle_caches(&self.machine.cache, DAY * CACHE_DAYS);
        file::remove_older(&self.machine.sources.prompt_cache, DAY * CACHE_DAYS);
        NotedRequest::forget_after(repo, DAY * LOG_DAYS);
        for journal in file::children(&repo.sessions_folder()) {
            if file::age(&journal).is_some_and(|age| age > DAY * CACHE_DAYS) {
                file::remove(&journal);
            }
        }
        let Ok(main) = audit::main_branch(repo) else {
            return;
        };
        let (_, main_tip) = main;
        for (branch, _) in repo.checkouts().unwrap_or_default() {
            // A task is merged once the main branch has its records.
            if let Some(id) = TaskId::from_branch(&branch)
                && let Ok(Some(_)) = repo.entry(main_tip, &id.folder())
            {
                let _ = self.remove_own_worktree(&branch);
            }
        }
        let Ok(places) = crate::ledger::places(repo, &main, "") else {
            return;
        };
        let open: Vec<_> = places
            .into_iter()
            .filter(|place| !place.merged)
            .map(|place| place.id)
            .collect();
        for id in Local::ids(repo).iter().filter(|id| !open.contains(id)) {
            Local::of(repo, id).forget_after(DAY * LOG_DAYS);
        }
        // These tasks were merged on a server, or their branches were deleted with git.
        for id in attempts::tasks(repo).unwrap_or_default() {
            if !open.contains(&id) {
                let _ = attempts::forget(repo, &id);
            }
        }
    }
}

/// Whether `folder` is a worktree with the name that we give one for the task: its id and a suffix.
fn is_worktree_of(folder: &Path, id: &TaskId) -> bool {
    let name = folder.file_name().and_then(|name| name.to_str());
    let parts = name.and_then(|name| name.rsplit_once('-'));
    parts.is_some_and(|(task, _)| task == id.as_str()) && folder.join(".git").is_file()
}
