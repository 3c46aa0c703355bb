//! Reads what tasks have done: their state, their turns, and the task behind a line.

#[cfg(feature = "web")]
mod change;
#[cfg(feature = "web")]
mod detail;
mod inbox;
#[cfg(feature = "web")]
mod marks;
mod ratings;
mod replay;
mod status;
mod why;

#[cfg(feature = "web")]
pub use change::reviewable;
#[cfg(feature = "web")]
pub use detail::detail;
pub use inbox::inbox;
pub use ratings::ratings;
pub use replay::replay;
pub use status::{insights, list, listing, summary, summary_of_own};
pub use why::why;
