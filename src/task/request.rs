//! A request as a person gave it, checked and placed in the repository. No model is involved.

use std::path::{Path, PathBuf};

use crate::audit::{self, Subject, Target};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::ledger::{self, Options};
use crate::model::catalog::Choice;
use crate::record::{Criterion, Intent, TaskId};
use crate::workspace::Workspace;
use crate::{input, paths, secrets, writer};

/// What a person asks of a new task.
#[derive(Clone, Debug, Default)]
pub struct TaskRequest {
    pub text: String,
    /// The files that may change, as they were typed. With none, any may.
    pub files: Vec<PathBuf>,
    pub criteria: Vec<String>,
    pub constraints: Vec<String>,
    /// The branch or commit to start from, in place of the target's tip.
    pub base: Option<String>,
    /// The task's id, in place of one that is made from the text.
    pub id: Option<String>,
    pub options: Options,
    /// Whether the task will only be shown and not started, so that no check runs.
    pub preview: bool,
}

/// A request that has its id and its place in the repository. It can be understood now, or queued.
pub(super) struct CheckedRequest {
    /// The request, whose options now list the files from the repository's root.
    pub request: TaskRequest,
    /// The task's branch, whose tip is where its next commit goes.
    pub subject: Subject,
    pub intent: Intent,
    pub model: Option<Choice>,
}

impl TaskRequest {
    fn validate(&self) -> Result<()> {
        input::admit("request", &self.text)?;
        for criterion in &self.criteria {
            input::admit("criterion", criterion)?;
        }
        for constraint in &self.constraints {
            input::admit("constraint", constraint)?;
        }
        for check in &self.options.checks {
            input::admit("check", check)?;
        }
        self.options.validate()
    }

    /// A criterion for each command that the user wants to pass.
    pub(super) fn check_criteria(&self) -> Vec<Criterion> {
        let commands = self.options.checks.iter();
        commands
            .map(|command| Criterion::passing(command))
            .collect()
    }
}

/// Each writer has a worktree with its dependencies, and all may run their tests at once.
const MOST_WRITERS: usize = 8;

impl Options {
    /// Fails for several writers that could not work on one task.
    fn validate_writers(&self) -> Result<()> {
        let others = self.more_agents.len() + self.more_commands.len();
        if others > 0 && self.writers.is_some() {
            let problem = "--writers repeats one writer, and several are named";
            let hint = "leave --writers out, and name a writer twice to use it twice";
            return Err(Error::input(problem).hint(hint));
        }
        if !(1..=MOST_WRITERS).contains(&self.writers.unwrap_or(1 + others)) {
            let problem = format!("a task can have from 1 to {MOST_WRITERS} writers");
            return Err(Error::input(problem));
        }
        if others > 0 {
            for writer in self.each_writer() {
                writer.validate()?;
            }
        }
        Ok(())
    }
    /// Fails for options that no task could run with.
    pub fn validate(&self) -> Result<()> {
        self.validate_writers()?;
        if let Some(command) = &self.with {
            input::admit("--with command", command)?;
        }
        if let Some(message) = &self.message {
            input::admit("message", message)?;
        }
        if let Some(name) = &self.agent {
            writer::other_agent(name)?;
        }
        if self.rounds == Some(0) || self.max_tokens == Some(0) || self.max_seconds == Some(0) {
            return Err(Error::input(
                "a limit on rounds, tokens or seconds must be at least 1",
            ));
        }
        Ok(())
    }
}

impl CheckedRequest {
    /// Checks `request`, and finds its target, its base and its id. No branch is made yet.
    pub fn new(workspace: &Workspace, mut request: TaskRequest) -> Result<Self> {
        let repo = &workspace.repo;
        request.validate()?;
        let target = Target::of_new_task(repo, request.base.as_deref())?;
        target.require_sound()?;
        let base = match &request.base {
            Some(name) => audit::commit(repo, name)?,
            None => target.tip,
        };
        let target = target.caught_up(repo, base)?;
        // This fails for a base that shares no history with the target.
        repo.merge_base(target.tip, base)?;

        let id = new_id(workspace, &request, &target)?;
        let requester = repo.identity()?;
        let mut intent =
            Intent::blank(id, requester, &request.text, &target.name, base.to_string());
        // Commits between another task and the base belong to neither, and must not be left behind.
        if let Some(parent) = audit::parent_of(repo, base, target.tip, None)?
            && parent.tip == base
        {
            intent.parent = Some(parent.intent.id);
        }
        request.options.files = request
            .files
            .iter()
            .map(|file| writable_path(workspace, file, base))
            .collect::<Result<_>>()?;
        let model = workspace.model_for(&mut request.options)?;
        // A preview writes no code, so it needs no writer.
        writer::require_one(&request.options, model.is_some() || request.preview)?;

        workspace.mention_uncommitted(&repo.uncommitted_code()?, &target);
        if request.base.is_none()
            && let Some(head) = repo.commit_named("HEAD")
            && !repo.reaches(base, head)
        {
            workspace.events().notice(format!(
                "the task starts from {}, without your checkout's newer commits; \
                 --base HEAD includes them",
                target.name
            ));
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
            model,
        })
    }
}

/// The id that the request names, if it is free, or else one that is made from its text.
fn new_id(workspace: &Workspace, request: &TaskRequest, target: &Target) -> Result<TaskId> {
    let repo = &workspace.repo;
    // Git cannot have a branch whose name is also the folder of other branches.
    if repo.branch_tip("agent").is_some() {
        let problem = "a branch called `agent` stands in the way of the `agent/` branches";
        return Err(Error::input(problem).hint("git branch -m agent NEW-NAME"));
    }
    let Some(given) = &request.id else {
        return Ok(TaskId::generate(&request.text));
    };
    if secrets::is_in_name(given) {
        let problem = "the --id holds a secret, and would name a branch";
        return Err(Error::input(problem).hint("choose another --id"));
    }
    let id = TaskId::try_from(given.clone()).map_err(Error::input)?;
    if repo.is_unborn(&id.branch()) {
        // Taking the lock clears away what a process left that was killed before its first commit.
        workspace.lock(&id)?;
    }
    let places = ledger::places(repo, &(target.name.clone(), target.tip), id.as_str())?;
    if places.iter().any(|place| place.id == id) || repo.branch_tip(&id.branch()).is_some() {
        let hint = format!("choose another --id, or continue it with `git agent revise {id} NOTE`");
        return Err(Error::input(format!("the task {id} exists already")).hint(hint));
    }
    Ok(id)
}

/// A listed file's path from the repository's root, if a task that starts at `base` can write it.
fn writable_path(workspace: &Workspace, file: &Path, base: Oid) -> Result<String> {
    let path = workspace.repository_path(file)?;
    if secrets::is_in_name(&path) {
        let problem = "the name of a listed file holds a secret, and would be committed";
        return Err(Error::input(problem).hint("name another file"));
    }
    paths::require_writable(&path)?;
    match workspace.repo.entry(base, &path)? {
        Some(entry) if !entry.is_file() => {
            let problem = format!("{path} is a folder or a link");
            Err(Error::input(problem).hint("name the files to edit"))
        }
        None if workspace.repo.root().join(&path).exists() => {
            let problem = format!("{path} is not committed on the base, so the task cannot see it");
            Err(Error::input(problem).hint("commit it first, or name its branch with --base"))
        }
        _ => Ok(path),
    }
}
