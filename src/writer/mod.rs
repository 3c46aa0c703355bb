//! Writers propose trees: the model, a command, another agent, or a person. Nothing outside this module
//! asks which is at work.

mod candidates;
mod command;
mod files;
mod guard;
mod manual;
mod model;
mod named_files;
mod tools;

use crate::agent::Agent;
use crate::audit::Target;
use crate::clients;
use crate::error::{Error, Result};
use crate::gate::checks::weakenings;
use crate::git::Oid;
use crate::ledger::Options;
use crate::record::{Approach, Check, CheckResult, Intent, Review};
use crate::verify::FailingCheck;
use crate::workdir::Workdir;

pub use named_files::{named_files, untouched_reason};

pub trait Writer {
    /// As in "… writes the code".
    fn name(&self) -> &'static str;

    /// Whether the code is written while the task runs. If not, the branch is handed over.
    fn works_here(&self) -> bool {
        true
    }

    fn needs_model(&self) -> bool {
        false
    }

    /// Fails, before any branch is made, if it could not write on `tree`.
    fn require_ready(&self, _verifier: &Workdir, _tree: Oid) -> Result<()> {
        Ok(())
    }

    fn write(
        &mut self,
        brief: &Brief,
        workdir: &mut Workdir,
        agent: Option<&mut Agent>,
    ) -> Result<Draft>;
}

pub fn choose(options: &Options) -> Box<dyn Writer> {
    match (
        &options.with,
        options
            .agent
            .as_deref()
            .and_then(|name| clients::find(name).ok()),
    ) {
        _ if options.manual => Box::new(manual::Person),
        (Some(script), _) => Box::new(command::Command::Script(script.clone())),
        (None, Some(client)) => Box::new(command::Command::Agent(client)),
        (None, None) => Box::new(model::ModelWriter::new(options.files.clone())),
    }
}

/// Fails where nothing could write the code.
pub fn require_one(options: &Options, has_model: bool) -> Result<()> {
    if has_model || !choose(options).needs_model() {
        Ok(())
    } else {
        Err(no_model())
    }
}

fn no_model() -> Error {
    Error::input("with `--model none`, nothing writes the code")
        .hint("add --agent NAME or --with CMD, name a model, or start the task with --manual")
}

pub struct Brief<'a> {
    pub intent: &'a Intent,
    pub options: &'a Options,
    pub target: &'a Target,
    /// The checks that the change is expected to need.
    pub checks: &'a [Check],
    /// What to go on from: the branch's tip, or the last attempt.
    pub tree: Oid,
    /// Why the last attempt did not do.
    pub problem: Option<Problem<'a>>,
}

#[derive(Clone, Copy)]
pub enum Problem<'a> {
    /// Not empty.
    Checks(&'a [FailingCheck]),
    /// Some of these were weakened.
    Weakened(&'a [CheckResult]),
    Review(&'a Review),
}

fn weakened(results: &[CheckResult]) -> String {
    let lines: Vec<_> = weakenings(results)
        .iter()
        .take(5)
        .map(ToString::to_string)
        .collect();
    format!(
        "The tests pass only because they were weakened. Undo that, and make the code itself right, or give up:\n{}",
        lines.join("\n")
    )
}

fn wish(review: &Review) -> String {
    format!(
        "The review says: {} Next step: {}",
        review.notes, review.next_step
    )
}

/// A tree that a writer proposes.
pub struct Draft {
    pub tree: Oid,
    pub ending: Ending,
    /// For the commit.
    pub message: Option<String>,
    pub approach: Option<Approach>,
    /// Another coding agent, with its version.
    pub writer: Option<String>,
    pub tally: Tally,
    /// What the evidence should say besides.
    pub remarks: Vec<String>,
    /// The tests that a model wrote, each as `path: name`.
    pub invented: Vec<String>,
}

pub enum Ending {
    Done,
    /// With the reason.
    GaveUp(String),
    /// The tree is work that was under way.
    CutShort(Error),
    /// The tree may be damaged, and is not to be committed.
    Failed(Error),
}

/// The candidates that were tried and dropped on the way to a draft.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub dropped: u32,
    pub duplicates: u32,
    pub refused: u32,
}

impl Draft {
    pub fn new(tree: Oid, ending: Ending) -> Self {
        let (message, approach, writer, tally, remarks, invented) = Default::default();
        Self {
            tree,
            ending,
            message,
            approach,
            writer,
            tally,
            remarks,
            invented,
        }
    }
}
