//! Judges every open task and branch. The standings are cached, and serve only for listing.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use jiff::Timestamp;

use super::status;
use crate::audit::{self, Subject, Target};
use crate::error::Result;
use crate::file;
use crate::gate::{self, Facts, Reviews};
use crate::git::{Oid, Repo};
use crate::record::{self, State, StopReason, TaskId, Tier};
use crate::report::inbox::{Needs, Row, Standing};
use crate::workspace::Workspace;

const CACHE: &str = concat!("standings-", env!("CARGO_PKG_VERSION"), ".json");

/// Oldest first. What is not judged by `deadline` needs [`Needs::Unknown`]; the newest are judged first.
pub fn inbox(
    workspace: &Workspace,
    with_branches: bool,
    deadline: Option<Instant>,
) -> Result<Vec<Row>> {
    let repo = &workspace.repo;
    let mut rows = tasks(workspace)?;
    let protected = protected(repo)?;
    if with_branches {
        rows.extend(branches(repo, &rows, &protected)?);
        rows.sort_by_key(|row| row.created_at);
    }
    let tips = |branch: &str| (repo.known_tip(branch), repo.remote_tip(branch));
    let rules = file::name_for(
        protected
            .iter()
            .map(|branch| tips(branch))
            .collect::<Vec<_>>(),
    );
    let path = repo.local_folder().join(CACHE);
    let read = || serde_json::from_slice(&std::fs::read(&path).ok()?).ok();
    let mut cache: HashMap<String, Standing> = read().unwrap_or_default();
    cache.retain(|key, _| key.starts_with(&rules));
    let mut has_grown = false;
    for row in rows
        .iter_mut()
        .rev()
        .filter(|row| row.standing.needs == Needs::Unknown)
    {
        let key = format!("{rules} {}", file::name_for((&row.name, tips(&row.branch))));
        if let Some(known) = cache.get(&key) {
            row.standing = known.clone();
        } else if !has_grown || deadline.is_none_or(|deadline| Instant::now() < deadline) {
            let failed = |reason| Standing {
                needs: Needs::Blocked,
                reason,
                ..row.standing
            };
            row.standing = judge(repo, row).unwrap_or_else(|error| failed(error.message));
            cache.insert(key, row.standing.clone());
            has_grown = true;
        }
    }
    if has_grown {
        // A cache that cannot be written costs just time.
        let _ = serde_json::to_vec(&cache).map(|json| file::replace(&path, &json));
    }
    rows.retain(|row| row.id.is_some() || row.standing.needs != Needs::Nothing);
    Ok(rows)
}

fn tasks(workspace: &Workspace) -> Result<Vec<Row>> {
    let row = |task: crate::report::Listed| {
        let (needs, reason) = match (task.state, task.stop_reason) {
            _ if task.merged => (Needs::Nothing, "merged".into()),
            (State::Running | State::Queued, _) => (Needs::Time, record::word(task.state)),
            (_, Some(StopReason::NeedsAnswer)) => (Needs::Answer, "it has a question".into()),
            _ => (Needs::Unknown, String::new()),
        };
        Row {
            name: task.id.to_string(),
            id: Some(task.id),
            request: task.request,
            branch: task.branch,
            state: Some(task.state),
            stop_reason: task.stop_reason,
            created_at: task.created_at,
            standing: Standing {
                needs,
                tier: task.tier,
                reason,
            },
        }
    };
    Ok(status::list(workspace)?.into_iter().map(row).collect())
}

fn protected(repo: &Repo) -> Result<Vec<String>> {
    let target = Target::protected(repo, None)?;
    let listed = repo
        .branches()?
        .into_iter()
        .chain(repo.origin_branches()?)
        .map(|(name, _)| name);
    let listed = listed.filter(|name| target.policy.lists(name));
    Ok([audit::main_branch(repo)?.0, target.name.clone()]
        .into_iter()
        .chain(listed)
        .collect())
}

/// Those here or on `origin` that are neither protected nor a task's.
fn branches(repo: &Repo, tasks: &[Row], protected: &[String]) -> Result<Vec<Row>> {
    let is_open = |row: &&Row| row.standing.needs != Needs::Nothing;
    let taken = tasks.iter().filter(is_open).map(|row| row.branch.clone());
    let own = tasks
        .iter()
        .filter_map(|row| row.id.as_ref().map(TaskId::branch));
    let mut taken: HashSet<_> = taken
        .chain(own)
        .chain(protected.iter().cloned())
        .chain(["HEAD".into()])
        .collect();
    let row = |(branch, tip): (String, Oid)| {
        Ok(Row {
            name: branch.clone(),
            id: None,
            request: repo.subjects(None, tip, 1)?.concat(),
            branch,
            state: None,
            stop_reason: None,
            created_at: Timestamp::from_second(repo.commit(tip)?.committed_at).ok(),
            standing: Standing {
                needs: Needs::Unknown,
                tier: Tier::L0,
                reason: String::new(),
            },
        })
    };
    let all = repo.branches()?.into_iter().chain(repo.origin_branches()?);
    all.filter(|(branch, _)| taken.insert(branch.clone()))
        .map(row)
        .collect()
}

fn judge(repo: &Repo, row: &Row) -> Result<Standing> {
    let subject = Subject::find(repo, Some(&row.name), None)?;
    let facts = audit::branch_facts(repo, &subject)?;
    if facts.files.is_empty() && facts.founding.is_empty() {
        let needs = if row.id.is_some() {
            Needs::Blocked
        } else {
            Needs::Nothing
        };
        return Ok(Standing {
            needs,
            tier: row.standing.tier,
            reason: "it changes nothing".into(),
        });
    }
    let Reviews {
        approvals,
        rejections,
        ..
    } = Reviews::of(&facts);
    let changes = || facts.files.iter().map(|file| &file.change);
    let is_reworked = rejections
        .iter()
        .all(|rejection| !rejection.statement.files.iter().eq(changes()));
    let approver = approvals.last().map(|approval| approval.reviewer());
    Ok(Standing::judged(
        &gate::judge(&facts),
        &conflicts(repo, &subject, &facts)?,
        approver,
        is_reworked,
    ))
}

/// Trying the merge is slow, so it is left out unless the target has changed the same files.
pub(super) fn conflicts(repo: &Repo, subject: &Subject, facts: &Facts) -> Result<Vec<String>> {
    match facts.files.iter().any(|file| file.diverged) {
        true => repo.conflicts(subject.target.tip, subject.tip),
        false => Ok(Vec::new()),
    }
}
