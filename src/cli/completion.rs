//! Shell completion. Each shell's script only passes the words on, so none goes out of date.

use std::path::{Path, PathBuf};

use clap::{Args, Command, ValueEnum};

use super::Context;
use super::output::Status;
use crate::error::Result;
use crate::git::Repo;
use crate::{audit, ledger};

#[derive(Clone, Copy, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub fn script(context: &Context, shell: Shell) -> Result<Status> {
    let script = match shell {
        Shell::Bash => include_str!("../../completions/git-agent.bash"),
        Shell::Zsh => include_str!("../../completions/git-agent.zsh"),
        Shell::Fish => include_str!("../../completions/git-agent.fish"),
    };
    context
        .output
        .verbatim(&serde_json::json!({"script": script}), script)
        .map(|()| Status::Done)
}

#[derive(Args)]
pub struct Complete {
    /// What follows `git agent`, up to the word that is being typed
    #[arg(last = true)]
    words: Vec<String>,
}

impl Complete {
    /// Prints a candidate on each line. With none, the shell offers files.
    pub fn run(self, context: &Context, mut root: Command) -> Result<Status> {
        root.build();
        let (partial, before) = self
            .words
            .split_last()
            .map_or(("", &[][..]), |(last, rest)| (last.as_str(), rest));
        // Bash splits `--model=q` into three words, and other shells keep it as one.
        let mut before: Vec<_> = before
            .iter()
            .map(String::as_str)
            .filter(|word| *word != "=")
            .collect();
        let (kept, partial) = match partial.split_once('=') {
            Some(("", value)) => (String::new(), value),
            Some((option, value)) if option.starts_with("--") => {
                before.push(option);
                (format!("{option}="), value)
            }
            _ => (String::new(), partial),
        };
        let found = candidates(&root, &before, partial, context.folder.clone());
        let found = found.iter().filter(|word| word.starts_with(partial));
        let found: Vec<_> = found.map(|word| format!("{kept}{word}")).collect();
        let lines: String = found.iter().map(|word| format!("{word}\n")).collect();
        context
            .output
            .verbatim(&found, &lines)
            .map(|()| Status::Done)
    }
}

fn candidates(
    mut command: &Command,
    before: &[&str],
    partial: &str,
    mut folder: PathBuf,
) -> Vec<String> {
    let (mut awaited, mut position) = (None::<&clap::Arg>, 0);
    for &word in before {
        let is_named = |arg: &&clap::Arg| {
            arg.get_long()
                .is_some_and(|long| word.strip_prefix("--") == Some(long))
                || arg
                    .get_short()
                    .is_some_and(|short| word == format!("-{short}"))
        };
        if let Some(option) = awaited.take() {
            folder.extend((option.get_short() == Some('C')).then_some(word));
        } else if word.starts_with('-') {
            awaited = command
                .get_arguments()
                .find(is_named)
                .filter(|arg| arg.get_action().takes_values());
        } else if let Some(inner) = command.find_subcommand(word) {
            command = inner;
        } else {
            position += 1;
        }
    }
    if awaited.is_none() && partial.starts_with('-') {
        let shown = command.get_arguments().filter(|arg| !arg.is_hide_set());
        return shown
            .filter_map(|arg| Some(format!("--{}", arg.get_long()?)))
            .collect();
    }
    let Some(arg) = awaited.or_else(|| command.get_positionals().nth(position)) else {
        let shown = command
            .get_subcommands()
            .filter(|command| !command.is_hide_set());
        return shown.map(|command| command.get_name().into()).collect();
    };
    match arg
        .get_value_names()
        .and_then(<[_]>::first)
        .map(|name| name.as_str())
    {
        Some("TASK") => names(&folder, partial, false).unwrap_or_default(),
        Some("BRANCH" | "REF") => names(&folder, partial, true).unwrap_or_default(),
        Some("M" | "MODEL") => {
            let aliases = crate::model::catalog::aliases().map(|alias| alias.name);
            aliases
                .chain(["default", "none"])
                .map(String::from)
                .collect()
        }
        _ => arg
            .get_possible_values()
            .iter()
            .map(|value| value.get_name().into())
            .collect(),
    }
}

/// Open tasks, and merged ones too once a letter is typed.
fn names(folder: &Path, partial: &str, with_branches: bool) -> Result<Vec<String>> {
    let repo = Repo::discover(folder)?;
    let places = ledger::places(&repo, &audit::main_branch(&repo)?, partial)?;
    let has_open = places.iter().any(|place| !place.merged);
    let tasks = places
        .into_iter()
        .filter(|place| !place.merged || !partial.is_empty() || !has_open);
    let mut names: Vec<_> = tasks.map(|place| place.id.to_string()).collect();
    if with_branches {
        names.extend(
            repo.branches()?
                .into_iter()
                .map(|(name, _)| name)
                .filter(|name| !partial.is_empty() || !name.starts_with("agent/")),
        );
    }
    Ok(names)
}
