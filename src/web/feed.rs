//! What one job has said so far. A reader who comes late, or reloads, gets it from the start.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::error::Error;
use crate::event::Event;
use crate::record;

/// How much streamed text is kept of one step.
const STEP_BYTES: usize = 32 << 10;

/// How much streamed text is kept of a whole job.
const JOB_BYTES: usize = 1 << 20;

/// The least time between two reports of progress.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

/// The events of one job, and whether it has been asked to stop.
#[derive(Default)]
pub struct Feed {
    log: Mutex<EventLog>,
    is_cancelled: AtomicBool,
}

/// The events that a reader has not had yet.
pub struct EventBatch {
    pub events: Vec<Value>,
    /// Whether the job has ended, so that no more will come.
    pub is_last: bool,
}

#[derive(Default)]
struct EventLog {
    /// The events as the API sends them.
    events: Vec<Value>,
    /// The bytes of streamed text since the latest step began.
    step_bytes: usize,
    job_bytes: usize,
    last_progress: Option<Instant>,
    has_ended: bool,
}

impl EventLog {
    fn add_text(&mut self, kind: &str, text: &str) {
        self.events.push(json!({"type": kind, "text": text}));
    }

    /// Adds a piece of a model's reply or a command's output, up to the limits. Every event stays in
    /// memory, and a command can print without end.
    fn add_streamed(&mut self, kind: &str, text: &str) {
        if text.is_empty() || self.step_bytes >= STEP_BYTES || self.job_bytes >= JOB_BYTES {
            return;
        }
        let mut kept = text[..text.ceil_char_boundary(STEP_BYTES)].to_owned();
        self.step_bytes += kept.len();
        self.job_bytes += kept.len();
        if self.step_bytes >= STEP_BYTES {
            kept += "\n[the rest is left out]\n";
        }
        self.add_text(kind, &kept);
    }

    fn add_progress(&mut self, progress: Value) {
        if self
            .last_progress
            .is_none_or(|last| last.elapsed() >= PROGRESS_INTERVAL)
        {
            self.last_progress = Some(Instant::now());
            self.events.push(progress);
        }
    }
}

/// The event that ends every stream.
pub fn end(error: Option<&Error>) -> Value {
    json!({"type": "end", "error": error})
}

impl Feed {
    fn log(&self) -> MutexGuard<'_, EventLog> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, event: Event) {
        let mut log = self.log();
        match event {
            Event::Step(text) => {
                log.step_bytes = 0;
                let step = json!({"type": "step", "text": text, "at": Timestamp::now()});
                log.events.push(step);
            }
            Event::Prompted => {
                let prompted = json!({"type": "prompted", "at": Timestamp::now()});
                log.events.push(prompted);
            }
            Event::Stream(text) => log.add_streamed("text", &text),
            Event::Output(text) => log.add_streamed("output", &text),
            Event::Progress { done, total, unit } => {
                let unit = record::word(unit);
                log.add_progress(
                    json!({"type": "progress", "done": done, "total": total, "unit": unit}),
                );
            }
            Event::Running(progress) => {
                let text = progress.to_string();
                log.add_progress(json!({"type": "running", "text": text}));
            }
            Event::Info(text) => log.add_text("info", &text),
            Event::Notice(text) => log.add_text("notice", &text),
            Event::Committed => log.events.push(json!({"type": "committed"})),
        }
    }

    /// Adds the last event. Only the first call counts.
    pub fn end(&self, error: Option<&Error>) {
        let mut log = self.log();
        if !log.has_ended {
            log.has_ended = true;
            log.events.push(end(error));
        }
    }

    pub fn has_ended(&self) -> bool {
        self.log().has_ended
    }

    /// The events after the first `read`.
    pub fn since(&self, read: usize) -> EventBatch {
        let log = self.log();
        EventBatch {
            events: log.events.get(read..).unwrap_or_default().into(),
            is_last: log.has_ended,
        }
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }
}
