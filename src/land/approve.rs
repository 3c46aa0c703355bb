//! A person's approval or rejection. Nothing of the branch is checked out or run for it.

use sha2::{Digest, Sha256};

use super::describe_branch;
use crate::audit::{self, Subject};
use crate::clock::now;
use crate::error::{Error, Result};
use crate::gate::{self, Facts, Reviews};
use crate::git::Oid;
use crate::input;
use crate::record::{Code, Decision, FORMAT, Intent, REVIEWERS, Statement, TaskId, Tier};
use crate::report::commit;
use crate::report::{self, Reviewed};
use crate::signing::{self, Key};
use crate::workspace::Workspace;
use crate::yaml;

pub struct Opinion {
    pub decision: Decision,
    pub note: Option<String>,
    pub waives: Vec<Code>,
}

/// A change that is ready for a person's word.
pub struct Reviewing<'a> {
    workspace: &'a Workspace,
    subject: Subject,
    facts: Facts,
    /// The record to add first, for a branch that has none.
    new_intent: Option<Intent>,
    key: Option<Key>,
}

impl<'a> Reviewing<'a> {
    /// Without `key`, git's signing key is used if the target lists reviewers.
    pub fn open(workspace: &'a Workspace, subject: Subject, key: Option<Key>) -> Result<Self> {
        let repo = &workspace.repo;
        if workspace.machine.is_inside_task {
            return Err(Error::input(
                "a review must come from a person, and this runs inside a check or a --with command",
            )
            .hint("run it yourself, after the task has stopped"));
        }
        repo.identity()?;
        subject.require_branch()?;
        subject.require_target()?;
        let facts = audit::branch_facts(repo, &subject)?;
        if facts.files.is_empty() {
            return Err(Error::input(format!(
                "{} brings nothing to {} that needs a review",
                subject.word(),
                facts.target
            ))
            .hint("for commits that are already on the local protected branch, name that branch"));
        }
        if let Some(problem) = facts.damaged.first() {
            return Err(Error::input(problem).hint("correct or remove that file first"));
        }
        let key = key.or_else(|| facts.has_reviewers.then(|| Key::of_git(repo)).flatten());
        if facts.has_reviewers && key.is_none() {
            return Err(Error::input(format!(
                "{REVIEWERS} asks for a signature, and git has no SSH signing key"
            ))
            .hint("pass --key FILE, or set it once: git config --global user.signingKey ~/.ssh/id_ed25519"));
        }
        let is_open = |id: &TaskId| facts.tasks.iter().any(|task| task.intent.id == *id);
        let new_intent = match &subject.task {
            Some(id) if is_open(id) => None,
            _ => Some(describe_branch(workspace, &subject, None)?),
        };
        Ok(Self {
            workspace,
            subject,
            facts,
            new_intent,
            key,
        })
    }

    /// For a rejection: it then names the files as they were at `commit`, so what came later stays new.
    pub fn read_at(mut self, commit: Oid) -> Result<Self> {
        let then = audit::branch_facts(
            &self.workspace.repo,
            &Subject {
                tip: commit,
                ..self.subject.clone()
            },
        )?;
        (self.facts.files, self.facts.tree) = (then.files, then.tree);
        Ok(self)
    }

    /// Whether the gate will be able to tell who gave the review.
    pub fn proves_identity(&self) -> bool {
        self.facts.has_reviewers
    }

    /// The intent, the evidence and the whole diff that a statement would cover.
    pub fn briefing(&self) -> Result<String> {
        let repo = &self.workspace.repo;
        let patches = self
            .facts
            .files
            .iter()
            .map(|file| repo.patch(&(&file.change).into()))
            .collect::<Result<Vec<_>>>()?;
        Ok(report::briefing(
            &self.facts,
            &patches,
            &gate::judge(&self.facts),
        ))
    }

    /// The sensitive files whose contents the briefing cannot show.
    pub fn unshown(&self) -> Result<Vec<&str>> {
        let mut paths = Vec::new();
        for file in self.facts.files_from(Tier::L4) {
            paths.extend(
                self.workspace
                    .repo
                    .patch(&(&file.change).into())?
                    .is_none()
                    .then_some(file.change.path.as_str()),
            );
        }
        Ok(paths)
    }

    /// Commits the statement, unless the gate would not count it.
    pub fn record(mut self, opinion: Opinion) -> Result<Reviewed> {
        let repo = &self.workspace.repo;
        opinion
            .note
            .iter()
            .try_for_each(|note| input::admit("note", note))?;
        let own = self
            .facts
            .tasks
            .iter()
            .map(|task| &task.intent)
            .find(|intent| Some(&intent.id) == self.subject.task.as_ref());
        let intent = self
            .new_intent
            .as_ref()
            .or(own)
            .ok_or_else(|| Error::input("the branch has no task"))?;
        let _lock = self.workspace.lock(&intent.id)?;
        if repo
            .branch_tip(self.subject.require_branch()?)
            .is_some_and(|now| !repo.reaches(self.subject.tip, now))
        {
            return Err(Error::failure(format!(
                "{} has changed since you read it",
                self.subject.word()
            ))
            .hint("nothing was written; run the command again, and read what is new"));
        }
        let mut authors = audit::authors(repo, self.subject.tip, self.subject.target.tip)?;
        let intents = self
            .facts
            .tasks
            .iter()
            .map(|task| &task.intent)
            .chain([intent]);
        authors.extend(intents.map(|intent| intent.requester.clone()));

        let reviews = Reviews::of(&self.facts);
        let lifts = reviews
            .rejections
            .iter()
            .filter(|_| opinion.decision == Decision::Approve);
        let statement = Statement {
            format: FORMAT,
            task: intent.id.clone(),
            decision: opinion.decision,
            reviewer: repo.identity()?,
            created_at: now(),
            note: opinion.note.map(|note| crate::secrets::clean(note.trim())),
            waives: opinion.waives,
            // The gate lets a statement lift only its own signer's rejections.
            lifts: lifts.map(|rejection| rejection.id.clone()).collect(),
            authors: Vec::from_iter(authors),
            base: Some(self.subject.target.tip.to_string()),
            tree: self.facts.tree.clone(),
            files: self
                .facts
                .files
                .iter()
                .map(|file| file.change.clone())
                .collect(),
        };
        let bytes = yaml::write(&statement)?.into_bytes();
        let signature = self
            .key
            .as_ref()
            .map(|key| signing::sign(repo, key, &bytes))
            .transpose()?;
        let attested =
            audit::attest_new(repo, &self.subject, statement, &bytes, signature.clone())?;
        if let Some(flaw) = attested.flaw(&self.facts) {
            return Err(Error::input(format!("this review would not count: {flaw}")).hint(format!(
                "ask a reviewer who is listed in {REVIEWERS}; `git agent doctor` checks that file"
            )));
        }

        // Two reviewers' statements, or two in one second, must not share a name.
        let unique = Sha256::new()
            .chain_update(&bytes)
            .chain_update(self.subject.tip)
            .chain_update(attested.reviewer())
            .finalize();
        let path = format!(
            "{}/reviews/{}-{unique:.8x}.yaml",
            intent.id.folder(),
            attested.statement.created_at.strftime("%Y%m%d-%H%M%S")
        );
        let mut files = vec![(path.clone(), bytes)];
        files.extend(signature.map(|signature| (format!("{path}.sig"), signature)));
        if let Some(intent) = &self.new_intent {
            files.push((intent.id.intent_path(), yaml::write(intent)?.into_bytes()));
        }
        let style = self.workspace.style(&self.subject.target)?;
        let commit =
            repo.commit_files(self.subject.tip, &files, &commit::review(&attested, style))?;
        self.subject.advance(repo, commit)?;
        self.subject.task = Some(attested.statement.task.clone());
        let word = self.subject.word() + &self.facts.base_option;
        Ok(Reviewed::new(
            &attested,
            audit::judge(repo, &self.subject)?,
            &word,
            self.subject.lands_by_push(),
        ))
    }
}
