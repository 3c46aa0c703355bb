//! Gathers what a run has found and spent, and commits it.

use super::conclusion::{self, Attempt};
use super::request::moment;
use super::turn::Turn;
use crate::agent::{self, Agent};
use crate::error::Result;
use crate::git::Oid;
use crate::record::{self, Cost, DiffStat, Evidence, State, StopReason, Transition};
use crate::report::commit;
use crate::{audit, paths};

impl Turn<'_> {
    /// `attempt` must be what the tip holds. `stop` overrides what its results imply.
    pub fn commit_evidence(&mut self, attempt: Attempt, stop: Option<StopReason>) -> Result<()> {
        self.workspace.events().step("Committing the evidence");
        let model = self.agent.as_ref().map(|agent| agent.cost).unwrap_or_default();
        let edit = self.edit(&attempt)?;
        let context = conclusion::Context {
            intent: &self.intent,
            project_checks: &self.subject.target.checks,
            earlier: self.earlier.as_ref(),
            remarks: &self.remarks,
            rounds: &self.decisions,
            invented: self.invented.as_deref(),
            sandbox: self.bench.confinement(),
            changed_tests: self.changed_tests(&attempt)?,
            deep_review: conclusion::deep_review(
                self.earlier.as_ref(),
                self.deep.clone(),
                &self.facts(attempt.tree)?,
            ),
            tree: self.repo().fingerprint(attempt.tree)?,
            model: self.agent.as_ref().map(Agent::model_name),
            sent_to: self.agent.as_ref().and_then(Agent::sent_to),
            cost: Cost { check_seconds: self.bench.seconds(), rounds: self.rounds, ..model }.rounded(),
        };
        let mut evidence = self.bench.scrubber.record(&conclusion::evidence(context, attempt, stop))?;
        // The gate compares these with the policy's, which are in the repository as they are.
        for result in &mut evidence.verifier_result {
            let original = self.subject.target.checks.iter().find(|check| check.name == result.check.name);
            result.check = original.unwrap_or(&result.check).clone();
        }
        let mut evidence = Evidence {
            base: Some(self.bench.base.to_string()),
            commit: Some(self.subject.tip.to_string()),
            edit,
            commit_marks: self.commit_marks()?,
            earlier: self.earlier.as_ref().map(Evidence::runs).unwrap_or_default(),
            ..evidence
        };
        let message = commit::evidence(&self.bench.scrubber.record(&self.intent)?, &evidence, self.style);
        let reason = record::word(evidence.stop_reason);
        evidence.transitions.push(Transition { state: State::Stopped, reason, at: moment() });
        self.commit_record(self.intent.id.evidence_path(), &evidence, &message)
    }

    fn changed_tests(&self, attempt: &Attempt) -> Result<Vec<String>> {
        let mut tests = Vec::new();
        for change in &attempt.changes {
            let text = |tree| self.repo().read(tree, &change.path).map(Option::unwrap_or_default);
            if paths::is_test(&change.path)
                || change.path.ends_with(".rs")
                    && agent::changes_inline_tests(&text(self.bench.base)?, &text(attempt.tree)?)
            {
                tests.push(change.path.clone());
            }
        }
        Ok(tests)
    }

    /// Since the run before, or since the base where a rebase has taken that run's commit away.
    fn edit(&self, attempt: &Attempt) -> Result<Vec<DiffStat>> {
        let (repo, earlier) = (self.repo(), self.earlier.as_ref());
        let commit = earlier.and_then(|earlier| earlier.commit.as_ref()?.parse::<Oid>().ok());
        let Some(from) = commit.filter(|&commit| repo.reaches(self.subject.tip, commit)) else {
            return repo.diffstat(&attempt.changes);
        };
        let mut changes = audit::code_changes(repo, from, attempt.tree)?;
        // A merge of the target brings changes that are not the task's.
        changes.retain(|change| {
            attempt.changes.iter().any(|own| own.path == change.path)
                || earlier.is_some_and(|earlier| earlier.changed_files.contains(&change.path))
        });
        repo.diffstat(&changes)
    }

    fn commit_marks(&self) -> Result<Vec<String>> {
        let commits = self.repo().commits(self.subject.tip, &[self.bench.base, self.subject.target.tip])?;
        let unnamed = commits.iter().filter(|commit| !commit.names_task(&self.intent.id));
        Ok(unnamed
            .map(|commit| commit.mark())
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect())
    }
}
