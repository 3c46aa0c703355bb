//! Work that waits: `task --queue` records it, and `run` takes it up.

use std::collections::BTreeSet;

use super::journal::commit_without_worktree;
use super::request::{CheckedRequest, TaskRequest};
use super::resume::take_up;
use crate::audit::Subject;
use crate::error::{Error, Result};
use crate::event::Events;
use crate::gate::risk;
use crate::git::Repo;
use crate::ledger::{Local, Options};
use crate::record::{Criterion, State, TaskId};
use crate::report::{Listed, Summary};
use crate::workspace::Workspace;
use crate::{history, interrupt, text, writer};

/// Commits the request on its branch. No model is loaded, and no check runs.
pub fn enqueue(workspace: &Workspace, request: TaskRequest) -> Result<Summary> {
    let CheckedRequest {
        request,
        mut subject,
        mut intent,
        ..
    } = CheckedRequest::new(workspace, request)?;
    let stated = request.criteria.iter().cloned().map(Criterion::stated);
    intent.success_criteria = stated.chain(request.check_criteria()).collect();
    intent.business_constraints = request.constraints;
    intent.files.clone_from(&request.options.files);
    intent.tier = risk::request_tier(&intent.request);
    intent.enter(State::Queued, "it waits for `git agent run`");

    let _lock = workspace.lock(&intent.id)?;
    // The options are saved first, because the queue passes over a task that has none.
    Local::of(&workspace.repo, &intent.id).save_options(&request.options)?;
    commit_without_worktree(workspace, &mut subject, &intent, None)?;
    history::summary_of_own(workspace, &subject)
}

/// Runs this machine's queued tasks, and those whose process died, oldest first, until none is left
/// or a signal comes. A task that another process takes is left to it, and each is tried once.
pub fn drain(
    workspace: &Workspace,
    given: &Options,
    mut report: impl FnMut(&TaskId, Result<Summary>) -> Result<()>,
) -> Result<()> {
    given.validate()?;
    interrupt::arm();
    let mut tried = BTreeSet::new();
    while !interrupt::was_signalled() {
        let Some(task) = next_task(workspace, &tried)? else {
            return Ok(());
        };
        tried.insert(task.id.clone());
        let Some(lock) = workspace.try_lock(&task.id)? else {
            continue;
        };
        let subject = Subject::find(&workspace.repo, Some(&task.branch), None)?;
        // Another process may have run the task between the listing and the lock.
        let now = history::summary_of_own(workspace, &subject);
        if now.is_ok_and(|now| now.listed.stop_reason.is_some()) {
            continue;
        }
        let request = text::shorten(&task.request, 70);
        workspace
            .events()
            .info(format!("Task {}: {request}", task.id));
        report(&task.id, take_up(workspace, &lock, subject, given))?;
    }
    workspace
        .events()
        .info("The queue is left; `git agent run` takes up the tasks that have not begun");
    Err(Error::interrupted())
}

/// The oldest waiting task that has not been tried. The list is read anew each time, because tasks
/// may be queued while one runs.
fn next_task(workspace: &Workspace, tried: &BTreeSet<TaskId>) -> Result<Option<Listed>> {
    let repo = &workspace.repo;
    // Any notice about the records is given only by the first listing.
    let events = if tried.is_empty() {
        workspace.events()
    } else {
        &Events::silent()
    };
    let mut tasks = history::list(repo, events)?.into_iter();
    Ok(tasks.find(|task| !tried.contains(&task.id) && is_waiting(repo, task)))
}

/// Whether a task has work left for this machine.
fn is_waiting(repo: &Repo, task: &Listed) -> bool {
    let local = Local::of(repo, &task.id);
    // Only the machine that started a task has its options.
    if task.merged || repo.branch_tip(&task.branch).is_none() || !local.has_options() {
        return false;
    }
    match task.state {
        State::Queued => true,
        // A task for a person stays in this state while they write.
        State::Admitted => match local.options() {
            Ok(options) => writer::choose(&options).works_here(),
            // Taking the task up reports why its options cannot be read.
            Err(_) => true,
        },
        _ => false,
    }
}
