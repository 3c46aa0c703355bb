//! A person's approval or rejection. Nothing of the branch is checked out or run for it.

use sha2::{Digest, Sha256};

use super::{describe_branch, publish_command};
use crate::audit::{self, Subject};
use crate::clock::now;
use crate::error::{Error, Result};
use crate::gate::{self, Attested, Facts, Mode, ReviewFlaw, Reviews};
use crate::git::Oid;
use crate::record::{Code, Decision, FORMAT, Intent, REVIEWERS, Statement, Tier, WaivedFinding};
use crate::report::{self, Reviewed, commit};
use crate::signing::{self, Key};
use crate::workspace::Workspace;
use crate::{input, secrets, yaml};

/// What a reviewer says of a change.
pub struct Opinion {
    pub decision: Decision,
    pub note: Option<String>,
    /// The kinds of blocker that an approval accepts.
    pub waives: Vec<Code>,
}

/// A change that is ready for a person's word.
pub struct Reviewing<'a> {
    workspace: &'a Workspace,
    subject: Subject,
    facts: Facts,
    /// The intent of the task that the review is stored under.
    intent: Intent,
    /// Whether the branch has no record yet, so that `intent` is committed with the review.
    is_intent_new: bool,
    key: Option<Key>,
}

impl<'a> Reviewing<'a> {
    /// Fails if no review could be recorded, so that nobody reads a change in vain. Without `key`,
    /// git's signing key is used if the target lists reviewers.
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
        let key = match key {
            None if facts.has_reviewers => Some(Key::of_git(repo).ok_or_else(no_key_error)?),
            key => key,
        };
        let mut intents = facts.tasks.iter().map(|task| &task.intent);
        let recorded = intents.find(|intent| Some(&intent.id) == subject.task.as_ref());
        let is_intent_new = recorded.is_none();
        let intent = match recorded {
            Some(intent) => intent.clone(),
            None => describe_branch(workspace, &subject, None)?,
        };
        Ok(Self {
            workspace,
            subject,
            facts,
            intent,
            is_intent_new,
            key,
        })
    }

    /// Makes a rejection name the files as they were at `commit`, so that what came later stays
    /// new to its reviewer.
    pub fn read_at(mut self, commit: Oid) -> Result<Self> {
        let earlier = Subject {
            tip: commit,
            ..self.subject.clone()
        };
        let then = audit::branch_facts(&self.workspace.repo, &earlier)?;
        self.facts.files = then.files;
        self.facts.tree = then.tree;
        Ok(self)
    }

    /// The change that is reviewed.
    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    /// Whether the gate will be able to tell who gave the review.
    pub fn proves_identity(&self) -> bool {
        self.facts.has_reviewers
    }

    /// The intent, the evidence and the whole diff that a statement would cover.
    pub fn briefing(&self) -> Result<String> {
        let mut patches = Vec::new();
        for file in &self.facts.files {
            patches.push(self.workspace.repo.patch(&(&file.change).into())?);
        }
        let verdict = gate::judge(&self.facts, Mode::Recorded);
        Ok(report::briefing(&self.facts, &patches, &verdict))
    }

    /// The sensitive files whose contents the briefing cannot show.
    pub fn unshown(&self) -> Result<Vec<&str>> {
        let mut paths = Vec::new();
        for file in self.facts.files_from(Tier::L4) {
            if self.workspace.repo.patch(&(&file.change).into())?.is_none() {
                paths.push(file.change.path.as_str());
            }
        }
        Ok(paths)
    }

    /// Commits the statement, unless the gate would not count it.
    pub fn record(mut self, opinion: Opinion) -> Result<Reviewed> {
        let repo = &self.workspace.repo;
        if let Some(note) = &opinion.note {
            input::admit("note", note)?;
        }
        // The lock is taken only now, so the branch may have moved while the person was reading.
        let _lock = self.workspace.lock(&self.intent.id)?;
        self.require_unchanged()?;

        let statement = self.statement(opinion)?;
        let bytes = yaml::write(&statement)?.into_bytes();
        let signature = match &self.key {
            Some(key) => Some(signing::sign(repo, key, &bytes)?),
            None => None,
        };
        // The statement is judged as the gate will judge it, so that a useless one is never
        // committed.
        let attested =
            audit::attest_new(repo, &self.subject, statement, &bytes, signature.clone())?;
        self.require_counting(&attested)?;

        let path = self.path_of(&attested, &bytes);
        let mut files = vec![(path.clone(), bytes)];
        if let Some(signature) = signature {
            files.push((format!("{path}.sig"), signature));
        }
        if self.is_intent_new {
            let intent = yaml::write(&self.intent)?.into_bytes();
            files.push((self.intent.id.intent_path(), intent));
        }
        let message = commit::review(&attested, self.workspace.style(&self.subject.target)?);
        let commit = repo.commit_files(self.subject.tip, &files, &message)?;
        self.subject.advance(repo, commit)?;
        self.subject.task = Some(attested.statement.task.clone());

        let verdict = audit::judge(repo, &self.subject)?;
        Ok(Reviewed::new(
            &attested,
            verdict,
            self.subject.lands_by_push(),
            publish_command(repo, &self.subject),
        ))
    }

    /// Fails if the branch has got commits that the reviewer has not seen.
    fn require_unchanged(&self) -> Result<()> {
        let repo = &self.workspace.repo;
        let branch = self.subject.require_branch()?;
        let is_behind = !self.subject.lands_by_push()
            && repo.fast_forwarded(branch, self.subject.tip) != self.subject.tip;
        let local_tip = repo.branch_tip(branch);
        if is_behind || local_tip.is_some_and(|now| !repo.reaches(self.subject.tip, now)) {
            let message = format!("{} has changed since you read it", self.subject.word());
            let hint = "nothing was written; run the command again, and read what is new";
            return Err(Error::failure(message).hint(hint));
        }
        Ok(())
    }

    fn statement(&self, opinion: Opinion) -> Result<Statement> {
        let repo = &self.workspace.repo;
        // The statement keeps the authors, since a squash or a rebase would lose them.
        let mut authors =
            audit::authors(repo, self.subject.tip, self.subject.landed_history(repo)?)?;
        authors.insert(self.intent.requester.clone());
        for task in &self.facts.tasks {
            authors.insert(task.intent.requester.clone());
        }
        // All are listed, and the gate lets a statement lift only its own signer's.
        let mut lifts = Vec::new();
        if opinion.decision == Decision::Approve {
            let rejections = Reviews::of(&self.facts).rejections;
            lifts.extend(rejections.iter().map(|rejection| rejection.id.clone()));
        }
        let files = self.facts.files.iter().map(|file| file.change.clone());
        Ok(Statement {
            format: FORMAT,
            task: self.intent.id.clone(),
            decision: opinion.decision,
            reviewer: repo.identity()?,
            created_at: now(),
            note: opinion.note.map(|note| secrets::clean(note.trim())),
            findings: self.findings_with(&opinion.waives),
            waives: opinion.waives,
            tier: Some(self.facts.tier()),
            lifts,
            authors: Vec::from_iter(authors),
            base: Some(self.subject.target.tip.to_string()),
            tree: self.facts.tree.clone(),
            files: files.collect(),
        })
    }

    /// What the blockers of these kinds are about, as the reviewer was shown them.
    fn findings_with(&self, codes: &[Code]) -> Vec<WaivedFinding> {
        let verdict = gate::judge(&self.facts, Mode::Recorded);
        let blockers = verdict.blockers_before_waivers();
        blockers
            .filter(|blocker| codes.contains(&blocker.code()))
            .flat_map(gate::findings_of)
            .collect()
    }

    fn require_counting(&self, attested: &Attested) -> Result<()> {
        let Some(flaw) = Reviews::of(&self.facts).flaw(attested) else {
            return Ok(());
        };
        let message = format!(
            "this review would not count: {}",
            report::review_flaw(&flaw)
        );
        let mut hint = format!(
            "ask a reviewer who is listed in {REVIEWERS}; `git agent doctor` checks that file"
        );
        if matches!(flaw, ReviewFlaw::OwnChange { .. }) {
            hint += ". If you work alone, commit `review: {allow_self: true}` in the protected \
                     branch's policy, and push that one commit with --no-verify";
        }
        Err(Error::input(message).hint(hint))
    }

    /// Where the statement whose text is `bytes` is stored.
    fn path_of(&self, attested: &Attested, bytes: &[u8]) -> String {
        // Two reviewers' statements, or two in one second, must not share a name.
        let unique = Sha256::new()
            .chain_update(bytes)
            .chain_update(self.subject.tip)
            .chain_update(attested.reviewer())
            .finalize();
        let folder = self.intent.id.folder();
        let time = attested.statement.created_at.strftime("%Y%m%d-%H%M%S");
        format!("{folder}/reviews/{time}-{unique:.8x}.yaml")
    }
}

fn no_key_error() -> Error {
    let message = format!("{REVIEWERS} asks for a signature, and git has no SSH signing key");
    Error::input(message).hint(
        "pass --key FILE, or set it once: git config --global user.signingKey ~/.ssh/id_ed25519",
    )
}
