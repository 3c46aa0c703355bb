//! The step that runs code: a pull request's checks, or a command's task. It has no token, and
//! talks to nobody.

use std::path::Path;

use super::command::Command;
use super::event::{Call, Event, Trigger};
use super::handoff::{Checked, Handoff};
use super::order::Order;
use super::subject;
use crate::audit::Subject;
use crate::error::{Context, Error, Result};
use crate::land;
use crate::ledger::Options;
use crate::record::TaskId;
use crate::report::Summary;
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
    let check =
        |subject: Result<Subject>| Ok::<_, Error>(Checked::of(&land::checked_facts(workspace, &subject?)?));
    let done = (|| match trigger {
        Trigger::Pull(pull) if !event.is_review() => {
            check(subject::of_pull(repo, pull)).map(|checked| (checked, None))
        }
        Trigger::Group(group) => {
            check(subject::of_group(repo, &group.head_ref, &group.head_sha)).map(|checked| (checked, None))
        }
        Trigger::Command(call) => {
            let order: Order = order.and_then(|order| serde_json::from_str(order).ok()).ok_or_else(|| {
                Error::input("GIT_AGENT_ORDER is not set")
                    .hint("give it the `order` that the acknowledge step puts out")
            })?;
            let start =
                subject::branch(repo, &order.branch).or_else(|_| subject::branch(repo, &order.base))?;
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
            let clean = |text: &String| workspace.machine.scrubber.clean(text);
            handoff.error = Some((clean(&error.message), error.hint.as_ref().map(clean)));
        }
    }
    handoff.write(folder)?;
    done.map(|(_, task)| task)
}

fn carry_out(workspace: &Workspace, call: &Call, order: &Order, options: Options) -> Result<Summary> {
    let (repo, user) = (&workspace.repo, call.user);
    // Whoever gives the command is the requester and the author, and so cannot approve the result.
    repo.set_config("user.name", &user.login)?;
    repo.set_config("user.email", &format!("{}+{}@users.noreply.github.com", user.id, user.login))?;
    let existing =
        || subject::of_branch(repo, &order.branch, subject::branch(repo, &order.branch)?, &order.base);
    match call.command.clone()? {
        Command::Task(text) => {
            let id = TaskId::from_branch(&order.branch).map(|id| id.to_string());
            let request = Request { text, id, base: Some(order.base.clone()), options, ..Request::default() };
            Proposal::new(workspace, request)?.start()
        }
        Command::Revise(_) if existing()?.task.is_none() => {
            Err(Error::input("this branch has no task to revise")
                .hint("comment `/agent verify` first, which makes a record of it"))
        }
        Command::Revise(note) => task::revise(workspace, existing()?, &note, options),
        Command::Verify => task::verify(workspace, existing()?, options),
        _ => Err(Error::input("this command runs no code")),
    }
}
