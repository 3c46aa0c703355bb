//! Judges every open task and branch, to say what each waits for.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Instant;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::status;
use crate::audit::{self, Subject, Target};
use crate::error::Result;
use crate::file;
use crate::gate::{self, Facts, Mode, Reviews};
use crate::git::Repo;
use crate::record::{self, State, StopReason, TaskId, Tier};
use crate::report::Listed;
use crate::report::inbox::{Needs, Row, Standing};
use crate::workspace::Workspace;

const CACHE_FILE: &str = concat!("standings-", env!("CARGO_PKG_VERSION"), ".json");

/// Lists the tasks, and ordinary branches if asked to, oldest first.
///
/// The newest are judged first. What is not judged by `deadline` needs [`Needs::Unknown`].
pub fn inbox(
    workspace: &Workspace,
    with_branches: bool,
    deadline: Option<Instant>,
) -> Result<Vec<Row>> {
    let repo = &workspace.repo;
    let protected = protected_branches(repo)?;
    let tasks = status::list(&workspace.repo, workspace.events())?;
    let mut rows: Vec<_> = tasks.into_iter().map(task_row).collect();
    name_by_branch(&mut rows, &protected);
    if with_branches {
        rows.extend(branch_rows(repo, &rows, &protected)?);
        rows.sort_by_key(|row| row.created_at);
    }
    let mut cache = Cache::open(repo, &protected);
    for row in rows.iter_mut().rev() {
        if row.standing.needs != Needs::Unknown {
            continue;
        }
        let has_time = deadline.is_none_or(|deadline| Instant::now() < deadline);
        if let Some(standing) = cache.get(row) {
            row.standing = standing;
        // One row is judged however late it is, so that repeated calls get through them all.
        } else if has_time || !cache.has_grown {
            let judged = judge(repo, row);
            row.standing = judged.standing.clone();
            cache.insert(row, judged);
        }
    }
    cache.save();
    rows.retain(|row| row.id.is_some() || row.standing.needs != Needs::Nothing);
    Ok(rows)
}

/// A row's standing, with the target that it holds for.
#[derive(Serialize, Deserialize)]
struct JudgedRow {
    standing: Standing,
    /// The name of the target, which may be a branch that is not protected.
    target: String,
    /// A digest of that branch's tips at the time.
    target_tips: String,
}

/// Earlier standings. They serve only for listing, and never for a merge.
struct Cache<'a> {
    repo: &'a Repo,
    path: PathBuf,
    /// A digest of the protected branches' tips, which starts every key.
    rules: String,
    rows: HashMap<String, JudgedRow>,
    has_grown: bool,
}

impl<'a> Cache<'a> {
    fn open(repo: &'a Repo, protected: &[String]) -> Self {
        let path = repo.local_folder().join(CACHE_FILE);
        let tips: Vec<_> = protected.iter().map(|name| tips_of(repo, name)).collect();
        let rules = file::name_for(tips);
        // A cache that is missing or damaged only means that every row is judged again.
        let bytes = std::fs::read(&path).unwrap_or_default();
        let mut rows: HashMap<String, JudgedRow> =
            serde_json::from_slice(&bytes).unwrap_or_default();
        rows.retain(|key, _| key.starts_with(&rules));
        Self {
            repo,
            path,
            rules,
            rows,
            has_grown: false,
        }
    }

    fn key(&self, row: &Row) -> String {
        let own = file::name_for((&row.name, tips_of(self.repo, &row.branch)));
        format!("{} {own}", self.rules)
    }

    fn get(&self, row: &Row) -> Option<Standing> {
        let judged = self.rows.get(&self.key(row))?;
        let is_current = judged.target_tips == tips_of(self.repo, &judged.target);
        is_current.then(|| judged.standing.clone())
    }

    fn insert(&mut self, row: &Row, judged: JudgedRow) {
        self.rows.insert(self.key(row), judged);
        self.has_grown = true;
    }

    fn save(&self) {
        if self.has_grown
            && let Ok(json) = serde_json::to_vec(&self.rows)
        {
            // A cache that cannot be written costs just time.
            let _ = file::replace(&self.path, &json);
        }
    }
}

/// A digest that changes when the branch moves, here or on `origin`.
fn tips_of(repo: &Repo, branch: &str) -> String {
    file::name_for((repo.known_tip(branch), repo.remote_tip(branch)))
}

/// A task's row, which needs [`Needs::Unknown`] unless its record alone says what it waits for.
fn task_row(task: Listed) -> Row {
    let (needs, reason) = if task.merged {
        (Needs::Nothing, "merged".into())
    } else if matches!(task.state, State::Running | State::Queued) {
        (Needs::Time, record::word(task.state))
    } else if task.stop_reason == Some(StopReason::NeedsAnswer) {
        (Needs::Answer, "it has a question".into())
    } else {
        (Needs::Unknown, String::new())
    };
    Row {
        name: task.id.to_string(),
        id: Some(task.id),
        request: task.request,
        branch: task.branch,
        state: Some(task.state),
        stop_reason: task.stop_reason,
        created_at: task.created_at,
        standing: Standing::new(needs, task.tier, reason),
    }
}

/// Lists the record of an ordinary branch under that branch, which is the name that people know.
fn name_by_branch(rows: &mut [Row], protected: &[String]) {
    let mut open_tasks = HashMap::<String, usize>::new();
    for row in rows
        .iter()
        .filter(|row| row.standing.needs != Needs::Nothing)
    {
        *open_tasks.entry(row.branch.clone()).or_default() += 1;
    }
    for row in rows
        .iter_mut()
        .filter(|row| row.standing.needs != Needs::Nothing)
    {
        let is_ordinary =
            TaskId::from_branch(&row.branch).is_none() && !protected.contains(&row.branch);
        // Two tasks on one branch could not be told apart by its name.
        if is_ordinary && open_tasks[&row.branch] == 1 {
            row.name = row.branch.clone();
        }
    }
}

fn protected_branches(repo: &Repo) -> Result<Vec<String>> {
    let target = Target::protected(repo, None)?;
    let (main, _) = audit::main_branch(repo)?;
    let mut protected = vec![main, target.name.clone()];
    for (name, _) in repo.branches()?.into_iter().chain(repo.origin_branches()?) {
        if target.policy.lists(&name) {
            protected.push(name);
        }
    }
    Ok(protected)
}

/// Rows for the branches, here or on `origin`, that are neither protected nor a task's.
fn branch_rows(repo: &Repo, tasks: &[Row], protected: &[String]) -> Result<Vec<Row>> {
    let mut taken: HashSet<String> = protected.iter().cloned().collect();
    // `origin/HEAD` only points at another branch.
    taken.insert("HEAD".into());
    for task in tasks {
        taken.extend(task.id.as_ref().map(|id| id.branch()));
        // An ordinary branch may have gone on since its record was merged.
        if task.standing.needs != Needs::Nothing {
            taken.insert(task.branch.clone());
        }
    }
    let mut rows = Vec::new();
    for (branch, tip) in repo.branches()?.into_iter().chain(repo.origin_branches()?) {
        // Local branches come first, so one that is on `origin` too gets one row.
        if !taken.insert(branch.clone()) {
            continue;
        }
        let tip = repo.fast_forwarded(&branch, tip);
        rows.push(Row {
            name: branch.clone(),
            id: None,
            request: repo.subjects(None, tip, 1)?.concat(),
            branch,
            state: None,
            stop_reason: None,
            created_at: Timestamp::from_second(repo.commit(tip)?.committed_at).ok(),
            standing: Standing::new(Needs::Unknown, Tier::L0, ""),
        });
    }
    Ok(rows)
}

/// Finds what a row waits for. One that cannot be judged is blocked by that error, so that it does
/// not hide the others.
fn judge(repo: &Repo, row: &Row) -> JudgedRow {
    let subject = Subject::find(repo, Some(&row.name), None);
    let target = match &subject {
        Ok(subject) => subject.intended_target().to_owned(),
        Err(_) => row.branch.clone(),
    };
    let standing = subject
        .and_then(|subject| standing(repo, &subject, row))
        .unwrap_or_else(|error| Standing::new(Needs::Blocked, row.standing.tier, error.message));
    JudgedRow {
        standing,
        target_tips: tips_of(repo, &target),
        target,
    }
}

fn standing(repo: &Repo, subject: &Subject, row: &Row) -> Result<Standing> {
    let tier = row.standing.tier;
    // The listing goes by the target's records, and a revert removes those.
    if subject.task.is_some() && subject.is_merged(repo)? {
        return Ok(Standing::new(Needs::Nothing, tier, "merged"));
    }
    subject.require_target()?;
    let facts = audit::branch_facts(repo, subject)?;
    if facts.files.is_empty() && facts.first_policy.is_empty() {
        let needs = match row.id {
            Some(_) => Needs::Blocked,
            None => Needs::Nothing,
        };
        return Ok(Standing::new(needs, tier, "it changes nothing"));
    }
    let reviews = Reviews::of(&facts);
    let is_reworked = reviews.rejections.iter().all(|rejection| {
        let changes = facts.files.iter().map(|file| &file.change);
        rejection.statement.files.iter().ne(changes)
    });
    let approver = reviews.approvals.last().map(|approval| approval.reviewer());
    Ok(Standing::judged(
        &gate::judge(&facts, Mode::Recorded),
        &conflicts(repo, subject, &facts)?,
        approver,
        is_reworked,
    ))
}

/// The files in which a merge into the target would conflict.
pub(super) fn conflicts(repo: &Repo, subject: &Subject, facts: &Facts) -> Result<Vec<String>> {
    // Trying the merge is slow, so it is left out unless the target has changed the same files.
    if facts.files.iter().any(|file| file.diverged) {
        subject.conflicts(repo)
    } else {
        Ok(Vec::new())
    }
}
