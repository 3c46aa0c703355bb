//! Chooses between a local branch and its namesake on the remote.

use super::is_protected;
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::text::shell_word;

/// The newest commit of `branch` that this clone knows, given that the branch is at `tip` here.
/// Fails if the local branch and the remote one have parted.
pub(super) fn newest_tip(repo: &Repo, branch: &str, tip: Oid) -> Result<Oid> {
    let Some((upstream, fetched)) = repo.upstream(branch) else {
        return Ok(tip);
    };
    if repo.reaches(tip, fetched) {
        return Ok(tip);
    }
    // On a protected branch, the remote's commits are the target and no part of the change.
    if is_protected(repo, branch)? {
        return with_fetched_records(repo, branch, tip);
    }
    if repo.reaches(fetched, tip) {
        return Ok(fetched);
    }
    // After a rebase or an amend here, the remote has only what the user has chosen to replace.
    if repo.once_had(branch, fetched) {
        return Ok(tip);
    }
    let local = shell_word(branch);
    let remote = shell_word(&upstream);
    let message =
        format!("{local} and {remote} have parted: each has commits that the other lacks");
    Err(Error::input(message).hint(format!(
        "put yours on top with `git rebase {remote} {local}`, \
         or drop yours with `git switch -C {local} {remote}`"
    )))
}

/// The tip of the branch's upstream if that only adds records, so that a fetched review counts
/// without a pull. Otherwise `tip` itself.
pub(super) fn with_fetched_records(repo: &Repo, branch: &str, tip: Oid) -> Result<Oid> {
    if let Some((_, fetched)) = repo.upstream(branch)
        && fetched != tip
        && repo.reaches(fetched, tip)
        && repo.fingerprint(fetched)? == repo.fingerprint(tip)?
    {
        return Ok(fetched);
    }
    Ok(tip)
}
