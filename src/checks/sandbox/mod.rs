//! Confines a check, which runs code that a model wrote.
//!
//! git-agent starts itself as a go-between, which confines itself and then runs the command. That
//! process has one thread, as entering a user namespace requires.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(target_os = "macos", test))]
mod macos;
pub mod view;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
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
    SECRETS.iter().map(|name| home.join(name))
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
        false => &[Self::NamespacesAndLandlock, Self::Namespaces, Self::Landlock],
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
    pub writable: Vec<PathBuf>,
    /// Files, folders and sockets that exist, without symlinks in their paths.
    pub hidden: Vec<PathBuf>,
    pub network: bool,
    /// Without one, all that is not hidden can be read.
    pub view: Option<View>,
}

impl Plan {
    pub fn is_online(&self) -> bool {
        self.network || self.mechanism == Mechanism::Landlock
    }
}

#[derive(Clone, Debug)]
pub struct Sandbox {
    program: PathBuf,
    pub plan: Plan,
}

impl Sandbox {
    /// The strongest sandbox that really starts here, among those called `wanted` if that is given.
    pub fn find(
        program: &Path,
        wanted: Option<&str>,
        writable: Vec<PathBuf>,
        secrets: &[PathBuf],
        network: bool,
    ) -> Option<Self> {
        let mut hidden: Vec<_> = secrets.iter().filter_map(|path| path.canonicalize().ok()).collect();
        hidden.retain(|secret| !writable.iter().any(|folder| folder.starts_with(secret)));
        hidden.sort();
        hidden.dedup_by(|inner, outer| inner.starts_with(outer));
        let plan = |mechanism| Plan {
            mechanism,
            writable: writable.clone(),
            hidden: hidden.clone(),
            network,
            view: None,
        };
        let mechanisms =
            Mechanism::ALL.iter().filter(|mechanism| wanted.is_none_or(|name| name == mechanism.name()));
        mechanisms
            .map(|&mechanism| Self { program: program.into(), plan: plan(mechanism) })
            .find(Self::starts)
    }

    /// This sandbox with `view`, and with `hidden` files too. `None` where that cannot be enforced.
    pub fn narrowed(&self, mut view: View, hidden: &[PathBuf]) -> Option<Self> {
        let mut plan = self.plan.clone();
        let real =
            |paths: &[PathBuf]| paths.iter().filter_map(|path| path.canonicalize().ok()).collect::<Vec<_>>();
        plan.writable.extend(real(&plan.writable));
        plan.writable.sort();
        plan.writable.dedup();
        plan.hidden.extend(real(hidden));
        view.show(plan.writable.clone());
        let narrowed =
            Self { program: self.program.clone(), plan: Plan { network: false, view: Some(view), ..plan } };
        (!narrowed.plan.is_online() && narrowed.starts()).then_some(narrowed)
    }

    fn starts(&self) -> bool {
        let trial = |mut trial: Command| {
            // The user's own folder may be out of view.
            trial.current_dir("/").stdin(Stdio::null()).output().is_ok_and(|output| output.status.success())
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
    let status = Err(std::io::Error::other(format!("{plan:?} cannot confine `{script}` on this system")));
    Ok(super::process::code(status.context("start the sandbox")?) as u8)
}
