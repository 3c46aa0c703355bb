//! Has several writers go through their rounds, each in a worktree of its own. They commit nothing.

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::agent::{Agent, AgentFork, ForkAccount};
use crate::error::{Error, Result};
use crate::event::{Event, Events};
use crate::interrupt::{self, Alarm};
use crate::ledger::Options;
use crate::record::{Claim, Intent};
use crate::task::attempt::Attempt;
use crate::task::journal::JournalCopy;
use crate::task::retry::Attempts;
use crate::task::run::TaskRun;
use crate::workspace::{Machine, Workspace};
use crate::writer::{self, Ending, WriterPlace};

/// How often the task's own thread looks for a stop, while the writers' threads work.
const WATCH_PAUSE: Duration = Duration::from_millis(20);

/// All that one writer needs, in a form that another thread can take.
struct Assignment {
    place: WriterPlace,
    options: Options,
    journal: JournalCopy,
    agent: Option<AgentFork>,
}

/// What one writer has made, and what that took.
#[derive(Default)]
pub struct Written {
    /// The writer's number, from 1.
    pub number: usize,
    /// The writer's name, as far as it is known before it has written.
    pub name: String,
    pub attempts: Attempts,
    /// The first error outside the writer.
    pub failure: Option<Error>,
    pub claims: Vec<Claim>,
    pub reported_steps: Vec<String>,
    /// Whether a model could review its rounds.
    pub had_model: bool,
    pub account: ForkAccount,
    pub check_seconds: f64,
    pub seconds: u64,
}

impl Written {
    /// The error that ended its work early.
    pub fn error(&self) -> Option<Error> {
        let ending = self.attempts.ending();
        ending.error().or(self.failure.as_ref()).cloned()
    }

    /// The position of the attempt that a run with this writer alone would commit.
    pub fn best_position(&self, intent: &Intent) -> Option<usize> {
        let is_last_damaged = matches!(self.attempts.ending(), Ending::Failed(_));
        let count = self.attempts.all.len() - usize::from(is_last_damaged);
        self.attempts.best_of_first(count, intent)
    }

    pub fn best(&self, intent: &Intent) -> Option<&Attempt> {
        Some(&self.attempts.all[self.best_position(intent)?])
    }
}

impl TaskRun<'_> {
    /// Has all of `writers` write, side by side where they can.
    pub(super) fn have_each_write(&self, writers: Vec<Options>) -> Vec<Written> {
        let has_one_model = self.agent.as_ref().is_some_and(Agent::is_in_process);
        let needs_model = writer::choose(&self.options).needs_model();
        // Two runs of the tests could spoil each other's data in a service that both use.
        let policy = &self.journal.subject.target.policy;
        let takes_turns = has_one_model && needs_model || !policy.sandbox.ports.is_empty();
        let may_ask = self.may_ask();

        let count = writers.len();
        let mut assignments = Vec::new();
        for (number, options) in (1..).zip(writers) {
            // A model in this process belongs to this thread, and reviews the others' work later.
            let agent = if takes_turns || !has_one_model {
                self.agent.as_ref().map(Agent::fork)
            } else {
                None
            };
            assignments.push(Assignment {
                place: WriterPlace {
                    number,
                    count,
                    seeks_open_choice: may_ask && number > 1,
                },
                options,
                journal: self.journal.copy(),
                agent,
            });
        }
        let workspace = self.journal.workspace;
        if takes_turns {
            let in_turn = assignments.into_iter();
            in_turn.map(|it| it.carry_out(Ok(workspace))).collect()
        } else {
            side_by_side(workspace, assignments)
        }
    }
}

fn side_by_side(workspace: &Workspace, assignments: Vec<Assignment>) -> Vec<Written> {
    let root = workspace.repo.root();
    let stop = Arc::new(OnceLock::new());
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for assignment in assignments {
            let machine = Machine {
                events: labelled(workspace.events(), assignment.place.number),
                ..workspace.machine.clone()
            };
            let stop = stop.clone();
            threads.push(scope.spawn(move || assignment.on_own_thread(root, machine, stop)));
        }
        // `stop` and the deadline are alarms of this thread alone, so it passes them on.
        while !threads.iter().all(|thread| thread.is_finished()) {
            if let Err(error) = interrupt::check() {
                stop.get_or_init(|| error);
            }
            std::thread::sleep(WATCH_PAUSE);
        }
        let results = threads.into_iter().map(|thread| thread.join());
        results
            .map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

impl Assignment {
    fn on_own_thread(self, root: &Path, machine: Machine, stop: Arc<OnceLock<Error>>) -> Written {
        let _alarm = Alarm::new(move || stop.get().cloned());
        let workspace = Workspace::open(root, machine);
        self.carry_out(workspace.as_ref().map_err(Error::clone))
    }

    /// Runs the writer's rounds. Whatever fails is that writer's failure, and not the task's.
    fn carry_out(self, workspace: Result<&Workspace>) -> Written {
        let began = Instant::now();
        let mut written = Written {
            number: self.place.number,
            name: writer::choose(&self.options).name().into(),
            had_model: self.agent.is_some(),
            ..Written::default()
        };
        let result = workspace.and_then(|workspace| self.write(workspace, &mut written));
        written.failure = result.err();
        written.seconds = began.elapsed().as_secs();
        written
    }

    fn write(self, workspace: &Workspace, written: &mut Written) -> Result<()> {
        interrupt::check()?;
        let WriterPlace { number, count, .. } = self.place;
        let events = workspace.events();
        events.info(format!("Writer {number} of {count} is {}", written.name));
        let mut writer = writer::choose(&self.options);
        let journal = self.journal.open(workspace);
        let agent = match self.agent {
            Some(fork) => fork.open(workspace, &journal.subject)?,
            None => None,
        };
        let workdir = journal.open_workdir()?;
        let mut run = TaskRun::open(journal, self.options, agent, workdir)?;
        run.place = Some(self.place);
        if let Some(agent) = &mut run.agent {
            agent.vary(number);
            if writer.needs_model() {
                written.name = agent.model_name();
            }
        }

        let result = run.rounds(writer.as_mut(), None, &mut written.attempts);
        // An agent that is still running must be gone before its worktree is.
        drop(writer);
        // The evidence is made in the task's own worktree, which has seen none of this.
        for attempt in &mut written.attempts.all {
            let omissions = run.workdir.worktree().omissions();
            attempt.draft.remarks.extend(omissions);
        }
        written.check_seconds = run.workdir.seconds();
        written.claims = run.claims;
        written.reported_steps = run.reported_steps;
        written.account = run.agent.map(Agent::into_account).unwrap_or_default();
        result
    }
}

/// Passes one writer's events on with its number, so that they can be told from the others'.
fn labelled(events: &Events, number: usize) -> Events {
    let events = events.clone();
    let unended = Mutex::new(String::new());
    Events::new(move |event| {
        let label = |text: &str| format!("[{number}] {text}");
        let mut unended = unended.lock().unwrap_or_else(PoisonError::into_inner);
        let mut lines = String::new();
        if let Event::Stream(piece) = &event {
            // Only whole lines are shown, since pieces from two writers would run together.
            unended.push_str(piece);
            let end = unended.rfind('\n').map_or(0, |at| at + 1);
            lines.extend(unended.drain(..end));
        } else if matches!(event, Event::Step(_) | Event::Info(_) | Event::Notice(_)) {
            lines = std::mem::take(&mut *unended);
        }
        for line in lines.lines() {
            events.stream(label(line) + "\n");
        }
        match event {
            Event::Step(text) => events.step(label(&text)),
            Event::Info(text) => events.info(label(&text)),
            Event::Notice(text) => events.notice(label(&text)),
            // The rest is about "the current step", of which there are several.
            _ => {}
        }
    })
}
