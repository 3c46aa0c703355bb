//! The one thread that has the model, and the line of jobs that wait for it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::feed::Feed;
use super::refusal::Refusal;
use super::{POLL, Settings};
use crate::audit::Subject;
use crate::error::{Error, Result};
use crate::event::{Event, Events};
use crate::interrupt::{self, Alarm};
use crate::ledger::Options;
use crate::record::TaskId;
use crate::task::{self, Proposal, Request};
use crate::workspace::{Machine, Workspace};

/// Jobs that may wait, besides the one that runs.
pub const MOST_WAITING: usize = 8;
/// Each draft keeps a worktree.
const MOST_DRAFTS: usize = 3;
const DRAFT_LIFE: Duration = Duration::from_secs(3600);
const FEEDS_KEPT: usize = 32;

pub enum Work {
    /// Makes a draft, in place of an older one.
    Preview(Box<Request>, Amendments, Option<TaskId>),
    /// Corrects a draft, or answers its question.
    Amend(TaskId, String),
    Start(Options),
    Resume(Options),
    Revise(String, Options),
    Verify(Options),
    /// Makes a record of an ordinary branch, which becomes the job's task.
    VerifyBranch(String, Options),
}

/// What was said to earlier drafts of a request.
pub struct Amendments {
    pub answer: Option<String>,
    pub corrections: Vec<String>,
}

/// A place in the line, taken before anything is written for its job.
pub struct Seat(Worker);

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.line().seats -= 1;
    }
}

pub type Answer = Result<Value, Refusal>;

struct Job {
    /// `None` while it is only previewed.
    task: Option<TaskId>,
    work: Work,
    feed: Arc<Feed>,
    reply: oneshot::Sender<Answer>,
}

#[derive(Default)]
struct Line {
    waiting: VecDeque<Job>,
    /// Taken for jobs that are yet to come.
    seats: usize,
    /// The running job's feed, and its reply until that is sent.
    running: Option<(Arc<Feed>, Option<oneshot::Sender<Answer>>)>,
    /// Newest last.
    feeds: Vec<(Option<TaskId>, Arc<Feed>)>,
}

#[derive(Clone, Default)]
pub struct Worker(Arc<Mutex<Line>>);

impl Worker {
    /// The thread ends after a signal.
    pub fn start(settings: &Settings) -> (Self, JoinHandle<Result<()>>) {
        let worker = Self::default();
        let (listener, own, folder) = (worker.clone(), worker.clone(), settings.folder.clone());
        let machine = Machine {
            events: Events::new(move |event| listener.hear(event)),
            ..settings.machine.clone()
        };
        (
            worker,
            std::thread::spawn(move || {
                Workspace::open(&folder, machine).map(|workspace| own.work(&workspace))
            }),
        )
    }

    fn line(&self) -> MutexGuard<'_, Line> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A request is answered as soon as git has it, and the rest is for the feed to tell.
    fn hear(&self, event: Event) {
        if let Some((feed, reply)) = &mut self.line().running {
            reply
                .take_if(|_| event == Event::Committed)
                .map(|reply| reply.send(Ok(Value::Null)));
            feed.add(event);
        }
    }

    pub fn waiting(&self) -> usize {
        self.line().waiting.len()
    }

    /// Of the task's newest job.
    pub fn feed(&self, task: Option<&TaskId>) -> Option<Arc<Feed>> {
        self.line()
            .feeds
            .iter()
            .rfind(|(own, _)| own.as_ref() == task)
            .map(|(_, feed)| feed.clone())
    }

    pub fn is_busy_with(&self, task: &TaskId) -> bool {
        self.feed(Some(task)).is_some_and(|feed| !feed.has_ended())
    }

    pub fn seat(&self) -> Result<Seat, Refusal> {
        let mut line = self.line();
        line.require_room()?;
        line.seats += 1;
        Ok(Seat(self.clone()))
    }

    pub fn submit(
        &self,
        _: Seat,
        task: Option<TaskId>,
        work: Work,
    ) -> Result<oneshot::Receiver<Answer>, Refusal> {
        let mut line = self.line();
        if let Some(id) = task.as_ref().filter(|_| {
            line.feeds
                .iter()
                .any(|(own, feed)| *own == task && !feed.has_ended())
        }) {
            return Err(Refusal::conflict(
                Error::input(format!("{id} is already running, or waiting to"))
                    .hint("wait for it, or stop it"),
            ));
        }
        let (feed, (reply, receiver)) = (Arc::new(Feed::default()), oneshot::channel());
        let ahead = line.waiting.len() + usize::from(line.running.is_some());
        if ahead > 0 {
            feed.add(Event::Step(format!(
                "Waiting for the model, behind {}",
                crate::text::count(ahead, "other request")
            )));
        }
        if line.feeds.len() >= FEEDS_KEPT {
            line.feeds
                .iter()
                .position(|(_, feed)| feed.has_ended())
                .map(|oldest| line.feeds.remove(oldest));
        }
        line.feeds.push((task.clone(), feed.clone()));
        line.waiting.push_back(Job {
            task,
            work,
            feed,
            reply,
        });
        Ok(receiver)
    }

    /// Takes the task's job out of the line, or interrupts it.
    pub fn cancel(&self, task: &TaskId) {
        self.feed(Some(task)).iter().for_each(|feed| feed.cancel());
        for job in self.line().take_waiting(|job| job.feed.is_cancelled()) {
            job.feed.end(None);
            let _ = job.reply.send(Err(Error::interrupted().into()));
        }
    }

    fn work(&self, workspace: &Workspace) {
        let mut drafts = Vec::<(Instant, Proposal)>::new();
        while !interrupt::was_signalled() {
            // The oldest go first, but none that waits to be started.
            let mut excess = drafts.len().saturating_sub(MOST_DRAFTS);
            drafts.retain(|(made, draft)| {
                let is_kept = excess == 0 && made.elapsed() < DRAFT_LIFE
                    || self.is_busy_with(&draft.intent.id);
                excess = excess.saturating_sub(usize::from(!is_kept));
                is_kept
            });
            let Some((task, work, feed)) = self.line().begin() else {
                std::thread::sleep(POLL);
                continue;
            };
            // A preview is wanted only as long as somebody waits for it.
            let (worker, watched, is_preview) = (self.clone(), feed.clone(), task.is_none());
            let alarm = Alarm::new(move || {
                let is_left = || {
                    worker
                        .line()
                        .running
                        .as_ref()
                        .and_then(|(_, reply)| reply.as_ref())
                        .is_some_and(|reply| reply.is_closed())
                };
                (watched.is_cancelled() || is_preview && is_left()).then(Error::interrupted)
            });
            let answer = interrupt::check()
                .map_err(Refusal::from)
                .and_then(|()| run(workspace, &mut drafts, task, work));
            drop(alarm);
            let reply = self.line().running.take().and_then(|(_, reply)| reply);
            feed.end(
                answer
                    .as_ref()
                    .err()
                    .map(|refusal| &refusal.error)
                    .filter(|_| !feed.is_cancelled()),
            );
            reply.map(|reply| reply.send(answer));
        }
        self.line()
            .take_waiting(|_| true)
            .iter()
            .for_each(|job| job.feed.end(Some(&closing().error)));
    }
}

pub fn closing() -> Refusal {
    Refusal::new(
        StatusCode::SERVICE_UNAVAILABLE,
        Error::failure("the server is shutting down").hint("start it again"),
    )
}

impl Line {
    fn require_room(&mut self) -> Result<(), Refusal> {
        self.take_waiting(|job| job.task.is_none() && job.reply.is_closed())
            .iter()
            .for_each(|job| job.feed.end(None));
        let error = Error::failure(format!(
            "{MOST_WAITING} requests are already waiting for the model"
        ))
        .hint("try again when one has ended");
        match self.waiting.len() + self.seats {
            _ if interrupt::was_signalled() => Err(closing()),
            MOST_WAITING.. => Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, error)),
            _ => Ok(()),
        }
    }

    fn begin(&mut self) -> Option<(Option<TaskId>, Work, Arc<Feed>)> {
        let Job {
            task,
            work,
            feed,
            reply,
        } = self.waiting.pop_front()?;
        self.running = Some((feed.clone(), Some(reply)));
        Some((task, work, feed))
    }

    fn take_waiting(&mut self, is_taken: impl Fn(&Job) -> bool) -> VecDeque<Job> {
        let (taken, kept) = std::mem::take(&mut self.waiting)
            .into_iter()
            .partition(is_taken);
        self.waiting = kept;
        taken
    }
}

fn amend(draft: &mut Proposal, note: &str) -> Result<()> {
    if draft.intent.open_question().is_some() {
        draft.answer(note)
    } else {
        draft.correct(note)
    }
}

fn run<'a>(
    workspace: &'a Workspace,
    drafts: &mut Vec<(Instant, Proposal<'a>)>,
    task: Option<TaskId>,
    work: Work,
) -> Answer {
    let place = |drafts: &[(Instant, Proposal)], id: Option<&TaskId>| {
        let gone = Error::input("that draft is no longer kept").hint("parse the request again");
        drafts
            .iter()
            .position(|(_, draft)| Some(&draft.intent.id) == id)
            .ok_or(Refusal::new(StatusCode::GONE, gone))
    };
    let shown = |draft: &Proposal| json!({"draft": draft.intent.id, "intent": draft.intent, "trace": draft.trace});
    let subject = || Subject::find(&workspace.repo, task.as_ref().map(TaskId::as_str), None);
    let summary = match work {
        Work::Preview(
            request,
            Amendments {
                answer,
                corrections,
            },
            replaced,
        ) => {
            let mut draft = Proposal::new(workspace, *request)?;
            answer
                .iter()
                .try_for_each(|answer| amend(&mut draft, answer))?;
            corrections
                .iter()
                .try_for_each(|note| draft.correct(note))?;
            drafts.retain(|(_, old)| {
                old.intent.id != draft.intent.id && Some(&old.intent.id) != replaced.as_ref()
            });
            let answer = shown(&draft);
            drafts.push((Instant::now(), draft));
            return Ok(answer);
        }
        Work::Amend(id, note) => {
            let at = place(drafts, Some(&id))?;
            let draft = &mut drafts[at].1;
            let before = draft.intent.clone();
            return amend(draft, &note)
                .inspect_err(|_| draft.intent = before)
                .map(|()| shown(draft))
                .map_err(Refusal::from);
        }
        Work::Start(options) => {
            let at = place(drafts, task.as_ref())?;
            drafts[at].1.adjust(&options)?;
            drafts.remove(at).1.start()
        }
        Work::Resume(options) => task::resume(workspace, &subject()?, &options),
        Work::Revise(note, options) => task::revise(workspace, subject()?, &note, options),
        Work::Verify(options) => task::verify(workspace, subject()?, options),
        Work::VerifyBranch(branch, options) => {
            let subject = Subject::find(&workspace.repo, Some(&branch), None)?;
            if let Some(other) = &subject.task {
                let error = Error::input(format!("{branch} has meanwhile become the task {other}"));
                return Err(Refusal::conflict(error.hint("read it again")));
            }
            task::verify_taking(workspace, subject, task, options, |_| Ok(Vec::new()))
        }
    };
    summary?
        .error
        .map_or(Ok(Value::Null), |error| Err(error.into()))
}
