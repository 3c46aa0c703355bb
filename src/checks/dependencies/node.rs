//! Node. The user's `node_modules` are copied, since a link would lead a workspace's packages back
//! to the user's own code, and an install through it would rewrite the user's dependencies.

use std::fs;
use std::path::Path;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Site, copy};
use crate::error::{Context, Result};
use crate::{file, projects};

const FOLDER: &str = "node_modules";

/// Each lock file, with the command that installs exactly what it says.
const INSTALLERS: [(&str, &str); 5] = [
    (
        "pnpm-lock.yaml",
        "pnpm install --frozen-lockfile --ignore-scripts --config.confirmModulesPurge=false",
    ),
    (
        "yarn.lock",
        "YARN_ENABLE_SCRIPTS=false YARN_IGNORE_SCRIPTS=true yarn install --frozen-lockfile",
    ),
    ("bun.lock", "bun install --frozen-lockfile --ignore-scripts"),
    (
        "bun.lockb",
        "bun install --frozen-lockfile --ignore-scripts",
    ),
    (
        "package-lock.json",
        "npm ci --ignore-scripts --no-audit --no-fund",
    ),
];

/// Notes which manifests an install was for.
const INSTALLED_FOR: &str = "node_modules/.git-agent-installed";

pub fn provide(site: &mut Site) -> Result<()> {
    let mut packages = site.worktree.folders_with("package.json")?;
    packages.retain(|package| projects::is_within(package, site.folder));
    if packages.is_empty() {
        return Ok(());
    }
    for (name, folder) in [
        ("npm_config_cache", "npm"),
        ("YARN_CACHE_FOLDER", "yarn"),
        ("BUN_INSTALL_CACHE_DIR", "bun"),
    ] {
        site.shell.set_for_checks(name, site.cache.join(folder));
    }
    site.shell
        .set_for_checks("npm_config_update_notifier", "false");
    // npm warns of settings that are not its own.
    if !site.worktree.folders_with("pnpm-lock.yaml")?.is_empty() {
        site.shell
            .set_for_checks("npm_config_store_dir", site.cache.join("pnpm"));
        site.shell
            .set_for_checks("npm_config_verify_deps_before_run", "false");
    }

    // Another project's are brought up to date when it is checked. Until then a copy is enough.
    let is_apart = |package: &mut String| {
        site.homes
            .iter()
            .any(|home| home.len() > site.folder.len() && projects::is_within(package, home))
    };
    for package in packages.extract_if(.., is_apart) {
        if !site.worktree.path().join(&package).join(FOLDER).exists() {
            copy_users(site, &package)?;
        }
    }
    let digest = |root, lock: Option<&str>| needs(root, site.folder, &packages, lock);
    let (ours, theirs) = (site.worktree.path(), site.checkout);
    // An ignored lock file is the user's, and fits only their manifest.
    let has_their_manifest = digest(ours, None) == digest(theirs, None);
    let counts = |lock: &str| {
        site.has(lock)
            && (has_their_manifest
                || matches!(site.worktree.is_tracked(&site.path(lock)), Ok(true)))
    };
    let installer = INSTALLERS.into_iter().find(|(lock, _)| counts(lock));
    let wanted = digest(ours, installer.map(|(lock, _)| lock));
    let suits = site.theirs().join(FOLDER).exists()
        && wanted == digest(theirs, installer.map(|(lock, _)| lock));
    if file::read_to_string(site.ours().join(INSTALLED_FOR))
        .is_ok_and(|done| !suits && Some(done) == wanted)
    {
        return Ok(());
    }
    packages
        .iter()
        .try_for_each(|package| copy_users(site, package))?;
    if let Some(wanted) = wanted.filter(|_| site.installs && !suits) {
        site.download(installer.map_or(
            "npm install --ignore-scripts --no-audit --no-fund --no-package-lock",
            |(_, command)| command,
        ))?;
        if site.has(FOLDER) {
            file::replace(
                &site.worktree.resolve(&site.path(INSTALLED_FOR))?,
                wanted.as_bytes(),
            )
            .context("note the install")?;
        }
    }
    Ok(())
}

/// Makes a package's `node_modules` what the user has, which may be nothing.
fn copy_users(site: &Site, package: &str) -> Result<()> {
    let relative = format!("{package}{FOLDER}");
    let Ok(ours) = site.worktree.resolve(&relative) else {
        return Ok(());
    };
    let theirs = site.checkout.join(&relative).canonicalize().ok();
    if file::stamp(&ours) == theirs.as_deref().map_or(0, file::stamp)
        || site.worktree.is_tracked(&relative)?
    {
        return Ok(());
    }
    site.events.step(format!("Copying {relative}"));
    let _ = fs::remove_dir_all(&ours);
    theirs.map_or(Ok(()), |theirs| copy(&theirs, &ours))
}

/// A digest of what the project in `folder` of a checkout depends on; `None` if that is nothing.
fn needs(root: &Path, folder: &str, packages: &[String], lock: Option<&str>) -> Option<String> {
    let read = |package: &str| {
        serde_json::from_slice::<Value>(&file::read(root.join(package).join("package.json")).ok()?)
            .ok()
    };
    let lists = |package: &Value| {
        [
            "dependencies",
            "devDependencies",
            "optionalDependencies",
            "workspaces",
        ]
        .map(|key| package[key].clone())
    };
    let has_any = lists(&read(folder)?)
        .iter()
        .any(|list| list.is_array() || list.as_object().is_some_and(|list| !list.is_empty()));
    let all: Vec<_> = packages
        .iter()
        .map(|package| read(package).as_ref().map(lists))
        .collect();
    let lock = lock
        .and_then(|name| file::read(root.join(folder).join(name)).ok())
        .unwrap_or_default();
    let digest = Sha256::new()
        .chain_update(format!("{all:?}"))
        .chain_update(lock)
        .finalize();
    (has_any || root.join(folder).join("pnpm-workspace.yaml").exists())
        .then(|| format!("{digest:x}"))
}
