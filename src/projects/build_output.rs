//! The folders that each ecosystem's tools fill.

use crate::git::OutputRules;

/// What git/ needs to know in order to tell build output from work.
pub const BUILD_OUTPUT: OutputRules = OutputRules {
    caches: &["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"],
    installs: &[".venv", ".tox", "site-packages", "node_modules"],
    builds: &[("target", "Cargo.toml")],
    markers: &["CACHEDIR.TAG", "pyvenv.cfg"],
    reusable: &[("target", "Cargo.toml"), ("node_modules", "package.json")],
};
