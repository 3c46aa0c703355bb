//! Reads the process's environment, which no other module does.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use crate::event::Events;
use crate::git::{self, OWN_MOVE};
use crate::hooks::merge::Operation;
use crate::model::{Sources, address};
use crate::secrets;
use crate::workdir::sandbox::secrets_in;
use crate::workdir::{INSIDE, Shell};
use crate::workspace::Machine;

pub fn text(name: &str) -> Option<String> {
    env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

/// Candle's quantized products take their number of threads from this variable alone.
///
/// # Safety
/// The process has no other thread.
#[expect(unsafe_code)]
pub unsafe fn bind_candle_threads(folder: &std::path::Path) {
    if let Some(threads) =
        git::config(folder, "agent.threads").and_then(|threads| threads.parse::<u16>().ok())
    {
        // SAFETY: no other thread can be reading the environment.
        unsafe { env::set_var("CANDLE_NUM_THREADS", threads.to_string()) };
    }
}

/// Keys that are no longer in the environment, so that no child process inherits one.
#[derive(Default)]
pub struct Keys(Vec<(&'static str, String)>);

impl Keys {
    /// Those of the server that `model` names, or else git's `agent.model`.
    ///
    /// # Safety
    /// The process has no other thread.
    #[expect(unsafe_code)]
    pub unsafe fn take(model: Option<&str>, folder: &std::path::Path) -> Self {
        let model = model
            .map(String::from)
            .or_else(|| git::config(folder, "agent.model"));
        let address = model.and_then(|model| address::Address::parse(&model).ok().flatten());
        let names = address
            .map(|address| address.key_variables())
            .unwrap_or_default();
        let keys = Self(
            names
                .into_iter()
                .filter_map(|name| Some((name, text(name)?)))
                .collect(),
        );
        for (name, _) in env::vars_os().filter(|(_, value)| keys.is_in(&value.to_string_lossy())) {
            // SAFETY: no other thread can be reading the environment.
            unsafe { env::remove_var(name) };
        }
        keys
    }

    /// A workflow may give the same secret a second name.
    fn is_in(&self, value: &str) -> bool {
        self.0.iter().any(|(_, key)| value.trim() == key)
    }

    pub fn give_to(self, mut machine: Machine) -> Machine {
        for (name, key) in self.0 {
            secrets::learn_variable(name, &key);
            machine.sources.server_variables.insert(name, key);
            machine.guards_key = true;
        }
        machine
    }
}

fn folder(name: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(name)?).ok()
}

pub fn machine(events: Events) -> Machine {
    let home = || env::home_dir().unwrap_or_else(env::temp_dir);
    let caches = folder("XDG_CACHE_HOME").unwrap_or_else(|| home().join(".cache"));
    let hub_home = folder("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
    let saved_token = || {
        Some(
            crate::file::read_to_string(hub_home.join("token"))
                .ok()?
                .trim()
                .to_owned(),
        )
    };
    let is_on = |value: String| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str());
    let sources = Sources {
        endpoint: text("HF_ENDPOINT").map_or("https://huggingface.co".into(), |url| {
            url.trim_end_matches('/').into()
        }),
        token: text("HF_TOKEN")
            .or_else(saved_token)
            .filter(|token| !token.is_empty()),
        server_variables: address::variables()
            .filter_map(|name| Some((name, text(name)?)))
            .collect(),
        offline: text("HF_HUB_OFFLINE").is_some_and(is_on),
        hub_cache: folder("HF_HUB_CACHE").unwrap_or_else(|| hub_home.join("hub")),
        quantized: hub_home.join("git-agent"),
    };
    let sockets = [
        "/var/run/docker.sock",
        "/run/podman",
        "/run/containerd",
        "/run/dbus",
    ]
    .map(PathBuf::from);
    let named = [
        "SSH_AUTH_SOCK",
        "XDG_RUNTIME_DIR",
        "GNUPGHOME",
        "KUBECONFIG",
        "GOOGLE_APPLICATION_CREDENTIALS",
    ]
    .map(folder);
    let private_paths = secrets_in(&home())
        .chain(sockets)
        .chain(named.into_iter().flatten())
        .chain([hub_home.join("token")])
        .collect();
    let variables: Vec<_> = env::vars_os().collect();
    for (name, value) in &variables {
        let name = name.to_string_lossy();
        // Its value is the name of one of git's settings.
        if !name.starts_with("GIT_CONFIG_KEY") {
            secrets::learn_variable(&name, &value.to_string_lossy());
        }
    }
    if let Some(home) = folder("HOME") {
        secrets::learn_folder(&home, "~");
    }
    Machine {
        cache: caches.join("git-agent"),
        shell: Shell::new(variables),
        program: env::current_exe().ok().filter(|_| !cfg!(test)),
        secrets: private_paths,
        sources,
        events,
        guards_key: false,
        is_inside_task: is_set(INSIDE),
        #[cfg(test)]
        scripted: None,
    }
}

pub fn is_set(name: &str) -> bool {
    env::var_os(name).is_some()
}

/// What git tells a `reference-transaction` hook besides its input.
pub fn operation() -> Operation {
    let head = |(name, _): (OsString, _)| git::id(name.to_str()?.strip_prefix("GITHEAD_")?);
    Operation {
        heads: env::vars_os().filter_map(head).collect(),
        own_move: text(OWN_MOVE).and_then(|id| git::id(&id)),
    }
}
