//! What is read from comments, and what is written in them.

pub mod annotations;
pub mod command;
pub mod comment;
pub mod line_notes;
pub mod markdown;
mod said;
pub mod thread;
