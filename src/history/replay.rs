//! A task's turns in order, and whether its recorded checks still give what they gave.

use crate::audit::{self, Subject, Target};
use crate::clock::moment;
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::ledger::{self, Local};
use crate::record::{Evidence, Intent, RecordedRun, State, Transition};
use crate::report::{NO_PATCH, Replay, ReplayedRun, ReplayedTurn, Rerun, RerunCheck};
use crate::verify;
use crate::workdir::Workdir;
use crate::workspace::Workspace;

/// What a replay adds to the records.
#[derive(Clone, Copy)]
struct ReplayOptions {
    /// Whether each edit is shown in full.
    patch: bool,
    /// Whether the recorded checks run again.
    rerun: bool,
}

/// A task's turns and states in order. With `patch`, each edit is shown in full, and with `rerun`
/// the checks run again.
pub fn replay(
    workspace: &Workspace,
    subject: &Subject,
    patch: bool,
    rerun: bool,
) -> Result<Replay> {
    let options = ReplayOptions { patch, rerun };
    let repo = &workspace.repo;
    let id = subject.require_task()?;
    let (intent, evidence) = ledger::load(repo, subject.tip, id)?;
    let recorded = evidence.as_ref().map(Evidence::runs).unwrap_or_default();
    if options.rerun && recorded.iter().all(|run| run.verifier_result.is_empty()) {
        let message = format!("{id} has recorded no check, so none can run again");
        return Err(Error::input(message).hint(format!("git agent show {id}")));
    }
    let runs = replay_runs(workspace, subject, &intent, &recorded, options)?;
    let local = Local::of(repo, id);
    let holds = if options.rerun {
        Some(note_outcome(&local, &runs)?)
    } else {
        None
    };
    Ok(Replay {
        id: id.clone(),
        request: intent.request.clone(),
        turns: group_by_turn(&intent, runs),
        transitions: transitions(&local, &intent)?,
        cost: recorded.iter().map(|run| run.cost).sum(),
        holds,
        intent,
    })
}

fn replay_runs(
    workspace: &Workspace,
    subject: &Subject,
    intent: &Intent,
    recorded: &[RecordedRun],
    options: ReplayOptions,
) -> Result<Vec<ReplayedRun>> {
    let repo = &workspace.repo;
    let mut history = Vec::new();
    if options.patch || options.rerun {
        history = repo.commits_changing(subject.tip, &subject.require_task()?.folder())?;
    }
    let mut runs = Vec::new();
    let mut previous = None;
    for (index, run) in recorded.iter().enumerate() {
        let checked = checked_commit(repo, run, &history)?;
        let base = repo.commit_with_id(run.base.as_ref().unwrap_or(&intent.base));
        let mut patch = None;
        if options.patch
            && let Some((from, to)) = previous.or(base).zip(checked)
        {
            patch = Some(diff(repo, run, from, to)?);
        }
        let mut rerun = None;
        if options.rerun && !run.verifier_result.is_empty() {
            let is_last = index + 1 == recorded.len();
            if let Some(commit) = checked {
                rerun = Some(check_again(workspace, subject, run, commit, base)?);
            } else if is_last && let Some(&landed) = history.first() {
                // A squash or a rebase onto other work leaves only the tree where it landed.
                rerun = Some(Rerun {
                    exact: false,
                    ..check_again(workspace, subject, run, landed, None)?
                });
            }
        }
        runs.push(ReplayedRun {
            run: run.clone(),
            patch,
            rerun,
        });
        previous = checked;
    }
    Ok(runs)
}

/// Notes on this machine whether the evidence holds, and returns that. If nothing could run again,
/// it does not.
fn note_outcome(local: &Local, runs: &[ReplayedRun]) -> Result<bool> {
    let reruns: Vec<_> = runs.iter().flat_map(|run| &run.rerun).collect();
    let holds = !reruns.is_empty() && reruns.into_iter().all(Rerun::holds);
    let reason = if holds {
        "the evidence holds"
    } else {
        "the evidence does not hold"
    };
    local.add_replay(Transition {
        state: State::Replayed,
        reason: reason.into(),
        at: moment(),
    })?;
    Ok(holds)
}

/// The recorded changes of state and this machine's replays, in order of time.
fn transitions(local: &Local, intent: &Intent) -> Result<Vec<Transition>> {
    let began = intent.transitions.first().map(|first| first.at);
    let mut replays = local.replays()?;
    // An older one is of a task that was dropped, and had the same id.
    replays.retain(|replay| Some(replay.at) >= began);
    let mut all = [intent.transitions.clone(), replays].concat();
    all.sort_by_key(|transition| transition.at);
    Ok(all)
}

fn group_by_turn(intent: &Intent, mut runs: Vec<ReplayedRun>) -> Vec<ReplayedTurn> {
    let mut turns = Vec::new();
    for turn in &intent.turns {
        let question = intent.question.clone();
        // What ended before the request was understood is shown with the first turn.
        let own_runs = runs.extract_if(.., |it| it.run.turn_id <= turn.turn_id);
        turns.push(ReplayedTurn {
            turn: turn.clone(),
            question: question.filter(|question| question.turn_id == turn.turn_id),
            runs: own_runs.collect(),
        });
    }
    turns
}

/// A commit with the very tree that the run checked.
fn checked_commit(repo: &Repo, run: &RecordedRun, history: &[Oid]) -> Result<Option<Oid>> {
    let recorded = run.commit.as_ref().and_then(|id| repo.commit_with_id(id));
    for commit in recorded.into_iter().chain(history.iter().copied()) {
        if repo.fingerprint(commit)? == run.tree {
            return Ok(Some(commit));
        }
    }
    Ok(None)
}

/// The diff of the files that `run` edited. An old record does not list them, and gets all.
fn diff(repo: &Repo, run: &RecordedRun, from: Oid, to: Oid) -> Result<String> {
    let mut text = String::new();
    for change in audit::code_changes(repo, from, to)? {
        if run.commit.is_none() || run.edit.iter().any(|stat| stat.path == change.path) {
            let patch = repo.patch(&change)?.unwrap_or(NO_PATCH.into());
            text += &format!("=== {}\n{patch}", crate::text::one_line(&change.path));
        }
    }
    Ok(text)
}

/// Runs the checks of `run` on `commit`, and on `base` if that is known.
fn check_again(
    workspace: &Workspace,
    subject: &Subject,
    run: &RecordedRun,
    commit: Oid,
    base: Option<Oid>,
) -> Result<Rerun> {
    let repo = &workspace.repo;
    // `setup` runs outside the sandbox, so it is taken only from a commit that the target has had.
    let accepted = repo.merge_base(subject.target.rules_commit(), base.unwrap_or(commit))?;
    let target = Target::at(repo, &subject.target.name, accepted)?;
    let typed = Local::of(repo, subject.require_task()?).options()?.checks;
    let mut workdir = Workdir::open(workspace, &target, commit, base.unwrap_or(commit))?;
    // A stored result would only repeat the record that is being tested.
    workdir.ignore_stored_results();
    let mut checks = Vec::new();
    for recorded in &run.verifier_result {
        let mut check = recorded.check.clone();
        // Records are scrubbed of secrets and local paths, so the recorded command may not run as
        // it is.
        check.command = workspace.as_typed(&check.command, &typed);
        let result = verify::outcomes(&mut workdir, commit, None, &check)?;
        checks.push(RerunCheck {
            before: base.is_some().then_some(result.before),
            after: result.after,
            recorded: recorded.clone(),
        });
    }
    Ok(Rerun {
        commit: commit.to_string(),
        exact: true,
        checks,
    })
}
