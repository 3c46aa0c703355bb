//! Makes a record for an ordinary branch.

use crate::audit::{self, Subject};
use crate::error::Result;
use crate::git::Commit;
use crate::record::{Intent, TaskId, Trigger};
use crate::workspace::Workspace;

/// The most commits whose subjects make up the request.
const MOST_SUBJECTS: usize = 20;

/// An intent for a branch that a person or another tool made, from its commits' subjects.
pub fn describe_branch(
    workspace: &Workspace,
    subject: &Subject,
    id: Option<TaskId>,
) -> Result<Intent> {
    let repo = &workspace.repo;
    let branch = subject.require_branch()?;
    let fork = subject.fork(repo)?;
    let mut parent = None;
    // A protected branch has merged the tasks below it, and is not stacked on them.
    if !audit::is_protected(repo, branch)?
        && let Some(below) = audit::parent_of(repo, subject.tip, subject.target.tip, Some(branch))?
        && !audit::code_commits(repo, subject.tip, below.tip)?.is_empty()
    {
        parent = Some(below);
    }
    let mut commits = audit::code_commits(repo, subject.tip, subject.landed_history(repo)?)?;
    if let Some(parent) = &parent {
        commits.retain(|commit| !repo.reaches(parent.tip, commit.id));
    }
    let newest = commits.iter().take(MOST_SUBJECTS);
    let subjects: Vec<_> = newest.rev().map(Commit::subject).collect();
    let request = if subjects.iter().all(String::is_empty) {
        branch.into()
    } else {
        subjects.join("; ")
    };
    let mut intent = Intent::blank(
        id.unwrap_or_else(|| TaskId::generate(branch)),
        repo.identity()?,
        &request,
        &subject.target_to_record(repo)?,
        fork.to_string(),
    );
    intent.branch = branch.into();
    if let Some(parent) = parent {
        // Code that the parent's evidence does not cover is checked as this branch's own.
        if parent.is_checked {
            intent.base = parent.tip.to_string();
        }
        intent.parent = Some(parent.intent.id);
    }
    // Whoever verifies or approves a branch has not thereby asked for it.
    if let Some(first) = commits.pop() {
        intent.requester = first.author;
    }
    intent.add_turn(Trigger::Verify, None);
    Ok(intent)
}
