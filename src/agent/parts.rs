//! Cuts a change into the parts that a deep review reads one by one.

use std::ops::RangeInclusive;

use serde::Serialize;

use crate::record::{FileChange, FileState, Unread};
use crate::text;

/// The size of one part. A model reads a short prompt more closely than one that merely fits.
const PART_BYTES: RangeInclusive<usize> = 6000..=40_000;

/// The most parts that one run reads. What is read is carried forward, so the next run goes on from
/// there.
const MOST_PARTS: usize = 12;

/// The bytes that a line's number and its line end add to it, at most.
const NUMBER_BYTES: usize = 8;

/// A stretch of one file's diff, with line numbers.
#[derive(Clone, Serialize)]
pub struct Piece {
    pub path: String,
    /// The numbered lines, in a fence.
    text: String,
    /// Whether the file's diff has further pieces.
    partial: bool,
}

/// The parts for a model with this `context`, and the files that are in none.
pub fn cut(
    diffs: &[(FileChange, Option<String>)],
    context: usize,
) -> (Vec<Vec<Piece>>, Vec<Unread>) {
    let most = (context / 3).clamp(*PART_BYTES.start(), *PART_BYTES.end());
    let mut parts = Vec::new();
    let mut unread = Vec::new();
    for (change, patch) in diffs {
        let Some(patch) = patch else {
            unread.push(skipped(change, "it is binary or a submodule"));
            continue;
        };
        // A file is read whole or not at all, so its pieces are tried on a copy.
        let mut grown = parts.clone();
        for piece in pieces(change, &text::revealed(patch), most) {
            add_piece(&mut grown, piece, most);
        }
        if grown.len() <= MOST_PARTS {
            parts = grown;
        } else {
            unread.push(skipped(change, "it is beyond what one run reads"));
        }
    }
    (parts, unread)
}

fn skipped(change: &FileChange, reason: &str) -> Unread {
    Unread {
        path: change.path.clone(),
        reason: reason.into(),
    }
}

/// Adds `piece` to the last part, or to a new one if that would have more than `most` bytes.
fn add_piece(parts: &mut Vec<Vec<Piece>>, piece: Piece, most: usize) {
    match parts.last_mut() {
        Some(part) if bytes_of(part) + piece.text.len() <= most => part.push(piece),
        _ => parts.push(vec![piece]),
    }
}

fn bytes_of(part: &[Piece]) -> usize {
    part.iter().map(|piece| piece.text.len()).sum()
}

/// One file's patch, in pieces of about `most` bytes.
fn pieces(change: &FileChange, patch: &str, most: usize) -> Vec<Piece> {
    // A change of mode or an empty file has no lines, but the reviewer must still hear of it.
    let stretches = if patch.is_empty() {
        let before = mode_of(change.before.as_ref());
        let after = mode_of(change.after.as_ref());
        vec![format!(
            "No line changes. Before: {before}. After: {after}."
        )]
    } else {
        numbered_stretches(patch, most)
    };
    stretches
        .iter()
        .map(|lines| Piece {
            path: change.path.clone(),
            text: text::fenced("", lines.trim_end_matches('\n')),
            partial: stretches.len() > 1,
        })
        .collect()
}

fn mode_of(side: Option<&FileState>) -> String {
    side.map_or("absent".into(), |state| format!("mode {}", state.mode))
}

/// Numbers a patch's lines as they stand after the change, and cuts them into stretches of about
/// `most` bytes. A stretch of nothing but unchanged lines is left out.
fn numbered_stretches(patch: &str, most: usize) -> Vec<String> {
    let mut stretches = Vec::new();
    let mut current = String::new();
    let mut has_change = false;
    let mut number = 1;
    // A line that starts with a backslash is git's remark on a missing final line end.
    for line in patch.lines().filter(|line| !line.starts_with('\\')) {
        if let Some(header) = line.strip_prefix("@@") {
            number = first_new_line(header).unwrap_or(1).max(1);
            continue;
        }
        if !current.is_empty() && current.len() + line.len() + NUMBER_BYTES > most {
            if has_change {
                stretches.push(current);
            }
            current = String::new();
            has_change = false;
        }
        current += &format!("{number:>4} {line}\n");
        has_change |= line.starts_with(['+', '-']);
        // A removed line has no number after the change, so it shares that of the next line.
        if !line.starts_with('-') {
            number += 1;
        }
    }
    if has_change {
        stretches.push(current);
    }
    stretches
}

/// The 7 of a hunk header such as ` -3,4 +7,5 @@`.
fn first_new_line(header: &str) -> Option<u32> {
    let (_, new) = header.split_once('+')?;
    new.split([',', ' ']).next()?.parse().ok()
}
