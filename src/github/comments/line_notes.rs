//! Reviewers' comments on lines, which go to the writer with the next revision.

use std::collections::{BTreeMap, BTreeSet};

use super::thread::Thread;
use crate::error::Result;
use crate::github::ActionsJob;
use crate::github::api::LineComment;
use crate::github::jobs::event::CommandCall;
use crate::github::jobs::order::LineNote;
use crate::input::MAX_REQUEST_BYTES;
use crate::text;

/// A comment with more bytes than this is abridged.
const LONGEST: usize = 4000;

/// Collects the comments by people with write access that were there at the command, and that no
/// revision has had. What does not fit waits for the next revision.
pub fn unsent(job: &ActionsJob, call: &CommandCall, thread: &Thread) -> Result<Vec<LineNote>> {
    let sent: BTreeSet<_> = thread
        .receipts()
        .flat_map(|receipt| receipt.notes)
        .collect();
    // Encoded, they must still fit in one variable.
    let mut room = (MAX_REQUEST_BYTES / 2).saturating_sub(call.comment.body.len());
    let mut can_write = BTreeMap::new();
    let mut notes = Vec::new();
    for comment in job.api.line_comments(call.number)? {
        let Some(user) = &comment.user else { continue };
        let is_later = comment.created_at > call.comment.created_at;
        if user.is_bot() || is_later || sent.contains(&comment.id) {
            continue;
        }
        // Each person costs one call, however many comments they have made.
        if !can_write.contains_key(&user.login) {
            can_write.insert(user.login.clone(), job.api.can_write(&user.login)?);
        }
        let body = comment.body.replace("\r\n", "\n");
        let note = format!(
            "{}: {}",
            place(&comment),
            text::abridge(body.trim(), LONGEST)
        );
        // Each note takes a line break too.
        let size = note.len() + 1;
        if can_write[&user.login] && size <= room {
            room -= size;
            notes.push(LineNote::new(comment.id, &note));
        }
    }
    Ok(notes)
}

/// Words what a comment is about, as in `src/a.rs:3-5`.
fn place(comment: &LineComment) -> String {
    let path = &comment.path;
    if comment.subject_type.as_deref() == Some("file") {
        return path.clone();
    }
    let Some(last) = comment.line else {
        return match comment.original_line {
            Some(line) => format!("{path}:{line} (in an earlier version)"),
            None => path.clone(),
        };
    };
    let mut place = match comment.start_line {
        Some(first) => format!("{path}:{first}-{last}"),
        None => format!("{path}:{last}"),
    };
    if comment.side.as_deref() == Some("LEFT") {
        place += " (before the change)";
    }
    place
}
