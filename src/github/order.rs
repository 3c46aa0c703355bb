//! Which branch a command's work goes to. The job that holds the token decides that, and pushes
//! nothing else.

use serde::{Deserialize, Serialize};

use super::api::Pull;
use super::command::Command;
use super::event::{Call, Event};
use super::thread::Thread;
use crate::error::{Error, Result};
use crate::record::TaskId;

#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub branch: String,
    /// What its pull request goes into, and what a new task starts from.
    pub base: String,
}

impl Order {
    /// `None` for a command that runs no code.
    pub fn of(
        event: &Event,
        call: &Call,
        command: &Command,
        pull: Option<&Pull>,
        thread: &Thread,
    ) -> Result<Option<Self>> {
        if !matches!(command, Command::Task(_) | Command::Revise(_) | Command::Verify) {
            return Ok(None);
        }
        if pull.is_some_and(Pull::is_from_fork) {
            return Err(Error::input(
                "this pull request comes from a fork, whose code is run only by its own checks",
            )
            .hint("its author can run `git agent verify` and push"));
        }
        let started = thread.receipts().filter_map(|receipt| receipt.task).last();
        let order = match (command, pull, started) {
            // The comment's id makes a second delivery name the same branch.
            (Command::Task(request), ..) => Self {
                branch: TaskId::numbered(request, call.comment.id).branch(),
                base: pull.map_or(&event.repository.default_branch, |pull| &pull.head.branch).clone(),
            },
            (_, _, Some(task)) if pull.is_none() || !task.has_pull && *command != Command::Verify => {
                Self { branch: task.branch, base: task.base }
            }
            (_, Some(pull), _) => Self { branch: pull.head.branch.clone(), base: pull.base.branch.clone() },
            _ => {
                return Err(
                    Error::input("no task has been started here").hint("comment `/agent task REQUEST`")
                );
            }
        };
        Ok(Some(order))
    }
}
