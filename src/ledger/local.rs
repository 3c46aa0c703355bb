//! What stays on this machine, under the git directory: a task's lock, options, logs and replays.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Options;
use crate::error::{Context, Error, Result};
use crate::git::Repo;
use crate::interrupt::Alarm;
use crate::lock::Lock;
use crate::record::{FORMAT, TaskId, Transition};
use crate::{file, yaml};

const LOCK: &str = "lock";
const STOP_REQUEST: &str = "stop";
const OPTIONS: &str = "options.yaml";
const REPLAYS: &str = "replays.yaml";
const LOG: &str = "log.jsonl";
const CONVERSATION: &str = "conversation.json";

const LOCK_TRIES: u32 = 10;
const LOCK_PAUSE: Duration = Duration::from_millis(20);

#[derive(Default, Serialize, Deserialize)]
struct Replays {
    transitions: Vec<Transition>,
}

/// A local file's content, with the format's number that every record has.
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

/// One task's folder on this machine.
pub struct Local {
    folder: PathBuf,
}

impl Local {
    pub fn of(repo: &Repo, id: &TaskId) -> Self {
        Self {
            folder: tasks_folder(repo).join(id.as_str()),
        }
    }

    /// The tasks that this machine knows anything of.
    pub fn ids(repo: &Repo) -> BTreeSet<TaskId> {
        file::children(&tasks_folder(repo))
            .filter_map(|folder| id_of(&folder))
            .collect()
    }

    /// Takes the task's lock. Returns `None` if the task is running elsewhere.
    pub fn try_lock(&self) -> Result<Option<TaskLock>> {
        // A listing takes the lock for an instant to see whether it is free.
        for _ in 0..LOCK_TRIES {
            if let Some(lock) = Lock::try_take(self.append_to(LOCK)?).context("lock the task")? {
                let request = self.folder.join(STOP_REQUEST);
                // A request that is here already was meant for an earlier run.
                let _ = fs::remove_file(&request);
                let stop = Alarm::new(move || request.exists().then(Error::interrupted));
                return Ok(Some(TaskLock {
                    _lock: lock,
                    _stop: stop,
                }));
            }
            std::thread::sleep(LOCK_PAUSE);
        }
        Ok(None)
    }

    /// Whether some process is running the task.
    pub fn is_held(&self) -> bool {
        file::open(self.folder.join(LOCK)).is_ok_and(|file| Lock::is_taken(&file))
    }

    /// Asks whoever runs the task to stop it.
    pub fn ask_to_stop(&self) -> Result<()> {
        // A signal would also stop the other tasks of that process.
        self.append_to(STOP_REQUEST).map(drop)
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

    /// The results of the task's replays. They are kept here because a merged record is closed,
    /// and a replay speaks for one machine.
    pub fn replays(&self) -> Result<Vec<Transition>> {
        let Replays { transitions } = self.read(REPLAYS)?;
        Ok(transitions)
    }

    pub fn add_replay(&self, transition: Transition) -> Result<()> {
        let mut transitions = self.replays()?;
        transitions.push(transition);
        self.write(REPLAYS, Replays { transitions })
    }

    /// Writes a file in the task's folder, and returns its path.
    pub fn save(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.folder.join(name);
        file::replace(&path, bytes).context(format!("write {}", path.display()))?;
        Ok(path)
    }

    /// Adds a line to the task's log.
    pub fn log(&self, entry: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(entry).context("write the log")?;
        writeln!(self.append_to(LOG)?, "{line}").context("write the log")
    }

    /// Keeps the model's conversation for the task's next turn.
    pub fn save_conversation(&self, conversation: &impl Serialize) -> Result<()> {
        let bytes = serde_json::to_vec(conversation).context("save the conversation")?;
        self.save(CONVERSATION, &bytes).map(drop)
    }

    /// Leaves the next turn without a conversation to go on with.
    pub fn forget_conversation(&self) {
        file::remove(&self.folder.join(CONVERSATION));
    }

    /// The conversation of the last turn. A turn can do without it, so one that cannot be read is
    /// no error.
    pub fn conversation<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&file::read(self.folder.join(CONVERSATION)).ok()?).ok()
    }

    /// Deletes the folder if nothing in it has been written for `limit`.
    pub fn forget_after(&self, limit: Duration) {
        let must_stay = file::children(&self.folder).any(|path| {
            // A patch is the only copy of an edit that could not be committed.
            let is_patch = path
                .extension()
                .is_some_and(|extension| extension == "patch");
            is_patch || file::age(&path).is_some_and(|age| age < limit)
        });
        if !must_stay && !self.is_held() {
            file::remove_folder(&self.folder);
        }
    }

    fn append_to(&self, name: &str) -> Result<File> {
        let path = self.folder.join(name);
        fs::create_dir_all(&self.folder)
            .and_then(|()| file::open_to_append(&path))
            .context(format!("write {}", path.display()))
    }

    fn read<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let path = self.folder.join(name);
        let Ok(bytes) = file::read(&path) else {
            return Ok(T::default());
        };
        super::parse(&path.to_string_lossy(), &bytes)
            .map_err(|error| error.hint("delete that file"))
    }

    fn write(&self, name: &str, content: impl Serialize) -> Result<()> {
        // This never leaves the machine, and a command must run later as it was typed.
        let text = yaml::write_unscrubbed(&Stored {
            format: FORMAT,
            content,
        })?;
        self.save(name, text.as_bytes()).map(drop)
    }
}

fn tasks_folder(repo: &Repo) -> PathBuf {
    repo.local_folder().join("tasks")
}

fn id_of(folder: &Path) -> Option<TaskId> {
    let name = folder.file_name()?.to_str()?;
    name.to_owned().try_into().ok()
}
