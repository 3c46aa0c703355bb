//! Proves that the hooks in other coding agents' settings reach git-agent.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use crate::clients::{self, Client, Hooks};
use crate::error::{Error, Result};
use crate::event::Events;
use crate::file;
use crate::hooks::agents::command::{HookCommand, HookEvent};
use crate::hooks::agents::settings::Settings;
use crate::hooks::{FIRED, PROBE};
use crate::workspace::Workspace;

const PROBE_LIMIT: Duration = Duration::from_secs(30);

/// Examines each client whose settings have our hooks or cannot be read.
pub fn diagnose(workspace: &Workspace) -> Vec<(&'static str, Result<String>)> {
    let mut results = Vec::new();
    for client in clients::ALL.iter() {
        let Some(hooks) = &client.hooks else {
            continue;
        };
        match Settings::read(workspace.repo.root(), client) {
            Ok(settings) if is_unused(&settings) => {}
            Ok(settings) => {
                results.push((client.name, examine(workspace, client, hooks, &settings)));
            }
            Err(error) => results.push((client.name, Err(error))),
        }
    }
    results
}

fn is_unused(settings: &Settings) -> bool {
    HookEvent::ALL
        .into_iter()
        .all(|event| settings.installed_commands(event).is_empty())
}

fn examine(
    workspace: &Workspace,
    client: &Client,
    hooks: &Hooks,
    settings: &Settings,
) -> Result<String> {
    let mut is_edited = false;
    let mut scripts = Vec::new();
    for event in HookEvent::ALL {
        let ours = HookCommand::new(client, event);
        let installed = settings.installed_commands(event);
        if !installed.iter().any(|command| ours.is_in(command)) {
            return Err(
                Error::failure(format!("the hooks in {} are incomplete", hooks.file))
                    .hint(format!("git agent init --agents {}", client.name)),
            );
        }
        is_edited |= !installed.contains(&ours.script);
        scripts.push(ours.script);
    }

    let path = workspace.repo.root().join(hooks.file);
    require_enabled(&path)?;
    // Claude Code also reads `settings.local.json`, which can turn the hooks off for one person.
    require_enabled(&path.with_extension("local.json"))?;
    // Only our own commands are run, whatever the repository's file says.
    for script in &scripts {
        probe(workspace, script)?;
    }

    let mut detail = if is_edited {
        format!(
            "both hooks in {} call git-agent; what you added to them was not tried",
            hooks.file
        )
    } else {
        format!("both hooks in {} ran, and reached git-agent", hooks.file)
    };
    if let Some(consent) = hooks.consent {
        detail += &format!(". {consent}");
    }
    Ok(detail)
}

/// Fails if the settings at `path` turn hooks off, in Claude Code's words or in Gemini's.
fn require_enabled(path: &Path) -> Result<()> {
    // The local settings need not exist, and a missing file turns nothing off.
    let bytes = file::read(path).unwrap_or_default();
    let settings: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    if settings["disableAllHooks"] == true || settings["hooksConfig"]["enabled"] == false {
        return Err(
            Error::failure(format!("{} turns all hooks off", path.display())).hint("turn them on"),
        );
    }
    Ok(())
}

/// Fails unless `script` reaches git-agent.
fn probe(workspace: &Workspace, script: &str) -> Result<()> {
    let mut shell = workspace.machine.shell.clone();
    // Without the program, the script would use up its one notice of that.
    if shell.program("git-agent").is_some() {
        shell.set(PROBE, "1");
        let root = workspace.repo.root();
        let finished = shell.run_own(script, root, "{}", PROBE_LIMIT, &Events::silent())?;
        if finished.output.contains(FIRED) {
            return Ok(());
        }
    }
    Err(Error::failure("the hooks cannot find git-agent").hint("put git-agent on the PATH"))
}
