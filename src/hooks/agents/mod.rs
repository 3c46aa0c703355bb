//! Hooks in other coding agents. The prompt hook notes the request, the tool hooks note which edits
//! are the agent's, and the stop hook checks those.
//!
//! Every hook takes a snapshot of the checkout, and the [`Journal`] puts what has changed since the
//! last one down to the conversations that were able to change it.

mod authors;
pub mod command;
mod conversation;
mod journal;
mod marks;
mod origins;
mod protocol;
mod replies;
pub mod settings;
mod snapshot;
mod stop;
mod work;

pub use protocol::{Call, Reply};
pub use stop::stop;

use crate::error::Result;
use crate::git::Repo;
use crate::ledger::NotedRequest;
use crate::report::agent_hook;
use crate::workspace::Workspace;
use crate::{secrets, text};
use journal::Journal;

/// The most of a prompt that is noted. Beyond this it is a pasted log, and of no use in an intent.
const NOTED_BYTES: usize = 8 << 10;

/// Notes a prompt, and returns whether a turn has begun, for which [`begin`] is to run.
///
/// The user is waiting, so this takes no lock and does not look at the checkout.
pub fn prompt(workspace: &Workspace, call: &Call) -> Result<bool> {
    let repo = &workspace.repo;
    let words = call.prompt.trim();
    // A subagent's prompt is written by the agent.
    if call.is_subagent || agent_hook::is_reason(words) {
        return Ok(false);
    }
    let Some(head) = repo.commit_named("HEAD") else {
        return Ok(false);
    };
    marks::leave(repo, call, head)?;
    if !words.is_empty() && !call.is_notification() {
        let branch = repo.current_branch();
        NotedRequest::new(&call.session, branch, head.to_string(), scrubbed(words)).save(repo)?;
    }
    Ok(true)
}

/// Looks at the checkout after a prompt, and tidies up, while the agent is still thinking.
pub fn begin(workspace: &Workspace) -> Result<()> {
    let mut journal = Journal::open(&workspace.repo)?;
    journal.forget_old_conversations();
    journal.save()?;
    journal.delete_old_snapshots()?;
    drop(journal);
    workspace.tidy_daily();
    Ok(())
}

/// Notes that one of the agent's tools is about to run.
pub fn before_tool(repo: &Repo, call: &Call) -> Result<()> {
    let mut journal = Journal::open(repo)?;
    journal.start_tool(call)?;
    journal.save()
}

/// Notes what one of the agent's tools has changed.
pub fn after_tool(repo: &Repo, call: &Call) -> Result<()> {
    if call.tool.only_reads {
        return Ok(());
    }
    let mut journal = Journal::open(repo)?;
    journal.end_tool(call)?;
    journal.save()
}

/// A prompt without its secrets, cut to the length that is noted.
fn scrubbed(words: &str) -> String {
    // The first cut is generous, so that a secret which the second would halve is still found whole.
    let searched = text::abridge(words, 8 * NOTED_BYTES);
    secrets::learn_from_prose(&searched);
    text::printable(&text::abridge(&secrets::clean(&searched), NOTED_BYTES))
}
