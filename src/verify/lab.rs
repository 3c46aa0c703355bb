//! Makes the runs that the plan asks for, in the workdir.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use tracing::debug;

use super::affected::{is_unused, tests_affected};
use super::change::{ClassifiedChange, Side};
use super::judge::Comparison;
use super::observations::{
    AffectedTests, CommandTrial, Observations, RunId, RunKind, Scenario, Step,
};
use super::plan::Batch;
use super::submission::{RequiredCheck, Submission};
use super::{Depth, FailingCheck, Order, Request};
use crate::code::Source;
use crate::error::Result;
use crate::git::{Entry, Oid, Repo};
use crate::record::{CheckResult, Outcome};
use crate::runner::{self, Selection, TestFilter};
use crate::workdir::{CheckRun, Exit, Job, Purpose, Reuse, RunMode, Workdir};
use crate::{audit, text};

/// How much of a failing check's output is committed.
const RECORDED_BYTES: usize = 2000;

/// A suite that takes less time than this runs whole at once, since a second start would cost more
/// than it could save.
const QUICK_SECONDS: f64 = 3.0;
/// With a suite that takes longer than this, the affected tests may have to do.
const SLOW_SECONDS: f64 = 60.0;

const TRYING_MUTANTS: &str = "Trying mutants, to see if the tests would notice wrong code";

pub struct Lab<'l, 'w> {
    workdir: &'l mut Workdir<'w>,
    request: &'l Request<'l>,
    /// The tree that stands for the change in each check. It is one that the check has run on
    /// before, if the two differ only in files that it does not use.
    tested: Vec<Oid>,
    /// The trees that have been made for scenarios, by the tree that they were made from.
    trees: HashMap<(Oid, Scenario), Oid>,
    /// What the user has been told of the trials, each of which is many runs.
    announced: HashSet<&'static str>,
}

impl<'l, 'w> Lab<'l, 'w> {
    pub fn new(workdir: &'l mut Workdir<'w>, request: &'l Request<'l>) -> Result<Self> {
        let repo = workdir.repo();
        let mut tested = Vec::new();
        for check in request.checks {
            let mut tree = request.tree;
            if let Some(map) = workdir.test_map(&check.command)
                && let Some(mapped) = repo.tree_with_id(&map.tree)
                && let Ok(changes) = audit::code_changes(repo, mapped, request.tree)
                && changes.iter().all(|change| is_unused(&map, change))
            {
                tree = mapped;
            }
            tested.push(tree);
        }
        Ok(Self {
            workdir,
            request,
            tested,
            trees: HashMap::new(),
            announced: HashSet::new(),
        })
    }

    /// What earlier runs have shown: the whole results of the base, and which tests to run first.
    pub fn recall(&mut self) -> Result<Observations> {
        let request = self.request;
        let mut seen = Observations::default();
        for (index, check) in request.checks.iter().enumerate() {
            if !check.name.runs_tests() {
                continue;
            }
            let mode = RequiredCheck::new(check, request).mode;
            // This provides the dependencies, without which no stored result can be found.
            let after = Job::before(check, self.tested[index], mode.clone());
            self.workdir.provide_for(&after)?;
            if let Some(run) = self
                .workdir
                .known(&Job::before(check, request.base, mode))?
            {
                let id = RunId::new(index, Scenario::Base, RunKind::Whole);
                seen.add(Step::new(id, Selection::All), run);
            }
            if request.order != Order::WholeSuite
                && self.workdir.known(&after)?.is_none()
                && let Some(affected) = self.affected_tests(&check.command)?
            {
                seen.affected.insert(index, affected);
            }
        }
        Ok(seen)
    }

    /// The tests to run ahead of a command's others, where that is worth a start of its own.
    fn affected_tests(&mut self, command: &str) -> Result<Option<AffectedTests>> {
        let repo = self.workdir.repo();
        let Some(map) = self.workdir.test_map(command) else {
            return Ok(None);
        };
        let Some(mapped) = repo.tree_with_id(&map.tree) else {
            return Ok(None);
        };
        if map.seconds < QUICK_SECONDS || map.report.tests.is_empty() {
            return Ok(None);
        }
        let since = ClassifiedChange::of(repo, mapped, self.request.tree, &[])?;
        let mut selection = tests_affected(&map, &since.files, Side::Old);
        for id in map.report.tests.failures() {
            selection.add(TestFilter::test(id));
        }
        let are_enough = self.request.order == Order::AffectedIfSlow && map.seconds > SLOW_SECONDS;
        let share = selection.share_of(&map.report.tests);
        let is_worthwhile =
            !selection.is_all() && (are_enough || !selection.is_empty() && share < 0.5);
        Ok(is_worthwhile.then(|| AffectedTests {
            selection: selection.spelled_out(&map.report.tests),
            are_enough,
        }))
    }

    /// Makes one run, and adds it to what has been seen.
    pub fn run(
        &mut self,
        submission: &Submission,
        step: Step,
        seen: &mut Observations,
    ) -> Result<()> {
        let job = self.job_for(submission, &step, seen)?;
        let run = match (step.id.scenario, step.id.kind) {
            (_, RunKind::Calls | RunKind::RepeatOfCalls) => {
                self.announce("Comparing what the changed functions give, before and after");
                // The values are recorded, so they must come from a run without the user's files.
                let confined = self.workdir.run_confined(&job)?;
                confined.unwrap_or_else(|| Rc::new(CheckRun::with_outcome(Outcome::NotRun)))
            }
            (Scenario::Base, RunKind::Whole | RunKind::Selected | RunKind::OfFailures) => {
                self.workdir.run_on_base(&job)?
            }
            (Scenario::Change, RunKind::Whole | RunKind::Affected) => {
                match self.workdir.install_failure(self.request.tree)? {
                    Some(failure) => Rc::new(failure),
                    None if step.selection.is_empty() => {
                        debug!("no test is affected");
                        Rc::new(CheckRun::with_outcome(Outcome::Passed))
                    }
                    None => self.workdir.run(&job)?,
                }
            }
            (Scenario::Change, RunKind::RepeatOfFailures) => {
                self.repeat_failures(&job, &step, seen)?
            }
            (_, RunKind::Mutant(_)) => {
                self.announce(TRYING_MUTANTS);
                self.workdir.run(&job)?
            }
            _ => self.workdir.run(&job)?,
        };
        seen.add(step, run);
        Ok(())
    }

    /// Makes a batch of runs side by side, if that pays, so that they are known when they are asked for.
    pub fn run_ahead(
        &mut self,
        submission: &Submission,
        batch: &Batch,
        seen: &Observations,
    ) -> Result<()> {
        let mut jobs = Vec::new();
        for step in &batch.steps {
            jobs.push(self.job_for(submission, step, seen)?);
        }
        let further = self.workdir.room_for_more(&jobs, batch.seconds);
        if further > 0 {
            self.announce(TRYING_MUTANTS);
            self.workdir.run_ahead(&jobs, batch.allowed, further)?;
        }
        Ok(())
    }

    fn announce(&mut self, trial: &'static str) {
        if self.announced.insert(trial) {
            self.workdir.events().step(trial);
        }
    }

    /// The failing tests must run without the user's files anyway, for their output. That run serves
    /// as the repeat, unless a stored failure is in doubt: it might fail for the lack of those files.
    fn repeat_failures(
        &mut self,
        job: &Job,
        step: &Step,
        seen: &Observations,
    ) -> Result<Rc<CheckRun>> {
        let whole = seen.run(step.id.check, Scenario::Change, RunKind::Whole);
        if !whole.is_some_and(|run| run.is_kept)
            && let Some(run) = self
                .workdir
                .run_confined(&job.for_output(step.selection.clone()))?
        {
            return Ok(run);
        }
        self.workdir.run(job)
    }

    fn job_for<'s>(
        &mut self,
        submission: &'s Submission,
        step: &Step,
        seen: &Observations,
    ) -> Result<Job<'s>> {
        let RunId {
            check,
            scenario,
            kind,
        } = step.id;
        let required = &submission.checks[check];
        let mut mode = required.mode.clone();
        if let RunMode::Tests(options) = &mut mode {
            options.selection = step.selection.clone();
            options.watched.clone_from(&step.watched);
            // With an old failure among the tests, the first failure would say nothing.
            let whole = seen.run(check, Scenario::Change, RunKind::Whole);
            options.fails_fast = matches!(kind, RunKind::WiderMutant(_) | RunKind::BrokenFile(_))
                && whole.is_some_and(|run| run.outcome == Outcome::Passed);
            if kind == RunKind::Coverage {
                let comparison = Comparison::of(submission, seen, check);
                options.measures = comparison.is_some_and(|it| it.after.report.is_measurable);
            }
            // A repeat is not watched, since the watching may be what made a test fail.
            if scenario == Scenario::Change && matches!(kind, RunKind::Whole | RunKind::Affected) {
                options.watched.clone_from(&submission.changed_lines);
                options.learns_usage = submission.depth >= Depth::Reach;
            }
        }
        let purpose = match kind {
            RunKind::Whole if scenario != Scenario::OldSettings => Purpose::Suite,
            RunKind::RepeatOfFailures | RunKind::RepeatOfAll | RunKind::RepeatOfCalls => {
                Purpose::Repeat
            }
            // A stored whole run of the base has the ordinary key.
            RunKind::OfFailures if step.selection.is_all() => Purpose::Repeat,
            _ => Purpose::Question,
        };
        // Whatever could blame the change, or clear a test that failed, is seen afresh.
        let reuse = match (scenario, kind) {
            _ if mode == RunMode::Example => Reuse::Never,
            (_, RunKind::OfFailures | RunKind::RepeatOfFailures | RunKind::RepeatOfAll) => {
                Reuse::Never
            }
            (Scenario::Base, RunKind::Whole) | (_, RunKind::Affected) => Reuse::Passing,
            _ => Reuse::Any,
        };
        let tree = self.tree_of(submission.change, check, scenario)?;
        let tree = with_edits(self.workdir.repo(), tree, &step.edits)?;
        Ok(Job {
            purpose,
            reuse,
            is_quiet: kind.is_for_proof(),
            limit: step.limit,
            ..Job::new(&required.check, tree, mode, reason(step))
        })
    }

    fn tree_of(
        &mut self,
        change: &ClassifiedChange,
        check: usize,
        scenario: Scenario,
    ) -> Result<Oid> {
        let tested = self.tested[check];
        if let Some(&tree) = self.trees.get(&(tested, scenario)) {
            return Ok(tree);
        }
        let repo = self.workdir.repo();
        let tree = match scenario {
            Scenario::Base => self.request.base,
            Scenario::Change => tested,
            Scenario::OldTestsOnNewCode => change.with_old_tests(repo, tested)?,
            Scenario::NewTestsOnOldCode => change.with_old_code(repo, change.tree)?,
            Scenario::OldSettings => change.with_old_settings(repo, tested)?,
        };
        self.trees.insert((tested, scenario), tree);
        Ok(tree)
    }

    /// Notes where the worktree has more than a fresh clone would: an old build, or an old package.
    pub fn look_at_surroundings(
        &mut self,
        submission: &Submission,
        seen: &mut Observations,
    ) -> Result<()> {
        for source in &submission.sources {
            if self.workdir.has_stale_build(source.path()) {
                seen.stale_builds.insert(source.path().into());
            }
        }
        if submission.depth >= Depth::Reach {
            seen.undeclared_imports = self.workdir.undeclared_imports(self.request.tree)?;
        }
        Ok(())
    }

    /// Runs the commands that are said to show criteria. A model may have chosen them, so they run as
    /// its commands do, or not at all.
    pub fn try_claimed_commands(
        &mut self,
        submission: &Submission,
        seen: &mut Observations,
    ) -> Result<()> {
        let Request {
            base, tree, claims, ..
        } = *self.request;
        for command in claims.iter().filter_map(|claim| claim.command.as_ref()) {
            if let Some(passed_before) = self.passes(base, command)?
                && let Some(passes) = self.passes(tree, command)?
            {
                let broken =
                    with_edits(self.workdir.repo(), tree, &submission.change.broken_files())?;
                // A change that only deletes files leaves nothing to break.
                let can_break = broken != with_edits(self.workdir.repo(), tree, &[])?;
                let trial = CommandTrial {
                    passed_before,
                    passes,
                    passes_when_broken: passes
                        && can_break
                        && self.passes(broken, command)? == Some(true),
                };
                seen.commands.insert(command.clone(), trial);
            }
        }
        Ok(())
    }

    fn passes(&mut self, tree: Oid, command: &str) -> Result<Option<bool>> {
        let Some(captured) = self.workdir.run_models_command(tree, command)? else {
            return Ok(None);
        };
        Ok(Some(captured.finished?.exit == Exit::Status(0)))
    }

    /// Gives each result that did not pass its excerpt, and returns the failures that an edit can mend.
    pub fn explain_failures(
        &mut self,
        submission: &Submission,
        results: &mut [CheckResult],
        seen: &Observations,
    ) -> Result<Vec<FailingCheck>> {
        let mut failing = Vec::new();
        for (check, result) in results.iter_mut().enumerate() {
            // A detected check that never worked is not worth another run, nor a reader's time.
            if result.after == Outcome::Passed || result.is_excused() {
                continue;
            }
            // The run that counts is a repeat, if the first one had flaky failures too.
            let Some(comparison) = Comparison::of(submission, seen, check) else {
                continue;
            };
            let run = comparison.after;
            // Where the run passed, the judge has failed it and has said why.
            let mut output = result.output.clone();
            if run.outcome != Outcome::Passed {
                let id = RunId::new(check, Scenario::Change, RunKind::Whole);
                let job = self.job_for(submission, &Step::new(id, Selection::All), seen)?;
                output = self.workdir.shareable_output(&job, run)?;
            }
            result.output = text::printable(&text::abridge(
                &runner::strip_noise(&output),
                RECORDED_BYTES,
            ));

            let is_the_tasks =
                !result.was_already_failing() || result.check.name.is_about_the_task();
            // Checks that never ran for one cause are one failure.
            let is_told = result.cause.is_some() && !failing.is_empty();
            if result.has_failed() && is_the_tasks && !is_told {
                failing.push(FailingCheck {
                    check: result.check.clone(),
                    kind: runner::classify(
                        result.check.name,
                        run.outcome,
                        &run.private_output,
                        comparison.old_output(),
                    ),
                    outcome: run.outcome,
                    output,
                    failed_before: result.was_already_failing(),
                });
            }
        }
        Ok(failing)
    }
}

/// The tree with these texts in its files, each saved as the file was.
pub fn with_edits(repo: &Repo, tree: Oid, edits: &[(String, String)]) -> Result<Oid> {
    let mut entries = Vec::new();
    for (path, text) in edits {
        let Some(entry) = repo.entry(tree, path)? else {
            continue;
        };
        let bytes = Source::decode(&repo.blob(entry.id)?)
            .and_then(|source| source.encode(text).ok())
            .unwrap_or_else(|| text.clone().into_bytes());
        let id = repo.write_blob(&bytes)?;
        entries.push((path.as_str(), Some(Entry { id, ..entry })));
    }
    repo.tree_with(tree, entries.into_iter())
}

/// Why a run is made, as the user is told while it goes on.
fn reason(step: &Step) -> String {
    let path = step.edits.first().map_or("", |(path, _)| path);
    let words = match (step.id.kind, step.id.scenario) {
        (RunKind::BrokenFile(_), _) => {
            return format!("Breaking {path} on purpose, which should fail");
        }
        (RunKind::Mutant(_) | RunKind::WiderMutant(_), _) => {
            return format!("Trying a mutant of {path}");
        }
        (RunKind::Coverage, _) => "Measuring which lines run",
        (RunKind::Alone, _) => "Running some tests by themselves",
        (RunKind::Affected, _) => "Running the affected tests",
        (RunKind::Calls, Scenario::Base | Scenario::NewTestsOnOldCode) => {
            "Watching calls before the change"
        }
        (RunKind::Calls | RunKind::RepeatOfCalls, _) => "Watching calls after the change",
        (RunKind::RepeatOfFailures | RunKind::RepeatOfAll, Scenario::Base) => {
            "Running what failed before the change once more"
        }
        (RunKind::RepeatOfFailures | RunKind::RepeatOfAll, _) => "Running what failed once more",
        (_, Scenario::Base) if step.selection.is_all() => "Checking before the change",
        (_, Scenario::Base) => "Running some tests before the change",
        (_, Scenario::Change) => "Checking after the change",
        (_, Scenario::OldTestsOnNewCode) => "Running the old tests on the new code",
        (_, Scenario::NewTestsOnOldCode) => "Running the new tests on the old code",
        (_, Scenario::OldSettings) => "Checking with the old settings",
    };
    words.into()
}
