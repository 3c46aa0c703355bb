//! Reads commits, and walks their history.

use git2::{ErrorCode, Mailmap, Signature};
use sha2::{Digest, Sha256};

use super::command::spelling;
use super::{Oid, Repo};
use crate::error::{Context, Error, Result};
use crate::record::TaskId;
use crate::text;

/// A commit, copied out of libgit2.
pub struct Commit {
    pub id: Oid,
    pub parents: Vec<Oid>,
    /// The author, as `Name <email>`.
    pub author: String,
    /// The author's time, in seconds since 1970.
    pub authored_at: i64,
    /// The committer, as `Name <email>`.
    pub committer: String,
    /// The committer's time, in seconds since 1970.
    pub committed_at: i64,
    pub message: String,
}

impl Commit {
    fn of(commit: &git2::Commit) -> Self {
        let author = commit.author();
        let committer = commit.committer();
        Self {
            id: commit.id(),
            parents: commit.parent_ids().collect(),
            author: person(&author),
            authored_at: author.when().seconds(),
            committer: person(&committer),
            committed_at: committer.when().seconds(),
            message: spelling(commit.message_bytes()),
        }
    }

    /// The first paragraph of its message, on one line.
    pub fn subject(&self) -> String {
        let lines = self.message.trim_start().lines().map(str::trim);
        let paragraph: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        paragraph.join(" ")
    }

    /// A short name for the commit that a rebase, a rewording and a cherry-pick all keep. It is
    /// made of the author and their time.
    pub fn mark(&self) -> String {
        let digest = Sha256::digest(format!("{} {}", self.author, self.authored_at));
        format!("{digest:.12x}")
    }

    /// The tasks that the commit's trailers name.
    pub fn tasks(&self) -> impl Iterator<Item = TaskId> {
        // Every line counts, since a squash indents the trailers and one line of prose voids them.
        self.message.lines().filter_map(|line| {
            let id = line.trim().strip_prefix("Agent-Task: ")?;
            TaskId::try_from(id.to_owned()).ok()
        })
    }

    pub fn names_task(&self, id: &TaskId) -> bool {
        self.tasks().any(|named| named == *id)
    }

    /// The commit's co-authors and its author.
    pub fn writers(&self) -> impl Iterator<Item = String> {
        self.message
            .lines()
            .filter_map(|line| line.split_once(':'))
            .filter(|(key, _)| key.trim().eq_ignore_ascii_case("co-authored-by"))
            .map(|(_, person)| person.trim().into())
            .chain([self.author.clone()])
    }
}

fn person(signature: &Signature) -> String {
    let name = spelling(signature.name_bytes());
    let email = spelling(signature.email_bytes());
    format!("{name} <{email}>")
}

impl Repo {
    pub fn commit(&self, id: Oid) -> Result<Commit> {
        let commit = self.store.find_commit(id);
        Ok(Commit::of(
            &commit.context(format!("read the commit {id}"))?,
        ))
    }

    /// The signature in a commit, unchecked.
    pub fn signature(&self, commit: Oid) -> Option<Vec<u8>> {
        let (signature, _signed) = self.store.extract_signature(&commit, None).ok()?;
        Some(signature.to_vec())
    }

    pub fn is_shallow(&self) -> bool {
        self.store.is_shallow()
    }

    /// The commit at which two histories part.
    pub fn merge_base(&self, one: Oid, other: Oid) -> Result<Oid> {
        self.store.merge_base(one, other).map_err(|cause| {
            if self.is_shallow() {
                Error::failure("this shallow clone lacks the commit where the branches part")
                    .hint("git fetch --unshallow")
            } else if cause.code() == ErrorCode::NotFound {
                Error::input("the branch shares no history with its target")
                    .hint("name another target with --base")
            } else {
                let cause = cause.message();
                Error::failure(format!("could not find the merge base: {cause}"))
            }
        })
    }

    pub fn has_several_merge_bases(&self, one: Oid, other: Oid) -> bool {
        self.store
            .merge_bases(one, other)
            .is_ok_and(|bases| bases.len() > 1)
    }

    /// Whether `commit` is `tip`, or is in its history.
    pub fn reaches(&self, tip: Oid, commit: Oid) -> bool {
        tip == commit || self.store.graph_descendant_of(tip, commit).unwrap_or(false)
    }

    /// The commits that `tip` has and all of `others` lack, children first.
    pub fn commits(&self, tip: Oid, others: &[Oid]) -> Result<Vec<Commit>> {
        // The empty tree, which stands for "no history", hides nothing.
        let mut hidden = others.to_vec();
        hidden.retain(|&other| self.store.find_commit(other).is_ok());
        let walk = self.walk(tip, &hidden, git2::Sort::TOPOLOGICAL);
        let mut commits = Vec::new();
        for id in walk.context("read the history")? {
            let commit = id.and_then(|id| self.store.find_commit(id));
            commits.push(Commit::of(&commit.context("read the history")?));
        }
        Ok(commits)
    }

    /// The subjects of the newest commits that `tip` has and `base` lacks, up to `limit` of them.
    /// Merges are left out.
    pub fn subjects(&self, base: Option<Oid>, tip: Oid, limit: usize) -> Result<Vec<String>> {
        // An unsorted walk can stop early, and need not read the whole history first.
        let walk = self.walk(tip, base.as_slice(), git2::Sort::NONE);
        Ok(walk
            .context("read the history")?
            .flatten()
            .filter_map(|id| self.store.find_commit(id).ok())
            .filter(|commit| commit.parent_count() < 2)
            .take(limit)
            .map(|commit| spelling(commit.summary_bytes().unwrap_or_default()))
            .collect())
    }

    fn walk(
        &self,
        tip: Oid,
        hidden: &[Oid],
        order: git2::Sort,
    ) -> Result<git2::Revwalk<'_>, git2::Error> {
        let mut walk = self.store.revwalk()?;
        walk.set_sorting(order)?;
        walk.push(tip)?;
        for &commit in hidden {
            walk.hide(commit)?;
        }
        Ok(walk)
    }

    /// The commits in the history of `tip` that changed `path`, newest first.
    pub fn commits_changing(&self, tip: Oid, path: &str) -> Result<Vec<Oid>> {
        self.git()
            .args(["rev-list", &tip.to_string()])
            .args(["--", &format!(":(top,literal){path}")])
            .ids()
    }

    /// The newest commits in the history of `tip` that changed `path`, or any file if that is empty.
    /// Merges are left out.
    pub fn latest_commits(&self, tip: Oid, path: &str, most: usize) -> Result<Vec<Oid>> {
        let mut git = self
            .git()
            .args(["rev-list", "--no-merges", &format!("--max-count={most}")])
            .args([&tip.to_string(), "--"]);
        if !path.is_empty() {
            git = git.arg(format!(":(top,literal){path}"));
        }
        git.ids()
    }

    /// Like [`Self::commits_changing`], but on every side of every merge, and without the commits
    /// that `known` has.
    pub fn all_commits_changing(
        &self,
        tip: Oid,
        known: Option<Oid>,
        path: &str,
    ) -> Result<Vec<Oid>> {
        // A replace ref could hide a commit, and libgit2 heeds none either.
        self.git()
            .args(["--no-replace-objects", "rev-list", "--full-history"])
            .arg(tip.to_string())
            .args(known.map(|known| format!("^{known}")))
            .args(["--", &format!(":(top,literal){path}")])
            .ids()
    }

    /// Returns a function that gives, for a name and an address, the address that the `.mailmap`
    /// of `tree` has for them, in lower case.
    pub fn mailmap(&self, tree: Oid) -> Result<impl Fn(&str, &str) -> Option<String>> {
        let bytes = self.read(tree, ".mailmap")?.unwrap_or_default();
        let mailmap = Mailmap::from_buffer(&text::decode(&bytes)).ok();
        Ok(move |name: &str, email: &str| mapped_address(mailmap.as_ref()?, name, email))
    }
}

fn mapped_address(mailmap: &Mailmap, name: &str, email: &str) -> Option<String> {
    // libgit2 refuses a signature without a name.
    let name = if name.is_empty() { email } else { name };
    let given = Signature::now(name, email).ok()?;
    let mapped = mailmap.resolve_signature(&given).ok()?;
    Some(spelling(mapped.email_bytes()).to_lowercase())
}
