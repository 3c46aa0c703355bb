//! Writers propose trees: the model, a command, another agent, or a person. Nothing outside this module
//! asks which is at work.

mod acp;
mod briefing;
mod candidates;
mod claims;
mod editor;
mod external;
mod files;
mod guard;
mod invented_tests;
mod manual;
mod model;
mod named_files;
mod tools;

use crate::agent::Agent;
use crate::audit::Target;
use crate::clients::{self, Launch};
use crate::error::{Error, Result};
use crate::gate::checks::weakenings;
use crate::git::Oid;
use crate::input;
use crate::ledger::Options;
use crate::record::{Approach, Check, CheckResult, Claim, Intent, Question, Review};
use crate::verify::{FailingCheck, Findings};
use crate::workdir::Workdir;
use acp::AcpWriter;
use external::ExternalWriter;

pub use claims::{open_questions, typed_claims};
pub use named_files::{named_files, untouched_reason};

/// How many weakened tests a writer is told of.
const SHOWN_WEAKENINGS: usize = 5;

/// Someone or something that writes a task's code.
pub trait Writer {
    /// The writer's name, as it fits into "… writes the code".
    fn name(&self) -> &'static str;

    /// Whether the code is written while the task runs. If not, the branch is handed over.
    fn works_here(&self) -> bool {
        true
    }

    /// Whether it cannot write without our model.
    fn needs_model(&self) -> bool {
        false
    }

    /// Whether it can be asked for more tests. A script would only do its work again.
    fn can_add_proof(&self) -> bool {
        false
    }

    /// Fails, before any branch is made, if it could not write on `tree`.
    fn require_ready(&self, _workdir: &Workdir, _tree: Oid) -> Result<()> {
        Ok(())
    }

    /// Writes one draft. An error that leaves a tree worth saving is told by the draft's ending.
    fn write(
        &mut self,
        brief: &Brief,
        workdir: &mut Workdir,
        agent: Option<&mut Agent>,
    ) -> Result<Draft>;
}

/// The writer that `options` ask for.
pub fn choose(options: &Options) -> Box<dyn Writer> {
    if options.manual {
        Box::new(manual::Person)
    } else if let Some(script) = &options.with {
        Box::new(ExternalWriter::Script(script.clone()))
    } else if let Some(name) = &options.agent
        && let Ok(agent) = other_agent(name)
    {
        agent
    } else {
        Box::new(model::ModelWriter::new(options.files.clone()))
    }
}

/// The coding agent that `--agent` names: one that git-agent knows, or `acp:` and a command.
pub fn other_agent(name: &str) -> Result<Box<dyn Writer>> {
    if let Some(command) = name.trim_start().strip_prefix(acp::PREFIX) {
        input::admit("command after `acp:`", command)?;
        return Ok(Box::new(AcpWriter::of_command(command)));
    }
    let client = clients::find(name)?;
    Ok(match client.launch {
        Launch::Acp(_) => Box::new(AcpWriter::of_client(client)),
        Launch::Headless(_) => Box::new(ExternalWriter::Agent(client)),
    })
}

/// Fails where nothing could write the code.
pub fn require_one(options: &Options, has_model: bool) -> Result<()> {
    if !has_model && choose(options).needs_model() {
        return Err(no_model());
    }
    Ok(())
}

fn no_model() -> Error {
    Error::input("with `--model none`, nothing writes the code")
        .hint("add --agent NAME or --with CMD, name a model, or start the task with --manual")
}

/// What a writer is given for one round.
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
    /// Which of several writers this is. It is `None` for the only one.
    pub place: Option<WriterPlace>,
}

impl Brief<'_> {
    /// Whether a question of the writer's would become the task's. A task has only one, and work
    /// that is done is not held up for one about more tests. Several writers keep it for where they
    /// differ.
    fn may_ask(&self) -> bool {
        self.intent.question.is_none()
            && !self.options.assume
            && self.place.is_none()
            && !matches!(self.problem, Some(Problem::Unproven(_)))
    }
}

/// One writer's place among several that do the same task.
#[derive(Clone, Copy, serde::Serialize)]
pub struct WriterPlace {
    /// It counts from 1.
    pub number: usize,
    pub count: usize,
    /// Whether it is to take another reading than the obvious one, where the request has two. A
    /// model would otherwise make the same choice twice, and the choice would go unnoticed.
    pub seeks_open_choice: bool,
}

/// What is wrong with an attempt, and is for the next round to repair.
#[derive(Clone, Copy)]
pub enum Problem<'a> {
    /// These checks fail. There is at least one.
    Checks(&'a [FailingCheck]),
    /// The checks pass, but some of these results have weakened tests.
    Weakened(&'a [CheckResult]),
    /// The checks pass, but this review asks for more.
    Review(&'a Review),
    /// Nothing is wrong, but by these findings the tests would not notice if it were.
    Unproven(&'a Findings),
}

/// What a writer is told about the tests that it has weakened.
fn weakening_feedback(results: &[CheckResult]) -> String {
    let lines: Vec<_> = weakenings(results)
        .iter()
        .take(SHOWN_WEAKENINGS)
        .map(ToString::to_string)
        .collect();
    format!(
        "The tests pass only because of these edits. Undo them, and make the code itself right. \
         If the task asks for them, leave them and say so, since a person must then approve:\n{}",
        lines.join("\n")
    )
}

/// What a writer is told about a review that asks for more.
fn review_feedback(review: &Review) -> String {
    format!(
        "The review says: {} Next step: {}",
        review.notes, review.next_step
    )
}

/// A tree that a writer proposes.
pub struct Draft {
    pub tree: Oid,
    pub ending: Ending,
    /// The writer's own commit message.
    pub message: Option<String>,
    /// How our model came to the tree, if it wrote it.
    pub approach: Option<Approach>,
    /// The name and version of the other coding agent that wrote the tree, if one did.
    pub other_agent: Option<String>,
    /// The steps that another agent has reported. Our model keeps its own.
    pub steps: Vec<String>,
    pub tally: DroppedCandidates,
    /// Lines for the evidence's list of what is not covered.
    pub remarks: Vec<String>,
    /// The tests that a model wrote, each as `path: name`.
    pub invented_tests: Vec<String>,
    /// What the writer says shows each criterion.
    pub claims: Vec<Claim>,
}

/// How the writing of a draft ended. The writer says so once, and `task::outcome` derives from it
/// what the evidence stores.
#[derive(Clone, Debug)]
pub enum Ending {
    /// The writer says that the work is done.
    Done,
    /// The writer gave up, or was stopped for getting nowhere, for this reason.
    GaveUp(String),
    /// The writer cannot go on until this is answered. The tree is work under way.
    Asked(Question),
    /// An error, such as a spent budget, came between two edits. The tree is work under way.
    CutShort(Error),
    /// The writer's command failed. The tree may be damaged, and is not to be committed.
    Failed(Error),
}

impl Ending {
    /// Whether the writer says that the work is done.
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Done)
    }

    /// The error that ended the writing, if one did.
    pub fn error(&self) -> Option<&Error> {
        match self {
            Self::CutShort(error) | Self::Failed(error) => Some(error),
            Self::Done | Self::GaveUp(_) | Self::Asked(_) => None,
        }
    }
}

/// Counts the candidates that were tried and dropped on the way to a draft.
#[derive(Clone, Copy, Default)]
pub struct DroppedCandidates {
    /// All that were dropped, including those that are counted below.
    pub dropped: u32,
    /// Those that repeated an earlier one, or could not be saved as a change.
    pub duplicates: u32,
    /// Those whose text was no usable function.
    pub refused: u32,
}

impl Draft {
    /// A draft about which the writer has nothing more to say.
    pub fn new(tree: Oid, ending: Ending) -> Self {
        Self {
            tree,
            ending,
            message: None,
            approach: None,
            other_agent: None,
            steps: Vec::new(),
            tally: DroppedCandidates::default(),
            remarks: Vec::new(),
            invented_tests: Vec::new(),
            claims: Vec::new(),
        }
    }
}
