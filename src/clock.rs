//! The time, as records hold it.

use jiff::{Timestamp, Unit};

pub fn now() -> Timestamp {
    let now = Timestamp::now();
    now.round(Unit::Second).unwrap_or(now)
}

/// Finer than [`now`], so that tasks which are queued within a second keep their order.
pub fn moment() -> Timestamp {
    let now = Timestamp::now();
    now.round(Unit::Millisecond).unwrap_or(now)
}
