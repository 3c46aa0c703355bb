//! Later turns of a task: `revise` writes more code, and `verify` only checks what is there.

use super::criteria::{self, Examples};
use super::download::{Purpose, model_to_load};
use super::journal::Journal;
use super::noted;
use super::run::TaskRun;
use crate::agent::{Agent, Asked};
use crate::audit::{self, Subject};
use crate::error::{Error, Result};
use crate::gate::risk;
use crate::land::describe_branch;
use crate::ledger::{self, Local, NotedRequest, Options};
use crate::record::{Criterion, Evidence, Intent, ReviewResult, State, TaskId, Tier, Trigger};
use crate::report::Summary;
use crate::workdir::Workdir;
use crate::workspace::Workspace;
use crate::{git, writer};
use crate::{input, text};

/// Continues a task with a person's note. What `given` leaves out stays as the task was started.
pub fn revise(
    workspace: &Workspace,
    subject: Subject,
    note: &str,
    given: Options,
) -> Result<Summary> {
    input::admit("note", note)?;
    given.validate()?;
    let (mut intent, _, stored) = reopen(workspace, &subject, subject.require_task()?)?;
    let lock = workspace.lock(&intent.id)?;
    let mut options = stored.overridden(&given);
    if intent.turns.is_empty() {
        intent.add_turn(Trigger::Request, None);
    }
    add_checks(&mut intent, &mut options, given.checks)?;
    let (trigger, note) = match intent.open_question() {
        Some(_) => (Trigger::Answer, intent.answer(note)),
        None => (Trigger::Revision, note.trim().into()),
    };
    let choice = workspace
        .machine
        .model_for(&mut options, &workspace.folder)?;
    let choice = choice.filter(|_| writer::choose(&options).works_here());
    let choice = model_to_load(workspace, choice, &options, Purpose::in_turn(&options));
    writer::require_one(&options, choice.is_some())?;
    mention_uncommitted(workspace, &subject)?;
    let mut agent = Agent::open(workspace, choice.as_ref(), &subject.target, subject.tip)?;
    let mut journal = Journal::open(workspace, &lock, subject, intent)?;
    let (mut workdir, tip, intent) = (
        journal.open_workdir()?,
        journal.subject.tip,
        &mut journal.intent,
    );

    intent
        .success_criteria
        .push(Criterion::stated(text::one_line(&note)));
    intent.tier = intent.tier.max(risk::request_tier(&note));
    match &mut agent {
        Some(agent) => read_again(agent, &workdir, tip, intent, &mut options, (trigger, &note))?,
        None => {
            let said = [
                &[intent.request.as_str()],
                intent.notes().as_slice(),
                &[&note],
            ]
            .concat();
            intent.understanding = text::one_line(&said.join("; "));
        }
    }
    intent.add_turn(trigger, Some(note.clone()));
    if agent.is_some() {
        Examples::open(&workspace.repo, Some(&mut workdir), tip, intent)?
            .adopt_said(&[&note], intent)?;
    }
    workspace
        .events()
        .info(format!("Understanding: {}", intent.understanding));
    TaskRun::open(journal, options, agent, workdir)?.begin()
}

/// Has the model read the code at `tip`, and the request with the new note.
fn read_again(
    agent: &mut Agent,
    workdir: &Workdir,
    tip: git::Oid,
    intent: &mut Intent,
    options: &mut Options,
    (trigger, note): (Trigger, &str),
) -> Result<()> {
    let (notes, browser) = (
        [intent.notes().as_slice(), &[note]].concat(),
        agent.browser(workdir.repo(), tip),
    );
    let unlimited = Options {
        files: Vec::new(),
        ..options.clone()
    };
    let asked = Asked {
        request: &intent.request,
        notes: &notes,
        options: &unlimited,
        may_ask: false,
    };
    agent.begin(&browser, workdir.base(), intent, &asked, &[])?;
    if let Some(question) = &intent.question {
        agent.tell(&format!(
            "The user was asked: {} The choices were: {}",
            question.text,
            question.choices.join(" / ")
        ));
    }
    let (reading, _) = agent.understand(browser, &asked)?;
    for path in reading.files {
        // Files that the user listed are added to only by name.
        let is_named = note.contains(path.rsplit('/').next().unwrap_or(&path));
        if !options.files.is_empty() && is_named && !options.files.contains(&path) {
            options.files.push(path.clone());
        }
        if (options.files.is_empty() || is_named) && !intent.files.contains(&path) {
            intent.files.push(path);
        }
    }
    intent.understanding = reading.understanding;
    intent.assumptions = reading.assumptions;
    // A model that asks has stated none yet.
    if trigger == Trigger::Answer {
        intent
            .success_criteria
            .extend(reading.success_criteria.into_iter().map(Criterion::stated));
    }
    criteria::retire(agent, intent, note)
}

/// Runs the checks on a branch as it stands, and commits fresh evidence.
pub fn verify(workspace: &Workspace, subject: Subject, given: Options) -> Result<Summary> {
    verify_taking(workspace, subject, None, given, |_| Ok(Vec::new()))
}

/// The requests that `choose` gives become part of the intent. It is asked once there is a change to verify.
/// `new_id` names the record of a branch that has none yet.
pub fn verify_taking(
    workspace: &Workspace,
    mut subject: Subject,
    new_id: Option<TaskId>,
    given: Options,
    choose: impl FnOnce(&Subject) -> Result<Vec<NotedRequest>>,
) -> Result<Summary> {
    let uncommitted = mention_uncommitted(workspace, &subject)?;
    let fork = subject.fork(&workspace.repo)?;
    if audit::code_changes(&workspace.repo, fork, subject.tip)?.is_empty() {
        let message = format!(
            "{} has no committed change against {}",
            subject.word(),
            subject.target.name
        );
        let hint = if uncommitted {
            "commit your work, then verify again"
        } else {
            "commit a change, or name another branch or --base"
        };
        return Err(Error::input(message).hint(hint));
    }
    let (mut intent, earlier, mut options) = match &subject.task {
        Some(id) => reopen(workspace, &subject, id)?,
        None => (
            describe_branch(workspace, &subject, new_id)?,
            None,
            Options {
                manual: true,
                ..Options::default()
            },
        ),
    };
    let lock = workspace.lock(&intent.id)?;
    let is_new = subject.task.replace(intent.id.clone()).is_none();
    let requests = choose(&subject)?;
    if is_new && !requests.is_empty() {
        intent.turns.clear();
    }
    noted::take(&mut intent, &requests, &workspace.repo.identity()?);
    let has_new_target = subject.retarget(&workspace.repo, &mut intent)?;
    let has_new_checks = add_checks(&mut intent, &mut options, given.checks)?;
    let amended = has_new_target || has_new_checks || !requests.is_empty();

    // A model is a long wait, so it is loaded only when asked for, or when only it can lift a block.
    let is_off_intent = |earlier: &Evidence| {
        earlier
            .review
            .iter()
            .any(|review| review.review_result == ReviewResult::OffIntent)
    };
    let named = given.model.is_some();
    let wants_review = named
        || earlier.is_some_and(|earlier| earlier.unfinished.is_some() || is_off_intent(&earlier));
    let needs_deep_review = !audit::branch_facts(&workspace.repo, &subject)?
        .without_deep_review(Tier::L4)
        .is_empty();
    options.model = given.model.or(options.model);
    let choice = workspace
        .machine
        .model_for(&mut options, &workspace.folder)?
        .filter(|_| wants_review || needs_deep_review);
    let choice = model_to_load(workspace, choice, &options, Purpose::Reading);
    let agent = match Agent::open(
        workspace,
        choice.as_ref(),
        &subject.target,
        subject.target.tip,
    ) {
        Err(error) if !named => {
            workspace
                .events()
                .notice(format!("going on without a model's review: {error}"));
            None
        }
        agent => agent?,
    };

    let journal = Journal::open(workspace, &lock, subject, intent)?;
    let workdir = journal.open_workdir()?;
    let mut run = TaskRun::open(journal, options, agent, workdir)?;
    if is_new {
        run.journal
            .intent
            .enter(State::Admitted, "verify made a record of the branch");
    }
    if is_new || amended {
        run.journal.commit_intent(&run.workdir, &run.options)?;
        requests
            .iter()
            .for_each(|request| request.forget(&workspace.repo));
    }
    run.journal
        .intent
        .enter(State::Running, "verify runs the checks");
    run.options.no_review = false;
    run.verify(wants_review)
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

/// Returns whether any was new.
fn add_checks(intent: &mut Intent, options: &mut Options, commands: Vec<String>) -> Result<bool> {
    let count = intent.success_criteria.len();
    for command in commands {
        input::admit("check", &command)?;
        if !intent.checks().any(|check| check.command == command) {
            intent.success_criteria.push(Criterion::passing(&command));
            options.checks.push(command);
        }
    }
    Ok(intent.success_criteria.len() > count)
}

/// Returns whether the branch's checkout has any.
fn mention_uncommitted(workspace: &Workspace, subject: &Subject) -> Result<bool> {
    let checkout = workspace.repo.checkout_of(subject.require_branch()?)?;
    let paths = checkout
        .map(|folder| git::uncommitted(&folder))
        .transpose()?
        .unwrap_or_default();
    workspace.mention_uncommitted(&paths, &subject.target);
    Ok(!paths.is_empty())
}
