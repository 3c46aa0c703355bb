//! A narrower sandbox, for commands whose output a model reads: the system, toolchains and
//! dependencies are there, and the user's other files are not.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::file;

/// The folders at the top that hold programs and their settings. Any other may hold anything.
const SYSTEM: [&str; 20] = [
    "bin",
    "sbin",
    "lib",
    "lib32",
    "lib64",
    "libx32",
    "usr",
    "etc",
    "opt",
    "dev",
    "proc",
    "sys",
    "nix",
    "gnu",
    "snap",
    "System",
    "Library",
    "Applications",
    "cores",
    "private",
];

/// Where macOS keeps temporary files.
const TEMPORARY: [&str; 2] = ["/private/tmp", "/private/var/folders"];

/// Below the home folder: toolchains and downloaded packages that no entry of PATH leads to.
const TOOLCHAINS: &[&str] = &[
    ".sdkman/candidates",
    ".volta",
    ".bun/install/global",
    ".dotnet",
    ".ghcup",
    ".opam",
    ".cargo",
    ".rustup",
    "go/pkg",
    ".m2/repository",
    ".gradle/caches",
    ".gradle/wrapper",
    ".gem",
    ".nuget/packages",
    ".local/lib",
    ".local/pipx",
    ".local/share/mise",
    ".local/share/pipx",
    ".local/share/pnpm",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".cache/node",
    ".cache/ms-playwright",
];

/// What shows that the folder above a `bin` is an installed toolchain, and nothing of the user's own.
const INSTALLATION_MARKS: &[&str] = &[
    "conda-meta",
    "Cellar",
    "lib/node_modules",
    "lib/rustlib",
    "lib/ruby",
    "lib/modules",
    "pkg/tool",
    "bin/python3-config",
    "specifications",
];

/// A virtual environment may be made in a folder that holds much else, so only these are shown.
const VENV_PARTS: [&str; 4] = ["pyvenv.cfg", "lib", "lib64", "include"];

/// Below the home folder: where package managers are told about mirrors.
const MIRROR_SETTINGS: [&str; 5] = [
    ".config/pip",
    ".pip",
    ".config/uv",
    ".config/go",
    ".config/pypoetry",
];

/// Variables that name a toolchain or its packages.
pub const TOOLCHAIN_VARIABLES: &[&str] = &[
    "GEM_HOME",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "GOROOT",
    "GOMODCACHE",
    "JAVA_HOME",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "NVM_DIR",
];

/// Variables that name a file which a download needs.
pub const DOWNLOAD_VARIABLES: [&str; 7] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "PIP_CONFIG_FILE",
    "PIP_FIND_LINKS",
];

/// The part of the file system that a confined command can read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    /// Folders that appear empty. None is inside another.
    pub covered: Vec<PathBuf>,
    /// What can be read although it lies in those, outermost first.
    pub visible: Vec<PathBuf>,
    /// The folders that must not become visible as a whole.
    personal: Vec<PathBuf>,
}

impl View {
    /// `personal` are the user's folders besides `home`, and `programs` the entries of PATH.
    pub fn new(home: &Path, personal: &[PathBuf], programs: &[PathBuf]) -> Self {
        let mut all: Vec<_> = file::children(Path::new("/")).collect();
        all.retain(|top| !top.is_symlink() && SYSTEM.iter().all(|name| !top.ends_with(name)));
        // `~/.local/bin` is on many a PATH, and `~/.local/share` holds anything.
        all.extend([home.into(), home.join(".local")]);
        all.extend(TEMPORARY.map(PathBuf::from));
        all.extend_from_slice(personal);
        let mut personal = super::real(&all);
        // The home folder may be `/`, and covering that would hide the system too.
        personal.retain(|folder| folder.is_dir() && folder.parent().is_some());
        // Sorting puts each folder just before those inside it, which `dedup_by` relies on.
        personal.sort();
        let mut covered = personal.clone();
        covered.dedup_by(|inner, outer| inner.starts_with(outer));

        let mut view = Self {
            covered,
            visible: Vec::new(),
            personal,
        };
        view.show(programs.iter().cloned());
        view.show(programs.iter().flat_map(|folder| libraries_of(folder)));
        view.show(TOOLCHAINS.iter().map(|name| home.join(name)));
        view
    }

    /// Makes `paths` readable, except one that is relative, does not exist, or would show a
    /// personal folder whole.
    pub fn show(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths.into_iter().filter(|path| path.is_absolute()) {
            let Ok(real) = path.canonicalize() else {
                continue;
            };
            if !self.personal.iter().any(|folder| folder.starts_with(&real)) {
                // A link and its target may each lie in a covered folder, and a command needs both.
                self.visible.extend([path, real]);
            }
        }
        self.visible.sort();
        self.visible.dedup();
    }

    /// Adds what a package manager needs to reach the user's mirrors.
    pub fn show_mirror_settings(&mut self, home: &Path) {
        self.show(
            MIRROR_SETTINGS
                .map(|name| home.join(name))
                .into_iter()
                .chain(["/etc/resolv.conf".into()]),
        );
    }
}

/// What the programs in a folder of the PATH need from beside it. That is nothing for a folder of
/// the user's own scripts, whose parent may be their dotfiles or another project.
fn libraries_of(programs: &Path) -> Vec<PathBuf> {
    let Some(parent) = programs.parent() else {
        return Vec::new();
    };
    if parent.join("pyvenv.cfg").is_file() {
        return VENV_PARTS.map(|name| parent.join(name)).into();
    }
    // A version manager, such as pyenv or asdf, keeps its toolchains beside its shims.
    let marks = if programs.ends_with("shims") {
        &["versions", "installs"]
    } else {
        INSTALLATION_MARKS
    };
    if marks.iter().any(|mark| parent.join(mark).exists()) {
        vec![parent.into()]
    } else {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_of_programs_shows_an_installation_and_nothing_else_beside_it() {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let programs = [
            "bin",
            ".local/bin",
            ".pyenv/shims",
            "app/bin",
            "other/bin",
            "dotfiles/bin",
            "node/bin",
        ]
        .map(|name| home.join(name));
        let others = [
            ".pyenv/versions",
            "other/lib",
            "dotfiles/lib",
            "node/lib/node_modules",
        ];
        for folder in programs.iter().chain(&others.map(|name| home.join(name))) {
            std::fs::create_dir_all(folder).unwrap();
        }
        std::fs::write(home.join("other/pyvenv.cfg"), "").unwrap();
        let view = View::new(&home, &[home.join("app")], &programs);
        let shows = |name: &str| {
            view.visible
                .iter()
                .any(|path| home.join(name).starts_with(path))
        };
        for name in [
            "bin/tool",
            ".pyenv/versions",
            "other/lib",
            "node/lib",
            "dotfiles/bin/hi",
        ] {
            assert!(shows(name), "{name}");
        }
        for name in [
            "notes.txt",
            ".local/share/mail",
            "app/.env",
            "other/.env",
            "dotfiles/lib",
        ] {
            assert!(!shows(name), "{name}");
        }
        assert!(view.covered.iter().any(|covered| home.starts_with(covered)));
    }
}
