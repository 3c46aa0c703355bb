//! Who has changed what in one checkout. All of its conversations share the journal, which is a
//! cache: without it, an agent answers for its whole branch.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::authors;
use super::conversation::{Conversation, RunningTool, Turn};
use super::marks::{self, PromptMark};
use super::origins::KnownCommits;
use super::protocol::{self, Call};
use super::snapshot::Snapshot;
use super::work::Work;
use crate::audit::Subject;
use crate::error::{Context, Error, Result};
use crate::file;
use crate::git::{Oid, Repo, ScratchStore, Stamp};
use crate::lock::Lock;

/// The most conversations that are remembered. One that is resumed later starts afresh.
const MAX_CONVERSATIONS: usize = 32;

/// No client reports a tool that the person has refused or interrupted, so one that has been running
/// for this long is taken for such.
const MAX_TOOL_TIME: SignedDuration = SignedDuration::from_hours(1);

/// What is saved from one call of a hook to the next.
#[derive(Default, Serialize, Deserialize)]
struct Saved {
    /// The snapshot up to which every change has been put down to someone.
    seen: Option<Snapshot>,
    /// While this holds, the checkout's files are as `seen` has them.
    stamp: Option<Stamp>,
    conversations: BTreeMap<String, Conversation>,
}

/// One checkout's journal, locked against the other hooks.
pub struct Journal<'a> {
    repo: &'a Repo,
    scratch: ScratchStore,
    saved: Saved,
    _lock: Lock,
}

impl<'a> Journal<'a> {
    /// Waits for the lock, and takes in the prompts that have been sent since the last hook.
    pub fn open(repo: &'a Repo) -> Result<Self> {
        let folder = repo.journal_folder();
        let lock = Lock::wait_for(&folder.join("lock"))?;
        let json = file::read(path(repo)).unwrap_or_default();
        let mut journal = Self {
            repo,
            scratch: ScratchStore::open(repo, &folder.join("snapshots"))?,
            saved: serde_json::from_slice(&json).unwrap_or_default(),
            _lock: lock,
        };
        if !journal.has_its_objects() {
            journal.saved = Saved::default();
        }
        let now = Timestamp::now();
        for conversation in journal.saved.conversations.values_mut() {
            let tools = &mut conversation.tools;
            tools.retain(|tool| now.duration_since(tool.started) < MAX_TOOL_TIME);
        }
        for prompt in marks::take(repo)? {
            journal.begin_turn(prompt)?;
        }
        Ok(journal)
    }

    /// Whether the last snapshot can still be read. `git gc` may have pruned a commit since.
    fn has_its_objects(&self) -> bool {
        let repo = &self.scratch.repo;
        self.saved.seen.as_ref().is_none_or(|seen| {
            repo.tree_with_id(&seen.tree.to_string()).is_some()
                && repo.commit_with_id(&seen.head.to_string()).is_some()
        })
    }

    pub fn save(&self) -> Result<()> {
        let json = serde_json::to_vec(&self.saved).context("save the hooks' journal")?;
        file::replace(&path(self.repo), &json).context("save the hooks' journal")
    }

    /// The conversation with this id, which is new if the journal does not know it.
    pub fn conversation(&mut self, session: &str) -> &mut Conversation {
        self.saved.conversations.entry(session.into()).or_default()
    }

    fn knows(&self, session: &str) -> bool {
        self.saved.conversations.contains_key(session)
    }

    fn begin_turn(&mut self, prompt: PromptMark) -> Result<()> {
        let session = prompt.session.as_str();
        let (now, stamp) = self.snapshot()?;
        let earlier = self.last_seen(prompt.head);
        // The agent may have made its first edits before we came to look.
        let at_prompt = Snapshot {
            head: prompt.head,
            branch: prompt.branch.clone(),
            ..now.rewound(&self.scratch.repo, prompt.at, &earlier)?
        };
        let is_new = !self.knows(session);
        let was_in_a_tool = if prompt.is_notification && !is_new {
            // The agent has only been waiting for what it left running.
            self.conversation(session).is_working = true;
            false
        } else {
            self.interrupt(&prompt, &at_prompt)?
        };
        let stamp = stamp.filter(|_| at_prompt.tree == now.tree);
        let unclaimed = self.advance(at_prompt, stamp)?;

        let repo = self.repo;
        let conversation = self.conversation(session);
        if was_in_a_tool {
            conversation.unclaimed.extend(unclaimed);
        }
        // A subagent that is still at work may have made commits already.
        if is_new || !prompt.is_notification && !conversation.background.has_subagents {
            conversation.known = KnownCommits::now(repo, prompt.head)?;
        }
        if !prompt.is_notification {
            conversation.replies.begin_turn();
        }
        conversation.last_prompt = prompt.at;
        conversation.is_working = true;
        conversation.is_planning = prompt.is_planning;
        conversation.turn.get_or_insert(Turn {
            at: prompt.at,
            branch: prompt.branch,
        });
        Ok(())
    }

    /// Ends what the agent was doing before a person's prompt, since no hook is called for an
    /// interrupt. Returns whether one of its tools was running until some unknown time.
    fn interrupt(&mut self, prompt: &PromptMark, at_prompt: &Snapshot) -> Result<bool> {
        let conversation = self.conversation(&prompt.session);
        let has_subagents = conversation.background.has_subagents;
        let goes_on = |tool: &RunningTool| tool.is_subagents && has_subagents;
        let cut_short = conversation.tools.iter().filter(|tool| !goes_on(tool));
        let ids: Vec<&str> = cut_short.map(|tool| tool.id.as_str()).collect();
        let was_in_a_tool = !ids.is_empty();
        let ended_at = match &prompt.transcript {
            Some(transcript) if was_in_a_tool => protocol::end_of_tools(transcript, &ids),
            _ => None,
        };
        if let Some(time) = ended_at {
            let earlier = self.last_seen(prompt.head);
            let at_interrupt = at_prompt.rewound(&self.scratch.repo, time, &earlier)?;
            self.advance(at_interrupt, None)?;
        }
        let conversation = self.conversation(&prompt.session);
        conversation.tools.retain(goes_on);
        // Without tool hooks, the agent's last edits cannot be told from the person's.
        if conversation.reports_tools && !has_subagents {
            conversation.is_working = false;
        }
        Ok(was_in_a_tool && ended_at.is_none())
    }

    /// Notes that a tool is about to run. What has changed so far is not its doing.
    pub fn start_tool(&mut self, call: &Call) -> Result<()> {
        // It may be a subagent's, and then its parent's own tool is running all the while.
        if !self.knows(&call.session) {
            return Ok(());
        }
        let conversation = self.conversation(&call.session);
        // This is its first tool, so all that it has been suspected of was someone else's.
        if !conversation.reports_tools && !conversation.has_adopted_branch {
            conversation.work = Work::default();
        }
        conversation.reports_tools = true;
        if call.tool.only_reads {
            return Ok(());
        }
        if !self.repo.is_mid_operation() {
            self.look()?;
        }
        let tool = self.running_tool(call);
        let conversation = self.conversation(&call.session);
        conversation.is_working = true;
        conversation.is_planning &= call.is_planning;
        conversation.background.has_commands |= call.tool.is_background_command;
        conversation.tools.retain(|other| other.id != tool.id);
        conversation.tools.push(tool);
        Ok(())
    }

    /// Notes what a tool has changed.
    pub fn end_tool(&mut self, call: &Call) -> Result<()> {
        // Whose files a merge or a rebase brings is clear once it is over. The tool counts as running
        // until the agent stops.
        if !self.knows(&call.session) || self.repo.is_mid_operation() {
            return Ok(());
        }
        let mut ending = self.running_tool(call);
        ending.is_ending = true;
        let tools = &mut self.conversation(&call.session).tools;
        match tools.iter_mut().find(|tool| tool.id == ending.id) {
            Some(tool) => tool.is_ending = true,
            None => tools.push(ending),
        }
        self.look()?;
        let tools = &mut self.conversation(&call.session).tools;
        tools.retain(|tool| !tool.is_ending);
        Ok(())
    }

    fn running_tool(&self, call: &Call) -> RunningTool {
        RunningTool {
            id: call.tool.id.clone(),
            started: Timestamp::now(),
            path: call.path_in(self.repo.root()),
            is_subagents: call.is_subagent,
            is_ending: false,
        }
    }

    /// Notes that the agent wants to stop, and returns the checkout as it is.
    pub fn stop(&mut self, call: &Call) -> Result<Snapshot> {
        let is_new = !self.knows(&call.session);
        let conversation = self.conversation(&call.session);
        // Another hook may have sent the agent back after we let it stop.
        conversation.is_working = !is_new;
        conversation.is_planning &= call.is_planning;
        conversation.background.has_commands |= call.background.has_commands;
        let now = self.look()?;
        if is_new {
            self.adopt_branch(call, &now)?;
        }
        let conversation = self.conversation(&call.session);
        conversation.is_working = !call.is_aborted;
        conversation.background = call.background;
        let has_subagents = call.background.has_subagents;
        let tools = &mut conversation.tools;
        tools.retain(|tool| tool.is_subagents && has_subagents);
        Ok(now)
    }

    /// Has an agent whose prompt we have missed answer for its whole branch.
    fn adopt_branch(&mut self, call: &Call, now: &Snapshot) -> Result<()> {
        let repo = self.repo;
        let fork = Subject::find_local(repo, None, None)?.fork(repo)?;
        let changes = self.scratch.repo.changes(fork, now.tree)?;
        let conversation = self.conversation(&call.session);
        conversation.last_prompt = Timestamp::now();
        conversation.known = KnownCommits::now(repo, now.head)?;
        conversation.has_adopted_branch = true;
        conversation.work.foundation = fork.to_string();
        if !call.is_planning {
            for change in changes {
                conversation.work.add(change);
            }
        }
        Ok(())
    }

    /// Puts what has changed since the last snapshot down to its authors, and returns the new one.
    fn look(&mut self) -> Result<Snapshot> {
        let (now, stamp) = self.snapshot()?;
        let unclaimed = self.advance(now.clone(), stamp)?;
        for conversation in self.saved.conversations.values_mut() {
            if conversation.is_working && conversation.reports_tools {
                conversation.unclaimed.extend(unclaimed.iter().cloned());
            }
        }
        Ok(now)
    }

    /// The checkout as it is now, and a stamp that holds until it changes.
    fn snapshot(&mut self) -> Result<(Snapshot, Option<Stamp>)> {
        let head = self.repo.commit_named("HEAD").ok_or_else(|| {
            Error::input("the branch has no commit yet").hint("make the first commit")
        })?;
        if let Some(seen) = &self.saved.seen
            && let Some(stamp) = self.saved.stamp.take()
            && self.repo.is_as_stamped(&stamp)
        {
            let same_files = Snapshot {
                head,
                branch: self.repo.current_branch(),
                ..seen.clone()
            };
            return Ok((same_files, Some(stamp)));
        }
        // The stamp comes first, so that an edit between the two makes it stale.
        let stamp = self.repo.stamp()?;
        Ok((Snapshot::take(&self.scratch.repo, head)?, Some(stamp)))
    }

    /// The last snapshot, or else the commit `head`.
    fn last_seen(&self, head: Oid) -> Snapshot {
        let seen = self.saved.seen.clone();
        seen.unwrap_or_else(|| Snapshot::of_commit(self.repo, head))
    }

    /// Moves on to the snapshot `after`. Returns the changed files that no conversation answers for.
    fn advance(&mut self, after: Snapshot, stamp: Option<Stamp>) -> Result<Vec<String>> {
        let before = self.last_seen(after.head);
        let repo = &self.scratch.repo;
        let changes = repo.changes(before.tree, after.tree)?;
        let conversations = &mut self.saved.conversations;
        let mut authors_by_change = Vec::new();
        let mut unclaimed = Vec::new();
        for change in &changes {
            let authors = authors::of(conversations, &change.path);
            if authors.is_empty() {
                unclaimed.push(change.path.clone());
            }
            authors_by_change.push(Vec::from_iter(authors.into_iter().map(String::from)));
        }
        for (session, conversation) in conversations {
            let mut own = Vec::new();
            let mut others = Vec::new();
            for (change, authors) in changes.iter().zip(&authors_by_change) {
                if authors.contains(session) {
                    own.push(change);
                } else {
                    others.push(change);
                }
            }
            conversation.follow(repo, (&before, &after), &own, &others)?;
        }
        self.saved.seen = Some(after);
        self.saved.stamp = stamp;
        Ok(unclaimed)
    }

    /// A commit of the checkout without this conversation's work. It is written to the repository
    /// along with the tree of `now`, so that the checks can run on both.
    pub fn start_of(&self, session: &str, now: &Snapshot) -> Result<Oid> {
        let work = &self.saved.conversations[session].work;
        let without = work.taken_from(&self.scratch.repo, now.tree)?;
        self.scratch.publish(&[without, now.tree], now.head)?;
        let parent = self.repo.commit_with_id(&work.foundation);
        self.repo.loose_commit(without, parent.unwrap_or(now.head))
    }

    pub fn forget_old_conversations(&mut self) {
        let conversations = &mut self.saved.conversations;
        let mut prompts = Vec::from_iter(conversations.values().map(|each| each.last_prompt));
        prompts.sort();
        if let Some(&oldest_kept) = prompts.iter().rev().nth(MAX_CONVERSATIONS - 1) {
            conversations.retain(|_, each| each.last_prompt >= oldest_kept);
        }
    }

    /// Deletes all versions of files that the journal no longer refers to.
    pub fn delete_old_snapshots(&self) -> Result<()> {
        let Some(seen) = &self.saved.seen else {
            return Ok(());
        };
        let conversations = self.saved.conversations.values();
        let blobs: Vec<Oid> = conversations.flat_map(|each| each.work.blobs()).collect();
        self.scratch.keep_only(seen.tree, seen.head, &blobs)
    }
}

fn path(repo: &Repo) -> PathBuf {
    repo.journal_folder().join("journal.json")
}
