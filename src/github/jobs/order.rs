//! Which branch a command's work goes to. The job that holds the token decides that, and pushes
//! nothing else.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::event::{Call, Event};
use crate::error::{Error, Result};
use crate::github::api::Pull;
use crate::github::comments::command::Command;
use crate::github::comments::thread::Thread;
use crate::record::TaskId;

#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub branch: String,
    /// What its pull request goes into, and what a new task starts from.
    pub base: String,
    /// For a revision.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<LineNote>,
}

/// A reviewer's comment, after its file and line.
#[derive(Clone, Serialize, Deserialize)]
pub struct LineNote {
    pub id: u64,
    /// In base64, since Actions drops a job's output in which anything looks like a secret.
    encoded: String,
}

impl LineNote {
    pub fn new(id: u64, text: &str) -> Self {
        Self {
            id,
            encoded: BASE64_STANDARD.encode(text),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&BASE64_STANDARD.decode(&self.encoded).unwrap_or_default()).into()
    }
}

impl Order {
    /// `json` is what `acknowledge` gave.
    pub fn parse(json: Option<&str>) -> Result<Self> {
        json.and_then(|json| serde_json::from_str(json).ok())
            .ok_or_else(|| {
                Error::input("GIT_AGENT_ORDER is not set")
                    .hint("give it the `order` that the acknowledge step puts out")
            })
    }

    /// `None` for a command that runs no code.
    pub fn of(
        event: &Event,
        call: &Call,
        command: &Command,
        pull: Option<&Pull>,
        thread: &Thread,
    ) -> Result<Option<Self>> {
        if !matches!(
            command,
            Command::Task(_) | Command::Revise(_) | Command::Verify
        ) {
            return Ok(None);
        }
        if pull.is_some_and(Pull::is_from_fork) {
            return Err(Error::input(
                "this pull request comes from a fork, whose code is run only by its own checks",
            )
            .hint("its author can run `git agent verify` and push"));
        }
        let started = thread.receipts().filter_map(|receipt| receipt.task).last();
        let (branch, base) = match (command, pull, started) {
            // The comment's id makes a second delivery name the same branch.
            (Command::Task(request), ..) => (
                TaskId::numbered(request, call.comment.id).branch(),
                pull.map_or(&event.repository.default_branch, |pull| &pull.head.branch)
                    .clone(),
            ),
            (_, _, Some(task))
                if pull.is_none() || !task.has_pull && *command != Command::Verify =>
            {
                (task.branch, task.base)
            }
            (_, Some(pull), _) => (pull.head.branch.clone(), pull.base.branch.clone()),
            _ => {
                return Err(Error::input("no task has been started here")
                    .hint("comment `/agent task REQUEST`"));
            }
        };
        Ok(Some(Self {
            branch,
            base,
            notes: Vec::new(),
        }))
    }
}
