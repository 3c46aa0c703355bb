//! Gives each command its reaction and its one reply.

use super::deliver::deliver;
use super::event::{Call, Event};
use super::handoff::Handoff;
use super::order::Order;
use crate::error::{Error, Kind, Result};
use crate::github::api::{Pull, State};
use crate::github::comments::command::{Command, HELP};
use crate::github::comments::markdown::escape;
use crate::github::comments::thread::{Opinion, Receipt, Seen, Thread};
use crate::github::comments::{comment, line_notes};
use crate::github::policy::judged::{Checks, Posted};
use crate::github::policy::{opinions, subject, verdict};
use crate::github::{Answer, Job, Reported};
use crate::record::{self, Code, Decision};
use crate::{gate, text};

/// A command from someone who may give it.
struct Admitted<'a> {
    command: &'a Command,
    pull: Option<Pull>,
    order: Option<Order>,
}

/// A refusal is an error of input.
fn admit<'a>(job: &Job, event: &Event, call: &'a Call, thread: &Thread) -> Result<Admitted<'a>> {
    if !job.api.can_write(&call.user.login)? {
        return Err(Error::input(
            "only people with write access can give commands",
        ));
    }
    let command = call.command.as_ref().map_err(Error::clone)?;
    let pull = call
        .is_on_pull
        .then(|| job.api.pull(call.number))
        .transpose()?;
    if pull.as_ref().is_some_and(|pull| pull.state != "open") && *command != Command::Help {
        return Err(Error::input("this pull request is closed"));
    }
    let mut order = Order::of(event, call, command, pull.as_ref(), thread)?;
    if let (Command::Revise(note), Some(order)) = (command, &mut order) {
        if pull
            .as_ref()
            .is_some_and(|pull| pull.head.branch == order.branch)
        {
            order.notes = line_notes::unsent(job, call, thread)?;
        }
        if note.is_empty() && order.notes.is_empty() {
            return Err(Error::input("the note is missing")
                .hint("write it after `/agent revise`, or first comment on the lines"));
        }
    }
    Ok(Admitted {
        order,
        command,
        pull,
    })
}

pub fn acknowledge(job: &Job, event: &Event, call: &Call) -> Result<Option<Order>> {
    let thread = Thread::load(job, call.number)?;
    if thread.has_answered(call.comment) {
        return Ok(None);
    }
    let admitted = admit(job, event, call, &thread);
    react(job, call, &admitted);
    match admitted {
        Err(error) if error.kind == Kind::Input => Ok(None),
        admitted => admitted.map(|admitted| admitted.order),
    }
}

/// GitHub keeps one reaction of a kind, and a command does not fail for want of it.
fn react(job: &Job, call: &Call, admitted: &Result<Admitted>) {
    let is_refused = admitted
        .as_ref()
        .is_err_and(|error| error.kind == Kind::Input);
    if let Err(error) = job.api.react(
        call.comment.id,
        if is_refused { "confused" } else { "eyes" },
    ) {
        job.workspace.events().notice(error.message);
    }
}

pub fn respond(job: &Job, event: &Event, call: &Call) -> Result<Reported> {
    let mut thread = Thread::load(job, call.number)?;
    if let Some(receipt) = thread
        .receipts()
        .find(|receipt| receipt.to == call.comment.id)
    {
        return Ok(Reported {
            replied: false,
            statuses: Vec::from_iter(judge_again(job, call, receipt)?),
        });
    }
    let admitted = admit(job, event, call, &thread);
    react(job, call, &admitted);
    // Where GitHub or git fails there is no reply, so that running the job again carries the command out.
    let answer = match admitted.and_then(|admitted| answer(job, call, &thread, admitted)) {
        Err(error) if error.kind == Kind::Input => Answer {
            text: format!("Not done: {}", comment::error(&error)),
            ..Answer::default()
        },
        answer => answer?,
    };
    let quote = escape(&text::shorten(
        &format!("{}: {}", call.user.login, call.comment.body),
        100,
    ));
    thread.reply(
        &Receipt {
            to: call.comment.id,
            ..answer.receipt
        },
        &format!("> {quote}\n\n{}\n", answer.text),
    )?;
    let mut reported = Reported {
        replied: true,
        ..answer.reported
    };
    if let Some((number, checks)) = answer.judge {
        reported
            .statuses
            .extend(verdict::refresh(job, number, &checks)?);
    }
    Ok(reported)
}

/// The first delivery may have ended between the reply and the status.
fn judge_again(job: &Job, call: &Call, receipt: Receipt) -> Result<Option<Posted>> {
    let owner = job.api.repository.split('/').next().unwrap_or_default();
    let number = match receipt.task {
        Some(task) => job
            .api
            .open_pull_of(&format!("{owner}:{}", task.branch))?
            .map(|pull| pull.number),
        None => receipt.opinion.map(|_| call.number),
    };
    let checked = Handoff::read(&job.handoff).and_then(|handoff| handoff.checked);
    number.map_or(Ok(None), |number| {
        verdict::refresh(
            job,
            number,
            &checked.map_or(Checks::Unknown, Checks::Earlier),
        )
    })
}

fn answer(
    job: &Job,
    call: &Call,
    thread: &Thread,
    Admitted {
        command,
        pull,
        order,
    }: Admitted,
) -> Result<Answer> {
    if let Some(order) = order {
        return deliver(job, call, command, &order);
    }
    let pull = || {
        pull.as_ref()
            .ok_or_else(|| Error::input("that command is for a pull request"))
    };
    let opinion = |decision, seen, waives, note| {
        let opinion = Opinion {
            reviewer: call.user.login.clone(),
            decision,
            at: call.comment.created_at,
            seen,
            waives,
            note,
        };
        let receipt = Receipt {
            opinion: Some(opinion),
            ..Receipt::default()
        };
        Answer {
            receipt,
            judge: Some((call.number, Checks::Unknown)),
            ..Answer::default()
        }
    };
    Ok(match command {
        Command::Approve { commit, waives } => {
            let seen = approved(job, pull()?, commit)?;
            if is_barred(job, call, pull()?)? {
                let mut own = thread.receipts().filter_map(|receipt| receipt.opinion);
                if !own
                    .any(|old| old.reviewer == call.user.login && old.decision == Decision::Reject)
                {
                    return Err(Error::input("you asked for or wrote this change")
                        .hint("another reviewer must approve it"));
                }
                let text =
                    "Your rejection is lifted. As an author's, your approval counts for nothing more.".into();
                return Ok(Answer {
                    text,
                    ..opinion(Decision::Approve, Some(seen), Vec::new(), None)
                });
            }
            let waived: String = waives
                .iter()
                .map(|code: &Code| format!(", waiving `{}`", record::word(code)))
                .collect();
            let text = format!(
                "Approved the content of {}{waived}. Any later edit to a file voids that for the file.",
                seen.to
            );
            Answer {
                text,
                ..opinion(Decision::Approve, Some(seen), waives.clone(), None)
            }
        }
        Command::Reject(note) => {
            job.api.set_status(
                &pull()?.head.sha,
                State::Pending,
                "Judging",
                job.run_url.as_deref(),
            )?;
            let text = "Rejected. The pull request is blocked until you approve it.".into();
            Answer {
                text,
                ..opinion(
                    Decision::Reject,
                    None,
                    Vec::new(),
                    Some(text::shorten(note, 500)),
                )
            }
        }
        Command::Status => {
            let statuses = Vec::from_iter(verdict::refresh(job, pull()?.number, &Checks::Unknown)?);
            let text = statuses.first().map_or(
                "It has just changed, and is being judged again.".into(),
                |posted| format!("{}: {}", posted.commit, escape(&posted.description)),
            );
            Answer {
                text,
                reported: Reported {
                    replied: false,
                    statuses,
                },
                ..Answer::default()
            }
        }
        _ => Answer {
            text: HELP.into(),
            ..Answer::default()
        },
    })
}

/// A push can land between a comment and its run, so the named commit must still be the head.
fn approved(job: &Job, pull: &Pull, named: &str) -> Result<Seen> {
    let (repo, head) = (&job.workspace.repo, job.fetch_pull(pull)?);
    let again = format!("read it, then comment `/agent approve {head}`");
    if !pull.head.sha.starts_with(named) {
        return Err(Error::input(format!(
            "the pull request is now at {head}, and not at {named}"
        ))
        .hint(again));
    }
    // A short id is cheap to give to a second commit.
    let commits = repo.commits(head, &[subject::branch(repo, &pull.base.branch)?])?;
    let is_shared = commits
        .iter()
        .filter(|commit| commit.id.to_string().starts_with(named))
        .count()
        > 1;
    if crate::git::id(named).is_none()
        && (is_shared || job.api.last_rewrite(pull.number)?.is_some())
    {
        return Err(Error::input(
            "a short id could stand for more than one commit of this pull request",
        )
        .hint(again));
    }
    opinions::seen(job, pull, head)
}

fn is_barred(job: &Job, call: &Call, pull: &Pull) -> Result<bool> {
    let repo = &job.workspace.repo;
    let authors = opinions::authors(job, pull, subject::commit(repo, &pull.head.sha)?)?;
    let is_author = authors
        .iter()
        .any(|author| gate::is_same_person(&call.user.login, author));
    Ok(is_author
        && !subject::target(repo, &pull.base.branch)?
            .policy
            .review
            .allow_self)
}
