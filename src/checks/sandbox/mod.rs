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

use std::collections::BTreeSet;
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

pub fn secrets_in(home: &Path) -> impl Iterator<Item = PathBuf> {
    // Yarn 1 stops if it may not read this file, which often only names a mirror.
    let is_harmless = |path: &PathBuf| {
        let is_plain = |text: String| {
            !["_auth", "_password", "key", "@"]
                .iter()
                .any(|sign| text.contains(sign))
        };
        path.ends_with(".npmrc") && crate::file::read_to_string(path).is_ok_and(is_plain)
    };
    SECRETS
        .iter()
        .map(|name| home.join(name))
        .filter(move |path| !is_harmless(path))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mechanism {
    NamespacesAndLandlock,
    Namespaces,
    /// Landlock cannot tell loopback from the network, nor end a process that leaves its group.
    Landlock,
    SandboxExec,
}

impl Mechanism {
    /// From the strongest.
    const ALL: &[Self] = match cfg!(target_os = "macos") {
        true => &[Self::SandboxExec],
        false => &[
            Self::NamespacesAndLandlock,
            Self::Namespaces,
            Self::Landlock,
        ],
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::NamespacesAndLandlock => "namespaces+landlock",
            Self::Namespaces => "namespaces",
            Self::Landlock => "landlock",
            Self::SandboxExec => "sandbox-exec",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub mechanism: Mechanism,
    /// The task's own folders.
    pub writable: Vec<PathBuf>,
    /// The user's, which the policy lets checks write.
    pub allowed: Vec<PathBuf>,
    /// Folders that seem writable, where namespaces can do that. What is written there is lost.
    pub throwaway: Vec<PathBuf>,
    /// Files, folders and sockets that exist, without symlinks in their paths.
    pub hidden: Vec<PathBuf>,
    pub network: bool,
    /// Those of the machine's loopback that can be reached all the same.
    pub ports: Vec<u16>,
    /// Landlock alone cannot hide one Unix socket, so it refuses all.
    pub closes_sockets: bool,
    /// Without one, all that is not hidden can be read.
    pub view: Option<View>,
}

impl Plan {
    /// It allows nothing, and hides nothing.
    pub fn new(mechanism: Mechanism) -> Self {
        let [writable, allowed, throwaway, hidden] = Default::default();
        let (network, ports, closes_sockets, view) = Default::default();
        Self {
            mechanism,
            writable,
            allowed,
            throwaway,
            hidden,
            network,
            ports,
            closes_sockets,
            view,
        }
    }

    pub fn is_online(&self) -> bool {
        self.network || self.mechanism == Mechanism::Landlock
    }

    pub fn all_writable(&self) -> impl Iterator<Item = &PathBuf> {
        self.allowed.iter().chain(&self.writable)
    }

    /// What checks can use that a reader might take to be closed.
    pub fn left_open(&self) -> Option<String> {
        #[cfg(target_os = "linux")]
        let closes_ports = linux::closes_ports;
        #[cfg(not(target_os = "linux"))]
        let closes_ports = || false;
        let mut open = Vec::new();
        if self.is_online() {
            open.push(match !self.network && closes_ports() {
                true => "the network, by UDP and by TCP ports above 1023".into(),
                false => "the network".into(),
            });
        }
        if self.mechanism == Mechanism::Landlock && !self.closes_sockets {
            let has_engine = self
                .hidden
                .iter()
                .any(|path| services::is_container_engine(path));
            open.push(
                if has_engine {
                    "Unix sockets, Docker's among them"
                } else {
                    "Unix sockets"
                }
                .into(),
            );
        }
        open.extend(self.ports.iter().map(|port| format!("port {port}")));
        (!open.is_empty()).then(|| open.join("; "))
    }
}

#[derive(Clone, Debug)]
pub struct Sandbox {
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
        let (mut hidden, mut throwaway) = (
            real(secrets),
            real(&[home.into(), "/tmp".into(), "/var/tmp".into()]),
        );
        hidden.retain(|secret| !writable.iter().any(|folder| folder.starts_with(secret)));
        hidden.sort();
        hidden.dedup_by(|inner, outer| inner.starts_with(outer));
        throwaway.retain(|folder| folder.parent().is_some());
        throwaway.sort();
        let in_full = |path: &PathBuf| {
            path.strip_prefix("~")
                .map_or(path.clone(), |inner| home.join(inner))
        };
        let named: Vec<_> = rules.writable.iter().map(in_full).collect();
        named
            .iter()
            .for_each(|folder| drop(std::fs::create_dir_all(folder)));
        let mut allowed = real(&named);
        allowed.retain(|path| !hidden.iter().any(|secret| path.starts_with(secret)));
        let plan = Plan {
            closes_sockets: !rules.sockets
                && hidden
                    .iter()
                    .any(|path| services::is_container_engine(path)),
            network: rules.network,
            ports: BTreeSet::from_iter(rules.ports.iter().copied())
                .into_iter()
                .collect(),
            writable,
            allowed,
            throwaway,
            hidden,
            ..Plan::new(Mechanism::Landlock)
        };
        let mechanisms = Mechanism::ALL
            .iter()
            .filter(|mechanism| wanted.is_none_or(|name| name == mechanism.name()));
        mechanisms
            .map(|&mechanism| Self {
                program: program.into(),
                plan: Plan {
                    mechanism,
                    ..plan.clone()
                },
            })
            .find(Self::starts)
    }

    /// This sandbox with `view`, and with `hidden` files too. `None` where that cannot be enforced.
    pub fn narrowed(&self, mut view: View, hidden: &[PathBuf]) -> Option<Self> {
        let mut plan = self.plan.clone();
        plan.allowed.clear();
        plan.writable.extend(real(&plan.writable));
        plan.writable.sort();
        plan.writable.dedup();
        plan.hidden.extend(real(hidden));
        view.show(plan.writable.clone());
        let narrowed = Self {
            program: self.program.clone(),
            plan: Plan {
                network: false,
                view: Some(view),
                ..plan
            },
        };
        (!narrowed.plan.is_online() && narrowed.starts()).then_some(narrowed)
    }

    pub fn has_own_processes(&self) -> bool {
        matches!(
            self.plan.mechanism,
            Mechanism::NamespacesAndLandlock | Mechanism::Namespaces
        )
    }

    fn starts(&self) -> bool {
        let trial = |mut trial: Command| {
            // The user's own folder may be out of view.
            trial
                .current_dir("/")
                .stdin(Stdio::null())
                .output()
                .is_ok_and(|output| output.status.success())
        };
        self.command("true").is_ok_and(trial)
    }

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

/// Those that exist, without symlinks.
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
        .args(["/bin/sh", "-c", script])
        .status();
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    let status = Err(std::io::Error::other(format!(
        "{plan:?} cannot confine `{script}` on this system"
    )));
    Ok(super::process::code(status.context("start the sandbox")?) as u8)
}
