//! What the hooks remember of one conversation with an agent: above all, the checkout as the agent
//! found it. It is a cache, and without it the agent answers for its whole branch.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::stop::Judged;
use crate::audit::Subject;
use crate::error::{Context, Result};
use crate::file;
use crate::git::{Oid, Repo, Stamp};
use crate::ledger::NotedRequest;
use crate::lock::Lock;

/// Where the checkout stood when the user sent a prompt.
#[derive(Clone, Serialize, Deserialize)]
struct Prompt {
    at: Timestamp,
    head: String,
    branch: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Start {
    prompt: Prompt,
    /// With the uncommitted work.
    tree: String,
}

#[derive(Serialize, Deserialize)]
struct Seen {
    tree: String,
    stamp: Stamp,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    start: Option<Start>,
    seen: Option<Seen>,
    /// The first prompt since the agent was last let go.
    turn: Option<Prompt>,
    pub judged: Option<Judged>,
    /// At a start that has been replaced since. The person is yet to be told.
    #[serde(default)]
    pub has_left_undone: bool,
    /// How often each client's hook has sent the agent back since the last prompt.
    pub blocks: BTreeMap<String, u32>,
}

pub struct Session<'a> {
    repo: &'a Repo,
    id: &'a str,
    pub memory: Memory,
    _lock: Lock,
}

fn place(repo: &Repo, id: &str, kind: &str) -> PathBuf {
    repo.sessions_folder()
        .join(file::name_for((repo.root(), id)))
        .with_extension(kind)
}

/// Leaves word of a prompt for whoever opens the session next. An earlier one's stays.
pub fn mark_prompt(repo: &Repo, id: &str, head: Oid) -> Result<()> {
    let prompt = Prompt {
        at: Timestamp::now(),
        head: head.to_string(),
        branch: repo.current_branch(),
    };
    let (path, json) = (
        place(repo, id, "prompt"),
        serde_json::to_vec(&prompt).context("note the prompt")?,
    );
    if path.exists() {
        Ok(())
    } else {
        file::replace(&path, &json).context("note the prompt")
    }
}

/// Looks at the checkout after a prompt, while the agent is still thinking.
pub fn begin(repo: &Repo, id: &str) -> Result<()> {
    Session::open(repo, id)?.save()
}

/// When the file last changed, or else the nearest folder that it was deleted from.
fn changed_at(path: &Path) -> Option<(i64, i64)> {
    let data = path
        .ancestors()
        .find_map(|place| place.symlink_metadata().ok())?;
    Some((data.ctime(), data.ctime_nsec()))
}

impl<'a> Session<'a> {
    pub fn open(repo: &'a Repo, id: &'a str) -> Result<Self> {
        let lock = Lock::wait_for(&place(repo, id, "lock"))?;
        let saved = fs::read(place(repo, id, "json")).unwrap_or_default();
        let mut session = Self {
            repo,
            id,
            memory: serde_json::from_slice(&saved).unwrap_or_default(),
            _lock: lock,
        };
        let mark = place(repo, id, "prompt");
        if let Ok(json) = fs::read(&mark) {
            let marked_at = changed_at(&mark);
            serde_json::from_slice(&json)
                .map_or(Ok(()), |prompt| session.begin_turn(prompt, marked_at))?;
            fs::remove_file(mark).context("note the prompt")?;
        }
        Ok(session)
    }

    pub fn save(&self) -> Result<()> {
        let json = serde_json::to_vec(&self.memory).context("save the session")?;
        file::replace(&place(self.repo, self.id, "json"), &json).context("save the session")
    }

    /// The agent answers for its earlier turns too, unless someone else has changed the checkout since.
    fn begin_turn(&mut self, prompt: Prompt, marked_at: Option<(i64, i64)>) -> Result<()> {
        let repo = self.repo;
        self.memory.blocks.clear();
        self.memory.judged.iter_mut().for_each(Judged::remind);
        // The agent was cut short, so what has changed since is its own.
        if self.memory.turn.is_some() {
            return Ok(());
        }
        let left = self
            .memory
            .seen
            .as_ref()
            .and_then(|seen| repo.tree_with_id(&seen.tree));
        let now = self.look()?;
        let Some(known) = left.or_else(|| repo.tree_with_id(&prompt.head)) else {
            return Ok(());
        };
        // The agent may have been quicker than this look.
        let mut early = repo.changes(known, now)?;
        early.retain(|change| changed_at(&repo.root().join(&change.path)) >= marked_at);
        let found = repo.tree_with(
            now,
            early
                .iter()
                .map(|change| (change.path.as_str(), change.before)),
        )?;
        if left != Some(found) || self.memory.start.is_none() {
            self.memory.start = Some(Start {
                prompt: prompt.clone(),
                tree: found.to_string(),
            });
            self.memory.has_left_undone |= self
                .memory
                .judged
                .take()
                .is_some_and(|judged| judged.is_undone());
        }
        self.memory.turn = Some(prompt);
        Ok(())
    }

    /// The checkout as a tree.
    pub fn look(&mut self) -> Result<Oid> {
        let repo = self.repo;
        let seen = self
            .memory
            .seen
            .as_ref()
            .filter(|seen| repo.is_as_stamped(&seen.stamp));
        if let Some(tree) = seen.and_then(|seen| repo.tree_with_id(&seen.tree)) {
            return Ok(tree);
        }
        let stamp = repo.stamp()?;
        let tree = repo.working_tree()?;
        self.memory.seen = Some(Seen {
            tree: tree.to_string(),
            stamp,
        });
        Ok(tree)
    }

    /// A commit of all that is not the agent's work.
    pub fn start(&self) -> Result<Oid> {
        let repo = self.repo;
        let known = self
            .memory
            .start
            .as_ref()
            .and_then(|Start { prompt, tree }| {
                Some((
                    repo.commit_with_id(&prompt.head)?,
                    repo.tree_with_id(tree)?,
                    prompt.at,
                ))
            });
        let Some((head, tree, at)) = known else {
            return Subject::find(repo, None, None)?.fork(repo);
        };
        // A pull or a switch brings commits that are older than the agent's work.
        match repo.last_commit_before(at, head)? {
            Some(other) if other != head => {
                let uncommitted = repo.changes(head, tree)?;
                let entries = uncommitted
                    .iter()
                    .map(|change| (change.path.as_str(), change.after));
                repo.loose_commit(repo.tree_with(other, entries)?, other)
            }
            _ => repo.loose_commit(tree, head),
        }
    }

    /// The turn's requests go with the agent to a branch that it has made or chosen.
    pub fn end_turn(&mut self) -> Result<()> {
        let branch = self.repo.current_branch();
        let Some(turn) = self.memory.turn.take().filter(|turn| turn.branch != branch) else {
            return Ok(());
        };
        let is_of_turn =
            |request: &NotedRequest| request.session == self.id && request.at >= turn.at;
        let mut requests = NotedRequest::all(self.repo).into_iter().filter(is_of_turn);
        requests.try_for_each(|request| {
            NotedRequest {
                branch: branch.clone(),
                ..request
            }
            .save(self.repo)
        })
    }
}
