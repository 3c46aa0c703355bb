//! Word of a prompt, which the prompt hook leaves for whoever opens the journal next.

use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Call;
use super::snapshot::changed_at;
use crate::error::{Context, Result};
use crate::file;
use crate::git::{Oid, Repo, saved_id};

/// A prompt, and where the checkout stood when it was sent.
#[derive(Serialize, Deserialize)]
pub struct PromptMark {
    pub session: String,
    /// When it was sent, by the file system's clock, which lags behind the real one.
    #[serde(skip)]
    pub at: Timestamp,
    #[serde(with = "saved_id")]
    pub head: Oid,
    pub branch: Option<String>,
    /// Whether the client sent it by itself, to wake the agent.
    pub is_notification: bool,
    pub is_planning: bool,
    pub transcript: Option<PathBuf>,
}

/// Leaves word of the prompt in `call`, which came when HEAD was `head`.
pub fn leave(repo: &Repo, call: &Call, head: Oid) -> Result<()> {
    let path = folder(repo).join(file::name_for(&call.session) + ".json");
    // The agent's work began with the earlier prompt.
    if path.exists() {
        return Ok(());
    }
    let mark = PromptMark {
        session: call.session.clone(),
        at: Timestamp::default(),
        head,
        branch: repo.current_branch(),
        is_notification: call.is_notification(),
        is_planning: call.is_planning,
        transcript: call.transcript.clone(),
    };
    let json = serde_json::to_vec(&mark).context("note the prompt")?;
    file::replace(&path, &json).context("note the prompt")
}

/// Removes the marks that have been left, and returns them, oldest first.
pub fn take(repo: &Repo) -> Result<Vec<PromptMark>> {
    let mut marks = Vec::new();
    // A file by another name is still being written.
    for path in file::children(&folder(repo)) {
        if path.extension().is_none_or(|end| end != "json") {
            continue;
        }
        let json = file::read(&path).context("read of a prompt")?;
        if let Ok(mark) = serde_json::from_slice(&json) {
            let at = changed_at(&path).unwrap_or_else(Timestamp::now);
            marks.push(PromptMark { at, ..mark });
        }
        fs::remove_file(path).context("read of a prompt")?;
    }
    marks.sort_by_key(|mark| mark.at);
    Ok(marks)
}

fn folder(repo: &Repo) -> PathBuf {
    repo.journal_folder().join("prompts")
}
