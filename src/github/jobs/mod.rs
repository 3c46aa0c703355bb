//! The jobs of a workflow run: which event started it, and what is done about that.

pub mod deliver;
pub mod event;
pub mod handoff;
pub mod order;
pub mod push;
pub mod respond;
pub mod turns;
pub mod work;
