//! How each ecosystem names its files, and the folders that its tools fill.

use crate::git::Conventions;

/// What git/ must be told, since it knows no ecosystem itself.
pub const CONVENTIONS: Conventions = Conventions {
    caches: &["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"],
    installs: &[".venv", ".tox", "site-packages", "node_modules"],
    fixtures: &["fixtures", "__fixtures__", "testdata"],
    builds: &[("target", "Cargo.toml")],
    markers: &["CACHEDIR.TAG", "pyvenv.cfg"],
    reusable: &[("target", "Cargo.toml"), ("node_modules", "package.json")],
    is_source: |path| crate::lang::tag(path).is_some(),
};
