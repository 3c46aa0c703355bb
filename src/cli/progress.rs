//! Shows events on standard error: a live line on a terminal, and plain lines in a log.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};

use crate::event::{Event, RunProgress, Unit};
use crate::text::printable;

/// How often a log gets a line of progress.
const LOG_INTERVAL: Duration = Duration::from_secs(5);

/// The longest that a log waits for a line about a running check.
const MAX_LOG_INTERVAL: Duration = Duration::from_secs(60);

/// What is on standard error at the moment.
#[derive(Default)]
pub struct ProgressDisplay {
    /// The live line, which clears itself when it is dropped.
    spinner: Option<ProgressBar>,
    /// When the last whole line was written.
    last_line: Option<Instant>,
    /// Whether streamed text has left the cursor inside a line.
    mid_line: bool,
}

impl ProgressDisplay {
    /// Shows one event.
    pub fn show(&mut self, event: Event) {
        match event {
            Event::Step(text) => {
                self.line(&text);
                self.spinner = io::stderr().is_terminal().then(spinner);
            }
            Event::Progress { done, total, unit } => self.amount(done, total, unit),
            Event::Running(progress) => self.running(progress),
            Event::Stream(text) => self.stream(&text),
            Event::Prompted => {
                if let Some(spinner) = &self.spinner {
                    spinner.set_message("waiting for the model");
                }
            }
            Event::Output(_) | Event::Committed => {}
            Event::Info(text) => self.line(&text),
            Event::Notice(text) => self.line(&format!("note: {text}")),
        }
    }

    /// Shows how far the current step has come.
    fn amount(&mut self, done: u64, total: u64, unit: Unit) {
        let amount = match unit {
            Unit::Bytes => format!("{} of {}", HumanBytes(done), HumanBytes(total)),
            Unit::Tensors => format!("{done} of {total} tensors"),
            Unit::Tokens => format!("read {done} of {total} tokens"),
            Unit::Written => format!("wrote {done} tokens"),
        };
        // Streamed text removes the spinner, and the model may then go on writing unseen.
        if unit == Unit::Written && self.spinner.is_none() && io::stderr().is_terminal() {
            self.end_line();
            self.spinner = Some(spinner());
        }
        if let Some(spinner) = &self.spinner {
            spinner.set_message(amount);
        } else if self.last_line.is_none_or(|at| at.elapsed() >= LOG_INTERVAL) {
            self.line(&format!("  {amount}"));
        }
    }

    /// Shows how far a check has come.
    fn running(&mut self, progress: RunProgress) {
        if io::stderr().is_terminal() {
            if self.spinner.is_none() {
                self.end_line();
            }
            let spinner = self.spinner.get_or_insert_with(spinner);
            // The live line has the time so far already.
            if progress.done > 0 || progress.total.is_some() || progress.seconds_left.is_some() {
                spinner.set_message(progress.to_string());
            }
            return;
        }
        // The lines grow rarer, since an agent pays for each one that it reads.
        let interval =
            Duration::from_secs(progress.seconds / 2).clamp(LOG_INTERVAL, MAX_LOG_INTERVAL);
        if self.last_line.is_none_or(|at| at.elapsed() >= interval) {
            self.line(&format!("  {progress}"));
        }
    }

    /// Leaves the cursor at the start of an empty line.
    pub fn end_line(&mut self) {
        self.spinner = None;
        if std::mem::take(&mut self.mid_line) {
            let _ = writeln!(io::stderr());
        }
    }

    /// Writes a whole line.
    fn line(&mut self, text: &str) {
        self.end_line();
        let _ = writeln!(io::stderr(), "{}", printable(text));
        self.last_line = Some(Instant::now());
    }

    /// Writes a piece of streamed text, behind a margin that sets it apart from git-agent's own
    /// words.
    fn stream(&mut self, text: &str) {
        for piece in printable(&text.replace('\r', "")).split_inclusive('\n') {
            self.spinner = None;
            let margin = if self.mid_line { "" } else { "  | " };
            let _ = write!(io::stderr(), "{margin}{piece}");
            self.mid_line = !piece.ends_with('\n');
        }
    }
}

/// Starts a live line that shows the elapsed time.
fn spinner() -> ProgressBar {
    let style =
        ProgressStyle::with_template("  {spinner} {elapsed} {msg}").expect("a valid template");
    let spinner = ProgressBar::new_spinner()
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(200));
    spinner
}
