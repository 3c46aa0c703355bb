//! The routes that change nothing.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::feed::{self, Feed};
use super::refusal::Refusal;
use super::worker::MOST_WAITING;
use super::{POLL, Shared, find, review};
use crate::audit::{self, Target};
use crate::gate::Verdict;
use crate::history;
use crate::ledger::Local;
use crate::report::{self, Detail, Insights, Listed};

pub type Reply<T> = Result<Json<T>, Refusal>;

pub async fn status(State(server): Shared) -> Reply<Value> {
    server
        .with(|server, workspace| {
            let (repo, target) = (&workspace.repo, Target::protected(&workspace.repo, None)?);
            let model = server
                .settings
                .model
                .clone()
                .or_else(|| repo.config("agent.model"));
            Ok(Json(json!({
                "repository": repo.root().file_name().map(|name| name.to_string_lossy()),
                "target": target.name,
                "model": crate::secrets::clean(model.as_deref().unwrap_or("default")),
                "rounds": target.policy.limits.rounds,
                "generation": target.policy.generation,
                "queue": {"waiting": server.worker.waiting(), "limit": MOST_WAITING},
            })))
        })
        .await
}

pub async fn tasks(State(server): Shared) -> Reply<Vec<Listed>> {
    server
        .with(|_, workspace| Ok(Json(history::list(workspace)?)))
        .await
}

#[derive(Serialize)]
pub struct Task {
    #[serde(flatten)]
    detail: Detail,
    /// This server is running it, or will.
    busy: bool,
    approval: Value,
}

pub async fn task(State(server): Shared, Path(name): Path<String>) -> Reply<Task> {
    server
        .with(move |server, workspace| {
            let subject = find(workspace, &name)?;
            // Asked first: a job that ends in between then still gets its stream read.
            let busy = server.worker.is_busy_with(subject.require_task()?);
            let detail = history::detail(workspace, &subject)?;
            let approval = json!({"signed": review::can_sign(server, workspace, &subject)?, "command": review::command(workspace, &subject)?});
            Ok(Json(Task { detail, busy, approval }))
        })
        .await
}

pub async fn gate(State(server): Shared, Path(name): Path<String>) -> Reply<Verdict> {
    server
        .with(move |_, workspace| {
            Ok(Json(audit::judge(
                &workspace.repo,
                &find(workspace, &name)?,
            )?))
        })
        .await
}

#[derive(Deserialize)]
pub struct Span {
    since: Option<String>,
}

pub async fn insights(State(server): Shared, Query(span): Query<Span>) -> Reply<Insights> {
    let since = span
        .since
        .map(|text| report::since(&text, jiff::Timestamp::now()))
        .transpose()?;
    server
        .with(move |_, workspace| Ok(Json(history::insights(workspace, since)?)))
        .await
}

/// `next` is given how many events were sent, and returns the new ones and whether they are the last.
fn sse(next: impl Fn(usize) -> (Vec<Value>, bool) + Send + 'static) -> impl IntoResponse {
    let batches = stream::unfold(Some((next, 0, false)), |state| async move {
        let (next, sent, has_looked) = state?;
        if has_looked {
            tokio::time::sleep(POLL).await;
        }
        let (events, has_ended) = next(sent);
        let state = (!has_ended).then_some((next, sent + events.len(), true));
        Some((stream::iter(events), state))
    });
    let events = batches
        .flatten()
        .map(|event| Ok::<_, Infallible>(Event::default().data(event.to_string())));
    Sse::new(events).keep_alive(KeepAlive::default())
}

/// Of a task that another process runs, only the end is known.
fn follow(feed: Option<Arc<Feed>>, elsewhere: Option<Local>) -> impl IntoResponse {
    sse(move |sent| match &feed {
        Some(feed) => feed.since(sent),
        None if elsewhere.as_ref().is_some_and(Local::is_held) => (
            Vec::from_iter(
                (sent == 0).then(|| json!({"type": "step", "text": "Running in another process"})),
            ),
            false,
        ),
        None => (vec![feed::end(None)], true),
    })
}

pub async fn events(
    State(server): Shared,
    Path(name): Path<String>,
) -> Result<impl IntoResponse, Refusal> {
    let (feed, local) = server
        .with(move |server, workspace| {
            let id = server.task_named(workspace, &name)?;
            let local = Local::of(&workspace.repo, &id);
            Ok((
                server
                    .worker
                    .feed(Some(&id))
                    .filter(|feed| !feed.has_ended() || !local.is_held()),
                local,
            ))
        })
        .await?;
    Ok(follow(feed, Some(local)))
}

pub async fn preview_events(State(server): Shared) -> impl IntoResponse {
    follow(
        server.worker.feed(None).filter(|feed| !feed.has_ended()),
        None,
    )
}
