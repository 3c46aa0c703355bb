//! Finds the lines of a tree's files that match a pattern.

use regex::Regex;

use super::Source;
use super::index::LARGEST_FILE;
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::interrupt;

pub struct FileMatches {
    pub path: String,
    /// Each with its number, from 1.
    pub lines: Vec<(usize, String)>,
}

/// Among the text files whose path is `wanted`.
pub fn search(
    repo: &Repo,
    tree: Oid,
    pattern: &Regex,
    wanted: impl Fn(&str) -> bool,
) -> Result<Vec<FileMatches>> {
    let mut files = repo.blobs(tree)?;
    files.retain(|(path, _)| wanted(path));
    let mut found = repo.map(&files, |repo, (path, id)| {
        interrupt::check()?;
        let bytes = repo.small_blob(*id, LARGEST_FILE).unwrap_or_default();
        let text = match String::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') => text,
            Ok(_) => String::new(),
            Err(other) => Source::decode(other.as_bytes())
                .map(|source| source.text().into())
                .unwrap_or_default(),
        };
        let lines = (1..)
            .zip(text.lines())
            .filter(|(_, line)| pattern.is_match(line));
        Ok(FileMatches {
            path: path.clone(),
            lines: lines.map(|(at, line)| (at, line.into())).collect(),
        })
    })?;
    found.retain(|file| !file.lines.is_empty());
    Ok(found)
}
