//! A change as lines that a reader can follow.

use encoding_rs::{Encoding, UTF_8};
use git2::DiffOptions;

use super::{Change, Repo};
use crate::error::{Context, Result};
use crate::paths;
use crate::record::DiffStat;

impl Repo {
    /// A change as a unified diff without its header; `None` for a binary file or a submodule.
    pub fn patch(&self, change: &Change) -> Result<Option<String>> {
        let mut sides = Vec::new();
        for side in [change.before, change.after] {
            sides.push(match side {
                Some(entry) if entry.is_submodule() => return Ok(None),
                Some(entry) => as_text(&change.path, self.blob(entry.id)?),
                None => Some(Vec::new()),
            });
        }
        // What a binary file has become is shown whole.
        let (before, Some(after)) = (sides[0].as_deref(), &sides[1]) else {
            return Ok(None);
        };
        if before.is_none() && after.is_empty() {
            return Ok(None);
        }
        let mut options = DiffOptions::new();
        let text = git2::Patch::from_buffers(
            before.unwrap_or_default(),
            None,
            after,
            None,
            Some(options.force_text(true)),
        )
        .and_then(|mut patch| patch.to_buf())
        .context(format!("compare {}", change.path))?;
        let text = String::from_utf8_lossy(&text);
        Ok(Some(
            text.find("\n@@").map_or("", |at| &text[at + 1..]).into(),
        ))
    }

    pub fn diffstat(&self, changes: &[Change]) -> Result<Vec<DiffStat>> {
        let stat = |change: &Change| {
            let patch = self.patch(change)?.unwrap_or_default();
            let count = |sign| patch.lines().filter(|line| line.starts_with(sign)).count();
            Ok(DiffStat {
                path: change.path.clone(),
                added: count('+'),
                removed: count('-'),
            })
        };
        changes.iter().map(stat).collect()
    }
}

/// `None` for a binary file. Interpreters pass over a NUL in a comment, so one alone makes no file
/// binary, and no bytes make a program so.
pub fn as_text(path: &str, bytes: Vec<u8>) -> Option<Vec<u8>> {
    let bytes = match Encoding::for_bom(&bytes) {
        Some((encoding, _)) if encoding != UTF_8 => {
            encoding.decode(&bytes).0.into_owned().into_bytes()
        }
        _ => bytes,
    };
    let is_odd =
        |c: &char| *c == char::REPLACEMENT_CHARACTER || c.is_control() && !c.is_whitespace();
    let is_text = !bytes.contains(&0)
        || paths::language(path).is_some()
        || bytes.starts_with(b"#!")
        || String::from_utf8_lossy(&bytes)
            .chars()
            .filter(is_odd)
            .count()
            * 10
            < bytes.len();
    is_text.then_some(bytes)
}
