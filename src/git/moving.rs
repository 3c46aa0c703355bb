//! Moves a branch together with its checkout: both or neither.
//!
//! Git changes the files first and the branch last. A journal is written before, so that whatever
//! ends the move in between, this process or the next can put the files back.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::cleanup::remove_stale_lock;
use super::command::Git;
use super::remote::id_or_empty;
use super::{Change, Entry, Oid, Repo};
use crate::error::{Context, Error, Result};
use crate::lock::Lock;
use crate::{file, interrupt, text};

/// The variable that names the commit to which git-agent itself is moving a branch. Its hook lets
/// that move pass.
pub const OWN_MOVE: &str = "GIT_AGENT_MOVES_TO";

/// A move that is under way, as the journal holds it.
#[derive(Serialize, Deserialize)]
struct BranchMove {
    branch: String,
    /// The old tip, which is empty for a new branch.
    from: String,
    to: String,
    /// The folder that has the branch checked out.
    checkout: Option<PathBuf>,
    /// The paths that the user had already staged as they are to become, which git leaves alone.
    staged: HashSet<String>,
}

/// Whose move is being undone.
#[derive(Clone, Copy, PartialEq)]
enum Mover {
    ThisProcess,
    /// Its git may have left locks, and the user may have gone on working since.
    KilledProcess,
}

impl Repo {
    /// Moves `branch` from `old` (`None` creates it) to `new`, along with its checkout if it has
    /// one. Nothing changes if someone else has moved it, or if uncommitted work is in the way.
    pub fn advance(&self, branch: &str, old: Option<Oid>, new: Oid) -> Result<()> {
        interrupt::arm();
        let _lock = Lock::wait_for(&self.local_folder().join("move.lock"))?;
        // With the lock taken, a journal can only be that of a process that is gone.
        self.settle_journal(Mover::KilledProcess)?;

        let planned = self.plan_move(branch, old, new)?;
        let journal = serde_json::to_vec(&planned).context("note the move")?;
        file::replace(&self.journal_path(), &journal).context("note the move")?;
        let result = self.carry_out(&planned);
        self.settle_journal(Mover::ThisProcess)?;
        // Git can fail, or be interrupted, after the branch has moved.
        if result.is_err() && self.branch_tip(branch) == Some(new) {
            return Ok(());
        }
        result
    }

    fn journal_path(&self) -> PathBuf {
        self.local_folder().join("move.json")
    }

    /// Fails if anything is known to stand in the way of the move.
    fn plan_move(&self, branch: &str, old: Option<Oid>, new: Oid) -> Result<BranchMove> {
        if self.branch_tip(branch) != old {
            let problem = format!("{branch} moved while git-agent was working on it");
            let hint = format!("run the command again; this run's work is commit {new}");
            return Err(Error::failure(problem).hint(hint));
        }
        if self.is_being_rebased(branch) {
            return Err(Error::failure(format!("{branch} is being rebased"))
                .hint("finish or abort the rebase, then run the command again"));
        }
        let mut planned = BranchMove {
            branch: branch.into(),
            from: id_or_empty(old),
            to: new.to_string(),
            checkout: None,
            staged: HashSet::new(),
        };
        if let Some(old) = old
            && let Some(checkout) = self.checkout_of(branch)?
        {
            planned.staged = self.require_room(&checkout, old, new).map_err(|error| {
                error.hint(format!(
                    "commit or stash that work on {branch}, then run the command again"
                ))
            })?;
            planned.checkout = Some(checkout);
        }
        Ok(planned)
    }

    /// Fails if a file of the user's is in the way. Returns the paths that are already staged.
    fn require_room(&self, checkout: &Path, old: Oid, new: Oid) -> Result<HashSet<String>> {
        let from = old.to_string();
        // Without a refresh, a file that was merely touched would count as edited.
        Git::in_checkout(checkout)
            .args(["update-index", "-q", "--refresh"])
            .output()?;
        Git::in_checkout(checkout)
            .args(["read-tree", "--dry-run", "-m", "-u"])
            .args([&from, &new.to_string()])
            .run()?;
        let staged: HashSet<String> = Git::in_checkout(checkout)
            .args(["diff-index", "--cached", "--name-only", "-z", &from, "--"])
            .text_entries()?
            .into_iter()
            .collect();

        // Git would write over an ignored file without a word.
        let changes = self.changes(old, new)?;
        let mut overwritten = occupied_paths(checkout, &changes);
        overwritten.retain(|path| !staged.contains(*path));
        if !overwritten.is_empty() {
            return Err(Error::failure(format!(
                "ignored files would be overwritten: {}",
                text::some_of(&overwritten)
            )));
        }
        Ok(staged)
    }

    fn carry_out(&self, planned: &BranchMove) -> Result<()> {
        let BranchMove { from, to, .. } = planned;
        if let Some(checkout) = &planned.checkout {
            Git::in_checkout(checkout)
                .args(["read-tree", "-m", "-u", from, to])
                .run()
                .map_err(|error| {
                    error.hint("nothing was changed; mend that, then run the command again")
                })?;
        }
        let name = format!("refs/heads/{}", planned.branch);
        // A reftable has one lock for all refs, which another task's hook may be holding.
        self.git()
            .setting("reftable.lockTimeout=10000")
            .env(OWN_MOVE, to)
            .args(["update-ref", "-m", "git-agent", &name, to, from])
            .run()
    }

    /// Puts the files back if the journal's move has not reached its branch, and removes the journal.
    fn settle_journal(&self, mover: Mover) -> Result<()> {
        let Ok(journal) = file::read(self.journal_path()) else {
            return Ok(());
        };
        if let Ok(planned) = serde_json::from_slice::<BranchMove>(&journal)
            && self.branch_tip(&planned.branch) == super::id(&planned.from)
        {
            let branch = &planned.branch;
            if mover == Mover::KilledProcess {
                self.release_branch(branch);
                remove_stale_lock(&self.common.join("reftable/tables.list.lock"));
            }
            // If the user has switched branches since, the files are no longer the move's.
            if let Some(checkout) = &planned.checkout
                && self.checkout_of(branch)? == planned.checkout
            {
                self.undo(checkout, &planned, mover).map_err(|error| {
                    error.hint(format!(
                        "the checkout of {branch} is half changed; mend that, then run the command again"
                    ))
                })?;
            }
        }
        fs::remove_file(self.journal_path()).context("end the move")
    }

    /// Takes back what a move has done to the checkout. A reset would destroy the user's other edits.
    fn undo(&self, checkout: &Path, planned: &BranchMove, mover: Mover) -> Result<()> {
        let (Some(from), Some(to)) = (super::id(&planned.from), super::id(&planned.to)) else {
            return Ok(());
        };
        let mut changes = self.changes(from, to)?;
        changes.retain(|change| !planned.staged.contains(&change.path));
        if mover == Mover::KilledProcess {
            remove_stale_lock(&Git::at(checkout).git_path("HEAD.lock")?);
            changes.retain(|change| !self.is_users_edit(checkout, change));
        }
        // This is asked first, because setting an entry clears its mark.
        let outside_sparse_checkout = skipped_paths(checkout)?;

        let mut sparse = Vec::new();
        let mut present = Vec::new();
        for change in &changes {
            if change.before.is_none() {
                remove_added_file(checkout, &change.path);
            } else if outside_sparse_checkout.contains(&change.path) {
                sparse.push(&change.path);
            } else {
                present.push(&change.path);
            }
        }
        let entries = changes
            .iter()
            .map(|change| Entry::index_line(change.before, &change.path, to));
        Git::in_checkout(checkout)
            .args(["update-index", "-z", "--index-info"])
            .paths(entries)
            .run()?;
        Git::in_checkout(checkout)
            .args(["update-index", "--skip-worktree", "-z", "--stdin"])
            .paths(sparse)
            .run()?;
        Git::in_checkout(checkout)
            .args(["checkout-index", "--force", "--index", "-z", "--stdin"])
            .paths(present)
            .run()
    }

    /// Whether the file holds anything but one of its two versions, or the start of the new one.
    fn is_users_edit(&self, checkout: &Path, change: &Change) -> bool {
        let place = checkout.join(&change.path);
        if place.is_symlink() {
            return false;
        }
        let Ok(bytes) = file::read(&place) else {
            return false;
        };
        // Git may have been killed while it was writing this file.
        if let Some(new) = change.after.filter(|entry| entry.is_file())
            && self.blob(new.id).is_ok_and(|all| all.starts_with(&bytes))
        {
            return false;
        }
        // Git does the hashing, so that its filters apply.
        let hash = Git::in_checkout(checkout).args(["hash-object", "--", &change.path]);
        let Ok(id) = hash.id() else {
            return true;
        };
        let mut versions = [change.before, change.after].into_iter().flatten();
        !versions.any(|version| version.id == id)
    }
}

/// The paths that `changes` add where the checkout has a file already.
fn occupied_paths<'a>(checkout: &Path, changes: &'a [Change]) -> Vec<&'a String> {
    let deleted: HashSet<PathBuf> = changes
        .iter()
        .filter(|change| change.after.is_none())
        .map(|change| change.path.to_lowercase().into())
        .collect();
    let mut occupied = Vec::new();
    for change in changes.iter().filter(|change| change.before.is_none()) {
        let found = checkout.join(&change.path).symlink_metadata();
        // Where case is ignored, or through a link, it may be a file that the move takes away.
        let lower = PathBuf::from(change.path.to_lowercase());
        let is_leaving = lower.ancestors().any(|place| deleted.contains(place));
        if found.is_ok_and(|data| !data.is_dir()) && !is_leaving {
            occupied.push(&change.path);
        }
    }
    occupied
}

/// The tracked paths that a sparse checkout keeps off the disk.
fn skipped_paths(checkout: &Path) -> Result<HashSet<String>> {
    let entries = Git::at(checkout)
        .args(["ls-files", "-t", "-z"])
        .text_entries()?;
    let skipped = entries.iter().filter_map(|entry| entry.strip_prefix("S "));
    Ok(skipped.map(String::from).collect())
}

/// Removes a file that a move has added, with the folders that hold nothing else.
fn remove_added_file(checkout: &Path, path: &str) {
    let place = checkout.join(path);
    let folders: Vec<&Path> = place
        .ancestors()
        .skip(1)
        .take_while(|folder| *folder != checkout)
        .collect();
    // A link on the way is still the old tree's, and what lies behind it is not ours.
    if folders.iter().any(|folder| folder.is_symlink()) {
        return;
    }
    let _ = fs::remove_file(&place);
    for folder in folders {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
}
