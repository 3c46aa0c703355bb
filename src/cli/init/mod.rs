//! `init`, which takes a repository to a working state.

mod offers;

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use serde_json::json;

use super::CommandContext;
use super::output::ExitStatus;
use super::setup::{file_lines, file_names, install};
use crate::audit::{Subject, Target};
use crate::error::Result;
use crate::git::Repo;
use crate::hooks::agents::settings::Edits;
use crate::record::{ATTRIBUTES, HOME, REVIEWERS};
use crate::setup::projects::{TriedCheck, describe, try_checks};
use crate::setup::{CiHost, CiJob, ProgramOrigin, risk_rules};
use crate::text::{one_line, shell_word};
use crate::workspace::Workspace;
use crate::{clients, config, github, history, record, setup};
use offers::Offers;

/// How many past commits are rated, to show a newcomer how often a review would be asked for.
const RATED_COMMITS: usize = 50;

/// The arguments of `init`.
#[derive(Args)]
#[command(group(ArgGroup::new("model_use").multiple(true)))]
#[command(group(ArgGroup::new("host")))]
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
    #[arg(long, groups = ["model_use", "host"])]
    github: bool,
    /// Write a job for GitLab CI too
    #[arg(long, group = "host")]
    gitlab: bool,
    /// Write a workflow for Forgejo Actions too
    #[arg(long, group = "host")]
    forgejo: bool,
    /// Where CI downloads git-agent: https://github.com/OWNER/NAME/releases/download/TAG
    #[arg(long, value_name = "URL", requires = "host")]
    release: Option<String>,
    /// Without a release, have CI build git-agent from this commit of its repository
    #[arg(
        long,
        value_name = "URL@COMMIT",
        requires = "host",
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
        let ci = self.ci_files(repo)?;
        let mut proposal = None;
        if self.propose_risk {
            proposal = Some(risk_rules::propose(&workspace, self.model.as_deref())?);
        }

        let new_policy = setup::write_policy(repo, self.policy_choices())?;
        let mut new_attributes = None;
        // Someone who adds agents or workflows to an existing set-up expects only those files.
        if new_policy.is_some() || (self.agents.is_empty() && ci.is_none()) {
            new_attributes = setup::write_attributes(repo)?;
        }
        let mut written = Vec::from_iter(new_policy.clone());
        written.extend(new_attributes.clone());
        if let Some(files) = &ci {
            written.extend(files.write(&workspace)?);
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
        let past_reviews = if target.is_some() {
            past_reviews(repo)
        } else {
            String::new()
        };
        let projects = target
            .map(|target| target.projects.clone())
            .unwrap_or_default();
        let mut text = file_lines("Wrote", &names);
        if !projects.all().is_empty() {
            text += &format!("Found\n{}", describe(&projects));
        }
        for trial in &trials {
            text += &settle_trial(repo, trial)?;
        }
        text += &past_reviews;
        let mut offers = Offers::default();
        // Someone who names what they want is offered nothing else.
        if self.agents.is_empty() && ci.is_none() && !self.propose_risk {
            offers = Offers::find(&workspace);
        }
        if context.output.is_interactive() && !context.output.json {
            context.output.partial(&text)?;
            text = offers.ask(repo, &context.output)?;
        } else {
            text += &offers.as_commands();
        }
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
        text += &self.next_step(ci.as_ref(), new_policy.as_deref());
        if new_policy.is_none() && new_attributes.is_some() {
            text += &format!("To have your host fold the records in a diff, commit {ATTRIBUTES}\n");
        }
        text += &advice_for_agents(&self.agents, &file_names(repo, &agent_files));
        let mut value = json!({"files": names, "projects": projects.all(), "trials": trials});
        if let Some(proposal) = &proposal {
            value["proposal"] = json!(proposal);
        }
        value["offers"] = json!(offers);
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
                "Auth, payment and CI code needs a person's approval. If you work alone, give it yourself with \
                 `git agent approve`.\n  To do so on GitHub too, or once {REVIEWERS} lists reviewers, \
                 put `review: {{allow_self: true}}` in the policy\n"
            );
        }
        text
    }

    /// Checks the options that go into the files for CI, if any are asked for.
    fn ci_files(&self, repo: &Repo) -> Result<Option<CiFiles>> {
        let origin = ProgramOrigin::new(self.release.as_deref(), self.source.as_deref())?;
        let files = if self.github {
            let model = match self.model.as_deref() {
                None if self.gate_only => Some("none"),
                model => model,
            };
            CiFiles::GitHub(github::Workflows::new(repo, origin, model)?)
        } else if self.gitlab {
            CiFiles::Job(CiJob::new(CiHost::GitLab, repo, &origin)?)
        } else if self.forgejo {
            CiFiles::Job(CiJob::new(CiHost::Forgejo, repo, &origin)?)
        } else {
            return Ok(None);
        };
        Ok(Some(files))
    }

    /// Words what the user is to do with the files that were written.
    fn next_step(&self, ci: Option<&CiFiles>, new_policy: Option<&Path>) -> String {
        if let Some(files) = ci {
            files.next_steps()
        } else if new_policy.is_some() {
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
}

/// What `init` writes for a host's CI.
enum CiFiles {
    GitHub(github::Workflows),
    Job(CiJob),
}

impl CiFiles {
    /// Writes them, and returns those that changed.
    fn write(&self, workspace: &Workspace) -> Result<Vec<PathBuf>> {
        match self {
            Self::GitHub(workflows) => workflows.write(&workspace.repo, workspace.events()),
            Self::Job(job) => job.write(workspace.events()),
        }
    }

    fn next_steps(&self) -> String {
        match self {
            Self::GitHub(workflows) => match workflows.secret() {
                Some(name) => {
                    format!("Store the model's key: gh secret set {name}\n{NEXT_FOR_GITHUB}")
                }
                None => NEXT_FOR_GITHUB.into(),
            },
            Self::Job(job) => job.next_steps(),
        }
    }
}

/// Words how the hooks for coding agents are shared, and when they take effect.
fn advice_for_agents(agents: &[String], files: &[String]) -> String {
    let mut text = String::new();
    if agents.is_empty() {
        return text;
    }
    if !files.is_empty() {
        let words: Vec<_> = files.iter().map(|name| shell_word(name)).collect();
        text += &format!("To share the agents' files: git add {}\n", words.join(" "));
    }
    text += "They take effect in each agent's next session\n";
    for name in agents {
        if let Ok(client) = clients::find(name)
            && let Some(hooks) = &client.hooks
            && let Some(consent) = hooks.consent
        {
            text += &format!("{consent}\n");
        }
    }
    text
}

/// Words how many of the latest commits would have needed a review. A history that is empty, or
/// that cannot be read, gives nothing.
fn past_reviews(repo: &Repo) -> String {
    let ratings = Subject::find_local(repo, None, None)
        .and_then(|subject| history::ratings(repo, &subject, RATED_COMMITS));
    match ratings {
        Ok(ratings) if ratings.reviewed() > 0 => format!(
            "{}. `git agent risk --history {RATED_COMMITS}` says why\n",
            ratings.headline()
        ),
        Ok(ratings) if !ratings.is_empty() => format!("{}\n", ratings.headline()),
        _ => String::new(),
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

/// Words how one check has fared. A linter that does not pass leaves the policy, where it would
/// block every change, even the one that takes it out.
fn settle_trial(repo: &Repo, trial: &TriedCheck) -> Result<String> {
    let outcome = record::word(trial.outcome).replace('_', " ");
    let text = format!("Tried `{}`: {outcome}\n", one_line(&trial.command));
    if trial.outcome == record::Outcome::Passed {
        return Ok(text);
    }
    let path = config::PATH;
    if !trial.kind.runs_tests() && setup::leave_out_check(repo, &trial.command)? {
        return Ok(format!(
            "{text}  It is only a comment in {path}. To require it, make it pass and remove the #\n"
        ));
    }
    if trial.outcome != record::Outcome::Unavailable {
        return Ok(text);
    }
    Ok(format!(
        "{text}  That may block changes: install it, or take it out of {path}\n"
    ))
}
