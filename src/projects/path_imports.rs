//! Finds the projects that reach into another by a relative path, as in `require("../lib/a")`,
//! which no manifest shows.
//!
//! This reads source, so it is done only for a change, and only in the projects that the change
//! would otherwise leave unchecked.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{Projects, is_within};
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::record::Check;
use crate::{lang, text};

/// With more files than this to read, a workspace's members are taken to use each other by name.
const MANY_FILES: usize = 10_000;

/// A larger program is generated, and is not searched.
const MAX_PROGRAM_BYTES: usize = 200_000;

/// A relative path in a string or a shell command, perhaps after a variable for its folder.
static RELATIVE_PATH: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r#"(?-u)["'`/= ](\.\.?/[\w./@-]*)"#));

/// What stands between the parts of a path in `join(here, "..", "lib")` or `HERE / ".." / "lib"`.
static BETWEEN_PARTS: LazyLock<Regex> = LazyLock::new(|| text::pattern(r#"["'] *[,/] *["']"#));

impl Projects {
    /// Like [`Self::checks_for`], with the checks of the projects that use the changed ones by a
    /// relative path in `commit`.
    pub fn checks_with_importers(
        &self,
        repo: &Repo,
        commit: Oid,
        changed: &[&str],
    ) -> Result<Vec<Check>> {
        let affected = self.affected_by_files(changed);
        if affected.len() == self.list.len() {
            return Ok(self.checks_of(&affected));
        }
        let files = self.programs_outside(&affected, repo, commit)?;
        let targets = repo.map(&files, |repo, (path, blob)| {
            let bytes = repo
                .small_blob(*blob, MAX_PROGRAM_BYTES)
                .unwrap_or_default();
            self.outside_targets(repo, commit, path, &text::decode(&bytes))
        })?;

        let mut linked = self.clone();
        let mut importers = BTreeSet::new();
        for ((path, _), targets) in files.iter().zip(targets) {
            for target in targets {
                let (Some(importer), Some(used)) = (self.owner(path), self.owner(&target)) else {
                    continue;
                };
                let used = &self.list[used].path;
                if !is_within(path, used) {
                    linked.list[importer].depends_on.push(used.clone());
                } else if changed.iter().any(|path| is_meant_by(path, &target)) {
                    // Of a project around it, it mostly uses only some shared settings.
                    importers.insert(importer);
                }
            }
        }
        importers.extend(affected);
        Ok(self.checks_of(&linked.with_dependents(importers)))
    }

    /// The programs of the projects that are not `affected`, each with its blob.
    fn programs_outside(
        &self,
        affected: &BTreeSet<usize>,
        repo: &Repo,
        commit: Oid,
    ) -> Result<Vec<(String, Oid)>> {
        let mut of_members = Vec::new();
        let mut files = Vec::new();
        for (path, blob) in repo.blobs(commit)? {
            // These two can import nothing that their manifests do not name.
            let imports_by_path = !matches!(lang::family(&path), None | Some("go" | "java"));
            if imports_by_path
                && let Some(owner) = self.owner(&path)
                && !affected.contains(&owner)
            {
                if self.list[owner].workspace.is_some() {
                    of_members.push((path, blob));
                } else {
                    files.push((path, blob));
                }
            }
        }
        if files.len() + of_members.len() <= MANY_FILES {
            files.extend(of_members);
        }
        Ok(files)
    }

    /// The paths in other projects that the program at `path` names, from the repository's root.
    fn outside_targets(
        &self,
        repo: &Repo,
        commit: Oid,
        path: &str,
        source: &str,
    ) -> Result<BTreeSet<String>> {
        let mut targets = BTreeSet::new();
        let Some(owner) = self.owner(path) else {
            return Ok(targets);
        };
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        for relative in relative_paths(source) {
            if let Some(target) = resolve(folder, &relative)
                && self.owner(&target) != Some(owner)
            {
                targets.insert(target);
            }
            // A file is opened from the project's folder, in which its checks run.
            if let Some(target) = resolve(&self.list[owner].path, &relative)
                && self.owner(&target) != Some(owner)
                && repo.entry(commit, &target)?.is_some()
            {
                targets.insert(target);
            }
        }
        Ok(targets)
    }
}

/// Whether an import of `target`, which may lack the extension, can mean the file at `path`.
fn is_meant_by(path: &str, target: &str) -> bool {
    path.strip_prefix(target)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '.']))
}

/// The relative paths that a program spells out.
fn relative_paths(source: &str) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    let mut searched_to = 0;
    // Few lines hold a path, so only those around a likely place are looked at.
    for dot in memchr::memchr_iter(b'.', source.as_bytes()) {
        let rest = &source[dot..];
        if dot < searched_to || !rest.starts_with("./") && !rest.starts_with("..") {
            continue;
        }
        let start = source[..dot].rfind('\n').map_or(0, |end| end + 1);
        searched_to = rest.find('\n').map_or(source.len(), |end| dot + end);
        let line = BETWEEN_PARTS.replace_all(&source[start..searched_to], "/");
        for found in RELATIVE_PATH.captures_iter(&line) {
            paths.insert(found[1].to_owned());
        }
    }
    paths
}

/// Where a relative path leads from `folder`. `None` if that is the root or outside it.
fn resolve(folder: &str, relative: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop()?;
            }
            name => parts.push(name),
        }
    }
    (!parts.is_empty()).then(|| parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_found_however_it_is_spelled() {
        for line in [
            "const { two } = require('../../lib');",
            "import x from \"../../lib/\";",
            "sys.path.insert(0, os.path.join(HERE, '..', '..', 'lib'))",
            "ROOT = HERE / \"..\" / \"..\" / \"lib\"",
            ". \"$here/../../lib\"",
        ] {
            let paths = relative_paths(&format!("first\n{line}\nlast..."));
            let targets: Vec<_> = paths.iter().flat_map(|it| resolve("app/src", it)).collect();
            assert_eq!(targets, ["lib"], "{line}");
        }
        assert_eq!(resolve("app", "../../lib"), None);
    }
}
