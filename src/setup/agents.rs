//! Proves that the hooks in other coding agents' settings reach git-agent.

use std::time::Duration;

use serde_json::Value;

use crate::clients::{self, Client, Hooks};
use crate::error::{Error, Result};
use crate::event::Events;
use crate::hooks::agents::settings::{Settings, commands};
use crate::hooks::{FIRED, PROBE};
use crate::workspace::Workspace;

/// For each client whose settings have our hooks, or cannot be read.
pub fn diagnose(workspace: &Workspace) -> Vec<(&'static str, Result<String>)> {
    let of = |client: &'static Client| {
        let hooks = client.hooks.as_ref()?;
        let installed =
            Settings::read(workspace.repo.root(), client).map(|own| own.installed_commands());
        let is_unused = matches!(installed, Ok([None, None]));
        (!is_unused).then(|| {
            (
                client.name,
                installed.and_then(|own| probe(workspace, client, hooks, own)),
            )
        })
    };
    clients::ALL.iter().filter_map(of).collect()
}

fn probe(
    workspace: &Workspace,
    client: &Client,
    hooks: &Hooks,
    found: [Option<String>; 2],
) -> Result<String> {
    let (root, mut shell) = (workspace.repo.root(), workspace.machine.shell.clone());
    // Only our own commands are run, whatever the repository's file says.
    if found != commands(client).map(Some) {
        return Err(Error::failure(format!(
            "the hooks in {} are incomplete, or were edited",
            hooks.file
        ))
        .hint(format!("git agent init --agents {}", client.name)));
    }
    for file in [
        root.join(hooks.file),
        root.join(hooks.file).with_extension("local.json"),
    ] {
        let settings: Value =
            serde_json::from_slice(&std::fs::read(&file).unwrap_or_default()).unwrap_or_default();
        if settings["disableAllHooks"] == true || settings["hooksConfig"]["enabled"] == false {
            return Err(
                Error::failure(format!("{} turns all hooks off", file.display()))
                    .hint("turn them on"),
            );
        }
    }
    let missing =
        || Error::failure("the hooks cannot find git-agent").hint("put git-agent on the PATH");
    shell.program("git-agent").ok_or_else(missing)?;
    shell.set(PROBE, "1");
    for command in commands(client) {
        let ran = shell.run_own(
            &command,
            root,
            "{}",
            Duration::from_secs(30),
            &Events::silent(),
        )?;
        ran.output
            .contains(FIRED)
            .then_some(())
            .ok_or_else(missing)?;
    }
    let consent = hooks
        .consent
        .map(|consent| format!(". {consent}"))
        .unwrap_or_default();
    Ok(format!(
        "both hooks in {} ran, and reached git-agent{consent}",
        hooks.file
    ))
}
