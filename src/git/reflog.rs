//! Reads from HEAD's reflog which commits were made in this checkout.

use std::collections::HashSet;

use super::{Oid, Repo};

impl Repo {
    /// How many entries HEAD's reflog has.
    pub fn reflog_length(&self) -> usize {
        let count = self
            .git_here()
            .args(["rev-list", "--walk-reflogs", "--count", "HEAD", "--"]);
        // Git fails where the reflog is turned off.
        count.text().map_or(0, |count| count.parse().unwrap_or(0))
    }

    /// The commits that have been made in this checkout since HEAD's reflog had `length` entries.
    pub fn commits_made_since(&self, length: usize) -> HashSet<Oid> {
        let new = self.reflog_length().saturating_sub(length);
        let log = self
            .git_here()
            .args(["log", "--walk-reflogs", "--no-show-signature"])
            .args([
                "--format=%H %gs",
                &format!("--max-count={new}"),
                "HEAD",
                "--",
            ]);
        log.text()
            .unwrap_or_default()
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter(|(_, entry)| makes_a_commit(entry))
            .filter_map(|(id, _)| super::id(id))
            .collect()
    }
}

/// Whether a reflog's entry is for a new commit, and not for a move to one that was there. Git does
/// not translate these words.
fn makes_a_commit(entry: &str) -> bool {
    const COMMANDS: [&str; 4] = ["commit", "cherry-pick", "revert", "am"];
    const REBASE_STEPS: [&str; 7] = [
        "(pick)",
        "(reword)",
        "(edit)",
        "(squash)",
        "(fixup)",
        "(merge)",
        "(continue)",
    ];
    let (action, detail) = entry.split_once(": ").unwrap_or((entry, ""));
    let command = action.split(' ').next().unwrap_or_default();
    COMMANDS.contains(&command)
        || REBASE_STEPS.iter().any(|step| action.ends_with(step))
        || detail.starts_with("Merge made by")
}
