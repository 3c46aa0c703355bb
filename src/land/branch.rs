//! Makes a record for an ordinary branch.

use crate::audit::{self, Subject};
use crate::error::Result;
use crate::record::{Intent, TaskId, Trigger};
use crate::workspace::Workspace;

/// An intent for a branch that a person or another tool made, from its commits' subjects.
pub fn describe_branch(
    workspace: &Workspace,
    subject: &Subject,
    id: Option<TaskId>,
) -> Result<Intent> {
    let (branch, fork) = (subject.require_branch()?, subject.fork(&workspace.repo)?);
    let mut subjects = workspace.repo.subjects(Some(fork), subject.tip, 20)?;
    subjects.reverse();
    let request = if subjects.concat().is_empty() {
        branch.into()
    } else {
        subjects.join("; ")
    };
    let mut intent = Intent::blank(
        id.unwrap_or_else(|| TaskId::generate(branch)),
        workspace.repo.identity()?,
        &request,
        &subject.target_to_record(&workspace.repo)?,
        fork.to_string(),
    );
    intent.branch = branch.into();
    // Whoever verifies or approves a branch has not thereby asked for it.
    if let Some(first) =
        audit::code_commits(&workspace.repo, subject.tip, subject.target.tip)?.pop()
    {
        intent.requester = first.author;
    }
    intent.add_turn(Trigger::Verify, None);
    Ok(intent)
}
