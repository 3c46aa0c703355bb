//! Turns Ctrl-C into an error, so that work in progress can be recorded and cleaned up.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::error::{Error, Result};

/// Git passes a signal on to its subcommand, so one press of Ctrl-C arrives twice.
const SAME_PRESS: Duration = Duration::from_secs(1);

static RAISED: AtomicBool = AtomicBool::new(false);

/// From here on, the first signal makes [`check`] fail and a later one ends the process.
pub fn arm() {
    static ARMED: Once = Once::new();
    ARMED.call_once(|| {
        let Ok(mut signals) = Signals::new([SIGINT, SIGTERM, SIGHUP]) else { return };
        std::thread::spawn(move || {
            let mut first = None::<Instant>;
            for signal in signals.forever() {
                match first {
                    None => RAISED.store(true, Ordering::Relaxed),
                    Some(at) if at.elapsed() < SAME_PRESS => {}
                    Some(_) => drop(signal_hook::low_level::emulate_default_handler(signal)),
                }
                first.get_or_insert_with(Instant::now);
            }
        });
    });
}

pub fn check() -> Result<()> {
    if RAISED.load(Ordering::Relaxed) { Err(Error::interrupted()) } else { Ok(()) }
}

/// Takes note of a signal, so that the work of stopping is not itself stopped by it.
pub fn clear() {
    RAISED.store(false, Ordering::Relaxed);
}
