//! Progress, reported as values that each front door shows in its own way.

use std::fmt;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Bytes,
    Tensors,
    /// Of a prompt.
    Tokens,
    /// Tokens of replies that are not streamed. Their total is not known.
    Written,
}

/// How far a check's command has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunProgress {
    /// The tests that have ended. It stays 0 for a command that names none.
    pub done: u64,
    pub total: Option<u64>,
    /// The time so far.
    pub seconds: u64,
    pub seconds_left: Option<u64>,
}

impl fmt::Display for RunProgress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut parts = Vec::new();
        match (self.done, self.total) {
            (done, Some(total)) => parts.push(format!("{done} of {total} tests")),
            (0, None) => {}
            (1, None) => parts.push("1 test".into()),
            (done, None) => parts.push(format!("{done} tests")),
        }
        match self.seconds_left {
            // Steps of five seconds claim no more than an estimate knows.
            Some(left) => parts.push(format!("about {} left", span(left.next_multiple_of(5)))),
            None if self.total.is_none() => parts.push(format!("{} so far", span(self.seconds))),
            None => {}
        }
        f.write_str(&parts.join(", "))
    }
}

fn span(seconds: u64) -> String {
    if seconds < 120 {
        format!("{seconds} s")
    } else {
        format!("{} min", (seconds + 30) / 60)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A wait begins, and lasts until the next event that is not about how far it is.
    Step(String),
    /// How far the current step is.
    Progress { done: u64, total: u64, unit: Unit },
    /// How far the check is that the current step runs.
    Running(RunProgress),
    /// The next piece of a model's reply or of a command's output.
    Stream(String),
    /// The next piece of a check's output, which a terminal is spared.
    Output(String),
    /// The model has been sent a prompt, so the wait is now for its reply.
    Prompted,
    /// The task's branch has a new commit.
    Committed,
    /// A result along the way.
    Info(String),
    /// Something that the user may not expect.
    Notice(String),
}

#[derive(Clone)]
pub struct Events(Arc<dyn Fn(Event) + Send + Sync>);

impl Events {
    pub fn new(show: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self(Arc::new(show))
    }

    pub fn silent() -> Self {
        Self::new(|_| {})
    }

    pub fn send(&self, event: Event) {
        self.0(event);
    }

    pub fn step(&self, text: impl Into<String>) {
        self.0(Event::Step(text.into()));
    }

    pub fn progress(&self, done: u64, total: u64, unit: Unit) {
        self.0(Event::Progress { done, total, unit });
    }

    pub fn stream(&self, text: impl Into<String>) {
        self.0(Event::Stream(text.into()));
    }

    /// Passes on what is streamed as a check's output.
    pub fn of_check(&self) -> Self {
        let events = self.clone();
        Self::new(move |event| {
            events.0(if let Event::Stream(text) = event {
                Event::Output(text)
            } else {
                event
            })
        })
    }

    pub fn committed(&self) {
        self.0(Event::Committed);
    }

    pub fn info(&self, text: impl Into<String>) {
        self.0(Event::Info(text.into()));
    }

    pub fn notice(&self, text: impl Into<String>) {
        self.0(Event::Notice(text.into()));
    }
}
