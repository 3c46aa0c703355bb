//! Ends tasks, and removes what they no longer need.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{Workspace, status};
use crate::audit::{self, Subject};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::ledger::Local;
use crate::record::TaskId;
use crate::report::{Dropped, Summary};
use crate::{file, text};

const DAY: Duration = Duration::from_secs(86_400);
const CACHE_DAYS: u32 = 14;
const LOG_DAYS: u32 = 30;

/// Enough for the user's commit hooks.
const STOPPING: Duration = Duration::from_secs(120);

/// Returns once the task has recorded its end.
pub fn stop(workspace: &Workspace, subject: &Subject) -> Result<Summary> {
    let id = subject.require_task()?;
    let (local, began) = (Local::of(&workspace.repo, id), Instant::now());
    if !local.is_held() {
        return Err(Error::input(format!("{id} is not running on this machine"))
            .hint(format!("`git agent show {id}` gives its state, and `git agent drop {id}` removes it")));
    }
    local.ask_to_stop()?;
    workspace.events().step(format!("Waiting for {id} to record its end"));
    while local.is_held() {
        if began.elapsed() > STOPPING {
            return Err(Error::failure(format!(
                "{id} has not stopped within {} seconds",
                STOPPING.as_secs()
            ))
            .hint(format!("kill its process; `git agent run {id}` continues from its last commit")));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    let tip = workspace.repo.known_tip(subject.require_branch()?).unwrap_or(subject.tip);
    status::summary(workspace, &Subject { tip, ..subject.clone() })
}

/// Removes a task's branch and worktree. Its options stay, for the case that it is brought back.
pub fn drop_task(workspace: &Workspace, subject: &Subject) -> Result<Dropped> {
    let (repo, id, branch) = (&workspace.repo, subject.require_task()?, subject.require_branch()?);
    if TaskId::from_branch(branch).is_none() {
        let hint = match subject.is_merged(repo)? {
            true => "it is merged, and nothing of it is left to remove".into(),
            false => {
                format!("if you mean to, delete that yourself: git branch -D {}", text::shell_word(branch))
            }
        };
        return Err(
            Error::input(format!("{id} is recorded on {branch}, which git-agent did not make")).hint(hint)
        );
    }
    let _lock = workspace.lock(id)?;
    let tip = repo.branch_tip(branch).ok_or_else(|| {
        Error::input(format!("{id} has a branch only on origin"))
            .hint(format!("git push origin --delete {branch}"))
    })?;
    workspace.remove_own_worktree(branch)?;
    if repo.checkout_of(branch)?.is_some() || repo.is_being_rebased(branch) {
        return Err(
            Error::input(format!("{branch} is checked out")).hint("switch that checkout to another branch")
        );
    }
    repo.delete_branch(branch, tip)?;
    if let Some((name, _)) = repo.upstream(branch) {
        workspace.events().notice(format!("{name} stays, so the task is still listed"));
    }
    Ok(Dropped::new(id.clone(), branch.into(), tip.to_string()))
}

impl Workspace {
    /// Whether git-agent made this worktree, for `--manual`.
    pub(super) fn is_own_worktree(&self, folder: &Path) -> bool {
        self.repo
            .worktrees_folder(&self.machine.cache)
            .canonicalize()
            .is_ok_and(|own| folder.starts_with(own))
    }

    /// Fails if it holds files that are not committed. The one that the user is in stays.
    pub(super) fn remove_own_worktree(&self, branch: &str) -> Result<()> {
        let is_spare = |folder: &PathBuf| self.is_own_worktree(folder) && folder != self.repo.root();
        let folder = self.repo.checkout_of(branch)?.or_else(|| self.detached_worktree(branch));
        let Some(folder) = folder.filter(is_spare) else { return Ok(()) };
        self.repo.remove_clean_worktree(&folder).map_err(|error| {
            error.hint(format!("git worktree remove --force {}", text::shell_word(&folder.to_string_lossy())))
        })
    }

    /// The worktree that was made for `branch`, if it is detached at one of that branch's commits.
    /// One that has gone on to other work stays, and the user is told.
    fn detached_worktree(&self, branch: &str) -> Option<PathBuf> {
        let (id, tip) = (TaskId::from_branch(branch)?, self.repo.branch_tip(branch)?);
        let is_named = |folder: &PathBuf| {
            let name = folder.file_name().and_then(|name| name.to_str()?.rsplit_once('-'));
            name.is_some_and(|(own, _)| own == id.as_str()) && folder.join(".git").is_file()
        };
        let folder = file::children(&self.repo.worktrees_folder(&self.machine.cache)).find(is_named)?;
        let there = Repo::discover(&folder).ok()?;
        let is_spare = there.only_looks_at(tip);
        if !is_spare {
            self.events().notice(format!("the worktree {} holds other work, and stays", folder.display()));
        }
        is_spare.then(|| there.root().into())
    }

    /// Removes idle build caches, the worktrees of merged tasks, and the logs of tasks that are
    /// long gone. None of it is urgent, so a failure is passed over.
    pub(super) fn tidy_daily(&self) {
        let (repo, stamp) = (&self.repo, self.repo.local_folder().join("tidied"));
        if file::age(&stamp).is_some_and(|age| age < DAY) || file::replace(&stamp, b"").is_err() {
            return;
        }
        repo.remove_idle_caches(&self.machine.cache, DAY * CACHE_DAYS);
        let Ok(main) = audit::main_branch(repo) else { return };
        let is_merged = |id: &TaskId| matches!(repo.entry(main.1, &id.folder()), Ok(Some(_)));
        for (branch, _) in repo.checkouts().unwrap_or_default() {
            if TaskId::from_branch(&branch).is_some_and(|id| is_merged(&id)) {
                let _ = self.remove_own_worktree(&branch);
            }
        }
        let Ok(places) = crate::ledger::places(repo, &main, "") else { return };
        let open: Vec<_> = places.into_iter().filter(|place| !place.merged).map(|place| place.id).collect();
        for id in Local::ids(repo).iter().filter(|id| !open.contains(id)) {
            Local::of(repo, id).forget_after(DAY * LOG_DAYS);
        }
    }
}
