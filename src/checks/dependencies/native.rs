//! Cargo and Go. Builds go to the worktree's own folders, and the user's downloads are only read.

use std::fs;

use super::Site;
use crate::error::{Context, Result};

pub fn cargo(site: &mut Site) -> Result<()> {
    if !site.has("Cargo.toml") {
        return Ok(());
    }
    // A target folder shared with the user's checkout lets a broken tree pass without compiling.
    for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
        site.shell.set(name, site.worktree.path().join("target"));
    }
    // A wrapper such as sccache needs a cache and a server outside the sandbox.
    site.shell.set("RUSTC_WRAPPER", "");
    site.shell.set_for_checks("CARGO_NET_OFFLINE", "true");
    if !site.installs
        || site.ask("cargo tree --workspace --edges normal,build,dev --quiet >/dev/null")?.is_some()
    {
        return Ok(());
    }
    // Something is not downloaded yet. It goes to a Cargo home of our own, with the user's mirrors.
    let own = site.cache.join("cargo");
    let users = site.shell.path("CARGO_HOME").or_else(|| Some(site.shell.path("HOME")?.join(".cargo")));
    fs::create_dir_all(&own).context("create a cache folder")?;
    for config in users
        .iter()
        .filter(|users| **users != own)
        .flat_map(|users| [users.join("config.toml"), users.join("config")])
    {
        let _ = config
            .exists()
            .then(|| std::os::unix::fs::symlink(&config, own.join(config.file_name().unwrap_or_default())));
    }
    site.shell.set_for_checks("CARGO_HOME", own);
    match site.ask("cargo fetch --quiet")? {
        Some(_) => Ok(()),
        None => site.download("CARGO_NET_OFFLINE=false cargo fetch"),
    }
}

pub fn go(site: &mut Site) -> Result<()> {
    if !site.has("go.mod") {
        return Ok(());
    }
    site.shell.set_for_checks("GOCACHE", site.cache.join("go-build"));
    if !site.installs || site.ask("GOPROXY=off go list -deps -test ./... >/dev/null")?.is_some() {
        return Ok(());
    }
    site.shell.set_for_checks("GOPATH", site.cache.join("go"));
    site.shell.set_for_checks("GOMODCACHE", site.cache.join("go/pkg/mod"));
    site.download("go mod download -modcacherw")
}
