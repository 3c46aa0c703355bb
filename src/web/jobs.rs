//! What the worker's thread does for each kind of job, and the drafts that it keeps between jobs.

use std::time::{Duration, Instant};

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::refusal::Refusal;
use super::worker::JobResult;
use crate::audit::Subject;
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::interrupt;
use crate::ledger::Options;
use crate::record::TaskId;
use crate::report::Summary;
use crate::task::{self, Proposal, TaskRequest};
use crate::workspace::Workspace;

/// How many drafts are kept. Each one holds a worktree.
const MOST_DRAFTS: usize = 3;

const DRAFT_LIFE: Duration = Duration::from_secs(3600);

/// What a job does.
pub enum Work {
    /// Makes a draft of a request.
    Preview(Box<Preview>),
    /// Corrects a draft with a note, or answers its question.
    Amend(TaskId, String),
    /// Starts the draft that has the job's task id.
    Start(Options),
    /// Continues the task from its last commit.
    Resume(Options),
    /// Continues the task with a note.
    Revise(String, Options),
    /// Runs the task's checks again.
    Verify(Options),
    /// Makes a record of an ordinary branch, which becomes the job's task.
    VerifyBranch(String, Options),
}

/// A request, with what was said to its earlier drafts.
pub struct Preview {
    pub request: TaskRequest,
    pub answer: Option<String>,
    pub corrections: Vec<String>,
    /// The earlier draft, which is no longer needed.
    pub replaces: Option<TaskId>,
}

/// A request that has been understood and not yet started.
struct KeptDraft<'a> {
    proposal: Proposal<'a>,
    made: Instant,
}

impl KeptDraft<'_> {
    fn id(&self) -> &TaskId {
        &self.proposal.intent.id
    }
}

/// Runs jobs, one at a time.
pub struct JobRunner<'a> {
    workspace: &'a Workspace,
    /// The oldest comes first.
    drafts: Vec<KeptDraft<'a>>,
}

impl<'a> JobRunner<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        Self {
            workspace,
            drafts: Vec::new(),
        }
    }

    /// Drops the drafts that are too old or too many, except any that waits to be started.
    pub fn forget_old_drafts(&mut self, is_waiting: impl Fn(&TaskId) -> bool) {
        self.drafts
            .retain(|draft| draft.made.elapsed() < DRAFT_LIFE || is_waiting(draft.id()));
        while self.drafts.len() > MOST_DRAFTS
            && let Some(oldest) = self.drafts.iter().position(|draft| !is_waiting(draft.id()))
        {
            self.drafts.remove(oldest);
        }
    }

    /// Does `work` for the task `id`. A preview and an amendment have none.
    pub fn run(&mut self, id: Option<TaskId>, work: Work) -> JobResult {
        // The job may have been stopped just as it left the queue.
        interrupt::check()?;
        let workspace = self.workspace;
        let summary = match work {
            Work::Preview(preview) => return self.preview(*preview),
            Work::Amend(draft, note) => return self.amend(&draft, &note),
            Work::Start(options) => self.start(id.as_ref(), &options)?,
            Work::Resume(options) => {
                task::resume(workspace, &self.subject(id.as_ref())?, &options)?
            }
            Work::Revise(note, options) => {
                task::revise(workspace, self.subject(id.as_ref())?, &note, options)?
            }
            Work::Verify(options) => task::verify(workspace, self.subject(id.as_ref())?, options)?,
            Work::VerifyBranch(branch, options) => self.verify_branch(&branch, id, options)?,
        };
        match summary.error {
            Some(error) => Err(error.into()),
            None => Ok(Value::Null),
        }
    }

    /// Finds a task when its job begins, since its branch may have moved while that waited.
    fn subject(&self, id: Option<&TaskId>) -> Result<Subject> {
        Subject::find(&self.workspace.repo, id.map(TaskId::as_str), None)
    }

    /// The commit that a task is at, if it has one.
    pub fn tip_of(&self, id: &TaskId) -> Option<Oid> {
        Some(self.subject(Some(id)).ok()?.tip)
    }

    fn position_of(&self, id: Option<&TaskId>) -> Result<usize, Refusal> {
        let position = self.drafts.iter().position(|draft| Some(draft.id()) == id);
        position.ok_or_else(|| {
            let error =
                Error::input("that draft is no longer kept").hint("parse the request again");
            Refusal::new(StatusCode::GONE, error)
        })
    }

    fn preview(&mut self, preview: Preview) -> JobResult {
        let mut proposal = Proposal::new(self.workspace, preview.request)?;
        if let Some(answer) = &preview.answer {
            answer_or_correct(&mut proposal, answer)?;
        }
        for correction in &preview.corrections {
            proposal.correct(correction)?;
        }
        // The earlier draft goes only now, so that it can still be started if this preview fails.
        self.drafts.retain(|old| {
            *old.id() != proposal.intent.id && Some(old.id()) != preview.replaces.as_ref()
        });
        let shown = shown(&proposal);
        self.drafts.push(KeptDraft {
            proposal,
            made: Instant::now(),
        });
        Ok(shown)
    }

    fn amend(&mut self, id: &TaskId, note: &str) -> JobResult {
        let position = self.position_of(Some(id))?;
        let proposal = &mut self.drafts[position].proposal;
        let before = proposal.intent.clone();
        if let Err(error) = answer_or_correct(proposal, note) {
            // A reading that broke off must not leave half an intent to be started.
            proposal.intent = before;
            return Err(error.into());
        }
        Ok(shown(proposal))
    }

    fn start(&mut self, id: Option<&TaskId>, options: &Options) -> Result<Summary, Refusal> {
        let position = self.position_of(id)?;
        // The draft stays if its options are refused, so that the caller can try others.
        self.drafts[position].proposal.adjust(options)?;
        Ok(self.drafts.remove(position).proposal.start()?)
    }

    fn verify_branch(
        &self,
        branch: &str,
        id: Option<TaskId>,
        options: Options,
    ) -> Result<Summary, Refusal> {
        let subject = Subject::find(&self.workspace.repo, Some(branch), None)?;
        if let Some(other) = &subject.task {
            let error = Error::input(format!("{branch} has meanwhile become the task {other}"));
            return Err(Refusal::conflict(error.hint("read it again")));
        }
        Ok(task::verify_taking(
            self.workspace,
            subject,
            id,
            options,
            |_| Ok(Vec::new()),
        )?)
    }
}

fn answer_or_correct(proposal: &mut Proposal, note: &str) -> Result<()> {
    if proposal.intent.open_question().is_some() {
        proposal.answer(note)
    } else {
        proposal.correct(note)
    }
}

/// A draft as the API returns it.
fn shown(proposal: &Proposal) -> Value {
    json!({"draft": proposal.intent.id, "intent": proposal.intent, "trace": proposal.trace})
}
