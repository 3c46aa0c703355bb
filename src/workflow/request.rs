//! A request as a person gave it, checked and placed in the repository. No model is involved.

use std::path::{Component, Path, PathBuf};

use jiff::{Timestamp, Unit};

use super::Workspace;
use crate::agent;
use crate::audit::{self, Subject, Target};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::ledger::{self, Options};
use crate::model::catalog::Choice;
use crate::record::{Criterion, FORMAT, Intent, TaskId, Tier};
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
}

/// A request that can be understood now, or queued.
pub(super) struct Plan {
    /// Its options list the files, from the repository's root.
    pub request: Request,
    /// Its tip is where the task's next commit goes.
    pub subject: Subject,
    pub intent: Intent,
    pub choice: Option<Choice>,
}

pub(super) fn now() -> Timestamp {
    let now = Timestamp::now();
    now.round(Unit::Second).unwrap_or(now)
}

/// Finer than [`now`], so that tasks which are queued within a second keep their order.
pub(super) fn moment() -> Timestamp {
    let now = Timestamp::now();
    now.round(Unit::Millisecond).unwrap_or(now)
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
        transitions: Vec::new(),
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
        self.options.validate()
    }
}

impl Options {
    pub fn validate(&self) -> Result<()> {
        self.with.iter().try_for_each(|command| require_text("--with command", command))?;
        let limits = [self.rounds.map(u64::from), self.max_tokens.map(|most| most as u64), self.max_seconds];
        let limit =
            limits.contains(&Some(0)).then_some("a limit on rounds, tokens or seconds must be at least 1");
        let problem = limit.or(self.generation.as_ref().and_then(|generation| generation.problem()));
        problem.map_or(Ok(()), |problem| Err(Error::input(problem)))
    }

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
        let taken = ledger::places(&self.repo, &(target.name.clone(), target.tip), id.as_str())?;
        let taken = taken.iter().any(|place| place.id == id);
        match taken || self.repo.branch_tip(&id.branch()).is_some() {
            true => Err(Error::input(format!("the task {id} exists already"))
                .hint(format!("choose another --id, or continue it with `git agent revise {id} NOTE`"))),
            false => Ok(id),
        }
    }

    /// A path as the user typed it, from the repository's root.
    pub(super) fn repository_path(&self, file: &Path) -> Result<String> {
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
        Ok(full.strip_prefix(self.repo.root()).map_err(|_| outside())?.to_string_lossy().into_owned())
    }

    fn writable_path(&self, file: &Path, base: Oid) -> Result<String> {
        let path = self.repository_path(file)?;
        agent::check_writable(&path)?;
        match self.repo.entry(base, &path)? {
            Some(entry) if !entry.is_file() => {
                Err(Error::input(format!("{path} is a folder or a link")).hint("name the files to edit"))
            }
            None if self.repo.root().join(&path).exists() => {
                Err(Error::input(format!("{path} is not committed on the base, so the task cannot see it"))
                    .hint("commit it first, or name its branch with --base"))
            }
            _ => Ok(path),
        }
    }
}

impl Plan {
    pub fn new(workspace: &Workspace, mut request: Request) -> Result<Self> {
        let repo = &workspace.repo;
        request.validate()?;
        let target = Target::protected(repo, request.base.as_deref())?;
        target.require_sound()?;
        let base = request.base.as_deref().map_or(Ok(target.tip), |base| audit::commit(repo, base))?;
        let target = target.caught_up(repo, base)?;
        repo.merge_base(target.tip, base)?;
        let intent =
            blank_intent(workspace, workspace.new_id(&request, &target)?, &request.text, &target, base)?;
        request.options.files =
            request.files.iter().map(|file| workspace.writable_path(file, base)).collect::<Result<_>>()?;
        let choice = workspace.machine.model_for(&mut request.options, &workspace.folder)?;
        if request.options.model_writes() && choice.is_none() && !request.preview {
            return Err(no_writer());
        }

        workspace.mention_uncommitted(&repo.uncommitted_code()?, &target);
        if request.base.is_none() && repo.commit_named("HEAD").is_some_and(|head| !repo.reaches(base, head)) {
            let notice = format!(
                "the task starts from {}, without your checkout's newer commits; --base HEAD includes them",
                target.name
            );
            workspace.events().notice(notice);
        }
        let subject =
            Subject { branch: Some(intent.branch.clone()), tip: base, task: Some(intent.id.clone()), target };
        Ok(Self { request, subject, intent, choice })
    }
}

pub(super) fn no_writer() -> Error {
    Error::input("with `--model none`, nothing writes the code")
        .hint("add --with CMD, name a model, or start the task with --manual")
}
