//! What this machine and its user provide, whichever repository is at hand.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::event::Events;
use crate::git;
use crate::ledger::Options;
use crate::model::Sources;
use crate::model::catalog::Choice;
use crate::model::settings::Settings;
use crate::workdir::Shell;

/// The folders, programs and settings that this process was started with.
#[derive(Clone)]
pub struct Machine {
    /// The folder that holds our own worktrees, and all else that can be made again.
    pub cache: PathBuf,
    /// The folder that holds the worktrees in which people write.
    pub data: PathBuf,
    pub shell: Shell,
    /// This program, which starts itself to confine a check. Without it there is no sandbox.
    pub program: Option<PathBuf>,
    /// Files, folders and sockets that no check may use.
    pub secrets: Vec<PathBuf>,
    /// Where models come from.
    pub sources: Sources,
    pub events: Events,
    /// Whether this process holds a key that no branch's code may read, so that all such code is
    /// confined.
    pub guards_key: bool,
    /// Whether this process was started by a check or a `--with` command.
    pub is_inside_task: bool,
    /// A model with fixed replies, which takes the place of any other.
    #[cfg(test)]
    pub scripted: Option<crate::model::scripted::Scripted>,
}

impl Machine {
    /// The model that `flag` names, or else git's `agent.model`, or else the default.
    pub fn choose_model(&self, flag: Option<&str>, folder: &Path) -> Result<Option<Choice>> {
        if let Some(name) = flag {
            return Choice::parse(name, folder);
        }
        match git::config(folder, "agent.model") {
            Some(name) => Choice::parse(&name, folder),
            None => Ok(Some(Choice::Default)),
        }
    }

    /// The model for a turn that is run with `options`.
    pub fn model_for(&self, options: &mut Options, folder: &Path) -> Result<Option<Choice>> {
        // Whoever brings their own agent is spared the download of a model that they never chose.
        if options.agent.is_some()
            && options.model.is_none()
            && git::config(folder, "agent.model").is_none()
        {
            return Ok(None);
        }
        let choice = self.choose_model(options.model.as_deref(), folder)?;
        // A later turn may start in another folder, so the options keep a path in full.
        if let Some(Choice::Path(path)) = &choice
            && let Some(model) = &mut options.model
        {
            *model = path.to_string_lossy().into();
        }
        Ok(choice)
    }

    /// The user's `agent.*` settings for running a model.
    pub fn model_settings(&self, folder: &Path) -> Result<Settings> {
        Settings::read(|key| git::config(folder, key))
    }
}
