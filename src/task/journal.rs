//! A task's branch, and the commits that one process adds to it.

use crate::audit::{self, Subject};
use crate::error::Result;
use crate::git::{Commit, Oid, Repo};
use crate::ledger::{self, Local, Options, TaskLock};
use crate::record::{Evidence, Intent, State, Tier};
use crate::report::commit::{self, Style};
use crate::workdir::Workdir;
use crate::workspace::Workspace;
use crate::{secrets, yaml};

pub struct Journal<'a> {
    pub workspace: &'a Workspace,
    /// Its tip follows the commits.
    pub subject: Subject,
    /// As the user typed it. The record is scrubbed.
    pub intent: Intent,
    /// The evidence of the run before.
    pub earlier: Option<Evidence>,
    style: Style,
}

impl<'a> Journal<'a> {
    /// The lock is asked for as proof that no other process has the task.
    pub fn open(
        workspace: &'a Workspace,
        _: &TaskLock,
        subject: Subject,
        mut intent: Intent,
    ) -> Result<Self> {
        let repo = &workspace.repo;
        repo.identity()?;
        subject.target.require_sound()?;
        if intent
            .transitions
            .last()
            .is_some_and(|last| last.state == State::Running)
        {
            intent.enter(State::Stopped, "its process ended without a record");
        }
        let is_recorded = repo.entry(subject.tip, &intent.id.intent_path())?.is_some();
        let earlier = if is_recorded {
            ledger::load(repo, subject.tip, &intent.id)?.1
        } else {
            None
        };
        Ok(Self {
            style: workspace.style(&subject.target)?,
            workspace,
            subject,
            intent,
            earlier,
        })
    }

    pub fn repo(&self) -> &'a Repo {
        &self.workspace.repo
    }

    pub fn local(&self) -> Local {
        Local::of(self.repo(), &self.intent.id)
    }

    pub fn open_workdir(&self) -> Result<Workdir<'a>> {
        let base = audit::own_base(self.repo(), &self.subject, &self.intent)?;
        Workdir::open(self.workspace, &self.subject.target, self.subject.tip, base)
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

    pub fn is_at_tip(&self, tree: Oid) -> Result<bool> {
        Ok(self.repo().fingerprint(tree)? == self.repo().fingerprint(self.subject.tip)?)
    }

    /// The task's commits that change code, each with whether the intent's
    /// present turn had begun by then.
    pub fn code_commits(&self) -> Result<Vec<(Commit, bool)>> {
        let (repo, intent) = (self.repo(), &self.intent);
        let is_of_turn = |commit: &Commit| {
            ledger::load(repo, commit.id, &intent.id)
                .is_ok_and(|(then, _)| then.turn_id() == intent.turn_id())
        };
        let commits = audit::code_commits(
            repo,
            self.subject.tip,
            audit::own_base(repo, &self.subject, intent)?,
        )?;
        let marks: Vec<_> = commits.iter().map(is_of_turn).collect();
        Ok(commits.into_iter().zip(marks).collect())
    }

    /// Whether the tip's code was committed in this turn as work under way, and no evidence has
    /// called it finished since.
    pub fn holds_unfinished_code(&self) -> Result<bool> {
        let code = self.repo().fingerprint(self.subject.tip)?;
        if self
            .earlier
            .as_ref()
            .is_some_and(|earlier| earlier.tree == code && earlier.unfinished.is_none())
        {
            return Ok(false);
        }
        for (marked, _) in self
            .code_commits()?
            .iter()
            .filter(|(c, is_of_turn)| *is_of_turn && commit::is_unfinished(&c.message))
        {
            if self.is_at_tip(marked.id)? {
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
        let commit = workdir
            .worktree()
            .commit(message, self.subject.branch.as_deref())?;
        self.subject
            .advance(self.repo(), commit)
            .map(|()| self.workspace.events().committed())
    }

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

    /// The options are saved first, so that no crash leaves a branch without them.
    pub fn commit_intent(&mut self, workdir: &Workdir, options: &Options) -> Result<()> {
        self.workspace.events().step(format!(
            "Committing the intent on {}",
            self.subject.require_branch()?
        ));
        self.local().save_options(options)?;
        let intent = self.clean_intent()?;
        let message = commit::intent(&intent, self.expected_tier(), self.style);
        self.commit_record(
            workdir,
            intent.id.intent_path(),
            yaml::write(&intent)?,
            &message,
        )
    }

    /// `written` is the writer's own message.
    pub fn commit_code(
        &mut self,
        workdir: &Workdir,
        tree: Oid,
        written: Option<&str>,
        is_finished: bool,
    ) -> Result<()> {
        self.workspace.events().step("Committing the change");
        workdir.worktree().restore(tree)?;
        let intent = self.clean_intent()?;
        let written = written.map(secrets::clean);
        self.commit(
            workdir,
            &commit::code(&intent, written.as_deref(), is_finished, self.style),
        )
    }

    pub fn commit_evidence(&mut self, workdir: &Workdir, mut evidence: Evidence) -> Result<()> {
        if let Some(earlier) = self.earlier.as_ref().filter(|_| evidence.cost.rounds == 0)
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
        intent.enter(State::Stopped, crate::record::word(evidence.stop_reason));
        evidence.transitions.extend(intent.transitions.pop());
        self.commit_record(
            workdir,
            intent.id.evidence_path(),
            yaml::write(&evidence)?,
            &message,
        )
    }

    fn is_recorded_as_stopped(&self) -> Result<bool> {
        let (intent, _) = ledger::load(self.repo(), self.subject.tip, &self.intent.id)?;
        Ok(intent
            .transitions
            .last()
            .is_none_or(|last| last.state == State::Stopped))
    }

    /// Saves work that is not committed. Returns a line that says where, if there was any.
    pub fn rescue(&self, workdir: &Workdir, tree: Oid) -> Result<Option<String>> {
        if self.is_at_tip(tree)? {
            return Ok(None);
        }
        let patch = workdir.worktree().patch(self.subject.tip, tree)?;
        let path = self
            .local()
            .save(&format!("unsaved-{:.7}.patch", tree.to_string()), &patch)?;
        self.workspace.events().notice(format!(
            "the uncommitted edit is kept as {}, for `git apply`",
            path.display()
        ));
        Ok(Some(format!(
            "an edit that was not committed is kept as {}",
            path.display()
        )))
    }

    /// Leaves the branch checked out for a person, unless it already is somewhere.
    pub fn hand_over(&self, workdir: Workdir) -> Result<()> {
        let branch = self.subject.require_branch()?;
        if self.repo().checkout_of(branch)?.is_none() {
            workdir
                .into_worktree()
                .hand_over(branch, self.intent.id.as_str())?;
        }
        Ok(())
    }
}
