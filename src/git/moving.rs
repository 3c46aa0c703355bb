//! Moves a branch together with its checkout: both or neither.
//!
//! Git changes the files first and the branch last. A note is written before, so that whatever ends
//! the move in between, this process or the next can put the files back.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::cleanup::release;
use super::command::Git;
use super::{Change, Entry, Oid, Repo};
use crate::error::{Context, Error, Result};
use crate::lock::Lock;
use crate::{file, interrupt, text};

/// Names the commit that git-agent itself is moving a branch to, which its hook then lets pass.
pub const OWN_MOVE: &str = "GIT_AGENT_MOVES_TO";

#[derive(Serialize, Deserialize)]
struct Move {
    branch: String,
    /// Empty for a new branch.
    from: String,
    to: String,
    checkout: Option<PathBuf>,
    /// The user had already staged these as they are to become, so git leaves them alone.
    staged: HashSet<String>,
}

impl Repo {
    /// Moves `branch` from `old` (`None` creates it) to `new`, along with its checkout if it has
    /// one. Nothing changes if someone else has moved it, or if uncommitted work is in the way.
    pub fn advance(&self, branch: &str, old: Option<Oid>, new: Oid) -> Result<()> {
        interrupt::arm();
        let _lock = Lock::wait_for(&self.local_folder().join("move.lock"))?;
        self.undo_move(true)?;
        if self.branch_tip(branch) != old {
            return Err(Error::failure(format!(
                "{branch} moved while git-agent was working on it"
            ))
            .hint(format!(
                "run the command again; this run's work is commit {new}"
            )));
        }
        if self.is_being_rebased(branch) {
            return Err(Error::failure(format!("{branch} is being rebased"))
                .hint("finish or abort the rebase, then run the command again"));
        }
        let (from, to) = (
            old.map(|id| id.to_string()).unwrap_or_default(),
            new.to_string(),
        );
        let checkout = if old.is_some() {
            self.checkout_of(branch)?
        } else {
            None
        };
        let staged = match checkout.as_ref().zip(old) {
            Some((folder, old)) => self.require_room(folder, old, new).map_err(|error| {
                error.hint(format!(
                    "commit or stash that work on {branch}, then run the command again"
                ))
            })?,
            None => HashSet::new(),
        };
        let step = Move {
            branch: branch.into(),
            from,
            to,
            checkout,
            staged,
        };
        let note = serde_json::to_vec(&step).context("note the move")?;
        file::replace(&self.note_of_move(), &note).context("note the move")?;
        let moved = self.carry_out(&step);
        self.undo_move(false)?;
        match moved {
            Err(error) if self.branch_tip(branch) != Some(new) => Err(error),
            _ => Ok(()),
        }
    }

    fn note_of_move(&self) -> PathBuf {
        self.local_folder().join("move.json")
    }

    /// Fails if a file of the user's is in the way. Returns the paths that are already staged.
    fn require_room(&self, folder: &Path, old: Oid, new: Oid) -> Result<HashSet<String>> {
        let (from, to) = (old.to_string(), new.to_string());
        Git::at(folder)
            .args(["update-index", "-q", "--refresh"])
            .output()?;
        Git::at(folder)
            .args(["read-tree", "--dry-run", "-m", "-u", &from, &to])
            .run()?;
        let staged =
            Git::at(folder).args(["diff-index", "--cached", "--name-only", "-z", &from, "--"]);
        let staged: HashSet<_> = staged.text_entries()?.into_iter().collect();
        // Git would write over an ignored file without a word.
        let is_taken = |change: &Change| {
            change.before.is_none()
                && !staged.contains(&change.path)
                && folder
                    .join(&change.path)
                    .symlink_metadata()
                    .is_ok_and(|data| !data.is_dir())
        };
        let changes = self.changes(old, new)?;
        let leaves: HashSet<_> = changes
            .iter()
            .filter(|c| c.after.is_none())
            .map(|c| c.path.to_lowercase())
            .collect();
        // Where case is ignored, or through a link, it may be a file that the move takes away.
        let is_leaving = |path: &str| {
            Path::new(&path.to_lowercase())
                .ancestors()
                .any(|place| leaves.contains(&*place.to_string_lossy()))
        };
        let taken: Vec<_> = changes
            .iter()
            .filter(|c| is_taken(c) && !is_leaving(&c.path))
            .map(|c| &c.path)
            .collect();
        match taken.is_empty() {
            true => Ok(staged),
            false => Err(Error::failure(format!(
                "ignored files would be overwritten: {}",
                text::some_of(&taken)
            ))),
        }
    }

    fn carry_out(
        &self,
        Move {
            branch,
            from,
            to,
            checkout,
            ..
        }: &Move,
    ) -> Result<()> {
        if let Some(folder) = checkout {
            let switch = Git::at(folder)
                .args(["read-tree", "-m", "-u", from, to])
                .run();
            switch.map_err(|error| {
                error.hint("nothing was changed; mend that, then run the command again")
            })?;
        }
        let name = format!("refs/heads/{branch}");
        // A reftable has one lock for all refs, which another task's hook may be holding.
        let git = self.git().args(["-c", "reftable.lockTimeout=10000"]);
        git.args(["update-ref", "-m", "git-agent", &name, to, from])
            .env(OWN_MOVE, to)
            .run()
    }

    /// Puts the files back if the noted move has not reached its branch. After one that `was_killed`,
    /// git's locks may be left, and the user may have gone on working.
    fn undo_move(&self, was_killed: bool) -> Result<()> {
        let Ok(note) = fs::read(self.note_of_move()) else {
            return Ok(());
        };
        if let Ok(step) = serde_json::from_slice::<Move>(&note)
            && self.branch_tip(&step.branch) == super::id(&step.from)
        {
            if was_killed {
                self.release_branch(&step.branch);
                release(&self.common.join("reftable/tables.list.lock"));
            }
            if let Some(folder) = self
                .checkout_of(&step.branch)?
                .filter(|now| Some(now) == step.checkout.as_ref())
            {
                self.put_back(&folder, &step, was_killed).map_err(|error| {
                    error.hint(format!(
                        "the checkout of {} is half changed; mend that, then run the command again",
                        step.branch
                    ))
                })?;
            }
        }
        fs::remove_file(self.note_of_move()).context("end the move")
    }

    fn put_back(&self, folder: &Path, step: &Move, was_killed: bool) -> Result<()> {
        let (Some(from), Some(to)) = (super::id(&step.from), super::id(&step.to)) else {
            return Ok(());
        };
        let git = || Git::at(folder);
        if was_killed {
            release(
                git()
                    .args([
                        "rev-parse",
                        "--path-format=absolute",
                        "--git-path",
                        "HEAD.lock",
                    ])
                    .text()?
                    .as_ref(),
            );
        }
        let marks = git().args(["ls-files", "-t", "-z"]).text_entries()?;
        let absent: HashSet<_> = marks
            .iter()
            .filter_map(|mark| mark.strip_prefix("S "))
            .collect();
        let mut changes = self.changes(from, to)?;
        changes.retain(|change| {
            !(step.staged.contains(&change.path)
                || was_killed && self.is_users_edit(folder, change))
        });
        for place in changes
            .iter()
            .filter(|change| change.before.is_none())
            .map(|c| folder.join(&c.path))
        {
            // A link on the way is still the old tree's, and what lies behind it is not ours.
            if !place
                .ancestors()
                .skip(1)
                .take_while(|above| *above != folder)
                .any(Path::is_symlink)
            {
                let _ = fs::remove_file(&place);
                let _ = place
                    .ancestors()
                    .skip(1)
                    .take_while(|above| *above != folder)
                    .try_for_each(fs::remove_dir);
            }
        }
        let entries = changes
            .iter()
            .map(|change| Entry::index_line(change.before, &change.path, to));
        git()
            .args(["update-index", "-z", "--index-info"])
            .paths(entries)
            .run()?;
        let old = changes
            .iter()
            .filter(|change| change.before.is_some())
            .map(|change| change.path.as_str());
        let (sparse, present): (Vec<_>, Vec<_>) = old.partition(|path| absent.contains(path));
        git()
            .args(["update-index", "--skip-worktree", "-z", "--stdin"])
            .paths(sparse)
            .run()?;
        git()
            .args(["checkout-index", "--force", "--index", "-z", "--stdin"])
            .paths(present)
            .run()
    }

    /// Whether the file holds anything but one of its two versions, or the start of the new one.
    fn is_users_edit(&self, folder: &Path, change: &Change) -> bool {
        let place = folder.join(&change.path);
        let Some(bytes) = file::read(&place).ok().filter(|_| !place.is_symlink()) else {
            return false;
        };
        let is_start = |new: Entry| {
            new.is_file()
                && self
                    .blob(new.id)
                    .is_ok_and(|whole| whole.starts_with(&bytes))
        };
        let is_version = |id| {
            [change.before, change.after]
                .into_iter()
                .flatten()
                .any(|entry| entry.id == id)
        };
        !change.after.is_some_and(is_start)
            && !Git::at(folder)
                .args(["hash-object", "--", &change.path])
                .id()
                .is_ok_and(is_version)
    }
}
