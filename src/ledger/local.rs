//! What stays on this machine, under the git directory: a task's lock, options and logs.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::git::Repo;
use crate::lock::Lock;
use crate::record::{FORMAT, TaskId};

/// What a task was started with, for its later turns. None of it comes from a branch, so a
/// fetched task cannot choose the model or the command that writes code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub model: Option<String>,
    pub with: Option<String>,
    pub manual: bool,
    pub no_review: bool,
    pub rounds: Option<u32>,
    /// The files that the user listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// As typed. The record has them without local paths and secrets.
    pub checks: Vec<String>,
}

#[derive(Serialize)]
struct Stored<'a> {
    format: u32,
    #[serde(flatten)]
    options: &'a Options,
}

pub struct Local {
    id: TaskId,
    folder: PathBuf,
}

impl Local {
    pub fn of(repo: &Repo, id: &TaskId) -> Self {
        Self { id: id.clone(), folder: repo.local_folder().join("tasks").join(id.as_str()) }
    }

    fn create(&self, name: &str, append: bool) -> Result<File> {
        let path = self.folder.join(name);
        let open = |()| File::options().create(true).write(true).append(append).truncate(!append).open(&path);
        fs::create_dir_all(&self.folder).and_then(open).context(format!("write {}", path.display()))
    }

    /// Marks the task as running.
    pub fn hold(&self) -> Result<Lock> {
        // A listing takes the lock for an instant to see whether it is free.
        for _ in 0..10 {
            match Lock::try_take(self.create("lock", true)?).context("lock the task")? {
                Some(lock) => return Ok(lock),
                None => std::thread::sleep(std::time::Duration::from_millis(20)),
            }
        }
        Err(Error::failure(format!("{} is running in another process", self.id)).hint("wait for it to stop"))
    }

    pub fn is_held(&self) -> bool {
        matches!(File::open(self.folder.join("lock")).and_then(Lock::try_take), Ok(None))
    }

    pub fn options(&self) -> Result<Options> {
        let path = self.folder.join("options.yaml");
        fs::read(&path).map_or(Ok(Options::default()), |bytes| super::parse(&path.to_string_lossy(), &bytes))
    }

    pub fn save_options(&self, options: &Options) -> Result<()> {
        self.save("options.yaml", crate::yaml::write(&Stored { format: FORMAT, options })?.as_bytes())
            .map(drop)
    }

    pub fn save(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        self.create(name, false)?.write_all(bytes).context(format!("write {name}"))?;
        Ok(self.folder.join(name))
    }

    /// Adds a line to `log.jsonl`.
    pub fn log(&self, entry: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(entry).context("write the log")?;
        writeln!(self.create("log.jsonl", true)?, "{line}").context("write the log")
    }
}
