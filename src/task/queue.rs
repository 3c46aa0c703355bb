//! Work that waits: `task --queue` records it, and `run` takes it up or resumes what was cut short.

use std::collections::BTreeSet;

use super::download::{Purpose, model_to_load};
use super::ending;
use super::journal::Journal;
use super::propose::Proposal;
use super::request::{Plan, Request};
use super::revise::reopen;
use super::run::TaskRun;
use crate::agent::Agent;
use crate::audit::Subject;
use crate::error::{Error, Result};
use crate::event::Events;
use crate::gate::risk;
use crate::ledger::{Local, Options, TaskLock};
use crate::record::{
    self, Criterion, Digest, Evidence, Intent, State, StopReason, TaskId, Transition,
};
use crate::report::{Summary, commit};
use crate::workspace::Workspace;
use crate::{clock, history, interrupt, secrets, writer, yaml};

/// Commits the request on its branch. No model is loaded, and no check runs.
pub fn enqueue(workspace: &Workspace, request: Request) -> Result<Summary> {
    let Plan {
        request,
        mut subject,
        mut intent,
        ..
    } = Plan::new(workspace, request)?;
    let checks = request
        .options
        .checks
        .iter()
        .map(|command| Criterion::passing(command));
    intent.success_criteria = request
        .criteria
        .into_iter()
        .map(Criterion::stated)
        .chain(checks)
        .collect();
    intent.business_constraints = request.constraints;
    intent.files.clone_from(&request.options.files);
    intent.tier = risk::request_tier(&intent.request);
    intent.enter(State::Queued, "it waits for `git agent run`");

    let _lock = workspace.lock(&intent.id)?;
    Local::of(&workspace.repo, &intent.id).save_options(&request.options)?;
    commit_unread(workspace, &mut subject, &intent, None)?;
    history::summary_of_own(workspace, &subject)
}

/// For a task that has no worktree, because it has not been understood.
fn commit_unread(
    workspace: &Workspace,
    subject: &mut Subject,
    intent: &Intent,
    evidence: Option<&Evidence>,
) -> Result<()> {
    let (repo, style) = (&workspace.repo, workspace.style(&subject.target)?);
    let intent = secrets::clean_record(intent)?;
    let (path, record, message) = match evidence {
        Some(evidence) => (
            intent.id.evidence_path(),
            yaml::write(evidence)?,
            commit::evidence(&intent, evidence, style),
        ),
        None => (
            intent.id.intent_path(),
            yaml::write(&intent)?,
            commit::queued(&intent, style),
        ),
    };
    subject.advance(
        repo,
        repo.commit_files(subject.tip, &[(path, record.into_bytes())], &message)?,
    )
}

/// Runs this machine's queued tasks, and those whose process died, oldest first, until none is left
/// or a signal comes. A task that another process takes is left to it, and each is tried once.
pub fn drain(
    workspace: &Workspace,
    given: &Options,
    mut each: impl FnMut(&TaskId, Result<Summary>) -> Result<()>,
) -> Result<()> {
    let (repo, mut tried) = (&workspace.repo, BTreeSet::new());
    given.validate()?;
    interrupt::arm();
    while !interrupt::was_signalled() {
        let is_next = |id: &TaskId, state| {
            let local = Local::of(repo, id);
            let has_work = || {
                state == State::Queued
                    || !local
                        .options()
                        .is_ok_and(|options| !writer::choose(&options).works_here())
            };
            matches!(state, State::Queued | State::Admitted)
                && !tried.contains(id)
                && local.has_options()
                && has_work()
        };
        let events = if tried.is_empty() {
            workspace.events()
        } else {
            &Events::silent()
        };
        let mut open = history::list_telling(repo, events)?
            .into_iter()
            .filter(|task| !task.merged && repo.branch_tip(&task.branch).is_some());
        let Some(task) = open.find(|task| is_next(&task.id, task.state)) else {
            return Ok(());
        };
        tried.insert(task.id.clone());
        let Some(lock) = workspace.try_lock(&task.id)? else {
            continue;
        };
        let subject = Subject::find(repo, Some(&task.branch), None)?;
        if history::summary_of_own(workspace, &subject)
            .is_ok_and(|now| now.listed.stop_reason.is_some())
        {
            continue;
        }
        workspace.events().info(format!(
            "Task {}: {}",
            task.id,
            crate::text::shorten(&task.request, 70)
        ));
        each(&task.id, take_up(workspace, &lock, subject, given))?;
    }
    workspace
        .events()
        .info("The queue is left; `git agent run` takes up the tasks that have not begun");
    Err(Error::interrupted())
}

/// Continues one task from its last commit. One that has run to its end is only reported.
pub fn resume(workspace: &Workspace, subject: &Subject, given: &Options) -> Result<Summary> {
    given.validate()?;
    let lock = workspace.lock(subject.require_task()?)?;
    // Its last holder may have moved the branch since it was found.
    let tip = workspace.repo.branch_tip(subject.require_branch()?);
    let tip = tip
        .filter(|&tip| workspace.repo.reaches(tip, subject.tip))
        .unwrap_or(subject.tip);
    take_up(
        workspace,
        &lock,
        Subject {
            tip,
            ..subject.clone()
        },
        given,
    )
}

fn take_up(
    workspace: &Workspace,
    lock: &TaskLock,
    subject: Subject,
    given: &Options,
) -> Result<Summary> {
    let (intent, evidence, stored) = reopen(workspace, &subject, subject.require_task()?)?;
    if Digest::new(&intent, evidence.as_ref())
        .stop_reason
        .is_some_and(|reason| !StopReason::is_early(reason))
    {
        workspace.events().info(format!(
            "{} has run to its end, so there is nothing to continue",
            intent.id
        ));
        return history::summary_of_own(workspace, &subject);
    }
    let mut options = Options {
        manual: stored.manual && !given.names_a_command(),
        ..stored.overridden(given)
    };
    let choice = workspace
        .machine
        .model_for(&mut options, &workspace.folder)?;
    let choice = model_to_load(workspace, choice, &options, Purpose::in_turn(&options));
    interrupt::arm();
    if intent.turns.is_empty() {
        // A model that cannot load is no fault of the task, which stays as it is.
        choice
            .as_ref()
            .map(|choice| workspace.model(choice))
            .transpose()?;
        writer::require_one(&options, choice.is_some())?;
        let stated = intent
            .success_criteria
            .iter()
            .filter(|criterion| criterion.check.is_none());
        options.checks = intent.checks().map(|check| check.command).collect();
        let request = Request {
            criteria: stated.map(|criterion| criterion.text.clone()).collect(),
            constraints: intent.business_constraints.clone(),
            options,
            ..Request::default()
        };
        return understand(
            workspace,
            lock,
            Plan {
                request,
                subject,
                intent,
                choice,
            },
            evidence,
        );
    }

    let works_here = writer::choose(&options).works_here();
    let agent = Agent::open(
        workspace,
        choice.filter(|_| works_here).as_ref(),
        &subject.target,
        subject.tip,
    )?;
    let mut journal = Journal::open(workspace, lock, subject, intent)?;
    let is_written = is_written(&journal, works_here)?;
    if !is_written {
        writer::require_one(&options, agent.is_some())?;
    }
    journal
        .intent
        .enter(State::Running, "`run` continues from the last commit");
    let workdir = journal.open_workdir()?;
    let run = TaskRun::open(journal, options, agent, workdir)?;
    if is_written {
        run.pick_up()
    } else {
        run.write()
    }
}

/// A failure before the intent is committed is recorded too, so that the queue does not meet it again.
fn understand(
    workspace: &Workspace,
    lock: &TaskLock,
    plan: Plan,
    earlier: Option<Evidence>,
) -> Result<Summary> {
    let (mut subject, mut intent) = (plan.subject.clone(), plan.intent.clone());
    let began = clock::moment();
    let error = match Proposal::of(workspace, plan).and_then(|proposal| proposal.start_locked(lock))
    {
        Err(error) if workspace.repo.known_tip(subject.require_branch()?) == Some(subject.tip) => {
            error
        }
        outcome => return outcome,
    };
    interrupt::clear();
    let reason = ending::early_reason(&error);
    intent.transitions.push(Transition {
        state: State::Running,
        reason: "the request is read".into(),
        at: began,
    });
    intent.enter(State::Stopped, record::word(reason));
    let evidence = Evidence {
        uncovered: vec![ending::remark(&error)],
        earlier: earlier.as_ref().map(Evidence::runs).unwrap_or_default(),
        ..Evidence::empty(&intent, reason, workspace.repo.fingerprint(subject.tip)?)
    };
    let evidence = secrets::clean_record(&evidence)?;
    commit_unread(workspace, &mut subject, &intent, Some(&evidence)).map_err(|_| error.clone())?;
    Ok(Summary {
        error: Some(error),
        ..history::summary_of_own(workspace, &subject)?
    })
}

/// Whether the writer has finished and committed code in the newest turn. Any code of a person counts.
fn is_written(journal: &Journal, works_here: bool) -> Result<bool> {
    let (intent, was_cut_short) = (&journal.intent, journal.holds_unfinished_code()?);
    let commits = journal.code_commits()?;
    let mut own = commits
        .iter()
        .filter(|(commit, is_of_turn)| *is_of_turn && commit.names_task(&intent.id));
    Ok(if works_here {
        own.next().is_some() && !was_cut_short
    } else {
        !commits.is_empty()
    })
}
