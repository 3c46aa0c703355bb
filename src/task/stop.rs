//! Stops a task that is running, or drops one.

use std::time::{Duration, Instant};

use crate::audit::Subject;
use crate::error::{Error, Result};
use crate::ledger::Local;
use crate::record::TaskId;
use crate::report::{Dropped, Summary};
use crate::workspace::Workspace;
use crate::{history, text};

/// Enough for the user's commit hooks.
const STOPPING: Duration = Duration::from_secs(120);

/// Returns once the task has recorded its end.
pub fn stop(workspace: &Workspace, subject: &Subject) -> Result<Summary> {
    let id = subject.require_task()?;
    let (local, began) = (Local::of(&workspace.repo, id), Instant::now());
    if !local.is_held() {
        return Err(
            Error::input(format!("{id} is not running on this machine")).hint(format!(
                "`git agent show {id}` gives its state, and `git agent drop {id}` removes it"
            )),
        );
    }
    local.ask_to_stop()?;
    workspace
        .events()
        .step(format!("Waiting for {id} to record its end"));
    while local.is_held() {
        if began.elapsed() > STOPPING {
            return Err(Error::failure(format!(
                "{id} has not stopped within {} seconds",
                STOPPING.as_secs()
            ))
            .hint(format!(
                "kill its process; `git agent run {id}` continues from its last commit"
            )));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    let tip = workspace
        .repo
        .known_tip(subject.require_branch()?)
        .unwrap_or(subject.tip);
    history::summary(
        workspace,
        &Subject {
            tip,
            ..subject.clone()
        },
    )
}

/// Removes a task's branch and worktree. Its options stay, for the case that it is brought back.
pub fn drop_task(workspace: &Workspace, subject: &Subject) -> Result<Dropped> {
    let (repo, id, branch) = (
        &workspace.repo,
        subject.require_task()?,
        subject.require_branch()?,
    );
    if TaskId::from_branch(branch).is_none() {
        let hint = match subject.is_merged(repo)? {
            true => "it is merged, and nothing of it is left to remove".into(),
            false => {
                format!(
                    "if you mean to, delete that yourself: git branch -D {}",
                    text::shell_word(branch)
                )
            }
        };
        return Err(Error::input(format!(
            "{id} is recorded on {branch}, which git-agent did not make"
        ))
        .hint(hint));
    }
    let _lock = workspace.lock(id)?;
    let tip = repo.branch_tip(branch).ok_or_else(|| {
        Error::input(format!("{id} has a branch only on origin"))
            .hint(format!("git push origin --delete {branch}"))
    })?;
    workspace.remove_own_worktree(branch)?;
    if repo.checkout_of(branch)?.is_some() || repo.is_being_rebased(branch) {
        return Err(Error::input(format!("{branch} is checked out"))
            .hint("switch that checkout to another branch"));
    }
    repo.delete_branch(branch, tip)?;
    if let Some((name, _)) = repo.upstream(branch) {
        workspace
            .events()
            .notice(format!("{name} stays, so the task is still listed"));
    }
    Ok(Dropped::new(id.clone(), branch.into(), tip.to_string()))
}
