//! Finds the tests that a model has written, so that the evidence can say that no person read them.

use crate::audit;
use crate::code::Source;
use crate::error::Result;
use crate::git::{Entry, Oid, Repo};
use crate::lang::Parsed;

/// The tests that `after` has and neither `base` nor `before` had, each as `path: name`.
pub fn invented_tests(repo: &Repo, base: Oid, before: Oid, after: Oid) -> Result<Vec<String>> {
    let changes = audit::code_changes(repo, before, after)?;
    // The names of all changed files are pooled, because a test that has only moved is not new.
    let mut old_names = Vec::new();
    for change in &changes {
        let path = &change.path;
        old_names.extend(test_names(repo, path, change.before)?);
        old_names.extend(test_names(repo, path, repo.entry(base, path)?)?);
    }
    let mut invented = Vec::new();
    for change in &changes {
        for name in test_names(repo, &change.path, change.after)? {
            if !old_names.contains(&name) {
                invented.push(format!("{}: {name}", change.path));
            }
        }
    }
    Ok(invented)
}

/// The names of the tests in one version of a file. What cannot be parsed has none.
fn test_names(repo: &Repo, path: &str, version: Option<Entry>) -> Result<Vec<String>> {
    if let Some(entry) = version
        && entry.is_file()
        && let Some(source) = Source::decode(&repo.blob(entry.id)?)
        && let Some(parsed) = Parsed::new(path, source.text())
    {
        return Ok(parsed.tests().into_iter().map(|(name, _)| name).collect());
    }
    Ok(Vec::new())
}
