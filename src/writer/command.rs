//! The user's `--with` command, or their `--agent`. It goes on from its own last attempt.

use std::time::Duration;

use minijinja::context;
use serde::Serialize;

use super::{Brief, Draft, Ending, Problem, Writer, weakened, wish};
use crate::agent::{Agent, templates};
use crate::clients::Client;
use crate::error::{Error, Result};
use crate::event::Events;
use crate::git::{Oid, Omission};
use crate::record::Intent;
use crate::runner;
use crate::verify::FailingCheck;
use crate::workdir::Exit;
use crate::workdir::{Captured, Workdir};
use crate::{secrets, text, yaml};

/// How much of a failing check's output another agent gets.
const OUTPUT_BYTES: usize = 8 << 10;

pub enum Command {
    /// It reads the intent as YAML.
    Script(String),
    /// It reads a prompt.
    Agent(&'static Client),
}

#[derive(Serialize)]
struct Input<'a> {
    #[serde(flatten)]
    intent: &'a Intent,
    #[serde(skip_serializing_if = "Option::is_none")]
    feedback: Option<String>,
}

impl Command {
    fn feedback(&self, brief: &Brief) -> Option<String> {
        let whole =
            |output: &str| text::abridge(&runner::strip_noise(output), OUTPUT_BYTES).into_owned();
        Some(match (brief.problem?, self) {
            (Problem::Checks(all), Self::Script(_)) => {
                FailingCheck::worst(all)?.describe(brief.intent, runner::useful_lines)
            }
            (Problem::Checks(all), Self::Agent(_)) => all
                .iter()
                .map(|one| one.describe(brief.intent, whole))
                .collect::<Vec<_>>()
                .join("\n\n"),
            (Problem::Weakened(results), _) => weakened(results),
            (Problem::Review(review), _) => wish(review),
        })
    }

    /// The script, and its standard input.
    fn call(&self, brief: &Brief) -> Result<(String, String)> {
        let (intent, feedback) = (brief.intent, self.feedback(brief));
        match self {
            Self::Script(script) => Ok((
                script.clone(),
                yaml::write_unscrubbed(&Input { intent, feedback })?,
            )),
            Self::Agent(Client {
                program, headless, ..
            }) => {
                let checks: Vec<_> = brief.checks.iter().map(|check| &check.command).collect();
                let values = context! { checks, feedback, listed => brief.options.files, ..templates::about(intent) };
                Ok((
                    format!("{program} {headless}"),
                    secrets::mask(&templates::render("other_agent.md", values)?),
                ))
            }
        }
    }

    /// Another agent's name, with its version as it states that.
    fn version(&self, workdir: &Workdir) -> Result<Option<String>> {
        let Self::Agent(Client { name, program, .. }) = self else {
            return Ok(None);
        };
        let (script, limit) = (
            format!("{program} --version 2>/dev/null"),
            Duration::from_secs(60),
        );
        let said = workdir.shell_at("").run_own(
            &script,
            workdir.worktree().path(),
            "",
            limit,
            &Events::silent(),
        )?;
        let is_version =
            |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.');
        let version = said
            .output
            .split_whitespace()
            .map(|word| word.trim_matches(['v', '.']))
            .find(is_version);
        Ok(Some(text::shorten(
            &format!("{name} {}", version.unwrap_or("(version unknown)")),
            80,
        )))
    }
}

impl Writer for Command {
    fn name(&self) -> &'static str {
        match self {
            Self::Script(_) => "a command",
            Self::Agent(client) => client.name,
        }
    }

    fn require_ready(&self, workdir: &Workdir, _: Oid) -> Result<()> {
        match self {
            Self::Agent(Client {
                program, install, ..
            }) if workdir.shell_at("").program(program).is_none() => {
                Err(Error::input(format!("`{program}` is not on the PATH")).hint(*install))
            }
            _ => Ok(()),
        }
    }

    fn write(
        &mut self,
        brief: &Brief,
        workdir: &mut Workdir,
        _: Option<&mut Agent>,
    ) -> Result<Draft> {
        let ((script, input), writer) = (self.call(brief)?, self.version(workdir)?);
        let Captured {
            finished,
            tree,
            dropped,
        } = workdir.capture(brief.tree, |workdir, folder| {
            workdir
                .events()
                .step(format!("Running {}", text::shorten(&script, 100)));
            workdir
                .shell_at("")
                .run_own(&script, folder, &input, Duration::MAX, workdir.events())
        })?;
        for path in &dropped {
            workdir.worktree().note_omission(path, Omission::Ignored);
        }
        if !dropped.is_empty() {
            let dropped = text::some_of(&dropped);
            workdir.events().notice(format!(
                "git ignores these, so they are neither committed nor checked: {dropped}"
            ));
        }
        let who = writer.as_deref().unwrap_or("the --with command");
        let failed = |how: String| Ending::Failed(Error::failure(format!("{who} {how}")));
        let ending = match finished.map(|finished| finished.exit) {
            Ok(Exit::Status(0)) => Ending::Done,
            Ok(Exit::Status(status)) => failed(format!("exited with status {status}")),
            Ok(Exit::TimedOut) => failed("ran out of time".into()),
            Err(error) => Ending::Failed(error),
        };
        Ok(Draft {
            writer,
            ..Draft::new(tree, ending)
        })
    }
}
