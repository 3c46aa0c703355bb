//! Results go to standard output, and everything else to standard error.

use std::io::{self, BufRead, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde_json::json;

use super::progress::ProgressDisplay;
use super::terminal;
use crate::error::{Context, Error, Kind, Result};
use crate::event::{Event, Events};
use crate::text::{self, printable};

/// The program's exit status. Where a command has several outcomes, it gives the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExitStatus {
    /// The job is done: the change is verified or allowed.
    Done = 0,
    /// The change is not verified, or is blocked.
    Refused = 1,
    /// The usage or the input is wrong.
    BadInput = 2,
    /// A task waits for the answer to its question.
    NeedsAnswer = 3,
    /// The job could not be done.
    Failed = 4,
}

impl ExitStatus {
    /// Gives the status for a verdict.
    pub fn of(passed: bool) -> Self {
        if passed { Self::Done } else { Self::Refused }
    }
}

/// Writes to the user: results, progress, errors and questions.
#[derive(Clone)]
pub struct Output {
    /// Whether results are printed as JSON.
    pub json: bool,
    may_page: bool,
    /// The folder in which git's settings for colour and the pager are read.
    folder: PathBuf,
    progress: Arc<Mutex<ProgressDisplay>>,
}

impl Output {
    /// Sets up the output as the global options ask.
    pub fn new(json: bool, may_page: bool, folder: PathBuf) -> Self {
        Self {
            json,
            may_page,
            folder,
            progress: Arc::default(),
        }
    }

    /// Makes the channel through which the library reports its progress.
    pub fn events(&self) -> Events {
        let output = self.clone();
        Events::new(move |event| output.progress().show(event))
    }

    /// Locks the display on standard error.
    fn progress(&self) -> MutexGuard<'_, ProgressDisplay> {
        // A panic on another thread is no reason to stop printing.
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a result safe for a terminal, and colours it if it goes to one.
    fn shown(&self, text: &str) -> String {
        let text = printable(text);
        if self.json || text.is_empty() || !io::stdout().is_terminal() {
            return text;
        }
        terminal::paint(&self.folder, text)
    }

    /// Prints `value` with `--json`, and otherwise `text`.
    pub fn result(&self, value: &impl Serialize, text: &str) -> Result<()> {
        self.verbatim(value, &self.shown(text))
    }

    /// Prints a result, through a pager if it is too long for the terminal.
    pub fn paged(&self, value: &impl Serialize, text: &str) -> Result<()> {
        self.progress().end_line();
        let text = self.shown(text);
        let may_page = self.may_page && !self.json && io::stdout().is_terminal();
        if may_page && terminal::page(&self.folder, &text) {
            return Ok(());
        }
        self.verbatim(value, &text)
    }

    /// Prints a result whose text is safe on a terminal as it is.
    pub fn verbatim(&self, value: &impl Serialize, text: &str) -> Result<()> {
        self.progress().end_line();
        if self.json {
            return self.write(&(text::json(value)? + "\n"));
        }
        self.write(text)
    }

    /// Prints a part of a result that is not yet complete. With `--json` it prints nothing, since
    /// the output must be one value.
    pub fn partial(&self, text: &str) -> Result<()> {
        if self.json {
            return Ok(());
        }
        self.result(&(), text)
    }

    /// Writes to standard output. A reader that has gone, such as `head`, is no error.
    pub fn write(&self, text: &str) -> Result<()> {
        match io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("write the result"),
        }
    }

    /// Writes a line to standard error.
    pub fn say(&self, text: impl Into<String>) {
        self.progress().show(Event::Info(text.into()));
    }

    /// Explains an error on standard error, and returns the exit status for it.
    pub fn explain(&self, error: &Error) -> ExitStatus {
        match &error.hint {
            Some(hint) => self.say(format!("error: {error}\nhint: {hint}")),
            None => self.say(format!("error: {error}")),
        }
        match error.kind {
            Kind::Input => ExitStatus::BadInput,
            _ => ExitStatus::Failed,
        }
    }

    /// Reports an error in place of a result.
    pub fn fail(&self, error: &Error) -> ExitStatus {
        let _ = self.result(&json!({"error": error}), "");
        self.explain(error)
    }

    /// Whether a person can see a question and answer it.
    pub fn is_interactive(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Asks the person at the terminal for one line. Returns `None` at the end of input.
    pub fn ask(&self, question: &str) -> Result<Option<String>> {
        self.progress().end_line();
        let _ = write!(io::stderr(), "{}", printable(question));
        // Another thread reads, so that Ctrl-C can end the wait and the worktree is cleaned up.
        let reader = std::thread::spawn(|| io::stdin().lock().lines().next().transpose());
        while !reader.is_finished() {
            crate::interrupt::check()?;
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        let line = reader
            .join()
            .unwrap_or(Ok(None))
            .context("read the answer")?;
        Ok(line.map(|line| line.trim().into()))
    }
}
