//! Finds which tasks there are, and on which branch each has its newest records.

use std::collections::{BTreeMap, HashSet};

use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::record::{TASKS, TaskId};
use crate::text;

/// Where a task's newest records are.
#[derive(Clone, Debug)]
pub struct Place {
    pub id: TaskId,
    pub branch: String,
    /// The tip of that branch.
    pub tip: Oid,
    /// The tree that holds the records.
    pub folder: Oid,
    /// Whether the main branch has the task.
    pub merged: bool,
}

impl Place {
    /// Goes to the task's own branch, and there to the records that were fetched last.
    fn move_to_newest(&mut self, repo: &Repo) -> Result<()> {
        // A branch that is stacked on the task's own has its records too, and may be found first.
        if self.branch != self.id.branch()
            && let Ok((intent, _)) = super::load_folder(repo, self.folder, &self.id)
            && let Some(tip) = repo.known_tip(&intent.branch)
        {
            self.move_to(repo, intent.branch, tip)?;
        }
        let tip = repo.fast_forwarded(&self.branch, self.tip);
        self.move_to(repo, self.branch.clone(), tip)
    }

    /// Goes to `branch` at `tip`, if the task has records there.
    fn move_to(&mut self, repo: &Repo, branch: String, tip: Oid) -> Result<()> {
        if let Some(folder) = repo.subtree(tip, &self.id.folder())? {
            self.branch = branch;
            self.tip = tip;
            self.folder = folder;
        }
        Ok(())
    }
}

/// The tasks that `tree` has and `target` lacks.
pub fn unmerged(repo: &Repo, tree: Oid, target: Oid) -> Result<Vec<TaskId>> {
    if repo.entry(tree, TASKS)? == repo.entry(target, TASKS)? {
        return Ok(Vec::new());
    }
    let merged: HashSet<String> = repo.names(target, TASKS)?.into_iter().collect();
    Ok(task_folders(repo, tree)?
        .map(|(id, _)| id)
        .filter(|id| !merged.contains(id.as_str()))
        .collect())
}

/// The task that an `agent/` branch is named after, if the branch holds that task's intent.
pub fn own_task(repo: &Repo, branch: &str, tip: Oid) -> Option<TaskId> {
    let id = TaskId::from_branch(branch)?;
    let intent = repo.entry(tip, &id.intent_path()).ok()?;
    intent.map(|_| id)
}

/// The tasks whose id starts with `prefix`, each at its own branch if that exists. Otherwise it is
/// taken from `main`, from any other local branch, or from a branch on `origin`, in that order.
pub fn places(repo: &Repo, (main, main_tip): &(String, Oid), prefix: &str) -> Result<Vec<Place>> {
    let mut search = PlaceSearch {
        repo,
        prefix,
        found: BTreeMap::new(),
    };
    search.add_all_of(main, *main_tip)?;
    // What a colleague has merged is merged, even before it is pulled.
    let fetched_main = repo.upstream(main).map(|(_, tip)| tip);
    if let Some(tip) = fetched_main
        && tip != *main_tip
    {
        search.add_all_of(main, tip)?;
    }
    for place in search.found.values_mut() {
        place.merged = true;
    }

    let mut other_branches = Vec::new();
    for (branch, tip) in repo.branches()? {
        if !search.add_task_branch(&branch, tip)? {
            other_branches.push((branch, tip));
        }
    }
    for (branch, tip) in repo.origin_branches()? {
        let is_known = TaskId::from_branch(&branch).is_some_and(|id| !search.lacks(&id));
        if !is_known && !search.add_task_branch(&branch, tip)? {
            other_branches.push((branch, tip));
        }
    }
    // Most branches have the very same tasks as another, and need not be listed.
    let mut listed = HashSet::new();
    listed.extend(repo.subtree(*main_tip, TASKS)?);
    for (branch, tip) in other_branches {
        if let Some(tasks) = repo.subtree(tip, TASKS)?
            && listed.insert(tasks)
        {
            search.add_all_of(&branch, tip)?;
        }
    }
    let mut places: Vec<Place> = search.found.into_values().collect();
    for place in places.iter_mut().filter(|place| !place.merged) {
        place.move_to_newest(repo)?;
    }
    Ok(places)
}

/// The task whose id is `name`, or the only one whose id starts with it.
pub fn find(repo: &Repo, main: &(String, Oid), name: &str) -> Result<Option<Place>> {
    if name.is_empty() {
        return Ok(None);
    }
    let mut matches = places(repo, main, name)?;
    if let Some(exact) = matches.iter().position(|place| place.id.as_str() == name) {
        return Ok(Some(matches.swap_remove(exact)));
    }
    if matches.len() > 1 {
        let ids: Vec<&str> = matches.iter().map(|place| place.id.as_str()).collect();
        return Err(Error::input(format!(
            "`{name}` fits several tasks: {}",
            text::some_of(&ids)
        ))
        .hint("give more of the id"));
    }
    Ok(matches.pop())
}

/// The places found so far. The first one that is found for a task stands.
struct PlaceSearch<'a> {
    repo: &'a Repo,
    prefix: &'a str,
    found: BTreeMap<TaskId, Place>,
}

impl PlaceSearch<'_> {
    /// Whether this task is wanted, and has not been found yet.
    fn lacks(&self, id: &TaskId) -> bool {
        id.as_str().starts_with(self.prefix) && !self.found.contains_key(id)
    }

    fn add(&mut self, id: TaskId, branch: &str, tip: Oid, folder: Oid) {
        let place = Place {
            id: id.clone(),
            branch: branch.into(),
            tip,
            folder,
            merged: false,
        };
        self.found.insert(id, place);
    }

    fn add_all_of(&mut self, branch: &str, tip: Oid) -> Result<()> {
        for (id, folder) in task_folders(self.repo, tip)? {
            if self.lacks(&id) {
                self.add(id, branch, tip, folder);
            }
        }
        Ok(())
    }

    /// Adds the task that `branch` is named after. Returns false if it is an ordinary branch, which
    /// has to be searched for any tasks.
    fn add_task_branch(&mut self, branch: &str, tip: Oid) -> Result<bool> {
        let Some(id) = TaskId::from_branch(branch) else {
            return Ok(false);
        };
        if let Some(merged) = self.found.get_mut(&id) {
            // Its records are closed, so they are still read from the main branch.
            merged.branch = branch.into();
            merged.tip = tip;
        } else if self.lacks(&id) {
            let Some(folder) = self.repo.subtree(tip, &id.folder())? else {
                return Ok(false);
            };
            self.add(id, branch, tip, folder);
        }
        Ok(true)
    }
}

/// Each task in `tree`, with the tree of its folder.
fn task_folders(repo: &Repo, tree: Oid) -> Result<impl Iterator<Item = (TaskId, Oid)> + use<>> {
    let folders = repo.folders(tree, TASKS)?.into_iter();
    Ok(folders.filter_map(|(name, folder)| Some((name.try_into().ok()?, folder))))
}
