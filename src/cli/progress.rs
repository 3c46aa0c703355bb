//! Shows events on standard error: a live line on a terminal, and plain lines in a log.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};

use crate::event::{Event, Unit};
use crate::text::printable;

/// How often a log gets a line of progress.
const LOG_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Progress {
    spinner: Option<ProgressBar>,
    last_line: Option<Instant>,
    /// Streamed text has left the cursor inside a line.
    mid_line: bool,
}

impl Progress {
    pub fn show(&mut self, event: Event) {
        match event {
            Event::Step(text) => {
                self.line(&text);
                self.spinner = io::stderr().is_terminal().then(spinner);
            }
            Event::Progress { done, total, unit } => {
                let amount = match unit {
                    Unit::Bytes => format!("{} of {}", HumanBytes(done), HumanBytes(total)),
                    Unit::Tensors => format!("{done} of {total} tensors"),
                    Unit::Tokens => format!("read {done} of {total} tokens"),
                    Unit::Written => format!("wrote {done} tokens"),
                };
                if unit == Unit::Written && self.spinner.is_none() && io::stderr().is_terminal() {
                    self.settle();
                    self.spinner = Some(spinner());
                }
                match &self.spinner {
                    Some(spinner) => spinner.set_message(amount),
                    None if self.last_line.is_none_or(|at| at.elapsed() >= LOG_INTERVAL) => {
                        self.line(&format!("  {amount}"))
                    }
                    None => {}
                }
            }
            Event::Stream(text) => self.stream(&text),
            Event::Output(_) | Event::Committed => {}
            Event::Info(text) => self.line(&text),
            Event::Notice(text) => self.line(&format!("note: {text}")),
        }
    }

    /// Leaves the cursor at the start of an empty line.
    pub fn settle(&mut self) {
        self.spinner = None;
        if std::mem::take(&mut self.mid_line) {
            let _ = writeln!(io::stderr());
        }
    }

    fn line(&mut self, text: &str) {
        self.settle();
        let _ = writeln!(io::stderr(), "{}", printable(text));
        self.last_line = Some(Instant::now());
    }

    /// A margin sets streamed text apart from git-agent's own words.
    fn stream(&mut self, text: &str) {
        for piece in printable(&text.replace('\r', "")).split_inclusive('\n') {
            self.spinner = None;
            let _ = write!(
                io::stderr(),
                "{}{piece}",
                if self.mid_line { "" } else { "  | " }
            );
            self.mid_line = !piece.ends_with('\n');
        }
    }
}

fn spinner() -> ProgressBar {
    let style =
        ProgressStyle::with_template("  {spinner} {elapsed} {msg}").expect("a valid template");
    let spinner = ProgressBar::new_spinner()
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(200));
    spinner
}
