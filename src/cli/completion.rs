//! Shell completion. Each shell's script only passes the words on, so none goes out of date.
//!
//! The scripts of `clap_complete` would not do: they serve `git-agent` but not `git agent`, and in
//! bash they insert a branch's name unquoted.

use std::path::{Path, PathBuf};

use clap::{Arg, Args, Command, ValueEnum};
use serde_json::json;

use super::CommandContext;
use super::output::ExitStatus;
use crate::error::Result;
use crate::git::Repo;
use crate::model::catalog;
use crate::{audit, ledger};

/// A shell for which there is a script.
#[derive(Clone, Copy, ValueEnum)]
pub enum CompletionShell {
    Bash,
    Zsh,
    Fish,
}

/// Prints the script that a shell loads at start-up.
pub fn script(context: &CommandContext, shell: CompletionShell) -> Result<ExitStatus> {
    let script = match shell {
        CompletionShell::Bash => include_str!("../../completions/git-agent.bash"),
        CompletionShell::Zsh => include_str!("../../completions/git-agent.zsh"),
        CompletionShell::Fish => include_str!("../../completions/git-agent.fish"),
    };
    context
        .output
        .verbatim(&json!({"script": script}), script)?;
    Ok(ExitStatus::Done)
}

/// The arguments of the hidden command that the scripts call.
#[derive(Args)]
pub struct CompleteArgs {
    /// What follows `git agent`, up to the word that is being typed
    #[arg(last = true)]
    words: Vec<String>,
}

impl CompleteArgs {
    /// Prints a candidate on each line. With none, the shell offers files.
    pub fn run(mut self, context: &CommandContext, mut root: Command) -> Result<ExitStatus> {
        // This adds `help`, and copies the global options to each subcommand.
        root.build();
        let last = self.words.pop().unwrap_or_default();
        let mut cursor = Cursor {
            command: &root,
            open_option: None,
            position: 0,
            folder: context.folder.clone(),
        };
        // Bash splits `--model=q` into three words, and other shells keep it as one.
        for word in self.words.iter().filter(|word| *word != "=") {
            cursor.pass(word);
        }
        let (prefix, partial) = match last.split_once('=') {
            Some(("", value)) => (String::new(), value),
            Some((option, value)) if option.starts_with("--") => {
                cursor.pass(option);
                (format!("{option}="), value)
            }
            _ => (String::new(), last.as_str()),
        };
        let found: Vec<_> = cursor
            .candidates(partial)
            .iter()
            .filter(|word| word.starts_with(partial))
            .map(|word| format!("{prefix}{word}"))
            .collect();
        let lines: String = found.iter().map(|word| format!("{word}\n")).collect();
        context.output.verbatim(&found, &lines)?;
        Ok(ExitStatus::Done)
    }
}

/// Where in the grammar the words that are already typed have led.
struct Cursor<'a> {
    /// The innermost subcommand so far.
    command: &'a Command,
    /// The option whose value comes next.
    open_option: Option<&'a Arg>,
    /// How many positional arguments have been given.
    position: usize,
    /// The folder that `-C` has led to.
    folder: PathBuf,
}

impl Cursor<'_> {
    /// Moves past one whole word.
    fn pass(&mut self, word: &str) {
        if let Some(option) = self.open_option.take() {
            if option.get_short() == Some('C') {
                self.folder.push(word);
            }
        } else if word.starts_with('-') {
            let mut options = self.command.get_arguments();
            self.open_option =
                options.find(|option| is_named(option, word) && option.get_action().takes_values());
        } else if let Some(subcommand) = self.command.find_subcommand(word) {
            self.command = subcommand;
        } else {
            self.position += 1;
        }
    }

    /// Lists what may come next. `partial` decides what kind of word that is, and the caller
    /// filters by it.
    fn candidates(&self, partial: &str) -> Vec<String> {
        if let Some(option) = self.open_option {
            return self.values(option, partial);
        }
        if partial.starts_with('-') {
            let options = self
                .command
                .get_arguments()
                .filter(|arg| !arg.is_hide_set());
            return options
                .filter_map(Arg::get_long)
                .map(|long| format!("--{long}"))
                .collect();
        }
        if let Some(positional) = self.command.get_positionals().nth(self.position) {
            return self.values(positional, partial);
        }
        self.command
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
            .map(|command| command.get_name().into())
            .collect()
    }

    /// Lists the values of an argument. Its placeholder in the help says which kind they are.
    fn values(&self, arg: &Arg, partial: &str) -> Vec<String> {
        let placeholder = arg.get_value_names().and_then(|names| names.first());
        // Outside a repository there is nothing to offer, and an error would garble the prompt.
        match placeholder.map(|name| name.as_str()) {
            Some("TASK") => task_ids(&self.folder, partial).unwrap_or_default(),
            Some("BRANCH" | "REF") => tasks_and_branches(&self.folder, partial).unwrap_or_default(),
            Some("M" | "MODEL") => catalog::aliases()
                .map(|alias| alias.name)
                .chain(["default", "none"])
                .map(String::from)
                .collect(),
            _ => arg
                .get_possible_values()
                .iter()
                .map(|value| value.get_name().into())
                .collect(),
        }
    }
}

/// Whether `word` is the long or the short form of `option`.
fn is_named(option: &Arg, word: &str) -> bool {
    match word.strip_prefix("--") {
        Some(long) => option.get_long() == Some(long),
        None => option
            .get_short()
            .is_some_and(|short| word == format!("-{short}")),
    }
}

/// Lists the open tasks, and the merged ones too once a letter is typed or if none is open.
fn task_ids(folder: &Path, partial: &str) -> Result<Vec<String>> {
    let repo = Repo::discover(folder, &crate::projects::CONVENTIONS)?;
    let mut places = ledger::places(&repo, &audit::main_branch(&repo)?, partial)?;
    if partial.is_empty() && places.iter().any(|place| !place.merged) {
        places.retain(|place| !place.merged);
    }
    Ok(places.iter().map(|place| place.id.to_string()).collect())
}

/// Lists the tasks, and then the branches.
fn tasks_and_branches(folder: &Path, partial: &str) -> Result<Vec<String>> {
    let mut names = task_ids(folder, partial)?;
    for (branch, _) in Repo::discover(folder, &crate::projects::CONVENTIONS)?.branches()? {
        // A task's branch would only repeat its id, so it waits until a letter is typed.
        if !partial.is_empty() || !branch.starts_with("agent/") {
            names.push(branch);
        }
    }
    Ok(names)
}
