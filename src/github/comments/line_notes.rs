//! Reviewers' comments on lines, which go to the writer with the next revision.

use std::collections::{BTreeMap, BTreeSet};

use super::thread::Thread;
use crate::error::Result;
use crate::github::Job;
use crate::github::api::LineComment;
use crate::github::jobs::event::Call;
use crate::github::jobs::order::LineNote;
use crate::input::MAX_REQUEST_BYTES;
use crate::text;

const LONGEST: usize = 4000;

/// Those by people with write access that were there at the command, and that no revision has had.
/// What does not fit waits for the next.
pub fn unsent(job: &Job, call: &Call, thread: &Thread) -> Result<Vec<LineNote>> {
    let sent: BTreeSet<_> = thread
        .receipts()
        .flat_map(|receipt| receipt.notes)
        .collect();
    // Encoded, they must still fit in one variable.
    let mut room = (MAX_REQUEST_BYTES / 2).saturating_sub(call.comment.body.len());
    let (mut notes, mut writers) = (Vec::new(), BTreeMap::new());
    for comment in job.api.line_comments(call.number)? {
        let is_due = !sent.contains(&comment.id) && comment.created_at <= call.comment.created_at;
        let Some(user) = comment
            .user
            .as_ref()
            .filter(|user| is_due && !user.is_bot())
        else {
            continue;
        };
        if !writers.contains_key(&user.login) {
            writers.insert(user.login.clone(), job.api.can_write(&user.login)?);
        }
        let text = format!(
            "{}: {}",
            place(&comment),
            text::abridge(comment.body.replace("\r\n", "\n").trim(), LONGEST)
        );
        if let Some(left) = room
            .checked_sub(text.len() + 1)
            .filter(|_| writers[&user.login])
        {
            room = left;
            notes.push(LineNote::new(comment.id, &text));
        }
    }
    Ok(notes)
}

fn place(comment: &LineComment) -> String {
    let LineComment {
        path,
        line,
        start_line,
        original_line,
        side,
        subject_type,
        ..
    } = comment;
    let side = if side.as_deref() == Some("LEFT") {
        " (before the change)"
    } else {
        ""
    };
    match (start_line, line, original_line) {
        _ if subject_type.as_deref() == Some("file") => path.clone(),
        (Some(first), Some(last), _) => format!("{path}:{first}-{last}{side}"),
        (None, Some(line), _) => format!("{path}:{line}{side}"),
        (_, None, Some(line)) => format!("{path}:{line} (in an earlier version)"),
        (_, None, None) => path.clone(),
    }
}
