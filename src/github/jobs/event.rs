//! The event that started a run of Actions.

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::github::api::{Api, Comment, Pull, Repository, User};
use crate::github::comments::command::{self, Command};
use crate::github::comments::markdown::MARKER;

#[derive(Deserialize)]
pub struct Event {
    #[serde(skip)]
    name: String,
    #[serde(default)]
    action: String,
    pub repository: Repository,
    issue: Option<Issue>,
    comment: Option<Comment>,
    pull_request: Option<Pull>,
    workflow_run: Option<Run>,
    merge_group: Option<Group>,
    #[serde(flatten)]
    push: Option<Push>,
}

#[derive(Deserialize)]
pub struct Push {
    #[serde(rename = "ref")]
    pub name: String,
    pub before: String,
    pub after: String,
}

#[derive(Deserialize)]
struct Issue {
    number: u64,
    pull_request: Option<serde::de::IgnoredAny>,
}

/// A run of the workflow that checks pull requests.
#[derive(Deserialize)]
pub struct Run {
    pub event: String,
    pub conclusion: Option<String>,
    pub head_sha: String,
    pub head_branch: Option<String>,
    head_repository: Option<Repository>,
}

impl Run {
    /// The event's own list is empty for a fork.
    pub fn pulls(&self, api: &Api) -> Result<Vec<Pull>> {
        let is_its_branch = |pull: &Pull| {
            self.head_branch.as_ref() == Some(&pull.head.branch)
                && self
                    .head_repository
                    .as_ref()
                    .is_some_and(|repo| pull.head.is_in(&repo.full_name))
        };
        let mut pulls = api.open_pulls()?;
        pulls.retain(|pull| pull.head.sha == self.head_sha || is_its_branch(pull));
        pulls.sort_by_key(|pull| pull.number);
        Ok(pulls)
    }
}

#[derive(Deserialize)]
pub struct Group {
    pub head_sha: String,
    pub head_ref: String,
}

/// A comment that holds a command.
pub struct Call<'a> {
    pub number: u64,
    pub is_on_pull: bool,
    pub comment: &'a Comment,
    pub user: &'a User,
    /// Or what is wrong with it.
    pub command: Result<Command>,
}

pub enum Trigger<'a> {
    Command(Call<'a>),
    Pull(&'a Pull),
    Group(&'a Group),
    Run(&'a Run),
    Push(&'a Push),
    Ignored,
}

impl Event {
    pub fn parse(name: &str, payload: &[u8]) -> Result<Self> {
        let event: Self = serde_json::from_slice(payload).map_err(|problem| {
            Error::input(format!("the {name} event cannot be read: {problem}"))
                .hint("GITHUB_EVENT_PATH must name its payload")
        })?;
        Ok(Self {
            name: name.into(),
            ..event
        })
    }

    pub fn is_review(&self) -> bool {
        self.name == "pull_request_review"
    }

    pub(in crate::github) fn trigger(&self) -> Result<Trigger<'_>> {
        let trigger = match self.name.as_str() {
            "issue_comment" => self
                .issue
                .as_ref()
                .zip(self.comment.as_ref())
                .map(|(issue, comment)| self.call(issue, comment)),
            "pull_request" | "pull_request_review" => self.pull_request.as_ref().map(Trigger::Pull),
            "merge_group" => self.merge_group.as_ref().map(Trigger::Group),
            // A merge group remembers nothing, so a late word of its start would undo its verdict.
            "workflow_run" => self.workflow_run.as_ref().map(|run| {
                let is_news = self.action != "requested" || run.event == "pull_request";
                if is_news {
                    Trigger::Run(run)
                } else {
                    Trigger::Ignored
                }
            }),
            "push" => self.push.as_ref().map(Trigger::Push),
            _ => None,
        };
        trigger.ok_or_else(|| {
            Error::input(format!("git-agent cannot handle this {} event", self.name))
                .hint("use the workflows that `git agent init --github` writes")
        })
    }

    /// Edits, bots and our own comments command nothing, or bots would answer each other for ever.
    fn call<'a>(&self, issue: &Issue, comment: &'a Comment) -> Trigger<'a> {
        let is_new = self.action == "created" && !comment.body.starts_with(MARKER);
        match (
            comment
                .user
                .as_ref()
                .filter(|user| is_new && !user.is_bot()),
            command::find(&comment.body),
        ) {
            (Some(user), Some(command)) => Trigger::Command(Call {
                number: issue.number,
                is_on_pull: issue.pull_request.is_some(),
                comment,
                user,
                command,
            }),
            _ => Trigger::Ignored,
        }
    }
}
