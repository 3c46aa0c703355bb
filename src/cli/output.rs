//! Results go to standard output, and everything else to standard error.

use std::io::{self, BufRead, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;
use serde_json::json;

use super::progress::Progress;
use super::terminal;
use crate::error::{Context, Error, Kind, Result};
use crate::event::{Event, Events};
use crate::text::{self, printable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Done = 0,
    Refused = 1,
    BadInput = 2,
    NeedsAnswer = 3,
    Failed = 4,
}

impl Status {
    pub fn of(passed: bool) -> Self {
        if passed { Self::Done } else { Self::Refused }
    }
}

#[derive(Clone)]
pub struct Output {
    pub json: bool,
    may_page: bool,
    /// Where git's settings are read.
    folder: PathBuf,
    progress: Arc<Mutex<Progress>>,
}

impl Output {
    pub fn new(json: bool, may_page: bool, folder: PathBuf) -> Self {
        Self {
            json,
            may_page,
            folder,
            progress: Arc::default(),
        }
    }

    pub fn events(&self) -> Events {
        let output = self.clone();
        Events::new(move |event| {
            output
                .progress
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .show(event)
        })
    }

    fn settle(&self) {
        self.progress
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .settle();
    }

    fn shown(&self, text: &str) -> String {
        match !self.json && !text.is_empty() && io::stdout().is_terminal() {
            true => terminal::paint(&self.folder, printable(text)),
            false => printable(text),
        }
    }

    /// Prints `value` with `--json`, and otherwise `text`.
    pub fn result(&self, value: &impl Serialize, text: &str) -> Result<()> {
        self.verbatim(value, &self.shown(text))
    }

    /// Like [`Self::result`], through a pager if it is too long for the terminal.
    pub fn paged(&self, value: &impl Serialize, text: &str) -> Result<()> {
        self.settle();
        let text = self.shown(text);
        match self.may_page
            && !self.json
            && io::stdout().is_terminal()
            && terminal::page(&self.folder, &text)
        {
            true => Ok(()),
            false => self.verbatim(value, &text),
        }
    }

    /// For text that is safe on a terminal as it is.
    pub fn verbatim(&self, value: &impl Serialize, text: &str) -> Result<()> {
        self.settle();
        let text = match self.json {
            true => text::json(value)? + "\n",
            false => text.into(),
        };
        self.write(&text)
    }

    /// A reader that has gone is no error.
    pub fn write(&self, text: &str) -> Result<()> {
        match io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("write the result"),
        }
    }

    pub fn say(&self, text: impl Into<String>) {
        self.progress
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .show(Event::Info(text.into()));
    }

    /// Explains an error on standard error.
    pub fn explain(&self, error: &Error) -> Status {
        let hint = error
            .hint
            .as_ref()
            .map(|hint| format!("\nhint: {hint}"))
            .unwrap_or_default();
        self.say(format!("error: {error}{hint}"));
        if error.kind == Kind::Input {
            Status::BadInput
        } else {
            Status::Failed
        }
    }

    /// Reports an error in place of a result.
    pub fn fail(&self, error: &Error) -> Status {
        let _ = self.result(&json!({"error": error}), "");
        self.explain(error)
    }

    pub fn is_interactive(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// One line from the person at the terminal; `None` at the end of input.
    pub fn ask(&self, question: &str) -> Result<Option<String>> {
        self.settle();
        let _ = write!(io::stderr(), "{}", printable(question));
        // Read aside, so that Ctrl-C can end the wait and the worktree is cleaned up.
        let reader = std::thread::spawn(|| io::stdin().lock().lines().next().transpose());
        while !reader.is_finished() {
            crate::interrupt::check()?;
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        Ok(reader
            .join()
            .unwrap_or(Ok(None))
            .context("read the answer")?
            .map(|line| line.trim().into()))
    }
}
