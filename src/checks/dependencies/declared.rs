//! Finds out whether the dependencies that a change declares can be installed. What is installed
//! already could hide that they cannot.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::text::shell_word;

/// A changed manifest or lock file.
pub struct Manifest<'a> {
    pub path: &'a str,
    pub before: &'a str,
    pub after: &'a str,
}

const NPM: &str = "--dry-run --ignore-scripts --no-audit --no-fund";

/// Each lock file, with its manifest and a command that fails if the two do not fit.
const LOCKS: [(&str, &str, &str); 5] = [
    (
        "package-lock.json",
        "package.json",
        "npm ci --dry-run --ignore-scripts --no-audit --no-fund",
    ),
    (
        "pnpm-lock.yaml",
        "package.json",
        "pnpm install --frozen-lockfile --lockfile-only --ignore-scripts",
    ),
    (
        "yarn.lock",
        "package.json",
        "YARN_ENABLE_SCRIPTS=false YARN_IGNORE_SCRIPTS=true yarn install --frozen-lockfile",
    ),
    ("uv.lock", "pyproject.toml", "uv lock --locked"),
    (
        "Cargo.lock",
        "Cargo.toml",
        "cargo metadata --locked --format-version 1 >/dev/null",
    ),
];

impl Manifest<'_> {
    fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or(self.path)
    }

    /// What it asks for, an item for each dependency.
    fn wants(&self, text: &str) -> BTreeSet<String> {
        fn strings(value: &Value) -> Vec<String> {
            match value {
                Value::Array(items) => items
                    .iter()
                    .filter_map(Value::as_str)
                    .map(String::from)
                    .collect(),
                Value::Object(groups) => groups.values().flat_map(strings).collect(),
                _ => Vec::new(),
            }
        }
        match self.name() {
            "package.json" => {
                let package: Value = serde_json::from_str(text).unwrap_or_default();
                let lists = ["dependencies", "devDependencies", "optionalDependencies"];
                let entries = lists
                    .into_iter()
                    .filter_map(|list| package[list].as_object())
                    .flatten();
                entries
                    .map(|(name, version)| format!("{name} {version}"))
                    .collect()
            }
            "pyproject.toml" => {
                let file: Value = toml::from_str(text).unwrap_or_default();
                let project = &file["project"];
                let lists = [
                    &project["dependencies"],
                    &project["optional-dependencies"],
                    &file["dependency-groups"],
                ];
                let own = project["name"].as_str().map(|name| format!("{name}["));
                let is_foreign =
                    |item: &String| own.as_ref().is_none_or(|own| !item.starts_with(own));
                lists
                    .into_iter()
                    .flat_map(strings)
                    .filter(is_foreign)
                    .collect()
            }
            _ => {
                let lines = text
                    .lines()
                    .map(|line| line.split(" #").next().unwrap_or(line).trim());
                lines
                    .filter(|line| !line.is_empty() && !line.starts_with('#'))
                    .map(String::from)
                    .collect()
            }
        }
    }

    /// The command that tells, and the folder to run it in. `is_tracked` says which files the tree has.
    pub fn trial(&self, is_tracked: impl Fn(&str) -> bool) -> Option<(String, String)> {
        let (old, new) = (self.wants(self.before), self.wants(self.after));
        if old == new || self.after.is_empty() {
            return None;
        }
        let folder = self.path.strip_suffix(self.name())?;
        // A workspace's members share the lock file at its root.
        let ends = folder.rmatch_indices('/').map(|(at, _)| at + 1).chain([0]);
        for folder in ends.map(|end| &folder[..end]) {
            let fits = |(lock, manifest, _): &&(&str, &str, &str)| {
                [lock, manifest].contains(&&self.name()) && is_tracked(&format!("{folder}{lock}"))
            };
            if let Some((.., command)) = LOCKS.iter().find(fits) {
                return Some((folder.into(), (*command).into()));
            }
        }
        let added: Vec<_> = new.difference(&old).map(|item| shell_word(item)).collect();
        let pip = |what: &str| {
            format!(
                "python3 -m pip --version >/dev/null 2>&1 || exit 127; python3 -m pip install --quiet {what}"
            )
        };
        let command = match self.name() {
            _ if added.is_empty() => return None,
            "package.json" => format!("npm install --no-package-lock {NPM}"),
            "pyproject.toml" => pip(&format!("-- {}", added.join(" "))),
            name if name.starts_with("requirements") && name.ends_with(".txt") => {
                pip(&format!("-r {}", shell_word(name)))
            }
            _ => return None,
        };
        Some((folder.into(), command))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_of_dependencies_is_tried_and_a_lock_file_decides_how() {
        let trial = |after, lock: &str| {
            let before = "[project]\nversion = '1'\ndependencies = ['a']\n";
            Manifest {
                path: "app/pyproject.toml",
                before,
                after,
            }
            .trial(|path| path == lock)
        };
        assert_eq!(
            trial("[project]\nversion = '2'\ndependencies = ['a']\n", ""),
            None
        );
        let added = "[project]\ndependencies = ['a', 'b>2']\n";
        assert!(
            trial(added, "")
                .is_some_and(|(folder, command)| folder == "app/" && command.ends_with("-- 'b>2'"))
        );
        assert_eq!(
            trial(added, "uv.lock"),
            Some((String::new(), "uv lock --locked".into()))
        );
    }
}
