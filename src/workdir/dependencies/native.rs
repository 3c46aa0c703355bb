//! Cargo and Go. Builds go to the worktree's own folders, and the user's downloads are only read.

use std::fs;
use std::path::Path;

use super::Site;
use crate::error::{Context, Result};
use crate::workdir::Shell;

pub fn provide_cargo(site: &mut Site) -> Result<()> {
    if !site.has("Cargo.toml") {
        return Ok(());
    }
    // A target folder shared with the user's checkout lets a broken tree pass without compiling.
    for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
        site.shell.set(name, site.ours().join("target"));
    }
    // A wrapper such as sccache needs a cache and a server outside the sandbox.
    site.shell.set("RUSTC_WRAPPER", "");
    site.shell.set_for_checks("CARGO_NET_OFFLINE", "true");
    // This works offline only if the user has downloaded every crate that is needed.
    let list_crates = "cargo tree --workspace --edges normal,build,dev --quiet >/dev/null";
    if !site.installs || site.succeeds(list_crates)? {
        return Ok(());
    }
    own_cargo_home(site.shell, site.cache)?;
    // An earlier task may have downloaded them into our cache.
    if site.succeeds("cargo fetch --quiet")? {
        return Ok(());
    }
    site.download("CARGO_NET_OFFLINE=false cargo fetch")
}

pub fn provide_go(site: &mut Site) -> Result<()> {
    if !site.has("go.mod") {
        return Ok(());
    }
    site.shell
        .set_for_checks("GOCACHE", site.cache.join("go-build"));
    if !site.installs || site.succeeds("GOPROXY=off go list -deps -test ./... >/dev/null")? {
        return Ok(());
    }
    own_go_path(site.shell, site.cache);
    site.download("go mod download -modcacherw")
}

/// Lets Cargo and Go download, into `cache`.
pub fn download_into(shell: &mut Shell, cache: &Path) -> Result<()> {
    own_go_path(shell, cache);
    own_cargo_home(shell, cache)
}

fn own_go_path(shell: &mut Shell, cache: &Path) {
    shell.set_for_checks("GOPATH", cache.join("go"));
    shell.set_for_checks("GOMODCACHE", cache.join("go/pkg/mod"));
}

/// Gives Cargo a home in `cache`, which has the user's settings and so their mirrors.
fn own_cargo_home(shell: &mut Shell, cache: &Path) -> Result<()> {
    let own = cache.join("cargo");
    let users = shell
        .path("CARGO_HOME")
        .or_else(|| Some(shell.path("HOME")?.join(".cargo")));
    fs::create_dir_all(&own).context("create a cache folder")?;
    if let Some(users) = users.filter(|users| *users != own) {
        for name in ["config.toml", "config"] {
            // The link is there already if an earlier task has made it.
            if users.join(name).exists() {
                let _ = std::os::unix::fs::symlink(users.join(name), own.join(name));
            }
        }
    }
    shell.set_for_checks("CARGO_HOME", own);
    Ok(())
}
