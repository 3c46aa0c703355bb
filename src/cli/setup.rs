//! `hooks` and `doctor`.

use std::io::Read;
use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;

use super::output::ExitStatus;
use super::{CommandContext, environment};
use crate::error::{Context as _, Kind, Result};
use crate::git::Repo;
use crate::{github, hooks, setup, text};

/// Installs git hooks that call this very program, and returns their files.
pub(super) fn install(repo: &Repo) -> Result<Vec<PathBuf>> {
    let program = std::env::current_exe().context("find this program")?;
    hooks::install(repo, &program)
}

/// Names files from the repository's root, where they are inside it.
pub(super) fn file_names(repo: &Repo, paths: &[PathBuf]) -> Vec<String> {
    paths
        .iter()
        .map(|path| path.strip_prefix(repo.root()).unwrap_or(path))
        .map(|path| path.to_string_lossy().into_owned())
        .collect()
}

/// Writes a line for each file, such as `Wrote NAME`.
pub(super) fn file_lines(verb: &str, names: &[String]) -> String {
    names
        .iter()
        .map(|name| format!("{verb} {name}\n"))
        .collect()
}

/// Shows what was done to some files, and then `closing`.
fn report_files(
    context: &CommandContext,
    verb: &str,
    names: &[String],
    closing: &str,
) -> Result<ExitStatus> {
    let text = file_lines(verb, names) + closing;
    context.output.result(&json!({"files": names}), &text)?;
    Ok(ExitStatus::Done)
}

/// The subcommands of `hooks`.
#[derive(Subcommand)]
pub enum HooksCommand {
    /// Gate `git merge` and `git push`, beside any hooks that are there
    Install,
    /// Remove the hooks from git and from coding agents, and put yours back as they were
    Uninstall,
    /// What the installed scripts call
    #[command(hide = true)]
    Run { hook: GitHook },
    #[command(hide = true)]
    Agent(super::agent_hook::AgentHookArgs),
}

/// A hook of git's that git-agent installs.
#[derive(Clone, Copy, ValueEnum)]
pub enum GitHook {
    ReferenceTransaction,
    PrePush,
    /// The same hook, as the program pre-commit calls it.
    PreCommitPush,
}

impl HooksCommand {
    /// Carries out the subcommand.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        match self {
            Self::Install => {
                let repo = context.workspace()?.repo;
                let names = file_names(&repo, &install(&repo)?);
                report_files(context, "Wrote", &names, "Next: git agent doctor\n")
            }
            Self::Uninstall => {
                let repo = context.workspace()?.repo;
                let names = file_names(&repo, &hooks::uninstall(&repo)?);
                report_files(
                    context,
                    "Removed git-agent from",
                    &names,
                    "The hooks are off\n",
                )
            }
            Self::Agent(hook) => hook.run(context),
            Self::Run { hook } => run_hook(context, hook),
        }
    }
}

/// Judges the ref updates that git gives a hook on standard input.
fn run_hook(context: &CommandContext, hook: GitHook) -> Result<ExitStatus> {
    let mut input = Vec::new();
    std::io::stdin()
        .read_to_end(&mut input)
        .context("read the hook's input")?;
    // `doctor` only wants to see that the hook is reached, and can stop git.
    if environment::is_set(hooks::PROBE) {
        context.output.say(hooks::FIRED);
        return Ok(ExitStatus::Refused);
    }
    let input = text::decode(&input);
    let decision = match (context.workspace(), hook) {
        (Ok(workspace), GitHook::ReferenceTransaction) => {
            hooks::merge::judge(&workspace.repo, &input, &environment::operation())?
        }
        (Ok(workspace), GitHook::PrePush) => hooks::push::judge(&workspace, &input),
        (Ok(workspace), GitHook::PreCommitPush) => {
            hooks::push::judge(&workspace, &environment::push_from_pre_commit())
        }
        // `git init` and `git clone` run this hook before there is a repository.
        (Err(error), GitHook::ReferenceTransaction) if error.kind == Kind::Input => {
            hooks::HookDecision::default()
        }
        (Err(error), _) => return Err(error),
    };
    for line in &decision.lines {
        context.output.say(line.trim_end());
    }
    Ok(ExitStatus::of(!decision.blocks))
}

/// The arguments of `doctor`.
#[derive(Args)]
pub struct DoctorArgs {
    #[command(flatten)]
    model: super::task::ModelFlag,
    /// Check the repository's settings on GitHub instead, and print the ruleset that they lack
    #[arg(long, conflicts_with = "model")]
    github: bool,
}

impl DoctorArgs {
    /// Checks the set-up on this machine, or on GitHub.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let workspace = context.workspace()?;
        if !self.github {
            let diagnoses = setup::doctor(&workspace, self.model.model.as_deref());
            return show_diagnoses(context, &diagnoses, None);
        }
        let api = super::github::api(&workspace)?;
        workspace
            .events()
            .step(format!("Reading the settings of {}", api.repository));
        let (diagnoses, ruleset) = github::diagnose(&api)?;
        let missing = ruleset.map(|ruleset| MissingRuleset {
            repository: api.repository,
            ruleset,
        });
        show_diagnoses(context, &diagnoses, missing)
    }
}

/// A ruleset that a repository on GitHub lacks.
struct MissingRuleset {
    repository: String,
    ruleset: serde_json::Value,
}

/// Shows each diagnosis with its fix, and then the command that adds a missing ruleset.
fn show_diagnoses(
    context: &CommandContext,
    diagnoses: &[setup::Diagnosis],
    missing: Option<MissingRuleset>,
) -> Result<ExitStatus> {
    let ok = diagnoses.iter().all(|diagnosis| diagnosis.ok);
    let mut value = json!({"ok": ok, "checks": diagnoses});
    let mut text = String::new();
    for diagnosis in diagnoses {
        let mark = if diagnosis.ok { "ok" } else { "FAIL" };
        text += &format!("{mark:6}{}: {}\n", diagnosis.name, diagnosis.detail);
        if let Some(fix) = &diagnosis.fix {
            text += &format!("      fix: {fix}\n");
        }
    }
    if let Some(MissingRuleset {
        repository,
        ruleset,
    }) = missing
    {
        text += "\nAn administrator adds the ruleset with:\n\n";
        text += &format!("gh api repos/{repository}/rulesets --input - <<'END'\n");
        text += &format!("{ruleset:#}\nEND\n");
        value["ruleset"] = ruleset;
    }
    context.output.result(&value, &text)?;
    Ok(ExitStatus::of(ok))
}
