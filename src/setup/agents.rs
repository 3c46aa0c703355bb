//! Proves that the hooks in other coding agents' settings reach git-agent.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::clients::{self, Client, Dialect, Hooks};
use crate::error::{Error, Result};
use crate::event::Events;
use crate::file;
use crate::hooks::agents::command::{HookCommand, HookEvent};
use crate::hooks::agents::settings::Settings;
use crate::hooks::{FIRED, PROBE};
use crate::workspace::Workspace;

const PROBE_LIMIT: Duration = Duration::from_secs(30);

/// The conversation that a probe claims to be of. The hook repeats it, to show that it got its input.
const PROBE_SESSION: &str = "git-agent-doctor";

/// Examines each client whose settings have our hooks or cannot be read.
pub fn diagnose(workspace: &Workspace) -> Vec<(&'static str, Result<String>)> {
    let mut results = Vec::new();
    for client in clients::ALL.iter() {
        let Some(hooks) = &client.hooks else {
            continue;
        };
        match Settings::read(workspace.repo.root(), client) {
            Ok(settings) if is_unused(hooks, &settings) => {}
            Ok(settings) => {
                results.push((client.name, examine(workspace, client, hooks, &settings)));
            }
            Err(error) => results.push((client.name, Err(error))),
        }
    }
    results
}

/// Whether a client's settings have none of our hooks.
pub(super) fn is_unused(hooks: &Hooks, settings: &Settings) -> bool {
    HookEvent::all_of(hooks)
        .into_iter()
        .all(|(_, key)| settings.installed_commands(key).is_empty())
}

fn examine(
    workspace: &Workspace,
    client: &Client,
    hooks: &Hooks,
    settings: &Settings,
) -> Result<String> {
    let path = workspace.repo.root().join(hooks.file);
    require_enabled(&path)?;
    // Claude Code also reads `settings.local.json`, which can turn the hooks off for one person.
    require_enabled(&path.with_extension("local.json"))?;

    let init = format!("git agent init --agents {}", client.name);
    let incomplete =
        Error::failure(format!("the hooks in {} are incomplete", hooks.file)).hint(&init);
    let mut is_edited = false;
    let mut tool_hooks = Vec::new();
    for (event, key) in HookEvent::all_of(hooks) {
        let ours = HookCommand::new(client, event);
        let mut installed = settings.installed_commands(key).into_iter();
        let command = installed.find(|command| ours.is_in(command));
        if !event.is_required() {
            tool_hooks.push(command.is_some());
        }
        let Some(command) = command else {
            if event.is_required() {
                return Err(incomplete);
            }
            continue;
        };
        // Only our own commands are run, whatever the repository's file says.
        let gets_input = if ours.is_all_of(&command) {
            probe(workspace, hooks, key, &command)?
        } else {
            is_edited = true;
            probe(workspace, hooks, key, &ours.script)?
                && (hooks.dialect != Dialect::Cursor || ours.is_last_in(&command))
        };
        if !gets_input {
            let fix = if ours.is_all_of(&command) {
                &init
            } else {
                "put its whole command in braces: { ...; }"
            };
            let problem = format!("the {key} hook in {} does not get its input", hooks.file);
            return Err(Error::failure(problem).hint(fix));
        }
    }
    // The start of a tool is of no use without its end.
    if tool_hooks.contains(&true) && tool_hooks.contains(&false) {
        return Err(incomplete);
    }

    let mut detail = if is_edited {
        format!(
            "the hooks in {} call git-agent; what you added to them was not tried",
            hooks.file
        )
    } else {
        format!("the hooks in {} ran, and reached git-agent", hooks.file)
    };
    if tool_hooks.contains(&false) {
        detail += &format!(". To tell the agent's edits from your own, run `{init}`");
    }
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

/// Runs the hook `script` for the event `key`, as its client would. Returns whether git-agent got the
/// input, and fails if it was not reached at all.
fn probe(workspace: &Workspace, hooks: &Hooks, key: &str, script: &str) -> Result<bool> {
    let not_found =
        Error::failure("the hooks cannot find git-agent").hint("put git-agent on the PATH");
    let mut shell = workspace.machine.shell.clone();
    // Without the program, the script would use up its one notice of that.
    if shell.program("git-agent").is_none() {
        return Err(not_found);
    }
    shell.set(PROBE, "1");
    let session_key = match hooks.dialect {
        Dialect::Claude => "session_id",
        Dialect::Copilot => "sessionId",
        Dialect::Cursor => "conversation_id",
    };
    let mut input = json!({session_key: PROBE_SESSION, "hook_event_name": key}).to_string();
    let mut script = script.to_owned();
    // Cursor appends the input to the command, where the others write it to a pipe.
    if hooks.dialect == Dialect::Cursor {
        script += &format!(" <<'END_OF_INPUT'\n{input}\nEND_OF_INPUT");
        input.clear();
    }
    let root = workspace.repo.root();
    let finished = shell.run_own(&script, root, &input, PROBE_LIMIT, &Events::silent())?;
    if !finished.output.contains(FIRED) {
        return Err(not_found);
    }
    Ok(finished.output.contains(PROBE_SESSION))
}
