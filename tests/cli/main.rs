//! The program as people use it, through real git.

mod bad_input;
mod checks;
mod gate;
mod help;
mod merge;
#[cfg(feature = "model")]
mod real_model;
mod records;
mod sandbox;
mod task;
mod verify;
