//! Opens a task's pull request, or brings its description up to date.

use serde::Serialize;
use serde_json::json;

use crate::audit::Subject;
use crate::error::{Error, Result};
use crate::github::api::{Api, Pull};
use crate::github::comments::comment;
use crate::github::comments::markdown::{MARKER, defused};
use crate::history;
use crate::report::Summary;
use crate::text;
use crate::workspace::Workspace;

pub struct Publication {
    /// The repository that has the branch, as `owner/name`.
    pub head: String,
    pub base: String,
    pub draft: bool,
    /// The issue or pull request where the task was asked for.
    pub asked_in: Option<u64>,
}

#[derive(Serialize)]
pub struct Opened {
    pub number: u64,
    pub url: String,
    pub created: bool,
}

/// Pushes the branch to `remote` first.
pub fn open_pull(
    workspace: &Workspace,
    api: &Api,
    subject: &Subject,
    remote: &str,
    publication: &Publication,
) -> Result<Opened> {
    let (repo, branch) = (&workspace.repo, subject.require_branch()?);
    let task = history::summary(workspace, subject)?;
    if task.listed.merged || task.diffstat.is_empty() || crate::audit::is_protected(repo, branch)? {
        return Err(Error::input(format!(
            "{} has no change of its own to propose to {}",
            task.word, task.target
        ))
        .hint(format!("git agent show {}", task.word)));
    }
    if repo.branch_tip(branch) == Some(subject.tip) {
        workspace
            .events()
            .step(format!("Pushing {branch} to {remote}"));
        repo.publish(remote, branch)?;
    }
    let (pull, created) = publish(api, &task, publication)?;
    Ok(Opened {
        number: pull.number,
        url: pull.html_url,
        created,
    })
}

/// Our part of a description stands between two markers, and what people write around it stays.
fn described(old: &str, task: &Summary) -> String {
    let (start, end) = (format!("{MARKER}task -->"), format!("{MARKER}end -->"));
    let (before, rest) = old.split_once(&start).unwrap_or((old, ""));
    let after = rest.split_once(&end).map_or("", |(_, after)| after);
    let own = comment::description(task, before.chars().count() + after.chars().count() + 100);
    format!("{}\n\n{start}\n{own}\n{end}{after}", before.trim_end())
        .trim_start()
        .into()
}

/// Returns whether it is new.
pub(super) fn publish(
    api: &Api,
    task: &Summary,
    publication: &Publication,
) -> Result<(Pull, bool)> {
    let (owner, name) = publication.head.split_once('/').unwrap_or_default();
    let head = format!("{owner}:{}", task.listed.branch);
    if let Some(pull) = api.open_pull_of(&head)? {
        let body = described(pull.body.as_deref().unwrap_or_default(), task);
        return Ok((api.describe_pull(pull.number, &body)?, false));
    }
    let asked = publication
        .asked_in
        .map(|number| format!("Asked for in #{number}."))
        .unwrap_or_default();
    let title = defused(&text::shorten(&task.listed.request, 100));
    let mut fields = json!({"title": title, "head": head, "base": publication.base, "body": described(&asked, task), "draft": publication.draft});
    // GitHub needs this only for a fork that has its parent's owner.
    if publication.head != api.repository && api.repository.starts_with(&format!("{owner}/")) {
        fields["head_repo"] = format!("{owner}/{name}").into();
    }
    // A call that failed may have worked.
    let pull = api
        .create_pull(fields)
        .or_else(|error| api.open_pull_of(&head).ok().flatten().ok_or(error))?;
    Ok((pull, true))
}
