//! A repository on this machine, with what the machine and its user provide.

mod tidy;

use std::cell::RefCell;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use crate::audit::Target;
use crate::error::{Error, Result};
use crate::event::Events;
use crate::git::Repo;
use crate::ledger::{Local, Options, TaskLock};
use crate::model::catalog::Choice;
use crate::model::settings::Settings;
use crate::model::{self, Shared, Sources};
use crate::record::{Intent, TaskId};
use crate::report::commit::{Style, asks_for_types};
use crate::workdir::Shell;
use crate::{config, file, secrets, text};

/// What this machine and its user provide.
#[derive(Clone)]
pub struct Machine {
    /// Holds the worktrees.
    pub cache: PathBuf,
    pub shell: Shell,
    /// This program, which starts itself to confine a check. Without it there is no sandbox.
    pub program: Option<PathBuf>,
    /// Files, folders and sockets that no check may use.
    pub secrets: Vec<PathBuf>,
    pub sources: Sources,
    pub events: Events,
    /// This process holds a key that no branch's code may read, so all such code is confined.
    pub guards_key: bool,
    /// This process was started by a check or a `--with` command.
    pub is_inside_task: bool,
    #[cfg(test)]
    pub scripted: Option<model::scripted::Scripted>,
}

impl Machine {
    /// The model that `flag` names, or else git's `agent.model`, or else the default.
    pub fn choose_model(&self, flag: Option<&str>, folder: &Path) -> Result<Option<Choice>> {
        let configured = || crate::git::config(folder, "agent.model");
        flag.map(String::from)
            .or_else(configured)
            .map_or(Ok(Some(Choice::Default)), |value| {
                Choice::parse(&value, folder)
            })
    }

    /// The model for a turn. A path is noted in `options` in full, for later turns elsewhere.
    /// Whoever brings their own agent is spared the download of a model that they never chose.
    pub fn model_for(&self, options: &mut Options, folder: &Path) -> Result<Option<Choice>> {
        let is_chosen =
            || options.model.is_some() || crate::git::config(folder, "agent.model").is_some();
        let choice = self.choose_model(options.model.as_deref(), folder)?;
        let choice = choice.filter(|_| options.agent.is_none() || is_chosen());
        if let (Some(Choice::Path(path)), Some(model)) = (&choice, &mut options.model) {
            *model = path.to_string_lossy().into();
        }
        Ok(choice)
    }

    /// The user's `agent.*` settings for running a model.
    pub fn model_settings(&self, folder: &Path) -> Result<Settings> {
        Settings::read(|key| crate::git::config(folder, key))
    }
}

pub struct Workspace {
    pub repo: Repo,
    /// Where the user is; relative paths start here.
    pub folder: PathBuf,
    pub machine: Machine,
    /// The model that was last used, for the next task that wants the same.
    loaded: RefCell<Option<(Choice, Shared)>>,
}

impl Workspace {
    pub fn open(folder: &Path, machine: Machine) -> Result<Self> {
        let repo = Repo::discover(folder, &crate::projects::CONVENTIONS)?;
        secrets::learn_folder(repo.root(), ".");
        // Those in deeper folders are learnt with a worktree, since finding them takes a walk.
        for path in file::children(repo.root()) {
            if secrets::is_env_file(&path.to_string_lossy()) {
                secrets::learn_from_file(&path);
            }
        }
        Ok(Self {
            repo,
            folder: folder.into(),
            machine,
            loaded: RefCell::default(),
        })
    }

    pub fn events(&self) -> &Events {
        &self.machine.events
    }

    /// Takes the task for this thread, and mends what a holder that was killed may have left.
    /// `None` if it is running elsewhere.
    pub fn try_lock(&self, id: &TaskId) -> Result<Option<TaskLock>> {
        Ok(Local::of(&self.repo, id).try_lock()?.inspect(|_| {
            self.repo.release_branch(&id.branch());
            self.repo.forget_unborn(&id.branch());
        }))
    }

    pub fn lock(&self, id: &TaskId) -> Result<TaskLock> {
        self.try_lock(id)?.ok_or_else(|| {
            Error::failure(format!("{id} is running in another process"))
                .hint(format!("wait for it, or end it with `git agent stop {id}`"))
        })
    }

    pub fn model(&self, choice: &Choice) -> Result<Shared> {
        let machine = &self.machine;
        secrets::forget_committed_words(|word| self.repo.head_has_word(word));
        #[cfg(test)]
        if let Some(scripted) = &machine.scripted {
            return Ok(Rc::new(RefCell::new(Box::new(scripted.clone()))));
        }
        // Another model is let go first, so that two are not in memory at once.
        let model = match self.loaded.take().filter(|(loaded, _)| loaded == choice) {
            Some((_, model)) => model,
            None => {
                let settings = machine.model_settings(&self.folder)?;
                Rc::new(RefCell::new(model::load(
                    choice,
                    &machine.sources,
                    &settings,
                    &machine.events,
                )?))
            }
        };
        self.loaded.replace(Some((choice.clone(), model.clone())));
        Ok(model)
    }

    /// A path as the user typed it, from the repository's root.
    pub fn repository_path(&self, file: &Path) -> Result<String> {
        let mut full = PathBuf::new();
        for part in self.folder.join(file).components() {
            match part {
                Component::ParentDir => drop(full.pop()),
                part => full.push(part),
            }
        }
        let outside = || {
            Error::input(format!("{} is outside the repository", file.display()))
                .hint("name a file inside it")
        };
        Ok(full
            .strip_prefix(self.repo.root())
            .map_err(|_| outside())?
            .to_string_lossy()
            .into_owned())
    }

    pub fn restore_checks(&self, intent: &mut Intent, options: &Options) {
        for command in intent
            .success_criteria
            .iter_mut()
            .filter_map(|criterion| criterion.check.as_mut())
        {
            *command = self.as_typed(command, &options.checks);
        }
    }

    /// The one of `typed` that was scrubbed into `recorded`, or else `recorded` itself.
    pub fn as_typed(&self, recorded: &str, typed: &[String]) -> String {
        let found = typed.iter().find(|typed| {
            [secrets::clean_command(typed), secrets::clean(typed)].contains(&recorded.into())
        });
        found.map_or(recorded, String::as_str).into()
    }

    /// How the target's tools want subjects worded, or else how its recent commits word them.
    pub fn style(&self, target: &Target) -> Result<Style> {
        let text = |name: &str| {
            String::from_utf8_lossy(
                &self
                    .repo
                    .read(target.tip, name)
                    .ok()
                    .flatten()
                    .unwrap_or_default(),
            )
            .into()
        };
        if self
            .repo
            .names(target.tip, "")?
            .iter()
            .any(|name| asks_for_types(name, || text(name)))
        {
            return Ok(Style::Conventional);
        }
        Ok(Style::of(&self.repo.subjects(None, target.tip, 10)?))
    }

    pub fn mention_uncommitted(&self, paths: &[String], target: &Target) {
        if !paths.is_empty() {
            let paths = text::some_of(paths);
            self.events().notice(format!(
                "uncommitted work is left alone, and the task cannot see it: {paths}"
            ));
        }
        if paths
            .iter()
            .any(|path| config::PATH.starts_with(path.as_str()))
        {
            self.events().notice(format!(
                "{} counts only as it is committed on {}",
                config::PATH,
                target.name
            ));
        }
    }
}
