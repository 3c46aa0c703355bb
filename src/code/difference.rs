//! Compares two versions of a file line by line, with their colours and the words that changed.

use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;
use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::highlight::highlight;
use crate::text::pattern;

/// How long a diff may take. What is left then is shown as replaced, which is longer but right.
const DIFF_TIME: Duration = Duration::from_millis(500);

/// The share of their words that two lines must have in common for the others to be marked.
const MIN_LIKENESS: f32 = 0.5;

/// One line of a diff, as the page gets it. Its ranges count UTF-16 units, as a browser's strings
/// do.
#[derive(Debug, Serialize)]
pub struct Line {
    /// Its number before the change, unless it was added.
    pub old: Option<usize>,
    /// Its number after the change, unless it was removed.
    pub new: Option<usize>,
    /// Its text, with its line ending.
    pub text: String,
    /// The start, the end and the kind of each piece to colour.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub colours: Vec<(usize, usize, &'static str)>,
    /// The start and the end of each run of words that the other version lacks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<(usize, usize)>,
}

/// One version of the file.
struct ColouredText<'a> {
    lines: Vec<&'a str>,
    /// The byte at which each line starts.
    starts: Vec<usize>,
    /// The ranges of bytes to colour, in order, each with its kind.
    colours: Vec<(Range<usize>, &'static str)>,
}

impl<'a> ColouredText<'a> {
    fn new(path: &str, text: &'a str) -> Self {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let mut starts = Vec::new();
        let mut start = 0;
        for line in &lines {
            starts.push(start);
            start += line.len();
        }
        Self {
            lines,
            starts,
            colours: highlight(path, text),
        }
    }

    /// The line at `index`, with its positions in the old and the new version, all from 0.
    fn line(&self, index: usize, old: Option<usize>, new: Option<usize>) -> Line {
        let text = self.lines[index];
        let start = self.starts[index];
        let first = self
            .colours
            .partition_point(|(range, _)| range.end <= start);
        let mut counter = UnitCounter {
            text,
            bytes: 0,
            units: 0,
        };
        let mut colours = Vec::new();
        for (range, kind) in &self.colours[first..] {
            if range.start >= start + text.len() {
                break;
            }
            // A comment or a string may have begun on an earlier line.
            let from = counter.advance_to(range.start.saturating_sub(start));
            let to = counter.advance_to(range.end - start);
            colours.push((from, to, *kind));
        }
        Line {
            old: old.map(|at| at + 1),
            new: new.map(|at| at + 1),
            text: text.into(),
            colours,
            changed: Vec::new(),
        }
    }
}

/// Turns rising byte positions in a line into UTF-16 positions. It counts each character only once,
/// since a line of minified code can have thousands of colours.
struct UnitCounter<'a> {
    text: &'a str,
    bytes: usize,
    units: usize,
}

impl UnitCounter<'_> {
    /// The UTF-16 position of a byte. One past the line's end stands for the end.
    fn advance_to(&mut self, byte: usize) -> usize {
        let end = self.text.floor_char_boundary(byte).max(self.bytes);
        self.units += units(&self.text[self.bytes..end]);
        self.bytes = end;
        self.units
    }
}

fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

/// Every line of both versions, the removed before those that replace them.
pub fn lines(path: &str, before: &str, after: &str) -> Vec<Line> {
    let old = ColouredText::new(path, before);
    let new = ColouredText::new(path, after);
    let deadline = Some(Instant::now() + DIFF_TIME);
    let mut all = Vec::new();
    for step in capture_diff_slices_deadline(Algorithm::Patience, &old.lines, &new.lines, deadline)
    {
        if step.tag() == DiffTag::Equal {
            for (was, is) in step.old_range().zip(step.new_range()) {
                all.push(new.line(is, Some(was), Some(is)));
            }
            continue;
        }
        let mut removed: Vec<_> = step
            .old_range()
            .map(|at| old.line(at, Some(at), None))
            .collect();
        let mut added: Vec<_> = step
            .new_range()
            .map(|at| new.line(at, None, Some(at)))
            .collect();
        for (was, is) in removed.iter_mut().zip(&mut added) {
            mark_words(was, is, deadline);
        }
        all.append(&mut removed);
        all.append(&mut added);
    }
    all
}

/// Marks the words in which a line differs from the one that it replaces.
fn mark_words(was: &mut Line, is: &mut Line, deadline: Option<Instant>) {
    let old = split_words(&was.text);
    let new = split_words(&is.text);
    let steps = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
    // On lines that have little in common, the marks would cover everything.
    if similar::get_diff_ratio(&steps, old.len(), new.len()) < MIN_LIKENESS {
        return;
    }
    let edits = steps.iter().filter(|step| step.tag() != DiffTag::Equal);
    was.changed = unit_ranges(&old, edits.clone().map(|step| step.old_range()));
    is.changed = unit_ranges(&new, edits.map(|step| step.new_range()));
}

/// Splits a line into words, runs of space and single other characters, and drops nothing.
fn split_words(line: &str) -> Vec<&str> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+|[ \t]+|(?s:.)"));
    WORD.find_iter(line).map(|word| word.as_str()).collect()
}

/// Where each run of `words` starts and ends in their line. Empty runs are left out.
fn unit_ranges(words: &[&str], runs: impl Iterator<Item = Range<usize>>) -> Vec<(usize, usize)> {
    let mut starts = vec![0];
    let mut position = 0;
    for word in words {
        position += units(word);
        starts.push(position);
    }
    runs.filter(|run| !run.is_empty())
        .map(|run| (starts[run.start], starts[run.end]))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_word_is_marked_in_a_browsers_units() {
        let all = lines(
            "a.py",
            "a = 1\nb = '🙂' + old\n",
            "a = 1\nb = '🙂' + newer\nc",
        );
        let numbers: Vec<_> = all.iter().map(|line| (line.old, line.new)).collect();
        assert_eq!(
            numbers,
            [
                (Some(1), Some(1)),
                (Some(2), None),
                (None, Some(2)),
                (None, Some(3))
            ]
        );
        assert_eq!(
            (&all[2].colours[..], &all[2].changed[..]),
            (&[(4, 8, "string")][..], &[(11, 16)][..])
        );
    }
}
