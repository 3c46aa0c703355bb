//! `init`, `hooks` and `doctor`.

use std::io::Read;
use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;

use super::output::Status;
use super::{Context, environment};
use crate::error::{Context as _, Result};
use crate::git::Repo;
use crate::{config, github, hooks, setup};

#[derive(Args)]
pub struct Init {
    /// Use only the gate: no model is ever loaded, and L4 needs no deep review
    #[arg(long)]
    gate_only: bool,
    /// Write the policy, and install no hooks
    #[arg(long)]
    no_hooks: bool,
    /// Write the workflows for GitHub Actions too
    #[arg(long)]
    github: bool,
    /// Where the workflows download git-agent: https://github.com/OWNER/NAME/releases/download/TAG
    #[arg(long, value_name = "URL", requires = "github")]
    release: Option<String>,
}

impl Init {
    pub fn run(self, context: &Context) -> Result<Status> {
        let repo = context.workspace()?.repo;
        let install_workflows = || github::install(&repo, self.release.as_deref(), &context.machine.events);
        let workflows = self.github.then(install_workflows).transpose()?.unwrap_or_default();
        let policy = setup::write_policy(&repo, self.gate_only)?;
        let next = match policy {
            _ if self.github => {
                "Next: commit .git-agent and .github on the default branch, push, and make the \
                                 status git-agent/gate required\n"
                    .into()
            }
            Some(_) => format!(
                "Next: read {0}, then git add {0} && git commit -m \"Add the git-agent policy\"\n",
                config::PATH
            ),
            None if self.gate_only => {
                "Kept the existing policy. L4 needs no model once it says `review: {deep: false}`\n".into()
            }
            None => "Kept the existing policy\n".into(),
        };
        let mut written = [Vec::from_iter(policy), workflows].concat();
        if self.gate_only {
            repo.set_config("agent.model", "none")?;
        }
        if !self.no_hooks {
            written.extend(install(&repo)?);
        }
        report_files(context, &repo, "Wrote", &written, &next)
    }
}

fn install(repo: &Repo) -> Result<Vec<PathBuf>> {
    hooks::install(repo, &std::env::current_exe().context("find this program")?)
}

fn report_files(context: &Context, repo: &Repo, verb: &str, paths: &[PathBuf], end: &str) -> Result<Status> {
    let names: Vec<_> =
        paths.iter().map(|path| path.strip_prefix(repo.root()).unwrap_or(path).to_string_lossy()).collect();
    let lines: String = names.iter().map(|name| format!("{verb} {name}\n")).collect();
    context.output.result(&json!({"files": names}), &(lines + end))?;
    Ok(Status::Done)
}

#[derive(Subcommand)]
pub enum Hooks {
    /// Gate `git merge` and `git push`, beside any hooks that are there
    Install,
    /// Remove the hooks, and put yours back as they were
    Uninstall,
    /// What the installed scripts call
    #[command(hide = true)]
    Run { hook: Hook },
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
                report_files(context, &repo, "Wrote", &install(&repo)?, "Next: git agent doctor\n")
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
            Self::Run { hook } => run_hook(context, hook),
        }
    }
}

fn run_hook(context: &Context, hook: Hook) -> Result<Status> {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input).context("read the hook's input")?;
    if environment::is_set(hooks::PROBE) {
        context.output.say(hooks::FIRED);
        return Ok(Status::Refused);
    }
    let input = String::from_utf8_lossy(&input);
    // A repository that libgit2 cannot read has no gate, and ordinary work must go on in it.
    let ruling = match (context.workspace(), hook) {
        (Ok(workspace), Hook::ReferenceTransaction) => {
            hooks::merge::judge(&workspace.repo, &input, &environment::operation())?
        }
        (Ok(workspace), Hook::PrePush) => hooks::push::judge(&workspace, &input),
        (Err(_), Hook::ReferenceTransaction) => hooks::Ruling::default(),
        (Err(error), Hook::PrePush) => hooks::Ruling {
            lines: vec![format!("git-agent did not judge this push: {error}")],
            blocks: false,
        },
    };
    ruling.lines.iter().for_each(|text| context.output.say(text.trim_end()));
    Ok(Status::of(!ruling.blocks))
}

pub fn doctor(context: &Context) -> Result<Status> {
    let diagnoses = setup::doctor(&context.workspace()?.repo, context.machine.program.as_deref());
    let line = |d: &setup::Diagnosis| {
        let fix = d.fix.as_ref().map(|fix| format!("      fix: {fix}\n")).unwrap_or_default();
        format!("{:6}{}: {}\n{fix}", if d.ok { "ok" } else { "FAIL" }, d.name, d.detail)
    };
    let ok = diagnoses.iter().all(|diagnosis| diagnosis.ok);
    context
        .output
        .result(&json!({"ok": ok, "checks": diagnoses}), &diagnoses.iter().map(line).collect::<String>())?;
    Ok(Status::of(ok))
}
