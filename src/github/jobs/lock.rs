//! Makes the runs on one pull request or issue take turns, by a ref that only one can create.
//!
//! A concurrency group of Actions would not do: it drops a waiting job when another arrives, and
//! that job may carry a command or the checks' results.

use std::time::{Duration, Instant};

use super::ActionsJob;
use crate::error::Result;
use crate::git::Oid;

/// A holder that has not let go after this long is taken to have died.
const LONGEST_HOLD: Duration = Duration::from_secs(300);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How often a push is repeated that was refused although the lock did not change hands.
const MAX_REFUSALS: u32 = 3;

impl ActionsJob<'_> {
    /// Runs `action` while no other run is at work on the pull request or issue `number`. The
    /// action may ask for the same lock again.
    pub(in crate::github) fn with_lock<T>(
        &self,
        number: u64,
        action: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let is_held_already = !self.locks.borrow_mut().insert(number);
        if is_held_already {
            return action();
        }
        let name = format!("refs/git-agent/turns/{number}");
        let token = self.acquire(&name);
        if let Err(error) = &token {
            // A repository that refuses the ref must still get its verdicts.
            self.notice(format!("going on without {name}: {error}"));
        }
        let outcome = action();
        if let Ok(token) = token {
            self.release(&name, token);
        }
        self.locks.borrow_mut().remove(&number);
        outcome
    }

    /// Waits until the remote ref `name` can be pointed at a commit of this run's own, and returns
    /// that commit.
    fn acquire(&self, name: &str) -> Result<Oid> {
        let repo = &self.workspace.repo;
        let token = repo.token_commit()?;
        let mut holder = None;
        let mut held_since = Instant::now();
        let mut refusals = 0;
        loop {
            if holder.is_none() || held_since.elapsed() > LONGEST_HOLD {
                // The swap names the holder that it expects, so only one of the waiting runs wins.
                match repo.swap_remote_ref(&self.access, name, holder, Some(token)) {
                    Ok(()) => return Ok(token),
                    Err(error) if refusals == MAX_REFUSALS => return Err(error),
                    Err(_) => refusals += 1,
                }
            } else {
                std::thread::sleep(POLL_INTERVAL);
            }
            let current = repo.remote_ref(&self.access, name)?;
            if current != holder {
                holder = current;
                held_since = Instant::now();
                refusals = 0;
                self.workspace
                    .events()
                    .step("Waiting for another run on this pull request");
            }
        }
    }

    /// Deletes the remote ref `name`, unless another run has taken it over.
    fn release(&self, name: &str, token: Oid) {
        let repo = &self.workspace.repo;
        if let Err(error) = repo.swap_remote_ref(&self.access, name, Some(token), None) {
            self.notice(format!("{name} stays, which delays the next run: {error}"));
        }
    }
}
