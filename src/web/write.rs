//! The routes that give the model work, or take it away.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::form::{OPTIONS, REQUEST, TaskForm};
use super::jobs::{Preview, Work};
use super::refusal::{JsonResult, Refusal};
use super::worker::{PendingResult, WorkerSlot};
use super::{POLL, Server, ServerState, find};
use crate::audit::Subject;
use crate::error::Error;
use crate::history;
use crate::ledger::{self, Local, Options};
use crate::record::{Intent, TaskId};
use crate::report::Summary;
use crate::task;
use crate::workspace::Workspace;

/// The response that names a task whose work has been taken on.
type Accepted = Result<(StatusCode, Json<Value>), Refusal>;

/// A task whose job is in the queue.
struct Submitted {
    id: TaskId,
    /// What tells when git has the request, unless it has it already.
    commit: Option<PendingResult>,
}

impl Submitted {
    fn new(server: &Server, slot: WorkerSlot, id: TaskId, work: Work) -> Result<Self, Refusal> {
        // These bring something that is not committed yet, and that a restart would lose.
        let brings_news = matches!(
            work,
            Work::Start(_) | Work::Revise(..) | Work::VerifyBranch(..)
        );
        let pending = server.worker.submit(slot, Some(id.clone()), work)?;
        Ok(Self {
            id,
            commit: brings_news.then_some(pending),
        })
    }

    /// Answers once git has the request.
    async fn accept(self) -> Accepted {
        if let Some(commit) = self.commit {
            commit.wait().await?;
        }
        Ok((StatusCode::ACCEPTED, Json(json!({"id": self.id}))))
    }
}

/// Has a request understood, or a draft corrected. Nothing is committed.
pub async fn preview(State(server): ServerState, bytes: Bytes) -> JsonResult<Value> {
    let mut form = TaskForm::read(&bytes)?;
    let key = form.key.take();
    let work = server
        .with(|server, workspace| preview_work(server, workspace, form))
        .await?;
    let result = match key {
        Some(key) => {
            server
                .previews
                .answer(key, || submit_preview(&server, work))
                .await
        }
        None => submit_preview(&server, work)?.wait().await,
    };
    result.map(Json)
}

fn preview_work(server: &Server, workspace: &Workspace, form: TaskForm) -> Result<Work, Refusal> {
    // A draft that comes with a request is replaced by it, and one that comes alone is amended.
    if let Some(draft) = &form.draft
        && form.request.is_none()
    {
        form.require_only(&[&["draft", "note", "key"]])?;
        return Ok(Work::Amend(draft.clone(), form.note.unwrap_or_default()));
    }
    form.require_only(&[REQUEST, OPTIONS, &["draft", "key", "answer", "corrections"]])?;
    let options = form.options(server, workspace)?;
    Ok(Work::Preview(Box::new(Preview {
        answer: form.answer.clone(),
        corrections: form.corrections.clone(),
        replaces: form.draft.clone(),
        request: form.into_request(workspace, options),
    })))
}

fn submit_preview(server: &Server, work: Work) -> Result<PendingResult, Refusal> {
    server.worker.submit(server.worker.reserve()?, None, work)
}

/// Stops a preview that has a key.
pub async fn stop_preview(State(server): ServerState, bytes: Bytes) -> JsonResult<Value> {
    let form = TaskForm::read(&bytes)?;
    form.require_only(&[&["key"]])?;
    let Some(key) = form.key else {
        return Err(Error::input("name the preview by its `key`").into());
    };
    server.previews.stop(&key);
    Ok(Json(Value::Null))
}

/// Starts a draft, or a request that has not been previewed.
pub async fn generate(State(server): ServerState, bytes: Bytes) -> Accepted {
    let form = TaskForm::read(&bytes)?;
    if form.draft.is_some() {
        form.require_only(&[&["draft"], OPTIONS])?;
    } else {
        form.require_only(&[REQUEST, OPTIONS])?;
    }
    let submitted = server.with(|server, workspace| {
        let options = form.options(server, workspace)?;
        let slot = server.worker.reserve()?;
        if let Some(draft) = form.draft {
            return Submitted::new(server, slot, draft, Work::Start(options));
        }
        // The request is committed before it waits for the model, so that a restart does not lose it.
        let queued = task::enqueue(workspace, form.into_request(workspace, options))?;
        Submitted::new(
            server,
            slot,
            queued.listed.id,
            Work::Resume(Options::default()),
        )
    });
    submitted.await?.accept().await
}

/// Fails for a task that can take neither another turn nor a review now.
pub fn require_open(
    server: &Server,
    workspace: &Workspace,
    subject: &Subject,
) -> Result<(), Refusal> {
    let Some(id) = &subject.task else {
        return Ok(());
    };
    if server.worker.is_busy_with(id) || Local::of(&workspace.repo, id).is_held() {
        let error = Error::input(format!("{id} is running, or waiting to"));
        return Err(Refusal::conflict(error.hint("wait for it, or stop it")));
    }
    if subject.is_merged(&workspace.repo)? {
        let error = Error::input(format!("{id} is merged, so its record is closed"));
        return Err(Refusal::conflict(error.hint("start a new task")));
    }
    Ok(())
}

/// The intent of a task that can take another turn.
fn open_intent(
    server: &Server,
    workspace: &Workspace,
    subject: &Subject,
) -> Result<Intent, Refusal> {
    require_open(server, workspace, subject)?;
    let (intent, _) = ledger::load(&workspace.repo, subject.tip, subject.require_task()?)?;
    Ok(intent)
}

/// Fails for a task that has had `limit` rounds. An answer to its question starts none.
fn require_round_left(intent: &Intent, limit: u32) -> Result<(), Refusal> {
    if intent.round() < limit || intent.open_question().is_some() {
        return Ok(());
    }
    let id = &intent.id;
    let error = Error::input(format!("{id} has no revision left")).hint(format!(
        "send a higher `rounds`, or run: git agent revise {id} NOTE"
    ));
    Err(Refusal::conflict(error))
}

/// Revises a task with a note, or resumes it without one.
pub async fn continue_task(
    State(server): ServerState,
    Path(name): Path<String>,
    bytes: Bytes,
) -> Accepted {
    let form = TaskForm::read(&bytes)?;
    if form.note.is_some() {
        form.require_only(&[&["note", "checks"], OPTIONS])?;
    } else {
        form.require_only(&[OPTIONS])?;
    }
    let submitted = server.with(move |server, workspace| {
        let subject = find(workspace, &name)?;
        let intent = open_intent(server, workspace, &subject)?;
        let options = form.options(server, workspace)?;
        let work = match form.note {
            Some(note) => {
                let by_policy = subject.target.policy.limits.rounds;
                require_round_left(&intent, by_policy.max(form.rounds.unwrap_or(0)))?;
                Work::Revise(note, options)
            }
            None => Work::Resume(options),
        };
        Submitted::new(server, server.worker.reserve()?, intent.id, work)
    });
    submitted.await?.accept().await
}

/// Runs the checks on a task, or on an ordinary branch, which then gets a record.
pub async fn verify(
    State(server): ServerState,
    Path(name): Path<String>,
    bytes: Bytes,
) -> Accepted {
    let form = TaskForm::read(&bytes)?;
    form.require_only(&[&["checks"]])?;
    let submitted = server.with(move |server, workspace| {
        let subject = find(workspace, &name)?;
        let options = form.options(server, workspace)?;
        let (id, work) = if subject.task.is_some() {
            (
                open_intent(server, workspace, &subject)?.id,
                Work::Verify(options),
            )
        } else {
            let branch = subject.require_branch()?;
            (
                TaskId::generate(branch),
                Work::VerifyBranch(branch.into(), options),
            )
        };
        Submitted::new(server, server.worker.reserve()?, id, work)
    });
    submitted.await?.accept().await
}

/// Stops a task, and answers once it has recorded its end. One that has ended already is no error.
pub async fn stop(
    State(server): ServerState,
    Path(name): Path<String>,
) -> JsonResult<Option<Summary>> {
    server
        .with(move |server, workspace| {
            let id = server.task_named(workspace, &name)?;
            server.worker.cancel(&id);
            // Cancelling only asks a running job to stop, and it still has its evidence to commit.
            while server.worker.is_busy_with(&id) {
                std::thread::sleep(POLL);
            }
            // A draft that was stopped before it began has no branch.
            let Ok(subject) = find(workspace, id.as_str()) else {
                return Ok(Json(None));
            };
            // Whatever holds the task now is another process.
            let summary = if Local::of(&workspace.repo, &id).is_held() {
                task::stop(workspace, &subject)?
            } else {
                history::summary(workspace, &subject)?
            };
            Ok(Json(Some(summary)))
        })
        .await
}
