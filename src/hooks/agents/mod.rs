//! Hooks in other coding agents. The prompt hook notes the request, and the stop hook checks the work.

pub mod command;
mod protocol;
mod session;
pub mod settings;
mod stop;

pub use protocol::{Call, Reply};
pub use session::begin;
pub use stop::stop;

use crate::error::Result;
use crate::ledger::NotedRequest;
use crate::workspace::Workspace;
use crate::{secrets, text};

/// The most of a prompt that is noted. Beyond this it is a pasted log, and of no use in an intent.
const NOTED_BYTES: usize = 8 << 10;

/// Notes a prompt, and returns whether a turn has begun, for which [`begin`] is to run.
///
/// The user is waiting, so this takes no lock and does not look at the checkout.
pub fn prompt(workspace: &Workspace, call: &Call) -> Result<bool> {
    let repo = &workspace.repo;
    let words = call.prompt.trim();
    if stop::is_reason(words) {
        return Ok(false);
    }
    let Some(head) = repo.commit_named("HEAD") else {
        return Ok(false);
    };
    session::mark_prompt(repo, &call.session, head)?;
    if !words.is_empty() {
        let branch = repo.current_branch();
        NotedRequest::new(&call.session, branch, head.to_string(), scrubbed(words)).save(repo)?;
    }
    Ok(true)
}

/// A prompt without its secrets, cut to the length that is noted.
fn scrubbed(words: &str) -> String {
    // The first cut is generous, so that a secret which the second would halve is still found whole.
    let searched = text::abridge(words, 8 * NOTED_BYTES);
    secrets::learn_from_prose(&searched);
    text::printable(&text::abridge(&secrets::clean(&searched), NOTED_BYTES))
}
