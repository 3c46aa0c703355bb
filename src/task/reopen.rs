//! Opens the records of a task that exists, so that another run can follow.

use crate::audit::Subject;
use crate::error::{Error, Result};
use crate::ledger::{self, Local, Options};
use crate::record::{Criterion, Evidence, Intent, TaskId};
use crate::workspace::Workspace;
use crate::{git, input};

/// A task's records, with each check as it was typed on this machine.
pub struct ReopenedTask {
    pub intent: Intent,
    pub evidence: Option<Evidence>,
    /// The options that this machine has stored for the task.
    pub options: Options,
}

/// Loads the task `id` from the tip of `subject`. A task that is merged cannot be reopened.
pub fn reopen(workspace: &Workspace, subject: &Subject, id: &TaskId) -> Result<ReopenedTask> {
    let repo = &workspace.repo;
    if repo.entry(subject.target.tip, &id.intent_path())?.is_some() {
        let target = &subject.target.name;
        let problem = format!("{id} is already merged into {target}, so its record is closed");
        return Err(Error::input(problem)
            .hint("start a new task, or verify further commits on a branch of another name"));
    }
    let (mut intent, evidence) = ledger::load(repo, subject.tip, id)?;
    let options = Local::of(repo, id).options()?;
    workspace.restore_checks(&mut intent, &options);
    Ok(ReopenedTask {
        intent,
        evidence,
        options,
    })
}

/// Makes a criterion of each command that the task lacks, and returns whether there was any.
pub fn add_checks(
    intent: &mut Intent,
    options: &mut Options,
    commands: Vec<String>,
) -> Result<bool> {
    let mut has_added = false;
    for command in commands {
        input::admit("check", &command)?;
        if !intent.checks().any(|check| check.command == command) {
            intent.success_criteria.push(Criterion::passing(&command));
            options.checks.push(command);
            has_added = true;
        }
    }
    Ok(has_added)
}

/// Tells the user of uncommitted work in the branch's checkout, and returns whether there is any.
pub fn mention_uncommitted(workspace: &Workspace, subject: &Subject) -> Result<bool> {
    let Some(checkout) = workspace.repo.checkout_of(subject.require_branch()?)? else {
        return Ok(false);
    };
    let paths = git::uncommitted(&checkout)?;
    workspace.mention_uncommitted(&paths, &subject.target);
    Ok(!paths.is_empty())
}
