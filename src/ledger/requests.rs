//! What the user has asked other coding agents for. It stays in the git directory until `verify`
//! is told to take it.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
use crate::git::Repo;
use crate::record::FORMAT;
use crate::{file, yaml};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NotedRequest {
    pub format: u32,
    pub at: Timestamp,
    pub session: String,
    /// Where the agent worked on it; `None` on a detached HEAD.
    pub branch: Option<String>,
    /// The commit that was checked out when it was made.
    pub head: String,
    /// Without secrets.
    pub text: String,
}

fn folder(repo: &Repo) -> PathBuf {
    repo.local_folder().join("requests")
}

impl NotedRequest {
    /// Oldest first.
    pub fn all(repo: &Repo) -> Vec<Self> {
        let read = |path: PathBuf| super::parse::<Self>("a request", &fs::read(path).ok()?).ok();
        let mut all: Vec<_> = file::children(&folder(repo)).filter_map(read).collect();
        all.sort_by_key(|request| request.at);
        all
    }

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

    /// The same words at the same commit have one place, since one prompt may call two hooks.
    fn path(&self, repo: &Repo) -> PathBuf {
        folder(repo)
            .join(file::name_for((&self.session, &self.head, &self.text)))
            .with_extension("yaml")
    }

    pub fn save(&self, repo: &Repo) -> Result<()> {
        file::replace(&self.path(repo), yaml::write(self)?.as_bytes()).context("note the request")
    }

    pub fn forget(&self, repo: &Repo) {
        let _ = fs::remove_file(self.path(repo));
    }

    pub fn forget_after(repo: &Repo, age: Duration) {
        file::remove_older(&folder(repo), age);
    }
}
