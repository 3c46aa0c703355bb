//! What this folder must be told about languages and their tools.

/// How the ecosystems name their files and folders.
pub struct Conventions {
    /// The names of folders that a tool fills again whenever it runs.
    pub caches: &'static [&'static str],
    /// The names of folders of installed packages.
    pub installs: &'static [&'static str],
    /// The names of folders of test data, in which packages are written and not installed.
    pub fixtures: &'static [&'static str],
    /// The name of each build folder, with the manifest that must be beside it.
    pub builds: &'static [(&'static str, &'static str)],
    /// The files that a tool puts in a folder of its own, whatever that is called.
    pub markers: &'static [&'static str],
    /// The folders that are costly to fill again, each with the manifest that it is beside. They
    /// are kept from one worktree to the next.
    pub reusable: &'static [(&'static str, &'static str)],
    /// Whether a path's name says that it is source code, which is never taken for binary.
    pub is_source: fn(&str) -> bool,
}
