//! Gives each command its reaction and its one reply.

use super::api::{Pull, State};
use super::command::{Command, HELP};
use super::event::{Call, Event};
use super::handoff::Handoff;
use super::markdown::{code, escape};
use super::order::Order;
use super::pull::{self, Publication};
use super::thread::{Opinion, Receipt, Seen, Started, Thread};
use super::verdict::{self, Checks};
use super::{Job, Reported, comment, opinions, subject};
use crate::error::{Error, Kind, Result};
use crate::record::{self, Code, Decision, StopReason};
use crate::{audit, gate, text, workflow};

/// A command from someone who may give it.
struct Admitted<'a> {
    command: &'a Command,
    pull: Option<Pull>,
    order: Option<Order>,
}

/// A refusal is an error of input.
fn admit<'a>(job: &Job, event: &Event, call: &'a Call, thread: &Thread) -> Result<Admitted<'a>> {
    if !job.api.can_write(&call.user.login)? {
        return Err(Error::input("only people with write access can give commands"));
    }
    let command = call.command.as_ref().map_err(Error::clone)?;
    let pull = call.is_on_pull.then(|| job.api.pull(call.number)).transpose()?;
    if pull.as_ref().is_some_and(|pull| pull.state != "open") && *command != Command::Help {
        return Err(Error::input("this pull request is closed"));
    }
    Ok(Admitted { order: Order::of(event, call, command, pull.as_ref(), thread)?, command, pull })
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
    let is_refused = admitted.as_ref().is_err_and(|error| error.kind == Kind::Input);
    if let Err(error) = job.api.react(call.comment.id, if is_refused { "confused" } else { "eyes" }) {
        job.workspace.events().notice(error.message);
    }
}

#[derive(Default)]
struct Answer {
    text: String,
    receipt: Receipt,
    /// The pull request to judge once the reply stands.
    judge: Option<(u64, Checks)>,
    reported: Reported,
}

pub fn respond(job: &Job, event: &Event, call: &Call) -> Result<Reported> {
    let mut thread = Thread::load(job, call.number)?;
    if thread.has_answered(call.comment) {
        // The first delivery may have ended between the reply and the status.
        let has_opinion =
            thread.receipts().any(|receipt| receipt.to == call.comment.id && receipt.opinion.is_some());
        let posted = has_opinion.then(|| verdict::refresh(job, call.number, &Checks::Unknown)).transpose()?;
        return Ok(Reported { replied: false, statuses: Vec::from_iter(posted.flatten()) });
    }
    let admitted = admit(job, event, call, &thread);
    react(job, call, &admitted);
    // Where GitHub or git fails there is no reply, so that running the job again carries the command out.
    let answer = match admitted.and_then(|admitted| answer(job, call, &thread, admitted)) {
        Err(error) if error.kind == Kind::Input => {
            Answer { text: format!("Not done: {}", comment::error(&error)), ..Answer::default() }
        }
        answer => answer?,
    };
    let quote = escape(&text::shorten(&format!("{}: {}", call.user.login, call.comment.body), 100));
    thread.reply(
        &Receipt { to: call.comment.id, ..answer.receipt },
        &format!("> {quote}\n\n{}\n", answer.text),
    )?;
    let mut reported = Reported { replied: true, ..answer.reported };
    if let Some((number, checks)) = answer.judge {
        reported.statuses.extend(verdict::refresh(job, number, &checks)?);
    }
    Ok(reported)
}

fn answer(
    job: &Job,
    call: &Call,
    thread: &Thread,
    Admitted { command, pull, order }: Admitted,
) -> Result<Answer> {
    if let Some(order) = order {
        return deliver(job, call, command, &order);
    }
    let pull = || pull.as_ref().ok_or_else(|| Error::input("that command is for a pull request"));
    let opinion = |decision, seen, waives, note| {
        let opinion = Opinion {
            reviewer: call.user.login.clone(),
            decision,
            at: call.comment.created_at,
            seen,
            waives,
            note,
        };
        let receipt = Receipt { opinion: Some(opinion), ..Receipt::default() };
        Answer { receipt, judge: Some((call.number, Checks::Unknown)), ..Answer::default() }
    };
    Ok(match command {
        Command::Approve { commit, waives } => {
            let seen = approved(job, pull()?, commit)?;
            if is_barred(job, call, pull()?)? {
                let mut own = thread.receipts().filter_map(|receipt| receipt.opinion);
                if !own.any(|old| old.reviewer == call.user.login && old.decision == Decision::Reject) {
                    return Err(Error::input("you asked for or wrote this change")
                        .hint("another reviewer must approve it"));
                }
                let text =
                    "Your rejection is lifted. As an author's, your approval counts for nothing more.".into();
                return Ok(Answer { text, ..opinion(Decision::Approve, Some(seen), Vec::new(), None) });
            }
            let waived: String =
                waives.iter().map(|code: &Code| format!(", waiving `{}`", record::word(code))).collect();
            let text = format!(
                "Approved the content of {}{waived}. Any later edit to a file voids that for the file.",
                seen.to
            );
            Answer { text, ..opinion(Decision::Approve, Some(seen), waives.clone(), None) }
        }
        Command::Reject(note) => {
            job.api.set_status(&pull()?.head.sha, State::Pending, "Judging", job.run_url.as_deref())?;
            let text = "Rejected. The pull request is blocked until you approve it.".into();
            Answer { text, ..opinion(Decision::Reject, None, Vec::new(), Some(text::shorten(note, 500))) }
        }
        Command::Status => {
            let statuses = Vec::from_iter(verdict::refresh(job, pull()?.number, &Checks::Unknown)?);
            let text =
                statuses.first().map_or("It has just changed, and is being judged again.".into(), |posted| {
                    format!("{}: {}", posted.commit, escape(&posted.description))
                });
            Answer { text, reported: Reported { replied: false, statuses }, ..Answer::default() }
        }
        _ => Answer { text: HELP.into(), ..Answer::default() },
    })
}

/// A push can land between a comment and its run, so the named commit must still be the head.
fn approved(job: &Job, pull: &Pull, named: &str) -> Result<Seen> {
    let (repo, head) = (&job.workspace.repo, job.fetch_pull(pull)?);
    let again = format!("read it, then comment `/agent approve {head}`");
    if !pull.head.sha.starts_with(named) {
        return Err(
            Error::input(format!("the pull request is now at {head}, and not at {named}")).hint(again)
        );
    }
    // A short id is cheap to give to a second commit.
    let commits = repo.commits(head, &[subject::branch(repo, &pull.base.branch)?])?;
    let is_shared = commits.iter().filter(|commit| commit.id.to_string().starts_with(named)).count() > 1;
    if named.len() < 40 && (is_shared || job.api.last_rewrite(pull.number)?.is_some()) {
        return Err(
            Error::input("a short id could stand for more than one commit of this pull request").hint(again)
        );
    }
    opinions::seen(job, pull, head)
}

fn is_barred(job: &Job, call: &Call, pull: &Pull) -> Result<bool> {
    let repo = &job.workspace.repo;
    let authors = opinions::authors(job, pull, subject::commit(repo, &pull.head.sha)?)?;
    let is_author = authors.iter().any(|author| gate::is_same_person(&call.user.login, author));
    Ok(is_author && !subject::target(repo, &pull.base.branch)?.policy.review.allow_self)
}

/// Pushes what the work step has made, and sees that it has a pull request.
fn deliver(job: &Job, call: &Call, command: &Command, order: &Order) -> Result<Answer> {
    let (repo, Order { branch, base }) = (&job.workspace.repo, order);
    let handoff = Handoff::read(&job.handoff).ok_or_else(|| {
        Error::input("the job that does the work left no result")
            .hint("read its log, then give the command again")
    })?;
    if let Some((message, hint)) = handoff.error {
        return Err(Error { hint, ..Error::input(message) });
    }
    job.fetch_branches()?;
    if audit::is_protected(repo, branch)? {
        return Err(Error::input(format!("`{branch}` is protected, and git-agent pushes to no such branch")));
    }
    let unusable = |what: &str| Error::input(what).hint("give the command again");
    let tip = repo
        .unbundle(&Handoff::bundle(&job.handoff), branch)
        .map_err(|_| unusable("the work's commits cannot be read"))?;
    let old = repo.remote_tip(branch);
    if old.is_some_and(|old| !repo.reaches(tip, old)) {
        return Err(unusable(&format!("`{branch}` was pushed to meanwhile, so nothing was added to it")));
    }
    if let Some(old) = old.filter(|_| *command == Command::Verify)
        && !audit::code_changes(repo, old, tip)?.is_empty()
    {
        return Err(unusable("verifying changed the code, so nothing was pushed"));
    }
    let task = workflow::summary(job.workspace, &subject::of_branch(repo, branch, tip, base)?)?;
    // A rule of the repository would refuse it again, so that gets a reply.
    repo.push(&job.access, tip, branch).map_err(|error| {
        match error.message.contains("[remote rejected]") {
            true => Error::input(error.message)
                .hint("run this task on your own machine, and open it with `git agent pr`"),
            false => error,
        }
    })?;

    let mut text = format!(
        "Task {} on {} ended as {}.",
        code(task.listed.id.as_str()),
        code(branch),
        code(&task.listed.status())
    );
    let question = task.intent.open_question();
    let mut answer = Answer::default();
    answer.receipt.task = Some(Started {
        branch: branch.clone(),
        base: base.clone(),
        has_pull: question.is_none() && !task.diffstat.is_empty(),
    });
    if let Some(question) = question {
        let choices =
            question.choices.iter().zip(1..).take(9).map(|(choice, n)| format!("{n}. {}\n", escape(choice)));
        text += &format!("\n\n**{}**\n\n{}", escape(&question.text), choices.collect::<String>());
        text += "\nAnswer here with `/agent revise` and a number, or your own words.";
    } else if task.diffstat.is_empty() {
        let remarks = task.evidence.iter().flat_map(|evidence| &evidence.uncovered).take(3);
        text += &format!(
            "\n\n{}\n`/agent revise NOTE` continues it.",
            remarks.map(|line| format!("- {}\n", escape(line))).collect::<String>()
        );
    } else {
        let publication = Publication {
            head: job.api.repository.clone(),
            base: base.clone(),
            draft: false,
            asked_in: Some(call.number),
        };
        let number = match pull::publish(&job.api, &task, &publication) {
            Ok((pull, _)) => pull.number,
            Err(error) => {
                return Ok(Answer {
                    text: format!("{text} It has no pull request: {}", comment::error(&error)),
                    ..answer
                });
            }
        };
        text.extend((number != call.number).then(|| format!(" Its pull request is #{number}.")));
        text.extend(
            task.listed
                .stop_reason
                .filter(|&reason| reason != StopReason::Verified)
                .map(|_| " `/agent revise NOTE` on the pull request continues it."),
        );
        await_head(job, number, &tip.to_string())?;
        answer.judge = Some((number, Checks::Ran { head: tip.to_string(), checked: handoff.checked }));
    }
    Ok(Answer { text, ..answer })
}

/// GitHub's API learns of a push a moment after git does.
fn await_head(job: &Job, number: u64, head: &str) -> Result<()> {
    for _ in 0..10 {
        if job.api.pull(number)?.head.sha == head {
            break;
        }
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    Ok(())
}
