//! Continues a task that was queued or cut short, from its last commit.

use super::download::{Purpose, model_to_load};
use super::evidence::early_stop_remark;
use super::journal::{Journal, commit_without_worktree};
use super::outcome::early_reason;
use super::propose::Proposal;
use super::reopen::{ReopenedTask, reopen};
use super::request::{CheckedRequest, TaskRequest};
use super::run::TaskRun;
use crate::agent::Agent;
use crate::audit::Subject;
use crate::error::Result;
use crate::ledger::{Options, TaskLock};
use crate::record::{self, Digest, Evidence, Intent, State, Transition};
use crate::report::Summary;
use crate::workspace::Workspace;
use crate::{clock, history, interrupt, secrets, writer};

/// Continues one task from its last commit. One that has run to its end is only reported.
pub fn resume(workspace: &Workspace, subject: &Subject, given: &Options) -> Result<Summary> {
    given.validate()?;
    let lock = workspace.lock(subject.require_task()?)?;
    let mut subject = subject.clone();
    // Its last holder may have moved the branch since it was found.
    if let Some(tip) = workspace.repo.branch_tip(subject.require_branch()?)
        && workspace.repo.reaches(tip, subject.tip)
    {
        subject.tip = tip;
    }
    take_up(workspace, &lock, subject, given)
}

/// Continues a task whose lock the caller holds.
pub(super) fn take_up(
    workspace: &Workspace,
    lock: &TaskLock,
    subject: Subject,
    given: &Options,
) -> Result<Summary> {
    let ReopenedTask {
        intent,
        evidence,
        options: stored,
    } = reopen(workspace, &subject, subject.require_task()?)?;
    let stop_reason = Digest::new(&intent, evidence.as_ref()).stop_reason;
    if stop_reason.is_some_and(|reason| !reason.is_early()) {
        workspace.events().info(format!(
            "{} has run to its end, so there is nothing to continue",
            intent.id
        ));
        return history::summary_of_own(workspace, &subject);
    }
    let mut options = Options {
        // Naming a command or an agent hands a person's task over to that writer.
        manual: stored.manual && !given.names_a_command(),
        ..stored.overridden(given)
    };
    let wanted = workspace.model_for(&mut options)?;
    let model = model_to_load(workspace, wanted, &options, Purpose::in_turn(&options));
    interrupt::arm();

    // A queued task has no turn until its request has been read.
    if intent.turns.is_empty() {
        // A model that cannot load is no fault of the task, which stays as it is.
        if let Some(model) = &model {
            workspace.model(model)?;
        }
        writer::require_one(&options, model.is_some())?;
        let checked = CheckedRequest {
            request: queued_request(&intent, options),
            subject,
            intent,
            model,
        };
        return start_queued(workspace, lock, checked, evidence.as_ref());
    }

    let works_here = writer::choose(&options).works_here();
    let model = if works_here { model } else { None };
    let agent = Agent::open(workspace, model.as_ref(), &subject.target, subject.tip)?;
    let journal = Journal::open(workspace, lock, subject, intent)?;
    continue_turn(journal, options, agent)
}

/// The request that a queued intent was made of.
fn queued_request(intent: &Intent, mut options: Options) -> TaskRequest {
    options.checks = intent.checks().map(|check| check.command).collect();
    let criteria = intent.success_criteria.iter();
    let stated = criteria.filter(|criterion| criterion.check.is_none());
    TaskRequest {
        criteria: stated.map(|criterion| criterion.text.clone()).collect(),
        constraints: intent.business_constraints.clone(),
        options,
        ..TaskRequest::default()
    }
}

/// Reads and runs a queued task. A failure before its intent is committed is recorded too, so that
/// the queue does not meet the task again.
fn start_queued(
    workspace: &Workspace,
    lock: &TaskLock,
    checked: CheckedRequest,
    earlier: Option<&Evidence>,
) -> Result<Summary> {
    let repo = &workspace.repo;
    let mut subject = checked.subject.clone();
    let mut intent = checked.intent.clone();
    let began = clock::moment();
    let started = Proposal::of(workspace, checked).and_then(|proposal| proposal.start_locked(lock));
    let Err(error) = started else {
        return started;
    };
    let has_committed = repo.known_tip(subject.require_branch()?) != Some(subject.tip);
    if has_committed {
        return Err(error);
    }

    // The signal that stopped the reading must not also stop the commit that records it.
    interrupt::clear();
    let reason = early_reason(&error);
    intent.transitions.push(Transition {
        state: State::Running,
        reason: "the request is read".into(),
        at: began,
    });
    intent.enter(State::Stopped, record::word(reason));
    let evidence = secrets::clean_record(&Evidence {
        uncovered: vec![early_stop_remark(&error)],
        earlier: earlier.map(Evidence::runs).unwrap_or_default(),
        ..Evidence::empty(&intent, reason, repo.fingerprint(subject.tip)?)
    })?;
    if commit_without_worktree(workspace, &mut subject, &intent, Some(&evidence)).is_err() {
        // The first error is the one to report.
        return Err(error);
    }
    Ok(Summary {
        error: Some(error),
        ..history::summary_of_own(workspace, &subject)?
    })
}

/// Goes on with a turn whose intent is committed.
fn continue_turn(mut journal: Journal, options: Options, agent: Option<Agent>) -> Result<Summary> {
    let is_written = is_written(&journal, &options)?;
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

/// Whether the writer has finished and committed code in the newest turn. Any code of a person counts.
fn is_written(journal: &Journal, options: &Options) -> Result<bool> {
    if !writer::choose(options).works_here() {
        return Ok(!journal.code_commits()?.is_empty());
    }
    let commits = journal.code_commits_of_turn()?;
    let has_own_commit = commits
        .iter()
        .any(|commit| commit.names_task(&journal.intent.id));
    Ok(has_own_commit && !journal.holds_unfinished_code()?)
}
