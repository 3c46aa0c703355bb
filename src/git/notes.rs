//! Our git notes, which add to a commit without changing it.

use git2::Oid;

use super::commit::ANYONE;
use super::{Access, Repo};
use crate::error::Result;

pub const NOTES: &str = "refs/notes/git-agent";

impl Repo {
    pub fn has_notes(&self) -> bool {
        self.ref_id(NOTES).is_some()
    }

    pub fn note(&self, commit: Oid) -> Option<Vec<u8>> {
        Some(
            self.store
                .find_note(Some(NOTES), commit)
                .ok()?
                .message_bytes()
                .into(),
        )
    }

    /// Adds to the notes that `origin` has.
    pub fn publish_notes(&self, access: &Access, notes: &[(Oid, String)]) -> Result<()> {
        let old = self.remote_ref(access, NOTES)?;
        if old.is_some() {
            self.fetch(access, &format!("+{NOTES}:{NOTES}"))?;
        }
        for (commit, text) in notes {
            let add = [
                "notes",
                "--ref",
                NOTES,
                "add",
                "--force",
                "--file",
                "-",
                &commit.to_string(),
            ];
            self.git()
                .args(ANYONE)
                .args(add)
                .input(text.as_str())
                .run()?;
        }
        self.swap_remote_ref(access, NOTES, old, self.ref_id(NOTES))
    }
}
