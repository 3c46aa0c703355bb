//! What the user has asked other coding agents for. It stays in the git directory until `verify`
//! is told to take it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
use crate::git::Repo;
use crate::record::FORMAT;
use crate::{file, yaml};

/// One prompt that the user gave another coding agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NotedRequest {
    pub format: u32,
    pub at: Timestamp,
    /// The client's id for the conversation.
    pub session: String,
    /// The branch on which the agent worked on it, unless HEAD was detached.
    pub branch: Option<String>,
    /// The commit that was checked out when it was made.
    pub head: String,
    /// The user's words, without secrets.
    pub text: String,
}

impl NotedRequest {
    pub fn new(session: &str, branch: Option<String>, head: String, text: String) -> Self {
        Self {
            format: FORMAT,
            at: Timestamp::now(),
            session: session.into(),
            branch,
            head,
            text,
        }
    }

    /// The requests that are noted, oldest first. One that cannot be read is left out.
    pub fn all(repo: &Repo) -> Vec<Self> {
        let mut all: Vec<Self> = file::children(&folder(repo))
            .filter_map(|path| Self::read(&path))
            .collect();
        all.sort_by_key(|request| request.at);
        all
    }

    pub fn save(&self, repo: &Repo) -> Result<()> {
        file::replace(&self.path(repo), yaml::write(self)?.as_bytes()).context("note the request")
    }

    pub fn forget(&self, repo: &Repo) {
        let _ = fs::remove_file(self.path(repo));
    }

    /// Forgets every request that is older than `age`.
    pub fn forget_after(repo: &Repo, age: Duration) {
        file::remove_older(&folder(repo), age);
    }

    fn read(path: &Path) -> Option<Self> {
        super::parse("a request", &file::read(path).ok()?).ok()
    }

    fn path(&self, repo: &Repo) -> PathBuf {
        // One prompt may call two clients' hooks, so the same words at the same commit share a file.
        let name = file::name_for((&self.session, &self.head, &self.text));
        folder(repo).join(name).with_extension("yaml")
    }
}

fn folder(repo: &Repo) -> PathBuf {
    repo.local_folder().join("requests")
}
