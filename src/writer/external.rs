//! A program as a writer: the user's `--with` command, or an `--agent` that does not speak ACP. It is
//! started anew for each round, and goes on from its own last attempt.

use std::time::Duration;

use serde::Serialize;

use super::{Brief, Draft, Ending, Problem, Writer, briefing, claims};
use crate::agent::Agent;
use crate::clients::Client;
use crate::error::{Error, Result};
use crate::event::Events;
use crate::git::{Oid, Omission};
use crate::record::Intent;
use crate::verify::FailingCheck;
use crate::workdir::{Exit, Finished, Workdir};
use crate::{runner, text, yaml};

/// How long another agent may take to state its version.
const VERSION_TIME: Duration = Duration::from_secs(60);

/// A program that edits the worktree.
pub enum ExternalWriter {
    /// A shell command, which reads the intent as YAML.
    Script(String),
    /// Another coding agent, which reads a prompt.
    Agent(&'static Client),
}

/// What a script reads on its standard input.
#[derive(Serialize)]
struct ScriptInput<'a> {
    #[serde(flatten)]
    intent: &'a Intent,
    #[serde(skip_serializing_if = "Option::is_none")]
    feedback: Option<String>,
    /// Its number, if it is one of several writers.
    #[serde(skip_serializing_if = "Option::is_none")]
    writer: Option<usize>,
}

impl ExternalWriter {
    /// The shell command that starts the program.
    fn command(&self) -> String {
        match self {
            Self::Script(script) => script.clone(),
            Self::Agent(client) => client.command(),
        }
    }

    /// What the program reads on its standard input.
    fn input(&self, brief: &Brief) -> Result<String> {
        match self {
            Self::Script(_) => yaml::write_unscrubbed(&ScriptInput {
                intent: brief.intent,
                feedback: script_feedback(brief),
                writer: brief.place.map(|place| place.number),
            }),
            Self::Agent(_) => briefing::first_prompt(brief, false),
        }
    }

    /// Another agent's name, with its version as it states that.
    fn name_and_version(&self, workdir: &Workdir) -> Result<Option<String>> {
        let Self::Agent(client) = self else {
            return Ok(None);
        };
        let command = format!("{} --version 2>/dev/null", client.program);
        let folder = workdir.worktree().path();
        let shell = workdir.shell_at("");
        let finished = shell.run_own(&command, folder, "", VERSION_TIME, &Events::silent())?;
        let version = finished
            .output
            .split_whitespace()
            .map(|word| word.trim_matches(['v', '.']))
            .find(|word| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.'))
            .unwrap_or("(version unknown)");
        Ok(Some(text::shorten(
            &format!("{} {version}", client.name),
            80,
        )))
    }
}

impl Writer for ExternalWriter {
    fn name(&self) -> &'static str {
        match self {
            Self::Script(_) => "a command",
            Self::Agent(client) => client.name,
        }
    }

    fn can_add_proof(&self) -> bool {
        matches!(self, Self::Agent(_))
    }

    fn require_ready(&self, workdir: &Workdir, _tree: Oid) -> Result<()> {
        match self {
            Self::Script(_) => Ok(()),
            Self::Agent(client) => require_installed(client, workdir),
        }
    }

    fn write(
        &mut self,
        brief: &Brief,
        workdir: &mut Workdir,
        _agent: Option<&mut Agent>,
    ) -> Result<Draft> {
        let command = self.command();
        let input = self.input(brief)?;
        let other_agent = self.name_and_version(workdir)?;
        let captured = workdir.capture(brief.tree, |workdir, folder| {
            let events = workdir.events();
            events.step(format!("Running {}", text::shorten(&command, 100)));
            // It is no check, so only the run's own deadline limits it.
            let shell = workdir.shell_at("");
            shell.run_own(&command, folder, &input, Duration::MAX, events)
        })?;
        mention_ignored(workdir, &captured.dropped);
        let who = other_agent.as_deref().unwrap_or("the --with command");
        let output = captured.finished.as_ref().map_or("", |it| &it.output);
        let claims = claims::printed(output, &input, brief.intent);
        let ending = ending_of(who, captured.finished);
        Ok(Draft {
            claims,
            other_agent,
            ..Draft::new(captured.tree, ending)
        })
    }
}

/// What a script is told about its last attempt. Of several failures it gets only the worst.
fn script_feedback(brief: &Brief) -> Option<String> {
    let Problem::Checks(failing) = brief.problem? else {
        return briefing::feedback(brief);
    };
    let worst = FailingCheck::worst(failing)?;
    Some(worst.describe(brief.intent, runner::useful_lines))
}

/// Fails if the user lacks the program of `client`.
pub fn require_installed(client: &Client, workdir: &Workdir) -> Result<()> {
    if workdir.shell_at("").program(client.program).is_none() {
        let problem = format!("`{}` is not on the PATH", client.program);
        return Err(Error::input(problem).hint(client.install));
    }
    Ok(())
}

/// Tells the user and the evidence of files that the program wrote and git ignores.
pub fn mention_ignored(workdir: &Workdir, paths: &[String]) {
    if paths.is_empty() {
        return;
    }
    for path in paths {
        workdir.worktree().note_omission(path, Omission::Ignored);
    }
    workdir.events().notice(format!(
        "git ignores these, so they are neither committed nor checked: {}",
        text::some_of(paths)
    ));
}

/// How the writing ended, by the exit of the program that is called `who`.
fn ending_of(who: &str, finished: Result<Finished>) -> Ending {
    // A program may stop in the middle of a file, so no failure counts as merely cut short.
    let error = match finished.map(|finished| finished.exit) {
        Ok(Exit::Status(0)) => return Ending::Done,
        Ok(Exit::Status(status)) => Error::failure(format!("{who} exited with status {status}")),
        Ok(Exit::TimedOut) => Error::failure(format!("{who} ran out of time")),
        Err(error) => error,
    };
    Ending::Failed(error)
}
