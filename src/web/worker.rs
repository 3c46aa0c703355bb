//! The one thread that has the model, and the queue of jobs that wait for it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use axum::http::StatusCode;
use serde_json::Value;
use tokio::sync::oneshot;

use super::feed::Feed;
use super::jobs::{JobRunner, Work};
use super::refusal::Refusal;
use super::{POLL, Settings};
use crate::error::{Error, Result};
use crate::event::{Event, Events};
use crate::git::Oid;
use crate::interrupt::{self, Alarm};
use crate::record::TaskId;
use crate::text;
use crate::workspace::{Machine, Workspace};

/// How many jobs may wait, besides the one that runs.
pub const MOST_WAITING: usize = 8;

/// How many jobs' events are kept for readers who come late.
const FEEDS_KEPT: usize = 32;

/// What a job's caller is told: a draft, or null once git has the request.
pub type JobResult = Result<Value, Refusal>;

/// The result of a job that has been submitted. Dropping it gives up a preview.
pub struct PendingResult(oneshot::Receiver<JobResult>);

impl PendingResult {
    pub async fn wait(self) -> JobResult {
        // The sender goes without a word only when the worker's thread ends.
        self.0.await.unwrap_or_else(|_| Err(closing()))
    }
}

/// A place in the queue. It is taken before anything is written for its job, so that a full queue
/// leaves no task behind.
pub struct WorkerSlot(Worker);

impl Drop for WorkerSlot {
    fn drop(&mut self) {
        self.0.queue().reserved -= 1;
    }
}

/// Work for the model, with the means to report on it.
struct QueuedJob {
    /// The task that it is about. A preview has none.
    task: Option<TaskId>,
    work: Work,
    feed: Arc<Feed>,
    reply: oneshot::Sender<JobResult>,
}

struct RunningJob {
    feed: Arc<Feed>,
    /// The way to its caller, until that has been answered.
    reply: Option<oneshot::Sender<JobResult>>,
}

impl RunningJob {
    /// Answers the caller, unless it has been answered or has gone.
    fn answer(&mut self, result: JobResult) {
        if let Some(reply) = self.reply.take() {
            let _ = reply.send(result);
        }
    }
}

/// What the routes and the worker's thread share.
#[derive(Default)]
struct JobQueue {
    waiting: VecDeque<QueuedJob>,
    /// How many slots are taken for jobs that are yet to come.
    reserved: usize,
    running: Option<RunningJob>,
    /// The latest jobs' feeds, each with its task, newest last.
    feeds: Vec<(Option<TaskId>, Arc<Feed>)>,
    /// The error that ended each task's latest job, with the commit that the task was left at.
    failures: BTreeMap<TaskId, (Oid, Error)>,
}

impl JobQueue {
    /// Fails if no further job may wait.
    fn require_room(&mut self) -> Result<(), Refusal> {
        // A preview whose caller has gone only holds a place.
        for job in self.take_waiting(|job| job.task.is_none() && job.reply.is_closed()) {
            job.feed.end(None);
        }
        if interrupt::was_signalled() {
            return Err(closing());
        }
        if self.waiting.len() + self.reserved >= MOST_WAITING {
            let message = format!("{MOST_WAITING} requests are already waiting for the model");
            let error = Error::failure(message).hint("try again when one has ended");
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, error));
        }
        Ok(())
    }

    /// Removes the waiting jobs that `is_taken` picks, and returns them.
    fn take_waiting(&mut self, is_taken: impl Fn(&QueuedJob) -> bool) -> VecDeque<QueuedJob> {
        let (taken, kept) = std::mem::take(&mut self.waiting)
            .into_iter()
            .partition(is_taken);
        self.waiting = kept;
        taken
    }

    fn feed(&self, task: Option<&TaskId>) -> Option<&Arc<Feed>> {
        let (_, feed) = self.feeds.iter().rfind(|(own, _)| own.as_ref() == task)?;
        Some(feed)
    }

    fn is_busy_with(&self, task: &TaskId) -> bool {
        self.feed(Some(task)).is_some_and(|feed| !feed.has_ended())
    }

    /// Makes the feed of a job that is about to join the queue.
    fn open_feed(&mut self, task: Option<TaskId>) -> Arc<Feed> {
        let feed = Arc::new(Feed::default());
        let ahead = self.waiting.len() + usize::from(self.running.is_some());
        if ahead > 0 {
            let others = text::count(ahead, "other request");
            feed.add(Event::Step(format!(
                "Waiting for the model, behind {others}"
            )));
        }
        // Only a feed that has ended may go, because an open one is what marks its task as busy.
        if self.feeds.len() >= FEEDS_KEPT
            && let Some(oldest) = self.feeds.iter().position(|(_, old)| old.has_ended())
        {
            self.feeds.remove(oldest);
        }
        self.feeds.push((task, feed.clone()));
        feed
    }
}

/// A handle on the queue, which every route may use.
#[derive(Clone, Default)]
pub struct Worker(Arc<Mutex<JobQueue>>);

impl Worker {
    /// Starts the thread, which ends after a signal.
    pub fn start(settings: &Settings) -> (Self, JoinHandle<Result<()>>) {
        let worker = Self::default();
        let listener = worker.clone();
        let machine = Machine {
            events: Events::new(move |event| listener.hear(event)),
            ..settings.machine.clone()
        };
        let own = worker.clone();
        let folder = settings.folder.clone();
        let thread = std::thread::spawn(move || {
            own.work(&Workspace::open(&folder, machine)?);
            Ok(())
        });
        (worker, thread)
    }

    fn queue(&self) -> MutexGuard<'_, JobQueue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Passes an event of the running job on to its feed.
    fn hear(&self, event: Event) {
        if let Some(running) = &mut self.queue().running {
            // A request is answered as soon as git has it, and the rest is for the feed to tell.
            if event == Event::Committed {
                running.answer(Ok(Value::Null));
            }
            running.feed.add(event);
        }
    }

    /// How many jobs wait.
    pub fn waiting(&self) -> usize {
        self.queue().waiting.len()
    }

    /// The feed of the task's newest job, or of the newest preview for `None`.
    pub fn feed(&self, task: Option<&TaskId>) -> Option<Arc<Feed>> {
        self.queue().feed(task).cloned()
    }

    /// Whether a job for the task runs or waits.
    pub fn is_busy_with(&self, task: &TaskId) -> bool {
        self.queue().is_busy_with(task)
    }

    /// The error that ended the task's latest job, unless the task has moved from there to `tip`.
    pub fn failure(&self, task: &TaskId, tip: Oid) -> Option<Error> {
        let queue = self.queue();
        let (left_at, error) = queue.failures.get(task)?;
        (*left_at == tip).then(|| error.clone())
    }

    /// Takes a place in the queue, or fails if that is full.
    pub fn reserve(&self) -> Result<WorkerSlot, Refusal> {
        let mut queue = self.queue();
        queue.require_room()?;
        queue.reserved += 1;
        Ok(WorkerSlot(self.clone()))
    }

    /// Puts a job in the place that `_slot` has held. A task can have only one job at a time.
    pub fn submit(
        &self,
        _slot: WorkerSlot,
        task: Option<TaskId>,
        work: Work,
    ) -> Result<PendingResult, Refusal> {
        let mut queue = self.queue();
        if let Some(id) = &task
            && queue.is_busy_with(id)
        {
            let error = Error::input(format!("{id} is already running, or waiting to"));
            return Err(Refusal::conflict(error.hint("wait for it, or stop it")));
        }
        if let Some(id) = &task {
            queue.failures.remove(id);
        }
        let feed = queue.open_feed(task.clone());
        let (reply, receiver) = oneshot::channel();
        queue.waiting.push_back(QueuedJob {
            task,
            work,
            feed,
            reply,
        });
        Ok(PendingResult(receiver))
    }

    /// Takes the task's job out of the queue, or interrupts it.
    pub fn cancel(&self, task: &TaskId) {
        if let Some(feed) = self.feed(Some(task)) {
            feed.cancel();
        }
        for job in self.queue().take_waiting(|job| job.feed.is_cancelled()) {
            job.feed.end(None);
            // Sending fails only if nobody waits for the answer any more.
            let _ = job.reply.send(Err(Error::interrupted().into()));
        }
    }

    /// The thread's loop, which runs one job after another until a signal comes.
    fn work(&self, workspace: &Workspace) {
        let mut runner = JobRunner::new(workspace);
        while !interrupt::was_signalled() {
            runner.forget_old_drafts(|id| self.is_busy_with(id));
            if !self.run_next(&mut runner) {
                std::thread::sleep(POLL);
            }
        }
        // Dropping these jobs also tells their callers that the server is shutting down.
        for job in self.queue().take_waiting(|_| true) {
            job.feed.end(Some(&closing().error));
        }
    }

    /// Runs the oldest waiting job, and reports its end. Returns whether there was one.
    fn run_next(&self, runner: &mut JobRunner) -> bool {
        let mut queue = self.queue();
        let Some(job) = queue.waiting.pop_front() else {
            return false;
        };
        queue.running = Some(RunningJob {
            feed: job.feed.clone(),
            reply: Some(job.reply),
        });
        // The lock is released before the job runs, since its events and the routes need it too.
        drop(queue);

        let alarm = self.alarm_for(job.task.as_ref(), job.feed.clone());
        let result = runner.run(job.task.clone(), job.work);
        drop(alarm);

        let running = self.queue().running.take();
        match &result {
            // Whoever has stopped a job needs no error to say so.
            Err(refusal) if !job.feed.is_cancelled() => {
                // A job that fails before it commits leaves no other trace for a later reader.
                if let Some(id) = job.task
                    && let Some(tip) = runner.tip_of(&id)
                {
                    let failure = (tip, refusal.error.clone());
                    self.queue().failures.insert(id, failure);
                }
                job.feed.end(Some(&refusal.error));
            }
            _ => job.feed.end(None),
        }
        if let Some(mut running) = running {
            running.answer(result);
        }
        true
    }

    /// Interrupts the running job once it is no longer wanted.
    fn alarm_for(&self, task: Option<&TaskId>, feed: Arc<Feed>) -> Alarm {
        let worker = self.clone();
        let is_preview = task.is_none();
        Alarm::new(move || {
            // A preview is wanted only as long as somebody waits for it.
            let is_abandoned = is_preview && worker.has_caller_left();
            (feed.is_cancelled() || is_abandoned).then(Error::interrupted)
        })
    }

    /// Whether the running job's caller has gone without its answer.
    fn has_caller_left(&self) -> bool {
        let queue = self.queue();
        let reply = queue.running.as_ref().and_then(|job| job.reply.as_ref());
        reply.is_some_and(oneshot::Sender::is_closed)
    }
}

fn closing() -> Refusal {
    Refusal::new(
        StatusCode::SERVICE_UNAVAILABLE,
        Error::failure("the server is shutting down").hint("start it again"),
    )
}
