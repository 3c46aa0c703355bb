//! Python. The worktree gets a virtual environment of its own, which sees the packages of the
//! user's one without owning them: an install there cannot repoint the user's.
//!
//! The worktree's sources come first on the import path. Otherwise an editable install would have
//! the tests import the user's checkout, and pass whatever the change does.

use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::Site;
use crate::error::{Context, Result};
use crate::event::Events;
use crate::file::children;
use crate::text;

pub const USUAL_NAMES: [&str; 4] = [".venv", "venv", "env", ".env"];

/// Leads to the user's packages. It sorts last, so that anything installed here comes first.
const BORROWED: &str = "zz-borrowed.pth";

fn is_venv(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists()
}

/// The environment in which the user runs this project.
fn find_users(site: &Site, is_python: bool) -> Result<Option<PathBuf>> {
    let theirs = site.theirs();
    let around = theirs
        .ancestors()
        .take_while(|folder| folder.starts_with(site.checkout));
    let local = around
        .flat_map(|folder| USUAL_NAMES.map(|name| folder.join(name)))
        .find(|venv| is_venv(venv));
    if local.is_some() || !is_python {
        return Ok(local);
    }
    let mut places = Vec::new();
    if theirs.join("poetry.lock").exists() {
        // It runs on the user's own files, where the branch has no say.
        let said = site.shell.run_own(
            "poetry env info --path",
            &theirs,
            "",
            site.shell.limit,
            &Events::silent(),
        )?;
        places.extend(said.output.lines().last().map(PathBuf::from));
    }
    places.extend(site.shell.path("VIRTUAL_ENV"));
    places.extend(
        site.ask("python3 -c 'import sys; print(sys.prefix)'")?
            .map(PathBuf::from),
    );
    let is_for_tests = |venv: &PathBuf| {
        venv.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"py"))
    };
    places.extend(children(&theirs.join(".tox")).filter(is_for_tests).max());
    Ok(places.into_iter().find(|venv| {
        venv.is_absolute() && is_venv(venv) && !venv.starts_with(site.worktree.path())
    }))
}

pub fn provide(site: &mut Site) -> Result<()> {
    const MARKERS: [&str; 5] = [
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "requirements.txt",
        "manage.py",
    ];
    let (root, is_python) = (site.ours(), MARKERS.iter().any(|name| site.has(name)));
    if !is_python && !site.folder.is_empty() && !site.has("pytest.ini") {
        return Ok(());
    }
    if site.users_python.is_none() {
        *site.users_python = find_users(site, is_python)?;
    }
    let users = site.users_python.clone();

    let mut sources = users
        .iter()
        .flat_map(|venv| editable_sources(venv, site.checkout))
        .collect::<Vec<_>>();
    let has_python = |folder: &Path| {
        children(folder).any(|path| path.extension().is_some_and(|kind| kind == "py"))
    };
    let src = root.join("src");
    if !src.join("__init__.py").exists()
        && (has_python(&src) || children(&src).any(|package| has_python(&package)))
    {
        sources.push(site.path("src").into());
    }
    site.shell.prepend(
        "PYTHONPATH",
        sources
            .iter()
            .map(|source| site.worktree.path().join(source)),
    );

    // Under the same name, so that a command such as `.venv/bin/pytest` works.
    let name = users
        .as_deref()
        .and_then(|venv| venv.strip_prefix(site.checkout).ok());
    let name = name.filter(|name| !name.iter().any(|part| part == ".tox"));
    let name = name.map_or_else(|| site.path(".venv"), |name| name.to_string_lossy().into());
    let own = site
        .worktree
        .resolve(&name)
        .unwrap_or_else(|_| site.cache.join("venv"));
    let differs = |name: &str| {
        site.has(name)
            && crate::file::read(root.join(name)).ok()
                != crate::file::read(site.theirs().join(name)).ok()
    };
    let lacks = |lock: &str| site.installs && site.has(lock) && (users.is_none() || differs(lock));
    let additions = [
        (
            lacks("poetry.lock") && site.shell.program("poetry").is_some(),
            "poetry install --no-interaction",
        ),
        (
            differs("requirements.txt"),
            "python3 -m pip install --quiet -r requirements.txt",
        ),
        (
            differs("pyproject.toml"),
            "python3 -m pip install --quiet --editable .",
        ),
    ];
    let syncs = lacks("uv.lock");
    let addition = additions
        .into_iter()
        .find(|(is_needed, _)| site.installs && !syncs && *is_needed);
    if syncs {
        withdraw(own.parent().unwrap_or(&root));
        site.shell
            .set_for_checks("UV_PYTHON_INSTALL_DIR", site.cache.join("uv-python"));
        site.shell.set_for_checks("UV_PROJECT_ENVIRONMENT", &own);
        site.download("uv sync --frozen --all-extras --all-packages")?;
    } else if let Some(users) = users.filter(|_| !own.exists()) {
        borrow(&users, &own).context("prepare a Python environment")?;
    } else if is_python && !own.exists() {
        // Conda's, pyenv's or the system's packages are the user's own too.
        let create = format!(
            "python3 -m venv --without-pip --system-site-packages {}",
            text::shell_word(&own.to_string_lossy())
        );
        if site.ask(&create)?.is_some() {
            // One that pipx has installed apart must stay in reach.
            let finds = "python3 -c 'import importlib.util as u; assert u.find_spec(\"pytest\")'";
            furnish(&own, site.ask(finds)?.is_some()).context("prepare a Python environment")?;
        }
    }
    if is_venv(&own) || !site.installs && is_python {
        site.shell.prepend("PATH", [own.join("bin")]);
    }
    if is_venv(&own) {
        site.shell.set("VIRTUAL_ENV", &own);
        site.shell.set_for_checks("UV_NO_SYNC", "1");
        addition
            .map(|(_, command)| site.download(command))
            .transpose()?;
    }
    if site.installs && site.runs_tox {
        // tox hides the variables by which the tests are known by name.
        site.shell
            .set_for_checks("TOX_OVERRIDE", "testenv.pass_env+=PYTHONPATH,GIT_AGENT_*");
        site.download("tox run -e py --notest")?;
    }
    Ok(())
}

/// The environment, and the Python that it was made from.
pub fn installation(venv: &Path) -> Vec<PathBuf> {
    let python = venv.join("bin/python3").canonicalize().ok();
    python
        .and_then(|python| Some(python.ancestors().nth(2)?.into()))
        .into_iter()
        .chain([venv.into()])
        .collect()
}

pub fn withdraw(root: &Path) {
    for venv in USUAL_NAMES.map(|name| root.join(name)) {
        if site_packages(&venv).is_some_and(|packages| packages.join(BORROWED).exists()) {
            let _ = fs::remove_dir_all(venv);
        }
    }
}

fn site_packages(venv: &Path) -> Option<PathBuf> {
    children(&venv.join("lib"))
        .map(|version| version.join("site-packages"))
        .find(|folder| folder.is_dir())
}

/// The folders of the checkout that an editable install imports from, relative to its root.
fn editable_sources(venv: &Path, checkout: &Path) -> Vec<PathBuf> {
    let mut sources = Vec::new();
    for file in site_packages(venv)
        .iter()
        .flat_map(|folder| children(folder))
    {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_finder = name.contains("editable") && name.ends_with(".py");
        if !is_finder && !name.ends_with(".pth") {
            continue;
        }
        // A `.pth` file lists folders to search. A finder quotes the packages themselves.
        let text = crate::file::read_to_string(&file).unwrap_or_default();
        for path in text
            .split(['\n', '\'', '"'])
            .map(|word| Path::new(word.trim()))
            .filter(|path| path.is_absolute())
        {
            let package = if path.ends_with("__init__.py") {
                path.parent()
            } else {
                Some(path)
            };
            let folder = if is_finder {
                package.and_then(Path::parent)
            } else {
                Some(path)
            };
            let real = folder.and_then(|folder| folder.canonicalize().ok());
            sources
                .extend(real.and_then(|real| Some(real.strip_prefix(checkout).ok()?.to_owned())));
        }
    }
    sources.sort();
    sources.dedup();
    sources
}

fn borrow(users: &Path, own: &Path) -> io::Result<()> {
    let packages = site_packages(users)
        .ok_or_else(|| io::Error::other(format!("{} has no site-packages", users.display())))?;
    let own_packages = own.join(packages.strip_prefix(users).unwrap_or(Path::new("lib")));
    fs::create_dir_all(&own_packages)?;
    fs::create_dir_all(own.join("bin"))?;
    crate::file::replace(
        &own.join("pyvenv.cfg"),
        &crate::file::read(users.join("pyvenv.cfg"))?,
    )?;
    crate::file::replace(&own.join(".gitignore"), b"*\n")?;
    // A JSON string is a Python string too.
    let folder = serde_json::Value::from(packages.to_string_lossy());
    crate::file::replace(
        &own_packages.join(BORROWED),
        format!("import site; site.addsitedir({folder})\n").as_bytes(),
    )?;

    let (from, to) = (users.to_string_lossy(), own.to_string_lossy());
    for tool in children(&users.join("bin")) {
        let copy = own.join("bin").join(tool.file_name().unwrap_or_default());
        let small = !tool.is_symlink() && tool.metadata()?.len() < 1 << 20;
        match small
            .then(|| crate::file::read_to_string(&tool).ok())
            .flatten()
        {
            // Scripts name their environment, in their first line or to activate it.
            Some(script) => {
                let script = match script.split_once('\n') {
                    Some((first, rest)) if first.starts_with("#!") && first.contains("python") => {
                        format!("#!/usr/bin/env python3\n{rest}")
                    }
                    _ => script.replace(&*from, &to),
                };
                write_script(&copy, &script)?;
            }
            None => symlink(tool.canonicalize().unwrap_or(tool), copy)?,
        }
    }
    Ok(())
}

/// Makes the tools that matter most run in an environment that has none of its own.
fn furnish(own: &Path, has_pytest: bool) -> io::Result<()> {
    for (name, module) in [("pip", "pip"), ("pip3", "pip")]
        .into_iter()
        .chain(has_pytest.then_some(("pytest", "pytest")))
    {
        write_script(
            &own.join("bin").join(name),
            &format!("#!/bin/sh\nexec \"${{0%/*}}/python3\" -m {module} \"$@\"\n"),
        )?;
    }
    site_packages(own).map_or(Ok(()), |packages| {
        crate::file::replace(&packages.join(BORROWED), b"")
    })?;
    crate::file::replace(&own.join(".gitignore"), b"*\n")
}

fn write_script(path: &Path, text: &str) -> io::Result<()> {
    // A check may have left a link here.
    let _ = fs::remove_file(path);
    fs::write(path, text)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o755))
}
