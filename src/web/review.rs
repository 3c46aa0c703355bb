//! Approving, rejecting and merging, under the gate's usual rules.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::Deserialize;

use super::refusal::{Refusal, body};
use super::write::require_open;
use super::{Server, Shared, find};
use crate::audit::Subject;
use crate::error::{Error, Kind, Result};
use crate::land::{self, Opinion, Reviewing};
use crate::record::{Code, Decision, REVIEWERS};
use crate::report::{Merge, Reviewed};
use crate::signing::Key;
use crate::workspace::Workspace;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Asked {
    /// The tip that the person has before them.
    commit: Option<String>,
    /// The same for a rejection that is to count even if the branch has moved since.
    read: Option<String>,
    note: Option<String>,
    waives: Vec<Code>,
}

impl Asked {
    fn subject(
        &self,
        server: &Server,
        workspace: &Workspace,
        name: &str,
    ) -> Result<Subject, Refusal> {
        let subject = find(workspace, name)?;
        if self.read.is_some() {
            return Err(Error::input("only a rejection takes `read`")
                .hint("send it as `commit`")
                .into());
        }
        if self
            .commit
            .as_ref()
            .is_some_and(|commit| crate::git::id(commit).is_none())
        {
            return Err(Error::input("`commit` must be a full id").into());
        }
        if self
            .commit
            .as_ref()
            .is_some_and(|commit| *commit != subject.tip.to_string())
        {
            let error = Error::input(format!("{} has changed since you read it", subject.word()))
                .hint("read it again");
            return Err(Refusal::conflict(error));
        }
        require_open(server, workspace, &subject).map(|()| subject)
    }
}

pub fn can_sign(server: &Server, workspace: &Workspace, subject: &Subject) -> Result<bool> {
    let repo = &workspace.repo;
    Ok(repo
        .entry(subject.target.rules_commit(), REVIEWERS)?
        .is_some()
        && (server.settings.key.is_some() || Key::of_git(repo).is_some()))
}

/// For an approval that only a terminal can give.
pub fn command(workspace: &Workspace, subject: &Subject) -> Result<String> {
    Ok(format!(
        "git agent approve {}{}",
        subject.word(),
        subject.base_option(&workspace.repo)?
    ))
}

fn open<'a>(server: &Server, workspace: &'a Workspace, subject: Subject) -> Result<Reviewing<'a>> {
    Reviewing::open(
        workspace,
        subject,
        server.settings.key.clone().map(Key::File),
    )
}

pub async fn approve(
    State(server): Shared,
    Path(name): Path<String>,
    bytes: Bytes,
) -> Result<Json<Reviewed>, Refusal> {
    let asked: Asked = body(&bytes)?;
    server
        .with(move |server, workspace| {
            let subject = asked.subject(server, workspace, &name)?;
            // Any program that has the token could click, so only a signature says who did.
            if !can_sign(server, workspace, &subject)? {
                let error =
                    Error::input("this approval would be unsigned, so it can be given only at a terminal");
                return Err(Refusal::new(StatusCode::FORBIDDEN, error.hint(command(workspace, &subject)?)));
            }
            if asked.commit.is_none() {
                return Err(Error::input("an approval must name the `commit` that was read")
                    .hint("GET the task for it")
                    .into());
            }
            if !asked.waives.iter().all(|code| Code::WAIVABLE.contains(code)) {
                return Err(Error::input(
                    "only no_checks, check_failed, tests_weakened and deep_review_missing can be waived",
                )
                .into());
            }
            let opinion = Opinion { decision: Decision::Approve, note: asked.note, waives: asked.waives };
            Ok(Json(open(server, workspace, subject)?.record(opinion)?))
        })
        .await
}

pub async fn reject(
    State(server): Shared,
    Path(name): Path<String>,
    bytes: Bytes,
) -> Result<Json<Reviewed>, Refusal> {
    let mut asked: Asked = body(&bytes)?;
    let read = asked.read.take();
    server
        .with(move |server, workspace| {
            let subject = asked.subject(server, workspace, &name)?;
            let mut reviewing = open(server, workspace, subject)?;
            if let Some(read) = &read {
                let unknown = || Error::input("`read` must be a commit's full id");
                reviewing =
                    reviewing.read_at(workspace.repo.commit_with_id(read).ok_or_else(unknown)?)?;
            }
            let note = Some(asked.note.unwrap_or_default());
            Ok(Json(reviewing.record(Opinion {
                decision: Decision::Reject,
                note,
                waives: Vec::new(),
            })?))
        })
        .await
}

/// A merge that the gate blocks is a result, as on the command line.
pub async fn merge(
    State(server): Shared,
    Path(name): Path<String>,
    bytes: Bytes,
) -> Result<Json<Merge>, Refusal> {
    let asked: Asked = body(&bytes)?;
    server
        .with(move |server, workspace| {
            // It fails for a conflict, or for uncommitted work that is in the way.
            land::merge(
                workspace,
                &asked.subject(server, workspace, &name)?,
                land::History::Kept,
            )
            .map(Json)
            .map_err(|error| match error.kind {
                Kind::Failure => Refusal::conflict(error),
                _ => error.into(),
            })
        })
        .await
}
