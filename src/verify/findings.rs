//! What the checks that a tree needs say about it.

use super::Verifier;
use super::change::ClassifiedChange;
use super::{compare, reach};
use crate::audit::{self, Subject};
use crate::checks::Run;
use crate::error::Result;
use crate::gate::Facts;
use crate::gate::checks::{Results, Shortfall, shortfalls};
use crate::git::{Change, Oid};
use crate::record::{
    ByTest, Check, CheckResult, Evidence, Failure, Intent, Outcome, Reach, StopReason, Tier,
};
use crate::runner;
use crate::text;

pub struct Findings {
    pub tree: Oid,
    /// Where the branch leaves its target. A stacked task's base is later.
    fork: Oid,
    /// The gate's view of the branch, were the tree its tip.
    pub facts: Facts,
    /// The task's own, since the verifier's base.
    pub changes: Vec<Change>,
    pub results: Vec<CheckResult>,
    pub reach: Reach,
    /// Those that an edit can be asked to mend. A linter that was already red is not the task's.
    pub failing: Vec<FailingCheck>,
}

#[derive(Clone)]
pub struct FailingCheck {
    pub check: Check,
    pub kind: Failure,
    pub run: Run,
    pub failed_before: bool,
}

impl FailingCheck {
    /// The one that is furthest from working code.
    pub fn worst(all: &[Self]) -> Option<&Self> {
        all.iter().rev().max_by_key(|failing| failing.kind)
    }

    /// An example is named by its words, and not by its command. `shorten` picks from the output.
    pub fn describe(&self, intent: &Intent, shorten: impl Fn(&str) -> String) -> String {
        let example = intent.example(&self.check);
        let lines = match self.run.outcome {
            Outcome::TimedOut => "it does not finish".into(),
            _ if example.is_some() => runner::useful_lines(&self.run.output),
            _ => shorten(&self.run.output),
        };
        match example {
            Some(example) => {
                format!(
                    "{}, but:\n{}",
                    example.text,
                    lines.replace("AssertionError: it ", "it ")
                )
            }
            None => {
                let since = if self.failed_before {
                    ", as it did before the task"
                } else {
                    ""
                };
                format!(
                    "`{}` fails{since}:\n{lines}",
                    text::one_line(&self.check.command)
                )
            }
        }
    }
}

impl Findings {
    /// By the checks alone.
    pub fn stop_reason(&self) -> StopReason {
        let results = Results {
            checks: &self.results,
            unreached: &self.reach.files,
        };
        let shortfalls = shortfalls(self.facts.tier(), results);
        if self.changes.is_empty() {
            StopReason::NoChange
        } else if shortfalls
            .iter()
            .any(|shortfall| matches!(shortfall, Shortfall::Failed(_)))
        {
            StopReason::ChecksFailed
        } else if shortfalls.is_empty() {
            StopReason::Verified
        } else {
            StopReason::Unverified
        }
    }

    pub fn worst_failure(&self) -> Option<&FailingCheck> {
        FailingCheck::worst(&self.failing)
    }
}

impl Verifier<'_> {
    /// What is known about a tree before any check has run on it.
    pub fn unchecked(&self, subject: &Subject, tree: Oid) -> Result<Findings> {
        let fork = subject.fork(self.repo)?;
        Ok(Findings {
            tree,
            fork,
            facts: audit::facts(self.repo, subject, fork, tree)?,
            changes: audit::code_changes(self.repo, self.base, tree)?,
            results: Vec::new(),
            reach: Reach::default(),
            failing: Vec::new(),
        })
    }

    /// Runs the checks that the whole branch would need with this tree at its tip, before and after
    /// the change. If it fails, `findings` stay as they were.
    pub fn verify(&mut self, intent: &Intent, findings: &mut Findings) -> Result<()> {
        self.note_criteria(intent);
        let Findings {
            tree,
            fork,
            facts,
            changes,
            ..
        } = &*findings;
        let mut results = self.compare_all(*tree, &facts.needed(Some(intent)))?;
        if !self.is_base_sound(*fork, facts)? {
            self.add_inherited_weakenings(*fork, *tree, &mut results)?;
        }
        // A stacked task answers for the files that no test reached under the task before it, too.
        let earlier = facts.tasks.iter().flat_map(|task| &task.evidence);
        let inherited: Vec<_> = earlier
            .flat_map(|evidence| &evidence.unreached.files)
            .collect();
        let is_own = |path: &String| {
            inherited.contains(&path) || changes.iter().any(|own| own.path == *path)
        };
        let probed = facts
            .files_from(Tier::L2)
            .map(|file| &file.change)
            .filter(|file| is_own(&file.path));
        let probed = ClassifiedChange::of_changes(
            self.repo,
            self.base,
            *tree,
            probed.map(Into::into).collect(),
            &self.test_commands,
        )?;
        let reach = self.reach(&probed, &results, reach::FUNCTIONS)?;
        let is_mendable = |result: &&CheckResult| {
            result.has_failed()
                && (!result.was_already_failing() || result.check.name.is_about_the_task())
        };
        let failing = results
            .iter()
            .filter(is_mendable)
            .map(|result| self.failure_of(*tree, &result.check));
        findings.failing = failing.collect::<Result<_>>()?;
        (findings.results, findings.reach) = (results, reach);
        Ok(())
    }

    /// Whether what lies between `fork` and the base is known to weaken no test.
    fn is_base_sound(&self, fork: Oid, facts: &Facts) -> Result<bool> {
        let base = self.repo.fingerprint(self.base)?;
        let vouches = |evidence: &Evidence| {
            evidence.tree == base && evidence.stop_reason == StopReason::Verified
        };
        Ok(base == self.repo.fingerprint(fork)?
            || facts
                .tasks
                .iter()
                .flat_map(|task| &task.evidence)
                .any(vouches))
    }

    /// A test that was weakened below a stacked task is so on both sides of that task's own change.
    fn add_inherited_weakenings(
        &mut self,
        fork: Oid,
        tree: Oid,
        results: &mut [CheckResult],
    ) -> Result<()> {
        let own = (std::mem::replace(&mut self.base, fork), self.sides.take());
        let added = results
            .iter_mut()
            .filter(|result| result.is_passing_test())
            .try_for_each(|result| {
                let inherited = self.compare_all(tree, std::slice::from_ref(&result.check))?;
                let weakened = &mut result.by_test.weakened;
                for weakening in inherited
                    .into_iter()
                    .flat_map(|whole| whole.by_test.weakened)
                {
                    weakened.extend((!weakened.contains(&weakening)).then_some(weakening));
                }
                Ok(())
            });
        (self.base, self.sides) = own;
        added
    }

    fn compare_all(&mut self, tree: Oid, checks: &[Check]) -> Result<Vec<CheckResult>> {
        // One tree at a time, since a change of tree may cost a build.
        for check in checks {
            self.before(check)?;
        }
        for check in checks {
            self.after(tree, check)?;
        }
        let sides = self.sides(tree)?;
        checks
            .iter()
            .map(|check| self.compare(&sides, check))
            .collect()
    }

    /// Gives `facts` fresh results, for a verdict alone: a linter that passes is not run on the base.
    pub fn confirm(
        &mut self,
        tree: Oid,
        intent: Option<&Intent>,
        facts: &mut Facts,
        asks_reach: bool,
    ) -> Result<()> {
        self.criteria.extend(
            intent
                .into_iter()
                .flat_map(Intent::checks)
                .map(|check| check.command),
        );
        let (mut results, mut compared) = (Vec::new(), Vec::new());
        for check in facts.needed(intent) {
            let linted = (!check.name.is_about_the_task())
                .then(|| self.after(tree, &check))
                .transpose()?;
            match linted.filter(|run| run.outcome == Outcome::Passed) {
                Some(run) => results.push(compare::result(
                    &check,
                    Outcome::Passed,
                    run,
                    ByTest::default(),
                )),
                None => compared.push(check),
            }
        }
        results.extend(self.compare_all(tree, &compared)?);
        let mut reach = Reach::default();
        if asks_reach {
            let changes = facts
                .files_from(Tier::L2)
                .map(|file| (&file.change).into())
                .collect();
            let probed = ClassifiedChange::of_changes(
                self.repo,
                self.base,
                tree,
                changes,
                &self.test_commands,
            )?;
            reach = self.reach(&probed, &results, 0)?;
        }
        for result in results
            .iter()
            .filter(|result| result.after != Outcome::Passed)
        {
            self.events.info(&result.output);
        }
        facts.fresh = Some((results, reach));
        Ok(())
    }

    /// Those of `checks` that fail on `tree`, linters aside. Examples come first, since their failure
    /// says the most in the fewest words.
    pub fn failing(
        &mut self,
        tree: Oid,
        intent: &Intent,
        mut checks: Vec<Check>,
    ) -> Result<Vec<FailingCheck>> {
        self.note_criteria(intent);
        checks.sort_by_key(|check| intent.example(check).is_none());
        let mut failing = Vec::new();
        for check in checks.iter().filter(|check| check.name.is_about_the_task()) {
            let failure = self.failure_of(tree, check)?;
            failing.extend(failure.run.outcome.is_failure().then_some(failure));
        }
        Ok(failing)
    }

    fn failure_of(&mut self, tree: Oid, check: &Check) -> Result<FailingCheck> {
        let (before, run) = (self.before(check)?, self.after(tree, check)?);
        let kind = runner::classify(check.name, run.outcome, &run.output, &before.output);
        Ok(FailingCheck {
            check: check.clone(),
            kind,
            run,
            failed_before: before.outcome.is_failure(),
        })
    }

    /// Whether `tree` mends all of `failing`. It stops at the first that it does not.
    pub fn quick_check(&mut self, tree: Oid, failing: &[FailingCheck]) -> Result<bool> {
        for failure in failing {
            if self.after(tree, &failure.check)?.outcome != Outcome::Passed {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
