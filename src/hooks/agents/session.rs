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

/// A time of the file system, in seconds and nanoseconds.
type FileTime = (i64, i64);

/// Where the checkout stood when the user sent a prompt.
#[derive(Clone, Serialize, Deserialize)]
struct PromptMark {
    at: Timestamp,
    head: String,
    branch: Option<String>,
}

/// The state from which on the changes are the agent's.
#[derive(Serialize, Deserialize)]
struct Baseline {
    prompt: PromptMark,
    /// The checkout at that prompt, with its uncommitted work.
    tree: String,
}

/// The checkout as a hook last saw it.
#[derive(Serialize, Deserialize)]
struct SeenTree {
    tree: String,
    /// While this holds, the tree need not be built again.
    stamp: Stamp,
}

/// What is saved from one call of a hook to the next.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    start: Option<Baseline>,
    seen: Option<SeenTree>,
    /// The first prompt since the agent was last allowed to stop.
    turn: Option<PromptMark>,
    /// The verdict on the tree that was last checked.
    pub judged: Option<Judged>,
    /// Whether work was left undone before the baseline moved, and the person is yet to be told.
    #[serde(default)]
    pub has_left_undone: bool,
    /// How often each client's hook has sent the agent back since the last prompt.
    pub blocks: BTreeMap<String, u32>,
    /// Whether the agent has been asked for more tests since the last prompt.
    #[serde(default)]
    pub has_asked_for_tests: bool,
}

/// One conversation's memory, locked against the other hooks.
pub struct Session<'a> {
    repo: &'a Repo,
    id: &'a str,
    pub memory: Memory,
    _lock: Lock,
}

/// The path of one of a session's files.
fn path_of(repo: &Repo, id: &str, extension: &str) -> PathBuf {
    // One conversation can work in several checkouts, and each has its own baseline.
    let name = file::name_for((repo.root(), id));
    repo.sessions_folder().join(name).with_extension(extension)
}

/// Leaves word of a prompt for whoever opens the session next.
pub fn mark_prompt(repo: &Repo, id: &str, head: Oid) -> Result<()> {
    let path = path_of(repo, id, "prompt");
    // The agent's work began with the earlier prompt.
    if path.exists() {
        return Ok(());
    }
    let mark = PromptMark {
        at: Timestamp::now(),
        head: head.to_string(),
        branch: repo.current_branch(),
    };
    let json = serde_json::to_vec(&mark).context("note the prompt")?;
    file::replace(&path, &json).context("note the prompt")
}

/// Looks at the checkout after a prompt, while the agent is still thinking.
pub fn begin(repo: &Repo, id: &str) -> Result<()> {
    Session::open(repo, id)?.save()
}

/// When the file last changed, or else the nearest folder that it was deleted from.
fn changed_at(path: &Path) -> Option<FileTime> {
    let data = path
        .ancestors()
        .find_map(|place| place.symlink_metadata().ok())?;
    Some((data.ctime(), data.ctime_nsec()))
}

impl<'a> Session<'a> {
    /// Waits for the session's lock, and takes in a prompt that has been marked since.
    pub fn open(repo: &'a Repo, id: &'a str) -> Result<Self> {
        let lock = Lock::wait_for(&path_of(repo, id, "lock"))?;
        let saved = file::read(path_of(repo, id, "json")).unwrap_or_default();
        let mut session = Self {
            repo,
            id,
            memory: serde_json::from_slice(&saved).unwrap_or_default(),
            _lock: lock,
        };
        let mark_path = path_of(repo, id, "prompt");
        if let Ok(json) = file::read(&mark_path) {
            if let Ok(prompt) = serde_json::from_slice(&json) {
                // The mark's own time is used, since files' times lag behind the clock.
                session.begin_turn(prompt, changed_at(&mark_path))?;
            }
            fs::remove_file(mark_path).context("note the prompt")?;
        }
        Ok(session)
    }

    pub fn save(&self) -> Result<()> {
        let json = serde_json::to_vec(&self.memory).context("save the session")?;
        file::replace(&path_of(self.repo, self.id, "json"), &json).context("save the session")
    }

    /// The agent answers for its earlier turns too, unless someone else has changed the checkout since.
    fn begin_turn(&mut self, prompt: PromptMark, marked_at: Option<FileTime>) -> Result<()> {
        self.memory.blocks.clear();
        self.memory.has_asked_for_tests = false;
        if let Some(judged) = &mut self.memory.judged {
            judged.remind();
        }
        // The agent was cut short, so what has changed since is its own.
        if self.memory.turn.is_some() {
            return Ok(());
        }
        let last_seen = self.last_seen_tree();
        let now = self.look()?;
        let Some(known) = last_seen.or_else(|| self.repo.tree_with_id(&prompt.head)) else {
            return Ok(());
        };
        let at_prompt = self.without_edits_since(marked_at, known, now)?;
        if last_seen != Some(at_prompt) || self.memory.start.is_none() {
            self.memory.start = Some(Baseline {
                prompt: prompt.clone(),
                tree: at_prompt.to_string(),
            });
            let judged = self.memory.judged.take();
            self.memory.has_left_undone |= judged.is_some_and(|judged| judged.is_undone());
        }
        self.memory.turn = Some(prompt);
        Ok(())
    }

    /// The tree `now`, with the files that have changed since `time` as `known` has them. The agent
    /// may have made its first edits before we came to look.
    fn without_edits_since(&self, time: Option<FileTime>, known: Oid, now: Oid) -> Result<Oid> {
        let mut edits = self.repo.changes(known, now)?;
        edits.retain(|change| changed_at(&self.repo.root().join(&change.path)) >= time);
        let entries = edits.iter().map(|edit| (edit.path.as_str(), edit.before));
        self.repo.tree_with(now, entries)
    }

    /// The tree that a hook last saw, unless `git gc` has pruned it.
    fn last_seen_tree(&self) -> Option<Oid> {
        self.repo.tree_with_id(&self.memory.seen.as_ref()?.tree)
    }

    /// The checkout as a tree.
    pub fn look(&mut self) -> Result<Oid> {
        if let Some(seen) = &self.memory.seen
            && self.repo.is_as_stamped(&seen.stamp)
            && let Some(tree) = self.last_seen_tree()
        {
            return Ok(tree);
        }
        // The stamp comes first, so that an edit between the two makes it stale.
        let stamp = self.repo.stamp()?;
        let tree = self.repo.working_tree()?;
        self.memory.seen = Some(SeenTree {
            tree: tree.to_string(),
            stamp,
        });
        Ok(tree)
    }

    /// A commit of all that is not the agent's work.
    pub fn start(&self) -> Result<Oid> {
        let repo = self.repo;
        if let Some(Baseline { prompt, tree }) = &self.memory.start
            && let Some(head) = repo.commit_with_id(&prompt.head)
            && let Some(tree) = repo.tree_with_id(tree)
        {
            return self.baseline_commit(prompt.at, head, tree);
        }
        Subject::find_local(repo, None, None)?.fork(repo)
    }

    /// A commit for the checkout's `tree` at a prompt, when HEAD was `head`.
    fn baseline_commit(&self, prompted_at: Timestamp, head: Oid, tree: Oid) -> Result<Oid> {
        let repo = self.repo;
        // A pull or a switch brings commits that are older than the prompt, and so not the agent's.
        match repo.last_commit_before(prompted_at, head)? {
            Some(pulled) if pulled != head => {
                let uncommitted = repo.changes(head, tree)?;
                let entries = uncommitted
                    .iter()
                    .map(|change| (change.path.as_str(), change.after));
                repo.loose_commit(repo.tree_with(pulled, entries)?, pulled)
            }
            _ => repo.loose_commit(tree, head),
        }
    }

    /// Ends the turn. Its requests go with the agent to a branch that it has made or chosen.
    pub fn end_turn(&mut self) -> Result<()> {
        let Some(turn) = self.memory.turn.take() else {
            return Ok(());
        };
        let branch = self.repo.current_branch();
        if turn.branch == branch {
            return Ok(());
        }
        for mut request in NotedRequest::all(self.repo) {
            if request.session == self.id && request.at >= turn.at {
                request.branch = branch.clone();
                request.save(self.repo)?;
            }
        }
        Ok(())
    }
}
