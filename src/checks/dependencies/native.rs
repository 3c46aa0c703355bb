//! Cargo and Go. Builds go to the worktree's own folders, and the user's downloads are only read.

use std::fs;
use std::path::Path;

use super::Site;
use crate::checks::Shell;
use crate::error::{Context, Result};

pub fn cargo(site: &mut Site) -> Result<()> {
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
    if !site.installs
        || site
            .ask("cargo tree --workspace --edges normal,build,dev --quiet >/dev/null")?
            .is_some()
    {
        return Ok(());
    }
    own_cargo_home(site.shell, site.cache)?;
    match site.ask("cargo fetch --quiet")? {
        Some(_) => Ok(()),
        None => site.download("CARGO_NET_OFFLINE=false cargo fetch"),
    }
}

pub fn go(site: &mut Site) -> Result<()> {
    if !site.has("go.mod") {
        return Ok(());
    }
    site.shell
        .set_for_checks("GOCACHE", site.cache.join("go-build"));
    if !site.installs
        || site
            .ask("GOPROXY=off go list -deps -test ./... >/dev/null")?
            .is_some()
    {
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

/// It has the user's settings, and so their mirrors.
fn own_cargo_home(shell: &mut Shell, cache: &Path) -> Result<()> {
    let own = cache.join("cargo");
    let users = shell
        .path("CARGO_HOME")
        .or_else(|| Some(shell.path("HOME")?.join(".cargo")));
    fs::create_dir_all(&own).context("create a cache folder")?;
    for name in ["config.toml", "config"] {
        let config = users
            .as_ref()
            .filter(|users| **users != own)
            .map(|users| users.join(name));
        let _ = config
            .filter(|config| config.exists())
            .map(|config| std::os::unix::fs::symlink(config, own.join(name)));
    }
    shell.set_for_checks("CARGO_HOME", own);
    Ok(())
}
