//! A task's branch, and the commits that one process adds to it.

use crate::audit::{self, Subject};
use crate::error::Result;
use crate::git::{Commit, Oid, Repo};
use crate::ledger::{self, Local, Options, TaskLock};
use crate::record::{self, Evidence, Intent, State, Tier, Trigger};
use crate::report::commit::{self, CodeMessage, Style};
use crate::workdir::Workdir;
use crate::workspace::Workspace;
use crate::{secrets, yaml};

/// Reads a task's branch, and commits its intent, code and evidence there.
pub struct Journal<'a> {
    pub workspace: &'a Workspace,
    /// The branch, whose tip follows each commit.
    pub subject: Subject,
    /// The intent as the user typed it. What is committed is a copy without secrets.
    pub intent: Intent,
    /// The evidence of the run before.
    pub earlier: Option<Evidence>,
    style: Style,
}

/// A journal without its workspace, which another thread can take in order to read the task.
pub struct JournalCopy {
    subject: Subject,
    intent: Intent,
    earlier: Option<Evidence>,
    style: Style,
}

impl JournalCopy {
    /// Opens it in that thread's workspace. Only the first journal may commit.
    pub fn open(self, workspace: &Workspace) -> Journal<'_> {
        Journal {
            workspace,
            subject: self.subject,
            intent: self.intent,
            earlier: self.earlier,
            style: self.style,
        }
    }
}

impl<'a> Journal<'a> {
    /// Opens a task's branch. The lock is asked for as proof that no other process has the task.
    pub fn open(
        workspace: &'a Workspace,
        _lock: &TaskLock,
        subject: Subject,
        mut intent: Intent,
    ) -> Result<Self> {
        let repo = &workspace.repo;
        // A missing name or address would otherwise show only at the first commit.
        repo.identity()?;
        subject.target.require_sound()?;
        // We hold the lock, so whoever left the task running is gone.
        if intent.transitions.last().map(|last| last.state) == Some(State::Running) {
            intent.enter(State::Stopped, "its process ended without a record");
        }
        let mut earlier = None;
        // A new task has no record on its branch yet.
        if repo.entry(subject.tip, &intent.id.intent_path())?.is_some() {
            (_, earlier) = ledger::load(repo, subject.tip, &intent.id)?;
        }
        Ok(Self {
            style: workspace.style(&subject.target)?,
            workspace,
            subject,
            intent,
            earlier,
        })
    }

    pub fn copy(&self) -> JournalCopy {
        JournalCopy {
            subject: self.subject.clone(),
            intent: self.intent.clone(),
            earlier: self.earlier.clone(),
            style: self.style,
        }
    }

    pub fn repo(&self) -> &'a Repo {
        &self.workspace.repo
    }

    /// The task's files that stay on this machine.
    pub fn local(&self) -> Local {
        Local::of(self.repo(), &self.intent.id)
    }

    /// The commit that the task's own work starts from.
    fn base(&self) -> Result<Oid> {
        audit::own_base(self.repo(), &self.subject, &self.intent)
    }

    /// Checks the branch's tip out into a new workdir.
    pub fn open_workdir(&self) -> Result<Workdir<'a>> {
        let subject = &self.subject;
        Workdir::open(self.workspace, &subject.target, subject.tip, self.base()?)
    }

    /// The tier that the intent's words and files suggest, before there is a change to judge.
    pub fn expected_tier(&self) -> Tier {
        audit::expected_tier(
            self.repo(),
            &self.subject.target,
            self.subject.tip,
            &self.intent.files,
            self.intent.tier,
        )
    }

    /// Whether `tree` has the same code as the tip, the records aside.
    pub fn is_at_tip(&self, tree: Oid) -> Result<bool> {
        Ok(self.repo().fingerprint(tree)? == self.repo().fingerprint(self.subject.tip)?)
    }

    /// The task's commits that change code.
    pub fn code_commits(&self) -> Result<Vec<Commit>> {
        audit::code_commits(self.repo(), self.subject.tip, self.base()?)
    }

    /// The commits that have changed code since the intent's present turn began.
    pub fn code_commits_of_turn(&self) -> Result<Vec<Commit>> {
        let mut commits = self.code_commits()?;
        commits.retain(|commit| {
            ledger::load(self.repo(), commit.id, &self.intent.id)
                .is_ok_and(|(then, _)| then.turn_id() == self.intent.turn_id())
        });
        Ok(commits)
    }

    /// Whether the tip's code was committed in this turn as work under way, and no evidence has
    /// called it finished since.
    pub fn holds_unfinished_code(&self) -> Result<bool> {
        let code = self.repo().fingerprint(self.subject.tip)?;
        if let Some(earlier) = &self.earlier
            && earlier.tree == code
            && earlier.unfinished.is_none()
        {
            return Ok(false);
        }
        // An answer goes on with the work of the turn that asked.
        let turn = self.intent.turns.last();
        let commits = if turn.is_some_and(|turn| turn.trigger == Trigger::Answer) {
            self.code_commits()?
        } else {
            self.code_commits_of_turn()?
        };
        for made in commits {
            if commit::is_unfinished(&made.message) && self.is_at_tip(made.id)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The intent as it is recorded. A commit's message is worded from this one, since wrapping and
    /// shortening could split a secret before the message is scrubbed.
    fn clean_intent(&self) -> Result<Intent> {
        secrets::clean_record(&self.intent)
    }

    /// Commits the worktree's index and moves the branch there, creating it if need be.
    fn commit(&mut self, workdir: &Workdir, message: &str) -> Result<()> {
        let branch = self.subject.branch.as_deref();
        let commit = workdir.worktree().commit(message, branch)?;
        self.subject.advance(self.repo(), commit)?;
        self.workspace.events().committed();
        Ok(())
    }

    /// Commits one record on top of the tip, and nothing else that the worktree may hold.
    fn commit_record(
        &mut self,
        workdir: &Workdir,
        path: String,
        record: String,
        message: &str,
    ) -> Result<()> {
        workdir.worktree().restore(self.subject.tip)?;
        workdir.worktree().write(&[(path, record.into_bytes())])?;
        self.commit(workdir, message)
    }

    /// Commits the intent, and keeps `options` for later runs on this machine.
    pub fn commit_intent(&mut self, workdir: &Workdir, options: &Options) -> Result<()> {
        let step = format!(
            "Committing the intent on {}",
            self.subject.require_branch()?
        );
        self.workspace.events().step(step);
        // The options are saved first, so that no crash leaves a branch without them.
        self.local().save_options(options)?;
        let intent = self.clean_intent()?;
        let message = commit::intent(&intent, self.expected_tier(), self.style);
        let record = yaml::write(&intent)?;
        self.commit_record(workdir, intent.id.intent_path(), record, &message)
    }

    /// Commits `tree`.
    pub fn commit_code(
        &mut self,
        workdir: &Workdir,
        tree: Oid,
        message: &CodeMessage,
    ) -> Result<()> {
        self.workspace.events().step("Committing the change");
        workdir.worktree().restore(tree)?;
        let intent = self.clean_intent()?;
        self.commit(workdir, &commit::code(&intent, message, self.style))
    }

    /// Commits the evidence, unless the run wrote nothing and found nothing new.
    pub fn commit_evidence(&mut self, workdir: &Workdir, mut evidence: Evidence) -> Result<()> {
        if evidence.cost.rounds == 0
            && let Some(earlier) = &self.earlier
            && !evidence.adds_to(earlier)
            && self.is_recorded_as_stopped()?
        {
            self.workspace
                .events()
                .info("The recorded evidence already says this, so nothing is committed");
            return Ok(());
        }
        self.workspace.events().step("Committing the evidence");
        let mut intent = self.clean_intent()?;
        let message = commit::evidence(&intent, &evidence, self.style);
        // The intent is not committed again, so the evidence carries its last transition.
        intent.enter(State::Stopped, record::word(evidence.stop_reason));
        evidence.transitions.extend(intent.transitions.pop());
        let record = yaml::write(&evidence)?;
        self.commit_record(workdir, intent.id.evidence_path(), record, &message)
    }

    fn is_recorded_as_stopped(&self) -> Result<bool> {
        let (intent, _) = ledger::load(self.repo(), self.subject.tip, &self.intent.id)?;
        let last = intent.transitions.last();
        Ok(last.is_none_or(|last| last.state == State::Stopped))
    }

    /// Saves work that is not committed. Returns a line that says where, if there was any.
    pub fn rescue(&self, workdir: &Workdir, tree: Oid) -> Result<Option<String>> {
        if self.is_at_tip(tree)? {
            return Ok(None);
        }
        let patch = workdir.worktree().patch(self.subject.tip, tree)?;
        let name = format!("unsaved-{:.7}.patch", tree.to_string());
        let saved = self.local().save(&name, &patch)?;
        let path = saved.display();
        let notice = format!("the uncommitted edit is kept as {path}, for `git apply`");
        self.workspace.events().notice(notice);
        Ok(Some(format!(
            "an edit that was not committed is kept as {path}"
        )))
    }

    /// Leaves the branch checked out for a person, unless it already is somewhere.
    pub fn hand_over(&self, workdir: Workdir) -> Result<()> {
        let branch = self.subject.require_branch()?;
        if self.repo().checkout_of(branch)?.is_none() {
            let worktree = workdir.into_worktree();
            let parent = self.workspace.manual_worktrees();
            worktree.hand_over(branch, &parent, self.intent.id.as_str())?;
        }
        Ok(())
    }
}

/// Commits a record of a task that has no worktree, because its request has not been read. That is
/// `evidence` if there is any, and else the intent.
pub fn commit_without_worktree(
    workspace: &Workspace,
    subject: &mut Subject,
    intent: &Intent,
    evidence: Option<&Evidence>,
) -> Result<()> {
    let repo = &workspace.repo;
    let style = workspace.style(&subject.target)?;
    let intent = secrets::clean_record(intent)?;
    let (path, record) = match evidence {
        Some(evidence) => (intent.id.evidence_path(), yaml::write(evidence)?),
        None => (intent.id.intent_path(), yaml::write(&intent)?),
    };
    let message = match evidence {
        Some(evidence) => commit::evidence(&intent, evidence, style),
        None => commit::queued(&intent, style),
    };
    let commit = repo.commit_files(subject.tip, &[(path, record.into_bytes())], &message)?;
    subject.advance(repo, commit)
}
