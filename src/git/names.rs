//! Turns a name into a commit. Anyone who can push chooses the names of tags and of remote
//! branches, so no order among them is safe, and a name that fits two commits is refused.

use super::{Oid, Repo};
use crate::error::{Error, Result};

/// One thing that a name could stand for.
struct Meaning {
    /// A ref's full name, or a commit's full id.
    full_name: String,
    commit: Oid,
}

impl Repo {
    /// Finds the commit of a revision as git reads it, or of a branch that only `origin` has.
    pub fn resolve(&self, revision: &str) -> Result<Option<Oid>> {
        let (name, steps) = split_steps(revision);
        let is_full_id =
            super::id(name).is_some_and(|id| id.object_format() == self.store.object_format());
        if is_full_id || ["", "@", "HEAD"].contains(&name) {
            return Ok(self.commit_named(revision));
        }
        let meanings = self.meanings(name);
        let Some(first) = meanings.first() else {
            // Git would look for a missing full name among the tags too.
            if name.starts_with("refs/") {
                return Ok(None);
            }
            // A long name could end in an id, as the output of `git describe` does.
            return Ok(self.commit_named(revision));
        };
        if meanings.iter().any(|other| other.commit != first.commit) {
            let full_names = meanings.into_iter().map(|meaning| meaning.full_name);
            return Err(ambiguous(name, full_names.collect()));
        }
        Ok(self.commit_named(&format!("{}{steps}", first.full_name)))
    }

    fn meanings(&self, name: &str) -> Vec<Meaning> {
        let mut full_names = vec![name.to_owned()];
        if !name.starts_with("refs/") {
            for kind in ["refs", "refs/heads", "refs/remotes", "refs/tags"] {
                full_names.push(format!("{kind}/{name}"));
            }
            full_names.push(format!("refs/remotes/{name}/HEAD"));
            // A local branch may well differ from its namesake on `origin`.
            if self.branch_tip(name).is_none() {
                full_names.push(format!("refs/remotes/origin/{name}"));
            }
        }
        let mut meanings = Vec::new();
        for full_name in full_names {
            if let Some(commit) = self.ref_id(&full_name).and_then(|id| self.peeled(id)) {
                meanings.push(Meaning { full_name, commit });
            }
        }
        if name.bytes().all(|byte| byte.is_ascii_hexdigit())
            && let Ok(commit) = self.store.find_commit_by_prefix(name)
        {
            meanings.push(Meaning {
                full_name: commit.id().to_string(),
                commit: commit.id(),
            });
        }
        meanings
    }
}

/// Splits a revision such as `main~2` into its name and the steps from there.
fn split_steps(revision: &str) -> (&str, &str) {
    let starts = [revision.find(['~', '^', ':']), revision.find("@{")];
    revision.split_at(starts.into_iter().flatten().min().unwrap_or(revision.len()))
}

/// The error for a name that could mean each of these full names.
pub fn ambiguous(name: &str, meanings: Vec<String>) -> Error {
    Error::input(format!("`{name}` could mean {}", meanings.join(" or "))).hint(
        "give the full name of the one that you mean, and delete the other if it does not belong",
    )
}
