//! The routes that stream what a job says, as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::feed::{self, EventBatch, Feed};
use super::refusal::Refusal;
use super::{POLL, ServerState};
use crate::ledger::Local;

/// Where a stream's events come from.
enum EventSource {
    /// A job of this server.
    Job(Arc<Feed>),
    /// A task that another process may be running. Only its end is known.
    Elsewhere(Local),
    /// Nothing runs, so the stream ends at once.
    Nothing,
}

impl EventSource {
    /// The events after the first `sent`.
    fn since(&self, sent: usize) -> EventBatch {
        match self {
            Self::Job(feed) => feed.since(sent),
            Self::Elsewhere(local) if local.is_held() => {
                let mut events = Vec::new();
                if sent == 0 {
                    events.push(json!({"type": "step", "text": "Running in another process"}));
                }
                EventBatch {
                    events,
                    is_last: false,
                }
            }
            Self::Elsewhere(_) | Self::Nothing => EventBatch {
                events: vec![feed::end(None)],
                is_last: true,
            },
        }
    }
}

/// One caller's place in a stream.
struct Subscription {
    source: EventSource,
    sent: usize,
    has_ended: bool,
}

impl Subscription {
    /// Waits for further events. `None` once the last has been returned.
    async fn next_events(&mut self) -> Option<Vec<Value>> {
        while !self.has_ended {
            let batch = self.source.since(self.sent);
            self.sent += batch.events.len();
            self.has_ended = batch.is_last;
            if !batch.events.is_empty() {
                return Some(batch.events);
            }
            tokio::time::sleep(POLL).await;
        }
        None
    }
}

/// A response that sends all of `source`'s events, from its first to its end.
fn follow(source: EventSource) -> impl IntoResponse {
    let subscription = Subscription {
        source,
        sent: 0,
        has_ended: false,
    };
    let batches = stream::unfold(subscription, |mut subscription| async move {
        let events = subscription.next_events().await?;
        Some((stream::iter(events), subscription))
    });
    let events = batches
        .flatten()
        .map(|event| Ok::<_, Infallible>(Event::default().data(event.to_string())));
    Sse::new(events).keep_alive(KeepAlive::default())
}

/// Streams the latest run of a task.
pub async fn of_task(
    State(server): ServerState,
    Path(name): Path<String>,
) -> Result<impl IntoResponse, Refusal> {
    let source = server.with(move |server, workspace| {
        let id = server.task_named(workspace, &name)?;
        let local = Local::of(&workspace.repo, &id);
        Ok(match server.worker.feed(Some(&id)) {
            // If our job has ended and the task is held, another process has taken it up since.
            Some(feed) if !feed.has_ended() || !local.is_held() => EventSource::Job(feed),
            _ => EventSource::Elsewhere(local),
        })
    });
    Ok(follow(source.await?))
}

/// Streams the newest preview, if that is still being made.
pub async fn of_preview(State(server): ServerState) -> impl IntoResponse {
    follow(match server.worker.feed(None) {
        Some(feed) if !feed.has_ended() => EventSource::Job(feed),
        _ => EventSource::Nothing,
    })
}
