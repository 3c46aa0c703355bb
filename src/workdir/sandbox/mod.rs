//! Confines a check, which runs code that a model wrote.
//!
//! git-agent starts itself as a go-between, which confines itself and then runs the command. That
//! process has one thread, as entering a user namespace requires.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(target_os = "macos", test))]
mod macos;
pub mod services;
pub mod view;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use crate::config::SandboxRules;
use crate::error::{Context, Error, Result};
use crate::git::Repo;
use view::View;

/// The go-between's first argument. The second is a [`Plan`] as JSON, and the third the command.
pub const GO_BETWEEN: &str = "--confine";

/// Below the home folder: where common tools keep keys, tokens and cookies.
const SECRETS: [&str; 30] = [
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".yarnrc.yml",
    ".pypirc",
    ".pgpass",
    ".vault-token",
    ".password-store",
    ".terraform.d",
    ".mozilla",
    ".bash_history",
    ".zsh_history",
    ".gem/credentials",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".config/gh",
    ".config/glab-cli",
    ".config/gcloud",
    ".config/git/credentials",
    ".config/google-chrome",
    ".cache/huggingface/token",
    ".cache/huggingface/stored_tokens",
    ".local/share/keyrings",
    "Library/Keychains",
];

/// The places below `home` that no check may read.
pub fn secrets_in(home: &Path) -> impl Iterator<Item = PathBuf> {
    let paths = SECRETS.iter().map(|name| home.join(name));
    paths.filter(|path| !is_harmless_npmrc(path))
}

/// Yarn 1 stops if it may not read `.npmrc`, which often only names a mirror.
fn is_harmless_npmrc(path: &Path) -> bool {
    const SIGNS_OF_LOGIN: [&str; 4] = ["_auth", "_password", "key", "@"];
    path.ends_with(".npmrc")
        && crate::file::read_to_string(path)
            .is_ok_and(|text| SIGNS_OF_LOGIN.iter().all(|sign| !text.contains(sign)))
}

/// What the system confines a command with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mechanism {
    NamespacesAndLandlock,
    Namespaces,
    /// Landlock cannot tell loopback from the network, nor end a process that leaves its group.
    Landlock,
    SandboxExec,
}

impl Mechanism {
    /// Those that this system may have, the strongest first.
    const ALL: &[Self] = if cfg!(target_os = "macos") {
        &[Self::SandboxExec]
    } else {
        &[
            Self::NamespacesAndLandlock,
            Self::Namespaces,
            Self::Landlock,
        ]
    };

    /// Its name in settings and in the evidence.
    pub fn name(self) -> &'static str {
        match self {
            Self::NamespacesAndLandlock => "namespaces+landlock",
            Self::Namespaces => "namespaces",
            Self::Landlock => "landlock",
            Self::SandboxExec => "sandbox-exec",
        }
    }
}

/// What a confined command may and may not do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub mechanism: Mechanism,
    /// The task's own folders.
    pub writable: Vec<PathBuf>,
    /// The user's folders that the policy lets checks write.
    pub allowed: Vec<PathBuf>,
    /// Folders that seem writable, where namespaces can do that. What is written there is lost.
    pub throwaway: Vec<PathBuf>,
    /// The files, folders and sockets that cannot be used. Each exists, and has no symlink in its path.
    pub hidden: Vec<PathBuf>,
    pub network: bool,
    /// The ports of the machine's loopback that can be reached even without the network.
    pub ports: Vec<u16>,
    /// Whether Landlock, which alone cannot hide one Unix socket, refuses them all.
    pub closes_sockets: bool,
    /// What can be read. Without a view, that is all that is not hidden.
    pub view: Option<View>,
}

impl Plan {
    /// A plan that allows nothing, and hides nothing.
    pub fn new(mechanism: Mechanism) -> Self {
        Self {
            mechanism,
            writable: Vec::new(),
            allowed: Vec::new(),
            throwaway: Vec::new(),
            hidden: Vec::new(),
            network: false,
            ports: Vec::new(),
            closes_sockets: false,
            view: None,
        }
    }

    /// Whether a command could reach the network, which Landlock alone never wholly closes.
    pub fn is_online(&self) -> bool {
        self.network || self.mechanism == Mechanism::Landlock
    }

    pub fn all_writable(&self) -> impl Iterator<Item = &PathBuf> {
        self.allowed.iter().chain(&self.writable)
    }

    /// What checks can use that a reader might take to be closed.
    pub fn left_open(&self) -> Option<String> {
        let mut open = Vec::new();
        if self.is_online() && !self.network && landlock_closes_ports() {
            open.push("the network, by UDP and by TCP ports above 1023".into());
        } else if self.is_online() {
            open.push("the network".into());
        }
        if self.mechanism == Mechanism::Landlock && !self.closes_sockets {
            if has_container_engine(&self.hidden) {
                open.push("Unix sockets, Docker's among them".into());
            } else {
                open.push("Unix sockets".into());
            }
        }
        open.extend(self.ports.iter().map(|port| format!("port {port}")));
        (!open.is_empty()).then(|| open.join("; "))
    }
}

fn landlock_closes_ports() -> bool {
    #[cfg(target_os = "linux")]
    return linux::closes_ports();
    #[cfg(not(target_os = "linux"))]
    false
}

fn has_container_engine(paths: &[PathBuf]) -> bool {
    paths.iter().any(|path| services::is_container_engine(path))
}

/// A plan that is known to start on this machine.
#[derive(Clone, Debug)]
pub struct Sandbox {
    /// git-agent itself, which is the go-between.
    program: PathBuf,
    pub plan: Plan,
}

/// The mechanism that git's `agent.sandbox` names, if it names one. A slip there must not turn it off.
pub fn wanted(repo: &Repo) -> Result<Option<String>> {
    const NAMES: [&str; 5] = [
        "namespaces+landlock",
        "namespaces",
        "landlock",
        "sandbox-exec",
        "none",
    ];
    match repo.config("agent.sandbox") {
        Some(name) if !NAMES.contains(&name.as_str()) => Err(Error::input(format!(
            "git's agent.sandbox is `{name}`, and must be one of {}",
            NAMES.join(", ")
        ))
        .hint("set it again with `git config agent.sandbox NAME`, or unset it")),
        name => Ok(name),
    }
}

impl Sandbox {
    /// The strongest sandbox that really starts here, among those called `wanted` if that is given.
    pub fn find(
        program: &Path,
        wanted: Option<&str>,
        writable: Vec<PathBuf>,
        secrets: &[PathBuf],
        rules: &SandboxRules,
        home: &Path,
    ) -> Option<Self> {
        let mut hidden = real(secrets);
        // Hiding a folder that holds the worktree would leave nothing to check.
        hidden.retain(|secret| !writable.iter().any(|folder| folder.starts_with(secret)));
        // Sorting puts each folder just before what is inside it, which `dedup_by` relies on.
        hidden.sort();
        hidden.dedup_by(|inner, outer| inner.starts_with(outer));
        let mut throwaway = real(&[home.into(), "/tmp".into(), "/var/tmp".into()]);
        // In a container, the home folder may be `/`.
        throwaway.retain(|folder| folder.parent().is_some());
        throwaway.sort();
        let mut allowed = allowed_folders(rules, home);
        // A policy cannot open a secret's folder by listing it as writable.
        allowed.retain(|path| !hidden.iter().any(|secret| path.starts_with(secret)));
        let mut ports = rules.ports.clone();
        ports.sort_unstable();
        ports.dedup();
        let mut sandbox = Self {
            program: program.into(),
            plan: Plan {
                closes_sockets: !rules.sockets && has_container_engine(&hidden),
                network: rules.network,
                ports,
                writable,
                allowed,
                throwaway,
                hidden,
                ..Plan::new(Mechanism::Landlock)
            },
        };
        for &mechanism in Mechanism::ALL {
            sandbox.plan.mechanism = mechanism;
            if wanted.is_none_or(|name| name == mechanism.name()) && sandbox.starts() {
                return Some(sandbox);
            }
        }
        None
    }

    /// This sandbox with `view`, and with `hidden` files too. `None` where that does not start.
    pub fn narrowed(&self, mut view: View, hidden: &[PathBuf]) -> Option<Self> {
        let mut narrowed = self.clone();
        let plan = &mut narrowed.plan;
        // These folders are the user's, and what is writable can be read too.
        plan.allowed.clear();
        // The view covers the folders that a symlink to the worktree leads through.
        plan.writable.extend(real(&plan.writable));
        plan.writable.sort();
        plan.writable.dedup();
        plan.hidden.extend(real(hidden));
        view.show(plan.writable.clone());
        plan.view = Some(view);
        narrowed.starts().then_some(narrowed)
    }

    /// Whether a command sees no process but its own, and leaves none behind.
    pub fn has_own_processes(&self) -> bool {
        matches!(
            self.plan.mechanism,
            Mechanism::NamespacesAndLandlock | Mechanism::Namespaces
        )
    }

    fn starts(&self) -> bool {
        let Ok(mut trial) = self.command("true") else {
            return false;
        };
        // The user's own folder may be out of view.
        let output = trial.current_dir("/").stdin(Stdio::null()).output();
        output.is_ok_and(|output| output.status.success())
    }

    /// The command that runs a shell script in this sandbox.
    pub fn command(&self, script: &str) -> Result<Command> {
        let mut command = Command::new(&self.program);
        command.args([
            GO_BETWEEN,
            &serde_json::to_string(&self.plan).context("describe the sandbox")?,
            script,
        ]);
        Ok(command)
    }
}

/// The folders that the policy lets checks write. They are made if need be, since only what exists
/// can be opened.
fn allowed_folders(rules: &SandboxRules, home: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for path in &rules.writable {
        let folder = path
            .strip_prefix("~")
            .map_or(path.clone(), |inner| home.join(inner));
        // A folder that cannot be made is left out by `real` below.
        let _ = std::fs::create_dir_all(&folder);
        folders.push(folder);
    }
    real(&folders)
}

/// Those of `paths` that exist, without symlinks.
fn real(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths
        .iter()
        .filter_map(|path| path.canonicalize().ok())
        .collect()
}

/// The go-between. Returns the command's exit status, and never runs it unconfined.
pub fn confine(plan: &str, script: &str) -> Result<u8> {
    let plan: Plan = serde_json::from_str(plan).context("read the sandbox's description")?;
    #[cfg(target_os = "linux")]
    let status = linux::run(&plan, script);
    #[cfg(target_os = "macos")]
    let status = Command::new("/usr/bin/sandbox-exec")
        .args(macos::arguments(&plan))
        .args(macos::shell(script))
        .status();
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    let status = Err(std::io::Error::other(format!(
        "{plan:?} cannot confine `{script}` on this system"
    )));
    Ok(super::process::code(status.context("start the sandbox")?) as u8)
}
