//! Later turns of a task: `revise` writes more code, and `verify` only checks what is there.

use super::propose::require_writer;
use super::request::{blank_intent, check_criterion, now, require_text};
use super::turn::Turn;
use super::{Workspace, criteria, run};
use crate::agent::FileRanking;
use crate::audit::{self, Subject};
use crate::error::{Error, Result};
use crate::gate::risk;
use crate::ledger::{self, Local, Options};
use crate::record::{Criterion, Evidence, Intent, ReviewResult, State, StopReason, TaskId, Tier, Trigger};
use crate::report::Summary;
use crate::{git, text};

/// Continues a task with a person's note. What `given` leaves out stays as the task was started.
pub fn revise(workspace: &Workspace, subject: Subject, note: &str, given: Options) -> Result<Summary> {
    require_text("note", note)?;
    given.validate()?;
    let (mut intent, _, stored) = reopen(workspace, &subject, subject.require_task()?)?;
    let hold = workspace.lock(&intent.id)?;
    let mut options = stored.overridden(&given);
    if intent.turns.is_empty() {
        intent.add_turn(Trigger::Request, None, now());
    }
    add_checks(&mut intent, &mut options, given.checks)?;
    let (trigger, note) = match intent.open_question() {
        Some(_) => (Trigger::Answer, intent.answer(note)?),
        None => (Trigger::Revision, note.trim().into()),
    };
    let choice = workspace.machine.model_for(&mut options, &workspace.folder)?.filter(|_| !options.manual);
    mention_uncommitted(workspace, &subject)?;
    let mut agent = workspace.agent(choice.as_ref(), &subject.target, subject.tip)?;

    let note = note.as_str();
    let notes = [intent.notes().as_slice(), &[note]].concat();
    match &mut agent {
        Some(agent) => {
            let survey = FileRanking::new(&workspace.repo, subject.tip, &intent.request, &notes, "")?;
            let (reading, _) = agent.understand(&survey, &intent.request, &notes, &[])?;
            // Files that the user listed are added to only by name.
            let is_allowed = |path: &str| {
                options.files.is_empty() || note.contains(path.rsplit('/').next().unwrap_or(path))
            };
            let more: Vec<_> = reading
                .files
                .into_iter()
                .filter(|path| !intent.files.contains(path) && is_allowed(path))
                .collect();
            intent.files.extend(more);
            intent.understanding = reading.understanding;
            intent.assumptions = reading.assumptions;
        }
        None => intent.understanding = text::one_line(&format!("{}; {}", intent.request, notes.join("; "))),
    }
    intent.success_criteria.push(Criterion::stated(text::one_line(note)));
    intent.tier = intent.tier.max(risk::request_tier(note));
    intent.add_turn(trigger, Some(note.into()), now());
    workspace.events().info(format!("Understanding: {}", intent.understanding));
    require_writer(&options, agent.as_ref(), &intent)?;

    let mut turn = Turn::open(workspace, &hold, subject, intent, options, agent, None)?;
    if turn.agent.is_some() {
        criteria::adopt(
            &workspace.repo,
            Some(&mut turn.bench),
            turn.subject.tip,
            &mut turn.intent,
            &[note],
            false,
        )?;
    }
    turn.admit()?;
    run::write_and_conclude(turn)
}

/// Runs the checks on a branch as it stands, and commits fresh evidence.
pub fn verify(workspace: &Workspace, mut subject: Subject, given: Options) -> Result<Summary> {
    let uncommitted = mention_uncommitted(workspace, &subject)?;
    let fork = subject.fork(&workspace.repo)?;
    if audit::code_changes(&workspace.repo, fork, subject.tip)?.is_empty() {
        let message = format!("{} has no committed change against {}", subject.word(), subject.target.name);
        let hint = if uncommitted {
            "commit your work, then verify again"
        } else {
            "commit a change, or name another branch or --base"
        };
        return Err(Error::input(message).hint(hint));
    }
    let (mut intent, earlier, mut options) = match &subject.task {
        Some(id) => reopen(workspace, &subject, id)?,
        None => (describe_branch(workspace, &subject)?, None, Options { manual: true, ..Options::default() }),
    };
    let hold = workspace.lock(&intent.id)?;
    let is_new = subject.task.replace(intent.id.clone()).is_none();
    let amended = add_checks(&mut intent, &mut options, given.checks)?;

    // A model is a long wait, so it is loaded only when asked for, or when only it can lift a block.
    let off_intent = earlier
        .and_then(|earlier| earlier.review)
        .is_some_and(|review| review.review_result == ReviewResult::OffIntent);
    let named = given.model.is_some();
    let wants_review = named || off_intent;
    let needs_deep_review =
        !audit::branch_facts(&workspace.repo, &subject)?.without_deep_review(Tier::L4).is_empty();
    options.model = given.model.or(options.model);
    let choice = workspace
        .machine
        .model_for(&mut options, &workspace.folder)?
        .filter(|_| wants_review || needs_deep_review);
    let agent = match workspace.agent(choice.as_ref(), &subject.target, subject.target.tip) {
        Err(error) if !named => {
            workspace.events().notice(format!("going on without a model's review: {error}"));
            None
        }
        agent => agent?,
    };

    let mut turn = Turn::open(workspace, &hold, subject, intent, options, agent, None)?;
    if is_new {
        turn.enter(State::Admitted, "verify made a record of the branch");
    }
    if is_new || amended {
        turn.commit_intent()?;
    }
    turn.enter(State::Running, "verify runs the checks");
    turn.options.no_review = false;
    let mut attempt = turn.check(turn.subject.tip)?;
    if wants_review {
        attempt.review = turn.review(&attempt)?;
    }
    if attempt.stop_reason() != StopReason::ChecksFailed {
        turn.deep_review()?;
    }
    turn.commit_evidence(attempt, None)?;
    run::finish(turn, Ok(None))
}

/// A task's records, with each check as it was typed on this machine.
pub(super) fn reopen(
    workspace: &Workspace,
    subject: &Subject,
    id: &TaskId,
) -> Result<(Intent, Option<Evidence>, Options)> {
    let repo = &workspace.repo;
    if repo.entry(subject.target.tip, &id.intent_path())?.is_some() {
        return Err(Error::input(format!(
            "{id} is already merged into {}, so its record is closed",
            subject.target.name
        ))
        .hint("start a new task, or verify further commits on a branch of another name"));
    }
    let (mut intent, evidence) = ledger::load(repo, subject.tip, id)?;
    let options = Local::of(repo, id).options()?;
    workspace.restore_checks(&mut intent, &options);
    Ok((intent, evidence, options))
}

impl Workspace {
    pub(super) fn restore_checks(&self, intent: &mut Intent, options: &Options) {
        for command in intent.success_criteria.iter_mut().filter_map(|criterion| criterion.check.as_mut()) {
            *command = self.as_typed(command, &options.checks);
        }
    }

    /// The one of `typed` that was scrubbed into `recorded`, or else `recorded` itself.
    pub(super) fn as_typed(&self, recorded: &str, typed: &[String]) -> String {
        let found = typed.iter().find(|typed| self.machine.scrubber.clean(typed) == recorded);
        found.map_or(recorded, String::as_str).into()
    }
}

/// Returns whether any was new.
fn add_checks(intent: &mut Intent, options: &mut Options, commands: Vec<String>) -> Result<bool> {
    let count = intent.success_criteria.len();
    for command in commands {
        require_text("check", &command)?;
        if !intent.checks().any(|check| check.command == command) {
            intent.success_criteria.push(check_criterion(&command));
            options.checks.push(command);
        }
    }
    Ok(intent.success_criteria.len() > count)
}

/// An intent for a branch that a person or another tool made, from its commits' subjects.
pub(super) fn describe_branch(workspace: &Workspace, subject: &Subject) -> Result<Intent> {
    let (branch, fork) = (subject.require_branch()?, subject.fork(&workspace.repo)?);
    let mut subjects = workspace.repo.subjects(Some(fork), subject.tip, 20)?;
    subjects.reverse();
    let request = if subjects.concat().is_empty() { branch.into() } else { subjects.join("; ") };
    let mut intent = blank_intent(workspace, TaskId::generate(branch), &request, &subject.target, fork)?;
    intent.branch = branch.into();
    // Whoever verifies or approves a branch has not thereby asked for it.
    if let Some(author) = audit::authors(&workspace.repo, subject)?.pop() {
        intent.requester = author;
    }
    intent.add_turn(Trigger::Verify, None, now());
    Ok(intent)
}

/// Returns whether the branch's checkout has any.
fn mention_uncommitted(workspace: &Workspace, subject: &Subject) -> Result<bool> {
    let checkout = workspace.repo.checkout_of(subject.require_branch()?)?;
    let paths = checkout.map(|folder| git::uncommitted(&folder)).transpose()?.unwrap_or_default();
    workspace.mention_uncommitted(&paths, &subject.target);
    Ok(!paths.is_empty())
}
