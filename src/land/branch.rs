//! Makes a record for an ordinary branch.

use crate::audit::{self, Subject};
use crate::error::Result;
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
    let mut subjects = repo.subjects(Some(fork), subject.tip, MOST_SUBJECTS)?;
    subjects.reverse();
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
    // Whoever verifies or approves a branch has not thereby asked for it.
    if let Some(first) = audit::code_commits(repo, subject.tip, subject.target.tip)?.pop() {
        intent.requester = first.author;
    }
    intent.add_turn(Trigger::Verify, None);
    Ok(intent)
}
