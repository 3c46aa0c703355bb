//! The files that both the request and the intent name. Checks can pass without them, so the model
//! has to change each one or say why it does not.

use crate::code::Mentions;
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::record::Intent;
use crate::text;

/// The intent's files that the request or a later note names.
pub fn named_files(intent: &Intent) -> Vec<String> {
    let notes = intent.notes();
    let mentions = Mentions::new(&intent.request, &notes);
    let said = format!("{}\n{}", intent.request, notes.join("\n"));
    let mut named = intent.files.clone();
    named.retain(|path| mentions.names_path(path) || is_named_by_title(&said, path));
    named
}

/// Whether `said` speaks of a file such as `README.md` as "the README" or "the readme".
fn is_named_by_title(said: &str, path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let stem = name.split('.').next().unwrap_or(name);
    // Only a name in capitals counts, since a stem such as `main` is also an ordinary word.
    let is_title = stem.len() > 3 && stem.chars().all(|c| c.is_ascii_uppercase());
    is_title
        && said
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .any(|word| word.eq_ignore_ascii_case(stem))
}

/// Why a task that leaves these files as they were is unfinished.
pub fn untouched_reason(paths: &[String]) -> String {
    format!(
        "the request names {}, which the model did not change",
        text::some_of(paths)
    )
}

/// The named files of one run, with the trees that tell whether they were touched.
pub struct NamedFiles {
    paths: Vec<String>,
    /// Where the task started.
    base: Oid,
    /// Where this run started. A revision that takes an earlier edit back touches its file too.
    start: Oid,
}

impl NamedFiles {
    /// Finds the intent's named files, for a run that starts from the tree `start`.
    pub fn new(intent: &Intent, base: Oid, start: Oid) -> Self {
        Self {
            paths: named_files(intent),
            base,
            start,
        }
    }

    /// The named files that neither the task nor this run has changed in `tree`.
    pub fn untouched(&self, repo: &Repo, tree: Oid) -> Result<Vec<String>> {
        let mut untouched = Vec::new();
        for path in &self.paths {
            let now = repo.entry(tree, path)?;
            if now == repo.entry(self.base, path)? && now == repo.entry(self.start, path)? {
                untouched.push(path.clone());
            }
        }
        Ok(untouched)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_in_capitals_is_named_without_its_extension() {
        assert!(is_named_by_title("and update the readme.", "README.md"));
        assert!(is_named_by_title("更新CHANGELOG", "docs/CHANGELOG.rst"));
        assert!(!is_named_by_title("make shipping free", "src/shipping.rs"));
        assert!(!is_named_by_title("rename readme_path", "README.md"));
    }
}
