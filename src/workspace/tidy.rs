//! Removes the worktrees, caches and logs that tasks no longer need.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Workspace;
use crate::error::Result;
use crate::git::Repo;
use crate::ledger::{Local, NotedRequest};
use crate::record::TaskId;
use crate::{audit, file, text};

const DAY: Duration = Duration::from_secs(86_400);
const CACHE_DAYS: u32 = 14;
const LOG_DAYS: u32 = 30;

impl Workspace {
    /// Whether git-agent made this worktree, for `--manual`.
    pub fn is_own_worktree(&self, folder: &Path) -> bool {
        self.repo
            .worktrees_folder(&self.machine.cache)
            .canonicalize()
            .is_ok_and(|own| folder.starts_with(own))
    }

    /// Fails if it holds files that are not committed. The one that the user is in stays.
    pub fn remove_own_worktree(&self, branch: &str) -> Result<()> {
        let is_spare =
            |folder: &PathBuf| self.is_own_worktree(folder) && folder != self.repo.root();
        let folder = self
            .repo
            .checkout_of(branch)?
            .or_else(|| self.detached_worktree(branch));
        let Some(folder) = folder.filter(is_spare) else {
            return Ok(());
        };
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
        let (id, tip) = (TaskId::from_branch(branch)?, self.repo.branch_tip(branch)?);
        let is_named = |folder: &PathBuf| {
            let name = folder
                .file_name()
                .and_then(|name| name.to_str()?.rsplit_once('-'));
            name.is_some_and(|(own, _)| own == id.as_str()) && folder.join(".git").is_file()
        };
        let folder =
            file::children(&self.repo.worktrees_folder(&self.machine.cache)).find(is_named)?;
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

    /// Removes idle build caches, the worktrees of merged tasks, and the logs of tasks that are
    /// long gone. None of it is urgent, so a failure is passed over.
    pub fn tidy_daily(&self) {
        let (repo, stamp) = (&self.repo, self.repo.local_folder().join("tidied"));
        if file::age(&stamp).is_some_and(|age| age < DAY) || file::replace(&stamp, b"").is_err() {
            return;
        }
        repo.remove_idle_caches(&self.machine.cache, DAY * CACHE_DAYS);
        NotedRequest::forget_after(repo, DAY * LOG_DAYS);
        file::remove_older(&repo.sessions_folder(), DAY * CACHE_DAYS);
        let Ok(main) = audit::main_branch(repo) else {
            return;
        };
        let is_merged = |id: &TaskId| matches!(repo.entry(main.1, &id.folder()), Ok(Some(_)));
        for (branch, _) in repo.checkouts().unwrap_or_default() {
            if TaskId::from_branch(&branch).is_some_and(|id| is_merged(&id)) {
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
    }
}
