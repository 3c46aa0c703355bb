//! `init`, `hooks` and `doctor`.

use std::io::Read;
use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;

use super::output::Status;
use super::{Context, environment};
use crate::audit::Target;
use crate::error::{Context as _, Kind, Result};
use crate::git::Repo;
use crate::hooks::agents::settings::Edits;
use crate::setup::projects::{Trial, describe, try_checks};
use crate::text::{one_line, shell_word};
use crate::{clients, config, github, hooks, record, setup};

#[derive(Args)]
pub struct Init {
    /// Use only the gate: no model is ever loaded, and L4 needs no deep review
    #[arg(long)]
    gate_only: bool,
    /// Have these coding agents checked whenever they stop: claude, codex, gemini, copilot, cursor
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    agents: Vec<String>,
    /// Install no git hooks
    #[arg(long)]
    no_hooks: bool,
    /// Do not try the checks that were detected
    #[arg(long)]
    no_trial: bool,
    /// Write the workflows for GitHub Actions too
    #[arg(long)]
    github: bool,
    /// Where the workflows download git-agent: https://github.com/OWNER/NAME/releases/download/TAG
    #[arg(long, value_name = "URL", requires = "github")]
    release: Option<String>,
    /// Without a release, have the workflows build git-agent from this commit of its repository
    #[arg(
        long,
        value_name = "URL@COMMIT",
        requires = "github",
        conflicts_with = "release"
    )]
    source: Option<String>,
    /// The model that answers commands on GitHub; a server's key is read from a repository secret
    #[arg(long, value_name = "M", requires = "github")]
    model: Option<String>,
}

/// Workflows need a person's review, so the push hook would stop the very push that makes one possible.
const NEXT_FOR_GITHUB: &str = "\
Next: in .github/workflows, install what your checks need where it says \"Install here\". Then, on the default branch:
  git add .git-agent .github && git commit -m \"Add git-agent\"
  git push --no-verify        # this once: workflows need a review, and GitHub cannot judge one yet
  git agent doctor --github   # shows how to make git-agent/gate required
";

impl Init {
    pub fn run(self, context: &Context) -> Result<Status> {
        let workspace = context.workspace()?;
        let repo = &workspace.repo;
        let for_agents = Edits::to_install(repo, &self.agents)?;
        let model = self.model.as_deref().or(self.gate_only.then_some("none"));
        let workflows =
            github::Workflows::new(repo, self.release.as_deref(), self.source.as_deref(), model)?;
        let policy = setup::write_policy(repo, self.gate_only)?;
        let for_github = self
            .github
            .then(|| workflows.write(repo, workspace.events()))
            .transpose()?;
        let mut next = match policy {
            _ if self.github => {
                let key = workflows
                    .secret()
                    .map(|name| format!("Store the model's key: gh secret set {name}\n"));
                key.unwrap_or_default() + NEXT_FOR_GITHUB
            }
            Some(_) => format!(
                "Next: read {0}, then git add {0} && git commit -m \"Add the git-agent policy\"\n",
                config::PATH
            ),
            None if self.gate_only => {
                "Kept the existing policy. L4 needs no model once it says `review: {deep: false}`\n"
                    .into()
            }
            None => "Kept the existing policy\n".into(),
        };
        let target = policy
            .as_ref()
            .and_then(|_| Target::protected(repo, None).ok());
        let mut written = [Vec::from_iter(policy), for_github.unwrap_or_default()].concat();
        if self.gate_only {
            repo.set_config("agent.model", "none")?;
        }
        if !self.no_hooks {
            written.extend(install(repo)?);
        }
        let of_agents = for_agents.apply()?;
        if !self.agents.is_empty() {
            let names: Vec<_> = list_files(repo, "", &of_agents)
                .0
                .iter()
                .map(|name| shell_word(name))
                .collect();
            next.extend(
                (!names.is_empty())
                    .then(|| format!("To share the agents' files: git add {}\n", names.join(" "))),
            );
            next += "They take effect in each agent's next session\n";
            let consents = self
                .agents
                .iter()
                .filter_map(|name| clients::find(name).ok()?.hooks.as_ref()?.consent);
            next.extend(consents.map(|consent| format!("{consent}\n")));
        }
        written.extend(of_agents);
        let found = target
            .as_ref()
            .map(|target| target.projects.clone())
            .unwrap_or_default();
        let trials = target
            .filter(|_| !self.no_trial)
            .map(|target| try_checks(&workspace, &target));
        let trials = trials.transpose().unwrap_or_else(|error| {
            workspace
                .events()
                .notice(format!("the checks were not tried: {error}"));
            None
        });
        let (names, mut text) = list_files(repo, "Wrote", &written);
        if !found.all().is_empty() {
            text += &format!("Found\n{}", describe(&found));
        }
        for Trial { command, outcome } in trials.iter().flatten() {
            text += &format!(
                "Tried `{}`: {}\n",
                one_line(command),
                record::word(outcome).replace('_', " ")
            );
            if *outcome == record::Outcome::Unavailable {
                text += &format!(
                    "  That may block changes: install it, or take it out of {}\n",
                    config::PATH
                );
            }
        }
        let all =
            json!({"files": names, "projects": found.all(), "trials": trials.unwrap_or_default()});
        context
            .output
            .result(&all, &(text + &next))
            .map(|()| Status::Done)
    }
}

fn install(repo: &Repo) -> Result<Vec<PathBuf>> {
    hooks::install(repo, &std::env::current_exe().context("find this program")?)
}

/// Their names, and a line for each.
fn list_files(repo: &Repo, verb: &str, paths: &[PathBuf]) -> (Vec<String>, String) {
    let name = |path: &PathBuf| {
        path.strip_prefix(repo.root())
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned()
    };
    (
        paths.iter().map(name).collect(),
        paths
            .iter()
            .map(|path| format!("{verb} {}\n", name(path)))
            .collect(),
    )
}

fn report_files(
    context: &Context,
    repo: &Repo,
    verb: &str,
    paths: &[PathBuf],
    end: &str,
) -> Result<Status> {
    let (names, lines) = list_files(repo, verb, paths);
    context
        .output
        .result(&json!({"files": names}), &(lines + end))?;
    Ok(Status::Done)
}

#[derive(Subcommand)]
pub enum Hooks {
    /// Gate `git merge` and `git push`, beside any hooks that are there
    Install,
    /// Remove the hooks from git and from coding agents, and put yours back as they were
    Uninstall,
    /// What the installed scripts call
    #[command(hide = true)]
    Run { hook: Hook },
    #[command(hide = true)]
    Agent(super::agent_hook::AgentHook),
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Hook {
    ReferenceTransaction,
    PrePush,
}

impl Hooks {
    pub fn run(self, context: &Context) -> Result<Status> {
        match self {
            Self::Install => {
                let repo = context.workspace()?.repo;
                report_files(
                    context,
                    &repo,
                    "Wrote",
                    &install(&repo)?,
                    "Next: git agent doctor\n",
                )
            }
            Self::Uninstall => {
                let repo = context.workspace()?.repo;
                report_files(
                    context,
                    &repo,
                    "Removed git-agent from",
                    &hooks::uninstall(&repo)?,
                    "The hooks are off\n",
                )
            }
            Self::Agent(hook) => hook.run(context),
            Self::Run { hook } => run_hook(context, hook),
        }
    }
}

fn run_hook(context: &Context, hook: Hook) -> Result<Status> {
    let mut input = Vec::new();
    std::io::stdin()
        .read_to_end(&mut input)
        .context("read the hook's input")?;
    if environment::is_set(hooks::PROBE) {
        context.output.say(hooks::FIRED);
        return Ok(Status::Refused);
    }
    let input = String::from_utf8_lossy(&input);
    let ruling = match (context.workspace(), hook) {
        (Ok(workspace), Hook::ReferenceTransaction) => {
            hooks::merge::judge(&workspace.repo, &input, &environment::operation())?
        }
        (Ok(workspace), Hook::PrePush) => hooks::push::judge(&workspace, &input),
        // `git init` and `git clone` run this hook before there is a repository.
        (Err(error), Hook::ReferenceTransaction) if error.kind == Kind::Input => {
            hooks::Ruling::default()
        }
        (Err(error), _) => return Err(error),
    };
    ruling
        .lines
        .iter()
        .for_each(|text| context.output.say(text.trim_end()));
    Ok(Status::of(!ruling.blocks))
}

#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    model: super::task::ModelFlag,
    /// Check the repository's settings on GitHub instead, and print the ruleset that they lack
    #[arg(long, conflicts_with = "model")]
    github: bool,
}

impl Doctor {
    pub fn run(self, context: &Context) -> Result<Status> {
        let workspace = context.workspace()?;
        let api = self
            .github
            .then(|| super::github::api(&workspace))
            .transpose()?;
        let (diagnoses, ruleset) = match &api {
            Some(api) => github::diagnose(api)?,
            None => (setup::doctor(&workspace, self.model.model.as_deref()), None),
        };
        let line = |d: &setup::Diagnosis| {
            let fix = d
                .fix
                .as_ref()
                .map(|fix| format!("      fix: {fix}\n"))
                .unwrap_or_default();
            format!(
                "{:6}{}: {}\n{fix}",
                if d.ok { "ok" } else { "FAIL" },
                d.name,
                d.detail
            )
        };
        let ok = diagnoses.iter().all(|diagnosis| diagnosis.ok);
        let (mut json, mut text) = (
            json!({"ok": ok, "checks": diagnoses}),
            String::from_iter(diagnoses.iter().map(line)),
        );
        if let Some((api, ruleset)) = api.zip(ruleset) {
            let command = format!("gh api repos/{}/rulesets --input - <<'END'", api.repository);
            text += &format!(
                "\nAn administrator adds the ruleset with:\n\n{command}\n{ruleset:#}\nEND\n"
            );
            json["ruleset"] = ruleset;
        }
        context.output.result(&json, &text).map(|()| Status::of(ok))
    }
}
