//! Finds tasks and reads their records from git.

mod digests;
mod local;
mod requests;

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use digests::digests;
pub use local::{Local, Options, TaskLock};
pub use requests::NotedRequest;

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
    /// The tree that holds them.
    pub folder: Oid,
    pub merged: bool,
}

pub fn parse<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let damaged = |problem| {
        Error::input(format!("{path} is damaged: {problem}")).hint("restore it from git's history")
    };
    match yaml::parse::<Versioned>(bytes, MAX_BYTES)
        .map_err(damaged)?
        .format
    {
        format if format > FORMAT => Err(Error::input(format!(
            "{path} has format {format}, and this git-agent reads up to format {FORMAT}"
        ))
        .hint("upgrade git-agent")),
        _ => yaml::parse(bytes, MAX_BYTES).map_err(damaged),
    }
}

/// A folder holds thousands of these, so a sound one is parsed only once.
fn read<T: DeserializeOwned>(
    repo: &Repo,
    folder: Oid,
    path: &str,
    format: fn(&T) -> u32,
) -> Result<Option<T>> {
    let Some(bytes) = repo.read(folder, path.rsplit('/').next().unwrap_or(path))? else {
        return Ok(None);
    };
    let sound = yaml::parse(&bytes, MAX_BYTES)
        .ok()
        .filter(|record| format(record) <= FORMAT);
    sound.map_or_else(|| parse(path, &bytes), Ok).map(Some)
}

/// From the tree of the task's own folder.
pub fn load_folder(repo: &Repo, folder: Oid, id: &TaskId) -> Result<(Intent, Option<Evidence>)> {
    let path = id.intent_path();
    match read(repo, folder, &path, |intent: &Intent| intent.format)? {
        Some(mut intent) if intent.id == *id => {
            let evidence = read(repo, folder, &id.evidence_path(), |evidence: &Evidence| {
                evidence.format
            })?;
            let mut later = evidence
                .as_ref()
                .map(|evidence| evidence.transitions.clone())
                .unwrap_or_default();
            later.retain(|transition| !intent.transitions.contains(transition));
            intent.transitions.extend(later);
            Ok((intent, evidence))
        }
        Some(intent) => Err(Error::input(format!(
            "{path} is damaged: it is the record of {}",
            intent.id
        ))),
        None => Err(Error::input(format!("{path} is missing"))),
    }
}

fn folder(repo: &Repo, tree: Oid, id: &TaskId) -> Result<Option<Oid>> {
    Ok(repo
        .entry(tree, &id.folder())?
        .filter(|entry| entry.is_folder())
        .map(|entry| entry.id))
}

pub fn load(repo: &Repo, tree: Oid, id: &TaskId) -> Result<(Intent, Option<Evidence>)> {
    let missing = || Error::input(format!("{} is missing", id.intent_path()));
    load_folder(repo, folder(repo, tree, id)?.ok_or_else(missing)?, id)
}

fn folders(repo: &Repo, tree: Oid) -> Result<impl Iterator<Item = (TaskId, Oid)>> {
    Ok(repo
        .folders(tree, TASKS)?
        .into_iter()
        .filter_map(|(name, id)| Some((name.try_into().ok()?, id))))
}

/// The tasks that `tree` has and `target` lacks.
pub fn unmerged(repo: &Repo, tree: Oid, target: Oid) -> Result<Vec<TaskId>> {
    if repo.entry(tree, TASKS)? == repo.entry(target, TASKS)? {
        return Ok(Vec::new());
    }
    let merged: HashSet<_> = repo.names(target, TASKS)?.into_iter().collect();
    Ok(folders(repo, tree)?
        .map(|(id, _)| id)
        .filter(|id| !merged.contains(id.as_str()))
        .collect())
}

/// The task that an `agent/` branch is named after, if it holds that task's intent.
pub fn own_task(repo: &Repo, branch: &str, tip: Oid) -> Option<TaskId> {
    TaskId::from_branch(branch)
        .filter(|id| matches!(repo.entry(tip, &id.intent_path()), Ok(Some(_))))
}

/// The tasks whose id starts with `prefix`, each at its own branch if that exists. Otherwise it is
/// taken from `main`, from any other local branch, or from its branch on `origin`, in that order.
/// The records of one that `main` has are closed, so they are never read from elsewhere.
pub fn places(repo: &Repo, (main, main_tip): &(String, Oid), prefix: &str) -> Result<Vec<Place>> {
    let is_wanted = |id: &TaskId| id.as_str().starts_with(prefix);
    let place = |id: &TaskId, branch: &str, tip, folder, merged| {
        (
            id.clone(),
            Place {
                id: id.clone(),
                branch: branch.into(),
                tip,
                folder,
                merged,
            },
        )
    };
    let merged = folders(repo, *main_tip)?.filter(|(id, _)| is_wanted(id));
    let mut found: BTreeMap<_, _> = merged
        .map(|(id, folder)| place(&id, main, *main_tip, folder, true))
        .collect();
    let mut others = Vec::new();
    for (branch, tip) in repo.branches()? {
        let id = TaskId::from_branch(&branch);
        match id.as_ref().map(|id| (id, found.get_mut(id))) {
            Some((_, Some(merged))) => (merged.branch, merged.tip) = (branch, tip),
            Some((id, None)) if !is_wanted(id) => {}
            Some((id, None)) => match folder(repo, tip, id)? {
                Some(folder) => found.extend([place(id, &branch, tip, folder, false)]),
                None => others.push((branch, tip)),
            },
            None => others.push((branch, tip)),
        }
    }
    let mut seen: HashSet<_> = repo
        .entry(*main_tip, TASKS)?
        .map(|entry| entry.id)
        .into_iter()
        .collect();
    for (branch, tip) in others {
        if repo
            .entry(tip, TASKS)?
            .is_some_and(|folder| seen.insert(folder.id))
        {
            let new: Vec<_> = folders(repo, tip)?
                .filter(|(id, _)| is_wanted(id) && !found.contains_key(id))
                .collect();
            found.extend(
                new.iter()
                    .map(|(id, folder)| place(id, &branch, tip, *folder, false)),
            );
        }
    }
    for (branch, tip) in repo.origin_branches()? {
        if let Some(id) =
            TaskId::from_branch(&branch).filter(|id| is_wanted(id) && !found.contains_key(id))
        {
            found.extend(
                folder(repo, tip, &id)?.map(|folder| place(&id, &branch, tip, folder, false)),
            );
        }
    }
    Ok(found.into_values().collect())
}

/// The task whose id is `name`, or the only one that starts with it.
pub fn find(repo: &Repo, main: &(String, Oid), name: &str) -> Result<Option<Place>> {
    let mut matches = if name.is_empty() {
        Vec::new()
    } else {
        places(repo, main, name)?
    };
    if let Some(exact) = matches.iter().position(|place| place.id.as_str() == name) {
        return Ok(Some(matches.swap_remove(exact)));
    }
    if matches.len() > 1 {
        let ids: Vec<_> = matches.iter().map(|place| place.id.as_str()).collect();
        return Err(Error::input(format!(
            "`{name}` fits several tasks: {}",
            text::some_of(&ids)
        ))
        .hint("give more of the id"));
    }
    Ok(matches.pop())
}
