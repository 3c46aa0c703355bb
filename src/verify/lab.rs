//! Makes the runs that the plan asks for, in the workdir.

use std::collections::HashMap;
use std::rc::Rc;

use super::FailingCheck;
use super::judge::Comparison;
use super::observations::{Observations, RunId, RunKind, Scenario, Step};
use super::submission::{SourceFile, Submission};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::record::{CheckResult, Outcome};
use crate::runner;
use crate::text;
use crate::workdir::{CheckRun, Job, RunMode, Workdir};

/// How much of a failing check's output is committed.
const RECORDED_BYTES: usize = 2000;

pub struct Lab<'l, 'w, 's> {
    workdir: &'l mut Workdir<'w>,
    submission: &'l Submission<'s>,
    base: Oid,
    /// The trees that have been made for scenarios.
    trees: HashMap<Scenario, Oid>,
}

impl<'l, 'w, 's> Lab<'l, 'w, 's> {
    pub fn new(workdir: &'l mut Workdir<'w>, submission: &'l Submission<'s>, base: Oid) -> Self {
        Self {
            workdir,
            submission,
            base,
            trees: HashMap::new(),
        }
    }

    /// Makes one run, and adds it to what has been seen.
    pub fn run(&mut self, step: Step, seen: &mut Observations) -> Result<()> {
        let borrowed = self.workdir.borrowed_count();
        let run = self.run_step(&step)?;
        // Runs without a folder that has now been borrowed cannot be compared with those to come.
        if self.workdir.borrowed_count() != borrowed {
            *seen = Observations::default();
        }
        seen.add(step, run);
        Ok(())
    }

    fn run_step(&mut self, step: &Step) -> Result<Rc<CheckRun>> {
        let mut job = self.job_for(step)?;
        match (step.id.scenario, step.id.kind) {
            (Scenario::Base, RunKind::First) => {
                self.workdir.run_before(job.tree, job.check, job.mode)
            }
            (Scenario::Change, RunKind::First) => {
                if job.check.name.runs_tests()
                    && let Some(failure) = self.workdir.install_failure(job.tree)?
                {
                    return Ok(Rc::new(failure));
                }
                // The change may be the next one's base.
                job.is_worth_storing = true;
                self.workdir.run(&job)
            }
            _ => self.workdir.run(&job),
        }
    }

    fn job_for(&mut self, step: &Step) -> Result<Job<'l>> {
        let RunId {
            check,
            scenario,
            kind,
        } = step.id;
        let required = &self.submission.checks[check];
        let is_repeat = matches!(kind, RunKind::RepeatOfFailures | RunKind::RepeatOfAll);
        let mut mode = required.mode.clone();
        if let RunMode::Tests(options) = &mut mode {
            options.measures = kind == RunKind::Coverage;
            // A repeat is not watched, since the watching may be what made a test fail.
            if scenario == Scenario::Change && !is_repeat {
                options.watched.clone_from(&self.submission.changed_lines);
            }
        }
        Ok(Job {
            is_repeat,
            ..Job::new(
                &required.check,
                self.tree_of(scenario)?,
                mode,
                self.reason(step.id),
            )
        })
    }

    /// Why a run is made, as the user is told while it goes on.
    fn reason(&self, id: RunId) -> String {
        let sources = &self.submission.sources;
        match (id.kind, id.scenario) {
            (RunKind::Coverage, _) => "Measuring which lines run".into(),
            (RunKind::RepeatOfFailures | RunKind::RepeatOfAll, Scenario::Base) => {
                "Running what failed before the change once more".into()
            }
            (RunKind::RepeatOfFailures | RunKind::RepeatOfAll, _) => {
                "Running what failed once more".into()
            }
            (_, Scenario::Base) => "Checking before the change".into(),
            (_, Scenario::Change) => "Checking after the change".into(),
            (_, Scenario::OldTestsOnNewCode) => "Running the old tests on the new code".into(),
            (_, Scenario::NewTestsOnOldCode) => "Running the new tests on the old code".into(),
            (_, Scenario::BrokenFunction { source, function }) => {
                let name = &sources[source].breakages().functions[function].name;
                let path = sources[source].path();
                format!("Breaking {name} in {path} on purpose, which should fail")
            }
            (_, Scenario::BrokenFile { source }) => {
                format!(
                    "Breaking {} on purpose, which should fail",
                    sources[source].path()
                )
            }
            (_, Scenario::TakenBack { source }) => {
                format!("Taking {} back, which should fail", sources[source].path())
            }
        }
    }

    fn tree_of(&mut self, scenario: Scenario) -> Result<Oid> {
        if let Some(&tree) = self.trees.get(&scenario) {
            return Ok(tree);
        }
        let Submission {
            change, sources, ..
        } = self.submission;
        let repo = self.workdir.repo();
        let worktree = self.workdir.worktree();
        let tree = match scenario {
            Scenario::Base => self.base,
            Scenario::Change => change.tree,
            Scenario::OldTestsOnNewCode => change.with_old_tests(repo, worktree)?,
            Scenario::NewTestsOnOldCode => change.with_old_code(repo, worktree)?,
            Scenario::BrokenFunction { source, function } => {
                let source = &sources[source];
                let function = &source.breakages().functions[function];
                let content = source
                    .probes()
                    .and_then(|probes| probes.with_broken(function));
                self.tree_with_broken(source, content)?
            }
            Scenario::BrokenFile { source } => {
                let source = &sources[source];
                let content = source.probes().and_then(|probes| probes.unloadable());
                self.tree_with_broken(source, content)?
            }
            Scenario::TakenBack { source } => {
                let file = sources[source].file;
                worktree.tree_with_entries(change.tree, &[(file.path(), file.change.before)])?
            }
        };
        self.trees.insert(scenario, tree);
        Ok(tree)
    }

    fn tree_with_broken(&self, source: &SourceFile, content: Option<Vec<u8>>) -> Result<Oid> {
        // The plan asks only for breaks that `SourceFile::breakages` has found possible.
        let path = source.path();
        let content =
            content.ok_or_else(|| Error::failure(format!("could not break {path} on purpose")))?;
        self.workdir
            .tree_with(self.submission.change.tree, &[(path.into(), content)])
    }

    /// Notes the source files for which the tests may have run an old build of the user's.
    pub fn note_stale_builds(&self, seen: &mut Observations) {
        for source in &self.submission.sources {
            if self.workdir.has_stale_build(source.path()) {
                seen.stale_builds.insert(source.path().into());
            }
        }
    }

    /// Gives each result that did not pass its excerpt, and returns the failures that an edit can mend.
    pub fn explain_failures(
        &mut self,
        results: &mut [CheckResult],
        seen: &Observations,
    ) -> Result<Vec<FailingCheck>> {
        let mut failing = Vec::new();
        for (check, result) in results.iter_mut().enumerate() {
            if result.after == Outcome::Passed {
                continue;
            }
            let id = RunId::first(check, Scenario::Change);
            // The run that counts is a repeat, if the first one had flaky failures too.
            let Some(Comparison {
                before, after: run, ..
            }) = Comparison::of(self.submission, seen, check)
            else {
                continue;
            };
            // Where the run passed, the judge has failed it and has said why.
            let mut output = result.output.clone();
            if run.outcome != Outcome::Passed {
                let left_out = Vec::new();
                let job = self.job_for(&Step { id, left_out })?;
                output = self.workdir.shareable_output(&job, run)?;
            }
            result.output = text::printable(&text::abridge(
                &runner::strip_noise(&output),
                RECORDED_BYTES,
            ));

            let is_the_tasks =
                !result.was_already_failing() || result.check.name.is_about_the_task();
            if result.has_failed() && is_the_tasks {
                let old_output = &before.private_output;
                failing.push(FailingCheck {
                    check: result.check.clone(),
                    kind: runner::classify(
                        result.check.name,
                        run.outcome,
                        &run.private_output,
                        old_output,
                    ),
                    outcome: run.outcome,
                    output,
                    failed_before: result.before.is_failure(),
                });
            }
        }
        Ok(failing)
    }
}
