//! Finds the lines of a tree's files that match a pattern.

use regex::Regex;

use super::index::LARGEST_FILE;
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::{interrupt, text};

/// The lines of one file that match.
pub struct FileMatches {
    pub path: String,
    /// Each line's number, from 1, and its text.
    pub lines: Vec<(usize, String)>,
}

/// Searches the text files whose path is `wanted`, and returns those that have a match.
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
        Ok(FileMatches {
            path: path.clone(),
            lines: matching_lines(&text::decode(&bytes), pattern),
        })
    })?;
    found.retain(|file| !file.lines.is_empty());
    Ok(found)
}

fn matching_lines(text: &str, pattern: &Regex) -> Vec<(usize, String)> {
    // A NUL marks a binary file.
    if text.contains('\0') {
        return Vec::new();
    }
    (1..)
        .zip(text.lines())
        .filter(|(_, line)| pattern.is_match(line))
        .map(|(number, line)| (number, line.into()))
        .collect()
}
