//! Node. The user's `node_modules` are copied, since a link would lead a workspace's packages back
//! to the user's own code, and an install through it would rewrite the user's dependencies.

use std::fs;
use std::path::Path;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Site, copy};
use crate::error::{Context, Result};
use crate::file;

const FOLDER: &str = "node_modules";

/// Each lock file, with the command that installs exactly what it says.
const INSTALLERS: [(&str, &str); 3] = [
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile --ignore-scripts --config.confirmModulesPurge=false"),
    ("yarn.lock", "YARN_ENABLE_SCRIPTS=false YARN_IGNORE_SCRIPTS=true yarn install --frozen-lockfile"),
    ("package-lock.json", "npm ci --ignore-scripts --no-audit --no-fund"),
];

/// Notes which manifests an install was for.
const INSTALLED_FOR: &str = "node_modules/.git-agent-installed";

pub fn provide(site: &mut Site) -> Result<()> {
    let packages = site.worktree.folders_with("package.json")?;
    if packages.is_empty() {
        return Ok(());
    }
    for (name, folder) in
        [("npm_config_cache", "npm"), ("npm_config_store_dir", "pnpm"), ("YARN_CACHE_FOLDER", "yarn")]
    {
        site.shell.set_for_checks(name, site.cache.join(folder));
    }
    site.shell.set_for_checks("npm_config_update_notifier", "false");
    site.shell.set_for_checks("npm_config_verify_deps_before_run", "false");

    let root = site.worktree.path();
    // An ignored lock file is the user's, and fits only their manifest.
    let has_their_manifest = needs(root, &packages, None) == needs(site.checkout, &packages, None);
    let counts = |lock: &str| {
        site.has(lock) && (has_their_manifest || matches!(site.worktree.is_tracked(lock), Ok(true)))
    };
    let installer = INSTALLERS.into_iter().find(|(lock, _)| counts(lock));
    let wanted = needs(root, &packages, installer.map(|(lock, _)| lock));
    let suits = site.checkout.join(FOLDER).exists()
        && wanted == needs(site.checkout, &packages, installer.map(|(lock, _)| lock));
    if fs::read_to_string(root.join(INSTALLED_FOR)).is_ok_and(|done| !suits && Some(done) == wanted) {
        return Ok(());
    }
    for package in &packages {
        let relative = format!("{package}{FOLDER}");
        let (Ok(ours), theirs) = (site.worktree.resolve(&relative), site.checkout.join(&relative)) else {
            continue;
        };
        if file::stamp(&ours) != file::stamp(&theirs.canonicalize().unwrap_or_default())
            && !site.worktree.is_tracked(&relative)?
        {
            site.events.step(format!("Copying {relative}"));
            let _ = fs::remove_dir_all(&ours);
            theirs.canonicalize().map_or(Ok(()), |theirs| copy(&theirs, &ours))?;
        }
    }
    if let Some(wanted) = wanted.filter(|_| site.installs && !suits) {
        site.download(installer.map_or(
            "npm install --ignore-scripts --no-audit --no-fund --no-package-lock",
            |(_, command)| command,
        ))?;
        if site.has(FOLDER) {
            fs::write(site.worktree.resolve(INSTALLED_FOR)?, wanted).context("note the install")?;
        }
    }
    Ok(())
}

/// A digest of what the project in `root` depends on; `None` if that is nothing.
fn needs(root: &Path, packages: &[String], lock: Option<&str>) -> Option<String> {
    let read = |package: &str| {
        serde_json::from_slice::<Value>(&fs::read(root.join(package).join("package.json")).ok()?).ok()
    };
    let lists = |package: &Value| {
        ["dependencies", "devDependencies", "optionalDependencies", "workspaces"]
            .map(|key| package[key].clone())
    };
    let has_any = lists(&read("")?)
        .iter()
        .any(|list| list.is_array() || list.as_object().is_some_and(|list| !list.is_empty()));
    let all: Vec<_> = packages.iter().map(|package| read(package).as_ref().map(lists)).collect();
    let lock = lock.and_then(|name| fs::read(root.join(name)).ok()).unwrap_or_default();
    let digest = Sha256::new().chain_update(format!("{all:?}")).chain_update(lock).finalize();
    (has_any || root.join("pnpm-workspace.yaml").exists()).then(|| format!("{digest:x}"))
}
