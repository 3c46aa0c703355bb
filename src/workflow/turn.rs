//! One process's hold on a task: its worktree, its model, and the commits that it adds.

use std::time::Instant;

use super::bench::Verifier;
use super::conclusion::Attempt;
use super::request::moment;
use super::{Workspace, reach};
use crate::agent::Agent;
use crate::audit::{self, Subject, Target};
use crate::checks::dependencies;
use crate::error::{Error, Result};
use crate::gate::{Facts, checks, risk};
use crate::git::{Oid, Repo};
use crate::interrupt::Alarm;
use crate::ledger::{self, Local, Options, TaskLock};
use crate::record::{Check, DeepReview, Evidence, Intent, Reach, Review, Round, State, Tier};
use crate::report::commit::{self, Style};
use crate::{text, yaml};

pub struct Turn<'a> {
    pub workspace: &'a Workspace,
    /// Its tip follows this turn's commits.
    pub subject: Subject,
    /// As the user typed it. The record is scrubbed.
    pub intent: Intent,
    /// The evidence of the turn before.
    pub earlier: Option<Evidence>,
    pub options: Options,
    pub agent: Option<Agent>,
    pub bench: Verifier<'a>,
    pub local: Local,
    pub rounds: u32,
    /// The rounds that have ended.
    pub decisions: Vec<Round>,
    /// The invented test that the committed code includes.
    pub invented: Option<String>,
    /// Further lines for Uncovered.
    pub remarks: Vec<String>,
    /// What this turn's deep review read and found.
    pub deep: Option<DeepReview>,
    pub style: Style,
    _deadline: Option<Alarm>,
}

/// The commit that a task's own change starts from: the recorded one, unless the branch has since
/// been rebased or has merged its target.
pub fn own_base(repo: &Repo, subject: &Subject, intent: &Intent) -> Result<Oid> {
    let fork = subject.fork(repo)?;
    let recorded =
        intent.base.parse().ok().filter(|&base| repo.reaches(subject.tip, base) && repo.reaches(base, fork));
    Ok(recorded.unwrap_or(fork))
}

/// The tier of a change to `files` as they are in `commit`. Without any, logic is assumed.
pub fn expected_tier(repo: &Repo, target: &Target, commit: Oid, files: &[String], floor: Tier) -> Tier {
    let rate = |path: &String| {
        risk::rate(path, || repo.read(commit, path).map(Vec::from_iter), &target.policy.risk, floor)
    };
    files.iter().flat_map(rate).map(|file| file.tier).max().unwrap_or(Tier::L2.max(floor))
}

impl<'a> Turn<'a> {
    /// The budget starts here. The hold is asked for as proof that no other process has the task.
    pub fn open(
        workspace: &'a Workspace,
        _: &TaskLock,
        subject: Subject,
        mut intent: Intent,
        options: Options,
        mut agent: Option<Agent>,
        bench: Option<Verifier<'a>>,
    ) -> Result<Self> {
        let repo = &workspace.repo;
        repo.identity()?;
        subject.target.require_sound()?;
        let local = Local::of(repo, &intent.id);
        if intent.transitions.last().is_some_and(|last| last.state == State::Running) {
            intent.enter(State::Stopped, "its process ended without a record", moment());
        }
        let base = own_base(repo, &subject, &intent)?;
        let recorded = repo.entry(subject.tip, &intent.id.intent_path())?.is_some();
        let earlier = if recorded { ledger::load(repo, subject.tip, &intent.id)?.1 } else { None };
        let mut bench =
            bench.map_or_else(|| Verifier::open(workspace, &subject.target, subject.tip, base), Ok)?;
        if options.model_writes() && agent.is_some() {
            intent.files.iter().try_for_each(|path| bench.require_editable(subject.tip, path))?;
        }
        bench.prepare(subject.tip)?;
        let policy = &subject.target.policy;
        if let Some(agent) = &mut agent {
            let runs = earlier.iter().flat_map(Evidence::runs).filter(|run| run.turn_id == intent.turn_id());
            let generation = options.generation.as_ref().unwrap_or(&policy.generation).clone();
            agent.begin_run(generation, intent.turn_id(), runs.count());
            agent.max_tokens = options.max_tokens.or(policy.limits.tokens);
        }
        let began = Instant::now();
        let deadline = options.max_seconds.or(policy.limits.seconds).map(|most| {
            let spent = move || Error::budget(text::count(most as usize, "second"));
            Alarm::new(move || (began.elapsed().as_secs() >= most).then(spent))
        });
        let style = workspace.style(&subject.target)?;
        Ok(Self {
            workspace,
            subject,
            intent,
            earlier,
            options,
            agent,
            bench,
            local,
            rounds: 0,
            decisions: Vec::new(),
            invented: None,
            remarks: Vec::new(),
            deep: None,
            style,
            _deadline: deadline,
        })
    }

    pub fn repo(&self) -> &'a Repo {
        &self.workspace.repo
    }

    /// Commits the worktree's index and moves the branch there, creating it if need be.
    fn commit(&mut self, message: &str) -> Result<()> {
        let commit = self.bench.worktree.commit(message)?;
        self.subject.advance(self.repo(), commit).map(|()| self.workspace.events().committed())
    }

    pub fn commit_record(
        &mut self,
        path: String,
        record: &impl serde::Serialize,
        message: &str,
    ) -> Result<()> {
        self.bench.worktree.restore(self.subject.tip)?;
        self.bench.worktree.write(&[(path, yaml::write(record)?.into_bytes())])?;
        self.commit(message)
    }

    pub fn enter(&mut self, state: State, reason: &str) {
        self.intent.enter(state, reason, moment());
    }

    /// Commits an intent that has a new turn, and with it what happens next.
    pub fn admit(&mut self) -> Result<()> {
        if self.intent.open_question().is_some() {
            self.enter(State::Running, "the request can be read in two ways");
            return self.commit_intent();
        }
        self.enter(State::Admitted, &format!("the intent of turn {} is clear", self.intent.turn_id()));
        if !self.options.manual {
            let writer = if self.options.model_writes() { "the model" } else { "a command" };
            self.enter(State::Running, &format!("{writer} writes the code"));
        }
        self.commit_intent()
    }

    /// The options are saved first, so that no crash leaves a branch without them.
    pub fn commit_intent(&mut self) -> Result<()> {
        self.workspace.events().step(format!("Committing the intent on {}", self.subject.require_branch()?));
        self.local.save_options(&self.options)?;
        let intent = self.bench.scrubber.record(&self.intent)?;
        self.commit_record(
            intent.id.intent_path(),
            &intent,
            &commit::intent(&intent, self.expected_tier(), self.style),
        )
    }

    /// The tier that the intent's words and files suggest, before there is a change to judge.
    pub fn expected_tier(&self) -> Tier {
        expected_tier(
            self.repo(),
            &self.subject.target,
            self.subject.tip,
            &self.intent.files,
            self.intent.tier,
        )
    }

    /// Leaves the branch checked out for a person, unless it already is somewhere.
    pub fn hand_over(self) -> Result<()> {
        let branch = self.subject.require_branch()?;
        if self.repo().checkout_of(branch)?.is_none() {
            dependencies::withdraw(&self.bench.worktree);
            self.bench.worktree.hand_over(branch, self.intent.id.as_str())?;
        }
        Ok(())
    }

    /// The gate's view of the branch, were `tree` its tip.
    pub fn facts(&self, tree: Oid) -> Result<Facts> {
        audit::facts(self.repo(), &self.subject, self.subject.fork(self.repo())?, tree)
    }

    pub fn checks(&self, tier: Tier) -> Vec<Check> {
        checks::needed(&self.subject.target.checks, tier, self.intent.checks())
    }

    /// Runs the checks that the whole branch would need with `tree` at its tip.
    pub fn check(&mut self, tree: Oid) -> Result<Attempt> {
        let (facts, attempt) = (self.facts(tree)?, self.unchecked(tree)?);
        let changes = &attempt.changes;
        let results = self.bench.compare(tree, &facts.needed(Some(&self.intent)))?;
        // A stacked task answers for the files that no test reached under the task before it, too.
        let inherited: Vec<_> = facts
            .tasks
            .iter()
            .flat_map(|task| &task.evidence)
            .flat_map(|evidence| &evidence.unreached.files)
            .collect();
        let paths = facts.files_from(Tier::L2).map(|file| &file.change);
        let probed = paths.filter(|file| {
            inherited.contains(&&file.path) || changes.iter().any(|change| change.path == file.path)
        });
        let reach = self.bench.reach(
            tree,
            &probed.map(Into::into).collect::<Vec<_>>(),
            &results,
            reach::FUNCTIONS,
        )?;
        Ok(Attempt { results, reach, ..attempt })
    }

    pub fn review(&mut self, attempt: &Attempt) -> Result<Option<Review>> {
        let repo = self.repo();
        let Some(agent) = self.agent.as_mut().filter(|_| !self.options.no_review) else { return Ok(None) };
        let diffs = attempt.changes.iter().map(|change| Ok((change.path.clone(), repo.patch(change)?)));
        agent.review(&self.intent, &diffs.collect::<Result<Vec<_>>>()?, &attempt.results)
    }

    /// Has the model read the tip's files from L3 up, except those that it has read as they are.
    pub fn deep_review(&mut self) -> Result<()> {
        let (repo, tip) = (self.repo(), self.subject.tip);
        let facts = self.facts(tip)?;
        let Some(agent) = self.agent.as_mut().filter(|_| !self.options.no_review) else { return Ok(()) };
        let mut diffs = Vec::new();
        for tier in [Tier::L4, Tier::L3] {
            for file in facts.without_deep_review(tier).into_iter().filter(|file| file.risk.tier == tier) {
                diffs.push((file.change.clone(), repo.patch(&(&file.change).into())?));
            }
        }
        if !diffs.is_empty() {
            self.deep = Some(agent.deep_review(&self.intent, &diffs)?);
        }
        Ok(())
    }

    pub fn is_at_tip(&self, tree: Oid) -> Result<bool> {
        Ok(self.repo().fingerprint(tree)? == self.repo().fingerprint(self.subject.tip)?)
    }

    /// If the user's hooks rewrite the code on its way in, the checks run again on the result.
    pub fn commit_code(&mut self, attempt: Attempt) -> Result<Attempt> {
        self.workspace.events().step("Committing the change");
        self.bench.worktree.restore(attempt.tree)?;
        self.commit(&commit::code(&self.bench.scrubber.record(&self.intent)?, self.style))?;
        if self.is_at_tip(attempt.tree)? {
            return Ok(attempt);
        }
        self.workspace.events().notice("a commit hook changed the code, so the checks run again");
        Ok(Attempt { review: attempt.review, ..self.check(self.subject.tip)? })
    }

    /// What is known about a tree before any check has run on it.
    pub fn unchecked(&self, tree: Oid) -> Result<Attempt> {
        let changes = audit::code_changes(self.repo(), self.bench.base, tree)?;
        Ok(Attempt {
            tree,
            tier: self.facts(tree)?.tier(),
            size: self.repo().diffstat(&changes)?.iter().map(|stat| stat.added + stat.removed).sum(),
            changes,
            results: Vec::new(),
            reach: Reach::default(),
            review: None,
        })
    }

    /// Keeps the model's prompts and replies so far in the local log.
    pub fn save_transcript(&self) -> Result<()> {
        self.agent
            .iter()
            .flat_map(|agent| &agent.transcript)
            .try_for_each(|exchange| self.local.log(exchange))
    }

    /// Saves work that could not be committed, and says where.
    pub fn rescue(&mut self, tree: Oid) -> Result<()> {
        if !self.is_at_tip(tree)? {
            let patch = self.bench.worktree.patch(self.subject.tip, tree)?;
            let path = self.local.save(&format!("unsaved-{:.7}.patch", tree.to_string()), &patch)?;
            self.remarks.push(format!("an edit that was not committed is kept as {}", path.display()));
            self.workspace
                .events()
                .notice(format!("the uncommitted edit is kept as {}, for `git apply`", path.display()));
        }
        Ok(())
    }
}
