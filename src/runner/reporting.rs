//! Sets the reporters up for one run, and collects what they wrote.
//!
//! Each run has a folder, which the scripts find in `GIT_AGENT_REPORTS`. We write two files there:
//!
//! - `only` has a [`TestFilter`] on each line, as `group⇥name`. Without this file all tests run.
//! - `watched` has a path and its changed lines on each line, as `a.py⇥3,4`.
//!
//! Each flag of [`RunOptions`] is a variable: `GIT_AGENT_MEASURE`, `GIT_AGENT_LEARN` and
//! `GIT_AGENT_FAIL_FAST`. `GIT_AGENT_CACHE` names a folder that outlasts the run.
//!
//! Each process may write coverage to `coverage-PID/lcov.info`, the rows of [`super::usage`] to
//! `PID.uses`, and these rows to `PID.tsv`:
//!
//! - `planned⇥12` says that a runner starts on so many tests, or on 0 if it cannot tell. `finished`
//!   says that it came to its end in good order.
//! - `test⇥status⇥group⇥name⇥title⇥case` gives a [`TestId`]'s result. A later row replaces it.
//! - `lines⇥ran⇥a.py⇥3` and `lines⇥missed⇥a.py⇥4` give the coverage of watched lines.
//! - `measurable` says that a run with `GIT_AGENT_MEASURE` set would give coverage.
//! - `call⇥function⇥group⇥title⇥input⇥arguments⇥gave⇥output⇥result` is a [`Call`]. For an error,
//!   `raised` stands in place of `gave`.
//!
//! Any other file there is in one runner's own format, and that runner reads it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use tempfile::TempDir;

use super::{
    Call, Report, RunOptions, Selection, Status, TestFilter, TestId, Variable, hooks, runners,
};
use crate::error::{Context, Result};
use crate::{file, text};

const MAX_REPORT_BYTES: u64 = 256 << 20;

/// The folders that reporting on a run needs.
pub struct Folders {
    /// The top of the worktree in which the command runs.
    pub root: PathBuf,
    /// Where our scripts are installed. The command must be able to read it, and not to write it.
    pub scripts: PathBuf,
    /// A folder that the command can write.
    pub scratch: PathBuf,
}

/// The reporters of one run, from before it starts until it has ended.
pub struct Reporting<'a> {
    options: &'a RunOptions,
    root: PathBuf,
    reports: TempDir,
    began: SystemTime,
    variables: Vec<Variable>,
}

impl<'a> Reporting<'a> {
    /// Installs the scripts and writes `options` for them. `has_program` says whether a name is on
    /// the command's PATH.
    pub fn start(
        folders: Folders,
        options: &'a RunOptions,
        has_program: &dyn Fn(&str) -> bool,
    ) -> Result<Self> {
        Self::prepare(folders, options, has_program).context("prepare the test reporters")
    }

    fn prepare(
        folders: Folders,
        options: &'a RunOptions,
        has_program: &dyn Fn(&str) -> bool,
    ) -> io::Result<Self> {
        let mut variables = hooks::install(&folders.scripts, has_program)?;
        let reports = TempDir::with_prefix_in("report-", &folders.scratch)?;
        write_options(reports.path(), options)?;
        variables.extend([
            Variable::Set("GIT_AGENT_REPORTS", reports.path().into()),
            Variable::Set("GIT_AGENT_ROOT", folders.root.clone().into()),
            Variable::Set("GIT_AGENT_CACHE", folders.scratch.clone().into()),
            // If we run inside another run's test, its runner's claim must not silence ours.
            Variable::Unset("GIT_AGENT_REPORTING"),
        ]);
        for (name, is_set) in [
            ("GIT_AGENT_MEASURE", options.measures),
            ("GIT_AGENT_LEARN", options.learns_usage),
            ("GIT_AGENT_FAIL_FAST", options.fails_fast),
        ] {
            variables.push(if is_set {
                Variable::Set(name, "1".into())
            } else {
                Variable::Unset(name)
            });
        }
        // The file system's clock can lag behind ours, and this is compared with files' times.
        let began = reports.path().metadata()?.modified()?;
        Ok(Self {
            options,
            root: folders.root,
            reports,
            began,
            variables,
        })
    }

    /// The folder into which the reporters write.
    pub(super) fn folder(&self) -> &Path {
        self.reports.path()
    }

    /// The changes to make to the command's environment.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// Reads the reports and the command's `output`, and takes the lines out of `output` that were
    /// printed only for us. `untracked_xml` lists the worktree's untracked XML files.
    pub fn finish(
        self,
        output: &mut String,
        untracked_xml: &dyn Fn() -> Result<Vec<PathBuf>>,
    ) -> Result<Report> {
        let run = RunOutput {
            printed: output.as_str(),
            options: self.options,
            root: &self.root,
            reports: self.reports.path(),
            began: self.began,
            untracked_xml,
        };
        let mut report = Report::default();
        for rows in run.report_files(".tsv") {
            read_rows(&rows, &mut report);
        }
        for folder in file::children(run.reports) {
            let lcov = read_file(&folder.join("lcov.info"));
            report.coverage.add_lcov(&lcov, self.options);
        }
        for runner in runners::ALL {
            runner.read_report(&run, &mut report)?;
        }
        let groups = report.tests.groups();
        for rows in run.report_files(".uses") {
            report.usage.add_rows(&rows, &groups);
        }
        report.usage.account_for(&report.tests);
        report.has_started |= !report.tests.is_empty();
        for runner in runners::ALL {
            runner.remove_hook_output(output);
        }
        Ok(report)
    }
}

/// All that a run left behind, for each runner to read.
pub(super) struct RunOutput<'a> {
    /// The command's standard output and standard error.
    pub printed: &'a str,
    pub options: &'a RunOptions,
    /// The top of the worktree.
    pub root: &'a Path,
    reports: &'a Path,
    began: SystemTime,
    untracked_xml: &'a dyn Fn() -> Result<Vec<PathBuf>>,
}

impl RunOutput<'_> {
    /// The text of each file in the run's folder whose name ends with `suffix`.
    pub fn report_files(&self, suffix: &str) -> impl Iterator<Item = String> {
        file::children(self.reports)
            .filter(move |path| path.to_string_lossy().ends_with(suffix))
            .map(|path| read_file(&path))
    }

    /// The text of each XML file that this run wrote into the worktree.
    pub fn new_xml_files(&self) -> Result<impl Iterator<Item = String>> {
        let mut paths = (self.untracked_xml)()?;
        paths.retain(|path| {
            let modified = path.symlink_metadata().and_then(|data| data.modified());
            modified.is_ok_and(|time| time >= self.began)
        });
        Ok(paths.into_iter().map(|path| read_file(&path)))
    }
}

fn write_options(folder: &Path, options: &RunOptions) -> io::Result<()> {
    let mut watched = String::new();
    for (path, lines) in &options.watched {
        let lines: Vec<_> = lines.iter().map(usize::to_string).collect();
        watched += &format!("{path}\t{}\n", lines.join(","));
    }
    fs::write(folder.join("watched"), watched)?;
    if let Selection::Only(filters) = &options.selection {
        let mut only = String::new();
        for TestFilter { group, name } in filters {
            only += &format!("{group}\t{name}\n");
        }
        fs::write(folder.join("only"), only)?;
    }
    for runner in runners::ALL {
        for (name, text) in runner.select(&options.selection) {
            fs::write(folder.join(name), text)?;
        }
    }
    Ok(())
}

/// Adds the rows that our reporters wrote in one process to `report`.
fn read_rows(rows: &str, report: &mut Report) {
    // Within one process the last row holds: a test is written as failed when it starts, in case
    // the process ends inside it.
    let mut tests = BTreeMap::new();
    let mut is_under_way = false;
    for row in rows.lines() {
        let fields: Vec<_> = row.split('\t').collect();
        match fields[..] {
            ["test", status, group, name, title, case] => {
                let id = TestId::new(group, name, title, case);
                tests.insert(id, Status::from_word(status));
            }
            ["lines", word, path, lines] => {
                let lines = lines.split(',').flat_map(str::parse);
                report.coverage.add(path, lines, word == "ran");
            }
            ["measurable"] => report.is_measurable = true,
            ["planned", _] => {
                report.has_started = true;
                is_under_way = true;
            }
            ["finished"] => is_under_way = false,
            [
                "call",
                function,
                group,
                title,
                input,
                arguments,
                how,
                output,
                result,
            ] => {
                report.calls.push(Call {
                    function: function.into(),
                    group: group.into(),
                    title: title.into(),
                    input: input.into(),
                    arguments: arguments.into(),
                    output: output.into(),
                    result: result.into(),
                    has_raised: how == "raised",
                });
            }
            _ => {}
        }
    }
    report.is_cut_off |= is_under_way;
    report.tests.extend(tests);
}

/// The text of a file that a check made, or nothing if it cannot be read safely.
fn read_file(path: &Path) -> String {
    // A link could lead out of the sandbox, and a pipe would block us for ever.
    let is_plain = path
        .symlink_metadata()
        .is_ok_and(|data| data.is_file() && data.len() <= MAX_REPORT_BYTES);
    if !is_plain {
        return String::new();
    }
    text::decode(&fs::read(path).unwrap_or_default()).into_owned()
}
