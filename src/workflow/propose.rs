//! From a request to an intent. Nothing is written until the proposal is started.

use std::path::{Component, Path, PathBuf};

use jiff::{Timestamp, Unit};

use super::bench::Bench;
use super::turn::{self, Turn};
use super::{Workspace, clarify, criteria, run};
use crate::agent::{self, Agent, Reading, Survey};
use crate::audit::{self, Subject, Target};
use crate::error::{Error, Result};
use crate::gate::{checks, risk};
use crate::git::Oid;
use crate::ledger::{self, Options};
use crate::record::{Criterion, FORMAT, Intent, TaskId, Tier, Trace, Trigger};
use crate::report::Summary;
use crate::text;

/// Far above a pasted bug report.
const MAX_REQUEST_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub text: String,
    pub files: Vec<PathBuf>,
    pub criteria: Vec<String>,
    pub constraints: Vec<String>,
    pub base: Option<String>,
    pub id: Option<String>,
    pub options: Options,
    /// It will not be started, so no check runs.
    pub preview: bool,
    /// In place of a question, the likelier reading is recorded as an assumption.
    pub assume: bool,
}

pub struct Proposal<'a> {
    workspace: &'a Workspace,
    request: Request,
    /// The files that the user listed, from the repository's root.
    given: Vec<String>,
    target: Target,
    base: Oid,
    agent: Option<Agent>,
    /// Has run the checks on the base, unless this is a preview.
    bench: Option<Bench<'a>>,
    /// What the failing checks say on the base.
    clues: String,
    pub intent: Intent,
    pub trace: Trace,
}

pub(super) fn now() -> Timestamp {
    let now = Timestamp::now();
    now.round(Unit::Second).unwrap_or(now)
}

pub(super) fn require_text(what: &str, text: &str) -> Result<()> {
    match text.trim().len() {
        0 => Err(Error::input(format!("the {what} is empty")).hint(format!("give the {what} in quotes"))),
        length if length > MAX_REQUEST_BYTES => {
            Err(Error::input(format!("the {what} has {length} bytes, and the limit is {MAX_REQUEST_BYTES}"))
                .hint("commit the details as a file, and refer to it"))
        }
        _ => Ok(()),
    }
}

pub(super) fn check_criterion(command: &str) -> Criterion {
    Criterion {
        text: format!("`{}` passes", text::one_line(command)),
        check: Some(command.into()),
        origin: None,
    }
}

/// An intent for `request`, before anyone has interpreted it.
pub(super) fn blank_intent(
    workspace: &Workspace,
    id: TaskId,
    request: &str,
    target: &Target,
    base: Oid,
) -> Result<Intent> {
    Ok(Intent {
        format: FORMAT,
        branch: id.branch(),
        id,
        requester: workspace.repo.identity()?,
        request: request.trim().into(),
        understanding: text::one_line(request),
        assumptions: Vec::new(),
        business_constraints: Vec::new(),
        success_criteria: Vec::new(),
        files: Vec::new(),
        target: target.name.clone(),
        base: base.to_string(),
        tier: Tier::L0,
        turns: Vec::new(),
        question: None,
    })
}

impl Request {
    fn validate(&self) -> Result<()> {
        require_text("request", &self.text)?;
        let lists = [
            ("criterion", &self.criteria),
            ("constraint", &self.constraints),
            ("check", &self.options.checks),
        ];
        for (what, items) in lists {
            items.iter().try_for_each(|item| require_text(what, item))?;
        }
        self.options.with.iter().try_for_each(|command| require_text("--with command", command))
    }
}

impl Options {
    pub(super) fn model_writes(&self) -> bool {
        self.with.is_none() && !self.manual
    }
}

impl Workspace {
    fn new_id(&self, request: &Request, target: &Target) -> Result<TaskId> {
        if self.repo.branch_tip("agent").is_some() {
            return Err(Error::input("a branch called `agent` stands in the way of the `agent/` branches")
                .hint("git branch -m agent NEW-NAME"));
        }
        let Some(id) = &request.id else {
            return Ok(TaskId::generate(&self.machine.scrubber.clean(&request.text)));
        };
        let id = TaskId::try_from(id.clone()).map_err(Error::input)?;
        let taken = ledger::places(&self.repo, &target.name)?.iter().any(|place| place.id == id);
        match taken || self.repo.branch_tip(&id.branch()).is_some() {
            true => Err(Error::input(format!("the task {id} exists already"))
                .hint(format!("choose another --id, or continue it with `git agent revise {id} NOTE`"))),
            false => Ok(id),
        }
    }

    /// A path as the user typed it, from the repository's root.
    fn repository_path(&self, file: &Path, base: Oid) -> Result<String> {
        let mut full = PathBuf::new();
        for part in self.folder.join(file).components() {
            match part {
                Component::ParentDir => drop(full.pop()),
                part => full.push(part),
            }
        }
        let outside = || {
            Error::input(format!("{} is outside the repository", file.display()))
                .hint("name a file inside it")
        };
        let path = full.strip_prefix(self.repo.root()).map_err(|_| outside())?.to_string_lossy().into_owned();
        agent::check_writable(&path)?;
        match self.repo.entry(base, &path)? {
            Some(entry) if !entry.is_file() => {
                Err(Error::input(format!("{path} is a folder or a link")).hint("name the files to edit"))
            }
            None if full.exists() => {
                Err(Error::input(format!("{path} is not committed on the base, so the task cannot see it"))
                    .hint("commit it first, or name its branch with --base"))
            }
            _ => Ok(path),
        }
    }
}

impl<'a> Proposal<'a> {
    /// Checks the request, loads the model and has it read the request.
    pub fn new(workspace: &'a Workspace, mut request: Request) -> Result<Self> {
        let repo = &workspace.repo;
        request.validate()?;
        let target = Target::protected(repo, request.base.as_deref())?;
        target.require_sound()?;
        let base = request.base.as_deref().map_or(Ok(target.tip), |base| audit::commit(repo, base))?;
        let target = target.caught_up(repo, base)?;
        repo.merge_base(target.tip, base)?;
        let intent =
            blank_intent(workspace, workspace.new_id(&request, &target)?, &request.text, &target, base)?;
        let given = request
            .files
            .iter()
            .map(|file| workspace.repository_path(file, base))
            .collect::<Result<Vec<_>>>()?;
        let choice = workspace.machine.model_for(&mut request.options, &workspace.folder)?;

        workspace.mention_uncommitted(&repo.uncommitted()?, &target);
        if request.base.is_none() && repo.commit_named("HEAD").is_some_and(|head| !repo.reaches(base, head)) {
            let notice = format!(
                "the task starts from {}, without your checkout's newer commits; --base HEAD includes them",
                target.name
            );
            workspace.events().notice(notice);
        }
        let (mut bench, mut clues) = (None, String::new());
        if !request.preview && !request.options.manual {
            if request.options.with.is_none() && choice.is_none() {
                require_writer(&request.options, None, &intent)?;
            }
            // A broken environment is found before a model, ours or another tool's, spends any time.
            let tier = turn::expected_tier(repo, &target, base, &given, Tier::L0).min(Tier::L2);
            let bench = bench.insert(Bench::open(workspace, &target, base, base)?);
            bench.require_working(&checks::needed(&target.checks, tier, []))?;
            if choice.is_some() {
                let criteria =
                    request.options.checks.iter().map(|command| check_criterion(command)).collect();
                let intent = Intent { success_criteria: criteria, ..intent.clone() };
                let mut telling = checks::needed(&target.checks, tier, intent.checks());
                telling.retain(|check| check.name.is_about_the_task());
                clues = bench.start(base, &intent, telling)?.clues;
            }
        }
        let agent = workspace.agent(choice.as_ref(), &target, base)?;
        let mut proposal = Self {
            workspace,
            request,
            given,
            target,
            base,
            agent,
            bench,
            clues,
            intent,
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
        let Self { workspace, request, intent, given, .. } = self;
        let notes: Vec<_> = intent.notes().into_iter().chain(note.as_deref()).collect();
        let said = [&[intent.request.as_str()], notes.as_slice()].concat().join("\n");
        let mut is_judged = !request.criteria.is_empty() || !request.options.checks.is_empty();
        let reading = match &mut self.agent {
            Some(agent) => {
                let survey = Survey::new(&workspace.repo, self.base, &intent.request, &notes, &self.clues)?;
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
            criteria::adopt(&workspace.repo, self.bench.as_mut(), self.base, intent, &said, true)?;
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
        if self.request.assume {
            intent.assumptions.extend(agent.likelier_reading(&intent.request)?);
            intent.turns.iter_mut().for_each(|turn| turn.stated_assumption = intent.assumptions.join("; "));
        } else {
            let runnable = self.bench.as_mut().filter(|_| self.request.options.model_writes());
            intent.question = clarify::question(agent, runnable, intent)?;
        }
        Ok(())
    }

    /// Commits the intent on a new branch, and carries it to evidence.
    pub fn start(self) -> Result<Summary> {
        let options = Options { files: self.given, ..self.request.options };
        require_writer(&options, self.agent.as_ref(), &self.intent)?;
        let subject = Subject {
            branch: Some(self.intent.branch.clone()),
            tip: self.base,
            task: Some(self.intent.id.clone()),
            target: self.target,
        };
        let mut turn = Turn::open(self.workspace, subject, self.intent, options, self.agent, self.bench)?;
        turn.commit_intent()?;
        run::write_and_conclude(turn)
    }
}

/// Fails where nothing could write the code.
pub(super) fn require_writer(options: &Options, agent: Option<&Agent>, intent: &Intent) -> Result<()> {
    match agent {
        _ if !options.model_writes() => Ok(()),
        None => Err(Error::input("with `--model none`, nothing writes the code")
            .hint("add --with CMD or --manual, or name a model")),
        Some(_) if intent.files.is_empty() && intent.open_question().is_none() => {
            Err(Error::input("it is not clear which file to change")
                .hint("name it in the request, or after it: git agent task \"…\" FILE"))
        }
        Some(_) => Ok(()),
    }
}
