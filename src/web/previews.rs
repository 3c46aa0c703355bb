//! Previews that have a key. They go on when their caller leaves, and whoever asks again with that
//! key gets the same answer.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::refusal::Refusal;
use super::worker::{JobResult, PendingResult};
use crate::error::Error;

/// How many previews are remembered. That is more than can wait for the model.
const KEPT: usize = 32;

/// A preview's result, which is `None` until its job has ended.
type WatchedResult = watch::Receiver<Option<JobResult>>;

struct KeyedPreview {
    key: String,
    result: WatchedResult,
    /// The task that waits in the caller's place. Its end tells the job that nobody waits.
    waiter: AbortHandle,
}

/// The latest previews that have a key, newest first.
#[derive(Default)]
pub struct Previews(Mutex<VecDeque<KeyedPreview>>);

impl Previews {
    fn all(&self) -> MutexGuard<'_, VecDeque<KeyedPreview>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the preview with this key. `submit` starts it, unless the key is known.
    pub async fn answer(
        &self,
        key: String,
        submit: impl FnOnce() -> Result<PendingResult, Refusal>,
    ) -> JobResult {
        let mut watched = self.find_or_submit(key, submit)?;
        let given = watched.wait_for(Option::is_some).await;
        // A preview that was stopped never gets a result.
        let result = given.ok().and_then(|given| given.clone());
        result.unwrap_or_else(|| Err(Error::interrupted().into()))
    }

    fn find_or_submit(
        &self,
        key: String,
        submit: impl FnOnce() -> Result<PendingResult, Refusal>,
    ) -> Result<WatchedResult, Refusal> {
        // The lock is held throughout, so that two callers with one key start one job.
        let mut all = self.all();
        if let Some(known) = all.iter().find(|preview| preview.key == key) {
            return Ok(known.result.clone());
        }
        let pending = submit()?;
        let (sender, result) = watch::channel(None);
        let waiter = tokio::spawn(async move {
            sender.send_replace(Some(pending.wait().await));
        });
        all.truncate(KEPT);
        all.push_front(KeyedPreview {
            key,
            result: result.clone(),
            waiter: waiter.abort_handle(),
        });
        Ok(result)
    }

    /// Stops the preview with this key, if there is one.
    pub fn stop(&self, key: &str) {
        if let Some(preview) = self.all().iter().find(|preview| preview.key == key) {
            preview.waiter.abort();
        }
    }
}
