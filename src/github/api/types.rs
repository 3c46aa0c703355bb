//! What GitHub answers, with only the fields that are read. Octocrab's own types refuse some real
//! answers, such as a `write` permission.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The account of a person or a bot.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub login: String,
    pub id: u64,
    #[serde(rename = "type")]
    kind: String,
}

impl User {
    /// Whether the account belongs to an app.
    pub fn is_bot(&self) -> bool {
        self.kind == "Bot" || self.login.ends_with("[bot]")
    }
}

/// A comment in the conversation of a pull request or an issue.
#[derive(Clone, Deserialize)]
pub struct Comment {
    pub id: u64,
    #[serde(default)]
    pub body: String,
    pub user: Option<User>,
    pub created_at: Timestamp,
}

/// A repository on GitHub.
#[derive(Clone, Deserialize)]
pub struct GithubRepository {
    /// The name, as `owner/name`.
    pub full_name: String,
    #[serde(default)]
    pub default_branch: String,
    /// The repository of which this one is a fork.
    pub parent: Option<Box<GithubRepository>>,
}

/// The head or the base of a pull request.
#[derive(Clone, Deserialize)]
pub struct PullBranch {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: String,
    /// The repository that has the branch, or `None` for a fork that has been deleted.
    pub repo: Option<GithubRepository>,
}

impl PullBranch {
    /// Whether the branch is in the repository with this `owner/name`.
    pub fn is_in(&self, repository: &str) -> bool {
        self.repo
            .as_ref()
            .is_some_and(|repo| repo.full_name.eq_ignore_ascii_case(repository))
    }
}

/// A pull request.
#[derive(Clone, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub state: String,
    /// The person who opened it.
    pub user: Option<User>,
    pub html_url: String,
    pub body: Option<String>,
    pub head: PullBranch,
    pub base: PullBranch,
    pub merged_at: Option<Timestamp>,
}

impl Pull {
    /// Whether it is neither merged nor closed.
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    /// Whether its branch is in another repository, or cannot be shown to be in this one.
    pub fn is_from_fork(&self) -> bool {
        self.base
            .repo
            .as_ref()
            .is_none_or(|base| !self.head.is_in(&base.full_name))
    }
}

/// An ordinary review of a pull request.
#[derive(Deserialize)]
pub struct PullReview {
    pub id: u64,
    pub user: Option<User>,
    /// Its outcome, such as `APPROVED` or `COMMENTED`.
    pub state: String,
    pub body: Option<String>,
    /// The commit that was reviewed. A force-push can move this to another one.
    pub commit_id: Option<String>,
    /// When it was submitted, or `None` while it is a draft.
    pub submitted_at: Option<Timestamp>,
}

/// A reviewer's comment on some lines of a pull request's diff, or on a whole file.
#[derive(Deserialize)]
pub struct LineComment {
    pub id: u64,
    pub user: Option<User>,
    pub body: String,
    pub created_at: Timestamp,
    pub path: String,
    /// The last line that it is about, or `None` once that line has changed.
    pub line: Option<u64>,
    /// The first line, if it is about several.
    pub start_line: Option<u64>,
    /// The line as it was numbered when the comment was made.
    pub original_line: Option<u64>,
    /// `LEFT` means the code before the change, and `RIGHT` the code after it.
    pub side: Option<String>,
    /// This is `file` for a comment on a whole file.
    pub subject_type: Option<String>,
}

/// A commit of a pull request.
#[derive(Deserialize)]
pub struct PullCommit {
    pub sha: String,
    /// The account to which GitHub attributes the commit, if it knows one.
    pub author: Option<User>,
}

/// Something that has happened to a pull request or an issue.
#[derive(Deserialize)]
pub struct IssueEvent {
    event: String,
    pub created_at: Timestamp,
}

impl IssueEvent {
    /// Whether it is a force-push or a change of base.
    pub fn is_rewrite(&self) -> bool {
        self.event.ends_with("_force_pushed")
            || self.event == "base_ref_changed"
            || self.event == "automatic_base_change_succeeded"
    }
}

/// The state of a commit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CommitState {
    /// There is no verdict yet.
    Pending,
    /// The gate allows the change.
    Success,
    /// The gate blocks the change.
    Failure,
    /// The change could not be judged.
    Error,
}
