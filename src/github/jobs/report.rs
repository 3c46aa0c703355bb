//! The last step of a run: it carries out a command, or brings comments and statuses up to date.

use serde::Serialize;

use super::event::{ActionsEvent, EventTrigger, WorkflowRun};
use super::handoff::Handoff;
use super::{ActionsJob, push, respond};
use crate::error::Result;
use crate::github::policy::judged::{KnownChecks, Posted};
use crate::github::policy::verdict;

/// What the report step has written to GitHub.
#[derive(Default, Serialize)]
pub struct Reported {
    /// Whether a command got its reply from this run.
    pub replied: bool,
    pub statuses: Vec<Posted>,
}

/// Does whatever the event calls for, and says what was posted.
pub fn report(job: &ActionsJob, event: &ActionsEvent) -> Result<Reported> {
    let trigger = event.trigger()?;
    let default_branch = &event.repository.default_branch;
    job.workspace.repo.set_origin_head(default_branch)?;
    let statuses = match trigger {
        EventTrigger::Command(call) => {
            return job.with_lock(call.number, || respond::respond(job, event, &call));
        }
        EventTrigger::Pull(pull) => {
            Vec::from_iter(verdict::refresh(job, pull.number, &KnownChecks::Unknown)?)
        }
        EventTrigger::Group(group) => {
            vec![verdict::judge_group(
                job,
                &group.head_ref,
                &group.head_sha,
                &KnownChecks::Unknown,
            )?]
        }
        EventTrigger::Run(run) => judge_after_checks(job, run)?,
        EventTrigger::Push(push) => push::judge_pulls(job, push, default_branch)?,
        EventTrigger::Ignored => Vec::new(),
    };
    Ok(Reported {
        replied: false,
        statuses,
    })
}

/// Judges the merge group or the pull requests that a run of the checks was for.
fn judge_after_checks(job: &ActionsJob, run: &WorkflowRun) -> Result<Vec<Posted>> {
    let checks = checks_of(job, run);
    if run.event == "merge_group" {
        let branch = run.head_branch.as_deref().unwrap_or_default();
        let posted = verdict::judge_group(job, branch, &run.head_sha, &checks)?;
        return Ok(vec![posted]);
    }
    let mut statuses = Vec::new();
    for pull in run.pulls(&job.api)? {
        statuses.extend(verdict::refresh(job, pull.number, &checks)?);
    }
    Ok(statuses)
}

/// Reads what a run of the checks' workflow has found.
fn checks_of(job: &ActionsJob, run: &WorkflowRun) -> KnownChecks {
    // That workflow also runs for a review, only to pass the event on.
    if !matches!(run.event.as_str(), "pull_request" | "merge_group") {
        return KnownChecks::Unknown;
    }
    let checked = match run.conclusion.as_deref() {
        // A run that has not come to its end says nothing about the code.
        None | Some("cancelled" | "skipped" | "action_required") => return KnownChecks::Unknown,
        Some("success") => Handoff::read(&job.handoff).and_then(|handoff| handoff.checked),
        Some(_) => None,
    };
    KnownChecks::Ran {
        head: run.head_sha.clone(),
        checked,
    }
}
