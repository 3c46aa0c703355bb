//! Walks commits.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;

use git2::{ErrorCode, Oid};
use sha2::{Digest, Sha256};

use super::{Change, Repo};
use crate::error::{Context, Error, Result};
use crate::record::TaskId;

pub struct Commit {
    pub id: Oid,
    pub parents: Vec<Oid>,
    /// `Name <email>`.
    pub author: String,
    pub authored_at: i64,
    pub committer: String,
    pub committed_at: i64,
    pub message: String,
}

impl Commit {
    fn of(commit: &git2::Commit) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let person = |who: &git2::Signature| {
            format!("{} <{}>", text(who.name_bytes()), text(who.email_bytes()))
        };
        let (author, committer) = (commit.author(), commit.committer());
        Self {
            id: commit.id(),
            parents: commit.parent_ids().collect(),
            author: person(&author),
            committer: person(&committer),
            committed_at: committer.when().seconds(),
            authored_at: author.when().seconds(),
            message: text(commit.message_bytes()),
        }
    }

    /// Made of its author and their time, which a rebase, a rewording and a cherry-pick all keep.
    pub fn mark(&self) -> String {
        format!(
            "{:.12x}",
            Sha256::digest(format!("{} {}", self.author, self.authored_at))
        )
    }

    /// Those that its trailers name.
    pub fn tasks(&self) -> impl Iterator<Item = TaskId> {
        self.message.lines().filter_map(|line| {
            line.trim()
                .strip_prefix("Agent-Task: ")?
                .to_owned()
                .try_into()
                .ok()
        })
    }

    /// Its author and its co-authors.
    pub fn writers(&self) -> impl Iterator<Item = String> {
        let trailers = self.message.lines().filter_map(|line| line.split_once(':'));
        let others = trailers.filter(|(key, _)| key.trim().eq_ignore_ascii_case("co-authored-by"));
        others
            .map(|(_, person)| person.trim().into())
            .chain([self.author.clone()])
    }

    pub fn names_task(&self, id: &TaskId) -> bool {
        self.tasks().any(|named| named == *id)
    }
}

impl Repo {
    pub fn merge_base(&self, one: Oid, other: Oid) -> Result<Oid> {
        self.store
            .merge_base(one, other)
            .map_err(|cause| match cause.code() {
                _ if self.store.is_shallow() => {
                    Error::failure("this shallow clone lacks the commit where the branches part")
                        .hint("git fetch --unshallow")
                }
                ErrorCode::NotFound => Error::input("the branch shares no history with its target")
                    .hint("name another target with --base"),
                _ => Error::failure(format!(
                    "could not find the merge base: {}",
                    cause.message()
                )),
            })
    }

    pub fn has_several_merge_bases(&self, one: Oid, other: Oid) -> bool {
        self.store
            .merge_bases(one, other)
            .is_ok_and(|bases| bases.len() > 1)
    }

    /// The tree that a merge would give, without the paths in conflict.
    pub fn merged_tree(&self, ours: Oid, theirs: Oid) -> Result<Oid> {
        let [ours, theirs] = [ours, theirs].map(|id| self.store.find_commit(id));
        let merged = || self.store.merge_commits(&ours?, &theirs?, None);
        merged()
            .and_then(|index| self.without_conflicts(index))
            .context("try the merge")
    }

    /// `tree` with the change from `from` to `to` taken back, and without the paths in conflict.
    pub fn reverted_tree(&self, tree: Oid, from: Oid, to: Oid) -> Result<Oid> {
        let read = |id| self.store.find_object(id, None)?.peel_to_tree();
        let merged = || {
            self.store
                .merge_trees(&read(to)?, &read(tree)?, &read(from)?, None)
        };
        merged()
            .and_then(|index| self.without_conflicts(index))
            .context("try the revert")
    }

    fn without_conflicts(&self, mut index: git2::Index) -> Result<Oid, git2::Error> {
        let conflicts: Vec<_> = index
            .conflicts()?
            .flatten()
            .flat_map(|c| [c.ancestor, c.our, c.their])
            .flatten()
            .collect();
        for entry in conflicts {
            // Each side names the path again.
            let _ = index.conflict_remove(std::ffi::OsStr::from_bytes(&entry.path).as_ref());
        }
        index.write_tree_to(&self.store)
    }

    /// What a commit itself wrote. For a merge, that is what git would not have written by itself.
    pub fn own_changes(&self, commit: &Commit) -> Result<Vec<Change>> {
        let first = commit
            .parents
            .first()
            .map_or_else(|| self.empty_tree(), |first| Ok(*first))?;
        let mut changes = self.changes(first, commit.id)?;
        let keep_unlike = |changes: &mut Vec<Change>, other| {
            let unlike: HashSet<_> = self
                .changes(other, commit.id)?
                .into_iter()
                .map(|change| change.path)
                .collect();
            changes.retain(|change| unlike.contains(&change.path));
            Ok::<_, Error>(())
        };
        commit
            .parents
            .iter()
            .skip(1)
            .try_for_each(|&parent| keep_unlike(&mut changes, parent))?;
        if let ([ours, theirs], false) = (&commit.parents[..], changes.is_empty()) {
            keep_unlike(&mut changes, self.merged_tree(*ours, *theirs)?)?;
        }
        Ok(changes)
    }

    /// The signature in a commit, unchecked.
    pub fn signature(&self, commit: Oid) -> Option<Vec<u8>> {
        Some(self.store.extract_signature(&commit, None).ok()?.0.to_vec())
    }

    /// Gives the address that the `.mailmap` of `tree` has for a name and an address.
    pub fn mailmap(&self, tree: Oid) -> Result<impl Fn(&str, &str) -> Option<String>> {
        let text = self.read(tree, ".mailmap")?.unwrap_or_default();
        let map = git2::Mailmap::from_buffer(&String::from_utf8_lossy(&text)).ok();
        Ok(move |name: &str, email: &str| {
            let given =
                git2::Signature::now(if name.is_empty() { email } else { name }, email).ok()?;
            Some(
                String::from_utf8_lossy(
                    map.as_ref()?.resolve_signature(&given).ok()?.email_bytes(),
                )
                .to_lowercase(),
            )
        })
    }

    /// Whether `commit` is `tip` or in its history.
    pub fn reaches(&self, tip: Oid, commit: Oid) -> bool {
        tip == commit || self.store.graph_descendant_of(tip, commit).unwrap_or(false)
    }

    /// The subjects of the newest `most` commits that `tip` has and `base` lacks, merges aside.
    pub fn subjects(&self, base: Option<Oid>, tip: Oid, most: usize) -> Result<Vec<String>> {
        let walk = || -> Result<_, git2::Error> {
            let mut walk = self.store.revwalk()?;
            walk.push(tip)?;
            base.map(|base| walk.hide(base)).transpose()?;
            let commits = walk
                .flatten()
                .filter_map(|id| self.store.find_commit(id).ok());
            let subject = |c: git2::Commit| {
                String::from_utf8_lossy(c.summary_bytes().unwrap_or_default()).into()
            };
            Ok(commits
                .filter(|commit| commit.parent_count() < 2)
                .take(most)
                .map(subject)
                .collect())
        };
        walk().context("read the history")
    }

    pub fn commit(&self, id: Oid) -> Result<Commit> {
        self.store
            .find_commit(id)
            .map(|commit| Commit::of(&commit))
            .context(format!("read the commit {id}"))
    }

    /// The newest commit that HEAD has from before `time`, other than those that `known` has too
    /// if HEAD has gone on from there.
    pub fn last_commit_before(&self, time: jiff::Timestamp, known: Oid) -> Result<Option<Oid>> {
        let Some(head) = self.commit_named("HEAD").filter(|&head| head != known) else {
            return Ok(None);
        };
        let list = [
            "rev-list",
            "--max-count=1",
            &format!("--min-age={}", time.as_second() - 1),
            &head.to_string(),
        ];
        Ok(self
            .git()
            .args(list)
            .args(self.reaches(head, known).then(|| format!("^{known}")))
            .ids()?
            .pop())
    }

    pub fn is_shallow(&self) -> bool {
        self.store.is_shallow()
    }

    /// The commits in the history of `tip` that changed `path`, newest first.
    pub fn commits_changing(&self, tip: Oid, path: &str) -> Result<Vec<Oid>> {
        let list = self.git().args([
            "rev-list",
            &tip.to_string(),
            "--",
            &format!(":(top,literal){path}"),
        ]);
        list.ids()
    }

    /// Like [`Self::commits_changing`], on every side of every merge, and for those that `known` lacks.
    pub fn all_commits_changing(
        &self,
        tip: Oid,
        known: Option<Oid>,
        path: &str,
    ) -> Result<Vec<Oid>> {
        let list = self.git().args([
            "--no-replace-objects",
            "rev-list",
            "--full-history",
            &tip.to_string(),
        ]);
        let list = list
            .args(known.map(|known| format!("^{known}")))
            .args(["--", &format!(":(top,literal){path}")]);
        list.ids()
    }

    /// The commits that `tip` has and all of `others` lack, children first.
    pub fn commits(&self, tip: Oid, others: &[Oid]) -> Result<Vec<Commit>> {
        let walk = || -> Result<_, git2::Error> {
            let mut walk = self.store.revwalk()?;
            walk.set_sorting(git2::Sort::TOPOLOGICAL)?;
            walk.push(tip)?;
            // The empty tree, which stands for "no history", hides nothing.
            let mut others = others
                .iter()
                .filter(|&&other| self.store.find_commit(other).is_ok());
            others.try_for_each(|&other| walk.hide(other))?;
            walk.map(|id| Ok(Commit::of(&self.store.find_commit(id?)?)))
                .collect()
        };
        walk().context("read the history")
    }
}
