//! What the gate and the verifier make of a tree that a task might commit.

use crate::audit::{self, Subject};
use crate::error::Result;
use crate::gate::{Blocker, Facts};
use crate::git::{Change, Entry, Oid, Repo};
use crate::lang;
use crate::record::{CheckResult, Claim, Evidence, Intent, StopReason, Tier};
use crate::report;
use crate::report::commit::Effect;
use crate::verify::{self, Depth, Findings, Order, Request};
use crate::workdir::Workdir;

/// Whether a change gives a source file a function or a type of a new name.
fn adds_definition(repo: &Repo, change: &Change) -> bool {
    if lang::is_test(&change.path) {
        return false;
    }
    let before = defined_names(repo, &change.path, change.before);
    let after = defined_names(repo, &change.path, change.after);
    after.iter().any(|name| !before.contains(name))
}

fn defined_names(repo: &Repo, path: &str, side: Option<Entry>) -> Vec<String> {
    // Only a commit's type depends on this, so a file that cannot be read defines nothing.
    let text = lang::without_inline_tests(path, &repo.text_of(side).unwrap_or_default());
    let lines: Vec<_> = text.lines().collect();
    let definitions = lang::outline::qualified(path, &lines);
    definitions.into_iter().map(|(name, _)| name).collect()
}

pub struct Assessment {
    pub tree: Oid,
    /// Where the branch leaves its target. A stacked task's base is later.
    fork: Oid,
    /// The gate's view of the branch, were the tree its tip.
    pub facts: Facts,
    /// The task's own changes, since its base.
    pub changes: Vec<Change>,
    /// It is empty until the checks have run.
    pub findings: Findings,
    has_findings: bool,
}

impl Assessment {
    /// What is known about a tree before any check has run on it.
    pub fn unchecked(workdir: &Workdir, subject: &Subject, tree: Oid) -> Result<Self> {
        let repo = workdir.repo();
        let fork = subject.fork(repo)?;
        Ok(Self {
            tree,
            fork,
            facts: audit::facts(repo, subject, fork, tree)?,
            changes: audit::code_changes(repo, workdir.base(), tree)?,
            findings: Findings::default(),
            has_findings: false,
        })
    }

    /// Runs the checks that the whole branch would need with this tree at its tip. If that fails, the
    /// findings stay as they were.
    pub fn check(
        &mut self,
        workdir: &mut Workdir,
        intent: &Intent,
        claims: &[Claim],
        order: Order,
    ) -> Result<()> {
        let checks = self.facts.needed(Some(intent));
        let request = Request {
            intent: Some(intent),
            claims,
            order,
            rules: self.facts.test_rules,
            sources: self.sources(),
            ..Request::new(workdir, self.tree, &checks, Depth::Evidence)
        };
        let mut findings = verify::verify(workdir, &request)?;
        if !self.is_base_sound(workdir)? {
            self.add_inherited_weakenings(workdir, intent, &mut findings.results)?;
        }
        self.findings = findings;
        self.has_findings = true;
        Ok(())
    }

    /// Whether the checks have run to their end, so that the findings mean something.
    pub fn has_findings(&self) -> bool {
        self.has_findings
    }

    /// How the run ends by its checks alone.
    pub fn stop_reason(&self) -> StopReason {
        if !self.facts.conflict_markers.is_empty() && !self.changes.is_empty() {
            return StopReason::ChecksFailed;
        }
        self.findings.stop_reason(&self.facts, &self.changes)
    }

    /// What the change is seen to do, which gives its commit a conventional type.
    pub fn effect(&self, repo: &Repo) -> Effect {
        let mut results = self.findings.results.iter();
        if self.facts.tier() == Tier::L0 {
            Effect::ChangesDocs
        } else if self.changes.iter().any(|it| adds_definition(repo, it)) {
            Effect::AddsDefinition
        } else if results.any(CheckResult::is_proof) {
            Effect::RepairsCheck
        } else {
            Effect::Unknown
        }
    }

    /// The part of the evidence that comes from the checks.
    pub fn evidence(&self, workdir: &Workdir, intent: &Intent) -> Result<Evidence> {
        let mut evidence = verify::evidence(
            workdir,
            intent,
            self.tree,
            &self.changes,
            &self.facts,
            &self.findings,
        )?;
        let places = self.facts.conflict_markers.clone();
        if !places.is_empty() {
            evidence.stop_reason = self.stop_reason();
            let message = report::blocker_message(&Blocker::ConflictMarkers { places });
            evidence.uncovered.insert(0, message);
        }
        Ok(evidence)
    }

    /// The evidence of the tasks that the branch brings, this one's earlier runs among them.
    fn earlier_evidence(&self) -> impl Iterator<Item = &Evidence> {
        self.facts.tasks.iter().flat_map(|task| &task.evidence)
    }

    /// The files that the tests should reach: the task's own logic, and whatever no test reached under
    /// a task that it is stacked on.
    fn sources(&self) -> Vec<Change> {
        let mut sources: Vec<Change> = self.facts.logic_changes().map(Into::into).collect();
        sources.retain(|source| {
            self.changes.iter().any(|own| own.path == source.path)
                || self
                    .earlier_evidence()
                    .any(|evidence| evidence.unreached.files.contains(&source.path))
        });
        sources
    }

    /// Whether what lies between the fork and the task's base is known to weaken no test.
    fn is_base_sound(&self, workdir: &Workdir) -> Result<bool> {
        let repo = workdir.repo();
        let base = repo.fingerprint(workdir.base())?;
        let is_verified = self
            .earlier_evidence()
            .any(|evidence| evidence.tree == base && evidence.stop_reason == StopReason::Verified);
        Ok(is_verified || base == repo.fingerprint(self.fork)?)
    }

    /// A test that was weakened below a stacked task is so on both sides of that task's own change.
    /// Only a comparison with the fork shows it.
    fn add_inherited_weakenings(
        &self,
        workdir: &mut Workdir,
        intent: &Intent,
        results: &mut [CheckResult],
    ) -> Result<()> {
        for result in results.iter_mut().filter(|result| result.is_passing_test()) {
            let checks = [result.check.clone()];
            let request = Request {
                base: self.fork,
                intent: Some(intent),
                rules: self.facts.test_rules,
                ..Request::new(workdir, self.tree, &checks, Depth::Tests)
            };
            let whole_branch = verify::verify(workdir, &request)?.results;
            for weakening in whole_branch
                .into_iter()
                .flat_map(|result| result.by_test.weakened)
            {
                if !result.by_test.weakened.contains(&weakening) {
                    result.by_test.weakened.push(weakening);
                }
            }
        }
        Ok(())
    }
}
