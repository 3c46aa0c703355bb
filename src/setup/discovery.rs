//! Finds the coding agents and the model servers that a newcomer already has.

use std::time::Duration;

use crate::clients::{self, Client};
use crate::hooks::agents::settings::Settings;
use crate::model::address::Address;
use crate::model::{self, settings};
use crate::workspace::Workspace;

/// The providers that users run themselves, each with its program.
const SERVER_PROGRAMS: [(&str, &str); 4] = [
    ("ollama", "ollama"),
    ("lmstudio", "lms"),
    ("vllm", "vllm"),
    ("llama-server", "llama-server"),
];

/// How long a server on this machine may take to list its models.
const LISTING_LIMIT: Duration = Duration::from_secs(2);

/// Lists the installed agents that could be checked whenever they stop, and are not yet.
pub fn agents_without_hooks(workspace: &Workspace) -> Vec<&'static Client> {
    let mut found = Vec::new();
    for client in &clients::ALL {
        if let Some(hooks) = &client.hooks
            && workspace.machine.shell.program(client.program).is_some()
            && let Ok(settings) = Settings::read(workspace.repo.root(), client)
            && super::agents::is_unused(hooks, &settings)
        {
            found.push(client);
        }
    }
    found
}

/// Lists the `--model` value of each model that a running server on this machine offers.
pub fn served_models(workspace: &Workspace) -> Vec<String> {
    let machine = &workspace.machine;
    let settings = settings::Settings {
        timeout: Some(LISTING_LIMIT),
        ..settings::Settings::default()
    };
    let variables = &machine.sources.server_variables;
    let mut models = Vec::new();
    for (provider, program) in SERVER_PROGRAMS {
        // Where the program is absent, whatever listens on its port is something else.
        if machine.shell.program(program).is_some()
            && let Ok(Some(address)) = Address::parse(provider)
            && let Ok(actual) = address.relocated(|name| variables.get(name).cloned())
            && actual.is_loopback()
            && let Ok(offered) = model::offered(&address, &machine.sources, &settings)
        {
            models.extend(offered);
        }
    }
    models
}
