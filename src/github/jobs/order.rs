//! Which branch a command's work goes to. The job that holds the token decides that, and pushes
//! nothing else.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::event::{ActionsEvent, CommandCall};
use crate::error::{Error, Result};
use crate::github::api::Pull;
use crate::github::comments::command::SlashCommand;
use crate::github::comments::thread::Thread;
use crate::record::TaskId;
use crate::text;

/// What the work step is told about a command, beyond the comment itself.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    /// The branch that gets the work's commits.
    pub branch: String,
    /// The branch that its pull request goes into, and that a new task starts from.
    pub base: String,
    /// The reviewers' comments on lines that a revision is to address.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<LineNote>,
}

/// A reviewer's comment on a line, as the writer reads it: `PATH:LINE: TEXT`.
#[derive(Clone, Serialize, Deserialize)]
pub struct LineNote {
    /// The comment's id on GitHub.
    pub id: u64,
    /// The text in base64, since Actions drops a job's output in which anything looks like a
    /// secret.
    encoded: String,
}

impl LineNote {
    /// Wraps the text of the comment `id`.
    pub fn new(id: u64, text: &str) -> Self {
        Self {
            id,
            encoded: BASE64_STANDARD.encode(text),
        }
    }

    /// Returns the text that the writer is given.
    pub fn text(&self) -> String {
        let bytes = BASE64_STANDARD.decode(&self.encoded).unwrap_or_default();
        text::decode(&bytes).into_owned()
    }
}

impl Order {
    /// Reads the order that the acknowledge step has put out.
    pub fn parse(json: Option<&str>) -> Result<Self> {
        json.and_then(|json| serde_json::from_str(json).ok())
            .ok_or_else(|| {
                Error::input("GIT_AGENT_ORDER is not set")
                    .hint("give it the `order` that the acknowledge step puts out")
            })
    }

    /// Decides where a command's work goes. Returns `None` for a command that runs no code.
    pub fn of(
        event: &ActionsEvent,
        call: &CommandCall,
        command: &SlashCommand,
        pull: Option<&Pull>,
        thread: &Thread,
    ) -> Result<Option<Self>> {
        if !command.runs_code() {
            return Ok(None);
        }
        if pull.is_some_and(Pull::is_from_fork) {
            return Err(Error::input(
                "this pull request comes from a fork, whose code is run only by its own checks",
            )
            .hint("its author can run `git agent verify` and push"));
        }
        if let SlashCommand::Task(request) = command {
            // The comment's id makes a second delivery name the same branch.
            let branch = TaskId::numbered(request, call.comment.id).branch();
            let base = match pull {
                Some(pull) => &pull.head.branch,
                None => &event.repository.default_branch,
            };
            return Ok(Some(Self::new(&branch, base)));
        }
        let last_task = thread.receipts().filter_map(|receipt| receipt.task).last();
        if let Some(task) = last_task {
            // A task without a pull request of its own can be revised only where it was started.
            let is_revised_here = !task.has_pull && *command != SlashCommand::Verify;
            if pull.is_none() || is_revised_here {
                return Ok(Some(Self::new(&task.branch, &task.base)));
            }
        }
        match pull {
            Some(pull) => Ok(Some(Self::new(&pull.head.branch, &pull.base.branch))),
            None => {
                Err(Error::input("no task has been started here")
                    .hint("comment `/agent task REQUEST`"))
            }
        }
    }

    /// Makes an order that has no notes.
    fn new(branch: &str, base: &str) -> Self {
        Self {
            branch: branch.into(),
            base: base.into(),
            notes: Vec::new(),
        }
    }
}
