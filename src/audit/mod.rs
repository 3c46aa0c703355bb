//! Gathers from git the facts that the gate judges. It never reaches a model.

mod subject;
mod target;

use std::collections::BTreeMap;

pub use subject::Subject;
pub use target::{Target, commit, main_branch};

use crate::error::{Kind, Result};
use crate::gate::risk::{self, Risk};
use crate::gate::{self, Facts, TaskFacts, Verdict};
use crate::git::{Change, Oid, Repo};
use crate::ledger;
use crate::record::{TASKS, TaskId, Tier};

pub fn judge(repo: &Repo, subject: &Subject) -> Result<Verdict> {
    Ok(gate::judge(&facts(repo, subject, subject.fork(repo)?, subject.tip)?))
}

/// The facts of the change from one tree to another.
pub fn facts(repo: &Repo, subject: &Subject, from: Oid, to: Oid) -> Result<Facts> {
    let mut code = Vec::new();
    let mut records = BTreeMap::<TaskId, Vec<Change>>::new();
    for change in repo.changes(from, to)? {
        match record_of(&change) {
            Some(id) if repo.entry(from, &format!("{TASKS}/{id}"))?.is_none() => {
                records.entry(id).or_default().push(change)
            }
            _ => code.push(change),
        }
    }
    let (mut tasks, mut damaged) = (Vec::new(), Vec::new());
    for (id, changes) in records {
        match ledger::load(repo, to, &id) {
            Ok((intent, evidence)) => tasks.push(TaskFacts { intent, evidence }),
            Err(error) if error.kind == Kind::Input => {
                damaged.push(error.message);
                code.extend(changes);
            }
            Err(error) => return Err(error),
        }
    }
    let floor = tasks.iter().map(|task| task.intent.tier).max().unwrap_or_default();
    Ok(Facts {
        subject: subject.word(),
        risk: rate(repo, &subject.target, &code, floor)?,
        project_checks: subject.target.checks.clone(),
        tree: repo.fingerprint(to)?,
        tasks,
        damaged,
        fresh: None,
    })
}

fn rate(repo: &Repo, target: &Target, changes: &[Change], floor: Tier) -> Result<Risk> {
    let rate = |change: &Change| {
        let sides = [change.before, change.after].into_iter().flatten().filter(|entry| entry.is_file());
        let contents = || sides.map(|entry| repo.blob(entry.id)).collect();
        risk::rate(&change.path, contents, &target.policy.risk, floor)
    };
    changes.iter().map(rate).collect()
}

/// The task whose record this change writes, if the path and mode are a record's.
fn record_of(change: &Change) -> Option<TaskId> {
    let (id, file) = change.path.strip_prefix(TASKS)?.strip_prefix('/')?.split_once('/')?;
    let is_record = ["intent.yaml", "evidence.yaml"].contains(&file) && change.after?.mode == 0o100_644;
    id.to_owned().try_into().ok().filter(|_| is_record)
}

/// The changes from one tree to another, task records aside.
pub fn code_changes(repo: &Repo, from: Oid, to: Oid) -> Result<Vec<Change>> {
    let mut changes = repo.changes(from, to)?;
    changes.retain(|change| record_of(change).is_none());
    Ok(changes)
}
