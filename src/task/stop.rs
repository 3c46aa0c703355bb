//! Stops a task that is running, or drops one.

use std::time::{Duration, Instant};

use crate::audit::Subject;
use crate::error::{Error, Result};
use crate::ledger::{Local, attempts};
use crate::record::TaskId;
use crate::report::{Dropped, Summary};
use crate::workspace::Workspace;
use crate::{history, text};

/// How long a task gets to record its end, which includes the user's commit hooks.
const TIME_TO_STOP: Duration = Duration::from_secs(120);

/// Asks a running task to stop, and returns once it has recorded its end.
pub fn stop(workspace: &Workspace, subject: &Subject) -> Result<Summary> {
    let id = subject.require_task()?;
    let local = Local::of(&workspace.repo, id);
    let began = Instant::now();
    if !local.is_held() {
        let hint =
            format!("`git agent show {id}` gives its state, and `git agent drop {id}` removes it");
        return Err(Error::input(format!("{id} is not running on this machine")).hint(hint));
    }
    local.ask_to_stop()?;
    workspace
        .events()
        .step(format!("Waiting for {id} to record its end"));
    while local.is_held() {
        if began.elapsed() > TIME_TO_STOP {
            let problem = format!(
                "{id} has not stopped within {} seconds",
                TIME_TO_STOP.as_secs()
            );
            let hint =
                format!("kill its process; `git agent run {id}` continues from its last commit");
            return Err(Error::failure(problem).hint(hint));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    // The task has committed its evidence meanwhile.
    let mut stopped = subject.clone();
    if let Some(tip) = workspace.repo.known_tip(subject.require_branch()?) {
        stopped.tip = tip;
    }
    history::summary(workspace, &stopped)
}

/// Removes a task's branch, worktree and other attempts. Its options stay, for the case that it is
/// brought back.
pub fn drop_task(workspace: &Workspace, subject: &Subject) -> Result<Dropped> {
    let repo = &workspace.repo;
    let id = subject.require_task()?;
    let branch = subject.require_branch()?;
    if TaskId::from_branch(branch).is_none() {
        let problem = format!("{id} is recorded on {branch}, which git-agent did not make");
        let hint = if subject.is_merged(repo)? {
            "it is merged, and nothing of it is left to remove".into()
        } else {
            let word = text::shell_word(branch);
            format!("if you mean to, delete that yourself: git branch -D {word}")
        };
        return Err(Error::input(problem).hint(hint));
    }
    // The lock keeps a running task from losing its branch.
    let _lock = workspace.lock(id)?;
    let Some(tip) = repo.branch_tip(branch) else {
        return Err(Error::input(format!("{id} has a branch only on origin"))
            .hint(format!("git push origin --delete {branch}")));
    };
    // Our own worktree goes first, so that any checkout that is left is the user's.
    workspace.remove_own_worktree(branch)?;
    if repo.checkout_of(branch)?.is_some() || repo.is_being_rebased(branch) {
        return Err(Error::input(format!("{branch} is checked out"))
            .hint("switch that checkout to another branch"));
    }
    repo.delete_branch(branch, tip)?;
    attempts::forget(repo, id)?;
    if let Some((name, _)) = repo.upstream(branch) {
        workspace
            .events()
            .notice(format!("{name} stays, so the task is still listed"));
    }
    Ok(Dropped::new(id.clone(), branch.into(), tip.to_string()))
}
