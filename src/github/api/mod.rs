//! The few things that are asked of GitHub, each with only the fields that are read. Octocrab's
//! own types refuse some real answers, such as a `write` permission.

mod client;
pub mod place;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use jiff::Timestamp;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Context, Result};
use crate::text;
use client::{Client, Twice};

pub const STATUS: &str = "git-agent/gate";
const EVIDENCE: &str = "git-agent/evidence";

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub login: String,
    pub id: u64,
    #[serde(rename = "type")]
    kind: String,
}

impl User {
    pub fn is_bot(&self) -> bool {
        self.kind == "Bot" || self.login.ends_with("[bot]")
    }
}

#[derive(Clone, Deserialize)]
pub struct Comment {
    pub id: u64,
    #[serde(default)]
    pub body: String,
    pub user: Option<User>,
    pub created_at: Timestamp,
}

#[derive(Clone, Deserialize)]
pub struct Repository {
    pub full_name: String,
    #[serde(default)]
    pub default_branch: String,
    pub parent: Option<Box<Repository>>,
}

#[derive(Clone, Deserialize)]
pub struct End {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: String,
    /// `None` for a fork that has been deleted.
    pub repo: Option<Repository>,
}

impl End {
    pub fn is_in(&self, repository: &str) -> bool {
        self.repo
            .as_ref()
            .is_some_and(|repo| repo.full_name.eq_ignore_ascii_case(repository))
    }
}

#[derive(Clone, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub state: String,
    pub user: Option<User>,
    pub html_url: String,
    pub body: Option<String>,
    pub head: End,
    pub base: End,
    pub merged_at: Option<Timestamp>,
}

impl Pull {
    pub fn is_from_fork(&self) -> bool {
        !self
            .base
            .repo
            .as_ref()
            .is_some_and(|base| self.head.is_in(&base.full_name))
    }
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    pub user: Option<User>,
    pub state: String,
    pub body: Option<String>,
    pub commit_id: Option<String>,
    pub submitted_at: Option<Timestamp>,
}

#[derive(Deserialize)]
pub struct LineComment {
    pub id: u64,
    pub user: Option<User>,
    pub body: String,
    pub created_at: Timestamp,
    pub path: String,
    /// `None` once the line has changed.
    pub line: Option<u64>,
    pub start_line: Option<u64>,
    pub original_line: Option<u64>,
    pub side: Option<String>,
    pub subject_type: Option<String>,
}

#[derive(Deserialize)]
pub struct PullCommit {
    pub sha: String,
    pub author: Option<User>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Pending,
    Success,
    Failure,
    Error,
}

/// One repository.
pub struct Api {
    pub client: Client,
    /// `owner/name`.
    pub repository: String,
}

fn encoded(text: &str) -> String {
    let byte = |byte: u8| match byte.is_ascii_alphanumeric() || b"-_.".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(byte).collect()
}

impl Api {
    fn path(&self, rest: &str) -> String {
        format!("/repos/{}{rest}", self.repository)
    }

    fn get<T: DeserializeOwned>(&self, rest: &str) -> Result<T> {
        self.client
            .call(Method::GET, &self.path(rest), None, Twice::Harmless)?
            .value()
    }

    fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        rest: &str,
        body: Value,
        twice: Twice,
    ) -> Result<T> {
        self.client
            .call(method, &self.path(rest), Some(&body), twice)?
            .value()
    }

    pub fn about(&self) -> Result<Repository> {
        self.get("")
    }

    /// An event's `author_association` says nothing of this.
    pub fn can_write(&self, login: &str) -> Result<bool> {
        let path = self.path(&format!("/collaborators/{}/permission", encoded(login)));
        let reply = self
            .client
            .call(Method::GET, &path, None, Twice::Harmless)?;
        Ok(reply.status != 404
            && matches!(
                reply.value::<Value>()?["permission"].as_str(),
                Some("admin" | "write")
            ))
    }

    pub fn pull(&self, number: u64) -> Result<Pull> {
        self.get(&format!("/pulls/{number}"))
    }

    pub fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.client.list(&self.path("/pulls?state=open"))
    }

    /// `head` is `owner:branch`.
    pub fn open_pull_of(&self, head: &str) -> Result<Option<Pull>> {
        Ok(self
            .client
            .list(&self.path(&format!("/pulls?state=open&head={}", encoded(head))))?
            .into_iter()
            .next())
    }

    pub fn create_pull(&self, fields: Value) -> Result<Pull> {
        self.send(Method::POST, "/pulls", fields, Twice::Duplicates)
    }

    pub fn describe_pull(&self, number: u64, body: &str) -> Result<Pull> {
        self.send(
            Method::PATCH,
            &format!("/pulls/{number}"),
            json!({"body": body}),
            Twice::Harmless,
        )
    }

    /// Oldest first.
    pub fn reviews(&self, number: u64) -> Result<Vec<Review>> {
        self.client
            .list(&self.path(&format!("/pulls/{number}/reviews")))
    }

    /// Oldest first.
    pub fn line_comments(&self, number: u64) -> Result<Vec<LineComment>> {
        self.client
            .list(&self.path(&format!("/pulls/{number}/comments")))
    }

    pub fn pulls_with(&self, sha: &str) -> Result<Vec<Pull>> {
        self.client
            .list(&self.path(&format!("/commits/{sha}/pulls")))
    }

    /// Only a check run can carry them. It decides nothing.
    pub fn annotate(&self, sha: &str, annotations: &[Value]) -> Result<()> {
        let summary = format!(
            "What the checks showed about single lines. The status `{STATUS}` has the verdict."
        );
        let output = json!({"title": text::count(annotations.len(), "annotation"), "summary": summary, "annotations": annotations});
        let body = json!({"name": EVIDENCE, "head_sha": sha, "status": "completed", "conclusion": "neutral", "output": output});
        self.send::<IgnoredAny>(Method::POST, "/check-runs", body, Twice::Duplicates)
            .map(drop)
    }

    /// Those of the active rulesets that apply to it. A plan without rulesets refuses the question.
    pub fn rules(&self, branch: &str) -> Result<Vec<Value>> {
        let path = self.path(&format!("/rules/branches/{}", encoded(branch)));
        match self
            .client
            .call(Method::GET, &path, None, Twice::Harmless)?
            .status
        {
            403 | 404 => Ok(Vec::new()),
            _ => self.client.list(&path),
        }
    }

    /// With its classic protection.
    pub fn branch(&self, name: &str) -> Result<Value> {
        self.get(&format!("/branches/{}", encoded(name)))
    }

    /// Whether its classic protection wants branches to be up to date. Only an administrator is told.
    pub fn is_known_strict(&self, branch: &str) -> Result<bool> {
        let path = self.path(&format!(
            "/branches/{}/protection/required_status_checks",
            encoded(branch)
        ));
        let reply = self
            .client
            .call(Method::GET, &path, None, Twice::Harmless)?;
        Ok(![403, 404].contains(&reply.status) && reply.value::<Value>()?["strict"] == true)
    }

    /// Its id differs on each Enterprise Server.
    pub fn actions_app(&self) -> Result<Value> {
        let app: Value = self
            .client
            .call(Method::GET, "/apps/github-actions", None, Twice::Harmless)?
            .value()?;
        Ok(app["id"].clone())
    }

    /// The text of a file on the default branch.
    pub fn file(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let reply = self.client.call(
            Method::GET,
            &self.path(&format!("/contents/{path}")),
            None,
            Twice::Harmless,
        )?;
        if reply.status == 404 {
            return Ok(None);
        }
        let content = reply.value::<Value>()?["content"]
            .as_str()
            .unwrap_or_default()
            .replace('\n', "");
        BASE64_STANDARD
            .decode(content)
            .map(Some)
            .context(format!("read {path} from GitHub"))
    }

    pub fn branch_names(&self) -> Result<Vec<String>> {
        let all: Vec<Value> = self.client.list(&self.path("/branches"))?;
        Ok(all
            .iter()
            .filter_map(|branch| Some(branch["name"].as_str()?.into()))
            .collect())
    }

    /// GitHub gives at most 250.
    pub fn commits(&self, number: u64) -> Result<Vec<PullCommit>> {
        self.client
            .list(&self.path(&format!("/pulls/{number}/commits")))
    }

    /// When a force-push or another base last changed what a review of it had been about.
    pub fn last_rewrite(&self, number: u64) -> Result<Option<Timestamp>> {
        #[derive(Deserialize)]
        struct Happening {
            event: String,
            created_at: Timestamp,
        }
        let all: Vec<Happening> = self
            .client
            .list(&self.path(&format!("/issues/{number}/events")))?;
        let is_rewrite = |event: &str| {
            event.ends_with("_force_pushed")
                || ["base_ref_changed", "automatic_base_change_succeeded"].contains(&event)
        };
        Ok(all
            .iter()
            .filter(|it| is_rewrite(&it.event))
            .map(|it| it.created_at)
            .max())
    }

    /// Oldest first.
    pub fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.client
            .list(&self.path(&format!("/issues/{number}/comments")))
    }

    pub fn create_comment(&self, number: u64, body: &str) -> Result<Comment> {
        self.send(
            Method::POST,
            &format!("/issues/{number}/comments"),
            json!({"body": body}),
            Twice::Duplicates,
        )
    }

    pub fn edit_comment(&self, id: u64, body: &str) -> Result<Comment> {
        self.send(
            Method::PATCH,
            &format!("/issues/comments/{id}"),
            json!({"body": body}),
            Twice::Harmless,
        )
    }

    pub fn delete_comment(&self, id: u64) -> Result<()> {
        let reply = self.client.call(
            Method::DELETE,
            &self.path(&format!("/issues/comments/{id}")),
            None,
            Twice::Harmless,
        )?;
        if reply.status == 404 {
            Ok(())
        } else {
            reply.value()
        }
    }

    pub fn react(&self, comment: u64, content: &str) -> Result<()> {
        let path = format!("/issues/comments/{comment}/reactions");
        self.send::<IgnoredAny>(
            Method::POST,
            &path,
            json!({"content": content}),
            Twice::Harmless,
        )
        .map(drop)
    }

    pub fn set_status(
        &self,
        sha: &str,
        state: State,
        description: &str,
        link: Option<&str>,
    ) -> Result<()> {
        // GitHub refuses a longer one, and characters of four bytes.
        let description =
            text::shorten(&description.replace(|c: char| c.len_utf8() == 4, "?"), 140);
        let body = json!({"state": state, "context": STATUS, "description": description, "target_url": link});
        self.send::<IgnoredAny>(
            Method::POST,
            &format!("/statuses/{}", encoded(sha)),
            body,
            Twice::Harmless,
        )
        .map(drop)
    }
}
