//! The step that runs code: a pull request's checks, or a command's task. It has no token, and
//! talks to nobody.

use std::path::Path;

use super::event::{Call, Event, Trigger};
use super::handoff::{Checked, Handoff};
use super::order::Order;
use crate::audit::Subject;
use crate::error::{Context, Error, Result};
use crate::git::{Access, Oid, Repo};
use crate::github::comments::command::Command;
use crate::github::policy::subject;
use crate::land;
use crate::ledger::Options;
use crate::record::TaskId;
use crate::report::Summary;
use crate::secrets;
use crate::task::{self, Proposal, Request};
use crate::workspace::Workspace;

/// `order` is what `acknowledge` gave, as JSON. Leaves its results in `folder`, and returns the
/// task if there was one.
pub fn work(
    workspace: &Workspace,
    event: &Event,
    order: Option<&str>,
    options: Options,
    folder: &Path,
) -> Result<Option<Summary>> {
    let (repo, mut handoff) = (&workspace.repo, Handoff::default());
    let trigger = event.trigger()?;
    repo.set_origin_head(&event.repository.default_branch)?;
    std::fs::create_dir_all(folder).context(format!("create {}", folder.display()))?;
    if workspace.machine.guards_key {
        // A commit hook that a step has installed would run the branch's code, unconfined.
        repo.set_config("core.hooksPath", "/dev/null")?;
    }
    let check = |subject: Result<Subject>| {
        let subject = subject?;
        Checked::of(repo, &subject, &land::checked_facts(workspace, &subject)?)
    };
    let done = (|| match trigger {
        Trigger::Pull(pull) if !event.is_review() => {
            check(subject::of_pull(repo, pull)).map(|checked| (checked, None))
        }
        Trigger::Group(group) => check(subject::of_group(repo, &group.head_ref, &group.head_sha))
            .map(|checked| (checked, None)),
        Trigger::Command(call) => {
            let order = Order::parse(order)?;
            let start = start(repo, &order)?;
            let task = carry_out(workspace, &call, &order, options)?;
            repo.bundle(&Handoff::bundle(folder), &order.branch, start)?;
            // The push will start no run of the checks, since it is made with the workflow's token.
            let tip = crate::audit::commit(repo, &format!("refs/heads/{}", order.branch))?;
            let checked = check(subject::of_branch(repo, &order.branch, tip, &order.base));
            Ok((
                checked.unwrap_or_else(|error| {
                    workspace.events().notice(error.message);
                    None
                }),
                Some(task),
            ))
        }
        _ => Ok((None, None)),
    })();
    match &done {
        Ok((checked, _)) => handoff.checked.clone_from(checked),
        Err(error) => {
            let hint = error.hint.as_deref().map(secrets::clean);
            handoff.error = Some((secrets::clean(&error.message), hint));
        }
    }
    handoff.write(folder)?;
    done.map(|(_, task)| task)
}

fn start(repo: &Repo, order: &Order) -> Result<Oid> {
    subject::branch(repo, &order.branch).or_else(|_| subject::branch(repo, &order.base))
}

/// Gets what [`work`] will need and could not get without a token. It runs no code.
pub fn fetch(repo: &Repo, access: &Access, event: &Event, order: Option<&str>) -> Result<()> {
    repo.set_origin_head(&event.repository.default_branch)?;
    let subject = match event.trigger()? {
        Trigger::Pull(pull) => subject::of_pull(repo, pull)?,
        Trigger::Group(group) => subject::of_group(repo, &group.head_ref, &group.head_sha)?,
        Trigger::Command(_) => {
            let order = Order::parse(order)?;
            subject::of_branch(repo, &order.branch, start(repo, &order)?, &order.base)?
        }
        _ => return Ok(()),
    };
    repo.fetch_large_files(
        access,
        &[subject.tip, subject.fork(repo)?, subject.target.tip],
    )
}

fn carry_out(
    workspace: &Workspace,
    call: &Call,
    order: &Order,
    options: Options,
) -> Result<Summary> {
    let (repo, user) = (&workspace.repo, call.user);
    if workspace.machine.guards_key && options.with.is_some() {
        return Err(Error::input(
            "--with runs the branch's code unconfined, where it could read the model's key",
        )
        .hint("leave out either --with or the key"));
    }
    // Whoever gives the command is the requester and the author, and so cannot approve the result.
    repo.set_config("user.name", &user.login)?;
    repo.set_config(
        "user.email",
        &format!("{}+{}@users.noreply.github.com", user.id, user.login),
    )?;
    let existing = || {
        subject::of_branch(
            repo,
            &order.branch,
            subject::branch(repo, &order.branch)?,
            &order.base,
        )
    };
    match call.command.clone()? {
        Command::Task(text) => {
            let id = TaskId::from_branch(&order.branch).map(|id| id.to_string());
            let request = Request {
                text,
                id,
                base: Some(order.base.clone()),
                options,
                ..Request::default()
            };
            Proposal::new(workspace, request)?.start()
        }
        Command::Revise(_) if existing()?.task.is_none() => {
            Err(Error::input("this branch has no task to revise")
                .hint("comment `/agent verify` first, which makes a record of it"))
        }
        Command::Revise(note) => {
            let notes = order.notes.iter().map(|note| format!("\n{}", note.text()));
            task::revise(
                workspace,
                existing()?,
                &(note + &notes.collect::<String>()),
                options,
            )
        }
        Command::Verify => task::verify(workspace, existing()?, options),
        _ => Err(Error::input("this command runs no code")),
    }
}
