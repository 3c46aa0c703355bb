//! The routes for reviewing: what waits, a change's files, and one file's lines.

use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::read::Reply;
use super::refusal::Refusal;
use super::{Shared, find, review};
use crate::code::difference;
use crate::error::Error;
use crate::report::Reviewable;
use crate::report::inbox::Row;
use crate::{git, history};

/// For judging branches in one answer. The page asks again for the rest.
const JUDGING: Duration = Duration::from_millis(300);
/// Of one side of a file. A reviewer reads more than that at a terminal.
const FILE_BYTES: usize = 2 << 20;

pub async fn inbox(State(server): Shared) -> Reply<Vec<Row>> {
    let deadline = Instant::now() + JUDGING;
    server
        .with(move |_, workspace| Ok(Json(history::inbox(workspace, true, Some(deadline))?)))
        .await
}

#[derive(Serialize)]
pub struct Change {
    #[serde(flatten)]
    change: Reviewable,
    busy: bool,
    approval: Value,
}

pub async fn change(State(server): Shared, Path(name): Path<String>) -> Reply<Change> {
    server
        .with(move |server, workspace| {
            let subject = find(workspace, &name)?;
            let busy = subject
                .task
                .as_ref()
                .is_some_and(|id| server.worker.is_busy_with(id));
            let approval = json!({
                "signed": review::can_sign(server, workspace, &subject)?,
                "command": review::command(workspace, &subject)?,
                "by_an_author": subject.target.policy.review.allow_self,
            });
            Ok(Json(Change {
                change: history::reviewable(workspace, &subject)?,
                busy,
                approval,
            }))
        })
        .await
}

#[derive(Deserialize)]
pub struct Blobs {
    path: String,
    before: Option<String>,
    after: Option<String>,
}

/// Blobs never change, so the answer is of exactly what the caller was told of.
pub async fn diff(
    State(server): Shared,
    Query(Blobs {
        path,
        before,
        after,
    }): Query<Blobs>,
) -> Reply<Value> {
    server
        .with(move |_, workspace| {
            let read = |id: Option<String>| {
                let missing = || Refusal::new(StatusCode::NOT_FOUND, Error::input(format!("{path} has no such blob")));
                id.map_or(Ok(Vec::new()), |id| git::id(&id).and_then(|id| workspace.repo.blob(id).ok()).ok_or_else(missing))
            };
            let sides = [read(before)?, read(after)?];
            let bytes = sides.each_ref().map(Vec::len);
            if bytes.iter().any(|&size| size > FILE_BYTES) {
                return Ok(Json(json!({"kind": "too_large", "bytes": bytes, "lines": []})));
            }
            Ok(Json(match sides.map(|side| git::as_text(&path, side).map(|text| spelt(&text))) {
                // What a binary file has become is shown whole.
                [before, Some(after)] if before.is_some() || !after.is_empty() => {
                    json!({"kind": "text", "bytes": bytes, "lines": difference::lines(&path, &before.unwrap_or_default(), &after)})
                }
                _ => json!({"kind": "binary", "bytes": bytes, "lines": []}),
            }))
        })
        .await
}

/// A byte that is no UTF-8 is shown by its number, so that two of them never look alike.
fn spelt(bytes: &[u8]) -> String {
    let chunk = |chunk: std::str::Utf8Chunk| {
        chunk.valid().to_owned()
            + &chunk
                .invalid()
                .iter()
                .map(|byte| format!("‹{byte:02X}›"))
                .collect::<String>()
    };
    bytes.utf8_chunks().map(chunk).collect()
}
