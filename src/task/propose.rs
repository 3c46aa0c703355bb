//! Turns a request into an intent. Nothing is committed until the proposal is started.

use super::criteria::{self, Examples};
use super::download::{Purpose, is_at_hand, model_to_load};
use super::journal::Journal;
use super::request::{CheckedRequest, TaskRequest};
use super::run::TaskRun;
use crate::agent::{Agent, Asked, Reading, examples};
use crate::audit::{self, Subject};
use crate::error::Result;
use crate::gate::{checks, risk};
use crate::git::Oid;
use crate::ledger::{Options, TaskLock};
use crate::record::{Criterion, Intent, Origin, Question, Tier, Trace, Trigger};
use crate::report::Summary;
use crate::verify::{self, FailingCheck};
use crate::workdir::Workdir;
use crate::workspace::Workspace;
use crate::{input, text, writer};

/// An intent that a person can still correct, and then start.
pub struct Proposal<'a> {
    workspace: &'a Workspace,
    request: TaskRequest,
    subject: Subject,
    agent: Option<Agent>,
    /// Where the checks have run on the base. A preview, and a task for a person, have none.
    workdir: Option<Workdir<'a>>,
    /// The examples that a correction has contradicted, each as its criterion words it.
    withdrawn: Vec<String>,
    pub intent: Intent,
    /// How the model came to its latest reading.
    pub trace: Trace,
}

impl<'a> Proposal<'a> {
    /// Checks the request, loads the model and has it read the request and the code.
    pub fn new(workspace: &'a Workspace, request: TaskRequest) -> Result<Self> {
        let mut checked = CheckedRequest::new(workspace, request)?;
        let options = &checked.request.options;
        let purpose = if checked.request.preview {
            Purpose::Reading
        } else {
            Purpose::in_turn(options)
        };
        checked.model = model_to_load(workspace, checked.model, options, purpose);
        Self::of(workspace, checked)
    }

    /// Loads the model, and has it read a request that has been checked already.
    pub(super) fn of(workspace: &'a Workspace, checked: CheckedRequest) -> Result<Self> {
        let CheckedRequest {
            request,
            subject,
            intent,
            model,
        } = &checked;
        let base = audit::own_base(&workspace.repo, subject, intent)?;
        let mut agent = None;
        let mut workdir = None;
        let mut failing = Vec::new();
        if !request.preview && writer::choose(&request.options).works_here() {
            // The checks usually pass, and then the model has read its opening by their end.
            if model.as_ref().is_some_and(|it| is_at_hand(workspace, it)) {
                agent = brief_agent(workspace, &checked, base, &[])?;
            }
            if let Some(agent) = &mut agent {
                agent.read_ahead();
            }
            let mut opened = Workdir::open(workspace, &subject.target, subject.tip, base)?;
            failing = check_base(&mut opened, &checked)?;
            workdir = Some(opened);
        }
        // A failure is a clue to the code that must be shown, so it changes the opening.
        if agent.is_none() || !failing.is_empty() {
            agent = brief_agent(workspace, &checked, base, &failing)?;
        }
        let mut proposal = Self {
            workspace,
            request: checked.request,
            subject: checked.subject,
            agent,
            workdir,
            intent: checked.intent,
            withdrawn: Vec::new(),
            trace: Trace::default(),
        };
        proposal.take_turn(Trigger::Request, None)?;
        Ok(proposal)
    }

    /// Whether a model has read the request.
    pub fn has_model(&self) -> bool {
        self.agent.is_some()
    }

    /// Reads the request again with a person's correction.
    pub fn correct(&mut self, note: &str) -> Result<()> {
        input::admit("correction", note)?;
        self.take_turn(Trigger::Correction, Some(note.trim().into()))
    }

    /// Takes a choice, its position, or any other words as the answer to the open question.
    pub fn answer(&mut self, words: &str) -> Result<()> {
        input::admit("answer", words)?;
        let answer = self.intent.answer(words);
        self.take_turn(Trigger::Answer, Some(answer))
    }

    /// Reads the request with one more note, and makes the intent anew from that reading.
    fn take_turn(&mut self, trigger: Trigger, note: Option<String>) -> Result<()> {
        let said = all_said(&self.intent, note.as_deref()).join("\n");
        let reading = self.read(trigger, note.as_deref(), &said)?;
        if trigger == Trigger::Correction
            && let Some(correction) = &note
            && let Some(agent) = &mut self.agent
        {
            withdraw_contradicted(agent, &mut self.intent, correction, &mut self.withdrawn)?;
        }

        self.intent.success_criteria = self.criteria(reading.success_criteria);
        let intent = &mut self.intent;
        intent.tier = intent.tier.max(risk::request_tier(&said));
        intent.understanding = reading.understanding;
        intent.assumptions = reading.assumptions;
        intent.business_constraints =
            [self.request.constraints.clone(), reading.constraints].concat();
        intent.files = reading.files;
        intent.add_turn(trigger, note);

        if !reading.question.is_empty() {
            intent.question = Some(Question {
                turn_id: intent.turn_id(),
                text: reading.question,
                choices: reading.choices,
                answer: None,
            });
        }

        self.add_examples()?;
        if self.intent.success_criteria.is_empty() {
            let criterion = Criterion::stated(self.intent.understanding.clone());
            self.intent.success_criteria.push(criterion);
        }
        Ok(())
    }

    /// The model's reading of the request. Without a model, `said` stands as the understanding.
    fn read(&mut self, trigger: Trigger, note: Option<&str>, said: &str) -> Result<Reading> {
        let options = &self.request.options;
        let Some(agent) = &mut self.agent else {
            return Ok(Reading {
                understanding: text::one_line(said),
                files: options.files.clone(),
                ..Reading::default()
            });
        };
        let mut notes = self.intent.notes();
        notes.extend(note);
        let asked = Asked {
            request: &self.intent.request,
            notes: &notes,
            options,
            // A task asks one question at most, and only at its start.
            may_ask: trigger == Trigger::Request && may_ask(options),
        };
        let browser = agent.browser(&self.workspace.repo, self.subject.tip);
        // Only a model that will write the code has a use for trying it out.
        let mut workdir = None;
        if writer::choose(options).needs_model() {
            workdir = self.workdir.as_mut();
        }
        let (reading, trace) = agent.understand(browser, &asked, workdir)?;
        self.trace = trace;
        Ok(reading)
    }

    /// The criteria other than examples: the user's, their answer, the model's and the commands.
    fn criteria(&self, of_model: Vec<String>) -> Vec<Criterion> {
        let mut stated = self.request.criteria.clone();
        if let Some(question) = &self.intent.question
            && let Some(answer) = &question.answer
        {
            stated.push(answer.clone());
        }
        stated.extend(of_model);
        let mut criteria: Vec<_> = stated.into_iter().map(Criterion::stated).collect();
        criteria.extend(self.request.check_criteria());
        criteria
    }

    /// Adds the examples as criteria.
    fn add_examples(&mut self) -> Result<()> {
        let Some(agent) = &mut self.agent else {
            return Ok(());
        };
        let repo = &self.workspace.repo;
        let intent = &mut self.intent;
        let said = all_said(intent, None).join("\n");
        let mut examples = Examples::open(repo, self.workdir.as_mut(), self.subject.tip, intent)?;
        // A later example replaces an earlier one of the same call, so a person's come last.
        examples.adopt_documented(agent, intent)?;
        examples.adopt_said(&said, intent)?;
        for criterion in &self.request.criteria {
            examples.adopt_said(criterion, intent)?;
        }
        intent
            .success_criteria
            .retain(|criterion| !self.withdrawn.contains(&criterion.text));
        Ok(())
    }

    /// Takes other options for the writing, and fails if it could not start with them.
    pub fn adjust(&mut self, given: &Options) -> Result<()> {
        let own = self.request.options.clone();
        self.request.options = Options {
            // The model is loaded already, and has read the request.
            model: own.model.clone(),
            ..own.overridden(given)
        };
        writer::require_one(&self.request.options, self.has_model())
    }

    /// Commits the intent on a new branch, and carries it to evidence.
    pub fn start(self) -> Result<Summary> {
        let lock = self.workspace.lock(&self.intent.id)?;
        self.start_locked(&lock)
    }

    /// Starts a task whose lock the caller holds already.
    pub(super) fn start_locked(self, lock: &TaskLock) -> Result<Summary> {
        writer::require_one(&self.request.options, self.has_model())?;
        let journal = Journal::open(self.workspace, lock, self.subject, self.intent)?;
        let workdir = match self.workdir {
            Some(workdir) => workdir,
            None => journal.open_workdir()?,
        };
        TaskRun::open(journal, self.request.options, self.agent, workdir)?.begin()
    }
}

/// The request, the notes so far and `new_note`, in the order in which a person said them.
pub(super) fn all_said<'a>(intent: &'a Intent, new_note: Option<&'a str>) -> Vec<&'a str> {
    let mut said = vec![intent.request.as_str()];
    said.extend(intent.notes());
    said.extend(new_note);
    said
}

/// Opens the model, if there is one, and starts its conversation.
fn brief_agent(
    workspace: &Workspace,
    checked: &CheckedRequest,
    base: Oid,
    failing: &[FailingCheck],
) -> Result<Option<Agent>> {
    let Subject { target, tip, .. } = &checked.subject;
    let Some(mut agent) = Agent::open(workspace, checked.model.as_ref(), target, *tip)? else {
        return Ok(None);
    };
    let options = &checked.request.options;
    agent.set_generation(options.generation.as_ref());
    let asked = Asked {
        request: &checked.intent.request,
        notes: &[],
        options,
        may_ask: may_ask(options),
    };
    let browser = agent.browser(&workspace.repo, *tip);
    agent.begin(&browser, base, &checked.intent, &asked, failing)?;
    Ok(Some(agent))
}

/// Runs the checks on the base, so that a broken environment is found before a model is downloaded
/// or paid for. Returns the failures that our model should be shown.
fn check_base(workdir: &mut Workdir, checked: &CheckedRequest) -> Result<Vec<FailingCheck>> {
    let target = &checked.subject.target;
    let tip = checked.subject.tip;
    let files = &checked.request.options.files;
    let tier = audit::expected_tier(workdir.repo(), target, tip, files, Tier::L0).min(Tier::L2);
    // Among several projects, one that the task will not touch must not hold it up.
    let project_checks = if files.is_empty() && target.projects.all().len() != 1 {
        Vec::new()
    } else {
        target.projects.checks_for(files)
    };
    workdir.require_working(&checks::needed(&project_checks, tier, []))?;
    if checked.model.is_none() {
        return Ok(Vec::new());
    }
    let intent = Intent {
        success_criteria: checked.request.check_criteria(),
        ..checked.intent.clone()
    };
    let needed = checks::needed(&project_checks, tier, intent.checks());
    verify::failing_checks(workdir, tip, &intent, &needed)
}

/// Asks the model which of the answer and the examples still hold after `correction`, which it has
/// just read. The correction takes the place of an answer that does not, and such an example is
/// added to `withdrawn`.
fn withdraw_contradicted(
    agent: &mut Agent,
    intent: &mut Intent,
    correction: &str,
    withdrawn: &mut Vec<String>,
) -> Result<()> {
    let restated = examples::in_request(correction);
    let mut contradicted = Vec::new();
    for criterion in &intent.success_criteria {
        // An example of the same call in the correction replaces this one anyway.
        let is_replaced = restated
            .iter()
            .any(|example| criteria::is_about(criterion, example));
        if criterion.origin == Some(Origin::Request)
            && !is_replaced
            && !still_holds(agent, &criterion.text)?
        {
            contradicted.push(criterion.text.clone());
        }
    }
    if let Some(question) = &mut intent.question
        && let Some(answer) = &mut question.answer
        && !still_holds(agent, &format!("{} {answer}", question.text))?
    {
        *answer = correction.into();
    }
    withdrawn.append(&mut contradicted);
    // An example that the user states again is wanted, even if an earlier correction withdrew it.
    withdrawn.retain(|text| restated.iter().all(|example| example.text() != *text));
    Ok(())
}

/// Asks whether `statement` is still wanted. What a person said stands unless
/// the model says that it no longer does.
fn still_holds(agent: &mut Agent, statement: &str) -> Result<bool> {
    let question = format!(
        "Earlier the user wanted this: {statement}\nDo they still want it after their last note?"
    );
    Ok(agent.confirm(&question)? != Some(false))
}

/// Whether the model may ask a question. A person who writes the code themselves needs none, and
/// with several writers the one question is kept for where their results differ.
fn may_ask(options: &Options) -> bool {
    !options.assume && !options.has_several_writers() && writer::choose(options).works_here()
}
