//! Offers the coding agents and the local models that the user already has.

use serde::Serialize;

use super::{advice_for_agents, file_lines, file_names};
use crate::cli::output::Output;
use crate::error::Result;
use crate::git::Repo;
use crate::hooks::agents::settings::Edits;
use crate::setup::discovery;
use crate::text::{one_line, shell_word, some_of};
use crate::workspace::Workspace;

/// What was found on this machine, and is not in use here yet.
#[derive(Default, Serialize)]
pub struct Offers {
    agents: Vec<&'static str>,
    /// The models of running servers, as `--model` names them.
    models: Vec<String>,
}

impl Offers {
    pub fn find(workspace: &Workspace) -> Self {
        let clients = discovery::agents_without_hooks(workspace);
        let mut offers = Self {
            agents: clients.iter().map(|client| client.name).collect(),
            models: Vec::new(),
        };
        if workspace.repo.config("agent.model").is_none() {
            offers.models = discovery::served_models(workspace);
        }
        offers
    }

    /// Words each offer with the command that takes it up.
    pub fn as_commands(&self) -> String {
        let mut text = String::new();
        if !self.agents.is_empty() {
            text += &format!(
                "To have your coding agents checked whenever they stop: git agent init --agents {}\n",
                self.agents.join(",")
            );
        }
        if let Some(first) = self.models.first() {
            text += &format!(
                "This machine serves {}. To use one: git config agent.model {}\n",
                one_line(&some_of(&self.models)),
                shell_word(&one_line(first))
            );
        }
        text
    }

    /// Asks about each offer, sets up those that are taken, and words what was done.
    pub fn ask(&self, repo: &Repo, output: &Output) -> Result<String> {
        let mut agents = Vec::new();
        for name in &self.agents {
            let question = format!("Have {name} checked whenever it stops? [Y/n] ");
            if output.ask(&question)?.is_some_and(|answer| is_yes(&answer)) {
                agents.push(name.to_string());
            }
        }
        let files = file_names(repo, &Edits::to_install(repo, &agents)?.apply()?);
        let mut text = file_lines("Wrote", &files) + &advice_for_agents(&agents, &files);
        if let Some(model) = self.choose_model(output)? {
            repo.set_config("agent.model", model)?;
            text += &format!("Tasks in this clone use {}\n", one_line(model));
        }
        Ok(text)
    }

    fn choose_model(&self, output: &Output) -> Result<Option<&String>> {
        if self.models.is_empty() {
            return Ok(None);
        }
        output.say("This machine serves these models:");
        for (index, model) in self.models.iter().enumerate() {
            output.say(format!("  {}. {}", index + 1, one_line(model)));
        }
        loop {
            let answer = output
                .ask("Which should write tasks? A number, or Enter for the built-in one: ")?;
            let Some(answer) = answer.filter(|answer| !answer.is_empty()) else {
                return Ok(None);
            };
            if let Ok(number @ 1..) = answer.parse::<usize>()
                && let Some(model) = self.models.get(number - 1)
            {
                return Ok(Some(model));
            }
        }
    }
}

fn is_yes(answer: &str) -> bool {
    matches!(answer.to_lowercase().as_str(), "" | "y" | "yes")
}
