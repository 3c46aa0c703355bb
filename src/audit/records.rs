//! Tells a change's well-formed new records from its code, and reads what they have ever said.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::error::{Error, Kind, Result};
use crate::gate::Task;
use crate::git::{Change, Commit, Oid, Repo};
use crate::record::{Decision, Evidence, Intent, Raise, Statement, TASKS, TaskId, Tier};
use crate::{ledger, signing};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Intent,
    Evidence,
    Statement,
    Signature,
}

/// The record that this change writes, if its path and mode are a record's.
pub fn part_of(change: &Change) -> Option<(TaskId, Part, Oid)> {
    let (id, file) = change
        .path
        .strip_prefix(TASKS)?
        .strip_prefix('/')?
        .split_once('/')?;
    let review = file
        .strip_prefix("reviews/")
        .filter(|name| !name.contains('/'));
    let part = match (file, review) {
        ("intent.yaml", _) => Part::Intent,
        ("evidence.yaml", _) => Part::Evidence,
        (_, Some(name)) if name.ends_with(".yaml") => Part::Statement,
        (_, Some(name)) if name.ends_with(".yaml.sig") => Part::Signature,
        _ => return None,
    };
    let after = change.after.filter(|after| after.mode == 0o100_644)?;
    Some((id.to_owned().try_into().ok()?, part, after.id))
}

fn is_open(repo: &Repo, target: Oid, id: &TaskId) -> Result<bool> {
    Ok(repo.entry(target, &id.folder())?.is_none())
}

/// A statement as it was stored.
pub struct Stored {
    pub statement: Statement,
    pub path: String,
    pub id: Oid,
    pub bytes: Vec<u8>,
    pub signature: Option<Vec<u8>>,
}

impl Stored {
    /// A statement counts only in the folder of the task that it names.
    pub fn read(repo: &Repo, tree: Oid, path: &str, task: &TaskId, id: Oid) -> Result<Self> {
        let bytes = repo.blob(id)?;
        let statement: Statement = ledger::parse(path, &bytes)?;
        if statement.task != *task {
            return Err(Error::input(format!(
                "{path} is a review of another task, {}",
                statement.task
            )));
        }
        Ok(Self {
            statement,
            path: path.into(),
            id,
            bytes,
            signature: repo.read(tree, &format!("{path}.sig"))?,
        })
    }
}

#[derive(Default)]
pub struct Records {
    /// Everything that has a tier.
    pub code: Vec<Change>,
    pub tasks: Vec<Task>,
    pub statements: Vec<Stored>,
    pub damaged: Vec<String>,
    /// For each task, the highest tier that its intent ever recorded, and the files that it named.
    pub floors: BTreeMap<TaskId, (Tier, BTreeSet<String>)>,
    /// Each task with everyone whom its intent ever named as the requester.
    pub requesters: BTreeSet<(TaskId, String)>,
    /// What a model's review has ever put at L4.
    pub raised: Vec<Raise>,
}

impl Records {
    /// `changes` lead to the tree `to`. A task that `target` has is closed: nothing in its folder
    /// is a new record, so no statement counts twice.
    pub fn read(repo: &Repo, changes: Vec<Change>, to: Oid, target: Oid) -> Result<Self> {
        let mut records = Self::default();
        let reverted = super::reverts::routine(repo, &changes, to, target)?;
        let mut by_task = BTreeMap::<TaskId, Vec<Change>>::new();
        for change in changes {
            match part_of(&change) {
                Some((id, ..)) if is_open(repo, target, &id)? => {
                    by_task.entry(id).or_default().push(change)
                }
                None if reverted
                    .iter()
                    .any(|id| super::reverts::task_of(&change.path).as_ref() == Some(id)) => {}
                _ => records.code.push(change),
            }
        }
        for (id, changes) in by_task {
            match records.add_task(repo, to, &id, &changes) {
                Err(error) if error.kind == Kind::Input => {
                    records.damaged.push(error.message);
                    records.code.extend(changes);
                }
                added => added?,
            }
        }
        Ok(records)
    }

    /// Takes from earlier versions what a later commit must not undo: a tier, and a rejection.
    pub fn recall(&mut self, repo: &Repo, history: &[Commit], target: Oid) -> Result<()> {
        let mut seen = HashSet::new();
        for commit in history {
            let Some(&parent) = commit.parents.first() else {
                continue;
            };
            for change in repo.changes_in(TASKS, parent, commit.id)? {
                if let Some((id, part, blob)) =
                    part_of(&change).filter(|(.., blob)| seen.insert(*blob))
                    && is_open(repo, target, &id)?
                {
                    self.recall_one(repo, commit.id, &change.path, id, part, blob)?;
                }
            }
        }
        Ok(())
    }

    fn add_task(&mut self, repo: &Repo, to: Oid, id: &TaskId, changes: &[Change]) -> Result<()> {
        let (intent, evidence) = ledger::load(repo, to, id)?;
        let mut statements = Vec::new();
        for change in changes {
            match part_of(change) {
                Some((_, Part::Statement, blob)) => {
                    statements.push(Stored::read(repo, to, &change.path, id, blob)?)
                }
                Some((_, Part::Signature, blob)) if !signing::is_signature(&repo.blob(blob)?) => {
                    return Err(Error::input(format!("{} is no SSH signature", change.path)));
                }
                _ => {}
            }
        }
        let touched = evidence
            .iter()
            .flat_map(|evidence| evidence.changed_files.clone());
        self.raise(
            id.clone(),
            intent.tier,
            intent.files.iter().cloned().chain(touched),
        );
        self.requesters
            .insert((id.clone(), intent.requester.clone()));
        self.raised
            .extend(evidence.iter().flat_map(Evidence::raised));
        self.statements.extend(statements);
        self.tasks.push(Task { intent, evidence });
        Ok(())
    }

    fn recall_one(
        &mut self,
        repo: &Repo,
        commit: Oid,
        path: &str,
        id: TaskId,
        part: Part,
        blob: Oid,
    ) -> Result<()> {
        match part {
            Part::Intent => {
                if let Ok(intent) = ledger::parse::<Intent>(path, &repo.blob(blob)?) {
                    self.requesters.insert((id.clone(), intent.requester));
                    self.raise(id, intent.tier, intent.files);
                }
            }
            Part::Evidence => {
                if let Ok(evidence) = ledger::parse::<Evidence>(path, &repo.blob(blob)?) {
                    self.raised.extend(evidence.raised());
                    self.raise(id, Tier::L0, evidence.changed_files);
                }
            }
            Part::Statement => {
                let stored = Stored::read(repo, commit, path, &id, blob)
                    .ok()
                    .filter(|s| s.statement.decision == Decision::Reject);
                let is_new = |old: &Stored| {
                    !self
                        .statements
                        .iter()
                        .any(|s| s.id == old.id && s.signature == old.signature)
                };
                self.statements.extend(stored.filter(is_new));
            }
            Part::Signature => {}
        }
        Ok(())
    }

    fn raise(&mut self, id: TaskId, tier: Tier, files: impl IntoIterator<Item = String>) {
        let floor = self.floors.entry(id).or_default();
        floor.0 = floor.0.max(tier);
        floor.1.extend(files);
    }
}
