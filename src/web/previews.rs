//! Previews that have a key. They go on when their caller leaves, and whoever asks again with that
//! key gets the same answer.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::{oneshot, watch};
use tokio::task::AbortHandle;

use super::refusal::Refusal;
use super::worker::{Answer, closing};
use crate::error::Error;

/// More than can wait for the model.
const KEPT: usize = 32;

struct Kept {
    key: String,
    answer: watch::Receiver<Option<Answer>>,
    /// Its end tells the job that nobody waits.
    waiter: AbortHandle,
}

#[derive(Default)]
pub struct Previews(Mutex<VecDeque<Kept>>);

impl Previews {
    fn all(&self) -> MutexGuard<'_, VecDeque<Kept>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `submit` is called unless the key is known.
    pub async fn answer(
        &self,
        key: String,
        submit: impl FnOnce() -> Result<oneshot::Receiver<Answer>, Refusal>,
    ) -> Answer {
        let mut answer = {
            let mut all = self.all();
            match all.iter().find(|kept| kept.key == key) {
                Some(kept) => kept.answer.clone(),
                None => {
                    let (job, (sender, answer)) = (submit()?, watch::channel(None));
                    let wait = async move {
                        sender
                            .send(Some(job.await.unwrap_or_else(|_| Err(closing()))))
                            .is_ok()
                    };
                    all.truncate(KEPT);
                    all.push_front(Kept {
                        key,
                        answer: answer.clone(),
                        waiter: tokio::spawn(wait).abort_handle(),
                    });
                    answer
                }
            }
        };
        let given = answer
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|given| given.clone());
        given.unwrap_or_else(|| Err(Error::interrupted().into()))
    }

    pub fn stop(&self, key: &str) {
        self.all()
            .iter()
            .filter(|kept| kept.key == key)
            .for_each(|kept| kept.waiter.abort());
    }
}
