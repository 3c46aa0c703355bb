//! `init` and `doctor`: making a repository ready, and proving that it is.

mod agents;
pub mod projects;
mod protection;

use std::fmt::Write;
use std::path::PathBuf;

use serde::Serialize;

use crate::audit::{self, Target};
use crate::config::{self, Policy};
use crate::error::{Context, Error, Result};
use crate::event::Events;
use crate::git::Repo;
use crate::hooks::{FIRED, PROBE};
use crate::model::catalog::Choice;
use crate::model::{self, Sources};
use crate::projects::Projects;
use crate::record::{FORMAT, REVIEWERS};
use crate::workdir::sandbox::{self, Sandbox};
use crate::workspace::Workspace;
use crate::{file, signing, text};

/// Writes a policy with the detected checks, and returns its path. One that exists is left alone.
pub fn write_policy(repo: &Repo, gate_only: bool) -> Result<Option<PathBuf>> {
    let path = repo.root().join(config::PATH);
    let main = match audit::main_branch(repo) {
        Ok((name, tip)) => (name, Some(tip)),
        Err(error) => (repo.current_branch().ok_or(error)?, None),
    };
    let committed = main
        .1
        .map(|tip| repo.read(tip, config::PATH))
        .transpose()?
        .flatten();
    let on_disk = file::if_present(file::read(&path)).context(format!("read {}", config::PATH))?;
    if let Some(bytes) = on_disk.or(committed) {
        return Policy::parse(&bytes, &main.0).map(|_| None);
    }
    let detected = main
        .1
        .map(|tip| Projects::of(repo, tip, &Policy::default()))
        .transpose()?
        .unwrap_or_default();
    let mut text = format!(
        "format: {FORMAT}\nprotected: [{}]\n",
        projects::quoted(&main.0)
    );
    text += &projects::as_policy(&detected);
    let _ = writeln!(
        text,
        "review:\n  deep: {}  # whether L4 needs the model's deep review as well as a person's",
        !gate_only
    );
    file::rewrite(&path, text.as_bytes()).context(format!("write {}", config::PATH))?;
    Ok(Some(path))
}

#[derive(Serialize)]
pub struct Diagnosis {
    pub name: &'static str,
    pub ok: bool,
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

pub fn doctor(workspace: &Workspace, named_model: Option<&str>) -> Vec<Diagnosis> {
    let (repo, cache) = (&workspace.repo, &workspace.machine.cache);
    let target = Target::protected(repo, None);
    let with_target = |examine: fn(&Repo, &Target) -> Result<String>| {
        examine(repo, target.as_ref().map_err(Error::clone)?)
    };
    let results = [
        ("identity", repo.identity()),
        ("policy", with_target(policy)),
        ("reviewers", with_target(reviewers)),
        ("sandbox", sandbox(workspace, target.as_ref().ok())),
        ("merge hook", with_target(merge_hook)),
        ("push hook", with_target(push_hook)),
        ("protected", protection::branches(repo)),
        ("risk rules", with_target(protection::risk_rules)),
        (
            "cache",
            repo.try_cache(cache).map(|()| cache.display().to_string()),
        ),
        ("projects", with_target(projects::diagnose)),
        ("model", model(workspace, named_model)),
    ];
    results
        .into_iter()
        .chain(agents::diagnose(workspace))
        .map(Diagnosis::from)
        .collect()
}

fn policy(repo: &Repo, target: &Target) -> Result<String> {
    target.require_sound()?;
    let committed = repo.entry(target.tip, config::PATH)?.is_some();
    let source = if committed {
        "its committed policy"
    } else {
        "the defaults, since no policy is committed there"
    };
    let commands: Vec<_> = target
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
    signing::count_reviewers(&list).map(|count| format!("{} listed", text::count(count, "key")))
}

fn sandbox(Workspace { repo, machine, .. }: &Workspace, target: Option<&Target>) -> Result<String> {
    let (wanted, home) = (
        sandbox::wanted(repo)?,
        machine.shell.path("HOME").unwrap_or_default(),
    );
    let rules = target
        .map(|target| target.policy.sandbox.clone())
        .unwrap_or_default();
    let find = |program| {
        Sandbox::find(
            program,
            wanted.as_deref(),
            Vec::new(),
            &machine.secrets,
            &rules,
            &home,
        )
    };
    let Some(Sandbox { plan, .. }) = machine.program.as_deref().and_then(find) else {
        return Ok("none, so checks run with your permissions".into());
    };
    let open = plan
        .left_open()
        .map(|open| format!(", which leaves open {open}"));
    Ok(format!(
        "{}{}",
        plan.mechanism.name(),
        open.unwrap_or_default()
    ))
}

/// Nothing is downloaded.
fn model(
    Workspace {
        machine, folder, ..
    }: &Workspace,
    named: Option<&str>,
) -> Result<String> {
    let Some(choice) = machine
        .choose_model(named, folder)?
        .filter(|_| cfg!(feature = "model"))
    else {
        return Ok("none".into());
    };
    // Loading it takes a while, and those who only use the gate never do.
    if choice == Choice::Default && named.is_none() {
        let better = model::recommendation()
            .map(|advice| format!("; {advice}"))
            .unwrap_or_default();
        return Ok(format!(
            "the default, which `git agent doctor --model default` tries{better}"
        ));
    }
    let sources = Sources {
        offline: true,
        ..machine.sources.clone()
    };
    if matches!(choice, Choice::Default | Choice::Hub { .. })
        && model::pull(&choice, &sources, &Events::silent()).is_err()
    {
        return Ok(
            "not tried, since it is not downloaded yet; `git agent model pull` fetches it".into(),
        );
    }
    let mut model = model::load(
        &choice,
        &sources,
        &machine.model_settings(folder)?,
        &Events::silent(),
    )?;
    machine.events.step(format!("Trying {}", model.name()));
    model::call_a_tool(model.as_mut(), &Events::silent())?;
    Ok(format!(
        "{} answers and calls tools, with a context of {} tokens",
        model.name(),
        model.context()
    ))
}

/// Both probes go through git itself, and neither changes a ref.
fn merge_hook(repo: &Repo, target: &Target) -> Result<String> {
    let transaction = format!(
        "start\nupdate refs/heads/git-agent-probe {}\nprepare\nabort\n",
        target.tip
    );
    fired(&repo.provoke(&["update-ref", "--stdin"], &transaction, PROBE)?)
}

fn push_hook(repo: &Repo, target: &Target) -> Result<String> {
    fired(&repo.provoke(
        &[
            "push",
            "--dry-run",
            ".",
            &format!("{}:refs/heads/git-agent-probe", target.tip),
        ],
        "",
        PROBE,
    )?)
}

fn fired(output: &str) -> Result<String> {
    match output.contains(FIRED) {
        true => Ok("git ran it, and it reached git-agent".into()),
        false => {
            Err(Error::failure("git does not run it in this checkout")
                .hint("git agent hooks install"))
        }
    }
}
