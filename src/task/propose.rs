//! From a request to an intent. Nothing is written until the proposal is started.

use super::download::{Purpose, model_to_load};
use super::journal::Journal;
use super::request::{Plan, Request};
use super::run::TaskRun;
use super::{clarify, criteria};
use crate::agent::{Agent, Asked, Reading, examples};
use crate::audit::{self, Subject};
use crate::error::Result;
use crate::gate::{checks, risk};
use crate::ledger::{Options, TaskLock};
use crate::record::{Criterion, Intent, Origin, Tier, Trace, Trigger};
use crate::report::Summary;
use crate::workdir::Workdir;
use crate::workspace::Workspace;
use crate::writer;
use crate::{input, text};

pub struct Proposal<'a> {
    workspace: &'a Workspace,
    request: Request,
    subject: Subject,
    agent: Option<Agent>,
    /// Has run the checks on the base. A preview, and a task for a person, have none.
    workdir: Option<Workdir<'a>>,
    /// The examples that a correction has contradicted, each as its criterion words it.
    withdrawn: Vec<String>,
    pub intent: Intent,
    pub trace: Trace,
}

impl<'a> Proposal<'a> {
    /// Checks the request, loads the model and has it read the request and the code.
    pub fn new(workspace: &'a Workspace, request: Request) -> Result<Self> {
        let mut plan = Plan::new(workspace, request)?;
        let options = &plan.request.options;
        let purpose = if plan.request.preview {
            Purpose::Reading
        } else {
            Purpose::in_turn(options)
        };
        plan.choice = model_to_load(workspace, plan.choice, options, purpose);
        Self::of(workspace, plan)
    }

    pub(super) fn of(workspace: &'a Workspace, plan: Plan) -> Result<Self> {
        let Plan {
            request,
            subject,
            intent,
            choice,
        } = plan;
        let (repo, target, tip, options) = (
            &workspace.repo,
            &subject.target,
            subject.tip,
            &request.options,
        );
        let (mut workdir, mut failing) = (None, Vec::new());
        let base = audit::own_base(repo, &subject, &intent)?;
        if !request.preview && writer::choose(options).works_here() {
            // A broken environment is found before a model, ours or another tool's, spends any time.
            let tier =
                audit::expected_tier(repo, target, tip, &options.files, Tier::L0).min(Tier::L2);
            let workdir = workdir.insert(Workdir::open(workspace, target, tip, base)?);
            // Among several projects, one that the task will not touch must not hold it up.
            let is_known = !options.files.is_empty() || target.projects.all().len() == 1;
            let of_project = if is_known {
                target.projects.checks_for(&options.files)
            } else {
                Vec::new()
            };
            workdir.require_working(&checks::needed(&of_project, tier, []))?;
            if choice.is_some() {
                let success_criteria = options
                    .checks
                    .iter()
                    .map(|command| Criterion::passing(command))
                    .collect();
                let intent = Intent {
                    success_criteria,
                    ..intent.clone()
                };
                failing = crate::verify::failing_checks(
                    workdir,
                    tip,
                    &intent,
                    &checks::needed(&of_project, tier, intent.checks()),
                )?;
            }
        }
        let mut agent = Agent::open(workspace, choice.as_ref(), target, tip)?;
        if let Some(agent) = &mut agent {
            let asked = Asked {
                request: &intent.request,
                notes: &[],
                options,
                may_ask: may_ask(options),
            };
            agent.begin(&agent.browser(repo, tip), base, &intent, &asked, &failing)?;
        }
        let mut proposal = Self {
            workspace,
            request,
            subject,
            agent,
            workdir,
            intent,
            withdrawn: Vec::new(),
            trace: Trace::default(),
        };
        proposal.read(Trigger::Request, None)?;
        Ok(proposal)
    }

    pub fn has_model(&self) -> bool {
        self.agent.is_some()
    }

    /// Reads the request again with a person's correction.
    pub fn correct(&mut self, note: &str) -> Result<()> {
        input::admit("correction", note)?;
        self.read(Trigger::Correction, Some(note.trim().into()))
    }

    /// Takes a choice, its position, or any other words as the answer to the open question.
    pub fn answer(&mut self, words: &str) -> Result<()> {
        input::admit("answer", words)?;
        let answer = self.intent.answer(words);
        self.read(Trigger::Answer, Some(answer))
    }

    fn read(&mut self, trigger: Trigger, note: Option<String>) -> Result<()> {
        let Self {
            workspace,
            request,
            intent,
            subject,
            ..
        } = self;
        let (repo, options) = (&workspace.repo, &request.options);
        let notes: Vec<_> = intent.notes().into_iter().chain(note.as_deref()).collect();
        let said = [&[intent.request.as_str()], notes.as_slice()]
            .concat()
            .join("\n");
        let reading = match &mut self.agent {
            Some(agent) => {
                let may_ask = trigger == Trigger::Request && may_ask(options);
                let asked = Asked {
                    request: &intent.request,
                    notes: &notes,
                    options,
                    may_ask,
                };
                let reading;
                (reading, self.trace) =
                    agent.understand(agent.browser(repo, subject.tip), &asked)?;
                reading
            }
            None => Reading {
                understanding: text::one_line(&said),
                files: options.files.clone(),
                ..Reading::default()
            },
        };
        let correction = note.clone().filter(|_| trigger == Trigger::Correction);
        if let (Some(agent), Some(correction)) = (&mut self.agent, &correction) {
            withdraw_contradicted(agent, intent, correction, &mut self.withdrawn)?;
        }
        let answer = intent
            .question
            .as_ref()
            .and_then(|question| question.answer.clone());
        let stated = request
            .criteria
            .iter()
            .cloned()
            .chain(answer)
            .chain(reading.success_criteria)
            .map(Criterion::stated);
        intent.success_criteria = stated
            .chain(
                options
                    .checks
                    .iter()
                    .map(|command| Criterion::passing(command)),
            )
            .collect();
        intent.tier = intent.tier.max(risk::request_tier(&said));
        intent.understanding = reading.understanding;
        intent.assumptions = reading.assumptions;
        intent.business_constraints = [request.constraints.clone(), reading.constraints].concat();
        intent.files = reading.files;
        intent.add_turn(trigger, note);
        if let Some(agent) = &mut self.agent {
            let meant = [&[intent.request.as_str()], intent.notes().as_slice()]
                .concat()
                .join("\n");
            let said: Vec<_> = [&meant]
                .into_iter()
                .chain(&request.criteria)
                .map(String::as_str)
                .collect();
            let mut examples =
                criteria::Examples::open(repo, self.workdir.as_mut(), subject.tip, intent)?;
            examples.adopt_documented(agent, intent)?;
            examples.adopt_said(&said, intent)?;
            intent
                .success_criteria
                .retain(|criterion| !self.withdrawn.contains(&criterion.text));
            if !reading.question.is_empty() {
                intent.question = Some(clarify::question(
                    agent,
                    examples,
                    intent,
                    reading.question,
                    reading.choices,
                )?);
            }
        }
        if intent.success_criteria.is_empty() {
            intent
                .success_criteria
                .push(Criterion::stated(intent.understanding.clone()));
        }
        Ok(())
    }

    /// Takes other options for the writing, and fails if it could not start with them.
    pub fn adjust(&mut self, given: &Options) -> Result<()> {
        let own = self.request.options.clone();
        self.request.options = Options {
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

    pub(super) fn start_locked(self, lock: &TaskLock) -> Result<Summary> {
        writer::require_one(&self.request.options, self.has_model())?;
        let Self {
            workspace,
            subject,
            intent,
            request,
            agent,
            workdir,
            ..
        } = self;
        let journal = Journal::open(workspace, lock, subject, intent)?;
        let workdir = workdir.map_or_else(|| journal.open_workdir(), Ok)?;
        TaskRun::open(journal, request.options, agent, workdir)?.begin()
    }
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
    withdrawn.retain(|text| restated.iter().all(|example| example.text() != *text));
    Ok(())
}

/// What a person said stands unless the model says that it no longer does.
fn still_holds(agent: &mut Agent, statement: &str) -> Result<bool> {
    let question = format!(
        "Earlier the user wanted this: {statement}\nDo they still want it after their last note?"
    );
    Ok(agent.confirm(&question)? != Some(false))
}

/// A person who writes the code needs no question.
fn may_ask(options: &Options) -> bool {
    !options.assume && writer::choose(options).works_here()
}
