//! Says which paths a model may write to.

use crate::error::{Error, Result};
use crate::record::HOME;
use crate::text;

/// Refuses a path that no edit by a model may have.
pub fn require_writable(path: &str) -> Result<()> {
    if path.split('/').any(is_reserved) || path.contains(char::is_control) {
        let problem = format!("the model may not write to {}", text::one_line(path));
        return Err(Error::input(problem)
            .hint("name a file inside the repository, outside .git and .git-agent"));
    }
    Ok(())
}

/// Whether one part of a path leads out of the repository, or into git's files or our records.
fn is_reserved(name: &str) -> bool {
    // Some file systems ignore case, and there `.GIT` is `.git`.
    ["", ".", "..", ".git", HOME].contains(&name.to_lowercase().as_str())
}
