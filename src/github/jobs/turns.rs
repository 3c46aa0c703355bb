//! Makes the runs on one pull request or issue take turns, by a ref that only one can create.
//!
//! A concurrency group of Actions would not do: it drops a waiting job when another arrives, and
//! that job may carry a command or the checks' results.

use std::time::{Duration, Instant};

use crate::error::Result;
use crate::git::Oid;
use crate::github::Job;

/// A holder that has not let go by then has died.
const LONGEST_TURN: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_secs(1);

impl Job<'_> {
    /// Runs `act` while no other run is at work on that thread. It may ask for the same turn again.
    pub(in crate::github) fn in_turn<T>(
        &self,
        number: u64,
        act: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if !self.turns.borrow_mut().insert(number) {
            return act();
        }
        let (repo, name) = (
            &self.workspace.repo,
            format!("refs/git-agent/turns/{number}"),
        );
        let unguarded = |error: &crate::error::Error| {
            self.workspace
                .events()
                .notice(format!("going on without {name}: {error}"))
        };
        let own = self.take(&name).inspect_err(unguarded).ok();
        let outcome = act();
        if let Some(Err(error)) =
            own.map(|own| repo.swap_remote_ref(&self.access, &name, Some(own), None))
        {
            self.workspace
                .events()
                .notice(format!("{name} stays, which delays the next run: {error}"));
        }
        self.turns.borrow_mut().remove(&number);
        outcome
    }

    fn take(&self, name: &str) -> Result<Oid> {
        let repo = &self.workspace.repo;
        let own = repo.token_commit()?;
        let (mut holder, mut since, mut refusals) = (None, Instant::now(), 0);
        loop {
            let dead = holder.filter(|_| since.elapsed() > LONGEST_TURN);
            if holder.is_none() || dead.is_some() {
                match repo.swap_remote_ref(&self.access, name, dead, Some(own)) {
                    Ok(()) => return Ok(own),
                    Err(error) if refusals == 3 => return Err(error),
                    Err(_) => refusals += 1,
                }
            } else {
                std::thread::sleep(POLL);
            }
            let now = repo.remote_ref(&self.access, name)?;
            if now != holder {
                (holder, since, refusals) = (now, Instant::now(), 0);
                self.workspace
                    .events()
                    .step("Waiting for another run on this pull request");
            }
        }
    }
}
