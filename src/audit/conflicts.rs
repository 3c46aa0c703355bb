//! Finds the markers of an unresolved merge conflict that a change adds.

use std::collections::HashSet;

use crate::error::Result;
use crate::git::{Change, Repo};
use crate::text;

/// The place of the first new conflict marker in each changed file, as `PATH:LINE`.
pub fn conflict_markers(repo: &Repo, changes: &[Change]) -> Result<Vec<String>> {
    let old_contents: HashSet<_> = changes
        .iter()
        .filter_map(|change| Some(change.before?.id))
        .collect();
    let places = repo.map(changes, |repo, change| {
        // A file that has only moved brings nothing new.
        let Some(after) = change
            .after
            .filter(|after| after.is_file() && !old_contents.contains(&after.id))
        else {
            return Ok(None);
        };
        let Some(bytes) = repo.as_text(&change.path, repo.blob(after.id)?) else {
            return Ok(None);
        };
        let after = text::decode(&bytes);
        if !after.lines().any(is_marker) {
            return Ok(None);
        }
        let line = first_added(&repo.text_of(change.before)?, &after);
        Ok(line.map(|line| format!("{}:{line}", change.path)))
    })?;
    Ok(places.into_iter().flatten().collect())
}

/// The number of the first line of `after` with a marker that `before` lacks.
fn first_added(before: &str, after: &str) -> Option<usize> {
    let mut old: Vec<_> = before.lines().filter(|line| is_marker(line)).collect();
    for (index, line) in after.lines().enumerate() {
        if !is_marker(line) {
            continue;
        }
        let Some(position) = old.iter().position(|&marker| marker == line) else {
            return Some(index + 1);
        };
        old.swap_remove(position);
    }
    None
}

/// Whether a line opens or closes a conflict. The `=======` between the sides says nothing by
/// itself, since it also underlines headings.
fn is_marker(line: &str) -> bool {
    line.starts_with("<<<<<<< ") || line.starts_with(">>>>>>> ")
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFLICT: &str = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> wide\n";

    #[test]
    fn only_a_marker_that_is_new_counts() {
        assert_eq!(first_added("x\n", &format!("x\n{CONFLICT}")), Some(2));
        assert_eq!(first_added("", "a\n>>>>>>> wide\n"), Some(2));
        assert_eq!(first_added(CONFLICT, &CONFLICT.repeat(2)), Some(6));
        assert_eq!(first_added(CONFLICT, &format!("x\n{CONFLICT}")), None);
        assert_eq!(first_added("", "Heading\n=======\n<<<<<<<<<<\n"), None);
    }
}
