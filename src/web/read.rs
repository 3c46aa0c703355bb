//! The routes that describe the server and its tasks, and change nothing.

use axum::Json;
use axum::extract::{Path, Query, State};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::refusal::JsonResult;
use super::worker::MOST_WAITING;
use super::{ServerState, find, review};
use crate::audit::{self, Target};
use crate::gate::Verdict;
use crate::report::{self, Detail, Insights, Listed};
use crate::{history, secrets};

/// Describes the repository, the model and the queue.
pub async fn status(State(server): ServerState) -> JsonResult<Value> {
    server
        .with(|server, workspace| {
            let repo = &workspace.repo;
            let target = Target::protected(repo, None)?;
            let named = server.settings.model.clone();
            let model = named.or_else(|| repo.config("agent.model"));
            Ok(Json(json!({
                "repository": repo.root().file_name().map(|name| name.to_string_lossy()),
                "target": target.name,
                // A server's URL may hold a password.
                "model": secrets::clean(model.as_deref().unwrap_or("default")),
                "rounds": target.policy.limits.rounds,
                "generation": target.policy.generation.complete(),
                "queue": {"waiting": server.worker.waiting(), "limit": MOST_WAITING},
            })))
        })
        .await
}

/// Lists the tasks.
pub async fn tasks(State(server): ServerState) -> JsonResult<Vec<Listed>> {
    server
        .with(|_, workspace| Ok(Json(history::list(&workspace.repo, workspace.events())?)))
        .await
}

/// A task, with what this server can do about it.
#[derive(Serialize)]
pub struct TaskView {
    #[serde(flatten)]
    detail: Detail,
    /// Whether this server is running it, or will.
    busy: bool,
    approval: Value,
}

/// Describes one task.
pub async fn task(State(server): ServerState, Path(name): Path<String>) -> JsonResult<TaskView> {
    server
        .with(move |server, workspace| {
            let subject = find(workspace, &name)?;
            // Asked first: a job that ends in between then still gets its stream read.
            let busy = server.worker.is_busy_with(subject.require_task()?);
            Ok(Json(TaskView {
                detail: history::detail(workspace, &subject)?,
                busy,
                approval: review::approval_means(server, workspace, &subject)?,
            }))
        })
        .await
}

/// Gives the gate's verdict on a task or a branch.
pub async fn gate(State(server): ServerState, Path(name): Path<String>) -> JsonResult<Verdict> {
    server
        .with(move |_, workspace| {
            let subject = find(workspace, &name)?;
            Ok(Json(audit::judge(&workspace.repo, &subject)?))
        })
        .await
}

#[derive(Deserialize)]
pub struct InsightsQuery {
    /// The start of the period, as `insights --since` takes it.
    since: Option<String>,
}

/// Gives the figures of `insights`.
pub async fn insights(
    State(server): ServerState,
    Query(query): Query<InsightsQuery>,
) -> JsonResult<Insights> {
    let since = query
        .since
        .map(|text| report::since(&text, jiff::Timestamp::now()))
        .transpose()?;
    server
        .with(move |_, workspace| Ok(Json(history::insights(workspace, since)?)))
        .await
}
