//! Python. The worktree gets a virtual environment of its own, which sees the packages of the
//! user's one without owning them: an install there cannot repoint the user's.
//!
//! The worktree's sources come first on the import path. Otherwise an editable install would have
//! the tests import the user's checkout, and pass whatever the change does.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Site;
use super::venv::{self, USUAL_NAMES, is_venv};
use crate::error::{Context, Result};
use crate::event::Events;
use crate::file::{self, children};
use crate::text;

/// The files that mark a folder as a Python project.
const MARKERS: [&str; 5] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "manage.py",
];

pub fn provide(site: &mut Site) -> Result<()> {
    let is_python = MARKERS.iter().any(|name| site.has(name));
    // The root may hold Python without any marker, and still use the user's environment.
    if !is_python && !site.folder.is_empty() && !site.has("pytest.ini") {
        return Ok(());
    }
    if site.users_python.is_none() {
        *site.users_python = users_local_venv(site);
    }
    if site.users_python.is_none() && is_python {
        *site.users_python = users_outside_venv(site)?;
    }
    put_own_sources_first(site);

    let own = own_venv(site);
    let syncs_with_uv = needs_install_from(site, "uv.lock");
    if syncs_with_uv {
        sync_with_uv(site, &own)?;
    } else if !own.exists() {
        if let Some(users) = site.users_python.as_deref() {
            venv::borrow(users, &own)
                .and_then(|()| venv::copy_finders(users, &own, site.checkout, site.worktree))
                .context("prepare a Python environment")?;
        } else if is_python {
            create_over_system(site, &own)?;
        }
    }

    // A policy's `setup` may be about to make the environment.
    if is_venv(&own) || !site.installs && is_python {
        site.shell.prepend("PATH", [own.join("bin")]);
    }
    if is_venv(&own) {
        site.shell.set("VIRTUAL_ENV", &own);
        // Otherwise `uv run` would try to install packages during a check, which as a rule has no
        // network.
        site.shell.set_for_checks("UV_NO_SYNC", "1");
        if !syncs_with_uv && let Some(command) = command_for_new_packages(site) {
            site.download(command)?;
        }
    }
    if site.installs && site.runs_tox {
        // tox hides the variables by which the tests are known by name.
        site.shell
            .set_for_checks("TOX_OVERRIDE", "testenv.pass_env+=PYTHONPATH,GIT_AGENT_*");
        site.download("tox run -e py --notest")?;
    }
    Ok(())
}

/// The user's environment in the project's folder, or in one around it.
fn users_local_venv(site: &Site) -> Option<PathBuf> {
    site.theirs()
        .ancestors()
        .take_while(|folder| folder.starts_with(site.checkout))
        .flat_map(|folder| USUAL_NAMES.map(|name| folder.join(name)))
        .find(|venv| is_venv(venv))
}

/// The user's environment elsewhere: Poetry's, the active one, or tox's.
fn users_outside_venv(site: &Site) -> Result<Option<PathBuf>> {
    let theirs = site.theirs();
    let mut places = Vec::new();
    if theirs.join("poetry.lock").exists() {
        // It runs on the user's own files, where the branch has no say.
        let shell = &site.shell;
        let said = shell.run_own(
            "poetry env info --path",
            &theirs,
            "",
            shell.limit,
            &Events::silent(),
        )?;
        places.extend(said.output.lines().last().map(PathBuf::from));
    }
    places.extend(site.shell.path("VIRTUAL_ENV"));
    places.extend(
        site.ask("python3 -c 'import sys; print(sys.prefix)'")?
            .map(PathBuf::from),
    );
    // tox names its environments for tests after the Python version, as in `py312`.
    let for_tests = children(&theirs.join(".tox")).filter(|venv| {
        venv.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"py"))
    });
    places.extend(for_tests.max());
    Ok(places.into_iter().find(|venv| {
        venv.is_absolute() && is_venv(venv) && !venv.starts_with(site.worktree.path())
    }))
}

fn put_own_sources_first(site: &mut Site) {
    let mut sources = match site.users_python.as_deref() {
        Some(users) => venv::editable_sources(users, site.checkout),
        None => Vec::new(),
    };
    // With an `__init__.py`, `src` is a package itself, and not a folder of them.
    let src = site.ours().join("src");
    let holds_packages = has_modules(&src) || children(&src).any(|package| has_modules(&package));
    if holds_packages && !src.join("__init__.py").exists() {
        sources.push(site.path("src").into());
    }
    let worktree = site.worktree.path();
    site.shell.prepend(
        "PYTHONPATH",
        sources.iter().map(|source| worktree.join(source)),
    );
}

fn has_modules(folder: &Path) -> bool {
    children(folder).any(|path| path.extension().is_some_and(|extension| extension == "py"))
}

/// Where our environment goes. It has the name of the user's, so that `.venv/bin/pytest` works.
fn own_venv(site: &Site) -> PathBuf {
    let users = site.users_python.as_deref();
    let name = match users.and_then(|venv| venv.strip_prefix(site.checkout).ok()) {
        Some(name) if !name.iter().any(|part| part == ".tox") => name.to_string_lossy().into(),
        _ => site.path(".venv"),
    };
    site.worktree
        .resolve(&name)
        .unwrap_or_else(|_| site.cache.join("venv"))
}

/// Whether the worktree has this file, and the user's checkout has it otherwise or not at all.
fn differs_from_users(site: &Site, name: &str) -> bool {
    site.has(name)
        && file::read(site.ours().join(name)).ok() != file::read(site.theirs().join(name)).ok()
}

/// Whether a lock file asks for packages that the user's environment cannot be trusted to have.
fn needs_install_from(site: &Site, lock: &str) -> bool {
    // A checkout may have the changed lock file, and still the packages of the old one.
    let is_new = site.changed.contains(&site.path(lock)) || differs_from_users(site, lock);
    site.installs && site.has(lock) && (site.users_python.is_none() || is_new)
}

/// The command that adds what the worktree declares beyond the user's checkout, if it does.
fn command_for_new_packages(site: &Site) -> Option<&'static str> {
    if !site.installs {
        None
    } else if needs_install_from(site, "poetry.lock") && site.shell.program("poetry").is_some() {
        Some("poetry install --no-interaction")
    } else if differs_from_users(site, "requirements.txt") {
        Some("python3 -m pip install --quiet -r requirements.txt")
    } else if differs_from_users(site, "pyproject.toml") {
        Some("python3 -m pip install --quiet --editable .")
    } else {
        None
    }
}

fn sync_with_uv(site: &mut Site, own: &Path) -> Result<()> {
    // uv makes a whole environment, in which borrowed packages would hide what is missing.
    venv::withdraw(own.parent().unwrap_or(&site.ours()));
    site.shell
        .set_for_checks("UV_PYTHON_INSTALL_DIR", site.cache.join("uv-python"));
    site.shell.set_for_checks("UV_PROJECT_ENVIRONMENT", own);
    let mut command = "uv sync --frozen --all-extras --all-packages".to_owned();
    let lock = file::read_to_string(site.ours().join("uv.lock")).unwrap_or_default();
    for extra in conflicting_extras(&lock) {
        command += &format!(" --no-extra {}", text::shell_word(&extra));
    }
    site.download(&command)
}

/// The extras to leave out, so that no two things are installed which `uv.lock` says conflict. The
/// one that it lists first stays.
fn conflicting_extras(lock: &str) -> BTreeSet<String> {
    let lock: Value = toml::from_str(lock).unwrap_or_default();
    let mut left_out = BTreeSet::new();
    let conflicts = lock["conflicts"].as_array().into_iter().flatten();
    for choices in conflicts.filter_map(Value::as_array) {
        let mut extras: Vec<_> = choices
            .iter()
            .filter_map(|choice| choice["extra"].as_str())
            .collect();
        // A group or a package among the choices may be installed by default, and then no extra
        // can stay.
        let kept = usize::from(extras.len() == choices.len());
        extras.retain(|&extra| !left_out.contains(extra));
        left_out.extend(extras.into_iter().skip(kept).map(String::from));
    }
    left_out
}

/// Makes an environment that sees conda's, pyenv's or the system's packages, which are the user's too.
fn create_over_system(site: &Site, own: &Path) -> Result<()> {
    let place = text::shell_word(&own.to_string_lossy());
    if !site.succeeds(&format!(
        "python3 -m venv --without-pip --system-site-packages {place}"
    ))? {
        return Ok(());
    }
    let mut tools = vec![("pip", "pip"), ("pip3", "pip")];
    // A pytest that pipx has installed apart cannot be imported, and must stay in reach as it is.
    if site.succeeds("python3 -c 'import importlib.util as u; assert u.find_spec(\"pytest\")'")? {
        tools.push(("pytest", "pytest"));
    }
    venv::add_tools(own, &tools).context("prepare a Python environment")
}
