//! Carries out `/agent approve` and `/agent reject`.

use super::ActionsJob;
use super::event::CommandCall;
use super::respond::CommandOutcome;
use crate::error::{Error, Result};
use crate::github::api::Pull;
use crate::github::comments::thread::{ReviewedRange, ReviewerOpinion, Thread};
use crate::github::policy::judged::KnownChecks;
use crate::github::policy::{opinions, subject};
use crate::record::{self, Code, Decision};
use crate::{gate, git, text};

/// Approves the content of the commit whose id starts with `named`.
pub fn approve(
    job: &ActionsJob,
    call: &CommandCall,
    thread: &Thread,
    pull: &Pull,
    named: &str,
    waives: &[Code],
) -> Result<CommandOutcome> {
    let range = approved_range(job, pull, named)?;
    let mut opinion = new_opinion(call, Decision::Approve);
    opinion.seen = Some(range.clone());
    if is_barred_as_author(job, call, pull)? {
        // An author can reject their own change, so they need a way to take that back.
        if !has_rejected(thread, &call.user.login) {
            return Err(Error::input("you asked for or wrote this change")
                .hint("another reviewer must approve it"));
        }
        let text =
            "Your rejection is lifted. As an author's, your approval counts for nothing more.";
        return Ok(recording(call, opinion, text));
    }
    opinion.waives = waives.to_vec();
    let mut text = format!("Approved the content of {}", range.to);
    for code in waives {
        text += &format!(", waiving `{}`", record::word(code));
    }
    text += ". Any later edit to a file voids that for the file.";
    Ok(recording(call, opinion, &text))
}

/// Blocks the pull request until the same person approves it.
pub fn reject(
    job: &ActionsJob,
    call: &CommandCall,
    pull: &Pull,
    note: &str,
) -> Result<CommandOutcome> {
    // If the job dies after its reply, a success must not be left standing.
    job.set_pending(&pull.head.sha)?;
    let mut opinion = new_opinion(call, Decision::Reject);
    opinion.note = Some(text::shorten(note, 500));
    let text = "Rejected. The pull request is blocked until you approve it.";
    Ok(recording(call, opinion, text))
}

/// Starts the opinion of the person who gave the command.
fn new_opinion(call: &CommandCall, decision: Decision) -> ReviewerOpinion {
    ReviewerOpinion {
        reviewer: call.user.login.clone(),
        decision,
        at: call.comment.created_at,
        seen: None,
        waives: Vec::new(),
        note: None,
    }
}

/// Makes the outcome that keeps `opinion` in the reply, and then judges the pull request again.
fn recording(call: &CommandCall, opinion: ReviewerOpinion, text: &str) -> CommandOutcome {
    let mut outcome = CommandOutcome::reply(text);
    outcome.receipt.opinion = Some(opinion);
    outcome.to_judge = Some((call.number, KnownChecks::Unknown));
    outcome
}

/// Whether this person has ever given `/agent reject` here.
fn has_rejected(thread: &Thread, login: &str) -> bool {
    thread
        .receipts()
        .filter_map(|receipt| receipt.opinion)
        .any(|opinion| opinion.reviewer == login && opinion.decision == Decision::Reject)
}

/// Finds the diff that an approval of `named` is about, and fails if that is in doubt.
fn approved_range(job: &ActionsJob, pull: &Pull, named: &str) -> Result<ReviewedRange> {
    let repo = &job.workspace.repo;
    let head = job.fetch_pull(pull)?;
    let hint = format!("read it, then comment `/agent approve {head}`");
    // A push can land between a comment and its run, so the named commit must still be the head.
    if !pull.head.sha.starts_with(named) {
        let message = format!("the pull request is now at {head}, and not at {named}");
        return Err(Error::input(message).hint(hint));
    }
    // A short id is cheap to give to a second commit, and a force-push can hide the first one.
    let base = subject::branch(repo, &pull.base.branch)?;
    let commits = repo.commits(head, &[base])?;
    let matching = commits
        .iter()
        .filter(|commit| commit.id.to_string().starts_with(named))
        .count();
    let is_short = git::id(named).is_none();
    if is_short && (matching > 1 || job.api.last_rewrite(pull.number)?.is_some()) {
        let message = "a short id could stand for more than one commit of this pull request";
        return Err(Error::input(message).hint(hint));
    }
    opinions::reviewed_range(job, pull, head)
}

/// Whether the commenter is an author of the change, under a policy that lets no author approve.
fn is_barred_as_author(job: &ActionsJob, call: &CommandCall, pull: &Pull) -> Result<bool> {
    let repo = &job.workspace.repo;
    let head = subject::commit(repo, &pull.head.sha)?;
    let is_author = opinions::authors(job, pull, head)?
        .iter()
        .any(|author| gate::is_same_person(&call.user.login, author));
    if !is_author {
        return Ok(false);
    }
    let target = subject::target(repo, &pull.base.branch)?;
    Ok(!target.policy.review.allow_self)
}
