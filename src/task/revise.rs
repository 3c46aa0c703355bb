//! A later turn of a task, in which a person's note has more code written.

use super::criteria::{self, Examples};
use super::download::{Purpose, model_to_load};
use super::journal::Journal;
use super::propose::all_said;
use super::reopen::{add_checks, mention_uncommitted, reopen};
use super::run::TaskRun;
use super::writers::{is_chosen_by_answer, make_answer_a_check};
use crate::agent::{Agent, Asked, Reading, Resume};
use crate::audit::Subject;
use crate::error::Result;
use crate::gate::risk;
use crate::git::Oid;
use crate::ledger::Options;
use crate::record::{Criterion, Intent, Trigger};
use crate::report::Summary;
use crate::workdir::Workdir;
use crate::workspace::Workspace;
use crate::{input, text, writer};

/// Continues a task with a person's note. What `given` leaves out stays as the task was started.
pub fn revise(
    workspace: &Workspace,
    subject: Subject,
    note: &str,
    given: Options,
) -> Result<Summary> {
    input::admit("note", note)?;
    given.validate()?;
    let reopened = reopen(workspace, &subject, subject.require_task()?)?;
    let mut intent = reopened.intent;
    let lock = workspace.lock(&intent.id)?;
    let mut options = reopened.options.overridden(&given);
    // A queued task has no turn yet, and its request must come before the note.
    if intent.turns.is_empty() {
        intent.add_turn(Trigger::Request, None);
    }
    add_checks(&mut intent, &mut options, given.checks)?;
    let (trigger, note) = match intent.open_question() {
        Some(_) => (Trigger::Answer, intent.answer(note)),
        None => (Trigger::Revision, note.trim().into()),
    };

    // A revision is another commit, which the message of an earlier one does not describe.
    if trigger == Trigger::Revision {
        options.message = given.message;
    }

    let wanted = workspace.model_for(&mut options)?;
    let model = if writer::choose(&options).works_here() {
        model_to_load(workspace, wanted, &options, Purpose::in_turn(&options))
    } else {
        None
    };
    writer::require_one(&options, model.is_some())?;
    mention_uncommitted(workspace, &subject)?;
    let tip = subject.tip;
    let mut agent = Agent::open(workspace, model.as_ref(), &subject.target, tip)?;
    let mut journal = Journal::open(workspace, &lock, subject, intent)?;
    let mut workdir = journal.open_workdir()?;

    let chooses_an_attempt = trigger == Trigger::Answer && is_chosen_by_answer(&journal);
    let local = journal.local();
    let intent = &mut journal.intent;
    let criterion = Criterion::stated(text::one_line(&note));
    intent.success_criteria.push(criterion);
    intent.tier = intent.tier.max(risk::request_tier(&note));
    // The code is written already, so a new reading could only ask for what it was not written for.
    if chooses_an_attempt {
        intent.add_turn(trigger, Some(note));
        if writer::choose(&options).needs_model() {
            workdir.distrust_manifests();
        }
        make_answer_a_check(&mut journal, &mut workdir)?;
        return TaskRun::open(journal, options, agent, workdir)?.begin();
    }
    if let Some(agent) = &mut agent {
        agent.set_generation(options.generation.as_ref());
        // A server would charge for the whole of an earlier turn at each step of this one.
        let resume = if trigger == Trigger::Answer {
            Resume::Always
        } else {
            Resume::IfCached
        };
        agent.resume(&local, &agent.browser(&workspace.repo, tip), resume)?;
        let reading = read_again(agent, &mut workdir, tip, intent, &options, &note)?;
        adopt_reading(reading, intent, &mut options, trigger, &note);
        criteria::retire(agent, intent, &note)?;
        intent.add_turn(trigger, Some(note.clone()));
        let mut examples = Examples::open(&workspace.repo, Some(&mut workdir), tip, intent)?;
        examples.adopt_said(&note, intent)?;
    } else {
        let said = all_said(intent, Some(&note)).join("; ");
        intent.understanding = text::one_line(&said);
        intent.add_turn(trigger, Some(note));
    }
    workspace
        .events()
        .info(format!("Understanding: {}", intent.understanding));
    TaskRun::open(journal, options, agent, workdir)?.begin()
}

/// Has the model read the code at `tip`, and the request with the new note.
fn read_again(
    agent: &mut Agent,
    workdir: &mut Workdir,
    tip: Oid,
    intent: &Intent,
    options: &Options,
    note: &str,
) -> Result<Reading> {
    let mut notes = intent.notes();
    notes.push(note);
    // The note may be about a file that the user did not list at first.
    let with_any_file = Options {
        files: Vec::new(),
        ..options.clone()
    };
    let asked = Asked {
        request: &intent.request,
        notes: &notes,
        options: &with_any_file,
        may_ask: false,
    };
    let browser = agent.browser(workdir.repo(), tip);
    if !agent.has_begun() {
        agent.begin(&browser, workdir.base(), intent, &asked, &[])?;
    }
    if let Some(question) = &intent.question {
        agent.tell(&format!(
            "The user was asked: {} The choices were: {}",
            question.text,
            question.choices.join(" / ")
        ));
    }
    let workdir = writer::choose(options).needs_model().then_some(workdir);
    let (reading, _trace) = agent.understand(browser, &asked, workdir)?;
    Ok(reading)
}

/// Brings the intent up to date with the model's reading of `note`.
fn adopt_reading(
    reading: Reading,
    intent: &mut Intent,
    options: &mut Options,
    trigger: Trigger,
    note: &str,
) {
    let has_listed_files = !options.files.is_empty();
    for path in reading.files {
        if has_listed_files {
            // Only the user can add to the files that they listed, by naming one in the note.
            let name = path.rsplit('/').next().unwrap_or(&path);
            if !note.contains(name) {
                continue;
            }
            if !options.files.contains(&path) {
                options.files.push(path.clone());
            }
        }
        if !intent.files.contains(&path) {
            intent.files.push(path);
        }
    }
    intent.understanding = reading.understanding;
    intent.assumptions = reading.assumptions;
    // A model that asked a question has stated no criteria yet, unless it was already at work.
    if trigger == Trigger::Answer {
        let criteria = &mut intent.success_criteria;
        for text in reading.success_criteria {
            if criteria.iter().all(|known| known.text != text) {
                criteria.push(Criterion::stated(text));
            }
        }
    }
}
