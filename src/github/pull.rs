//! Opens a task's pull request, or brings its description up to date.

use serde::Serialize;
use serde_json::json;

use super::api::{Api, Pull};
use super::comments::comment;
use super::comments::markdown::{MARKER, defused};
use crate::audit::{self, Subject};
use crate::error::{Error, Result};
use crate::report::Summary;
use crate::workspace::Workspace;
use crate::{history, text};

/// How a task's branch is to be proposed.
pub struct Publication {
    /// The repository that has the branch, as `owner/name`.
    pub head: String,
    /// The branch that the pull request goes into.
    pub base: String,
    pub draft: bool,
    /// The issue or pull request where the task was asked for.
    pub asked_in: Option<u64>,
}

/// A task's pull request.
#[derive(Serialize)]
pub struct OpenedPull {
    pub number: u64,
    pub url: String,
    /// Whether it is new, and not one whose description was updated.
    pub created: bool,
}

/// Pushes a task's branch to `remote`, and opens or updates its pull request.
pub fn open_pull(
    workspace: &Workspace,
    api: &Api,
    subject: &Subject,
    remote: &str,
    publication: &Publication,
) -> Result<OpenedPull> {
    let repo = &workspace.repo;
    let branch = subject.require_branch()?;
    let task = history::summary(workspace, subject)?;
    if task.listed.merged || task.diffstat.is_empty() || audit::is_protected(repo, branch)? {
        return Err(Error::input(format!(
            "{} has no change of its own to propose to {}",
            task.word, task.target
        ))
        .hint(format!("git agent show {}", task.word)));
    }
    // A task that was found only on the remote has nothing to push.
    if repo.branch_tip(branch) == Some(subject.tip) {
        workspace
            .events()
            .step(format!("Pushing {branch} to {remote}"));
        repo.publish(remote, branch)?;
    }
    publish(api, &task, publication)
}

/// Opens or updates the pull request of a branch that is already pushed.
pub(super) fn publish(api: &Api, task: &Summary, publication: &Publication) -> Result<OpenedPull> {
    let (owner, _) = publication.head.split_once('/').unwrap_or_default();
    let head = format!("{owner}:{}", task.listed.branch);
    let existing = api.open_pull_of(&head)?;
    let pull = match &existing {
        Some(pull) => {
            let old_body = pull.body.as_deref().unwrap_or_default();
            api.describe_pull(pull.number, &with_description(old_body, task))?
        }
        None => create(api, task, publication, owner)?,
    };
    Ok(OpenedPull {
        number: pull.number,
        url: pull.html_url,
        created: existing.is_none(),
    })
}

/// Creates the pull request for a branch in a repository of `owner`.
fn create(api: &Api, task: &Summary, publication: &Publication, owner: &str) -> Result<Pull> {
    let head = format!("{owner}:{}", task.listed.branch);
    let preface = match publication.asked_in {
        Some(number) => format!("Asked for in #{number}."),
        None => String::new(),
    };
    let mut fields = json!({
        "title": defused(&text::shorten(&task.listed.request, 100)),
        "head": head,
        "base": publication.base,
        "body": with_description(&preface, task),
        "draft": publication.draft,
    });
    // GitHub needs this only for a fork that has its parent's owner.
    if publication.head != api.repository && owner == api.owner() {
        fields["head_repo"] = publication.head.as_str().into();
    }
    // A call that failed may have worked.
    api.create_pull(fields)
        .or_else(|error| match api.open_pull_of(&head) {
            Ok(Some(pull)) => Ok(pull),
            _ => Err(error),
        })
}

/// Puts the task's description into a pull request's body. Our part stands between two markers, and
/// what people write around it stays.
fn with_description(old_body: &str, task: &Summary) -> String {
    let start = format!("{MARKER}task -->");
    let end = format!("{MARKER}end -->");
    let (before, rest) = old_body.split_once(&start).unwrap_or((old_body, ""));
    let after = rest.split_once(&end).map_or("", |(_, after)| after);
    // The markers take less than 100 characters.
    let reserved = before.chars().count() + after.chars().count() + 100;
    let description = comment::description(task, reserved);
    let body = format!(
        "{}\n\n{start}\n{description}\n{end}{after}",
        before.trim_end()
    );
    body.trim_start().into()
}
