//! `pr` and `github`.

use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::environment::text as variable;
use super::output::Status;
use super::task::ModelFlag;
use super::{Context, TaskName};
use crate::error::{Context as _, Error, Result};
use crate::git::{Access, Repo};
use crate::github::{self, Api, Event, Job, Place, Publication};
use crate::ledger::Options;
use crate::workspace::Workspace;

#[derive(Args)]
pub struct Pr {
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

impl Pr {
    pub fn run(self, context: &Context) -> Result<Status> {
        let workspace = context.workspace()?;
        let (repo, subject) = (&workspace.repo, self.task.find(&workspace)?);
        subject.require_task()?;
        let branch = subject.require_branch()?;
        let keys = [
            format!("branch.{branch}.pushRemote"),
            "remote.pushDefault".into(),
            format!("branch.{branch}.remote"),
        ];
        let remote = self
            .remote
            .or_else(|| keys.iter().find_map(|key| repo.config(key)))
            .unwrap_or("origin".into());
        let own = Place::of_remote(repo, &remote, variable);
        let chosen = chosen_place(repo, self.repo, own.as_ref())?;
        let own = own.or(chosen.clone()).ok_or_else(|| {
            Error::input(format!(
                "the remote `{remote}` is missing, or is no repository on GitHub"
            ))
            .hint("add it with `git remote add`, or pass --remote or --repo")
        })?;

        let place = chosen.as_ref().unwrap_or(&own);
        let client = place.client(&workspace, &place.token(variable)?, variable)?;
        let mut api = Api {
            client,
            repository: place.repository.clone(),
        };
        // This also finds a wrong token before anything is pushed.
        let about = api.about()?;
        api.repository = about
            .parent
            .filter(|_| chosen.is_none())
            .map_or(about.full_name, |parent| parent.full_name);
        let base = match self.base {
            Some(base) => base,
            None => subject.require_target()?.name.clone(),
        };
        let publication = Publication {
            head: own.repository,
            base,
            draft: self.draft,
            asked_in: None,
        };
        let opened = github::open_pull(&workspace, &api, &subject, &remote, &publication)?;
        let verb = if opened.created { "Opened" } else { "Updated" };
        context
            .output
            .result(&opened, &format!("{verb} {}\n", opened.url))
            .map(|()| Status::Done)
    }
}

/// The repository that is `named`, or that GH_REPO or the remote `upstream` puts in the place of `own`.
fn chosen_place(repo: &Repo, named: Option<String>, own: Option<&Place>) -> Result<Option<Place>> {
    let host = own
        .map(|own| own.host.clone())
        .or(variable("GH_HOST"))
        .unwrap_or("github.com".into());
    let named = named
        .or(variable("GH_REPO"))
        .map(|name| Place::named(&name, &host))
        .transpose()?;
    Ok(named.or_else(|| Place::of_remote(repo, "upstream", variable)))
}

/// The repository whose settings `doctor` reads.
pub fn api(workspace: &Workspace) -> Result<Api> {
    let own = Place::of_remote(&workspace.repo, "origin", variable);
    let place = chosen_place(&workspace.repo, None, own.as_ref())?
        .or(own)
        .ok_or_else(|| {
            Error::input("the remote `origin` is missing, or is no repository on GitHub")
                .hint("add it with `git remote add`, or set GH_REPO to OWNER/NAME")
        })?;
    Ok(Api {
        client: place.client(workspace, &place.token(variable)?, variable)?,
        repository: place.repository,
    })
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Step {
    /// React to a command, and tell the workflow what is to follow
    Acknowledge,
    /// Get the Git LFS files that `work` will need; runs no code
    Fetch,
    /// Run a pull request's checks or a command's task, without a token
    Work,
    /// Push, reply, and post the comment and the status; runs no code
    Report,
}

#[derive(Args)]
pub struct Github {
    #[arg(default_value = "report")]
    step: Step,
    /// Where `work` leaves its results for `report`; by default $RUNNER_TEMP/git-agent
    #[arg(long, value_name = "DIR")]
    handoff: Option<PathBuf>,
    /// The account that the token comments as
    #[arg(long, value_name = "NAME", default_value = "github-actions[bot]")]
    login: String,
    /// For `work`: let CMD write the code
    #[arg(long, value_name = "CMD")]
    with: Option<String>,
    #[command(flatten)]
    model: ModelFlag,
}

fn required(name: &str) -> Result<String> {
    variable(name).ok_or_else(|| {
        Error::input(format!("{name} is not set"))
            .hint("this runs in GitHub Actions; `git agent init --github` writes the workflows")
    })
}

impl Github {
    pub fn runs_code(&self) -> bool {
        self.step == Step::Work
    }

    pub fn model(&self) -> Option<&str> {
        self.model.model.as_deref()
    }

    pub fn run(self, context: &Context) -> Result<Status> {
        let (workspace, output) = (context.workspace()?, &context.output);
        let path = required("GITHUB_EVENT_PATH")?;
        let event = Event::parse(
            &required("GITHUB_EVENT_NAME")?,
            &std::fs::read(&path).context(format!("read {path}"))?,
        )?;
        let temporary =
            || required("RUNNER_TEMP").map(|folder| PathBuf::from(folder).join("git-agent"));
        let handoff = context
            .folder
            .join(self.handoff.map_or_else(temporary, Ok)?);
        let order = variable("GIT_AGENT_ORDER");
        if self.step == Step::Work {
            refuse_token(&workspace)?;
            let options = Options {
                model: self.model.model,
                with: self.with,
                ..Options::default()
            };
            let task = github::work(&workspace, &event, order.as_deref(), options, &handoff)?;
            output.result(
                &task,
                &task.as_ref().map(|task| task.text()).unwrap_or_default(),
            )?;
            return Ok(Status::Done);
        }

        let server = variable("GITHUB_SERVER_URL").unwrap_or("https://github.com".into());
        let place = Place::named(
            &event.repository.full_name,
            server.rsplit("://").next().unwrap_or_default(),
        )?;
        let token = place.token(variable)?;
        let run_url = variable("GITHUB_RUN_ID")
            .map(|run| format!("{server}/{}/actions/runs/{run}", place.repository));
        let access = Access {
            server,
            token: token.clone(),
        };
        if self.step == Step::Fetch {
            github::fetch(&workspace.repo, &access, &event, order.as_deref())?;
            return output
                .result(&serde_json::json!({}), "")
                .map(|()| Status::Done);
        }
        // libgit2 reads only once where a shallow history ends. A failure is met again, and posted.
        let is_deepened = self.step == Step::Report
            && workspace.repo.is_shallow()
            && workspace.repo.fetch_branches(&access).is_ok();
        let workspace = if is_deepened {
            context.workspace()?
        } else {
            workspace
        };
        let job = Job {
            api: Api {
                client: place.client(&workspace, &token, variable)?,
                repository: place.repository.clone(),
            },
            run_url,
            access,
            workspace: &workspace,
            login: self.login,
            handoff,
            turns: Default::default(),
        };
        if self.step == Step::Acknowledge {
            let routing = github::acknowledge(&job, &event)?;
            let order = routing
                .order
                .as_ref()
                .map(serde_json::to_string)
                .transpose()
                .context("write JSON")?;
            let lines = format!(
                "report={}\norder={}\n",
                routing.report,
                order.unwrap_or_default()
            );
            if let Some(path) = variable("GITHUB_OUTPUT") {
                let file = std::fs::File::options()
                    .create(true)
                    .append(true)
                    .open(&path);
                file.and_then(|mut file| file.write_all(lines.as_bytes()))
                    .context(format!("write {path}"))?;
            }
            return output.result(&routing, &lines).map(|()| Status::Done);
        }
        let reported = github::report(&job, &event)?;
        let lines = reported.statuses.iter().map(|posted| {
            format!(
                "{:.10}: {}\n",
                posted.commit,
                crate::text::one_line(&posted.description)
            )
        });
        output
            .result(&reported, &lines.collect::<String>())
            .map(|()| Status::Done)
    }
}

/// `setup` and `--with` run unconfined, and could take any token that the job has.
fn refuse_token(workspace: &Workspace) -> Result<()> {
    let names = [
        "GH_TOKEN",
        "GITHUB_TOKEN",
        "GH_ENTERPRISE_TOKEN",
        "GITHUB_ENTERPRISE_TOKEN",
    ];
    let server = variable("GITHUB_SERVER_URL").unwrap_or("https://github.com".into());
    let stored = workspace
        .repo
        .config(&format!("http.{server}/.extraheader"))
        .map(|_| "the checkout's stored token");
    match names
        .into_iter()
        .find(|name| variable(name).is_some())
        .or(stored)
    {
        Some(name) => Err(Error::input(format!(
            "the work step runs code that nobody has reviewed, and this job has {name}"
        ))
        .hint(
            "give it a job of its own, with read-only permissions and `persist-credentials: false`",
        )),
        None => Ok(()),
    }
}
