//! Two states of a file, line by line, with their colours and the words that changed. Pure.

use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;
use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::highlight::highlight;
use crate::text::pattern;

/// After this, what is left is shown as replaced: longer, and still right.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Debug, Serialize)]
pub struct Line {
    /// Its numbers before and after. One that was added or removed lacks one of them.
    pub old: Option<usize>,
    pub new: Option<usize>,
    /// With its line end.
    pub text: String,
    /// Ranges count UTF-16 units, as a browser's strings do.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub colours: Vec<(usize, usize, &'static str)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<(usize, usize)>,
}

struct Side<'a> {
    lines: Vec<&'a str>,
    starts: Vec<usize>,
    colours: Vec<(Range<usize>, &'static str)>,
}

fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

impl<'a> Side<'a> {
    fn new(path: &str, text: &'a str) -> Self {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let starts = lines
            .iter()
            .scan(0, |at, line| Some(std::mem::replace(at, *at + line.len())))
            .collect();
        Self {
            lines,
            starts,
            colours: highlight(path, text),
        }
    }

    fn line(&self, index: usize, old: Option<usize>, new: Option<usize>) -> Line {
        let (text, start) = (self.lines[index], self.starts[index]);
        let first = self
            .colours
            .partition_point(|(range, _)| range.end <= start);
        let own = self.colours[first..]
            .iter()
            .take_while(|(range, _)| range.start < start + text.len());
        let (mut byte, mut unit) = (0, 0);
        let mut place = |at: usize| {
            let next = text.floor_char_boundary(at.saturating_sub(start)).max(byte);
            unit += units(&text[std::mem::replace(&mut byte, next)..next]);
            unit
        };
        let colours = own
            .map(|(range, kind)| (place(range.start), place(range.end), *kind))
            .collect();
        Line {
            old: old.map(|at| at + 1),
            new: new.map(|at| at + 1),
            text: text.into(),
            colours,
            changed: Vec::new(),
        }
    }
}

/// Every line of both, the removed before those that replace them.
pub fn lines(path: &str, before: &str, after: &str) -> Vec<Line> {
    let (old, new) = (Side::new(path, before), Side::new(path, after));
    let (mut all, deadline) = (Vec::new(), Some(Instant::now() + PATIENCE));
    for step in capture_diff_slices_deadline(Algorithm::Patience, &old.lines, &new.lines, deadline)
    {
        let (tag, olds, news) = step.as_tag_tuple();
        if tag == DiffTag::Equal {
            all.extend(
                olds.zip(news)
                    .map(|(was, is)| new.line(is, Some(was), Some(is))),
            );
            continue;
        }
        let mut removed: Vec<_> = olds.map(|at| old.line(at, Some(at), None)).collect();
        let mut added: Vec<_> = news.map(|at| new.line(at, None, Some(at))).collect();
        removed
            .iter_mut()
            .zip(&mut added)
            .for_each(|(was, is)| mark_words(was, is, deadline));
        all.extend(removed.into_iter().chain(added));
    }
    all
}

/// Lines that have little in common get no marks, since those would cover them.
fn mark_words(was: &mut Line, is: &mut Line, deadline: Option<Instant>) {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+|[ \t]+|(?s:.)"));
    let [old, new] = [&was.text, &is.text].map(|text| {
        WORD.find_iter(text)
            .map(|word| word.as_str())
            .collect::<Vec<_>>()
    });
    let steps = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
    if similar::get_diff_ratio(&steps, old.len(), new.len()) < 0.5 {
        return;
    }
    let (mut old_at, mut new_at) = (0, 0);
    for (tag, olds, news) in steps.iter().map(|step| step.as_tag_tuple()) {
        for (words, at, changed) in [
            (&old[olds], &mut old_at, &mut was.changed),
            (&new[news], &mut new_at, &mut is.changed),
        ] {
            let start = *at;
            *at += words.iter().map(|word| units(word)).sum::<usize>();
            changed.extend((tag != DiffTag::Equal && start < *at).then_some((start, *at)));
        }
    }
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
