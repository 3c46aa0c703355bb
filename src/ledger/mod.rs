//! Reads tasks' records from git, and keeps what stays on this machine.

pub mod attempts;
mod digests;
mod local;
mod options;
mod places;
mod requests;

use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use digests::{add_reviewed_change, digests};
pub use local::{Local, TaskLock};
pub use options::Options;
pub use places::{Place, find, own_task, places, unmerged};
pub use requests::NotedRequest;

use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::record::{Evidence, FORMAT, Intent, TaskId};
use crate::yaml;

/// The largest record that is read. It leaves room for a statement about 100,000 files.
const MAX_BYTES: usize = 32 << 20;

/// The one field that a record of any format has.
#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

/// Parses a record. `path` names it in an error.
pub fn parse<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<T> {
    // The format is read first, so that a newer record is not called damaged.
    let Versioned { format } = parse_yaml(path, bytes)?;
    if format > FORMAT {
        return Err(Error::input(format!(
            "{path} has format {format}, and this git-agent reads up to format {FORMAT}"
        ))
        .hint("upgrade git-agent"));
    }
    parse_yaml(path, bytes)
}

fn parse_yaml<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<T> {
    yaml::parse(bytes, MAX_BYTES).map_err(|problem| {
        Error::input(format!("{path} is damaged: {problem}")).hint("restore it from git's history")
    })
}

/// Reads a task's intent, and its evidence if it has any, from a tree or a commit.
pub fn load(repo: &Repo, tree: Oid, id: &TaskId) -> Result<(Intent, Option<Evidence>)> {
    match repo.subtree(tree, &id.folder())? {
        Some(folder) => load_folder(repo, folder, id),
        None => Err(Error::input(format!("{} is missing", id.intent_path()))),
    }
}

/// Like [`load`], from the tree of the task's own folder.
pub fn load_folder(repo: &Repo, folder: Oid, id: &TaskId) -> Result<(Intent, Option<Evidence>)> {
    let path = id.intent_path();
    let Some(mut intent) = read(repo, folder, &path, |intent: &Intent| intent.format)? else {
        return Err(Error::input(format!("{path} is missing")));
    };
    if intent.id != *id {
        return Err(Error::input(format!(
            "{path} is damaged: it is the record of {}",
            intent.id
        )));
    }
    let evidence = read(repo, folder, &id.evidence_path(), |evidence: &Evidence| {
        evidence.format
    })?;
    // The end of a run is recorded in its evidence, and reaches the intent's file only with the next turn.
    if let Some(evidence) = &evidence {
        let mut later = evidence.transitions.clone();
        later.retain(|transition| !intent.transitions.contains(transition));
        intent.transitions.extend(later);
    }
    Ok((intent, evidence))
}

/// Reads the record at `path` from the tree of the folder that holds it.
fn read<T: DeserializeOwned>(
    repo: &Repo,
    folder: Oid,
    path: &str,
    format_of: fn(&T) -> u32,
) -> Result<Option<T>> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let Some(bytes) = repo.read(folder, name)? else {
        return Ok(None);
    };
    // A listing reads thousands of records, so a sound one is parsed once, and not twice as by `parse`.
    match yaml::parse(&bytes, MAX_BYTES) {
        Ok(record) if format_of(&record) <= FORMAT => Ok(Some(record)),
        _ => parse(path, &bytes).map(Some),
    }
}
