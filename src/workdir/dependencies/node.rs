//! Node. The user's `node_modules` are copied, since a link would lead a workspace's packages back
//! to the user's own code, and an install through it would rewrite the user's dependencies.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Site, copy};
use crate::error::{Context, Result};
use crate::{file, projects};

const FOLDER: &str = "node_modules";

/// The keys of a manifest that list the packages to install.
const DEPENDENCY_LISTS: [&str; 3] = ["dependencies", "devDependencies", "optionalDependencies"];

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

const INSTALL_WITHOUT_LOCK: &str =
    "npm install --ignore-scripts --no-audit --no-fund --no-package-lock";

/// Holds the digest of the manifests that our last install was for.
const INSTALLED_FOR: &str = "node_modules/.git-agent-installed";

pub fn provide(site: &mut Site) -> Result<()> {
    let mut packages = site.worktree.folders_with("package.json")?;
    packages.retain(|package| projects::is_within(package, site.folder));
    if packages.is_empty() {
        return Ok(());
    }
    use_own_caches(site)?;

    // Another site's packages are brought up to date when it is checked. Until then a copy is enough.
    let (others, own): (Vec<_>, Vec<_>) = packages
        .into_iter()
        .partition(|package| belongs_to_inner_site(site, package));
    for package in others {
        if !site.worktree.path().join(&package).join(FOLDER).exists() {
            copy_users(site, &package)?;
        }
    }
    install(site, &own)
}

/// Points the package managers at our caches, since the user's are read-only in the sandbox.
fn use_own_caches(site: &mut Site) -> Result<()> {
    for (name, folder) in [
        ("npm_config_cache", "npm"),
        ("YARN_CACHE_FOLDER", "yarn"),
        ("BUN_INSTALL_CACHE_DIR", "bun"),
    ] {
        site.shell.set_for_checks(name, site.cache.join(folder));
    }
    site.shell
        .set_for_checks("npm_config_update_notifier", "false");
    let mut prefixes = vec!["pnpm_config"];
    // pnpm 10 reads npm's variables, and later versions only their own. npm warns of settings that
    // it does not know, so those are only for projects that use pnpm.
    if !site.worktree.folders_with("pnpm-lock.yaml")?.is_empty() {
        prefixes.push("npm_config");
    }
    for prefix in prefixes {
        let store = site.cache.join("pnpm");
        site.shell
            .set_for_checks(&format!("{prefix}_store_dir"), store);
        // Otherwise pnpm finds that the copied packages are from elsewhere, deletes them, and
        // tries to install during a check, which has no network.
        site.shell
            .set_for_checks(&format!("{prefix}_verify_deps_before_run"), "false");
    }
    Ok(())
}

fn belongs_to_inner_site(site: &Site, package: &str) -> bool {
    let mut folders = site.all_folders.iter();
    folders.any(|folder| folder.len() > site.folder.len() && projects::is_within(package, folder))
}

/// Copies the user's packages, and installs over them if the worktree asks for others.
fn install(site: &mut Site, packages: &[String]) -> Result<()> {
    let installer = find_installer(site, packages);
    let lock = installer.map(|(lock, _)| lock);
    let wanted = digest_of_needs(site.worktree.path(), site.folder, packages, lock);
    let user_needs_the_same = site.theirs().join(FOLDER).exists()
        && wanted == digest_of_needs(site.checkout, site.folder, packages, lock);
    // People switch branches and pull without installing again.
    let users_packages_suit = user_needs_the_same && has_required_packages(&site.theirs());
    let installed = file::read_to_string(site.ours().join(INSTALLED_FOR)).ok();
    if !users_packages_suit && installed.is_some() && installed == wanted {
        return Ok(());
    }

    for package in packages {
        copy_users(site, package)?;
    }
    if site.installs && !users_packages_suit {
        remove_dropped(site, packages)?;
    }
    if site.installs
        && !users_packages_suit
        && let Some(wanted) = wanted
    {
        site.download(installer.map_or(INSTALL_WITHOUT_LOCK, |(_, command)| command))?;
        if user_needs_the_same && !site.problems.is_empty() {
            // Without a network, most of the packages are better than what a failed install leaves.
            for package in packages {
                copy_users(site, package)?;
            }
        } else if site.has(FOLDER) {
            let note = site.worktree.resolve(&site.path(INSTALLED_FOR))?;
            file::replace(&note, wanted.as_bytes()).context("note the install")?;
        }
    }
    Ok(())
}

/// Whether Node would find each package that the manifest in `folder` requires.
fn has_required_packages(folder: &Path) -> bool {
    let manifest = manifest(folder).unwrap_or_default();
    let lists = ["dependencies", "devDependencies"].map(|key| manifest[key].as_object());
    let mut names = lists.into_iter().flatten().flat_map(|list| list.keys());
    names.all(|name| {
        folder
            .ancestors()
            .any(|it| it.join(FOLDER).join(name).exists())
    })
}

/// Removes our copy of each package that the user's checkout declares and the worktree does not.
/// `npm install` may leave one where it is, and it brings back any that another package needs.
fn remove_dropped(site: &Site, packages: &[String]) -> Result<()> {
    let kept = declared_names(site.worktree.path(), packages);
    for name in declared_names(site.checkout, packages).difference(&kept) {
        for package in packages {
            let path = format!("{package}{FOLDER}/{name}");
            // The package itself may be a link, which `resolve` would refuse.
            if let Some((folder, last)) = path.rsplit_once('/')
                && !["", ".", ".."].contains(&last)
                && let Ok(folder) = site.worktree.resolve(folder)
                && folder.join(last).exists()
                && !site.worktree.is_tracked(&path)?
            {
                file::remove(&folder.join(last));
            }
        }
    }
    Ok(())
}

/// The names of all that these packages below `root` depend on.
fn declared_names(root: &Path, packages: &[String]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for package in packages {
        let manifest = manifest(&root.join(package)).unwrap_or_default();
        for key in DEPENDENCY_LISTS.into_iter().chain(["peerDependencies"]) {
            let list = manifest[key].as_object().into_iter().flatten();
            names.extend(list.map(|(name, _)| name.clone()));
        }
    }
    names
}

/// The lock file that counts, with its command.
fn find_installer(site: &Site, packages: &[String]) -> Option<(&'static str, &'static str)> {
    // An ignored lock file is the user's, and fits only their manifest.
    let has_users_manifest = digest_of_needs(site.worktree.path(), site.folder, packages, None)
        == digest_of_needs(site.checkout, site.folder, packages, None);
    INSTALLERS.into_iter().find(|(lock, _)| {
        site.has(lock)
            && (has_users_manifest
                || matches!(site.worktree.is_tracked(&site.path(lock)), Ok(true)))
    })
}

/// Makes a package's `node_modules` what the user has, which may be nothing.
fn copy_users(site: &Site, package: &str) -> Result<()> {
    let path = format!("{package}{FOLDER}");
    let Ok(ours) = site.worktree.resolve(&path) else {
        return Ok(());
    };
    let theirs = site.checkout.join(&path).canonicalize().ok();
    let is_same = file::stamp(&ours) == theirs.as_deref().map_or(0, file::stamp);
    if is_same || site.worktree.is_tracked(&path)? {
        return Ok(());
    }
    site.events.step(format!("Copying {path}"));
    // There may be no old copy. If one stayed, `cp` would put the new one inside it.
    let _ = fs::remove_dir_all(&ours);
    match theirs {
        Some(theirs) => copy(&theirs, &ours),
        None => Ok(()),
    }
}

/// A digest of what the site in `folder` below `root` depends on. `None` if that is nothing.
fn digest_of_needs(
    root: &Path,
    folder: &str,
    packages: &[String],
    lock: Option<&str>,
) -> Option<String> {
    let site = root.join(folder);
    let has_dependencies = dependency_lists(&site)?
        .iter()
        .any(|list| list.is_array() || list.as_object().is_some_and(|list| !list.is_empty()));
    if !has_dependencies && !site.join("pnpm-workspace.yaml").exists() {
        return None;
    }
    let lists: Vec<_> = packages
        .iter()
        .map(|package| dependency_lists(&root.join(package)))
        .collect();
    let lock = lock.and_then(|name| file::read(site.join(name)).ok());
    let digest = Sha256::new()
        .chain_update(format!("{lists:?}"))
        .chain_update(lock.unwrap_or_default())
        .finalize();
    Some(format!("{digest:x}"))
}

/// The parts of a package's manifest that decide what is installed.
fn dependency_lists(package: &Path) -> Option<Vec<Value>> {
    let manifest = manifest(package)?;
    let keys = DEPENDENCY_LISTS.into_iter().chain(["workspaces"]);
    Some(keys.map(|key| manifest[key].clone()).collect())
}

fn manifest(package: &Path) -> Option<Value> {
    serde_json::from_slice(&file::read(package.join("package.json")).ok()?).ok()
}
