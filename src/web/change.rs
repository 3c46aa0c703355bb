//! The routes for reviewing: what waits, a change's files, and one file's lines.

use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::refusal::{JsonResult, Refusal};
use super::{ServerState, find, review};
use crate::code::difference;
use crate::error::Error;
use crate::git::{self, Repo};
use crate::report::Reviewable;
use crate::report::inbox::Row;
use crate::{history, land};

/// How long one answer may spend on judging branches. The page asks again for the rest.
const JUDGING: Duration = Duration::from_millis(300);

/// The most bytes on one side of a file's diff. A reviewer reads a larger one at a terminal.
const FILE_BYTES: usize = 2 << 20;

/// Lists the tasks and branches, with what each waits for.
pub async fn inbox(State(server): ServerState) -> JsonResult<Vec<Row>> {
    let deadline = Instant::now() + JUDGING;
    server
        .with(move |_, workspace| Ok(Json(history::inbox(workspace, true, Some(deadline))?)))
        .await
}

/// A branch's change, with what this server can do about it.
#[derive(Serialize)]
pub struct ChangeView {
    #[serde(flatten)]
    change: Reviewable,
    /// Whether this server is running its task, or will.
    busy: bool,
    /// The error that ended this server's latest job for it, if nothing has happened since.
    failure: Option<Error>,
    approval: Value,
    /// The command that publishes the user's review, while only this clone has that.
    publish: Option<String>,
}

/// Describes a task's or a branch's change for review.
pub async fn change(
    State(server): ServerState,
    Path(name): Path<String>,
) -> JsonResult<ChangeView> {
    server
        .with(move |server, workspace| {
            let subject = find(workspace, &name)?;
            let busy = subject
                .task
                .as_ref()
                .is_some_and(|id| server.worker.is_busy_with(id));
            let mut approval = review::approval_means(server, workspace, &subject)?;
            approval["by_an_author"] = subject.target.policy.review.allow_self.into();
            let change = history::reviewable(workspace, &subject)?;
            let mut publish = None;
            if change.last_review.is_some() {
                publish = land::publish_command(&workspace.repo, &subject);
            }
            let task = subject.task.as_ref();
            Ok(Json(ChangeView {
                failure: task.and_then(|id| server.worker.failure(id, subject.tip)),
                change,
                publish,
                busy,
                approval,
            }))
        })
        .await
}

/// The two sides of a file, as blob ids. A side on which the file does not exist has none.
#[derive(Deserialize)]
pub struct DiffQuery {
    path: String,
    before: Option<String>,
    after: Option<String>,
}

/// Compares two blobs. Blobs never change, so the answer is of exactly what the caller was told of.
pub async fn diff(State(server): ServerState, Query(query): Query<DiffQuery>) -> JsonResult<Value> {
    server
        .with(move |_, workspace| {
            let before = read_side(&workspace.repo, &query.path, query.before.as_deref())?;
            let after = read_side(&workspace.repo, &query.path, query.after.as_deref())?;
            Ok(Json(compare(&workspace.repo, &query.path, before, after)))
        })
        .await
}

fn read_side(repo: &Repo, path: &str, blob: Option<&str>) -> Result<Vec<u8>, Refusal> {
    let Some(blob) = blob else {
        return Ok(Vec::new());
    };
    git::id(blob)
        .and_then(|id| repo.blob(id).ok())
        .ok_or_else(|| {
            Refusal::new(
                StatusCode::NOT_FOUND,
                Error::input(format!("{path} has no such blob")),
            )
        })
}

/// The diff of one file, as the page shows it.
fn compare(repo: &Repo, path: &str, before: Vec<u8>, after: Vec<u8>) -> Value {
    let bytes = [before.len(), after.len()];
    if before.len() > FILE_BYTES || after.len() > FILE_BYTES {
        return json!({"kind": "too_large", "bytes": bytes, "lines": []});
    }
    let lines = match (
        shown_text(repo, path, before),
        shown_text(repo, path, after),
    ) {
        (Some(old), Some(new)) => difference::lines(path, &old, &new),
        // What a binary file has become is shown whole.
        (None, Some(new)) if !new.is_empty() => difference::lines(path, "", &new),
        _ => return json!({"kind": "binary", "bytes": bytes, "lines": []}),
    };
    json!({"kind": "text", "bytes": bytes, "lines": lines})
}

/// A file's text, or `None` for a binary file.
fn shown_text(repo: &Repo, path: &str, bytes: Vec<u8>) -> Option<String> {
    let mut text = String::new();
    for chunk in repo.as_text(path, bytes)?.utf8_chunks() {
        text += chunk.valid();
        // A byte that is no UTF-8 is shown by its number, so that two of them never look alike.
        for byte in chunk.invalid() {
            text += &format!("‹{byte:02X}›");
        }
    }
    Some(text)
}
