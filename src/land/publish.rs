//! Shares a review, by pushing the branch that holds it.

use crate::audit::{self, Subject};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::report::Published;
use crate::text::shell_word;
use crate::workspace::Workspace;

/// Pushes the subject's branch with its reviews, as the user and without force.
pub fn publish_review(workspace: &Workspace, subject: &Subject) -> Result<Published> {
    let repo = &workspace.repo;
    let branch = subject.require_branch()?;
    let remote = review_remote(repo, subject)?;
    if has_unpublished_commits(repo, branch) {
        repo.publish(&remote, branch).map_err(|error| {
            error.hint(format!(
                "the review is committed here. If the branch has moved on {remote}, run \
                 `git fetch` and read what is new; otherwise try again: {}",
                push_command(&remote, branch)
            ))
        })?;
    }
    Ok(Published {
        remote,
        branch: branch.into(),
    })
}

/// The remote that a review of `subject` is published to. Fails if it cannot be published.
pub fn review_remote(repo: &Repo, subject: &Subject) -> Result<String> {
    let branch = subject.require_branch()?;
    if audit::is_protected(repo, branch)? {
        let message = format!("{branch} is protected, so pushing the review would land the change");
        return Err(Error::input(message).hint("review it without --push, then run `git push`"));
    }
    repo.remote_for(branch).ok_or_else(|| {
        Error::input("there is no remote to publish a review to").hint("git remote add origin URL")
    })
}

/// The command that publishes the subject's reviews, unless they are published or cannot be.
pub fn publish_command(repo: &Repo, subject: &Subject) -> Option<String> {
    let branch = subject.branch.as_deref()?;
    let remote = review_remote(repo, subject).ok()?;
    has_unpublished_commits(repo, branch).then(|| push_command(&remote, branch))
}

fn has_unpublished_commits(repo: &Repo, branch: &str) -> bool {
    match (repo.branch_tip(branch), repo.upstream(branch)) {
        (Some(local), Some((_, fetched))) => !repo.reaches(fetched, local),
        (local, _) => local.is_some(),
    }
}

fn push_command(remote: &str, branch: &str) -> String {
    format!("git push {} {}", shell_word(remote), shell_word(branch))
}
