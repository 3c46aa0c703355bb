//! The few things that are asked of GitHub.

pub mod address;
mod client;
mod types;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use jiff::Timestamp;
use serde::de::{DeserializeOwned, IgnoredAny};

use serde_json::{Value, json};

use crate::error::{Context, Result};
use crate::text;
use crate::text::url_encoded;
use client::{Repeat, RestClient, RestResponse};
pub use types::{Comment, CommitState, GithubRepository, LineComment, Pull, PullReview, User};
use types::{IssueEvent, PullCommit};

/// The name of the commit status that carries the verdict.
pub const STATUS: &str = "git-agent/gate";
/// The name of the check run that carries the annotations.
const EVIDENCE: &str = "git-agent/evidence";

/// GitHub's REST API for one repository.
pub struct Api {
    pub client: RestClient,
    /// The repository, as `owner/name`.
    pub repository: String,
}

impl Api {
    /// Returns the user or organisation that owns the repository.
    pub fn owner(&self) -> &str {
        self.repository.split('/').next().unwrap_or_default()
    }

    /// Makes the full path of a route below the repository.
    fn path(&self, route: &str) -> String {
        format!("/repos/{}{route}", self.repository)
    }

    /// Asks for a route, and returns the response whatever its status is.
    fn get(&self, route: &str) -> Result<RestResponse> {
        let path = self.path(route);
        self.client.call(Method::GET, &path, None, Repeat::Safe)
    }

    /// Reads every page of a route.
    fn list<T: DeserializeOwned>(&self, route: &str) -> Result<Vec<T>> {
        self.client.list(&self.path(route))
    }

    /// Sends `body` to a route, and reads the answer.
    fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: Value,
        retry: Repeat,
    ) -> Result<T> {
        let path = self.path(route);
        self.client.call(method, &path, Some(&body), retry)?.value()
    }

    /// Posts `body` to a route whose answer is of no use.
    fn post(&self, route: &str, body: Value, retry: Repeat) -> Result<()> {
        self.send::<IgnoredAny>(Method::POST, route, body, retry)?;
        Ok(())
    }

    /// Gets the repository itself.
    pub fn about(&self) -> Result<GithubRepository> {
        self.get("")?.value()
    }

    /// Whether this person has write access. An event's `author_association` says nothing of that.
    pub fn can_write(&self, login: &str) -> Result<bool> {
        let response = self.get(&format!("/collaborators/{}/permission", url_encoded(login)))?;
        if response.status == 404 {
            return Ok(false);
        }
        let answer: Value = response.value()?;
        Ok(matches!(
            answer["permission"].as_str(),
            Some("admin" | "write")
        ))
    }

    /// Gets a pull request as it is now.
    pub fn pull(&self, number: u64) -> Result<Pull> {
        self.get(&format!("/pulls/{number}"))?.value()
    }

    /// Lists the open pull requests.
    pub fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.list("/pulls?state=open")
    }

    /// Finds the open pull request of `head`, which is written as `owner:branch`.
    pub fn open_pull_of(&self, head: &str) -> Result<Option<Pull>> {
        let pulls = self.list(&format!("/pulls?state=open&head={}", url_encoded(head)))?;
        Ok(pulls.into_iter().next())
    }

    /// Opens a pull request.
    pub fn create_pull(&self, fields: Value) -> Result<Pull> {
        self.send(Method::POST, "/pulls", fields, Repeat::Unsafe)
    }

    /// Replaces a pull request's description.
    pub fn describe_pull(&self, number: u64, body: &str) -> Result<Pull> {
        let route = format!("/pulls/{number}");
        self.send(Method::PATCH, &route, json!({"body": body}), Repeat::Safe)
    }

    /// Lists a pull request's reviews, oldest first.
    pub fn reviews(&self, number: u64) -> Result<Vec<PullReview>> {
        self.list(&format!("/pulls/{number}/reviews"))
    }

    /// Lists the comments on a pull request's lines, oldest first.
    pub fn line_comments(&self, number: u64) -> Result<Vec<LineComment>> {
        self.list(&format!("/pulls/{number}/comments"))
    }

    /// Lists the pull requests that GitHub associates with a commit.
    pub fn pulls_with(&self, sha: &str) -> Result<Vec<Pull>> {
        self.list(&format!("/commits/{sha}/pulls"))
    }

    /// Shows annotations on a commit's lines.
    pub fn annotate(&self, sha: &str, annotations: &[Value]) -> Result<()> {
        let summary = format!(
            "What the checks showed about single lines. The status `{STATUS}` has the verdict."
        );
        // Only a check run can carry annotations. This one is neutral, so that it decides nothing.
        let body = json!({
            "name": EVIDENCE,
            "head_sha": sha,
            "status": "completed",
            "conclusion": "neutral",
            "output": {
                "title": text::count(annotations.len(), "annotation"),
                "summary": summary,
                "annotations": annotations,
            },
        });
        self.post("/check-runs", body, Repeat::Unsafe)
    }

    /// Lists the rules of the active rulesets that apply to a branch.
    pub fn rules(&self, branch: &str) -> Result<Vec<Value>> {
        let route = format!("/rules/branches/{}", url_encoded(branch));
        match self.get(&route)?.status {
            // A plan without rulesets refuses the question.
            403 | 404 => Ok(Vec::new()),
            _ => self.list(&route),
        }
    }

    /// Gets a branch, with its classic protection.
    pub fn branch(&self, name: &str) -> Result<Value> {
        self.get(&format!("/branches/{}", url_encoded(name)))?
            .value()
    }

    /// Whether a branch's classic protection is known to want pull requests to be up to date.
    pub fn is_known_strict(&self, branch: &str) -> Result<bool> {
        let branch = url_encoded(branch);
        let response = self.get(&format!(
            "/branches/{branch}/protection/required_status_checks"
        ))?;
        // Only an administrator is told.
        if matches!(response.status, 403 | 404) {
            return Ok(false);
        }
        Ok(response.value::<Value>()?["strict"] == true)
    }

    /// Gets the id of the GitHub Actions app, which differs on each Enterprise Server.
    pub fn actions_app(&self) -> Result<Value> {
        let path = "/apps/github-actions";
        let response = self.client.call(Method::GET, path, None, Repeat::Safe)?;
        Ok(response.value::<Value>()?["id"].take())
    }

    /// Reads a file on the default branch, or returns `None` if there is no such file.
    pub fn file(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let response = self.get(&format!("/contents/{path}"))?;
        if response.status == 404 {
            return Ok(None);
        }
        let file: Value = response.value()?;
        // GitHub breaks its base64 into lines.
        let content = file["content"]
            .as_str()
            .unwrap_or_default()
            .replace('\n', "");
        let bytes = BASE64_STANDARD
            .decode(content)
            .context(format!("read {path} from GitHub"))?;
        Ok(Some(bytes))
    }

    /// Lists the names of all branches.
    pub fn branch_names(&self) -> Result<Vec<String>> {
        let branches: Vec<Value> = self.list("/branches")?;
        let names = branches.iter().filter_map(|branch| branch["name"].as_str());
        Ok(names.map(String::from).collect())
    }

    /// Lists a pull request's commits. GitHub gives at most 250.
    pub fn commits(&self, number: u64) -> Result<Vec<PullCommit>> {
        self.list(&format!("/pulls/{number}/commits"))
    }

    /// Finds when a force-push or a new base last changed what a pull request's reviews were about.
    pub fn last_rewrite(&self, number: u64) -> Result<Option<Timestamp>> {
        let events: Vec<IssueEvent> = self.list(&format!("/issues/{number}/events"))?;
        let rewrites = events.iter().filter(|event| event.is_rewrite());
        Ok(rewrites.map(|event| event.created_at).max())
    }

    /// Lists the comments on a pull request or an issue, oldest first.
    pub fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.list(&format!("/issues/{number}/comments"))
    }

    /// Comments on a pull request or an issue.
    pub fn create_comment(&self, number: u64, body: &str) -> Result<Comment> {
        let route = format!("/issues/{number}/comments");
        self.send(Method::POST, &route, json!({"body": body}), Repeat::Unsafe)
    }

    /// Replaces a comment's text.
    pub fn edit_comment(&self, id: u64, body: &str) -> Result<Comment> {
        let route = format!("/issues/comments/{id}");
        self.send(Method::PATCH, &route, json!({"body": body}), Repeat::Safe)
    }

    /// Deletes a comment, unless it is gone already.
    pub fn delete_comment(&self, id: u64) -> Result<()> {
        let path = self.path(&format!("/issues/comments/{id}"));
        let response = self
            .client
            .call(Method::DELETE, &path, None, Repeat::Safe)?;
        if response.status == 404 {
            return Ok(());
        }
        response.value()
    }

    /// Adds an emoji, such as `eyes`, to a comment.
    pub fn react(&self, comment: u64, content: &str) -> Result<()> {
        let route = format!("/issues/comments/{comment}/reactions");
        self.post(&route, json!({"content": content}), Repeat::Safe)
    }

    /// Sets the gate's status on a commit.
    pub fn set_status(
        &self,
        sha: &str,
        state: CommitState,
        description: &str,
        link: Option<&str>,
    ) -> Result<()> {
        // GitHub refuses characters of four bytes, and more than 140 characters.
        let description = description.replace(|c: char| c.len_utf8() == 4, "?");
        let body = json!({
            "state": state,
            "context": STATUS,
            "description": text::shorten(&description, 140),
            "target_url": link,
        });
        let route = format!("/statuses/{}", url_encoded(sha));
        self.post(&route, body, Repeat::Safe)
    }
}
