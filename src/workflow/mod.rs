//! The story of a task: propose, run, admit a retry, stop. Every front door calls these.

mod admission;
mod bench;
mod clarify;
mod conclusion;
mod criteria;
pub mod demo;
mod judge;
mod prepare;
mod propose;
mod reach;
mod resume;
mod review;
mod round;
mod run;
mod screen;
mod status;
#[cfg(test)]
mod tests;
mod turn;
mod writer;

use std::path::{Path, PathBuf};

pub use judge::{gate, judge_push, merge};
pub use propose::{Proposal, Request};
pub use resume::{revise, verify};
pub use review::{Opinion, Reviewing};
pub use status::{list, summary};

use crate::agent::Agent;
use crate::audit::Target;
use crate::checks::{Scrubber, Shell};
use crate::error::Result;
use crate::event::Events;
use crate::git::{Oid, Repo};
use crate::ledger::Options;
use crate::model::catalog::Choice;
use crate::model::settings::Settings;
use crate::model::{self, Model, Sources};
use crate::report::commit::Style;
use crate::{config, text};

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
    pub scrubber: Scrubber,
    pub sources: Sources,
    pub events: Events,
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
            .map_or(Ok(Some(Choice::Default)), |value| Choice::parse(&value, folder))
    }

    /// The model for a turn. A path is noted in `options` in full, for later turns elsewhere.
    pub fn model_for(&self, options: &mut Options, folder: &Path) -> Result<Option<Choice>> {
        let choice = self.choose_model(options.model.as_deref(), folder)?;
        if let (Some(Choice::Path(path)), Some(model)) = (&choice, &mut options.model) {
            *model = path.to_string_lossy().into();
        }
        Ok(choice)
    }

    /// The user's `agent.*` settings for running a model.
    pub fn model_settings(&self, folder: &Path) -> Result<Settings> {
        Settings::read(|key| crate::git::config(folder, key))
    }

    fn load_model(&self, choice: &Choice, folder: &Path) -> Result<Box<dyn Model>> {
        #[cfg(test)]
        if let Some(scripted) = &self.scripted {
            return Ok(Box::new(scripted.clone()));
        }
        model::load(choice, &self.sources, &self.model_settings(folder)?, &self.events)
    }
}

pub struct Workspace {
    pub repo: Repo,
    /// Where the user is; relative paths start here.
    pub folder: PathBuf,
    pub machine: Machine,
}

impl Workspace {
    pub fn open(folder: &Path, mut machine: Machine) -> Result<Self> {
        let repo = Repo::discover(folder)?;
        machine.scrubber = machine.scrubber.with_folder(repo.root(), ".");
        Ok(Self { repo, folder: folder.into(), machine })
    }

    fn events(&self) -> &Events {
        &self.machine.events
    }

    /// Loads the chosen model, briefed with the AGENTS.md of `commit`.
    fn agent(&self, choice: Option<&Choice>, target: &Target, commit: Oid) -> Result<Option<Agent>> {
        let Some(choice) = choice else { return Ok(None) };
        let guide = self.repo.read_through_link(commit, "AGENTS.md")?.unwrap_or_default();
        let model = self.machine.load_model(choice, &self.folder)?;
        let generation = target.policy.generation.clone();
        Agent::new(model, generation, &String::from_utf8_lossy(&guide), self.events().clone()).map(Some)
    }

    /// How the target's recent commits word their subjects.
    fn style(&self, target: &Target) -> Result<Style> {
        Ok(Style::of(&self.repo.subjects(None, target.tip, 10)?))
    }

    fn mention_uncommitted(&self, paths: &[String], target: &Target) {
        if !paths.is_empty() {
            let paths = text::some_of(paths);
            self.events()
                .notice(format!("uncommitted work is left alone, and the task cannot see it: {paths}"));
        }
        if paths.iter().any(|path| config::PATH.starts_with(path.as_str())) {
            self.events().notice(format!(
                "{} counts only as it is committed on {}",
                config::PATH,
                target.name
            ));
        }
    }
}
