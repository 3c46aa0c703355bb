//! Cuts a change into the parts that a deep review reads one by one.

use std::ops::RangeInclusive;

use serde::Serialize;

use crate::record::{self, FileChange, Unread};
use crate::text;

/// A model reads a short prompt more closely than one that merely fits.
const PART_BYTES: RangeInclusive<usize> = 6000..=40_000;

/// Bounds one run. What is read is carried forward, so the next run goes on from there.
const MOST_PARTS: usize = 12;

/// A stretch of one file's diff, with line numbers.
#[derive(Clone, Serialize)]
pub struct Piece {
    pub path: String,
    /// In a fence.
    text: String,
    /// The file's diff has further pieces.
    partial: bool,
}

/// The parts for a model with this `context`, and the files that are in none.
pub fn cut(
    diffs: &[(FileChange, Option<String>)],
    context: usize,
) -> (Vec<Vec<Piece>>, Vec<Unread>) {
    let most = (context / 3).clamp(*PART_BYTES.start(), *PART_BYTES.end());
    let (mut parts, mut unread) = (Vec::<Vec<Piece>>::new(), Vec::new());
    for (change, patch) in diffs {
        let mut skip = |reason: &str| {
            unread.push(Unread {
                path: change.path.clone(),
                reason: reason.into(),
            })
        };
        let Some(patch) = patch else {
            skip("it is binary or a submodule");
            continue;
        };
        let mut grown = parts.clone();
        for piece in pieces(change, &text::revealed(patch), most) {
            let size = |part: &[Piece]| part.iter().map(|piece| piece.text.len()).sum::<usize>();
            match grown
                .last_mut()
                .filter(|part| size(part) + piece.text.len() <= most)
            {
                Some(part) => part.push(piece),
                None => grown.push(vec![piece]),
            }
        }
        match grown.len() <= MOST_PARTS {
            true => parts = grown,
            false => skip("it is beyond what one run reads"),
        }
    }
    (parts, unread)
}

/// Numbers a patch's lines as they stand after the change, and cuts it to the size of a part.
fn pieces(change: &FileChange, patch: &str, most: usize) -> Vec<Piece> {
    let mut stretches = vec![(String::new(), false)];
    let mut number = 1u32;
    for line in patch.lines().filter(|line| !line.starts_with('\\')) {
        if let Some(header) = line.strip_prefix("@@") {
            let start = header
                .split_once('+')
                .and_then(|(_, new)| new.split([',', ' ']).next()?.parse().ok());
            number = start.unwrap_or(1u32).max(1);
            continue;
        }
        if stretches
            .last()
            .is_some_and(|(text, _)| !text.is_empty() && text.len() + line.len() + 8 > most)
        {
            stretches.push(Default::default());
        }
        if let Some((text, has_change)) = stretches.last_mut() {
            text.push_str(&format!("{number:>4} {line}\n"));
            *has_change |= line.starts_with(['+', '-']);
        }
        number += u32::from(!line.starts_with('-'));
    }
    if patch.is_empty() {
        let mode = |side: &Option<record::FileState>| {
            side.as_ref()
                .map_or("absent".into(), |state| format!("mode {}", state.mode))
        };
        stretches = vec![(
            format!(
                "No line changes. Before: {}. After: {}.",
                mode(&change.before),
                mode(&change.after)
            ),
            true,
        )];
    }
    stretches.retain(|(_, has_change)| *has_change);
    let partial = stretches.len() > 1;
    stretches
        .into_iter()
        .map(|(lines, _)| Piece {
            path: change.path.clone(),
            text: text::fenced("", lines.trim_end_matches('\n')),
            partial,
        })
        .collect()
}
