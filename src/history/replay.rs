//! A task's turns in order, and whether its recorded checks still give what they gave.

use crate::audit::{self, Subject, Target};
use crate::clock::moment;
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::ledger::{self, Local};
use crate::record::{Evidence, Intent, Run, State, Transition};
use crate::report::{Replay, ReplayedRun, ReplayedTurn, Rerun, RerunCheck};
use crate::verify;
use crate::workdir::Workdir;
use crate::workspace::Workspace;

/// With `patch`, each edit is shown in full, and with `rerun` the checks run again.
pub fn replay(
    workspace: &Workspace,
    subject: &Subject,
    patch: bool,
    rerun: bool,
) -> Result<Replay> {
    let (repo, id) = (&workspace.repo, subject.require_task()?);
    let (intent, evidence) = ledger::load(repo, subject.tip, id)?;
    let recorded = evidence.as_ref().map(Evidence::runs).unwrap_or_default();
    if rerun && recorded.iter().all(|run| run.verifier_result.is_empty()) {
        return Err(
            Error::input(format!("{id} has recorded no check, so none can run again"))
                .hint(format!("git agent show {id}")),
        );
    }
    let history = if patch || rerun {
        repo.commits_changing(subject.tip, &id.folder())?
    } else {
        Vec::new()
    };
    let (mut runs, mut before) = (Vec::new(), None);
    for (at, run) in recorded.iter().enumerate() {
        let (exact, base) = (
            checked_commit(repo, run, &history)?,
            base_of(repo, run, &intent),
        );
        // A squash or a rebase onto other work leaves the last run only the tree where it landed.
        let landed = history
            .first()
            .copied()
            .filter(|_| at + 1 == recorded.len());
        runs.push(ReplayedRun {
            patch: before
                .or(base)
                .zip(exact)
                .filter(|_| patch)
                .map(|(a, b)| diff(repo, run, a, b))
                .transpose()?,
            rerun: match exact
                .or(landed)
                .filter(|_| rerun && !run.verifier_result.is_empty())
            {
                Some(commit) => Some(check_again(
                    workspace,
                    subject,
                    run,
                    commit,
                    exact.and(base),
                    exact.is_some(),
                )?),
                None => None,
            },
            run: run.clone(),
        });
        before = exact;
    }

    let holds = rerun.then(|| {
        let mut reruns = runs.iter().flat_map(|run| &run.rerun).peekable();
        reruns.peek().is_some() && reruns.all(Rerun::holds)
    });
    let local = Local::of(repo, id);
    if let Some(holds) = holds {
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
    }
    // An older one is of a task that was dropped, and had the same id.
    let began = intent.transitions.first().map(|first| first.at);
    let replays = local
        .replays()?
        .into_iter()
        .filter(|replay| Some(replay.at) >= began);
    let mut transitions: Vec<_> = intent.transitions.iter().cloned().chain(replays).collect();
    transitions.sort_by_key(|transition| transition.at);
    let turns = intent.turns.iter().map(|turn| ReplayedTurn {
        turn: turn.clone(),
        question: intent
            .question
            .clone()
            .filter(|question| question.turn_id == turn.turn_id),
        // What ended before the request was understood is shown with the first turn.
        runs: runs
            .extract_if(.., |run| run.run.turn_id <= turn.turn_id)
            .collect(),
    });
    let cost = recorded.iter().map(|run| run.cost).sum();
    Ok(Replay {
        turns: turns.collect(),
        id: id.clone(),
        request: intent.request.clone(),
        transitions,
        cost,
        holds,
        intent,
    })
}

fn base_of(repo: &Repo, run: &Run, intent: &Intent) -> Option<Oid> {
    repo.commit_with_id(run.base.as_ref().unwrap_or(&intent.base))
}

/// A commit with the very tree that the run checked.
fn checked_commit(repo: &Repo, run: &Run, history: &[Oid]) -> Result<Option<Oid>> {
    let recorded = run.commit.as_ref().and_then(|id| repo.commit_with_id(id));
    for commit in recorded.into_iter().chain(history.iter().copied()) {
        if repo.fingerprint(commit)? == run.tree {
            return Ok(Some(commit));
        }
    }
    Ok(None)
}

fn diff(repo: &Repo, run: &Run, from: Oid, to: Oid) -> Result<String> {
    let mut text = String::new();
    for change in audit::code_changes(repo, from, to)? {
        if run.commit.is_none() || run.edit.iter().any(|stat| stat.path == change.path) {
            let patch = repo
                .patch(&change)?
                .unwrap_or("binary, or a submodule: not shown\n".into());
            text += &format!("=== {}\n{patch}", crate::text::one_line(&change.path));
        }
    }
    Ok(text)
}

fn check_again(
    workspace: &Workspace,
    subject: &Subject,
    run: &Run,
    commit: Oid,
    base: Option<Oid>,
    exact: bool,
) -> Result<Rerun> {
    let repo = &workspace.repo;
    // `setup` runs outside the sandbox, so it is taken only from a commit that the target has had.
    let accepted = repo.merge_base(subject.target.rules_commit(), base.unwrap_or(commit))?;
    let target = Target::at(repo, &subject.target.name, accepted)?;
    let typed = Local::of(repo, subject.require_task()?).options()?.checks;
    let mut workdir = Workdir::open(workspace, &target, commit, base.unwrap_or(commit))?;
    workdir.ignore_stored_results();
    let mut checks = Vec::new();
    for recorded in &run.verifier_result {
        let mut check = recorded.check.clone();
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
        exact,
        checks,
    })
}
