//! Turns Ctrl-C, `stop` and a spent budget into errors, so that work in progress can be recorded
//! and cleaned up.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::error::{Error, Result};

/// Git passes a signal on to its subcommand, so one press of Ctrl-C arrives twice.
const SAME_PRESS: Duration = Duration::from_secs(1);

static RAISED: AtomicBool = AtomicBool::new(false);
static SIGNALLED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static ALARMS: RefCell<Vec<Weak<RefCell<Phase>>>> = RefCell::default();
}

enum Phase {
    Waiting(Box<dyn Fn() -> Option<Error>>),
    Raised(Error),
    Heard,
}

/// While it lives, [`check`] on this thread fails once its cause gives an error.
pub struct Alarm {
    _phase: Rc<RefCell<Phase>>,
}

impl Alarm {
    pub fn new(cause: impl Fn() -> Option<Error> + 'static) -> Self {
        let phase = Rc::new(RefCell::new(Phase::Waiting(Box::new(cause))));
        ALARMS.with_borrow_mut(|alarms| {
            alarms.retain(|alarm| alarm.strong_count() > 0);
            alarms.push(Rc::downgrade(&phase));
        });
        Self { _phase: phase }
    }
}

fn alarms() -> Vec<Rc<RefCell<Phase>>> {
    ALARMS.with_borrow(|alarms| alarms.iter().filter_map(Weak::upgrade).collect())
}

/// From here on, the first signal makes [`check`] fail and a later one ends the process.
pub fn arm() {
    static ARMED: Once = Once::new();
    ARMED.call_once(|| {
        let Ok(mut signals) = Signals::new([SIGINT, SIGTERM, SIGHUP]) else {
            return;
        };
        std::thread::spawn(move || {
            let mut first = None::<Instant>;
            for signal in signals.forever() {
                match first {
                    None => [&SIGNALLED, &RAISED]
                        .iter()
                        .for_each(|flag| flag.store(true, Ordering::SeqCst)),
                    Some(at) if at.elapsed() < SAME_PRESS => {}
                    Some(_) => drop(signal_hook::low_level::emulate_default_handler(signal)),
                }
                first.get_or_insert_with(Instant::now);
            }
        });
    });
}

pub fn check() -> Result<()> {
    if RAISED.load(Ordering::Relaxed) {
        return Err(Error::interrupted());
    }
    for alarm in alarms() {
        let mut phase = alarm.borrow_mut();
        if let Phase::Waiting(cause) = &*phase
            && let Some(error) = cause()
        {
            *phase = Phase::Raised(error);
        }
        if let Phase::Raised(error) = &*phase {
            return Err(error.clone());
        }
    }
    Ok(())
}

/// Takes note of an interruption, so that the work of stopping is not itself stopped by it.
pub fn clear() {
    RAISED.store(false, Ordering::Relaxed);
    for alarm in alarms()
        .iter()
        .filter(|alarm| matches!(*alarm.borrow(), Phase::Raised(_)))
    {
        alarm.replace(Phase::Heard);
    }
}

/// Whether the process has been asked to end. [`clear`] does not undo that.
pub fn was_signalled() -> bool {
    SIGNALLED.load(Ordering::SeqCst)
}
