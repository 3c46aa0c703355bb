//! `init`, `hooks` and `doctor`.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;

use super::output::ExitStatus;
use super::{CommandContext, environment};
use crate::audit::Target;
use crate::error::{Context as _, Kind, Result};
use crate::git::Repo;
use crate::hooks::agents::settings::Edits;
use crate::record::{ATTRIBUTES, HOME, REVIEWERS};
use crate::setup::projects::{TriedCheck, describe, try_checks};
use crate::setup::risk_rules;
use crate::text::{one_line, shell_word};
use crate::workspace::Workspace;
use crate::{clients, config, github, hooks, record, setup, text};

/// The arguments of `init`.
#[derive(Args)]
#[command(group(clap::ArgGroup::new("model_use").multiple(true)))]
pub struct InitArgs {
    /// Use only the gate: no model is ever loaded, and L4 needs no deep review
    #[arg(long)]
    gate_only: bool,
    /// Land each task as one commit, and delete its branch afterwards
    #[arg(long)]
    squash: bool,
    /// For working alone: let a listed reviewer approve their own changes
    #[arg(long)]
    allow_self: bool,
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
    #[arg(long, group = "model_use")]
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
    /// Have a model read the repository, and propose `risk` rules and `access_functions` for the policy
    #[arg(long, group = "model_use")]
    propose_risk: bool,
    /// The model that proposes them, or answers commands on GitHub, where a server's key is read from a repository secret
    #[arg(long, value_name = "M", requires = "model_use")]
    model: Option<String>,
}

/// What to do after `init --github`. Workflows need a person's review, so the push hook would stop
/// the very push that makes one possible.
const NEXT_FOR_GITHUB: &str = "\
Next: in .github/workflows, install what your checks need where it says \"Install here\". Then, on the default branch:
  git add .git-agent .github && git commit -m \"Add git-agent\"
  git push --no-verify        # this once: workflows need a review, and GitHub cannot judge one yet
  git agent doctor --github   # shows how to make git-agent/gate required
";

impl InitArgs {
    /// Writes the policy, the workflows and the hooks, tries the checks, and says what to do next.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let workspace = context.workspace()?;
        let repo = &workspace.repo;
        // The options are checked before any file is written.
        let agent_edits = Edits::to_install(repo, &self.agents)?;
        let workflows = self.workflows(repo)?;
        let mut proposal = None;
        if self.propose_risk {
            proposal = Some(risk_rules::propose(&workspace, self.model.as_deref())?);
        }

        let new_policy = setup::write_policy(repo, self.policy_choices())?;
        let mut new_attributes = None;
        // Someone who adds agents or workflows to an existing set-up expects only those files.
        if new_policy.is_some() || (self.agents.is_empty() && !self.github) {
            new_attributes = setup::write_attributes(repo)?;
        }
        let mut written = Vec::from_iter(new_policy.clone());
        written.extend(new_attributes.clone());
        if self.github {
            written.extend(workflows.write(repo, workspace.events())?);
        }
        // The detected checks are shown and tried only for a policy that was written just now.
        let target = match new_policy {
            Some(_) => Target::protected(repo, None).ok(),
            None => None,
        };
        if self.gate_only {
            repo.set_config("agent.model", "none")?;
        }
        if !self.no_hooks {
            written.extend(install(repo)?);
        }
        let agent_files = agent_edits.apply()?;
        written.extend_from_slice(&agent_files);
        let trials = match &target {
            Some(target) if !self.no_trial => trials(&workspace, target),
            _ => Vec::new(),
        };

        let names = file_names(repo, &written);
        let projects = target
            .map(|target| target.projects.clone())
            .unwrap_or_default();
        let mut text = file_lines("Wrote", &names);
        if !projects.all().is_empty() {
            text += &format!("Found\n{}", describe(&projects));
        }
        text.extend(trials.iter().map(trial_lines));
        if let Some(proposal) = &proposal {
            text += &risk_rules::offer(repo, proposal)?;
        }
        text += &self.advice_on_choices(new_policy.is_some());
        let ignored_by = repo.ignoring_rule(config::PATH)?;
        if let Some(rule) = &ignored_by {
            text += &format!(
                "Warning: git ignores {} by the rule at {}, and a policy counts only once it is \
                 committed.\n  Change that rule, or add the file with `git add --force {HOME}`\n",
                config::PATH,
                one_line(rule)
            );
        }
        text += &self.next_step(&workflows, new_policy.as_deref());
        if new_policy.is_none() && new_attributes.is_some() {
            text += &format!("To have your host fold the records in a diff, commit {ATTRIBUTES}\n");
        }
        text += &self.advice_for_agents(&file_names(repo, &agent_files));
        let mut value = json!({"files": names, "projects": projects.all(), "trials": trials});
        if let Some(proposal) = &proposal {
            value["proposal"] = json!(proposal);
        }
        value["ignored_by"] = json!(ignored_by);
        context.output.result(&value, &text)?;
        Ok(ExitStatus::Done)
    }

    fn policy_choices(&self) -> setup::PolicyChoices {
        setup::PolicyChoices {
            gate_only: self.gate_only,
            allow_self: self.allow_self,
            merge: config::MergeRules {
                squash: self.squash,
                delete_branch: self.squash,
            },
        }
    }

    /// Words the choices that a new policy leaves open, or those that an existing one has not got.
    fn advice_on_choices(&self, is_policy_new: bool) -> String {
        let mut text = String::new();
        // A flag changes no existing policy, so its user is told what to write there.
        if self.squash != is_policy_new {
            text += "To land each task as one commit and delete its branch, put this in the policy: \
                     merge: {squash: true, delete_branch: true}\n";
        }
        if self.allow_self != is_policy_new {
            text += &format!(
                "An L4 change needs a person's approval. If you work alone, give it yourself with \
                 `git agent approve` at a terminal.\n  Once {REVIEWERS} lists keys, and on GitHub, \
                 that takes `review: {{allow_self: true}}` in the policy\n"
            );
        }
        text
    }

    /// Checks the options that go into the workflows.
    fn workflows(&self, repo: &Repo) -> Result<github::Workflows> {
        let model = match self.model.as_deref() {
            // Without workflows, the model is only for this run.
            _ if !self.github => None,
            None if self.gate_only => Some("none"),
            model => model,
        };
        github::Workflows::new(repo, self.release.as_deref(), self.source.as_deref(), model)
    }

    /// Words what the user is to do with the files that were written.
    fn next_step(&self, workflows: &github::Workflows, new_policy: Option<&Path>) -> String {
        if self.github {
            return match workflows.secret() {
                Some(name) => {
                    format!("Store the model's key: gh secret set {name}\n{NEXT_FOR_GITHUB}")
                }
                None => NEXT_FOR_GITHUB.into(),
            };
        }
        if new_policy.is_some() {
            format!(
                "Next: read {}, then git add {HOME} && git commit -m \"Add the git-agent policy\"\n",
                config::PATH
            )
        } else if self.propose_risk {
            // The proposal has said what became of the policy.
            String::new()
        } else if self.gate_only {
            "Kept the existing policy. L4 needs no model once it says `review: {deep: false}`\n"
                .into()
        } else {
            "Kept the existing policy\n".into()
        }
    }

    /// Words how the hooks for coding agents are shared, and when they take effect.
    fn advice_for_agents(&self, files: &[String]) -> String {
        let mut text = String::new();
        if self.agents.is_empty() {
            return text;
        }
        if !files.is_empty() {
            let words: Vec<_> = files.iter().map(|name| shell_word(name)).collect();
            text += &format!("To share the agents' files: git add {}\n", words.join(" "));
        }
        text += "They take effect in each agent's next session\n";
        for name in &self.agents {
            if let Ok(client) = clients::find(name)
                && let Some(hooks) = &client.hooks
                && let Some(consent) = hooks.consent
            {
                text += &format!("{consent}\n");
            }
        }
        text
    }
}

/// Tries the detected checks. The files are written by now, so a failure is only a notice.
fn trials(workspace: &Workspace, target: &Target) -> Vec<TriedCheck> {
    try_checks(workspace, target).unwrap_or_else(|error| {
        workspace
            .events()
            .notice(format!("the checks were not tried: {error}"));
        Vec::new()
    })
}

/// Words how one check has fared.
fn trial_lines(trial: &TriedCheck) -> String {
    let outcome = record::word(trial.outcome).replace('_', " ");
    let mut text = format!("Tried `{}`: {outcome}\n", one_line(&trial.command));
    if trial.outcome == record::Outcome::Unavailable {
        text += &format!(
            "  That may block changes: install it, or take it out of {}\n",
            config::PATH
        );
    }
    text
}

/// Installs git hooks that call this very program, and returns their files.
fn install(repo: &Repo) -> Result<Vec<PathBuf>> {
    let program = std::env::current_exe().context("find this program")?;
    hooks::install(repo, &program)
}

/// Names files from the repository's root, where they are inside it.
fn file_names(repo: &Repo, paths: &[PathBuf]) -> Vec<String> {
    paths
        .iter()
        .map(|path| path.strip_prefix(repo.root()).unwrap_or(path))
        .map(|path| path.to_string_lossy().into_owned())
        .collect()
}

/// Writes a line for each file, such as `Wrote NAME`.
fn file_lines(verb: &str, names: &[String]) -> String {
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
