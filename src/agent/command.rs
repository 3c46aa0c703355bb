//! The `run` tool: its declaration, and how a command's result is told.

use serde_json::json;

use super::browse::Browser;
use super::steps::Observation;
use crate::error::{Error, Result};
use crate::model::Tool;
use crate::workdir::{Captured, Exit, Finished, Workdir};
use crate::{runner, text};

pub fn tool() -> Tool {
    // A long `maxLength` is more than llama-server can make a grammar of.
    Tool::new(
        "run",
        "Run a shell command at the repository's root, without git or a network",
        json!({"command": {"type": "string"}}),
    )
}

/// Says in a few words how a command went, by its tests where it ran any.
pub fn exit_summary(finished: &Finished) -> String {
    match (&finished.exit, runner::test_counts(&finished.output)) {
        (Exit::TimedOut, _) => "out of time".into(),
        (_, Some(tests)) if tests.failed > 0 => format!("{} failed", tests.failed),
        (Exit::Status(0), Some(tests)) => format!("{} passed", tests.passed),
        (Exit::Status(status), _) => format!("exit status {status}"),
    }
}

impl Browser<'_> {
    /// Runs a model's command on this tree. `None` where it cannot be confined.
    pub fn run(&self, workdir: &mut Workdir, command: &str) -> Result<Option<Captured>> {
        if command.contains('\0') {
            return Err(Error::input("a command cannot hold a NUL character"));
        }
        workdir.run_models_command(self.tree, command)
    }

    /// Runs a model's command on this tree, and throws away whatever it changes.
    pub(super) fn try_out(&self, workdir: &mut Workdir, command: &str) -> Result<Observation> {
        let Some(captured) = self.run(workdir, command)? else {
            return Err(Error::input("no sandbox confines commands here"));
        };
        let finished = captured.finished?;
        workdir.prepare(self.tree)?;
        let mut notes = Vec::new();
        if !self.repo.changes(self.tree, captured.tree)?.is_empty() {
            notes.push("Its changes to files were thrown away.".into());
        }
        let status = exit_summary(&finished);
        Ok(self.command_result(command, &status, &finished.output, notes))
    }

    /// What the model and people are told of a command that has run.
    pub fn command_result(
        &self,
        command: &str,
        status: &str,
        output: &str,
        notes: Vec<String>,
    ) -> Observation {
        // Only a test runner's lines can be told to be noise. Any other output may be a file or a
        // value, of which every blank line counts.
        let telling = match runner::test_counts(output) {
            Some(_) => runner::strip_noise(output),
            None => output.strip_suffix('\n').unwrap_or(output).into(),
        };
        let mut lines = Vec::new();
        if !telling.is_empty() {
            lines.push(text::abridge(&telling, self.room).into_owned());
        }
        lines.push(format!("[{status}]"));
        lines.extend(notes);
        Observation {
            line: format!("run {}: {status}", text::shorten(command, 80)),
            text: lines.join("\n"),
        }
    }
}
