//! Finds the scripts that decide how tests run.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::error::Result;
use crate::{projects, text};

/// Shell code that is still to be read, with the folder that it runs in.
struct ShellCode {
    folder: String,
    text: String,
}

/// The files that `commands` start: Make's, a shell's, and the scripts that those in turn start.
/// `read` gives the content of a file of the repository.
pub fn scripts_run_by(
    commands: &[String],
    read: impl Fn(&str) -> Result<Option<Vec<u8>>>,
) -> Result<BTreeSet<String>> {
    let mut waiting = Vec::new();
    for command in commands {
        let (folder, rest) = projects::split_command(command);
        waiting.push(ShellCode {
            folder,
            text: rest.into(),
        });
    }
    let mut scripts = BTreeSet::new();
    // A package's test script may call npm again, so each package is followed only once.
    let mut packages = BTreeSet::new();
    while let Some(ShellCode { folder, text }) = waiting.pop() {
        for program in text.split(['&', ';', '|', '\n']).filter_map(program_of) {
            if ["npm", "pnpm", "yarn", "bun"].contains(&program)
                && packages.insert(folder.clone())
                && let Some(package) = read(&projects::joined(&folder, "package.json"))?
                && let Some(text) = test_script(&package)
            {
                waiting.push(ShellCode {
                    folder: folder.clone(),
                    text,
                });
            }
            for name in files_run_by(program, commands) {
                let path = projects::joined(&folder, name);
                // A script is read only when it is first seen, since scripts may start each other.
                if scripts.insert(path.clone())
                    && let Some(bytes) = read(&path)?
                {
                    waiting.push(ShellCode {
                        folder: folder.clone(),
                        text: text::decode(&bytes).into(),
                    });
                }
            }
        }
    }
    Ok(scripts)
}

/// The program or script that one command starts, past its variables and any shell that runs it.
fn program_of(command: &str) -> Option<&str> {
    const SHELLS: [&str; 3] = ["sh", "bash", "exec"];
    // In a Makefile, an `@` only keeps the command from being echoed.
    command
        .split_whitespace()
        .map(|word| word.trim_start_matches('@'))
        .find(|word| !SHELLS.contains(word) && !word.contains('=') && !word.starts_with('-'))
}

/// The `test` script of a `package.json`.
fn test_script(package: &[u8]) -> Option<String> {
    let package: Value = serde_json::from_str(&text::decode(package)).ok()?;
    Some(package["scripts"]["test"].as_str()?.into())
}

/// The files that hold the commands which `program` would run.
fn files_run_by<'a>(program: &'a str, commands: &[String]) -> Vec<&'a str> {
    match program {
        "make" => vec!["Makefile", "makefile", "GNUmakefile"],
        "just" => vec!["justfile", "Justfile"],
        // Any other script that a test command starts may be the program under test.
        path if path.ends_with(".sh") && is_runner(path, commands) => {
            vec![path.trim_start_matches("./")]
        }
        _ => Vec::new(),
    }
}

/// Whether a script runs the tests: a check names it, or it lives with the project's tools.
fn is_runner(path: &str, commands: &[String]) -> bool {
    let mut parts = path.trim_start_matches("./").split('/');
    let folder = parts.next().unwrap_or_default();
    commands.iter().any(|command| command.contains(path))
        || ["scripts", "script", "ci", ".ci", "tools"].contains(&folder)
}

#[cfg(test)]
mod tests {
    use super::*;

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
