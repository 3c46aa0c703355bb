//! Gets the output of a failed check in a form that may be committed, posted or shown to a model.
//!
//! A check can read most of the user's files, and may print any of them. So its output stays on this
//! machine, and what leaves comes from a second run that could not read those files.

use std::rc::Rc;

use super::cache::KeyKind;
use super::{CheckRun, Job, Purpose, RunMode, Workdir};
use crate::error::Result;
use crate::git::Oid;
use crate::record::Outcome;
use crate::report::findings;
use crate::runner::{self, RunOptions, Selection, TestId};
use crate::{file, text};

/// What stands for output that may not leave.
pub(super) const WITHHELD: &str =
    "Its output stays on the machine that ran it, since it may hold private files.";

impl Workdir<'_> {
    /// Says why `run`, which is that of `job`, did not pass.
    pub fn shareable_output(&mut self, job: &Job, run: &CheckRun) -> Result<String> {
        let mut parts = Vec::new();
        if !run.private_output.trim().is_empty() {
            parts.extend(self.stand_in_for_output(job, run)?);
        }
        parts.extend(run.faults.iter().map(findings::run_fault));
        Ok(parts.join("\n"))
    }

    fn stand_in_for_output(&mut self, job: &Job, run: &CheckRun) -> Result<Vec<String>> {
        // Nobody should wait for a second time limit.
        let confined = if run.outcome == Outcome::TimedOut {
            None
        } else {
            self.run_confined(&job.for_output(run.failing_tests()))?
        };
        // A confined run that passes says nothing about the failure.
        let confined = confined.filter(|confined| confined.outcome != Outcome::Passed);
        if let Some(confined) = &confined
            && fails_alike(confined, run)
        {
            return Ok(vec![confined.private_output.trim_end().into()]);
        }

        self.keep_on_this_machine(job, run)?;
        let mut parts = self.names_and_places(job.tree, run)?;
        parts.push(WITHHELD.into());
        if let Some(confined) = confined
            && !confined.private_output.trim().is_empty()
        {
            parts.push("Without those files it printed this, which may be another failure:".into());
            parts.push(confined.private_output.trim_end().into());
        }
        Ok(parts)
    }

    /// Runs the job where it cannot read the user's files. `None` where that cannot be enforced.
    pub fn run_confined(&mut self, job: &Job) -> Result<Option<Rc<CheckRun>>> {
        // Unit tests have no program to start a sandbox with, and no private files.
        if cfg!(test) {
            return self.run(job).map(Some);
        }
        let mut key = self.key_of(job)?;
        key.kind = if job.purpose == Purpose::Repeat {
            KeyKind::ConfinedRepeat
        } else {
            KeyKind::Confined
        };
        if let Some(run) = self.cached(job, &key)? {
            return Ok(Some(run));
        }
        let result_file = self.result_file(job, &key)?;
        self.prepare_for(job.tree, &job.check.command)?;
        let Some(shell) = self.confined_shell(&self.folder_of(&job.check.command), &[]) else {
            return Ok(None);
        };
        let run = self.without_private_files(|workdir| workdir.execute(job, shell))?;
        Ok(Some(self.keep(job, key, result_file, run)))
    }

    /// The failing tests, and the lines of the project that the output points to.
    fn names_and_places(&self, tree: Oid, run: &CheckRun) -> Result<Vec<String>> {
        let names: Vec<_> = run.report.tests.failures().map(TestId::to_string).collect();
        let mut places = Vec::new();
        for place in runner::places(&run.private_output) {
            // Anything may look like a place, so only the project's own files count.
            let path = place.rsplit_once(':').map_or(&*place, |(path, _line)| path);
            if self.repo.entry(tree, path)?.is_some() {
                places.push(place);
            }
        }
        let mut lines = Vec::new();
        if !names.is_empty() {
            lines.push(format!("Failed: {}", text::some_of(&names)));
        }
        if !places.is_empty() {
            lines.push(format!("At: {}", places.join(", ")));
        }
        Ok(lines)
    }

    /// Saves a run's output beside the stored results, and tells the user where.
    fn keep_on_this_machine(&mut self, job: &Job, run: &CheckRun) -> Result<()> {
        let name = file::name_for((self.repo.fingerprint(job.tree)?, &job.check.command));
        let path = self.runs.folder.join(name).with_extension("log");
        let notice = format!("the check's whole output is in {}", path.display());
        // It can be had again by running the check, so a full disk is no reason to stop.
        if file::replace(&path, run.private_output.as_bytes()).is_ok()
            && self.told.insert(notice.clone())
        {
            self.events.notice(notice);
        }
        Ok(())
    }
}

impl Job<'_> {
    /// The job again, for the output of these tests. It watches no lines and measures nothing.
    pub fn for_output(&self, selection: Selection) -> Self {
        let mut mode = self.mode.clone();
        if let RunMode::Tests(options) = &mut mode {
            *options = RunOptions {
                selection,
                ..RunOptions::default()
            };
        }
        let reason = "Running what failed without your private files";
        Job::new(self.check, self.tree, mode, reason)
    }
}

/// Whether the confined run shows the failure that the real one had.
fn fails_alike(confined: &CheckRun, real: &CheckRun) -> bool {
    let real_output = without_numbers(&runner::strip_noise(&real.private_output));
    let error = without_numbers(&runner::useful_lines(&confined.private_output));
    !error.trim().is_empty()
        && confined.outcome == real.outcome
        && confined
            .report
            .tests
            .failures()
            .eq(real.report.tests.failures())
        && error.lines().all(|line| real_output.contains(line.trim()))
}

/// Times, counts and addresses differ between two runs that fail alike.
fn without_numbers(output: &str) -> String {
    output.replace(|c: char| c.is_ascii_digit(), "")
}
