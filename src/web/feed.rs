//! What one job has said so far. A reader who comes late, or reloads, gets it from the start.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::error::Error;
use crate::event::Event;
use crate::record;

/// Streamed text that is kept of one step, and of all.
const STEP_BYTES: usize = 32 << 10;
const JOB_BYTES: usize = 1 << 20;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Feed {
    log: Mutex<Log>,
    is_cancelled: AtomicBool,
}

#[derive(Default)]
struct Log {
    events: Vec<Value>,
    step_bytes: usize,
    job_bytes: usize,
    last_progress: Option<Instant>,
    has_ended: bool,
}

pub fn end(error: Option<&Error>) -> Value {
    json!({"type": "end", "error": error})
}

impl Feed {
    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, event: Event) {
        let mut log = self.log();
        let said = |kind: &str, text: &str| json!({"type": kind, "text": text});
        let event = match &event {
            Event::Step(text) => {
                log.step_bytes = 0;
                said("step", text)
            }
            Event::Stream(text) | Event::Output(text) => {
                if text.is_empty() || log.step_bytes >= STEP_BYTES || log.job_bytes >= JOB_BYTES {
                    return;
                }
                let kept = &text[..text.ceil_char_boundary(STEP_BYTES)];
                log.step_bytes += kept.len();
                log.job_bytes += kept.len();
                let note = if log.step_bytes >= STEP_BYTES {
                    "\n[the rest is left out]\n"
                } else {
                    ""
                };
                said(
                    if matches!(event, Event::Stream(_)) {
                        "text"
                    } else {
                        "output"
                    },
                    &format!("{kept}{note}"),
                )
            }
            Event::Progress { .. }
                if log
                    .last_progress
                    .is_some_and(|at| at.elapsed() < PROGRESS_INTERVAL) =>
            {
                return;
            }
            Event::Progress { done, total, unit } => {
                log.last_progress = Some(Instant::now());
                json!({"type": "progress", "done": done, "total": total, "unit": record::word(unit)})
            }
            Event::Info(text) => said("info", text),
            Event::Notice(text) => said("notice", text),
            Event::Committed => json!({"type": "committed"}),
        };
        log.events.push(event);
    }

    pub fn end(&self, error: Option<&Error>) {
        let mut log = self.log();
        if !std::mem::replace(&mut log.has_ended, true) {
            log.events.push(end(error));
        }
    }

    pub fn has_ended(&self) -> bool {
        self.log().has_ended
    }

    /// The events after the first `read`, and whether they are the last.
    pub fn since(&self, read: usize) -> (Vec<Value>, bool) {
        let log = self.log();
        (
            log.events.get(read..).unwrap_or_default().into(),
            log.has_ended,
        )
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }
}
