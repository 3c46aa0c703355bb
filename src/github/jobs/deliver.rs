//! Takes a command's work from the job that did it to a branch and a pull request.

use std::time::Duration;

use super::event::CommandCall;
use super::handoff::Handoff;
use super::order::Order;
use super::respond::CommandOutcome;
use super::{ActionsJob, attempts};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::github::comments::command::SlashCommand;
use crate::github::comments::comment;
use crate::github::comments::markdown::{code, escape};
use crate::github::comments::thread::StartedTask;
use crate::github::policy::judged::KnownChecks;
use crate::github::policy::subject;
use crate::github::pull::{self, Publication};
use crate::record::StopReason;
use crate::report::Summary;
use crate::{audit, history, text};

const TRY_AGAIN: &str = "give the command again";

/// Pushes what the work step has made, and sees that it has a pull request.
pub fn deliver(
    job: &ActionsJob,
    call: &CommandCall,
    command: &SlashCommand,
    order: &Order,
) -> Result<CommandOutcome> {
    let handoff = read_handoff(job)?;
    let tip = accept_commits(job, command, &order.branch)?;
    let subject = subject::of_branch(&job.workspace.repo, &order.branch, tip, &order.base)?;
    let task = history::summary(job.workspace, &subject)?;
    push(job, tip, &order.branch)?;
    attempts::publish(job, &task, &order.branch);

    let mut outcome = CommandOutcome::reply(ending(&task, order));
    let next_step = step_before_pull(&task);
    outcome.receipt.notes = order.notes.iter().map(|note| note.id).collect();
    outcome.receipt.task = Some(StartedTask {
        branch: order.branch.clone(),
        base: order.base.clone(),
        has_pull: next_step.is_none(),
    });
    if let Some(next_step) = next_step {
        outcome.text += &next_step;
        return Ok(outcome);
    }

    let publication = Publication {
        head: job.api.repository.clone(),
        base: order.base.clone(),
        draft: false,
        asked_in: Some(call.number),
    };
    let number = match pull::publish(&job.api, &task, &publication) {
        Ok(opened) => opened.number,
        // The branch is pushed, so the reply must still tell of it.
        Err(error) => {
            outcome.text += &format!(" It has no pull request: {}", comment::error(&error));
            return Ok(outcome);
        }
    };
    if number != call.number {
        outcome.text += &format!(" Its pull request is #{number}.");
    }
    if task
        .listed
        .stop_reason
        .is_some_and(|reason| reason != StopReason::Verified)
    {
        outcome.text += " `/agent revise NOTE` on the pull request continues it.";
    }
    let head = tip.to_string();
    await_head(job, number, &head)?;
    let checked = handoff.checked;
    outcome.to_judge = Some((number, KnownChecks::Ran { head, checked }));
    Ok(outcome)
}

/// Reads the work step's result, and fails with that step's own error if it had one.
fn read_handoff(job: &ActionsJob) -> Result<Handoff> {
    let handoff = Handoff::read(&job.handoff).ok_or_else(|| {
        Error::input("the job that does the work left no result")
            .hint("read its log, then give the command again")
    })?;
    if let Some((message, hint)) = handoff.error {
        let mut error = Error::input(message);
        error.hint = hint;
        return Err(error);
    }
    Ok(handoff)
}

/// Unpacks the work's commits, and returns their tip if they may be pushed to `branch`. They come
/// from a job that ran untrusted code, so nothing about them is taken for granted.
fn accept_commits(job: &ActionsJob, command: &SlashCommand, branch: &str) -> Result<Oid> {
    let repo = &job.workspace.repo;
    job.fetch_branches()?;
    if audit::is_protected(repo, branch)? {
        return Err(Error::input(format!(
            "`{branch}` is protected, and git-agent pushes to no such branch"
        )));
    }
    let tip = repo
        .unbundle(&Handoff::bundle(&job.handoff), branch)
        .map_err(|_| Error::input("the work's commits cannot be read").hint(TRY_AGAIN))?;
    let Some(old_tip) = repo.remote_tip(branch) else {
        return Ok(tip);
    };
    if !repo.reaches(tip, old_tip) {
        let message = format!("`{branch}` was pushed to meanwhile, so nothing was added to it");
        return Err(Error::input(message).hint(TRY_AGAIN));
    }
    if *command == SlashCommand::Verify && !audit::code_changes(repo, old_tip, tip)?.is_empty() {
        let message = "verifying changed the code, so nothing was pushed";
        return Err(Error::input(message).hint(TRY_AGAIN));
    }
    Ok(tip)
}

/// Pushes `tip` to `branch`.
fn push(job: &ActionsJob, tip: Oid, branch: &str) -> Result<()> {
    match job.workspace.repo.push(&job.access, tip, branch) {
        // A rule of the repository would refuse it again. As an error of input, that gets a reply.
        Err(error) if error.message.contains("[remote rejected]") => {
            Err(Error::input(error.message)
                .hint("run this task on your own machine, and open it with `git agent pr`"))
        }
        pushed => pushed,
    }
}

/// Words how the task has ended.
fn ending(task: &Summary, order: &Order) -> String {
    let mut text = format!(
        "Task {} on {} ended as {}.",
        code(task.listed.id.as_str()),
        code(&order.branch),
        code(&task.listed.status())
    );
    if !order.notes.is_empty() {
        let comments = text::count(order.notes.len(), "comment");
        text += &format!(" The writer was given {comments} on lines.");
    }
    text
}

/// Words what a person must do before the task can have a pull request: answer its question, or
/// revise a task that changed nothing.
fn step_before_pull(task: &Summary) -> Option<String> {
    if let Some(question) = task.intent.open_question() {
        let mut text = format!("\n\n**{}**\n\n", escape(&question.text));
        for (number, choice) in (1..=9).zip(&question.choices) {
            text += &format!("{number}. {}\n", escape(choice));
        }
        text += "\nAnswer here with `/agent revise` and a number, or your own words.";
        return Some(text);
    }
    if task.diffstat.is_empty() {
        let mut text = String::from("\n\n");
        if let Some(evidence) = &task.evidence {
            for remark in evidence.uncovered.iter().take(3) {
                text += &format!("- {}\n", escape(remark));
            }
        }
        text += "\n`/agent revise NOTE` continues it.";
        return Some(text);
    }
    None
}

/// Waits a little for the pull request to be at `head`. GitHub's API learns of a push a moment
/// after git does.
fn await_head(job: &ActionsJob, number: u64, head: &str) -> Result<()> {
    for _ in 0..10 {
        if job.api.pull(number)?.head.sha == head {
            break;
        }
        std::thread::sleep(Duration::from_secs(1));
    }
    Ok(())
}
