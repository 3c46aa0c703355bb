//! `doctor`: tries each thing that a task or the gate will rely on.

use serde::Serialize;

use super::{agents, projects, protection};
use crate::audit::Target;
use crate::error::{Error, Result};
use crate::event::Events;
use crate::git::Repo;
use crate::hooks::{FIRED, PROBE};
use crate::model::catalog::Choice;
use crate::model::{self, Sources};
use crate::record::REVIEWERS;
use crate::workdir::sandbox::{self, Sandbox};
use crate::workspace::Workspace;
use crate::{config, signing, text};

/// The branch that the probes pretend to create.
const PROBE_BRANCH: &str = "refs/heads/git-agent-probe";

/// What `doctor` has found about one thing.
#[derive(Serialize)]
pub struct Diagnosis {
    pub name: &'static str,
    pub ok: bool,
    /// What was seen, or what is wrong.
    pub detail: String,
    pub fix: Option<String>,
}

impl From<(&'static str, Result<String>)> for Diagnosis {
    fn from((name, result): (&'static str, Result<String>)) -> Self {
        match result {
            Ok(detail) => Self {
                name,
                ok: true,
                detail,
                fix: None,
            },
            Err(error) => Self {
                name,
                ok: false,
                detail: error.message,
                fix: error.hint,
            },
        }
    }
}

/// Examines everything, also after a failure. The default model is tried only if it is named.
pub fn doctor(workspace: &Workspace, named_model: Option<&str>) -> Vec<Diagnosis> {
    let repo = &workspace.repo;
    let found = Target::protected(repo, None);
    // Whatever needs the protected branch fails as the search for it did.
    let target = found.as_ref().map_err(Error::clone);
    let mut results = vec![
        ("identity", repo.identity()),
        ("policy", with_target(repo, &target, policy)),
        ("reviewers", with_target(repo, &target, reviewers)),
        ("sandbox", sandbox(workspace, found.as_ref().ok())),
        ("merge hook", with_target(repo, &target, merge_hook)),
        ("push hook", with_target(repo, &target, push_hook)),
        ("protected", protection::branches(repo)),
        (
            "risk rules",
            with_target(repo, &target, protection::risk_rules),
        ),
        ("cache", cache(workspace)),
        ("projects", with_target(repo, &target, projects::diagnose)),
        ("model", model(workspace, named_model)),
    ];
    results.extend(agents::diagnose(workspace));
    results.into_iter().map(Diagnosis::from).collect()
}

fn with_target(
    repo: &Repo,
    target: &Result<&Target>,
    examine: fn(&Repo, &Target) -> Result<String>,
) -> Result<String> {
    examine(repo, target.clone()?)
}

fn policy(repo: &Repo, target: &Target) -> Result<String> {
    target.require_sound()?;
    let source = if repo.entry(target.tip, config::PATH)?.is_some() {
        "its committed policy"
    } else {
        "the defaults, since no policy is committed there"
    };
    let commands: Vec<String> = target
        .projects
        .checks()
        .map(|check| format!("`{}`", check.command))
        .collect();
    let checks = if commands.is_empty() {
        "none, so changes to logic cannot be verified".into()
    } else {
        text::some_of(&commands)
    };
    Ok(format!(
        "{} is protected by {source}; checks: {checks}",
        target.name
    ))
}

fn reviewers(repo: &Repo, target: &Target) -> Result<String> {
    let Some(list) = repo.read(target.tip, REVIEWERS)? else {
        return Ok(format!(
            "{} has no {REVIEWERS}, so approvals are given at a terminal and prove no identity",
            target.name
        ));
    };
    let count = signing::count_reviewers(&list)?;
    for name in target.policy.risk.iter().flat_map(|rule| &rule.reviewers) {
        // Any other name is a login, which GitHub vouches for.
        let is_address = name.trim_start_matches('@').contains('@');
        if is_address && !signing::lists_reviewer(&list, name) {
            let name = text::one_line(name);
            let problem = format!("a risk rule names {name}, who has no key in {REVIEWERS}");
            return Err(Error::input(problem).hint("add their key, or correct the rule"));
        }
    }
    Ok(format!("{} listed", text::count(count, "key")))
}

fn sandbox(workspace: &Workspace, target: Option<&Target>) -> Result<String> {
    let machine = &workspace.machine;
    let wanted = sandbox::wanted(&workspace.repo)?;
    let home = machine.shell.path("HOME").unwrap_or_default();
    let rules = target
        .map(|target| target.policy.sandbox.clone())
        .unwrap_or_default();
    let found = machine.program.as_deref().and_then(|program| {
        Sandbox::find(
            program,
            wanted.as_deref(),
            Vec::new(),
            &machine.secrets,
            &rules,
            &home,
        )
    });
    let Some(Sandbox { plan, .. }) = found else {
        return Ok("none, so checks run with your permissions".into());
    };
    let name = plan.mechanism.name();
    Ok(match plan.left_open() {
        Some(open) => format!("{name}, which leaves open {open}"),
        None => name.into(),
    })
}

fn cache(workspace: &Workspace) -> Result<String> {
    let folder = &workspace.machine.cache;
    workspace.repo.try_cache(folder)?;
    Ok(folder.display().to_string())
}

/// Tries the chosen model by having it call a tool. Nothing is downloaded.
fn model(workspace: &Workspace, named: Option<&str>) -> Result<String> {
    let machine = &workspace.machine;
    let choice = match machine.choose_model(named, &workspace.folder)? {
        Some(choice) if cfg!(feature = "model") => choice,
        _ => return Ok("none".into()),
    };
    let settings = machine.model_settings(&workspace.folder)?;
    // Loading it takes a while, and those who only use the gate never do.
    if choice == Choice::Default && named.is_none() {
        let mut detail =
            String::from("the default, which `git agent doctor --model default` tries");
        if let Some(advice) = model::recommendation(&settings) {
            detail += &format!("; {advice}");
        }
        return Ok(detail);
    }
    let sources = Sources {
        offline: true,
        ..machine.sources.clone()
    };
    let silent = Events::silent();
    if matches!(choice, Choice::Default | Choice::Hub { .. })
        && model::pull(&choice, &sources, &silent).is_err()
    {
        return Ok(
            "not tried, since it is not downloaded yet; `git agent model pull` fetches it".into(),
        );
    }
    // A server is sent no code here, so its notices do not apply. That of a failed trial does.
    let events = match choice {
        Choice::Server(_) => &silent,
        _ => &machine.events,
    };
    let mut model = model::load(&choice, &sources, &settings, events)?;
    machine.events.step(format!("Trying {}", model.name()));
    model::call_a_tool(model.as_mut(), &silent)?;
    Ok(format!(
        "{} answers and calls tools, with a context of {} tokens",
        model.name(),
        model.context()
    ))
}

fn merge_hook(repo: &Repo, target: &Target) -> Result<String> {
    // Git runs the hook at `prepare`, and `abort` then leaves every ref as it was.
    let transaction = format!(
        "start\nupdate {PROBE_BRANCH} {}\nprepare\nabort\n",
        target.tip
    );
    require_fired(&repo.trigger_hooks(&["update-ref", "--stdin"], &transaction, PROBE)?)
}

fn push_hook(repo: &Repo, target: &Target) -> Result<String> {
    // A dry run to the repository itself runs the hook, and needs no remote.
    let refspec = format!("{}:{PROBE_BRANCH}", target.tip);
    require_fired(&repo.trigger_hooks(&["push", "--dry-run", ".", &refspec], "", PROBE)?)
}

fn require_fired(output: &str) -> Result<String> {
    if !output.contains(FIRED) {
        return Err(
            Error::failure("git does not run it in this checkout").hint("git agent hooks install")
        );
    }
    Ok("git ran it, and it reached git-agent".into())
}
