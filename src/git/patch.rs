//! A change as lines that a reader can follow.

use encoding_rs::{Encoding, UTF_8};
use git2::DiffOptions;

use super::{Change, Entry, Repo};
use crate::error::{Context, Result};
use crate::record::DiffStat;
use crate::text;

impl Repo {
    /// A change as a unified diff without its header. It is `None` for a binary file or a submodule.
    pub fn patch(&self, change: &Change) -> Result<Option<String>> {
        let mut sides = [change.before, change.after].into_iter().flatten();
        if sides.any(Entry::is_submodule) {
            return Ok(None);
        }
        let Some(after) = self.side_as_text(&change.path, change.after)? else {
            return Ok(None);
        };
        let before = match self.side_as_text(&change.path, change.before)? {
            Some(before) => before,
            None if after.is_empty() => return Ok(None),
            // The text that a binary file has become is shown whole.
            None => Vec::new(),
        };
        let mut options = DiffOptions::new();
        // libgit2 would take any file with a NUL for binary.
        options.force_text(true);
        let diff = git2::Patch::from_buffers(&before, None, &after, None, Some(&mut options))
            .and_then(|mut patch| patch.to_buf())
            .context(format!("compare {}", change.path))?;
        let diff = text::decode(&diff);
        let hunks = diff
            .find("\n@@")
            .map_or("", |header_end| &diff[header_end + 1..]);
        Ok(Some(hunks.into()))
    }

    /// How many lines each change adds and removes.
    pub fn diffstat(&self, changes: &[Change]) -> Result<Vec<DiffStat>> {
        let mut stats = Vec::new();
        for change in changes {
            let patch = self.patch(change)?.unwrap_or_default();
            stats.push(DiffStat {
                path: change.path.clone(),
                added: patch.lines().filter(|line| line.starts_with('+')).count(),
                removed: patch.lines().filter(|line| line.starts_with('-')).count(),
            });
        }
        Ok(stats)
    }

    /// A file's bytes for comparing by lines, or `None` if it is binary. UTF-16 becomes UTF-8.
    pub fn as_text(&self, path: &str, mut bytes: Vec<u8>) -> Option<Vec<u8>> {
        // UTF-8 stays as it is, so that a diff shows a byte order mark that comes or goes.
        if Encoding::for_bom(&bytes).is_some_and(|(encoding, _)| encoding != UTF_8) {
            bytes = text::decode(&bytes).into_owned().into_bytes();
        }
        // Interpreters pass over a NUL in a comment, so one could be used to hide code from a
        // review. Hence a program is never binary, and a few NULs make no other file so.
        let is_text = !bytes.contains(&0)
            || (self.conventions.is_source)(path)
            || bytes.starts_with(b"#!")
            || count_unprintable(&bytes) * 10 < bytes.len();
        is_text.then_some(bytes)
    }

    /// One side of a change as text. An absent side is empty.
    fn side_as_text(&self, path: &str, side: Option<Entry>) -> Result<Option<Vec<u8>>> {
        match side {
            Some(entry) => Ok(self.as_text(path, self.blob(entry.id)?)),
            None => Ok(Some(Vec::new())),
        }
    }
}

fn count_unprintable(bytes: &[u8]) -> usize {
    text::decode(bytes)
        .chars()
        .filter(|&c| c == char::REPLACEMENT_CHARACTER || c.is_control() && !c.is_whitespace())
        .count()
}
