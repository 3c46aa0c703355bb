//! Turns Ctrl-C into an error, so that work in progress can be recorded and cleaned up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

use crate::error::{Error, Result};

static RAISED: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// From here on, the first signal makes [`check`] fail and a second one ends the process.
pub fn arm() {
    RAISED.get_or_init(|| {
        let raised = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            // Registration fails only for signals that cannot be caught.
            let _ = flag::register_conditional_default(signal, raised.clone());
            let _ = flag::register(signal, raised.clone());
        }
        raised
    });
}

pub fn check() -> Result<()> {
    match RAISED.get() {
        Some(raised) if raised.load(Ordering::Relaxed) => Err(Error::interrupted()),
        _ => Ok(()),
    }
}

/// Takes note of a signal, so that the work of stopping is not itself stopped by it.
pub fn clear() {
    RAISED.get().inspect(|raised| raised.store(false, Ordering::Relaxed));
}
