//! The parts of manifests, and the scripts, that decide how tests run.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::error::Result;
use crate::projects;

/// Each manifest, with the keys that are about tests.
const KEYS: [(&str, &[&str]); 5] = [
    ("composer.json", &["scripts"]),
    ("deno.json", &["tasks", "test"]),
    (
        "package.json",
        &["scripts", "jest", "mocha", "ava", "vitest"],
    ),
    ("pyproject.toml", &["tool.pytest", "tool.tox"]),
    (
        "Cargo.toml",
        &[
            "test",
            "lib.test",
            "lib.doctest",
            "lib.harness",
            "package.autotests",
            "profile.test",
        ],
    ),
];

/// `after` with the test settings of `before`. `None` where they are the same, or cannot be read.
pub fn with_old_ones(path: &str, before: &str, after: &str) -> Option<String> {
    let name = path.rsplit('/').next()?;
    if name == "setup.cfg" {
        let section = |text: &'_ str| {
            text.split_once("[tool:pytest]")
                .and_then(|(_, rest)| rest.split("\n[").next())
                .map(String::from)
        };
        return (section(before) != section(after)).then(|| before.into());
    }
    let (_, keys) = KEYS.iter().find(|(own, _)| *own == name)?;
    let is_json = name.ends_with(".json");
    let read = |text: &str| match is_json {
        true => serde_json::from_str::<Value>(text).ok(),
        false => toml::from_str::<Value>(text).ok(),
    };
    let (old, new) = (
        if before.is_empty() && !is_json {
            Value::Null
        } else {
            read(before)?
        },
        read(after)?,
    );
    let mut mixed = new.clone();
    for key in *keys {
        let (holder, last) = key
            .rsplit_once('.')
            .map_or((None, *key), |(holder, last)| (Some(holder), last));
        let value = holder.map_or(&old, |holder| &old[holder]).get(last);
        if value == holder.map_or(&new, |holder| &new[holder]).get(last) {
            continue;
        }
        let mut table = mixed.as_object_mut()?;
        if let Some(holder) = holder {
            table = table
                .entry(holder)
                .or_insert_with(|| serde_json::json!({}))
                .as_object_mut()?;
        }
        match value {
            Some(value) => table.insert(last.into(), value.clone()),
            None => table.shift_remove(last),
        };
    }
    match is_json {
        _ if mixed == new => None,
        true => serde_json::to_string_pretty(&mixed).ok(),
        false => toml::to_string(&mixed).ok(),
    }
}

/// The files that `commands` start: Make's, a shell's, and the scripts that those in turn start.
pub fn scripts_run_by(
    commands: &[String],
    read: impl Fn(&str) -> Result<Option<Vec<u8>>>,
) -> Result<BTreeSet<String>> {
    const SHELLS: [&str; 3] = ["sh", "bash", "exec"];
    let in_folder = |command: &String| {
        let (folder, rest) = projects::split_command(command);
        (folder, rest.to_owned())
    };
    let (mut scripts, mut waiting) = (
        BTreeSet::<String>::new(),
        Vec::from_iter(commands.iter().map(in_folder)),
    );
    let mut packages = BTreeSet::new();
    while let Some((folder, text)) = waiting.pop() {
        let text_of = |path: &str| {
            read(path).map(|bytes| bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
        };
        for command in text.split(['&', ';', '|', '\n']) {
            let mut words = command
                .split_whitespace()
                .map(|word| word.trim_start_matches('@'));
            let program = words.find(|word| {
                !SHELLS.contains(word) && !word.contains('=') && !word.starts_with('-')
            });
            let paths = match program.unwrap_or_default() {
                "make" => vec!["Makefile", "makefile", "GNUmakefile"],
                "just" => vec!["justfile", "Justfile"],
                "npm" | "pnpm" | "yarn" | "bun" if packages.insert(folder.clone()) => {
                    let package =
                        text_of(&projects::joined(&folder, "package.json"))?.unwrap_or_default();
                    let package = serde_json::from_str::<Value>(&package).unwrap_or_default();
                    waiting.extend(
                        package["scripts"]["test"]
                            .as_str()
                            .map(|script| (folder.clone(), script.into())),
                    );
                    continue;
                }
                // Any other script that a test command starts may be the program under test.
                path if path.ends_with(".sh")
                    && path.contains(['/', '.'])
                    && is_runner(path, commands) =>
                {
                    vec![path.trim_start_matches("./")]
                }
                _ => continue,
            };
            for path in paths
                .into_iter()
                .map(|path| projects::joined(&folder, path))
            {
                if scripts.insert(path.clone()) {
                    waiting.extend(text_of(&path)?.map(|text| (folder.clone(), text)));
                }
            }
        }
    }
    Ok(scripts)
}

/// A check names it, or it lives with the project's tools.
fn is_runner(path: &str, commands: &[String]) -> bool {
    let folder = path
        .trim_start_matches("./")
        .split('/')
        .next()
        .unwrap_or_default();
    commands.iter().any(|command| command.contains(path))
        || ["scripts", "script", "ci", ".ci", "tools"].contains(&folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_test_settings_go_back() {
        let (before, after) = ("[project]\nversion = '1'\n", "[project]\nversion = '2'\n");
        assert_eq!(with_old_ones("pyproject.toml", before, after), None);
        let deselecting = format!("{after}[tool.pytest.ini_options]\naddopts = '-k none'\n");
        let mixed = with_old_ones("a/pyproject.toml", before, &deselecting).unwrap();
        assert!(
            mixed.contains("version = \"2\"") && !mixed.contains("none"),
            "{mixed}"
        );
        let package = |version, test| {
            format!(r#"{{"version": "{version}", "scripts": {{"test": "{test}"}}}}"#)
        };
        let mixed =
            with_old_ones("package.json", &package(1, "jest"), &package(2, "true")).unwrap();
        assert!(mixed.contains("\"2\"") && mixed.contains("jest"), "{mixed}");
        assert_eq!(with_old_ones("package.json", "[]", "3"), None);
    }

    #[test]
    fn scripts_are_followed_from_the_command_and_the_program_under_test_is_not_one() {
        let read = |path: &str| {
            Ok((path == "Makefile").then(|| b"test:\n\t@sh scripts/all.sh && ./tool.sh".to_vec()))
        };
        let scripts = scripts_run_by(&["CI=1 make test".into()], read).unwrap();
        assert!(
            scripts.contains("Makefile")
                && scripts.contains("scripts/all.sh")
                && !scripts.contains("tool.sh")
        );
    }
}
