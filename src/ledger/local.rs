//! What stays on this machine, under the git directory: a task's lock, options, logs and replays.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::Generation;
use crate::error::{Context, Error, Result};
use crate::git::Repo;
use crate::interrupt::Alarm;
use crate::lock::Lock;
use crate::record::{FORMAT, TaskId, Transition};
use crate::{file, yaml};

const OPTIONS: &str = "options.yaml";
const REPLAYS: &str = "replays.yaml";

/// What a task was started with, for its later turns. None of it comes from a branch, so a
/// fetched task cannot choose the model or the command that writes code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub model: Option<String>,
    pub with: Option<String>,
    /// In place of `with`: the name of another coding agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    pub manual: bool,
    pub no_review: bool,
    pub rounds: Option<u32>,
    /// In place of a question, the likelier reading is recorded as an assumption.
    pub assume: bool,
    pub max_tokens: Option<usize>,
    pub max_seconds: Option<u64>,
    /// In place of the policy's.
    pub generation: Option<Generation>,
    /// The files that the user listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// As typed. The record has them without local paths and secrets.
    pub checks: Vec<String>,
}

impl Options {
    pub fn names_a_command(&self) -> bool {
        self.with.is_some() || self.agent.is_some()
    }

    /// What `given` leaves out stays. Its files and checks are not taken.
    pub fn overridden(self, given: &Self) -> Self {
        let writer = if given.names_a_command() {
            given
        } else {
            &self
        };
        let (with, agent) = (writer.with.clone(), writer.agent.clone());
        Self {
            manual: self.manual && !given.names_a_command() && given.model.is_none(),
            model: given.model.clone().or(self.model),
            with,
            agent,
            no_review: given.no_review || self.no_review,
            rounds: given.rounds.or(self.rounds),
            assume: given.assume || self.assume,
            max_tokens: given.max_tokens.or(self.max_tokens),
            max_seconds: given.max_seconds.or(self.max_seconds),
            generation: given.generation.clone().or(self.generation),
            ..self
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Replays {
    transitions: Vec<Transition>,
}

#[derive(Serialize)]
struct Stored<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

/// Marks a task as running, until it is dropped or its process ends. Meanwhile
/// [`Local::ask_to_stop`] interrupts the thread that took it.
pub struct TaskLock {
    _lock: Lock,
    _stop: Alarm,
}

pub struct Local {
    folder: PathBuf,
}

impl Local {
    pub fn of(repo: &Repo, id: &TaskId) -> Self {
        Self {
            folder: repo.local_folder().join("tasks").join(id.as_str()),
        }
    }

    /// The tasks that this machine knows anything of.
    pub fn ids(repo: &Repo) -> BTreeSet<TaskId> {
        let id = |path: PathBuf| path.file_name()?.to_str()?.to_owned().try_into().ok();
        file::children(&repo.local_folder().join("tasks"))
            .filter_map(id)
            .collect()
    }

    fn append_to(&self, name: &str) -> Result<File> {
        let path = self.folder.join(name);
        let open = |()| File::options().create(true).append(true).open(&path);
        fs::create_dir_all(&self.folder)
            .and_then(open)
            .context(format!("write {}", path.display()))
    }

    /// `None` if the task is running elsewhere.
    pub fn try_lock(&self) -> Result<Option<TaskLock>> {
        // A listing takes the lock for an instant to see whether it is free.
        for _ in 0..10 {
            if let Some(lock) = Lock::try_take(self.append_to("lock")?).context("lock the task")? {
                let request = self.folder.join("stop");
                let _ = fs::remove_file(&request);
                let stop = Alarm::new(move || request.exists().then(Error::interrupted));
                return Ok(Some(TaskLock {
                    _lock: lock,
                    _stop: stop,
                }));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(None)
    }

    pub fn is_held(&self) -> bool {
        File::open(self.folder.join("lock")).is_ok_and(|file| Lock::is_taken(&file))
    }

    /// A file and not a signal, since the holder may have other tasks to go on with.
    pub fn ask_to_stop(&self) -> Result<()> {
        self.append_to("stop").map(drop)
    }

    fn read<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let path = self.folder.join(name);
        fs::read(&path).map_or(Ok(T::default()), |bytes| {
            super::parse(&path.to_string_lossy(), &bytes)
                .map_err(|error| error.hint("delete that file"))
        })
    }

    fn write(&self, name: &str, content: impl Serialize) -> Result<()> {
        self.save(
            name,
            yaml::write_unscrubbed(&Stored {
                format: FORMAT,
                content,
            })?
            .as_bytes(),
        )
        .map(drop)
    }

    /// Whether the task was started or continued on this machine.
    pub fn has_options(&self) -> bool {
        self.folder.join(OPTIONS).exists()
    }

    pub fn options(&self) -> Result<Options> {
        self.read(OPTIONS)
    }

    pub fn save_options(&self, options: &Options) -> Result<()> {
        self.write(OPTIONS, options)
    }

    /// They are kept here because a merged record is closed, and a replay speaks for one machine.
    pub fn replays(&self) -> Result<Vec<Transition>> {
        Ok(self.read::<Replays>(REPLAYS)?.transitions)
    }

    pub fn add_replay(&self, transition: Transition) -> Result<()> {
        self.write(
            REPLAYS,
            Replays {
                transitions: [self.replays()?, vec![transition]].concat(),
            },
        )
    }

    pub fn save(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.folder.join(name);
        file::replace(&path, bytes)
            .context(format!("write {}", path.display()))
            .map(|()| path)
    }

    /// Adds a line to `log.jsonl`.
    pub fn log(&self, entry: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(entry).context("write the log")?;
        writeln!(self.append_to("log.jsonl")?, "{line}").context("write the log")
    }

    /// Deletes it all if nothing has been written for `age`, unless it holds an unsaved edit.
    pub fn forget_after(&self, age: Duration) {
        let is_kept = |path: PathBuf| {
            path.extension().is_some_and(|end| end == "patch")
                || file::age(&path).is_some_and(|own| own < age)
        };
        if !self.is_held() && !file::children(&self.folder).any(is_kept) {
            file::remove_folder(&self.folder);
        }
    }
}
