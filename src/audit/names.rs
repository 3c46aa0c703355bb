//! Works out which branch or commit a name on the command line means.

use super::target::main_branch;
use crate::error::{Error, Result};
use crate::git::{self, Oid, Repo};
use crate::ledger;
use crate::record::TaskId;

/// What a name was found to mean.
pub(super) struct Named {
    /// The branch, unless the name means a bare commit.
    pub branch: Option<String>,
    pub tip: Oid,
    /// The task, if the name was its id.
    pub task: Option<TaskId>,
    /// Whether the name means this very commit, and not whatever its branch has come to.
    pub is_exact: bool,
}

/// Reads `name` as a task's id, a branch, a unique prefix of an id or a revision, in that order.
pub(super) fn look_up(repo: &Repo, name: &str) -> Result<Named> {
    if let Some(named) = branch_or_task(repo, name)? {
        return Ok(named);
    }
    let Some(tip) = repo.resolve(name)? else {
        // That the repository has no commits at all is the more useful error.
        main_branch(repo)?;
        let message = format!("there is no task or branch called `{name}`");
        return Err(Error::input(message).hint("git agent list"));
    };
    // CI checks a task's branch out as a bare commit.
    let branch = branches_at(repo, tip)?
        .into_iter()
        .find(|branch| TaskId::from_branch(branch).is_some());
    Ok(Named {
        branch,
        tip,
        task: None,
        is_exact: true,
    })
}

fn branch_or_task(repo: &Repo, name: &str) -> Result<Option<Named>> {
    if name == "HEAD" {
        let branch = repo.current_branch();
        return Ok(branch.and_then(|branch| at_tip_of(repo, branch)));
    }
    // A full id means that commit, even if someone has pushed a branch of that name.
    if repo.commit_with_id(name).is_some() {
        return Ok(None);
    }
    if let Some(named) = branch_called(repo, name)?.and_then(|branch| at_tip_of(repo, branch)) {
        return Ok(Some(named));
    }
    let Ok(main) = main_branch(repo) else {
        return Ok(None);
    };
    Ok(ledger::find(repo, &main, name)?.map(|place| Named {
        branch: Some(place.branch),
        tip: place.tip,
        task: Some(place.id),
        is_exact: false,
    }))
}

fn at_tip_of(repo: &Repo, branch: String) -> Option<Named> {
    Some(Named {
        tip: repo.known_tip(&branch)?,
        branch: Some(branch),
        task: None,
        is_exact: false,
    })
}

/// The branch of the task `name`, or else the ordinary branch of that name.
fn branch_called(repo: &Repo, name: &str) -> Result<Option<String>> {
    if let Some(branch) = name.strip_prefix("refs/heads/") {
        return Ok(repo.branch_tip(branch).map(|_| branch.into()));
    }
    let task_branch = format!("agent/{name}");
    let candidates = [task_branch.as_str(), name];
    // A local branch is the user's own, and comes before any name that someone else has pushed.
    for branch in candidates {
        if repo.branch_tip(branch).is_some() {
            return Ok(Some(branch.into()));
        }
    }
    let revision = repo.resolve(name)?;
    if let Some(task_tip) = repo.remote_tip(&task_branch)
        && let Some(other) = revision
        && task_tip != other
    {
        let meanings = vec![
            format!("refs/remotes/origin/{task_branch}"),
            other.to_string(),
        ];
        return Err(git::ambiguous(name, meanings));
    }
    if name.starts_with("refs/") {
        return Ok(None);
    }
    let pushed = candidates
        .into_iter()
        .find(|branch| repo.remote_tip(branch).is_some());
    Ok(pushed.map(String::from))
}

/// The branches at `tip`: local ones, and those that only `origin` has.
pub(super) fn branches_at(repo: &Repo, tip: Oid) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for (name, at) in repo.branches()? {
        if at == tip {
            names.push(name);
        }
    }
    for (name, at) in repo.origin_branches()? {
        if at == tip && name != "HEAD" && repo.branch_tip(&name).is_none() {
            names.push(name);
        }
    }
    Ok(names)
}
