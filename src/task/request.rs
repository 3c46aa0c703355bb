//! A request as a person gave it, checked and placed in the repository. No model is involved.

use std::path::{Path, PathBuf};

use crate::audit::{self, Subject, Target};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::input;
use crate::ledger::{self, Options};
use crate::model::catalog::Choice;
use crate::record::{Intent, TaskId};
use crate::workspace::Workspace;
use crate::{clients, paths, secrets, writer};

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

impl Request {
    fn validate(&self) -> Result<()> {
        input::admit("request", &self.text)?;
        let lists = [
            ("criterion", &self.criteria),
            ("constraint", &self.constraints),
            ("check", &self.options.checks),
        ];
        for (what, items) in lists {
            items.iter().try_for_each(|item| input::admit(what, item))?;
        }
        self.options.validate()
    }
}

impl Options {
    pub fn validate(&self) -> Result<()> {
        self.with
            .iter()
            .try_for_each(|command| input::admit("--with command", command))?;
        self.agent
            .iter()
            .try_for_each(|name| clients::find(name).map(drop))?;
        let limits = [
            self.rounds.map(u64::from),
            self.max_tokens.map(|most| most as u64),
            self.max_seconds,
        ];
        let limit = limits
            .contains(&Some(0))
            .then_some("a limit on rounds, tokens or seconds must be at least 1");
        let problem = limit.or(self
            .generation
            .as_ref()
            .and_then(|generation| generation.problem()));
        problem.map_or(Ok(()), |problem| Err(Error::input(problem)))
    }
}

impl Workspace {
    fn new_id(&self, request: &Request, target: &Target) -> Result<TaskId> {
        if self.repo.branch_tip("agent").is_some() {
            return Err(Error::input(
                "a branch called `agent` stands in the way of the `agent/` branches",
            )
            .hint("git branch -m agent NEW-NAME"));
        }
        let Some(id) = &request.id else {
            return Ok(TaskId::generate(&request.text));
        };
        if secrets::is_in_name(id) {
            return Err(
                Error::input("the --id holds a secret, and would name a branch")
                    .hint("choose another --id"),
            );
        }
        let id = TaskId::try_from(id.clone()).map_err(Error::input)?;
        if self.repo.is_unborn(&id.branch()) {
            self.lock(&id)?;
        }
        let taken = ledger::places(&self.repo, &(target.name.clone(), target.tip), id.as_str())?;
        let taken = taken.iter().any(|place| place.id == id);
        match taken || self.repo.branch_tip(&id.branch()).is_some() {
            true => Err(
                Error::input(format!("the task {id} exists already")).hint(format!(
                    "choose another --id, or continue it with `git agent revise {id} NOTE`"
                )),
            ),
            false => Ok(id),
        }
    }

    fn writable_path(&self, file: &Path, base: Oid) -> Result<String> {
        let path = self.repository_path(file)?;
        if secrets::is_in_name(&path) {
            return Err(Error::input(
                "the name of a listed file holds a secret, and would be committed",
            )
            .hint("name another file"));
        }
        paths::require_writable(&path)?;
        match self.repo.entry(base, &path)? {
            Some(entry) if !entry.is_file() => {
                Err(Error::input(format!("{path} is a folder or a link"))
                    .hint("name the files to edit"))
            }
            None if self.repo.root().join(&path).exists() => Err(Error::input(format!(
                "{path} is not committed on the base, so the task cannot see it"
            ))
            .hint("commit it first, or name its branch with --base")),
            _ => Ok(path),
        }
    }
}

impl Plan {
    pub fn new(workspace: &Workspace, mut request: Request) -> Result<Self> {
        let repo = &workspace.repo;
        request.validate()?;
        let target = Target::of_new_task(repo, request.base.as_deref())?;
        target.require_sound()?;
        let base = request
            .base
            .as_deref()
            .map_or(Ok(target.tip), |base| audit::commit(repo, base))?;
        let target = target.caught_up(repo, base)?;
        repo.merge_base(target.tip, base)?;
        let id = workspace.new_id(&request, &target)?;
        let intent = Intent::blank(
            id,
            repo.identity()?,
            &request.text,
            &target.name,
            base.to_string(),
        );
        request.options.files = request
            .files
            .iter()
            .map(|file| workspace.writable_path(file, base))
            .collect::<Result<_>>()?;
        let choice = workspace
            .machine
            .model_for(&mut request.options, &workspace.folder)?;
        writer::require_one(&request.options, choice.is_some() || request.preview)?;

        workspace.mention_uncommitted(&repo.uncommitted_code()?, &target);
        if request.base.is_none()
            && repo
                .commit_named("HEAD")
                .is_some_and(|head| !repo.reaches(base, head))
        {
            let notice = format!(
                "the task starts from {}, without your checkout's newer commits; --base HEAD includes them",
                target.name
            );
            workspace.events().notice(notice);
        }
        let subject = Subject {
            branch: Some(intent.branch.clone()),
            tip: base,
            task: Some(intent.id.clone()),
            target,
        };
        Ok(Self {
            request,
            subject,
            intent,
            choice,
        })
    }
}
