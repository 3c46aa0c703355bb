//! The routes that give the model work, or take it away.

use std::path::PathBuf;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::oneshot::Receiver;

use super::refusal::{Refusal, body};
use super::worker::{Amendments, Answer, Work, closing};
use super::{POLL, Server, Shared, find};
use crate::audit::{Subject, Target};
use crate::error::{Context, Error};
use crate::history;
use crate::ledger::{self, Local, Options};
use crate::record::{Intent, TaskId};
use crate::report::Summary;
use crate::task::{self, Request};
use crate::workspace::Workspace;

const REQUEST: [&str; 7] = [
    "request",
    "files",
    "criteria",
    "constraints",
    "checks",
    "base",
    "id",
];
const OPTIONS: [&str; 7] = [
    "review",
    "rounds",
    "max_tokens",
    "max_seconds",
    "with",
    "yes",
    "generation",
];

/// The fields of all these routes.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Asked {
    request: Option<String>,
    draft: Option<TaskId>,
    note: Option<String>,
    key: Option<String>,
    answer: Option<String>,
    corrections: Vec<String>,
    files: Vec<PathBuf>,
    criteria: Vec<String>,
    constraints: Vec<String>,
    checks: Vec<String>,
    base: Option<String>,
    id: Option<String>,
    with: Option<String>,
    yes: bool,
    review: Option<bool>,
    rounds: Option<u32>,
    max_tokens: Option<usize>,
    max_seconds: Option<u64>,
    /// Over the policy's.
    generation: Option<Map<String, Value>>,
}

impl Asked {
    /// `used` gives the fields that the route acts on. Another is refused, and never passed over.
    fn read(bytes: &Bytes, used: impl Fn(&Self) -> Vec<&'static str>) -> Result<Self, Refusal> {
        let (asked, given): (Self, Map<String, Value>) = (body(bytes)?, body(bytes)?);
        let used = used(&asked);
        match given
            .iter()
            .find(|(name, value)| !value.is_null() && !used.contains(&name.as_str()))
        {
            Some((name, _)) => Err(Error::input(format!("`{name}` has no use here"))
                .hint(format!("send only: {}", used.join(", ")))
                .into()),
            None => Ok(asked),
        }
    }

    fn options(&self, server: &Server, workspace: &Workspace) -> Result<Options, Refusal> {
        let generation = self.generation.clone().map(|given| {
            let policy = Target::protected(&workspace.repo, None)?.policy;
            let mut all = serde_json::to_value(policy.generation).context("read the policy")?;
            all.as_object_mut()
                .into_iter()
                .for_each(|all| all.extend(given.clone()));
            serde_json::from_value(all)
                .map_err(|problem| Error::input(format!("`generation` is not valid: {problem}")))
        });
        let options = Options {
            model: server.settings.model.clone(),
            with: self.with.clone(),
            no_review: self.review == Some(false),
            rounds: self.rounds,
            assume: self.yes,
            max_tokens: self.max_tokens,
            max_seconds: self.max_seconds,
            generation: generation.transpose()?,
            checks: self.checks.clone(),
            ..Options::default()
        };
        options.validate()?;
        Ok(options)
    }

    /// Files are named from the repository's root.
    fn request(self, workspace: &Workspace, options: Options) -> Request {
        let Self {
            request,
            files,
            criteria,
            constraints,
            base,
            id,
            ..
        } = self;
        let files = files
            .iter()
            .map(|file| workspace.repo.root().join(file))
            .collect();
        Request {
            text: request.unwrap_or_default(),
            files,
            criteria,
            constraints,
            base,
            id,
            options,
            preview: false,
        }
    }
}

type Accepted = Result<(StatusCode, Json<Value>), Refusal>;

/// With `waits`, it answers once git has the request; otherwise git has it already.
async fn accept(server: &Server, id: TaskId, work: Work, waits: bool) -> Accepted {
    let answer = server
        .worker
        .submit(server.worker.seat()?, Some(id.clone()), work)?;
    accepted(id, waits.then_some(answer)).await
}

async fn accepted(id: TaskId, awaited: Option<Receiver<Answer>>) -> Accepted {
    if let Some(answer) = awaited {
        answer.await.map_err(|_| closing())??;
    }
    Ok((StatusCode::ACCEPTED, Json(json!({"id": id}))))
}

pub async fn preview(State(server): Shared, bytes: Bytes) -> Result<Json<Value>, Refusal> {
    let mut asked = Asked::read(&bytes, |asked| match (&asked.draft, &asked.request) {
        (Some(_), None) => vec!["draft", "note", "key"],
        _ => [
            &REQUEST[..],
            &OPTIONS,
            &["draft", "key", "answer", "corrections"],
        ]
        .concat(),
    })?;
    let key = asked.key.take();
    let work = server.with(|server, workspace| {
        Ok(match (asked.draft.clone(), &asked.request) {
            (Some(draft), None) => Work::Amend(draft, asked.note.unwrap_or_default()),
            (replaced, _) => {
                let options = asked.options(server, workspace)?;
                let said = Amendments {
                    answer: asked.answer.clone(),
                    corrections: asked.corrections.clone(),
                };
                Work::Preview(Box::new(asked.request(workspace, options)), said, replaced)
            }
        })
    });
    let work = work.await?;
    let submit = || server.worker.submit(server.worker.seat()?, None, work);
    match key {
        Some(key) => server.previews.answer(key, submit).await.map(Json),
        None => submit()?.await.map_err(|_| closing())?.map(Json),
    }
}

pub async fn stop_preview(State(server): Shared, bytes: Bytes) -> Result<Json<Value>, Refusal> {
    let key = Asked::read(&bytes, |_| vec!["key"])?.key;
    server
        .previews
        .stop(&key.ok_or_else(|| Error::input("name the preview by its `key`"))?);
    Ok(Json(Value::Null))
}

pub async fn generate(State(server): Shared, bytes: Bytes) -> Accepted {
    let asked = Asked::read(&bytes, |asked| {
        [
            if asked.draft.is_some() {
                &["draft"]
            } else {
                &REQUEST[..]
            },
            &OPTIONS,
        ]
        .concat()
    })?;
    let job = server.with(|server, workspace| {
        let (options, seat) = (asked.options(server, workspace)?, server.worker.seat()?);
        if let Some(draft) = asked.draft {
            return Ok((
                draft.clone(),
                Some(
                    server
                        .worker
                        .submit(seat, Some(draft), Work::Start(options))?,
                ),
            ));
        }
        let id = task::enqueue(workspace, asked.request(workspace, options))?
            .listed
            .id;
        server
            .worker
            .submit(seat, Some(id.clone()), Work::Resume(Options::default()))
            .map(|_| (id, None))
    });
    let (id, answer) = job.await?;
    accepted(id, answer).await
}

/// A task that can take another turn, or a review.
pub fn require_open(
    server: &Server,
    workspace: &Workspace,
    subject: &Subject,
) -> Result<(), Refusal> {
    let Some(id) = &subject.task else {
        return Ok(());
    };
    let refusal = |what: &str, hint| {
        Err(Refusal::conflict(
            Error::input(format!("{id} is {what}")).hint(hint),
        ))
    };
    if server.worker.is_busy_with(id) || Local::of(&workspace.repo, id).is_held() {
        refusal("running, or waiting to", "wait for it, or stop it")
    } else if subject.is_merged(&workspace.repo)? {
        refusal("merged, so its record is closed", "start a new task")
    } else {
        Ok(())
    }
}

fn open_task(
    server: &Server,
    workspace: &Workspace,
    name: &str,
) -> Result<(Subject, Intent), Refusal> {
    let subject = find(workspace, name)?;
    require_open(server, workspace, &subject)?;
    let (intent, _) = ledger::load(&workspace.repo, subject.tip, subject.require_task()?)?;
    Ok((subject, intent))
}

pub async fn go_on(State(server): Shared, Path(name): Path<String>, bytes: Bytes) -> Accepted {
    let asked = Asked::read(&bytes, |asked| {
        [
            if asked.note.is_some() {
                &["note", "checks"][..]
            } else {
                &[]
            },
            &OPTIONS,
        ]
        .concat()
    })?;
    let waits = asked.note.is_some();
    let job = server.with(move |server, workspace| {
        let (subject, intent) = open_task(server, workspace, &name)?;
        let (id, options) = (intent.id.clone(), asked.options(server, workspace)?);
        let limit = subject
            .target
            .policy
            .limits
            .rounds
            .max(asked.rounds.unwrap_or(0));
        match asked.note {
            Some(_) if intent.round() >= limit && intent.open_question().is_none() => {
                Err(Refusal::conflict(
                    Error::input(format!("{id} has had its {limit} rounds")).hint(format!(
                        "send a higher `rounds`, or run: git agent revise {id} NOTE"
                    )),
                ))
            }
            Some(note) => Ok((id, Work::Revise(note, options))),
            None => Ok((id, Work::Resume(options))),
        }
    });
    let (id, work) = job.await?;
    accept(&server, id, work, waits).await
}

pub async fn verify(State(server): Shared, Path(name): Path<String>, bytes: Bytes) -> Accepted {
    let asked = Asked::read(&bytes, |_| vec!["checks"])?;
    let job = server.with(move |server, workspace| {
        let (subject, options) = (find(workspace, &name)?, asked.options(server, workspace)?);
        if subject.task.is_some() {
            return Ok((
                open_task(server, workspace, &name)?.1.id,
                Work::Verify(options),
            ));
        }
        let branch = subject.require_branch()?;
        Ok((
            TaskId::generate(branch),
            Work::VerifyBranch(branch.into(), options),
        ))
    });
    let (id, work) = job.await?;
    let waits = matches!(work, Work::VerifyBranch(..));
    accept(&server, id, work, waits).await
}

/// Answers once the task has recorded its end. One that has ended already is no error.
pub async fn stop(
    State(server): Shared,
    Path(name): Path<String>,
) -> Result<Json<Option<Summary>>, Refusal> {
    server
        .with(move |server, workspace| {
            let id = server.task_named(workspace, &name)?;
            server.worker.cancel(&id);
            while server.worker.is_busy_with(&id) {
                std::thread::sleep(POLL);
            }
            let Ok(subject) = find(workspace, id.as_str()) else {
                return Ok(Json(None));
            };
            let report = if Local::of(&workspace.repo, &id).is_held() {
                task::stop
            } else {
                history::summary
            };
            Ok(Json(Some(report(workspace, &subject)?)))
        })
        .await
}
