//! Turns Ctrl-C, `stop` and a spent budget into errors, so that work in progress can be recorded
//! and cleaned up. Long loops call [`check`], and pass its error up like any other.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::error::{Error, Result};

/// Git passes a signal on to its subcommand, so one press of Ctrl-C arrives twice within this time.
const SAME_PRESS: Duration = Duration::from_secs(1);

/// Whether a signal has come that [`clear`] has not dealt with yet.
static PENDING: AtomicBool = AtomicBool::new(false);

/// Whether a signal has come at all.
static SIGNALLED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The alarms of this thread. Tasks that run side by side must not stop each other.
    static ALARMS: RefCell<Vec<Weak<RefCell<AlarmState>>>> = RefCell::default();
}

enum AlarmState {
    /// Each [`check`] asks this function whether the time has come.
    Waiting(Box<dyn Fn() -> Option<Error>>),
    /// Each [`check`] fails with this error.
    Raised(Error),
    /// It has been dealt with, and never goes off again.
    Cleared,
}

/// While this lives, [`check`] on its thread fails once its cause gives an error.
pub struct Alarm {
    _state: Rc<RefCell<AlarmState>>,
}

impl Alarm {
    pub fn new(cause: impl Fn() -> Option<Error> + 'static) -> Self {
        let state = Rc::new(RefCell::new(AlarmState::Waiting(Box::new(cause))));
        ALARMS.with_borrow_mut(|alarms| {
            alarms.retain(|alarm| alarm.strong_count() > 0);
            alarms.push(Rc::downgrade(&state));
        });
        Self { _state: state }
    }
}

fn live_alarms() -> Vec<Rc<RefCell<AlarmState>>> {
    ALARMS.with_borrow(|alarms| alarms.iter().filter_map(Weak::upgrade).collect())
}

/// From here on, the first signal makes [`check`] fail, and a later one ends the process.
pub fn arm() {
    static ARMED: Once = Once::new();
    ARMED.call_once(|| {
        // Without a handler a signal just ends the process, which the next run recovers from.
        if let Ok(signals) = Signals::new([SIGINT, SIGTERM, SIGHUP]) {
            std::thread::spawn(move || handle(signals));
        }
    });
}

fn handle(mut signals: Signals) {
    let mut arriving = signals.forever();
    if arriving.next().is_none() {
        return;
    }
    let first = Instant::now();
    SIGNALLED.store(true, Ordering::SeqCst);
    PENDING.store(true, Ordering::SeqCst);
    for signal in arriving {
        if first.elapsed() >= SAME_PRESS {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    }
}

/// Fails if a signal has come, or one of this thread's alarms has gone off.
pub fn check() -> Result<()> {
    if PENDING.load(Ordering::Relaxed) {
        return Err(Error::interrupted());
    }
    for alarm in live_alarms() {
        let mut state = alarm.borrow_mut();
        if let AlarmState::Waiting(cause) = &*state
            && let Some(error) = cause()
        {
            *state = AlarmState::Raised(error);
        }
        if let AlarmState::Raised(error) = &*state {
            return Err(error.clone());
        }
    }
    Ok(())
}

/// Marks an interruption as dealt with, so that the work of stopping is not itself stopped by it.
pub fn clear() {
    PENDING.store(false, Ordering::Relaxed);
    for alarm in live_alarms() {
        let mut state = alarm.borrow_mut();
        if matches!(*state, AlarmState::Raised(_)) {
            *state = AlarmState::Cleared;
        }
    }
}

/// Whether the process has been asked to end. [`clear`] does not undo that.
pub fn was_signalled() -> bool {
    SIGNALLED.load(Ordering::SeqCst)
}
