//! Tells a change's well-formed new records from its code, and reads what they have ever said.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::reverts;
use crate::error::{Error, Kind, Result};
use crate::gate::TaskRecord;
use crate::git::{Change, Commit, Oid, Repo};
use crate::record::{Decision, Evidence, Intent, Raise, Statement, TASKS, TaskId, Tier};
use crate::{ledger, signing};

/// Git's mode for a file that is neither executable nor a link.
const PLAIN_FILE: u32 = 0o100_644;

/// What a file in a task's folder holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RecordKind {
    Intent,
    Evidence,
    Statement,
    Signature,
}

/// A file whose path and mode are those of a record.
pub struct RecordFile {
    task: TaskId,
    kind: RecordKind,
    blob: Oid,
}

/// The task in whose folder `path` lies, and the rest of the path.
pub fn split_path(path: &str) -> Option<(TaskId, &str)> {
    let (id, rest) = path
        .strip_prefix(TASKS)?
        .strip_prefix('/')?
        .split_once('/')?;
    Some((TaskId::try_from(id.to_owned()).ok()?, rest))
}

/// The record that this change writes, if it writes one. Anything else in a task's folder is code,
/// so that nothing can hide there.
pub fn record_file(change: &Change) -> Option<RecordFile> {
    let (task, file) = split_path(&change.path)?;
    let kind = match file.split_once('/') {
        None if file == "intent.yaml" => RecordKind::Intent,
        None if file == "evidence.yaml" => RecordKind::Evidence,
        Some((_, name)) if name.contains('/') => return None,
        Some(("reviews", name)) if name.ends_with(".yaml") => RecordKind::Statement,
        Some(("reviews", name)) if name.ends_with(".yaml.sig") => RecordKind::Signature,
        _ => return None,
    };
    let after = change.after.filter(|after| after.mode == PLAIN_FILE)?;
    Some(RecordFile {
        task,
        kind,
        blob: after.id,
    })
}

/// A task that the target has is closed: nothing in its folder is a new record, so no statement
/// counts twice.
fn is_open(repo: &Repo, target: Oid, id: &TaskId) -> Result<bool> {
    Ok(repo.entry(target, &id.folder())?.is_none())
}

/// A statement as it was stored, which is what its signature covers.
pub struct StoredStatement {
    pub statement: Statement,
    pub path: String,
    pub blob: Oid,
    pub bytes: Vec<u8>,
    pub signature: Option<Vec<u8>>,
}

impl StoredStatement {
    /// Reads the statement in `blob`, and its signature from beside it in `tree`.
    pub fn read(repo: &Repo, tree: Oid, path: &str, task: &TaskId, blob: Oid) -> Result<Self> {
        let bytes = repo.blob(blob)?;
        let statement: Statement = ledger::parse(path, &bytes)?;
        // Otherwise an approval could be copied to a task that it was never given for.
        if statement.task != *task {
            let message = format!("{path} is a review of another task, {}", statement.task);
            return Err(Error::input(message));
        }
        Ok(Self {
            statement,
            path: path.into(),
            blob,
            bytes,
            signature: repo.read(tree, &format!("{path}.sig"))?,
        })
    }
}

/// The highest tier that a task's intent ever recorded, and the files that it named or changed.
#[derive(Default)]
struct Floor {
    tier: Tier,
    files: BTreeSet<String>,
}

/// A change, sorted into its code and what its records say.
#[derive(Default)]
pub struct Records {
    /// The changes that get a tier, which are all but the well-formed records.
    pub code: Vec<Change>,
    pub tasks: Vec<TaskRecord>,
    pub statements: Vec<StoredStatement>,
    /// Why each damaged record cannot be read.
    pub damaged: Vec<String>,
    /// Each task with everyone whom its intent ever named as the requester.
    pub requesters: BTreeSet<(TaskId, String)>,
    /// What a model's review has ever put at L4.
    pub raised: Vec<Raise>,
    floors: BTreeMap<TaskId, Floor>,
}

impl Records {
    /// Sorts `changes`, which lead to the tree `to`.
    pub fn read(repo: &Repo, changes: Vec<Change>, to: Oid, target: Oid) -> Result<Self> {
        let mut records = Self::default();
        let reverted = reverts::routine(repo, &changes, to, target)?;
        let mut by_task = BTreeMap::<TaskId, Vec<Change>>::new();
        for change in changes {
            let is_reverted =
                split_path(&change.path).is_some_and(|(id, _)| reverted.contains(&id));
            match record_file(&change) {
                Some(file) if is_open(repo, target, &file.task)? => {
                    by_task.entry(file.task).or_default().push(change);
                }
                // Deleting a record is L4 otherwise, and every revert would need a reviewer.
                None if is_reverted => {}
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

    fn add_task(&mut self, repo: &Repo, to: Oid, id: &TaskId, changes: &[Change]) -> Result<()> {
        let (intent, evidence) = ledger::load(repo, to, id)?;
        // Nothing is kept until all of the task has been read, since a damaged one counts as code.
        let mut statements = Vec::new();
        for change in changes {
            let Some(file) = record_file(change) else {
                continue;
            };
            let path = &change.path;
            match file.kind {
                RecordKind::Statement => {
                    statements.push(StoredStatement::read(repo, to, path, id, file.blob)?);
                }
                RecordKind::Signature if !signing::is_signature(&repo.blob(file.blob)?) => {
                    return Err(Error::input(format!("{path} is no SSH signature")));
                }
                _ => {}
            }
        }
        self.note_intent(id, &intent);
        if let Some(evidence) = &evidence {
            self.note_evidence(id, evidence);
        }
        self.statements.extend(statements);
        self.tasks.push(TaskRecord { intent, evidence });
        Ok(())
    }

    /// Takes from earlier versions what a later commit must not undo: a tier, and a rejection.
    pub fn recall(&mut self, repo: &Repo, history: &[Commit], target: Oid) -> Result<()> {
        let mut seen = HashSet::new();
        for commit in history {
            let Some(&parent) = commit.parents.first() else {
                continue;
            };
            for change in repo.changes_in(TASKS, parent, commit.id)? {
                if let Some(file) = record_file(&change)
                    && seen.insert(file.blob)
                    && is_open(repo, target, &file.task)?
                {
                    self.recall_file(repo, commit.id, &change.path, &file)?;
                }
            }
        }
        Ok(())
    }

    /// An earlier version that cannot be read is passed over, or no later commit could repair it.
    fn recall_file(
        &mut self,
        repo: &Repo,
        commit: Oid,
        path: &str,
        file: &RecordFile,
    ) -> Result<()> {
        match file.kind {
            RecordKind::Intent => {
                if let Ok(intent) = ledger::parse::<Intent>(path, &repo.blob(file.blob)?) {
                    self.note_intent(&file.task, &intent);
                }
            }
            RecordKind::Evidence => {
                if let Ok(evidence) = ledger::parse::<Evidence>(path, &repo.blob(file.blob)?) {
                    self.note_evidence(&file.task, &evidence);
                }
            }
            RecordKind::Statement => {
                if let Ok(old) = StoredStatement::read(repo, commit, path, &file.task, file.blob)
                    && old.statement.decision == Decision::Reject
                    && !self.has_statement(&old)
                {
                    self.statements.push(old);
                }
            }
            RecordKind::Signature => {}
        }
        Ok(())
    }

    /// The signature is compared too, since spoiling it must not void a rejection.
    fn has_statement(&self, stored: &StoredStatement) -> bool {
        let mut known = self.statements.iter();
        known.any(|it| it.blob == stored.blob && it.signature == stored.signature)
    }

    fn note_intent(&mut self, id: &TaskId, intent: &Intent) {
        self.requesters
            .insert((id.clone(), intent.requester.clone()));
        let floor = self.floors.entry(id.clone()).or_default();
        floor.tier = floor.tier.max(intent.tier);
        floor.files.extend(intent.files.iter().cloned());
    }

    fn note_evidence(&mut self, id: &TaskId, evidence: &Evidence) {
        self.raised.extend(evidence.raised());
        let floor = self.floors.entry(id.clone()).or_default();
        floor.files.extend(evidence.changed_files.iter().cloned());
    }

    /// The tier that the intents give a file at least. The branch's `own` task raises every file,
    /// and any other only those that it named or changed.
    pub fn floor_of(&self, path: &str, own: Option<&TaskId>) -> Tier {
        self.floors
            .iter()
            .filter(|(id, floor)| Some(*id) == own || floor.files.contains(path))
            .map(|(_, floor)| floor.tier)
            .max()
            .unwrap_or_default()
    }
}
