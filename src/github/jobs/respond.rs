//! Gives each command its reaction and its one reply.

use serde::Serialize;

use super::deliver::deliver;
use super::event::{ActionsEvent, CommandCall, EventTrigger};
use super::handoff::Handoff;
use super::order::Order;
use super::report::Reported;
use super::{ActionsJob, review};
use crate::error::{Error, Kind, Result};
use crate::github::api::Pull;
use crate::github::comments::command::{HELP, SlashCommand};
use crate::github::comments::markdown::escape;
use crate::github::comments::thread::{Receipt, Thread};
use crate::github::comments::{comment, line_notes};
use crate::github::policy::judged::{KnownChecks, Posted};
use crate::github::policy::verdict;
use crate::text;

/// Tells the workflow which jobs are to follow.
#[derive(Default, Serialize)]
pub struct Routing {
    /// Whether there is anything to report.
    pub report: bool,
    /// What the work step is to do, if anything.
    pub order: Option<Order>,
}

/// A command from someone who may give it.
struct AdmittedCommand<'a> {
    command: &'a SlashCommand,
    /// The pull request on which it was given, or `None` on an issue.
    pull: Option<Pull>,
    /// Where its work goes, if it runs code.
    order: Option<Order>,
}

/// What comes of a command.
#[derive(Default)]
pub(super) struct CommandOutcome {
    /// The reply, in Markdown.
    pub text: String,
    pub receipt: Receipt,
    /// The number of the pull request to judge once the reply stands, and what is known of its
    /// checks.
    pub to_judge: Option<(u64, KnownChecks)>,
    /// The statuses that the command has already posted.
    pub statuses: Vec<Posted>,
}

impl CommandOutcome {
    /// Makes the outcome of a command that has no effect besides its reply.
    pub fn reply(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }
}

/// The first step of a run: it reacts to a command at once, and says what the event calls for.
pub fn acknowledge(job: &ActionsJob, event: &ActionsEvent) -> Result<Routing> {
    let order = match event.trigger()? {
        EventTrigger::Ignored => return Ok(Routing::default()),
        EventTrigger::Command(call) => acknowledge_command(job, event, &call)?,
        _ => None,
    };
    Ok(Routing {
        report: true,
        order,
    })
}

/// Reacts to a command, and returns the order for the work step if there is work to do.
fn acknowledge_command(
    job: &ActionsJob,
    event: &ActionsEvent,
    call: &CommandCall,
) -> Result<Option<Order>> {
    let thread = Thread::load(job, call.number)?;
    if thread.receipt_for(call.comment).is_some() {
        return Ok(None);
    }
    let admitted = admit(job, event, call, &thread);
    react(job, call, &admitted);
    match admitted {
        Ok(admitted) => Ok(admitted.order),
        // The report step explains a refusal, in its reply.
        Err(error) if error.kind == Kind::Input => Ok(None),
        Err(error) => Err(error),
    }
}

/// Checks that this person may give this command here. A refusal is an error of input.
fn admit<'a>(
    job: &ActionsJob,
    event: &ActionsEvent,
    call: &'a CommandCall,
    thread: &Thread,
) -> Result<AdmittedCommand<'a>> {
    if !job.api.can_write(&call.user.login)? {
        return Err(Error::input(
            "only people with write access can give commands",
        ));
    }
    let command = call.command.as_ref().map_err(Error::clone)?;
    let pull = if call.is_on_pull {
        Some(job.api.pull(call.number)?)
    } else {
        None
    };
    if let Some(pull) = &pull
        && !pull.is_open()
        && *command != SlashCommand::Help
    {
        return Err(Error::input("this pull request is closed"));
    }
    let mut order = Order::of(event, call, command, pull.as_ref(), thread)?;
    if let SlashCommand::Revise(note) = command
        && let Some(order) = &mut order
    {
        // Comments on lines are about the pull request's own branch, and not about a task that was
        // started from it.
        if let Some(pull) = &pull
            && pull.head.branch == order.branch
        {
            order.notes = line_notes::unsent(job, call, thread)?;
        }
        if note.is_empty() && order.notes.is_empty() {
            return Err(Error::input("the note is missing")
                .hint("write it after `/agent revise`, or first comment on the lines"));
        }
    }
    Ok(AdmittedCommand {
        command,
        pull,
        order,
    })
}

/// Shows with an emoji whether the command was taken. GitHub keeps one reaction of a kind, so this
/// can be repeated.
fn react(job: &ActionsJob, call: &CommandCall, admitted: &Result<AdmittedCommand>) {
    let reaction = match admitted {
        Err(error) if error.kind == Kind::Input => "confused",
        _ => "eyes",
    };
    // A command does not fail for want of an emoji.
    if let Err(error) = job.api.react(call.comment.id, reaction) {
        job.notice(error.message);
    }
}

/// Carries out a command and replies to it, unless it has a reply already.
pub(super) fn respond(
    job: &ActionsJob,
    event: &ActionsEvent,
    call: &CommandCall,
) -> Result<Reported> {
    let mut thread = Thread::load(job, call.number)?;
    if let Some(receipt) = thread.receipt_for(call.comment) {
        // The first delivery may have ended between the reply and the status.
        let statuses = Vec::from_iter(judge_again(job, call, receipt)?);
        return Ok(Reported {
            replied: false,
            statuses,
        });
    }
    let admitted = admit(job, event, call, &thread);
    react(job, call, &admitted);
    let mut outcome = match admitted.and_then(|admitted| carry_out(job, call, &thread, admitted)) {
        Ok(outcome) => outcome,
        Err(error) if error.kind == Kind::Input => {
            CommandOutcome::reply(format!("Not done: {}", comment::error(&error)))
        }
        // Where GitHub or git fails there is no reply, so that running the job again carries the
        // command out.
        Err(error) => return Err(error),
    };
    let said = format!("{}: {}", call.user.login, call.comment.body);
    let quote = escape(&text::shorten(&said, 100));
    outcome.receipt.to = call.comment.id;
    thread.reply(
        &outcome.receipt,
        &format!("> {quote}\n\n{}\n", outcome.text),
    )?;

    // The verdict reads approvals and rejections from the replies, so it comes second.
    let mut statuses = outcome.statuses;
    if let Some((number, checks)) = outcome.to_judge {
        statuses.extend(verdict::refresh(job, number, &checks)?);
    }
    Ok(Reported {
        replied: true,
        statuses,
    })
}

/// Judges the pull request that an answered command has affected, if there is one.
fn judge_again(job: &ActionsJob, call: &CommandCall, receipt: Receipt) -> Result<Option<Posted>> {
    let number = if let Some(task) = receipt.task {
        let head = format!("{}:{}", job.api.owner(), task.branch);
        let Some(pull) = job.api.open_pull_of(&head)? else {
            return Ok(None);
        };
        pull.number
    } else if receipt.opinion.is_some() {
        call.number
    } else {
        return Ok(None);
    };
    let checked = Handoff::read(&job.handoff).and_then(|handoff| handoff.checked);
    let checks = checked.map_or(KnownChecks::Unknown, KnownChecks::Earlier);
    verdict::refresh(job, number, &checks)
}

/// Does what a command asks.
fn carry_out(
    job: &ActionsJob,
    call: &CommandCall,
    thread: &Thread,
    admitted: AdmittedCommand,
) -> Result<CommandOutcome> {
    if let Some(order) = &admitted.order {
        return deliver(job, call, admitted.command, order);
    }
    let pull = admitted
        .pull
        .ok_or_else(|| Error::input("that command is for a pull request"));
    match admitted.command {
        SlashCommand::Approve { commit, waives } => {
            review::approve(job, call, thread, &pull?, commit, waives)
        }
        SlashCommand::Reject(note) => review::reject(job, call, &pull?, note),
        SlashCommand::Status => status(job, &pull?),
        _ => Ok(CommandOutcome::reply(HELP)),
    }
}

/// Carries out `/agent status`.
fn status(job: &ActionsJob, pull: &Pull) -> Result<CommandOutcome> {
    let Some(posted) = verdict::refresh(job, pull.number, &KnownChecks::Unknown)? else {
        return Ok(CommandOutcome::reply(
            "It has just changed, and is being judged again.",
        ));
    };
    Ok(CommandOutcome {
        text: format!("{}: {}", posted.commit, escape(&posted.description)),
        statuses: vec![posted],
        ..CommandOutcome::default()
    })
}
