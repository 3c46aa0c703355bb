//! The event that started a run of Actions.

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::github::api::{Api, Comment, GithubRepository, Pull, User};
use crate::github::comments::command::{self, SlashCommand};
use crate::github::comments::markdown::MARKER;

/// The payload of any event that the workflows handle. Its name decides which fields are present.
#[derive(Deserialize)]
pub struct ActionsEvent {
    /// The kind of event, such as `issue_comment`. Actions gives it apart from the payload.
    #[serde(skip)]
    name: String,
    #[serde(default)]
    action: String,
    pub repository: GithubRepository,
    issue: Option<Issue>,
    comment: Option<Comment>,
    pull_request: Option<Pull>,
    workflow_run: Option<WorkflowRun>,
    merge_group: Option<MergeGroup>,
    #[serde(flatten)]
    push: Option<Push>,
}

/// A push, with the commits at which its ref stood before and after.
#[derive(Deserialize)]
pub struct Push {
    /// The full name of the ref, such as `refs/heads/main`.
    #[serde(rename = "ref")]
    pub name: String,
    pub before: String,
    pub after: String,
}

/// What a comment was made on. To GitHub, a pull request is an issue too.
#[derive(Deserialize)]
struct Issue {
    number: u64,
    /// This is present only if the issue is a pull request.
    pull_request: Option<serde::de::IgnoredAny>,
}

/// A run of the workflow that checks pull requests.
#[derive(Deserialize)]
pub struct WorkflowRun {
    /// The name of the event that started that run.
    pub event: String,
    /// How the run ended, or `None` if it has not.
    pub conclusion: Option<String>,
    pub head_sha: String,
    pub head_branch: Option<String>,
    head_repository: Option<GithubRepository>,
}

impl WorkflowRun {
    /// Finds the open pull requests that have the run's commit or its branch.
    pub fn pulls(&self, api: &Api) -> Result<Vec<Pull>> {
        // The payload has such a list, but it is empty for a fork.
        let mut pulls = api.open_pulls()?;
        pulls.retain(|pull| pull.head.sha == self.head_sha || self.is_on_branch_of(pull));
        pulls.sort_by_key(|pull| pull.number);
        Ok(pulls)
    }

    /// Whether the run was for this pull request's branch, and not a namesake in another fork.
    fn is_on_branch_of(&self, pull: &Pull) -> bool {
        let (Some(branch), Some(repository)) = (&self.head_branch, &self.head_repository) else {
            return false;
        };
        *branch == pull.head.branch && pull.head.is_in(&repository.full_name)
    }
}

/// The temporary branch on which a merge queue tries some pull requests together.
#[derive(Deserialize)]
pub struct MergeGroup {
    pub head_sha: String,
    pub head_ref: String,
}

/// A comment that holds a command.
pub struct CommandCall<'a> {
    /// The number of the issue or pull request that was commented on.
    pub number: u64,
    pub is_on_pull: bool,
    pub comment: &'a Comment,
    pub user: &'a User,
    /// The command, or what is wrong with the way it was written.
    pub command: Result<SlashCommand>,
}

/// What an event means to git-agent.
pub enum EventTrigger<'a> {
    /// Someone has given a command.
    Command(CommandCall<'a>),
    /// A pull request was changed or reviewed.
    Pull(&'a Pull),
    /// A merge queue wants a verdict.
    Group(&'a MergeGroup),
    /// A run of the checks has started or ended.
    Run(&'a WorkflowRun),
    /// A branch has moved.
    Push(&'a Push),
    /// There is nothing to do.
    Ignored,
}

impl ActionsEvent {
    /// Reads the JSON payload of the event called `name`.
    pub fn parse(name: &str, payload: &[u8]) -> Result<Self> {
        let mut event: Self = serde_json::from_slice(payload).map_err(|problem| {
            Error::input(format!("the {name} event cannot be read: {problem}"))
                .hint("GITHUB_EVENT_PATH must name its payload")
        })?;
        event.name = name.into();
        Ok(event)
    }

    /// Whether a pull request was only reviewed, so that its code is as it was.
    pub fn is_review(&self) -> bool {
        self.name == "pull_request_review"
    }

    /// Says what the event means, and fails for one that the workflows do not subscribe to.
    pub(super) fn trigger(&self) -> Result<EventTrigger<'_>> {
        let trigger = match self.name.as_str() {
            "issue_comment" => match (&self.issue, &self.comment) {
                (Some(issue), Some(comment)) => Some(self.comment_trigger(issue, comment)),
                _ => None,
            },
            "pull_request" | "pull_request_review" => {
                self.pull_request.as_ref().map(EventTrigger::Pull)
            }
            "merge_group" => self.merge_group.as_ref().map(EventTrigger::Group),
            "workflow_run" => self.workflow_run.as_ref().map(|run| self.run_trigger(run)),
            "push" => self.push.as_ref().map(EventTrigger::Push),
            _ => None,
        };
        trigger.ok_or_else(|| {
            Error::input(format!("git-agent cannot handle this {} event", self.name))
                .hint("use the workflows that `git agent init --github` writes")
        })
    }

    /// Says what the start or the end of a run of the checks means.
    fn run_trigger<'a>(&self, run: &'a WorkflowRun) -> EventTrigger<'a> {
        // A merge group remembers nothing, so a late word of its start would undo its verdict.
        if self.action == "requested" && run.event != "pull_request" {
            return EventTrigger::Ignored;
        }
        EventTrigger::Run(run)
    }

    /// Says whether a comment gives a command.
    fn comment_trigger<'a>(&self, issue: &Issue, comment: &'a Comment) -> EventTrigger<'a> {
        let Some(user) = &comment.user else {
            return EventTrigger::Ignored;
        };
        // Edits, bots and our own comments command nothing, or bots would answer each other for
        // ever.
        if self.action != "created" || user.is_bot() || comment.body.starts_with(MARKER) {
            return EventTrigger::Ignored;
        }
        let Some(command) = command::find(&comment.body) else {
            return EventTrigger::Ignored;
        };
        EventTrigger::Command(CommandCall {
            number: issue.number,
            is_on_pull: issue.pull_request.is_some(),
            comment,
            user,
            command,
        })
    }
}
