//! A person, who writes in a checkout of their own and commits there.

use super::{Brief, Draft, Ending, Writer};
use crate::agent::Agent;
use crate::error::Result;
use crate::workdir::Workdir;

/// The writer of a task that was started with `--manual`.
pub struct Person;

impl Writer for Person {
    fn name(&self) -> &'static str {
        "a person"
    }

    fn works_here(&self) -> bool {
        false
    }

    /// What they have committed is what they propose.
    fn write(&mut self, brief: &Brief, _: &mut Workdir, _: Option<&mut Agent>) -> Result<Draft> {
        Ok(Draft::new(brief.tree, Ending::Done))
    }
}
