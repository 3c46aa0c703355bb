//! The step that runs code: a pull request's checks, or a command's task. It has no token, and
//! talks to nobody.

use std::path::Path;

use super::attempts;
use super::event::{ActionsEvent, CommandCall, EventTrigger};
use super::handoff::{Checked, Handoff};
use super::order::Order;
use crate::audit::Subject;
use crate::error::{Context, Error, Result};
use crate::git::{Access, Oid, Repo};
use crate::github::comments::command::SlashCommand;
use crate::github::policy::subject;
use crate::land;
use crate::ledger::Options;
use crate::record::TaskId;
use crate::report::Summary;
use crate::secrets;
use crate::task::{self, Proposal, TaskRequest};
use crate::workspace::Workspace;

/// What the work step has produced.
#[derive(Default)]
struct WorkDone {
    checked: Option<Checked>,
    task: Option<Summary>,
}

/// Runs a pull request's checks or a command's task, and leaves the results in `folder`. `order` is
/// the JSON that the acknowledge step gave. Returns the task, if there was one.
pub fn work(
    workspace: &Workspace,
    event: &ActionsEvent,
    order: Option<&str>,
    options: Options,
    folder: &Path,
) -> Result<Option<Summary>> {
    let repo = &workspace.repo;
    let trigger = event.trigger()?;
    repo.set_origin_head(&event.repository.default_branch)?;
    std::fs::create_dir_all(folder).context(format!("create {}", folder.display()))?;
    if workspace.machine.guards_key {
        // A commit hook that a step has installed would run the branch's code, unconfined.
        repo.set_config("core.hooksPath", "/dev/null")?;
    }
    let done = match trigger {
        EventTrigger::Pull(pull) if !event.is_review() => {
            subject::of_pull(repo, pull).and_then(|subject| run_checks(workspace, &subject))
        }
        EventTrigger::Group(group) => subject::of_group(repo, &group.head_ref, &group.head_sha)
            .and_then(|subject| run_checks(workspace, &subject)),
        EventTrigger::Command(call) => run_command(workspace, &call, order, options, folder),
        _ => Ok(WorkDone::default()),
    };
    // An error is handed over too, since only the report step can tell the person of it.
    let mut handoff = Handoff::default();
    match &done {
        Ok(done) => handoff.checked.clone_from(&done.checked),
        Err(error) => {
            let hint = error.hint.as_deref().map(secrets::clean);
            handoff.error = Some((secrets::clean(&error.message), hint));
        }
    }
    handoff.write(folder)?;
    Ok(done?.task)
}

/// Runs the checks that a change needs.
fn run_checks(workspace: &Workspace, subject: &Subject) -> Result<WorkDone> {
    let facts = land::checked_facts(workspace, subject, land::Scope::RerunWithProof)?;
    Ok(WorkDone {
        checked: Checked::of(&workspace.repo, subject, &facts)?,
        task: None,
    })
}

/// Runs a command's task, bundles its commits in `folder`, and checks the result.
fn run_command(
    workspace: &Workspace,
    call: &CommandCall,
    order: Option<&str>,
    options: Options,
    folder: &Path,
) -> Result<WorkDone> {
    let repo = &workspace.repo;
    let order = Order::parse(order)?;
    let start = start(repo, &order)?;
    let task = run_task(workspace, call, &order, options)?;
    repo.bundle(&Handoff::bundle(folder), &order.branch, start)?;
    attempts::hand_off(repo, &task, start, folder)?;
    // The push will start no run of the checks, since it is made with the workflow's token.
    let tip = crate::audit::commit(repo, &format!("refs/heads/{}", order.branch))?;
    let subject = subject::of_branch(repo, &order.branch, tip, &order.base);
    let checked = match subject.and_then(|subject| run_checks(workspace, &subject)) {
        Ok(done) => done.checked,
        // The task is worth pushing all the same.
        Err(error) => {
            workspace.events().notice(error.message);
            None
        }
    };
    Ok(WorkDone {
        checked,
        task: Some(task),
    })
}

/// Finds the commit from which the work starts: its branch, or the base if that is new.
fn start(repo: &Repo, order: &Order) -> Result<Oid> {
    subject::branch(repo, &order.branch).or_else(|_| subject::branch(repo, &order.base))
}

/// Gets what [`work`] will need and could not get without a token. It runs no code.
pub fn fetch(
    repo: &Repo,
    access: &Access,
    event: &ActionsEvent,
    order: Option<&str>,
) -> Result<()> {
    repo.set_origin_head(&event.repository.default_branch)?;
    let subject = match event.trigger()? {
        EventTrigger::Pull(pull) => subject::of_pull(repo, pull)?,
        EventTrigger::Group(group) => subject::of_group(repo, &group.head_ref, &group.head_sha)?,
        EventTrigger::Command(_) => {
            let order = Order::parse(order)?;
            attempts::fetch(repo, access, &order.branch)?;
            subject::of_branch(repo, &order.branch, start(repo, &order)?, &order.base)?
        }
        _ => return Ok(()),
    };
    repo.fetch_large_files(
        access,
        &[subject.tip, subject.merge_base(repo)?, subject.target.tip],
    )
}

/// Starts, revises or verifies the task that a command is about.
fn run_task(
    workspace: &Workspace,
    call: &CommandCall,
    order: &Order,
    options: Options,
) -> Result<Summary> {
    let repo = &workspace.repo;
    if workspace.machine.guards_key && options.with.is_some() {
        return Err(Error::input(
            "--with runs the branch's code unconfined, where it could read the model's key",
        )
        .hint("leave out either --with or the key"));
    }
    // Whoever gives the command is the requester and the author, and so cannot approve the result.
    let user = call.user;
    let email = format!("{}+{}@users.noreply.github.com", user.id, user.login);
    repo.set_config("user.name", &user.login)?;
    repo.set_config("user.email", &email)?;
    match call.command.clone()? {
        SlashCommand::Task(text) => {
            let request = TaskRequest {
                text,
                id: TaskId::from_branch(&order.branch).map(|id| id.to_string()),
                base: Some(order.base.clone()),
                options,
                ..TaskRequest::default()
            };
            Proposal::new(workspace, request)?.start()
        }
        SlashCommand::Revise(mut note) => {
            let subject = existing_branch(repo, order)?;
            if subject.task.is_none() {
                return Err(Error::input("this branch has no task to revise")
                    .hint("comment `/agent verify` first, which makes a record of it"));
            }
            for line_note in &order.notes {
                note += &format!("\n{}", line_note.text());
            }
            task::revise(workspace, subject, &note, options)
        }
        SlashCommand::Verify => task::verify(workspace, existing_branch(repo, order)?, options),
        _ => Err(Error::input("this command runs no code")),
    }
}

/// Describes the order's branch as it is on GitHub.
fn existing_branch(repo: &Repo, order: &Order) -> Result<Subject> {
    let tip = subject::branch(repo, &order.branch)?;
    subject::of_branch(repo, &order.branch, tip, &order.base)
}
