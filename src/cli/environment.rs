//! Reads the process's environment, which no other module does.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::event::Events;
use crate::git::{self, OWN_MOVE};
use crate::hooks::merge::Operation;
use crate::model::{Sources, address};
use crate::secrets;
use crate::workdir::sandbox::secrets_in;
use crate::workdir::{INSIDE, Shell};
use crate::workspace::Machine;

/// Reads a variable without its surrounding space. One that is empty counts as not set.
pub fn text(name: &str) -> Option<String> {
    let value = env::var(name).ok()?;
    let value = value.trim();
    (!value.is_empty()).then(|| value.to_owned())
}

/// Passes git's `agent.threads` on to candle, whose quantized products take their number of threads
/// from the environment alone.
///
/// # Safety
/// The process has no other thread.
#[expect(unsafe_code)]
pub unsafe fn bind_candle_threads(folder: &Path) {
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
    /// Removes from the environment the keys of the server that `model` names, or else git's
    /// `agent.model`.
    ///
    /// # Safety
    /// The process has no other thread.
    #[expect(unsafe_code)]
    pub unsafe fn take(model: Option<&str>, folder: &Path) -> Self {
        let model = model
            .map(String::from)
            .or_else(|| git::config(folder, "agent.model"));
        let mut keys = Self::default();
        if let Some(model) = model
            && let Ok(Some(address)) = address::Address::parse(&model)
        {
            for name in address.key_variables() {
                if let Some(key) = text(name) {
                    keys.0.push((name, key));
                }
            }
        }
        // A workflow may give the same secret a second name, so the values are compared.
        for (name, value) in env::vars_os() {
            if keys.contains(&value.to_string_lossy()) {
                // SAFETY: no other thread can be reading the environment.
                unsafe { env::remove_var(name) };
            }
        }
        keys
    }

    /// Whether `value` is one of the keys.
    fn contains(&self, value: &str) -> bool {
        self.0.iter().any(|(_, key)| value.trim() == key)
    }

    /// Lets the machine use the keys for its model, and tells it to guard them.
    pub fn give_to(self, mut machine: Machine) -> Machine {
        for (name, key) in self.0 {
            secrets::learn_variable(name, &key);
            machine.sources.server_variables.insert(name, key);
            machine.guards_key = true;
        }
        machine
    }
}

/// Reads a variable that holds a path, and makes that absolute.
fn folder(name: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(name)?).ok()
}

/// Describes this machine as the environment shows it.
pub fn machine(events: Events) -> Machine {
    let home = env::home_dir().unwrap_or_else(env::temp_dir);
    let caches = folder("XDG_CACHE_HOME").unwrap_or_else(|| home.join(".cache"));
    let data = folder("XDG_DATA_HOME").unwrap_or_else(|| home.join(".local/share"));
    let hub_home = folder("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
    let variables: Vec<_> = env::vars_os().collect();
    learn_secrets(&variables);
    let cache = caches.join("git-agent");
    let sources = model_sources(&hub_home, &cache);
    Machine {
        cache,
        data: data.join("git-agent"),
        shell: Shell::new(variables),
        // In a unit test this process is the test binary, which cannot stand in for the program.
        program: if cfg!(test) {
            None
        } else {
            env::current_exe().ok()
        },
        secrets: private_paths(&home, &hub_home, &sources),
        sources,
        events,
        guards_key: false,
        is_inside_task: is_set(INSIDE),
        #[cfg(test)]
        scripted: None,
    }
}

/// Says where models come from, by the variables that Hugging Face's own tools read.
fn model_sources(hub_home: &Path, cache: &Path) -> Sources {
    let endpoint = text("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    let offline = text("HF_HUB_OFFLINE").unwrap_or_default().to_lowercase();
    Sources {
        endpoint: endpoint.trim_end_matches('/').into(),
        token: text("HF_TOKEN").or_else(|| saved_hub_token(hub_home)),
        server_variables: address::variables()
            .filter_map(|name| Some((name, text(name)?)))
            .collect(),
        offline: matches!(offline.as_str(), "1" | "on" | "yes" | "true"),
        hub_cache: folder("HF_HUB_CACHE").unwrap_or_else(|| hub_home.join("hub")),
        quantized: hub_home.join("git-agent"),
        prompt_cache: cache.join("prompts"),
    }
}

/// Reads the token that a login to Hugging Face has saved.
fn saved_hub_token(hub_home: &Path) -> Option<String> {
    let bytes = crate::file::read(hub_home.join("token")).ok()?;
    let token = crate::text::decode(&bytes).trim().to_owned();
    (!token.is_empty()).then_some(token)
}

/// Lists the credentials and sockets that the sandbox hides from a check.
fn private_paths(home: &Path, hub_home: &Path, sources: &Sources) -> Vec<PathBuf> {
    // The daemons behind these would act outside the sandbox for whoever reaches them.
    let sockets = [
        "/var/run/docker.sock",
        "/run/podman",
        "/run/containerd",
        "/run/dbus",
    ];
    let variables = [
        "SSH_AUTH_SOCK",
        "XDG_RUNTIME_DIR",
        "GNUPGHOME",
        "KUBECONFIG",
        "GOOGLE_APPLICATION_CREDENTIALS",
    ];
    let mut paths: Vec<_> = secrets_in(home).collect();
    paths.extend(sockets.map(PathBuf::from));
    paths.extend(variables.into_iter().filter_map(folder));
    paths.push(hub_home.join("token"));
    // It holds the code of other repositories too.
    paths.push(sources.prompt_cache.clone());
    paths
}

/// Tells the scrubber of the environment's secrets, and of the home folder.
fn learn_secrets(variables: &[(OsString, OsString)]) {
    for (name, value) in variables {
        let name = name.to_string_lossy();
        // Its value is the name of one of git's settings.
        if !name.starts_with("GIT_CONFIG_KEY") {
            secrets::learn_variable(&name, &value.to_string_lossy());
        }
    }
    if let Some(home) = folder("HOME") {
        secrets::learn_folder(&home, "~");
    }
}

/// Whether a variable is set, even to nothing.
pub fn is_set(name: &str) -> bool {
    env::var_os(name).is_some()
}

/// Reads what git tells a `reference-transaction` hook besides its input.
pub fn operation() -> Operation {
    // A merge sets `GITHEAD_<id>` for each commit that it brings in.
    let heads = env::vars_os()
        .filter_map(|(name, _)| git::id(name.to_str()?.strip_prefix("GITHEAD_")?))
        .collect();
    Operation {
        heads,
        own_move: text(OWN_MOVE).and_then(|id| git::id(&id)),
    }
}

/// Writes the line that git gives a `pre-push` hook. The program pre-commit passes on one pushed ref
/// in variables, and none for the first push of a history.
pub fn push_from_pre_commit() -> String {
    let fields = ["LOCAL_BRANCH", "TO_REF", "REMOTE_BRANCH", "FROM_REF"];
    let values: Option<Vec<_>> = fields
        .iter()
        .map(|field| text(&format!("PRE_COMMIT_{field}")))
        .collect();
    values.unwrap_or_default().join(" ")
}
