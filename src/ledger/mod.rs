//! Finds tasks and reads their records from git.

mod local;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use local::{Local, Options};

use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::record::{Evidence, FORMAT, Intent, TASKS, TaskId};
use crate::{text, yaml};

/// Room for a statement about 100,000 files.
const MAX_BYTES: usize = 32 << 20;

/// Where a task's newest records are.
#[derive(Clone, Debug)]
pub struct Place {
    pub id: TaskId,
    pub branch: String,
    pub tip: Oid,
}

pub fn parse<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let damaged =
        |problem| Error::input(format!("{path} is damaged: {problem}")).hint("restore it from git's history");
    match yaml::parse::<Versioned>(bytes, MAX_BYTES).map_err(damaged)?.format {
        format if format > FORMAT => Err(Error::input(format!(
            "{path} has format {format}, and this git-agent reads up to format {FORMAT}"
        ))
        .hint("upgrade git-agent")),
        _ => yaml::parse(bytes, MAX_BYTES).map_err(damaged),
    }
}

fn read<T: DeserializeOwned>(repo: &Repo, tree: Oid, path: &str) -> Result<Option<T>> {
    repo.read(tree, path)?.map(|bytes| parse(path, &bytes)).transpose()
}

pub fn load(repo: &Repo, tree: Oid, id: &TaskId) -> Result<(Intent, Option<Evidence>)> {
    let path = id.intent_path();
    match read::<Intent>(repo, tree, &path)? {
        Some(intent) if intent.id == *id => Ok((intent, read(repo, tree, &id.evidence_path())?)),
        Some(intent) => Err(Error::input(format!("{path} is damaged: it is the record of {}", intent.id))),
        None => Err(Error::input(format!("{path} is missing"))),
    }
}

pub fn ids(repo: &Repo, tree: Oid) -> Result<Vec<TaskId>> {
    Ok(repo.names(tree, TASKS)?.into_iter().filter_map(|name| name.try_into().ok()).collect())
}

/// The task that an `agent/` branch is named after, if it holds that task's intent.
pub fn own_task(repo: &Repo, branch: &str, tip: Oid) -> Option<TaskId> {
    TaskId::from_branch(branch).filter(|id| matches!(repo.entry(tip, &id.intent_path()), Ok(Some(_))))
}

/// Every task, at its own branch if that exists. Otherwise it is taken from `main`, from any
/// other local branch, or from its branch on `origin`, in that order.
pub fn places(repo: &Repo, main: &str) -> Result<Vec<Place>> {
    let mut found = BTreeMap::new();
    let mut add = |id: TaskId, branch: &str, tip| {
        found.entry(id.clone()).or_insert_with(|| Place { id, branch: branch.into(), tip });
    };
    let mut others = Vec::new();
    for (branch, tip) in repo.branches()? {
        match own_task(repo, &branch, tip) {
            Some(id) => add(id, &branch, tip),
            None => others.push((branch, tip)),
        }
    }
    others.sort_by_key(|(branch, _)| branch != main);
    let mut seen = std::collections::HashSet::new();
    for (branch, tip) in others {
        if repo.entry(tip, TASKS)?.is_some_and(|folder| seen.insert(folder.id)) {
            ids(repo, tip)?.into_iter().for_each(|id| add(id, &branch, tip));
        }
    }
    for (branch, tip) in repo.origin_branches()? {
        own_task(repo, &branch, tip).into_iter().for_each(|id| add(id, &branch, tip));
    }
    Ok(found.into_values().collect())
}

/// The task whose id is `name`, or the only one that starts with it.
pub fn find(repo: &Repo, main: &str, name: &str) -> Result<Option<Place>> {
    let mut matches = places(repo, main)?;
    matches.retain(|place| !name.is_empty() && place.id.as_str().starts_with(name));
    if let Some(exact) = matches.iter().position(|place| place.id.as_str() == name) {
        return Ok(Some(matches.swap_remove(exact)));
    }
    if matches.len() > 1 {
        let ids: Vec<_> = matches.iter().map(|place| place.id.as_str()).collect();
        return Err(Error::input(format!("`{name}` fits several tasks: {}", text::some_of(&ids)))
            .hint("give more of the id"));
    }
    Ok(matches.pop())
}
