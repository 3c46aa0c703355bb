//! Gives a fresh worktree what the project's commands need, without writing to the user's own copy.

mod declared;
mod locks;
mod native;
mod node;
mod python;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use declared::Manifest;
pub use locks::LOCKERS;
pub use native::download_into;
pub use python::installation;

use super::sandbox::Sandbox;
use super::{Exit, Shell};
use crate::error::{Context, Error, Result};
use crate::event::Events;
use crate::git::Worktree;
pub use crate::lang::is_manifest;
use crate::{file, projects, text};

/// Ignored folders of installed packages and their settings, each with the manifest that it is beside.
const INSTALLED: [(&str, &str); 3] = [
    ("composer.json", "vendor"),
    ("Gemfile", "vendor/bundle"),
    ("Gemfile", ".bundle"),
];

/// One folder that has installed packages of its own.
pub struct Site<'a> {
    /// From the root, which is empty.
    pub folder: &'a str,
    /// All such folders.
    pub homes: BTreeSet<&'a str>,
    /// The user's checkout, which is only read.
    pub checkout: &'a Path,
    pub worktree: &'a Worktree,
    /// Lasts from one task to the next.
    pub cache: &'a Path,
    /// Gets the variables that lead each tool to the worktree and the cache.
    pub shell: &'a mut Shell,
    pub events: &'a Events,
    /// Whether missing packages may be downloaded. A policy's `setup` takes that over.
    pub installs: bool,
    /// A check starts tox, which needs the network to make its environment.
    pub runs_tox: bool,
    /// The user's Python environment, remembered because ours then hides it.
    pub users_python: &'a mut Option<PathBuf>,
    /// A narrower sandbox for package managers, since they run code that a model may have written.
    pub private: Option<Sandbox>,
    /// The downloads that have failed.
    pub problems: RefCell<Vec<String>>,
}

/// Copies the ignored files that a project cannot run without, and returns their paths: those that
/// `.worktreeinclude` lists, and the usual generated ones.
pub fn copy_ignored(checkout: &Path, worktree: &Worktree) -> Result<Vec<PathBuf>> {
    let is_generated = |path: &String| {
        let name = path
            .trim_end_matches('/')
            .rsplit('/')
            .next()
            .unwrap_or(path);
        let in_package = || checkout.join(path).with_file_name("__init__.py").exists();
        let is_installed = |(manifest, inner): &(&str, &str)| {
            let folder = path.trim_end_matches('/').strip_suffix(inner);
            folder.is_some_and(|folder| worktree.path().join(folder).join(manifest).exists())
        };
        is_manifest(path)
            || INSTALLED.iter().any(is_installed)
            || ["_version.py", "version.py", "__version__.py"].contains(&name)
            || name.ends_with(".egg-info")
            || name.ends_with(".so") && in_package()
    };
    let mut paths: Vec<_> = worktree
        .ignored_by_owner()
        .into_iter()
        .filter(is_generated)
        .collect();
    paths.extend(worktree.included_by_owner()?);
    let mut copied = Vec::new();
    for path in paths.iter().map(|path| path.trim_end_matches('/')) {
        if let Some(place) = worktree.resolve(path).ok().filter(|place| !place.exists()) {
            copy(&checkout.join(path), &place)?;
            copied.push(place);
        }
    }
    Ok(copied)
}

/// For a worktree that goes to a person: a borrowed Python environment is right only with the
/// variables that checks get.
pub fn withdraw(worktree: &Worktree, homes: &BTreeSet<&str>) {
    homes
        .iter()
        .for_each(|home| python::withdraw(&worktree.path().join(home)));
}

/// Deletes the installed packages and the submodules that have been written to since `marker` was,
/// and returns their paths. Checks must pass with what is committed, not with what a command patched.
pub fn discard_altered(
    worktree: &Worktree,
    homes: &BTreeSet<&str>,
    marker: &fs::Metadata,
) -> Result<Vec<String>> {
    fn is_altered(path: &Path, since: (i64, i64)) -> bool {
        let Some(data) = path
            .symlink_metadata()
            .ok()
            .filter(|_| !file::is_cache(path))
        else {
            return false;
        };
        let mut inner = data
            .is_dir()
            .then(|| path.read_dir())
            .into_iter()
            .flatten()
            .flatten()
            .flatten();
        (data.ctime(), data.ctime_nsec()) >= since
            || inner.any(|entry| is_altered(&entry.path(), since))
    }
    let venvs = homes
        .iter()
        .flat_map(|home| python::USUAL_NAMES.map(|name| projects::joined(home, name)));
    let mut places: Vec<_> = venvs
        .filter(|venv| worktree.path().join(venv).join("pyvenv.cfg").exists())
        .collect();
    for (manifest, inner) in INSTALLED
        .into_iter()
        .chain([("package.json", "node_modules")])
    {
        places.extend(
            worktree
                .folders_with(manifest)?
                .into_iter()
                .map(|folder| folder + inner),
        );
    }
    let (mut discarded, since) = (Vec::new(), (marker.ctime(), marker.ctime_nsec()));
    for path in places {
        let altered = worktree
            .resolve(&path)
            .ok()
            .filter(|place| is_altered(place, since));
        if let Some(place) = altered.filter(|_| matches!(worktree.is_tracked(&path), Ok(false))) {
            fs::remove_dir_all(place).context(format!("remove {path}"))?;
            discarded.push(path);
        }
    }
    for (path, place) in worktree
        .submodules()?
        .into_iter()
        .filter(|(_, place)| is_altered(place, since))
    {
        fs::remove_dir_all(&place)
            .and_then(|()| fs::create_dir(place))
            .context(format!("empty {path}"))?;
        discarded.push(path);
    }
    Ok(discarded)
}

/// Differs whenever the installed packages, the `copied` files or the runners do.
pub fn stamp(
    worktree: &Worktree,
    shell: &Shell,
    users_python: Option<&Path>,
    copied: &[PathBuf],
) -> Result<Vec<u64>> {
    let packages = worktree.folders_with("package.json")?.into_iter();
    let mut places: Vec<_> = packages
        .map(|package| worktree.path().join(package + "node_modules"))
        .collect();
    let runners = crate::runner::shimmed_programs()
        .into_iter()
        .filter_map(|name| shell.program(name)?.canonicalize().ok());
    places.extend(runners.filter(|runner| !runner.starts_with(worktree.path())));
    places.extend(
        copied
            .iter()
            .cloned()
            .chain(users_python.map(|venv| venv.join("lib"))),
    );
    let mut stamps: Vec<_> = places.iter().map(|place| file::stamp(place)).collect();
    if users_python.is_none() && worktree.has_python()? {
        let list = "python3 -c 'import site; print(*site.getsitepackages(), site.getusersitepackages(), sep=chr(10))'";
        let folders = shell
            .run(list, Path::new("/"), "", &Events::silent())?
            .output;
        let installed = folders
            .lines()
            .map(Path::new)
            .filter(|folder| !folder.starts_with(worktree.path()));
        // An install adds or replaces an entry, and the system's packages are too many to walk.
        stamps.extend(
            installed.filter_map(|folder| Some(folder.metadata().ok()?.mtime().cast_unsigned())),
        );
    }
    Ok(stamps)
}

/// Prepares for the tree that the worktree now holds. It may be called again for another. Returns
/// what went wrong with downloads.
pub fn provide(site: &mut Site) -> Result<Vec<String>> {
    python::provide(site)?;
    node::provide(site)?;
    native::cargo(site)?;
    native::go(site)?;
    Ok(site.problems.take())
}

impl Site<'_> {
    /// The folder in the worktree.
    fn ours(&self) -> PathBuf {
        self.worktree
            .path()
            .join(self.folder)
            .components()
            .collect()
    }

    /// The folder in the user's checkout.
    fn theirs(&self) -> PathBuf {
        self.checkout.join(self.folder).components().collect()
    }

    /// A file in the folder, from the root.
    fn path(&self, name: &str) -> String {
        projects::joined(self.folder, name)
    }

    fn has(&self, name: &str) -> bool {
        self.ours().join(name).exists()
    }

    /// Runs a command in the sandbox, and returns its output if it succeeds.
    fn ask(&self, command: &str) -> Result<Option<String>> {
        let finished = self
            .shell
            .run(command, &self.ours(), "", &Events::silent())?;
        Ok((finished.exit == Exit::Status(0)).then(|| finished.output.trim().to_owned()))
    }

    /// Runs a package manager in the sandbox, with the network. A failure is told and is not fatal,
    /// since the checks may work anyway, and show it if they do not.
    fn download(&self, command: &str) -> Result<()> {
        self.events
            .step(format!("Fetching dependencies: {command}"));
        let mut shell = self.shell.clone();
        shell.sandbox = self.private.clone().or(shell.sandbox);
        let finished = shell
            .online()
            .run(command, &self.ours(), "", &Events::silent())?;
        if finished.exit != Exit::Status(0) {
            let problem = format!(
                "`{command}` failed:\n{}",
                text::abridge(finished.output.trim(), 600)
            );
            self.events.notice(&problem);
            self.problems.borrow_mut().push(problem);
        }
        Ok(())
    }
}

/// Keeps links, modes and times, and shares blocks where the file system can.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let copying = || format!("copy {}", from.display());
    fs::create_dir_all(to.parent().unwrap_or(to)).context(copying())?;
    let clone = if cfg!(target_os = "macos") {
        "-c"
    } else {
        "--reflink=auto"
    };
    let mut said = Vec::new();
    for flags in [&["-RPp", clone][..], &["-RPp"]] {
        let output = Command::new("cp")
            .args(flags)
            .args([from, to])
            .output()
            .context(copying())?;
        if output.status.success() {
            return Ok(());
        }
        let _ = fs::remove_dir_all(to);
        said = output.stderr;
    }
    Err(Error::failure(format!(
        "could not {}: {}",
        copying(),
        text::shorten(&String::from_utf8_lossy(&said), 300)
    )))
}
