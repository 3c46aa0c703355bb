//! Turns a name into a commit. Anyone who can push chooses the names of tags and of remote
//! branches, so no order among them is safe, and a name that fits two is refused.

use std::collections::BTreeSet;

use super::{Oid, Repo};
use crate::error::{Error, Result};

impl Repo {
    /// A revision as git reads it, or a branch that only `origin` has.
    pub fn resolve(&self, revision: &str) -> Result<Option<Oid>> {
        let end = [revision.find(['~', '^', ':']), revision.find("@{")]
            .into_iter()
            .flatten()
            .min();
        let (name, steps) = revision.split_at(end.unwrap_or(revision.len()));
        let is_id = name.bytes().all(|byte| byte.is_ascii_hexdigit());
        if ["", "@", "HEAD"].contains(&name)
            || super::id(name).is_some_and(|id| id.object_format() == self.store.object_format())
        {
            return Ok(self.commit_named(revision));
        }
        let mut places = vec![name.to_owned()];
        if !name.starts_with("refs/") {
            places.extend(
                ["refs", "refs/heads", "refs/remotes", "refs/tags"]
                    .map(|kind| format!("{kind}/{name}")),
            );
            places.push(format!("refs/remotes/{name}/HEAD"));
            places.extend(
                self.branch_tip(name)
                    .is_none()
                    .then(|| format!("refs/remotes/origin/{name}")),
            );
        }
        let peeled = |place: String| Some((self.peeled(self.ref_id(&place)?)?, place));
        let mut meanings: Vec<_> = places.into_iter().filter_map(peeled).collect();
        let by_id = is_id
            .then(|| self.store.find_commit_by_prefix(name).ok())
            .flatten();
        meanings.extend(by_id.map(|commit| (commit.id(), commit.id().to_string())));
        if meanings
            .iter()
            .map(|(commit, _)| commit)
            .collect::<BTreeSet<_>>()
            .len()
            > 1
        {
            return Err(ambiguous(
                name,
                meanings.iter().map(|(_, place)| place.clone()).collect(),
            ));
        }
        Ok(match meanings.first() {
            Some((_, place)) => self.commit_named(&format!("{place}{steps}")),
            // A long name could end in an id, as the output of `git describe` does.
            None => self
                .commit_named(revision)
                .filter(|_| !name.starts_with("refs/")),
        })
    }
}

/// `meanings` are full names.
pub fn ambiguous(name: &str, meanings: Vec<String>) -> Error {
    Error::input(format!("`{name}` could mean {}", meanings.join(" or "))).hint(
        "give the full name of the one that you mean, and delete the other if it does not belong",
    )
}
