//! Finds the command that shows whether the dependencies which a change declares can be installed.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::text::shell_word;

/// A changed manifest or lock file.
pub struct ChangedManifest<'a> {
    pub path: &'a str,
    pub before: &'a str,
    pub after: &'a str,
}

/// A command that fails if the declared dependencies cannot be installed.
#[derive(Debug, PartialEq)]
pub struct InstallCommand {
    /// Where to run it, from the repository's root. It is empty or ends in a slash.
    pub folder: String,
    pub command: String,
}

/// A kind of lock file.
struct LockFormat {
    name: &'static str,
    manifest: &'static str,
    /// A command that fails if the lock file and the manifest do not fit.
    check: &'static str,
}

const LOCKS: [LockFormat; 5] = [
    LockFormat {
        name: "package-lock.json",
        manifest: "package.json",
        check: "npm ci --dry-run --ignore-scripts --no-audit --no-fund",
    },
    LockFormat {
        name: "pnpm-lock.yaml",
        manifest: "package.json",
        check: "pnpm install --frozen-lockfile --lockfile-only --ignore-scripts",
    },
    LockFormat {
        name: "yarn.lock",
        manifest: "package.json",
        check: "YARN_ENABLE_SCRIPTS=false YARN_IGNORE_SCRIPTS=true yarn install --frozen-lockfile",
    },
    LockFormat {
        name: "uv.lock",
        manifest: "pyproject.toml",
        check: "uv lock --locked",
    },
    LockFormat {
        name: "Cargo.lock",
        manifest: "Cargo.toml",
        check: "cargo metadata --locked --format-version 1 >/dev/null",
    },
];

/// Status 127 says that the package manager is missing, which is no fault of the change.
const PIP_INSTALL: &str =
    "python3 -m pip --version >/dev/null 2>&1 || exit 127; python3 -m pip install --quiet";

impl ChangedManifest<'_> {
    /// `None` where the dependencies are as they were, or no command can tell. `is_tracked` says which
    /// files the tree has.
    pub fn install_command(&self, is_tracked: impl Fn(&str) -> bool) -> Option<InstallCommand> {
        let old = dependencies(self.name(), self.before);
        let new = dependencies(self.name(), self.after);
        if old == new || self.after.is_empty() {
            return None;
        }
        let folder = self.path.strip_suffix(self.name())?;
        if let Some(command) = self.check_of_lock(folder, is_tracked) {
            return Some(command);
        }
        let added: Vec<_> = new.difference(&old).map(|item| shell_word(item)).collect();
        if added.is_empty() {
            return None;
        }
        let command = match self.name() {
            "package.json" => {
                "npm install --no-package-lock --dry-run --ignore-scripts --no-audit --no-fund"
                    .into()
            }
            "pyproject.toml" => format!("{PIP_INSTALL} -- {}", added.join(" ")),
            name if name.starts_with("requirements") && name.ends_with(".txt") => {
                format!("{PIP_INSTALL} -r {}", shell_word(name))
            }
            _ => return None,
        };
        let folder = folder.into();
        Some(InstallCommand { folder, command })
    }

    /// The check of the nearest lock file. A workspace's members share the one at its root.
    fn check_of_lock(
        &self,
        folder: &str,
        is_tracked: impl Fn(&str) -> bool,
    ) -> Option<InstallCommand> {
        let ends = folder.rmatch_indices('/').map(|(at, _)| at + 1).chain([0]);
        for folder in ends.map(|end| &folder[..end]) {
            for lock in &LOCKS {
                let is_concerned = [lock.name, lock.manifest].contains(&self.name());
                if is_concerned && is_tracked(&format!("{folder}{}", lock.name)) {
                    return Some(InstallCommand {
                        folder: folder.into(),
                        command: lock.check.into(),
                    });
                }
            }
        }
        None
    }

    fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or(self.path)
    }
}

/// What the manifest or lock file with this name asks for, an item for each dependency.
pub(super) fn dependencies(name: &str, text: &str) -> BTreeSet<String> {
    match name {
        "package.json" => of_package_json(text),
        "pyproject.toml" => of_pyproject(text),
        _ => lines_without_comments(text),
    }
}

fn of_package_json(text: &str) -> BTreeSet<String> {
    let package: Value = serde_json::from_str(text).unwrap_or_default();
    ["dependencies", "devDependencies", "optionalDependencies"]
        .into_iter()
        .filter_map(|list| package[list].as_object())
        .flatten()
        .map(|(name, version)| format!("{name} {version}"))
        .collect()
}

fn of_pyproject(text: &str) -> BTreeSet<String> {
    let file: Value = toml::from_str(text).unwrap_or_default();
    let project = &file["project"];
    let lists = [
        &project["dependencies"],
        &project["optional-dependencies"],
        &file["dependency-groups"],
    ];
    let mut items: BTreeSet<_> = lists.into_iter().flat_map(strings_in).collect();
    // An extra may name the project's own other extras, which no registry has.
    if let Some(name) = project["name"].as_str() {
        items.retain(|item| !item.starts_with(&format!("{name}[")));
    }
    items
}

/// The strings of a list, or of a table of lists.
pub(super) fn strings_in(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items
            .iter()
            .filter_map(Value::as_str)
            .map(String::from)
            .collect(),
        Value::Object(groups) => groups.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}

fn lines_without_comments(text: &str) -> BTreeSet<String> {
    text.lines()
        .map(|line| line.split(" #").next().unwrap_or(line).trim())
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(String::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(after: &str, lock: &str) -> Option<InstallCommand> {
        let manifest = ChangedManifest {
            path: "app/pyproject.toml",
            before: "[project]\nversion = '1'\ndependencies = ['a']\n",
            after,
        };
        manifest.install_command(|path| path == lock)
    }

    #[test]
    fn only_a_change_of_dependencies_is_tried_and_a_lock_file_decides_how() {
        assert_eq!(
            command("[project]\nversion = '2'\ndependencies = ['a']\n", ""),
            None
        );
        let added = "[project]\ndependencies = ['a', 'b>2']\n";
        let unlocked = command(added, "").unwrap();
        assert!(unlocked.folder == "app/" && unlocked.command.ends_with("-- 'b>2'"));
        let locked = command(added, "uv.lock").unwrap();
        assert_eq!(
            (&*locked.folder, &*locked.command),
            ("", "uv lock --locked")
        );
    }
}
