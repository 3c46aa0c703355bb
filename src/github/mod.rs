//! GitHub: `pr`, and the steps that handle an event of Actions.
//!
//! [`acknowledge`], [`fetch`] and [`report`] hold a token, and read a pull request only as git objects.
//! [`work`] runs its code and the model, and holds none. What it hands over is a claim: the tier,
//! the rules and the approvals are always worked out again by [`report`].

mod api;
mod comments;
mod install;
mod jobs;
mod policy;
mod pull;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

pub use api::Api;
pub use api::place::Place;
pub use install::Workflows;
pub use jobs::event::Event;
pub use jobs::work::{fetch, work};
pub use policy::rules::diagnose;
pub use pull::{Publication, open_pull};

use crate::error::Result;
use crate::git::Access;
use crate::workspace::Workspace;
use comments::thread::Receipt;
use jobs::event::Trigger;
use jobs::handoff::Handoff;
use jobs::order::Order;
use jobs::{push, respond};
use policy::judged::{Checks, Posted};
use policy::verdict;

/// What a step that holds the token works with.
pub struct Job<'a> {
    pub workspace: &'a Workspace,
    pub api: Api,
    pub access: Access,
    /// Whose comments are ours.
    pub login: String,
    /// Holds what [`work`] has handed over.
    pub handoff: PathBuf,
    /// The page of this run.
    pub run_url: Option<String>,
    /// The threads whose turn this run has.
    pub turns: RefCell<BTreeSet<u64>>,
}

/// Tells the workflow which jobs are to follow.
#[derive(Default, Serialize)]
pub struct Routing {
    /// Whether there is anything to report.
    pub report: bool,
    /// What [`work`] is to do, if anything.
    pub order: Option<Order>,
}

/// Reacts to a command at once, and says what the event calls for.
pub fn acknowledge(job: &Job, event: &Event) -> Result<Routing> {
    Ok(match event.trigger()? {
        Trigger::Command(call) => Routing {
            report: true,
            order: respond::acknowledge(job, event, &call)?,
        },
        other => Routing {
            report: !matches!(other, Trigger::Ignored),
            order: None,
        },
    })
}

#[derive(Default, Serialize)]
pub struct Reported {
    /// Whether a command got its reply from this run.
    pub replied: bool,
    pub statuses: Vec<Posted>,
}

/// What comes of a command.
#[derive(Default)]
struct Answer {
    text: String,
    receipt: Receipt,
    /// The pull request to judge once the reply stands.
    judge: Option<(u64, Checks)>,
    reported: Reported,
}

/// Carries out a command, and brings the comment and the status up to date.
pub fn report(job: &Job, event: &Event) -> Result<Reported> {
    let trigger = event.trigger()?;
    job.workspace
        .repo
        .set_origin_head(&event.repository.default_branch)?;
    let statuses = match trigger {
        Trigger::Command(call) => {
            return job.in_turn(call.number, || respond::respond(job, event, &call));
        }
        Trigger::Pull(pull) => {
            Vec::from_iter(verdict::refresh(job, pull.number, &Checks::Unknown)?)
        }
        Trigger::Group(group) => {
            vec![verdict::judge_group(
                job,
                &group.head_ref,
                &group.head_sha,
                &Checks::Unknown,
            )?]
        }
        Trigger::Run(run) => {
            let checks = match (run.event.as_str(), run.conclusion.as_deref()) {
                (_, Some("cancelled" | "skipped" | "action_required") | None) => Checks::Unknown,
                ("pull_request" | "merge_group", conclusion) => {
                    let handoff =
                        Handoff::read(&job.handoff).filter(|_| conclusion == Some("success"));
                    Checks::Ran {
                        head: run.head_sha.clone(),
                        checked: handoff.and_then(|handoff| handoff.checked),
                    }
                }
                _ => Checks::Unknown,
            };
            if run.event == "merge_group" {
                vec![verdict::judge_group(
                    job,
                    run.head_branch.as_deref().unwrap_or_default(),
                    &run.head_sha,
                    &checks,
                )?]
            } else {
                let each = run
                    .pulls(&job.api)?
                    .into_iter()
                    .map(|pull| verdict::refresh(job, pull.number, &checks));
                each.filter_map(Result::transpose).collect::<Result<_>>()?
            }
        }
        Trigger::Push(push) => push::judge_pulls(job, push, &event.repository.default_branch)?,
        Trigger::Ignored => Vec::new(),
    };
    Ok(Reported {
        replied: false,
        statuses,
    })
}
