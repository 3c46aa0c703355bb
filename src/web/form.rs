//! The body of a request that gives the model work.

use std::path::PathBuf;

use axum::body::Bytes;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Server;
use super::refusal::{Refusal, body};
use crate::audit::Target;
use crate::config::GenerationSettings;
use crate::error::{Error, Result};
use crate::ledger::Options;
use crate::record::TaskId;
use crate::task::TaskRequest;
use crate::workspace::Workspace;

/// The fields that make up a request for a new task.
pub const REQUEST: &[&str] = &[
    "request",
    "files",
    "criteria",
    "constraints",
    "checks",
    "base",
    "id",
];

/// The fields that say how a task is run.
pub const OPTIONS: &[&str] = &[
    "review",
    "rounds",
    "max_tokens",
    "max_seconds",
    "with",
    "writers",
    "yes",
    "generation",
];

/// The fields of all these routes, which docs/api.md describes. Each route takes only some.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TaskForm {
    pub request: Option<String>,
    pub draft: Option<TaskId>,
    pub note: Option<String>,
    /// The caller's own name for a preview, by which it can ask for that again.
    pub key: Option<String>,
    pub answer: Option<String>,
    pub corrections: Vec<String>,
    /// The files that may change, named from the repository's root.
    files: Vec<PathBuf>,
    criteria: Vec<String>,
    constraints: Vec<String>,
    checks: Vec<String>,
    base: Option<String>,
    id: Option<String>,
    with: Option<String>,
    writers: Option<usize>,
    yes: bool,
    review: Option<bool>,
    pub rounds: Option<u32>,
    max_tokens: Option<usize>,
    max_seconds: Option<u64>,
    /// The generation settings that differ from the policy's.
    generation: Option<GenerationSettings>,
    /// The names of the fields that the body gives a value.
    #[serde(skip)]
    given: Vec<String>,
}

impl TaskForm {
    pub fn read(bytes: &Bytes) -> Result<Self, Refusal> {
        let mut form: Self = body(bytes)?;
        // The body is read a second time, because the struct cannot tell a field that was left out
        // from one that was given its default.
        for (name, value) in body::<Map<String, Value>>(bytes)? {
            if !value.is_null() {
                form.given.push(name);
            }
        }
        Ok(form)
    }

    /// Fails for a field that is in none of `groups`, so that no route silently ignores one.
    pub fn require_only(&self, groups: &[&[&str]]) -> Result<()> {
        let used = groups.concat();
        match self
            .given
            .iter()
            .find(|name| !used.contains(&name.as_str()))
        {
            Some(name) => Err(Error::input(format!("`{name}` has no use here"))
                .hint(format!("send only: {}", used.join(", ")))),
            None => Ok(()),
        }
    }

    /// The options that the form gives, with the server's model.
    pub fn options(&self, server: &Server, workspace: &Workspace) -> Result<Options> {
        let options = Options {
            model: server.settings.model.clone(),
            with: self.with.clone(),
            writers: self.writers,
            no_review: self.review == Some(false),
            rounds: self.rounds,
            assume: self.yes,
            max_tokens: self.max_tokens,
            max_seconds: self.max_seconds,
            generation: self.generation(workspace)?,
            checks: self.checks.clone(),
            ..Options::default()
        };
        options.validate()?;
        Ok(options)
    }

    /// The form's generation settings. Fails if they are no good together with the policy's.
    fn generation(&self, workspace: &Workspace) -> Result<Option<GenerationSettings>> {
        let Some(given) = &self.generation else {
            return Ok(None);
        };
        let policy = Target::protected(&workspace.repo, None)?.policy;
        match given.or(&policy.generation).complete().problem() {
            Some(problem) => Err(Error::input(problem)),
            None => Ok(Some(*given)),
        }
    }

    /// The request for a new task that the form gives.
    pub fn into_request(self, workspace: &Workspace, options: Options) -> TaskRequest {
        let root = workspace.repo.root();
        TaskRequest {
            text: self.request.unwrap_or_default(),
            // The form names files from the root, wherever the server was started.
            files: self.files.iter().map(|file| root.join(file)).collect(),
            criteria: self.criteria,
            constraints: self.constraints,
            base: self.base,
            id: self.id,
            options,
            preview: false,
        }
    }
}
