//! Our git notes, which add to a commit without changing it.

use super::{Access, Oid, Repo};
use crate::error::Result;

/// The ref that holds our notes.
pub const NOTES: &str = "refs/notes/git-agent";

impl Repo {
    /// Whether this clone has our notes. Git does not fetch them unasked.
    pub fn has_notes(&self) -> bool {
        self.ref_id(NOTES).is_some()
    }

    /// Our note on `commit`.
    pub fn note(&self, commit: Oid) -> Option<Vec<u8>> {
        let note = self.store.find_note(Some(NOTES), commit).ok()?;
        Some(note.message_bytes().into())
    }

    /// Adds to the notes that `origin` has. Fails if someone else has added one meanwhile.
    pub fn publish_notes(&self, access: &Access, notes: &[(Oid, String)]) -> Result<()> {
        let old = self.remote_ref(access, NOTES)?;
        if old.is_some() {
            self.fetch(access, &format!("+{NOTES}:{NOTES}"))?;
        }
        for (commit, text) in notes {
            self.git()
                .anonymously()
                .args(["notes", "--ref", NOTES, "add", "--force"])
                .args(["--file", "-", &commit.to_string()])
                .input(text.as_str())
                .run()?;
        }
        self.swap_remote_ref(access, NOTES, old, self.ref_id(NOTES))
    }
}
