//! `pr` and `github`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::environment::text as variable;
use super::output::{ExitStatus, Output};
use super::task::ModelFlag;
use super::{CommandContext, TaskName};
use crate::error::{Context as _, Error, Result};
use crate::git::{Access, Repo};
use crate::github::{self, ActionsEvent, ActionsJob, Api, Publication, RepoAddress};
use crate::ledger::Options;
use crate::text;
use crate::workspace::Workspace;

/// The arguments of `pr`.
#[derive(Args)]
pub struct PrArgs {
    #[command(flatten)]
    task: TaskName,
    /// Push to this remote; by default the one that git would push to
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
    /// Open it in this repository; by default the remote `upstream`, or the parent of a fork
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    /// Ask to merge into BRANCH instead of the task's target
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Open it as a draft
    #[arg(long)]
    draft: bool,
}

impl PrArgs {
    /// Pushes a task's branch, and opens or updates its pull request.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let workspace = context.workspace()?;
        let repo = &workspace.repo;
        let subject = self.task.find(&workspace)?;
        subject.require_task()?;
        let branch = subject.require_branch()?;
        let remote = self.remote.unwrap_or_else(|| push_remote(repo, branch));
        let of_remote = RepoAddress::of_remote(repo, &remote, variable);
        let chosen = chosen_repository(repo, self.repo, of_remote.as_ref())?;
        let head = of_remote.or(chosen.clone()).ok_or_else(|| {
            Error::input(format!(
                "the remote `{remote}` is missing, or is no repository on GitHub"
            ))
            .hint("add it with `git remote add`, or pass --remote or --repo")
        })?;

        // This also finds a wrong token before anything is pushed.
        let api = connect_to_target(&workspace, chosen.as_ref(), &head)?;
        let base = match self.base {
            Some(base) => base,
            None => subject.require_target()?.name.clone(),
        };
        let publication = Publication {
            head: head.repository,
            base,
            draft: self.draft,
            asked_in: None,
        };
        let opened = github::open_pull(&workspace, &api, &subject, &remote, &publication)?;
        let verb = if opened.created { "Opened" } else { "Updated" };
        let text = format!("{verb} {}\n", opened.url);
        context.output.result(&opened, &text)?;
        Ok(ExitStatus::Done)
    }
}

/// Names the remote to which git would push `branch`.
fn push_remote(repo: &Repo, branch: &str) -> String {
    repo.config(&format!("branch.{branch}.pushRemote"))
        .or_else(|| repo.config("remote.pushDefault"))
        .or_else(|| repo.config(&format!("branch.{branch}.remote")))
        .unwrap_or("origin".into())
}

/// Finds the repository that is `named`, or that GH_REPO or the remote `upstream` puts in the place
/// of `own`.
fn chosen_repository(
    repo: &Repo,
    named: Option<String>,
    own: Option<&RepoAddress>,
) -> Result<Option<RepoAddress>> {
    let Some(name) = named.or(variable("GH_REPO")) else {
        return Ok(RepoAddress::of_remote(repo, "upstream", variable));
    };
    let host = match own {
        Some(own) => own.host.clone(),
        None => variable("GH_HOST").unwrap_or("github.com".into()),
    };
    RepoAddress::named(&name, &host).map(Some)
}

/// Prepares calls to the repository where changes land: the `chosen` one, or else `own`, or its
/// parent if it is a fork.
fn connect_to_target(
    workspace: &Workspace,
    chosen: Option<&RepoAddress>,
    own: &RepoAddress,
) -> Result<Api> {
    let address = chosen.unwrap_or(own);
    let token = address.token(variable)?;
    let mut api = Api {
        client: address.client(workspace, &token, variable)?,
        repository: address.repository.clone(),
    };
    let about = api.about()?;
    api.repository = match about.parent {
        Some(parent) if chosen.is_none() => parent.full_name,
        _ => about.full_name,
    };
    Ok(api)
}

/// Prepares calls to the repository whose settings `doctor` reads.
pub fn api(workspace: &Workspace) -> Result<Api> {
    let origin = RepoAddress::of_remote(&workspace.repo, "origin", variable);
    let chosen = chosen_repository(&workspace.repo, None, origin.as_ref())?;
    let own = origin.or(chosen.clone()).ok_or_else(|| {
        Error::input("the remote `origin` is missing, or is no repository on GitHub")
            .hint("add it with `git remote add`, or set GH_REPO to OWNER/NAME")
    })?;
    connect_to_target(workspace, chosen.as_ref(), &own)
}

/// The part of a workflow run that one call of `github` carries out.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum WorkflowStep {
    /// React to a command, and tell the workflow what is to follow
    Acknowledge,
    /// Get the Git LFS files that `work` will need; runs no code
    Fetch,
    /// Run a pull request's checks or a command's task, without a token
    Work,
    /// Push, reply, and post the comment and the status; runs no code
    Report,
}

/// The arguments of `github`.
#[derive(Args)]
pub struct GithubArgs {
    #[arg(default_value = "report")]
    step: WorkflowStep,
    /// Where `work` leaves its results for `report`; by default $RUNNER_TEMP/git-agent
    #[arg(long, value_name = "DIR")]
    handoff: Option<PathBuf>,
    /// The account that the token comments as
    #[arg(long, value_name = "NAME", default_value = "github-actions[bot]")]
    login: String,
    /// For `work`: let CMD write the code (repeatable)
    #[arg(long, value_name = "CMD")]
    with: Vec<String>,
    /// For `work`: have the writer do a task N times, and ask where the results differ
    #[arg(long, value_name = "N")]
    writers: Option<usize>,
    #[command(flatten)]
    model: ModelFlag,
}

/// Reads a variable that Actions always sets.
fn required(name: &str) -> Result<String> {
    variable(name).ok_or_else(|| {
        Error::input(format!("{name} is not set"))
            .hint("this runs in GitHub Actions; `git agent init --github` writes the workflows")
    })
}

impl GithubArgs {
    /// Whether this step runs a branch's code.
    pub fn runs_code(&self) -> bool {
        self.step == WorkflowStep::Work
    }

    /// Returns the value of `--model`.
    pub fn model(&self) -> Option<&str> {
        self.model.model.as_deref()
    }

    /// Carries out one step for the event that started this run of Actions.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let mut workspace = context.workspace()?;
        let event = read_event()?;
        let handoff = match &self.handoff {
            Some(folder) => context.folder.join(folder),
            None => context
                .folder
                .join(required("RUNNER_TEMP")?)
                .join("git-agent"),
        };
        if self.runs_code() {
            self.work(&workspace, &event, &handoff, &context.output)?;
            return Ok(ExitStatus::Done);
        }

        let server = server_url();
        let host = server.rsplit("://").next().unwrap_or_default();
        let address = RepoAddress::named(&event.repository.full_name, host)?;
        let token = address.token(variable)?;
        let access = Access { server, token };
        if self.step == WorkflowStep::Fetch {
            let order = variable(ORDER);
            github::fetch(&workspace.repo, &access, &event, order.as_deref())?;
            context.output.result(&serde_json::json!({}), "")?;
            return Ok(ExitStatus::Done);
        }
        // libgit2 reads only once where a shallow history ends, so the repository is opened again
        // after the fetch. If that fails, the failure is met again later, and posted.
        if self.step == WorkflowStep::Report
            && workspace.repo.is_shallow()
            && workspace.repo.fetch_branches(&access).is_ok()
        {
            workspace = context.workspace()?;
        }
        let client = address.client(&workspace, &access.token, variable)?;
        let repository = address.repository;
        let run_url = variable("GITHUB_RUN_ID")
            .map(|run| format!("{}/{repository}/actions/runs/{run}", access.server));
        let job = ActionsJob {
            workspace: &workspace,
            api: Api { client, repository },
            access,
            login: self.login,
            handoff,
            run_url,
            locks: Default::default(),
        };
        if self.step == WorkflowStep::Acknowledge {
            acknowledge(&job, &event, &context.output)?;
        } else {
            report(&job, &event, &context.output)?;
        }
        Ok(ExitStatus::Done)
    }

    /// Carries out the work step, and shows the task if there was one.
    fn work(
        self,
        workspace: &Workspace,
        event: &ActionsEvent,
        handoff: &Path,
        output: &Output,
    ) -> Result<()> {
        refuse_token(workspace)?;
        let options = Options {
            model: self.model.model,
            ..Options::of_writers(Vec::new(), self.with, self.writers)
        };
        let order = variable(ORDER);
        let task = github::work(workspace, event, order.as_deref(), options, handoff)?;
        let text = task.as_ref().map(|task| task.text()).unwrap_or_default();
        output.result(&task, &text)
    }
}

/// The variable in which the workflow passes on what the acknowledge step has decided.
const ORDER: &str = "GIT_AGENT_ORDER";

/// Reads the event that started this run.
fn read_event() -> Result<ActionsEvent> {
    let path = required("GITHUB_EVENT_PATH")?;
    let name = required("GITHUB_EVENT_NAME")?;
    let payload = fs::read(&path).context(format!("read {path}"))?;
    ActionsEvent::parse(&name, &payload)
}

/// Returns the address of the GitHub server that runs this workflow.
fn server_url() -> String {
    variable("GITHUB_SERVER_URL").unwrap_or("https://github.com".into())
}

/// Carries out the acknowledge step, and sets the outputs that the later jobs depend on.
fn acknowledge(job: &ActionsJob, event: &ActionsEvent, output: &Output) -> Result<()> {
    let routing = github::acknowledge(job, event)?;
    let order = match &routing.order {
        Some(order) => serde_json::to_string(order).context("write JSON")?,
        None => String::new(),
    };
    let lines = format!("report={}\norder={order}\n", routing.report);
    if let Some(path) = variable("GITHUB_OUTPUT") {
        let file = File::options().create(true).append(true).open(&path);
        file.and_then(|mut file| file.write_all(lines.as_bytes()))
            .context(format!("write {path}"))?;
    }
    output.result(&routing, &lines)
}

/// Carries out the report step, and shows each status that it has posted.
fn report(job: &ActionsJob, event: &ActionsEvent, output: &Output) -> Result<()> {
    let reported = github::report(job, event)?;
    let mut lines = String::new();
    for posted in &reported.statuses {
        let description = text::one_line(&posted.description);
        lines += &format!("{:.10}: {description}\n", posted.commit);
    }
    output.result(&reported, &lines)
}

/// Fails if this job has a token. `setup` and `--with` run unconfined, and could take it.
fn refuse_token(workspace: &Workspace) -> Result<()> {
    let names = [
        "GH_TOKEN",
        "GITHUB_TOKEN",
        "GH_ENTERPRISE_TOKEN",
        "GITHUB_ENTERPRISE_TOKEN",
    ];
    // This is where actions/checkout leaves its token.
    let header = format!("http.{}/.extraheader", server_url());
    let found = match names.into_iter().find(|name| variable(name).is_some()) {
        Some(name) => name,
        None if workspace.repo.config(&header).is_some() => "the checkout's stored token",
        None => return Ok(()),
    };
    let message =
        format!("the work step runs code that nobody has reviewed, and this job has {found}");
    let hint =
        "give it a job of its own, with read-only permissions and `persist-credentials: false`";
    Err(Error::input(message).hint(hint))
}
