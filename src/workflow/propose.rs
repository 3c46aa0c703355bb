//! From a request to an intent. Nothing is written until the proposal is started.

use super::bench::Verifier;
use super::request::{Plan, Request, check_criterion, no_writer, now, require_text};
use super::turn::{self, Turn};
use super::{Workspace, clarify, criteria, run};
use crate::agent::{self, Agent, FileRanking, Reading};
use crate::audit::Subject;
use crate::error::{Error, Result};
use crate::gate::{checks, risk};
use crate::ledger::{Options, TaskLock};
use crate::record::{Criterion, Intent, Tier, Trace, Trigger};
use crate::report::Summary;
use crate::text;

pub struct Proposal<'a> {
    workspace: &'a Workspace,
    request: Request,
    subject: Subject,
    agent: Option<Agent>,
    /// Has run the checks on the base, unless this is a preview.
    bench: Option<Verifier<'a>>,
    /// What the failing checks say on the base.
    clues: String,
    pub intent: Intent,
    pub trace: Trace,
}

impl<'a> Proposal<'a> {
    /// Checks the request, loads the model and has it read the request.
    pub fn new(workspace: &'a Workspace, request: Request) -> Result<Self> {
        Self::of(workspace, Plan::new(workspace, request)?)
    }

    pub(super) fn of(workspace: &'a Workspace, plan: Plan) -> Result<Self> {
        let Plan { request, subject, intent, choice } = plan;
        let (repo, target, tip) = (&workspace.repo, &subject.target, subject.tip);
        let (mut bench, mut clues) = (None, String::new());
        if !request.preview && !request.options.manual {
            // A broken environment is found before a model, ours or another tool's, spends any time.
            let tier = turn::expected_tier(repo, target, tip, &request.options.files, Tier::L0).min(Tier::L2);
            let base = turn::own_base(repo, &subject, &intent)?;
            let bench = bench.insert(Verifier::open(workspace, target, tip, base)?);
            bench.require_working(&checks::needed(&target.checks, tier, []))?;
            if choice.is_some() {
                let criteria =
                    request.options.checks.iter().map(|command| check_criterion(command)).collect();
                let intent = Intent { success_criteria: criteria, ..intent.clone() };
                let mut telling = checks::needed(&target.checks, tier, intent.checks());
                telling.retain(|check| check.name.is_about_the_task());
                clues = bench.start(tip, &intent, telling)?.clues;
            }
        }
        let agent = workspace.agent(choice.as_ref(), target, tip)?;
        let mut proposal =
            Self { workspace, request, subject, agent, bench, clues, intent, trace: Trace::default() };
        proposal.read(Trigger::Request, None)?;
        Ok(proposal)
    }

    pub fn has_model(&self) -> bool {
        self.agent.is_some()
    }

    /// Reads the request again with a person's correction.
    pub fn correct(&mut self, note: &str) -> Result<()> {
        require_text("correction", note)?;
        self.read(Trigger::Correction, Some(note.trim().into()))
    }

    /// Takes a choice's number, or any other words, as the answer to the open question.
    pub fn answer(&mut self, words: &str) -> Result<()> {
        require_text("answer", words)?;
        let answer = self.intent.answer(words)?;
        self.read(Trigger::Answer, Some(answer))
    }

    fn read(&mut self, trigger: Trigger, note: Option<String>) -> Result<()> {
        let Self { workspace, request, intent, .. } = self;
        let given = &request.options.files;
        let notes: Vec<_> = intent.notes().into_iter().chain(note.as_deref()).collect();
        let said = [&[intent.request.as_str()], notes.as_slice()].concat().join("\n");
        let mut is_judged = !request.criteria.is_empty() || !request.options.checks.is_empty();
        let reading = match &mut self.agent {
            Some(agent) => {
                let survey = FileRanking::new(
                    &workspace.repo,
                    self.subject.tip,
                    &intent.request,
                    &notes,
                    &self.clues,
                )?;
                is_judged |= survey.is_judged;
                let (reading, trace) = agent.understand(&survey, &intent.request, &notes, given)?;
                self.trace = trace;
                reading
            }
            None => {
                Reading { understanding: text::one_line(&said), files: given.clone(), ..Reading::default() }
            }
        };
        let answer = intent.question.as_ref().and_then(|question| question.answer.clone());
        let stated = request
            .criteria
            .iter()
            .cloned()
            .chain(answer)
            .chain(reading.success_criteria)
            .map(Criterion::stated);
        intent.success_criteria =
            stated.chain(request.options.checks.iter().map(|command| check_criterion(command))).collect();
        intent.tier = intent.tier.max(risk::request_tier(&said));
        intent.understanding = reading.understanding;
        intent.assumptions = reading.assumptions;
        intent.business_constraints = [request.constraints.clone(), reading.constraints].concat();
        intent.files = reading.files;
        intent.add_turn(trigger, note, now());
        if self.agent.is_some() {
            let said: Vec<_> =
                [said.as_str()].into_iter().chain(request.criteria.iter().map(String::as_str)).collect();
            criteria::adopt(&workspace.repo, self.bench.as_mut(), self.subject.tip, intent, &said, true)?;
        }
        if intent.success_criteria.is_empty() {
            intent.success_criteria.push(Criterion::stated(intent.understanding.clone()));
        }
        let is_open = !is_judged && intent.checks().next().is_none() && agent::is_vague(&intent.request);
        if trigger == Trigger::Request && is_open && !request.options.manual {
            self.clarify()?;
        }
        Ok(())
    }

    fn clarify(&mut self) -> Result<()> {
        let (Some(agent), intent) = (&mut self.agent, &mut self.intent) else { return Ok(()) };
        if self.request.options.assume {
            intent.assumptions.extend(agent.likelier_reading(&intent.request)?);
            intent.turns.iter_mut().for_each(|turn| turn.stated_assumption = intent.assumptions.join("; "));
        } else {
            let runnable = self.bench.as_mut().filter(|_| self.request.options.model_writes());
            intent.question = clarify::question(agent, runnable, intent)?;
        }
        Ok(())
    }

    /// Takes other options for the writing, and fails if it could not start with them.
    pub fn adjust(&mut self, given: &Options) -> Result<()> {
        let own = self.request.options.clone();
        self.request.options = Options { model: own.model.clone(), ..own.overridden(given) };
        self.require_writer()
    }

    /// Commits the intent on a new branch, and carries it to evidence.
    pub fn start(self) -> Result<Summary> {
        self.require_writer()?;
        let hold = self.workspace.lock(&self.intent.id)?;
        self.start_holding(&hold)
    }

    fn require_writer(&self) -> Result<()> {
        require_writer(&self.request.options, self.agent.as_ref(), &self.intent)
    }

    pub(super) fn start_holding(self, hold: &TaskLock) -> Result<Summary> {
        self.require_writer()?;
        let Self { workspace, subject, intent, request, agent, bench, .. } = self;
        let mut turn = Turn::open(workspace, hold, subject, intent, request.options, agent, bench)?;
        turn.admit()?;
        run::write_and_conclude(turn)
    }
}

/// Fails where nothing could write the code.
pub(super) fn require_writer(options: &Options, agent: Option<&Agent>, intent: &Intent) -> Result<()> {
    match agent {
        _ if !options.model_writes() => Ok(()),
        None => Err(no_writer()),
        Some(_) if intent.files.is_empty() && intent.open_question().is_none() => {
            Err(Error::input("it is not clear which file to change")
                .hint("name it in the request, or after it: git agent task \"…\" FILE"))
        }
        Some(_) => Ok(()),
    }
}
