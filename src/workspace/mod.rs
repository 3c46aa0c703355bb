//! A repository on this machine, with what the machine and its user provide.

mod machine;
mod tidy;

use std::cell::{OnceCell, RefCell};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use crate::audit::Target;
use crate::error::{Error, Result};
use crate::event::Events;
use crate::git::Repo;
use crate::ledger::{Local, Options, TaskLock};
use crate::model::catalog::Choice;
use crate::model::{self, Shared};
use crate::record::{Intent, TaskId};
use crate::report::commit::{Style, asks_for_types};
use crate::{config, file, secrets, text};

pub use machine::Machine;

/// The repository that a command works in, and the machine that it works on.
pub struct Workspace {
    pub repo: Repo,
    /// Where the user is; relative paths start here.
    pub folder: PathBuf,
    pub machine: Machine,
    /// The model that was last used, for the next task that wants the same.
    loaded: RefCell<Option<LoadedModel>>,
    /// The main checkout, if the command runs in a `--manual` worktree.
    main_checkout: OnceCell<Option<Repo>>,
}

/// A model, with all that it was loaded by.
struct LoadedModel {
    choice: Choice,
    settings: model::settings::Settings,
    model: Shared,
}

impl Workspace {
    /// Opens the repository that `folder` is in, and learns which secrets to keep out of its records.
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
            main_checkout: OnceCell::new(),
        })
    }

    /// The checkout whose installed packages and ignored files the checks borrow. A `--manual`
    /// worktree has none of its own.
    pub fn lender(&self) -> &Repo {
        let main = self.main_checkout.get_or_init(|| {
            if !self.is_own_worktree(self.repo.root()) {
                return None;
            }
            let common = self.repo.common_folder();
            let main = Repo::discover(common.parent()?, &crate::projects::CONVENTIONS).ok()?;
            (main.common_folder() == common).then_some(main)
        });
        main.as_ref().unwrap_or(&self.repo)
    }

    /// Where progress and notices go.
    pub fn events(&self) -> &Events {
        &self.machine.events
    }

    /// Takes the task for this thread, unless it is running elsewhere.
    pub fn try_lock(&self, id: &TaskId) -> Result<Option<TaskLock>> {
        let lock = Local::of(&self.repo, id).try_lock()?;
        if lock.is_some() {
            // A holder that was killed may have left its branch locked or half made.
            self.repo.release_branch(&id.branch());
            self.repo.forget_unborn(&id.branch());
        }
        Ok(lock)
    }

    /// Takes the task for this thread, and fails if it is running elsewhere.
    pub fn lock(&self, id: &TaskId) -> Result<TaskLock> {
        self.try_lock(id)?.ok_or_else(|| {
            Error::failure(format!("{id} is running in another process"))
                .hint(format!("wait for it, or end it with `git agent stop {id}`"))
        })
    }

    /// The model for a turn that is run with `options` from the user's folder.
    pub fn model_for(&self, options: &mut Options) -> Result<Option<Choice>> {
        self.machine.model_for(options, &self.folder)
    }

    /// Loads a model, or shares the one that was last used if it is the same.
    pub fn model(&self, choice: &Choice) -> Result<Shared> {
        let machine = &self.machine;
        secrets::forget_committed_words(|word| self.repo.head_has_word(word));
        #[cfg(test)]
        if let Some(scripted) = &machine.scripted {
            return Ok(Rc::new(RefCell::new(Box::new(scripted.clone()))));
        }
        // The settings are read each time, since a server outlives changes to git's config.
        let settings = machine.model_settings(&self.folder)?;
        if let Some(loaded) = &*self.loaded.borrow()
            && loaded.choice == *choice
            && loaded.settings == settings
        {
            return Ok(loaded.model.clone());
        }
        // Another model is let go first, so that two are not in memory at once.
        self.loaded.take();
        let model = model::load(choice, &machine.sources, &settings, &machine.events)?;
        let model = Rc::new(RefCell::new(model));
        self.loaded.replace(Some(LoadedModel {
            choice: choice.clone(),
            settings,
            model: model.clone(),
        }));
        Ok(model)
    }

    /// Turns a path as the user typed it into one from the repository's root.
    pub fn repository_path(&self, file: &Path) -> Result<String> {
        // The file may not exist yet, so `..` is resolved without asking the file system.
        let mut full = PathBuf::new();
        for part in self.folder.join(file).components() {
            if part == Component::ParentDir {
                full.pop();
            } else {
                full.push(part);
            }
        }
        let Ok(path) = full.strip_prefix(self.repo.root()) else {
            let problem = format!("{} is outside the repository", file.display());
            return Err(Error::input(problem).hint("name a file inside it"));
        };
        Ok(path.to_string_lossy().into_owned())
    }

    /// Puts the local paths and secrets that the record leaves out back into the intent's checks.
    pub fn restore_checks(&self, intent: &mut Intent, options: &Options) {
        for criterion in &mut intent.success_criteria {
            if let Some(command) = &mut criterion.check {
                *command = self.as_typed(command, &options.checks);
            }
        }
    }

    /// The one of `typed` that was scrubbed into `recorded`, or else `recorded` itself.
    pub fn as_typed(&self, recorded: &str, typed: &[String]) -> String {
        let found = typed.iter().find(|typed| {
            secrets::clean_command(typed) == recorded || secrets::clean(typed) == recorded
        });
        found.map_or(recorded, String::as_str).into()
    }

    /// How the target's tools want subjects worded, or else how its recent commits word them.
    pub fn style(&self, target: &Target) -> Result<Style> {
        for name in self.repo.names(target.tip, "")? {
            if asks_for_types(&name, || self.text_or_empty(target, &name)) {
                return Ok(Style::Conventional);
            }
        }
        Ok(Style::of(&self.repo.subjects(None, target.tip, 10)?))
    }

    /// The text of a file on the target, which is empty if the file cannot be read.
    fn text_or_empty(&self, target: &Target, path: &str) -> String {
        match self.repo.read(target.tip, path) {
            Ok(Some(bytes)) => text::decode(&bytes).into_owned(),
            Ok(None) | Err(_) => String::new(),
        }
    }

    /// Tells the user that a task does not see their uncommitted `paths`.
    pub fn mention_uncommitted(&self, paths: &[String], target: &Target) {
        if !paths.is_empty() {
            let paths = text::some_of(paths);
            self.events().notice(format!(
                "uncommitted work is left alone, and the task cannot see it: {paths}"
            ));
        }
        // Git lists an untracked folder in place of its files.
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
