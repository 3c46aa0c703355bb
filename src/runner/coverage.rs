//! Which lines of the watched files ran.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::RunOptions;

/// The line coverage of the watched files, from one run or from several.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coverage {
    /// For each file, the watched lines that hold code, and whether each ran.
    lines: BTreeMap<String, BTreeMap<usize, bool>>,
    /// The files of which anything ran, on a watched line or not.
    reached: BTreeSet<String>,
}

impl Coverage {
    /// Whether any watched file was seen to run.
    pub fn is_any(&self) -> bool {
        !self.reached.is_empty()
    }

    /// Whether anything in the file ran.
    pub fn reaches(&self, path: &str) -> bool {
        self.reached.contains(path)
    }

    /// Whether each watched line of the file ran, or `None` for a file that was not measured.
    pub fn lines(&self, path: &str) -> Option<&BTreeMap<usize, bool>> {
        self.lines.get(path)
    }

    /// Whether a watched line ran.
    pub fn has_run(&self, path: &str, line: usize) -> bool {
        self.lines(path).and_then(|lines| lines.get(&line)) == Some(&true)
    }

    /// Adds another run's coverage. A line ran if it did in either.
    pub fn merge(&mut self, other: &Self) {
        self.reached.extend(other.reached.iter().cloned());
        for (path, lines) in &other.lines {
            let known = self.lines.entry(path.clone()).or_default();
            for (line, ran) in lines {
                *known.entry(*line).or_default() |= ran;
            }
        }
    }

    /// Notes that `lines` hold code, and whether it ran.
    pub(super) fn add(&mut self, path: &str, lines: impl IntoIterator<Item = usize>, ran: bool) {
        if ran {
            self.reached.insert(path.into());
        }
        let known = self.lines.entry(path.into()).or_default();
        for line in lines {
            *known.entry(line).or_default() |= ran;
        }
    }

    /// Adds an LCOV file, in which `SF:path` starts a file and `DA:line,count` gives one line.
    pub(super) fn add_lcov(&mut self, lcov: &str, options: &RunOptions) {
        let mut file = None;
        for row in lcov.lines() {
            if let Some(name) = row.strip_prefix("SF:") {
                file = watched_file(name, options);
            } else if let Some(fields) = row.strip_prefix("DA:")
                && let Some((path, watched)) = file
            {
                let mut fields = fields.split(',');
                let line = fields.next().and_then(|line| line.parse().ok());
                let ran = fields.next() != Some("0");
                self.add(path, line.filter(|line| watched.contains(line)), ran);
            }
        }
    }
}

/// The watched file that a coverage tool calls `name`, with its watched lines.
pub(super) fn watched_file<'a>(
    name: &str,
    options: &'a RunOptions,
) -> Option<(&'a String, &'a Vec<usize>)> {
    if let Some(exact) = options.watched.get_key_value(name) {
        return Some(exact);
    }
    // A tool names a file from its module or its own folder, so either path may be the longer.
    options
        .watched
        .iter()
        .filter(|(path, _)| Path::new(name).ends_with(path) || Path::new(path).ends_with(name))
        .max_by_key(|(path, _)| path.len())
}
