//! The files of a Python virtual environment, and how one is made that borrows another's packages.

use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::file::{self, children};
use crate::git::Worktree;

pub const USUAL_NAMES: [&str; 4] = [".venv", "venv", "env", ".env"];

/// Leads to the user's packages, and marks an environment as ours. It sorts last, so that anything
/// installed here comes first.
const BORROWED: &str = "zz-borrowed.pth";

/// A larger file in `bin` is a compiled program, and no script.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

pub fn is_venv(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists()
}

/// The folders that an environment needs: the Python that it was made from, and itself.
pub fn installation(venv: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    if let Ok(python) = venv.join("bin/python3").canonicalize() {
        // The program is at `PREFIX/bin/python3`.
        folders.extend(python.ancestors().nth(2).map(PathBuf::from));
    }
    folders.push(venv.into());
    folders
}

/// Deletes the environments that we have made in a project's folder.
pub fn withdraw(project: &Path) {
    for venv in USUAL_NAMES.map(|name| project.join(name)) {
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
pub fn editable_sources(venv: &Path, checkout: &Path) -> Vec<PathBuf> {
    let mut sources = Vec::new();
    for file in site_packages(venv)
        .iter()
        .flat_map(|folder| children(folder))
    {
        for folder in import_folders(&file) {
            if let Ok(real) = folder.canonicalize()
                && let Ok(inner) = real.strip_prefix(checkout)
            {
                sources.push(inner.to_owned());
            }
        }
    }
    sources.sort();
    sources.dedup();
    sources
}

/// The folders that one file among the installed packages puts on the import path.
fn import_folders(path: &Path) -> Vec<PathBuf> {
    let is_finder = is_finder(path);
    if !is_finder && path.extension().is_none_or(|extension| extension != "pth") {
        return Vec::new();
    }
    let text = file::read_to_string(path).unwrap_or_default();
    let named = text
        .split(['\n', '\'', '"'])
        .map(|word| Path::new(word.trim()))
        .filter(|path| path.is_absolute());
    // A `.pth` file lists the folders to search. A finder quotes the packages themselves.
    if is_finder {
        named.filter_map(folder_around_package).collect()
    } else {
        named.map(PathBuf::from).collect()
    }
}

/// Whether a file among the installed packages is the import hook of an editable install.
fn is_finder(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.contains("editable") && name.ends_with(".py")
}

/// Copies the import hooks of the user's editable installs into `own`, where they lead to the
/// worktree and hide the originals. No import path could do that for a package whose folder has
/// another name.
pub fn copy_finders(
    users: &Path,
    own: &Path,
    checkout: &Path,
    worktree: &Worktree,
) -> io::Result<()> {
    let (Some(from), Some(to)) = (site_packages(users), site_packages(own)) else {
        return Ok(());
    };
    for finder in children(&from).filter(|path| is_finder(path)) {
        let original = file::read_to_string(&finder)?;
        let ignored = worktree.ignored_by_owner();
        let mut text = String::new();
        for piece in original.split_inclusive(['\'', '"']) {
            let quoted = piece.trim_end_matches(['\'', '"']);
            // What git ignores, such as a compiled module, is only in the user's checkout.
            if let Some(inner) = within(Path::new(quoted), checkout)
                && !ignored.iter().any(|path| inner.starts_with(path))
            {
                text += &worktree.path().join(inner).to_string_lossy();
                text += &piece[quoted.len()..];
            } else {
                text += piece;
            }
        }
        let name = finder.file_name().unwrap_or_default();
        file::replace(&to.join(name), text.as_bytes())?;
    }
    Ok(())
}

/// The path from `checkout` to an absolute `path`, which may go through links and need not exist.
fn within(path: &Path, checkout: &Path) -> Option<PathBuf> {
    if !path.is_absolute() {
        return None;
    }
    let mut folders = path.ancestors();
    let root = folders.find(|folder| folder.canonicalize().is_ok_and(|real| real == checkout))?;
    path.strip_prefix(root).ok().map(PathBuf::from)
}

fn folder_around_package(package: &Path) -> Option<PathBuf> {
    let levels = if package.ends_with("__init__.py") {
        2
    } else {
        1
    };
    package.ancestors().nth(levels).map(PathBuf::from)
}

/// Makes an environment at `own` that imports the packages of the one at `users`.
pub fn borrow(users: &Path, own: &Path) -> io::Result<()> {
    let packages = site_packages(users)
        .ok_or_else(|| io::Error::other(format!("{} has no site-packages", users.display())))?;
    let own_packages = own.join(packages.strip_prefix(users).unwrap_or(Path::new("lib")));
    fs::create_dir_all(own.join("bin"))?;
    file::replace(
        &own.join("pyvenv.cfg"),
        &file::read(users.join("pyvenv.cfg"))?,
    )?;
    hide_from_git(own)?;
    // A JSON string is a Python string too.
    let folder = serde_json::Value::from(packages.to_string_lossy());
    let line = format!("import site; site.addsitedir({folder})\n");
    file::replace(&own_packages.join(BORROWED), line.as_bytes())?;

    for tool in children(&users.join("bin")) {
        let copy = own.join("bin").join(tool.file_name().unwrap_or_default());
        match read_script(&tool)? {
            Some(script) => write_script(&copy, &repointed(&script, users, own))?,
            None => symlink(tool.canonicalize().unwrap_or(tool), copy)?,
        }
    }
    Ok(())
}

/// The text of a tool, unless it is a link or a compiled program.
fn read_script(tool: &Path) -> io::Result<Option<String>> {
    if tool.is_symlink() || tool.metadata()?.len() >= MAX_SCRIPT_BYTES {
        return Ok(None);
    }
    Ok(file::read_to_string(tool).ok())
}

/// Scripts name their environment, in their first line or in order to activate it.
fn repointed(script: &str, users: &Path, own: &Path) -> String {
    match script.split_once('\n') {
        Some((first, rest)) if first.starts_with("#!") && first.contains("python") => {
            format!("#!/usr/bin/env python3\n{rest}")
        }
        _ => script.replace(&*users.to_string_lossy(), &own.to_string_lossy()),
    }
}

/// Gives an environment without tools of its own some, each a program's name and its module.
pub fn add_tools(own: &Path, tools: &[(&str, &str)]) -> io::Result<()> {
    for (name, module) in tools {
        let script = format!("#!/bin/sh\nexec \"${{0%/*}}/python3\" -m {module} \"$@\"\n");
        write_script(&own.join("bin").join(name), &script)?;
    }
    // The empty file borrows nothing, but marks the environment as ours for `withdraw`.
    if let Some(packages) = site_packages(own) {
        file::replace(&packages.join(BORROWED), b"")?;
    }
    hide_from_git(own)
}

/// Makes git ignore our environment, since the project may not ignore a folder of this name.
fn hide_from_git(own: &Path) -> io::Result<()> {
    file::replace(&own.join(".gitignore"), b"*\n")
}

fn write_script(path: &Path, text: &str) -> io::Result<()> {
    // A check may have left a link here.
    let _ = fs::remove_file(path);
    fs::write(path, text)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o755))
}
