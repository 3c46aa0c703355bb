//! What a task was started with, for its later turns.

use serde::{Deserialize, Serialize};

use crate::config::GenerationSettings;

/// A task's options. They are kept on this machine and never read from a branch, so a fetched task
/// cannot choose the model or the command that writes code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub model: Option<String>,
    /// The shell command that writes the code, in place of a model.
    pub with: Option<String>,
    /// The name of another coding agent, which writes the code in place of `with`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The further agents that write beside the one in `agent`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub more_agents: Vec<String>,
    /// The further commands that write beside the one in `with`, or beside the agents.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub more_commands: Vec<String>,
    /// How many times the one writer does the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writers: Option<usize>,
    /// Whether a person writes the code.
    pub manual: bool,
    pub no_review: bool,
    pub rounds: Option<u32>,
    /// Whether the likelier reading is recorded as an assumption, in place of a question.
    pub assume: bool,
    pub max_tokens: Option<usize>,
    pub max_seconds: Option<u64>,
    /// The settings for generating, each of which replaces the policy's.
    pub generation: Option<GenerationSettings>,
    /// The message of the commit that holds the code, in place of the writer's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The files that the user listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The user's checks as they were typed. The record has them without local paths and secrets.
    pub checks: Vec<String>,
    /// The tests that the user says show a criterion, each as `NUMBER=TEST`. The evidence keeps them.
    #[serde(skip)]
    pub proofs: Vec<String>,
}

impl Options {
    /// Whether a command or another agent writes the code.
    pub fn names_a_command(&self) -> bool {
        self.with.is_some() || self.agent.is_some()
    }

    /// Options that name these writers, and say nothing else. The agents come first.
    pub fn of_writers(agents: Vec<String>, commands: Vec<String>, times: Option<usize>) -> Self {
        let mut agents = agents.into_iter();
        let mut commands = commands.into_iter();
        let agent = agents.next();
        let with = if agent.is_none() {
            commands.next()
        } else {
            None
        };
        Self {
            agent,
            with,
            more_agents: agents.collect(),
            more_commands: commands.collect(),
            writers: times,
            ..Self::default()
        }
    }

    /// The options of each writer as if it were the only one, in the order of their numbers.
    pub fn each_writer(&self) -> Vec<Self> {
        let first = Self {
            more_agents: Vec::new(),
            more_commands: Vec::new(),
            writers: None,
            ..self.clone()
        };
        let mut all = vec![first.clone(); self.writers.unwrap_or(1).max(1)];
        for name in &self.more_agents {
            all.push(Self {
                agent: Some(name.clone()),
                with: None,
                ..first.clone()
            });
        }
        for command in &self.more_commands {
            all.push(Self {
                agent: None,
                with: Some(command.clone()),
                ..first.clone()
            });
        }
        all
    }

    pub fn has_several_writers(&self) -> bool {
        self.each_writer().len() > 1
    }

    /// These options, with those that are `given` anew in their place. The files and the checks
    /// always stay.
    pub fn overridden(mut self, given: &Self) -> Self {
        // `with` and `agent` exclude each other, so they are replaced together.
        if given.names_a_command() {
            self.with = given.with.clone();
            self.agent = given.agent.clone();
        }
        let sets_writers = given.names_a_command() || given.writers.is_some();
        if sets_writers {
            self.more_agents.clone_from(&given.more_agents);
            self.more_commands.clone_from(&given.more_commands);
            self.writers = given.writers;
        }
        let names_a_writer = sets_writers || given.model.is_some();
        Self {
            manual: self.manual && !names_a_writer,
            model: given.model.clone().or(self.model),
            no_review: given.no_review || self.no_review,
            rounds: given.rounds.or(self.rounds),
            assume: given.assume || self.assume,
            max_tokens: given.max_tokens.or(self.max_tokens),
            max_seconds: given.max_seconds.or(self.max_seconds),
            generation: given.generation.or(self.generation),
            message: given.message.clone().or(self.message),
            ..self
        }
    }
}
