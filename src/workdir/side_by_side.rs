//! Makes independent runs at the same time, in further worktrees, while cores are free.
//!
//! The results only go into the cache, where [`Workdir::run`] finds them. So the same runs count
//! on a machine of any size, and a worktree that cannot be made costs nothing but time.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError};

use tracing::debug;

use super::{CheckRun, Job, Workdir};
use crate::audit::Target;
use crate::error::{Error, Result};
use crate::event::Events;
use crate::file;
use crate::git::Oid;
use crate::interrupt::Alarm;
use crate::record::Outcome;
use crate::workspace::{Machine, Workspace};

/// Each further worktree takes memory and disk, and there are seldom runs for more.
const MOST_FURTHER: usize = 3;
/// What a first run in another worktree is taken to cost extra, since its caches may be cold.
const WARMING_SECONDS: f64 = 1.0;

/// What it takes to open another workdir like this one.
pub(super) struct Origin {
    pub machine: Machine,
    pub target: Target,
    pub commit: Oid,
    /// How long this one's worktree and its dependencies have taken to make.
    pub seconds: f64,
}

/// The jobs that nobody has taken, and the time that is left for them.
struct Queue<'q, 'j> {
    jobs: std::slice::Iter<'q, &'q Job<'j>>,
    seconds: f64,
}

impl<'q, 'j> Queue<'q, 'j> {
    /// The next job, for one whose last has taken `spent` seconds.
    fn next(queue: &Mutex<Self>, spent: f64) -> Option<&'q Job<'j>> {
        let mut queue = queue.lock().unwrap_or_else(PoisonError::into_inner);
        queue.seconds -= spent;
        if queue.seconds <= 0.0 {
            return None;
        }
        queue.jobs.next().copied()
    }
}

impl Workdir<'_> {
    /// How many further worktrees are worth their cost, for runs that would take `seconds` in a row.
    pub fn room_for_more(&self, jobs: &[Job], seconds: f64) -> usize {
        // Runs can meet in a port, a service or a folder, unless the sandbox keeps those apart.
        let is_apart = self.sandbox().is_some_and(|sandbox| {
            let plan = &sandbox.plan;
            !plan.is_online() && plan.ports.is_empty() && plan.allowed.is_empty()
        });
        // A `setup` could reach anything, and a borrowed folder is this worktree's alone.
        let is_self_contained = self.borrowed_count() == 0
            && self.setup_of("").is_none()
            && jobs.iter().all(|job| {
                let folder = self.folder_of(&job.check.command);
                self.setup_of(&folder).is_none()
            });
        if !is_apart || !is_self_contained {
            return 0;
        }
        let shares = (seconds / (2.0 * (self.origin.seconds + WARMING_SECONDS))) as usize;
        let wanted = shares.min(jobs.len().saturating_sub(1));
        wanted.min(free_cores()).min(MOST_FURTHER)
    }

    /// Starts the jobs in their order, here and in `further` worktrees, until they have together taken
    /// `seconds`.
    pub fn run_ahead(&mut self, jobs: &[Job], seconds: f64, further: usize) -> Result<()> {
        let mut unknown = Vec::new();
        for job in jobs {
            if self.known(job)?.is_none() {
                unknown.push(job);
            }
        }
        let further = further.min(unknown.len().saturating_sub(1));
        if further == 0 {
            return Ok(());
        }
        debug!(further, jobs = unknown.len(), "running side by side");
        let queue = Mutex::new(Queue {
            jobs: unknown.iter(),
            seconds,
        });
        let has_stopped = Arc::new(AtomicBool::new(false));
        let made = std::thread::scope(|scope| {
            let mut threads = Vec::new();
            for _ in 0..further {
                let twin = self.twin(has_stopped.clone());
                threads.push(scope.spawn(|| twin.work_through(&queue)));
            }
            let own = self.work_through(&queue);
            has_stopped.store(own.is_err(), Ordering::Relaxed);
            let mut made = Vec::new();
            for thread in threads {
                match thread.join() {
                    Ok(Ok(runs)) => made.extend(runs),
                    Ok(Err(error)) => debug!("a further worktree is of no use: {error}"),
                    Err(panic) => std::panic::resume_unwind(panic),
                }
            }
            own.map(|_| made)
        })?;
        for (job, run) in made {
            // Cold caches can make sound code seem to be in a loop.
            if run.outcome != Outcome::TimedOut {
                let key = self.key_of(job)?;
                let result_file = self.result_file(job, &key)?;
                self.runs.seconds.push(run.seconds);
                self.keep(job, key, result_file, run);
            }
        }
        Ok(())
    }

    fn work_through<'q, 'j>(
        &mut self,
        queue: &Mutex<Queue<'q, 'j>>,
    ) -> Result<Vec<(&'q Job<'j>, CheckRun)>> {
        let mut made = Vec::new();
        let mut spent = 0.0;
        while let Some(job) = Queue::next(queue, spent) {
            let run = self.run(job)?;
            spent = run.seconds;
            made.push((job, CheckRun::clone(&run)));
        }
        Ok(made)
    }

    fn twin(&self, has_stopped: Arc<AtomicBool>) -> Twin {
        Twin {
            root: self.repo.root().into(),
            machine: Machine {
                events: Events::silent(),
                ..self.origin.machine.clone()
            },
            target: self.origin.target.clone(),
            commit: self.origin.commit,
            base: self.base,
            distrusts_manifests: self.provisions.distrusts_manifests,
            has_stopped,
        }
    }
}

/// A workdir like the first, which another thread opens for itself.
struct Twin {
    root: std::path::PathBuf,
    machine: Machine,
    target: Target,
    commit: Oid,
    base: Oid,
    distrusts_manifests: bool,
    /// Whether the first workdir's task has been stopped, which only its own thread is told.
    has_stopped: Arc<AtomicBool>,
}

impl Twin {
    fn work_through<'q, 'j>(
        self,
        queue: &Mutex<Queue<'q, 'j>>,
    ) -> Result<Vec<(&'q Job<'j>, CheckRun)>> {
        let has_stopped = self.has_stopped;
        let _alarm =
            Alarm::new(move || has_stopped.load(Ordering::Relaxed).then(Error::interrupted));
        let workspace = Workspace::open(&self.root, self.machine)?;
        let mut workdir = Workdir::open(&workspace, &self.target, self.commit, self.base)?;
        // The first workdir decides which of these results are worth storing.
        workdir.ignore_stored_results();
        workdir.provisions.distrusts_manifests = self.distrusts_manifests;
        workdir.work_through(queue)
    }
}

/// How many cores nothing is using just now. Only Linux says, and only there are runs kept apart.
fn free_cores() -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // The fourth field is like `2/340`: the threads that are running, this one included, and all.
    let load = file::read_to_string("/proc/loadavg").unwrap_or_default();
    let running = load.split([' ', '/']).nth(3).and_then(|it| it.parse().ok());
    cores.saturating_sub(running.unwrap_or(cores))
}
