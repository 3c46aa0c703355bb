//! Approving, rejecting, publishing a review and merging, under the gate's usual rules.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::refusal::{JsonResult, Refusal, body};
use super::write::require_open;
use super::{Server, ServerState, find};
use crate::audit::Subject;
use crate::error::{Error, Kind, Result};
use crate::land::{self, Opinion, Reviewing};
use crate::record::{Code, Decision, REVIEWERS};
use crate::report::{Merge, Published, Reviewed};
use crate::signing::Key;
use crate::workspace::Workspace;
use crate::{git, history};

/// The body of a request to approve, reject, publish or merge.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ReviewForm {
    /// The tip that the person has before them. The request is refused if the branch has moved.
    commit: Option<String>,
    /// The tip that the person read, for a rejection that counts even if the branch has moved.
    read: Option<String>,
    note: Option<String>,
    waives: Vec<Code>,
}

impl ReviewForm {
    /// The task or branch called `name`, if it is open and still at `commit`.
    fn subject(
        &self,
        server: &Server,
        workspace: &Workspace,
        name: &str,
    ) -> Result<Subject, Refusal> {
        let subject = find(workspace, name)?;
        if self.read.is_some() {
            let error = Error::input("only a rejection takes `read`");
            return Err(error.hint("send it as `commit`").into());
        }
        if let Some(commit) = &self.commit {
            // An abbreviated id would fail the comparison below, and be reported as a moved branch.
            if git::id(commit).is_none() {
                return Err(Error::input("`commit` must be a full id").into());
            }
            if *commit != subject.tip.to_string() {
                let error =
                    Error::input(format!("{} has changed since you read it", subject.word()));
                return Err(Refusal::conflict(error.hint("read it again")));
            }
        }
        require_open(server, workspace, &subject)?;
        Ok(subject)
    }

    fn into_approval(self) -> Result<Opinion> {
        if self.commit.is_none() {
            let error = Error::input("an approval must name the `commit` that was read");
            return Err(error.hint("GET the task for it"));
        }
        if !self.waives.iter().all(|code| Code::WAIVABLE.contains(code)) {
            return Err(Error::input(
                "only no_checks, check_failed, tests_weakened and deep_review_missing can be waived",
            ));
        }
        Ok(Opinion {
            decision: Decision::Approve,
            note: self.note,
            waives: self.waives,
        })
    }
}

/// Whether the server has a key, and the target a reviewers file to check its signature against.
fn can_sign(server: &Server, workspace: &Workspace, subject: &Subject) -> Result<bool> {
    let repo = &workspace.repo;
    Ok(repo
        .entry(subject.target.rules_commit(), REVIEWERS)?
        .is_some()
        && (server.settings.key.is_some() || Key::of_git(repo).is_some()))
}

/// The command that approves `subject` at a terminal.
fn approve_command(workspace: &Workspace, subject: &Subject) -> Result<String> {
    let base = subject.base_option(&workspace.repo)?;
    Ok(format!("git agent approve {}{base}", subject.word()))
}

/// The `approval` field of the API, which says how `subject` can be approved.
pub fn approval_means(server: &Server, workspace: &Workspace, subject: &Subject) -> Result<Value> {
    Ok(json!({
        "signed": can_sign(server, workspace, subject)?,
        "command": approve_command(workspace, subject)?,
    }))
}

fn begin_review<'a>(
    server: &Server,
    workspace: &'a Workspace,
    subject: Subject,
) -> Result<Reviewing<'a>> {
    let key = server.settings.key.clone().map(Key::File);
    Reviewing::open(workspace, subject, key)
}

/// Records a signed approval of the commit that was read.
pub async fn approve(
    State(server): ServerState,
    Path(name): Path<String>,
    bytes: Bytes,
) -> JsonResult<Reviewed> {
    let form: ReviewForm = body(&bytes)?;
    server
        .with(move |server, workspace| {
            let subject = form.subject(server, workspace, &name)?;
            // Any program that has the token could click, so only a signature says who did.
            if !can_sign(server, workspace, &subject)? {
                let message =
                    "this approval would be unsigned, so it can be given only at a terminal";
                let error = Error::input(message).hint(approve_command(workspace, &subject)?);
                return Err(Refusal::new(StatusCode::FORBIDDEN, error));
            }
            let opinion = form.into_approval()?;
            if opinion.waives.is_empty() && history::reviewable(workspace, &subject)?.approved {
                let error = Error::input("you have approved this code already");
                return Err(Refusal::conflict(error));
            }
            let reviewing = begin_review(server, workspace, subject)?;
            Ok(Json(reviewing.record(opinion)?))
        })
        .await
}

/// Records a rejection.
pub async fn reject(
    State(server): ServerState,
    Path(name): Path<String>,
    bytes: Bytes,
) -> JsonResult<Reviewed> {
    let mut form: ReviewForm = body(&bytes)?;
    // It is taken out of the form, because `subject` refuses a form that has it.
    let read = form.read.take();
    server
        .with(move |server, workspace| {
            let subject = form.subject(server, workspace, &name)?;
            let mut reviewing = begin_review(server, workspace, subject)?;
            if let Some(read) = &read {
                let Some(commit) = workspace.repo.commit_with_id(read) else {
                    return Err(Error::input("`read` must be a commit's full id").into());
                };
                reviewing = reviewing.read_at(commit)?;
            }
            let opinion = Opinion {
                decision: Decision::Reject,
                note: Some(form.note.unwrap_or_default()),
                waives: Vec::new(),
            };
            Ok(Json(reviewing.record(opinion)?))
        })
        .await
}

/// Pushes the branch, so that other clones get its reviews.
pub async fn publish(
    State(server): ServerState,
    Path(name): Path<String>,
    bytes: Bytes,
) -> JsonResult<Published> {
    let form: ReviewForm = body(&bytes)?;
    server
        .with(move |server, workspace| {
            let subject = form.subject(server, workspace, &name)?;
            match land::publish_review(workspace, &subject) {
                // The remote refuses it if the branch has moved there.
                Err(error) if error.kind == Kind::Failure => Err(Refusal::conflict(error)),
                published => Ok(Json(published?)),
            }
        })
        .await
}

/// Merges a task or a branch. A merge that the gate blocks is a result, as on the command line.
pub async fn merge(
    State(server): ServerState,
    Path(name): Path<String>,
    bytes: Bytes,
) -> JsonResult<Merge> {
    let form: ReviewForm = body(&bytes)?;
    server
        .with(move |server, workspace| {
            let subject = form.subject(server, workspace, &name)?;
            match land::merge(workspace, &subject, &land::MergeOptions::default()) {
                // It fails for a conflict, or for uncommitted work that is in the way.
                Err(error) if error.kind == Kind::Failure => Err(Refusal::conflict(error)),
                merged => Ok(Json(merged?)),
            }
        })
        .await
}
