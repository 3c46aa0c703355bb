//! Which lines of the watched files ran.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Question;

#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// Each line that holds code, and whether it ran.
    lines: BTreeMap<String, BTreeMap<usize, bool>>,
    /// The files of which anything ran.
    reached: BTreeSet<String>,
}

impl Coverage {
    pub fn is_any(&self) -> bool {
        !self.reached.is_empty()
    }

    pub fn reaches(&self, path: &str) -> bool {
        self.reached.contains(path)
    }

    /// `None` for a file that was not measured.
    pub fn lines(&self, path: &str) -> Option<&BTreeMap<usize, bool>> {
        self.lines.get(path)
    }

    pub fn merge(&mut self, other: &Self) {
        self.reached.extend(other.reached.iter().cloned());
        for (path, lines) in &other.lines {
            let known = self.lines.entry(path.clone()).or_default();
            lines
                .iter()
                .for_each(|(line, ran)| *known.entry(*line).or_default() |= ran);
        }
    }

    pub(super) fn add(&mut self, path: &str, lines: impl IntoIterator<Item = usize>, ran: bool) {
        self.reached.extend(ran.then(|| path.into()));
        let known = self.lines.entry(path.into()).or_default();
        lines
            .into_iter()
            .for_each(|line| *known.entry(line).or_default() |= ran);
    }

    pub(super) fn add_lcov(&mut self, text: &str, question: &Question) {
        let mut file = None;
        for line in text.lines() {
            if let Some(name) = line.strip_prefix("SF:") {
                file = watched(name, question);
            } else if let (Some((path, lines)), Some(fields)) = (file, line.strip_prefix("DA:")) {
                let mut fields = fields.split(',');
                let line = fields
                    .next()
                    .and_then(|line| line.parse().ok())
                    .filter(|line| lines.contains(line));
                self.add(path, line, fields.next() != Some("0"));
            }
        }
    }

    /// Each row is `file:line.column,line.column statements count`.
    pub(super) fn add_go(&mut self, text: &str, question: &Question) {
        let block = |row: &str| {
            let (name, rest) = row.rsplit_once(':')?;
            let numbers: Vec<usize> = rest.split(['.', ',', ' ']).flat_map(str::parse).collect();
            let [first, _, last, _, _, count] = numbers[..] else {
                return None;
            };
            Some((watched(name, question)?, first..=last, count > 0))
        };
        for ((path, lines), range, ran) in text.lines().filter_map(block) {
            self.add(
                path,
                lines.iter().copied().filter(|line| range.contains(line)),
                ran,
            );
        }
    }
}

/// A tool names a file from its module or its own folder.
fn watched<'a>(name: &str, question: &'a Question) -> Option<(&'a String, &'a Vec<usize>)> {
    let fits = |path: &str| Path::new(name).ends_with(path) || Path::new(path).ends_with(name);
    let longest = || {
        question
            .watched
            .iter()
            .filter(|(path, _)| fits(path))
            .max_by_key(|(path, _)| path.len())
    };
    question.watched.get_key_value(name).or_else(longest)
}
