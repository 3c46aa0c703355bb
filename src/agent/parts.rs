//! Cuts a change into the parts that a deep review reads one by one.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::browse::file_name;
use crate::lang::outline;
use crate::record::{FileChange, FileState, Unread};
use crate::{lang, text};

/// The most lines of a deleted file that are shown in full.
const DELETED_LINES: usize = 40;

/// The most bytes for the names of the changed files that are not shown.
const NAMES_BYTES: usize = 1000;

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

/// The rest of the change, as it is shown beside one part.
#[derive(Serialize)]
pub struct Surroundings {
    /// Other changes that help to understand the part. They do not count as reviewed.
    shown: Vec<Piece>,
    /// The paths of all others, as a list in words.
    left_out: String,
}

fn part_bytes(context: usize) -> usize {
    (context / 3).clamp(*PART_BYTES.start(), *PART_BYTES.end())
}

/// A file's name up to its first dot, which `base.js` and `base.d.ts` share.
fn stem(path: &str) -> &str {
    file_name(path).split('.').next().unwrap_or_default()
}

/// The source among the `whole` change that fits beside `part`. A file that is named like one of the
/// part comes first, since one of the two often declares what the other implements.
pub fn surroundings(
    part: &[Piece],
    whole: &[(FileChange, Option<String>)],
    context: usize,
) -> Surroundings {
    let mut others: Vec<_> = whole.iter().collect();
    others.retain(|(change, _)| part.iter().all(|piece| piece.path != change.path));
    others.sort_by_key(|(change, _)| {
        part.iter()
            .all(|piece| stem(&piece.path) != stem(&change.path))
    });
    let mut room = part_bytes(context).saturating_sub(bytes_of(part));
    let mut shown = Vec::new();
    let mut left_out = Vec::new();
    for (change, patch) in others {
        if let Some(patch) = patch
            && lang::is_program(&change.path)
            && !lang::is_test(&change.path)
        {
            let own = pieces(change, &text::revealed(patch), usize::MAX);
            if bytes_of(&own) <= room {
                room -= bytes_of(&own);
                shown.extend(own);
                continue;
            }
        }
        left_out.push(change.path.as_str());
    }
    Surroundings {
        shown,
        left_out: text::abridge(&left_out.join(", "), NAMES_BYTES).into(),
    }
}

/// The patch that deletes a long file, without the bodies of its functions. What matters is what the
/// file offered and did when it was loaded, and who still relies on that.
fn without_bodies(path: &str, patch: &str) -> String {
    let lines: Vec<_> = patch
        .lines()
        .filter_map(|line| line.strip_prefix('-'))
        .collect();
    if lines.len() <= DELETED_LINES {
        return patch.into();
    }
    let mut functions = outline::of_file(path, &lines);
    functions.retain(|definition| !definition.has_members);
    let mut short = String::new();
    let mut next = 0;
    while let Some(line) = lines.get(next) {
        short += &format!("-{line}\n");
        let function = functions.iter().find(|function| function.header == next);
        next += 1;
        if let Some(function) = function
            && function.lines.end > next
        {
            let body = text::count(function.lines.end - next, "deleted line");
            short += &format!("-[{body} not shown]\n");
            next = function.lines.end;
        }
    }
    short
}

/// The parts for a model with this `context`, and the files that are in none.
pub fn cut(
    diffs: &[(FileChange, Option<String>)],
    context: usize,
) -> (Vec<Vec<Piece>>, Vec<Unread>) {
    let most = part_bytes(context);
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
    } else if change.after.is_none() {
        numbered_stretches(&without_bodies(&change.path, patch), most)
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
