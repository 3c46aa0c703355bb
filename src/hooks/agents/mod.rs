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

/// A pasted log is of no use in an intent beyond this.
const NOTED_BYTES: usize = 8 << 10;

/// Returns whether a turn has begun, for which [`begin`] is to run. The user is waiting, so this
/// takes no lock, and does not look at the checkout.
pub fn prompt(workspace: &Workspace, call: &Call) -> Result<bool> {
    let (repo, said) = (&workspace.repo, call.prompt.trim());
    let Some(head) = repo.commit_named("HEAD").filter(|_| !stop::is_reason(said)) else {
        return Ok(false);
    };
    session::mark_prompt(repo, &call.session, head)?;
    if !said.is_empty() {
        // A secret that the cut would halve must still be found whole.
        let said = text::abridge(said, 8 * NOTED_BYTES);
        secrets::learn_from_prose(&said);
        let said = text::printable(&text::abridge(&secrets::clean(&said), NOTED_BYTES));
        NotedRequest::new(&call.session, repo.current_branch(), head.to_string(), said)
            .save(repo)?;
    }
    Ok(true)
}
