//! What the model does on other threads while the checks run: it loads, and reads ahead.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use engine::{Decoder, Sequence};

use super::generate::UnreadPrompt;
use crate::error::{Error, Kind, Result};
use crate::event::{Events, Unit};
use crate::interrupt::{self, Alarm};

/// How often a wait for the weights looks for them, and for Ctrl-C.
const POLL: Duration = Duration::from_millis(10);

/// A decoder that may still be loading.
#[derive(Clone)]
pub struct PendingDecoder {
    loaded: Arc<OnceLock<Result<Decoder>>>,
    thread: Arc<JoinHandle<()>>,
    tensors: u64,
    tensors_loaded: Arc<AtomicU64>,
}

impl PendingDecoder {
    /// Starts `load`, which counts how many of the `tensors` it has loaded.
    pub fn start(
        tensors: u64,
        load: impl FnOnce(&AtomicU64) -> Result<Decoder> + Send + 'static,
    ) -> Self {
        let loaded = Arc::new(OnceLock::new());
        let tensors_loaded = Arc::new(AtomicU64::new(0));
        let thread = thread::spawn({
            let loaded = loaded.clone();
            let tensors_loaded = tensors_loaded.clone();
            move || {
                loaded.get_or_init(|| load(&tensors_loaded));
            }
        });
        Self {
            loaded,
            thread: Arc::new(thread),
            tensors,
            tensors_loaded,
        }
    }

    /// Waits until it has loaded, and shows the progress meanwhile.
    pub fn wait(&self, events: &Events) -> Result<&Decoder> {
        while self.loaded.get().is_none() && !self.thread.is_finished() {
            interrupt::check()?;
            let done = self.tensors_loaded.load(Ordering::Relaxed);
            events.progress(done, self.tensors, Unit::Tensors);
            thread::sleep(POLL);
        }
        match self.loaded.get() {
            Some(loaded) => loaded.as_ref().map_err(Clone::clone),
            None => Err(Error::failure("loading the model has crashed")),
        }
    }
}

/// A thread that reads the start of a prompt which has not been asked yet.
pub struct ReadAhead {
    thread: JoinHandle<Option<Sequence>>,
    must_stop: Arc<AtomicBool>,
}

impl ReadAhead {
    pub fn start(decoder: PendingDecoder, mut prompt: UnreadPrompt) -> Self {
        let must_stop = Arc::new(AtomicBool::new(false));
        let flag = must_stop.clone();
        let thread = thread::spawn(move || {
            let _alarm = Alarm::new(move || flag.load(Ordering::Relaxed).then(Error::interrupted));
            let silent = Events::silent();
            match prompt.read(decoder.wait(&silent).ok()?, &silent) {
                // An interruption comes between two steps, but a failure may leave half of one.
                Err(error) if error.kind != Kind::Interrupted => None,
                _ => Some(prompt.sequence),
            }
        });
        Self { thread, must_stop }
    }

    /// Stops the thread after its present step, and returns what it has read.
    pub fn stop(self) -> Option<Sequence> {
        self.must_stop.store(true, Ordering::Relaxed);
        self.thread.join().ok()?
    }

    #[cfg(test)]
    pub fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }
}
