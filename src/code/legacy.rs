//! Saves an edit to a file in a legacy encoding, such as Latin-1 or Shift JIS, without knowing
//! which.
//!
//! These encodings agree on ASCII, so new text in ASCII can be written as it is. Each stretch of
//! other characters in the edited text must be one that the file had, and gets its old bytes back.

use std::cmp::Reverse;
use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// A line of the old file, with its line ending.
struct OldLine<'a> {
    bytes: &'a [u8],
    /// The line as it was shown.
    text: String,
}

/// A run of characters outside ASCII, in its line.
struct Stretch<'a> {
    before: &'a str,
    text: &'a str,
    after: &'a str,
}

/// A stretch from a line that the edit changed or removed, with the bytes that it stands for.
struct OldStretch<'a> {
    stretch: Stretch<'a>,
    bytes: &'a [u8],
}

/// The bytes for `text`, which is an edit of what `old` decodes to. The error says why there are
/// none.
pub fn encode(old: &[u8], text: &str) -> Result<Vec<u8>, String> {
    let mut old_lines = Vec::new();
    for bytes in old.split_inclusive(|&byte| byte == b'\n') {
        // Unlike at the start of a file, bytes that look like a byte order mark are text here.
        let (text, _had_errors) = encoding_rs::UTF_8.decode_without_bom_handling(bytes);
        old_lines.push(OldLine {
            bytes,
            text: text.into(),
        });
    }
    let new_lines: Vec<_> = text.split_inclusive('\n').collect();

    // Different bytes show as the same U+FFFD, so of two lines that look alike a diff may take the
    // wrong one to have stayed. Read from the other end, it then takes the other.
    let from_start = kept_lines(&old_lines, &new_lines, Direction::Forward);
    let from_end = kept_lines(&old_lines, &new_lines, Direction::Backward);
    let bytes = encode_lines(&old_lines, &new_lines, &from_start)?;
    if bytes != encode_lines(&old_lines, &new_lines, &from_end)? {
        return Err("the file is not UTF-8, and has lines that look alike but differ in their bytes, so it is unclear which are to stay. Leave those lines in place".into());
    }
    Ok(bytes)
}

/// The end from which two lists of lines are compared.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Forward,
    Backward,
}

/// For each new line, the number of the old line that it repeats, if there is one.
fn kept_lines(old: &[OldLine], new: &[&str], direction: Direction) -> Vec<Option<usize>> {
    let mut old_texts: Vec<_> = old.iter().map(|line| line.text.as_str()).collect();
    let mut new_texts = new.to_vec();
    if direction == Direction::Backward {
        old_texts.reverse();
        new_texts.reverse();
    }
    let mut kept = vec![None; new.len()];
    for step in capture_diff_slices(Algorithm::Myers, &old_texts, &new_texts) {
        if step.tag() != DiffTag::Equal {
            continue;
        }
        for (was, is) in step.old_range().zip(step.new_range()) {
            match direction {
                Direction::Forward => kept[is] = Some(was),
                Direction::Backward => kept[new.len() - 1 - is] = Some(old.len() - 1 - was),
            }
        }
    }
    kept
}

/// Copies the lines that are `kept`, and builds the others from ASCII and the stretches left over.
fn encode_lines(old: &[OldLine], new: &[&str], kept: &[Option<usize>]) -> Result<Vec<u8>, String> {
    let mut spare = spare_stretches(old, kept);
    let mut bytes = Vec::new();
    for (at, line) in new.iter().enumerate() {
        if let Some(was) = kept[at] {
            bytes.extend(old[was].bytes);
            continue;
        }
        let mut copied = 0;
        for range in outside_ascii(line.as_bytes()) {
            let stretch = Stretch::new(line, range.clone());
            let Some(old_bytes) = take_closest(&mut spare, &stretch) else {
                return Err(format!(
                    "the file is not UTF-8 and does not name its encoding, so new text in it must be ASCII, and line {} adds `{}`. Write that with an escape, or convert the file to UTF-8 first",
                    at + 1,
                    crate::text::shorten(stretch.text, 20)
                ));
            };
            bytes.extend(&line.as_bytes()[copied..range.start]);
            bytes.extend(old_bytes);
            copied = range.end;
        }
        bytes.extend(&line.as_bytes()[copied..]);
    }
    Ok(bytes)
}

/// The stretches of the old lines that are not `kept`, in order.
fn spare_stretches<'a>(old: &'a [OldLine], kept: &[Option<usize>]) -> Vec<OldStretch<'a>> {
    let mut is_kept = vec![false; old.len()];
    for &at in kept.iter().flatten() {
        is_kept[at] = true;
    }
    let mut spare = Vec::new();
    for (line, _) in old.iter().zip(is_kept).filter(|(_, is_kept)| !is_kept) {
        // ASCII always decodes as itself, so the bytes and the text have the same number of runs.
        let shown = outside_ascii(line.text.as_bytes());
        for (shown, saved) in shown.into_iter().zip(outside_ascii(line.bytes)) {
            spare.push(OldStretch {
                stretch: Stretch::new(&line.text, shown),
                bytes: &line.bytes[saved],
            });
        }
    }
    spare
}

/// Takes the bytes of the spare stretch that looks like `wanted`, and has the most text around it
/// in common. Among equals that is the first, since an edit seldom changes their order.
fn take_closest<'a>(spare: &mut Vec<OldStretch<'a>>, wanted: &Stretch) -> Option<&'a [u8]> {
    let closest = (0..spare.len())
        .filter(|&at| spare[at].stretch.text == wanted.text)
        .min_by_key(|&at| Reverse(spare[at].stretch.shared_context(wanted)))?;
    Some(spare.remove(closest).bytes)
}

/// The runs of bytes that are not ASCII.
fn outside_ascii(bytes: &[u8]) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let mut start = 0;
    for run in bytes.chunk_by(|one, next| one.is_ascii() == next.is_ascii()) {
        if !run.is_ascii() {
            runs.push(start..start + run.len());
        }
        start += run.len();
    }
    runs
}

impl<'a> Stretch<'a> {
    fn new(line: &'a str, range: Range<usize>) -> Self {
        Self {
            before: &line[..range.start],
            after: &line[range.end..],
            text: &line[range],
        }
    }

    /// How many characters on both sides are the same as around `other`.
    fn shared_context(&self, other: &Stretch) -> usize {
        let before = self.before.chars().rev().zip(other.before.chars().rev());
        let after = self.after.chars().zip(other.after.chars());
        before.take_while(|(own, theirs)| own == theirs).count()
            + after.take_while(|(own, theirs)| own == theirs).count()
    }
}
