//! Learns each test's result from a run, wherever in the command the runner is started.
//!
//! The files in `reporters/` get into the runner by the environment. They share a folder with us:
//!
//! - `left-out`: test files that need not run, one to a line. A runner may run them anyway.
//! - `watched`: a path and its changed lines, as `a.py⇥3,4`.
//! - `PID.tsv`: `test⇥status⇥group⇥name⇥title⇥case`, where the last word on a test holds;
//!   `lines⇥ran⇥a.py⇥3` and `lines⇥missed⇥…`; and `measurable`, if a run of its own would give lines.
//! - `PID.json` from Jest and Vitest, `PID.cover` from Go, and `coverage-PID/lcov.info`.

mod coverage;
mod formats;
mod prose;
mod results;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use coverage::Coverage;
pub use results::{Status, TestId, Tests};

use super::Shell;
use crate::error::{Context, Result};
use crate::file;
use crate::git::Worktree;

const SCRIPTS: [(&str, &str); 3] = [
    ("runners.cjs", include_str!("reporters/runners.cjs")),
    (
        "sitecustomize.py",
        include_str!("reporters/sitecustomize.py"),
    ),
    ("preload.cjs", include_str!("reporters/preload.cjs")),
];
const SHIM: &str = include_str!("reporters/shim.sh");
/// The programs that the shim stands in for.
pub const RUNNERS: [&str; 6] = ["python", "python3", "pytest", "node", "go", "cargo"];
const MAX_REPORT_BYTES: u64 = 256 << 20;

/// What one run is asked for, beyond its results.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Question {
    pub left_out: Vec<String>,
    /// Source files, with the lines to watch.
    pub watched: BTreeMap<String, Vec<usize>>,
    /// The run is for coverage alone, so the runner's own may be turned on.
    pub measures: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Empty where the runner is not known.
    pub tests: Tests,
    pub coverage: Coverage,
    /// A run that `measures` would give coverage.
    pub is_measurable: bool,
}

/// One run's reporters, in place.
pub struct Reporting<'a> {
    worktree: &'a Worktree,
    question: &'a Question,
    folder: tempfile::TempDir,
    began: SystemTime,
}

impl<'a> Reporting<'a> {
    pub fn start(
        worktree: &'a Worktree,
        shell: &mut Shell,
        question: &'a Question,
    ) -> Result<Self> {
        let reporters = worktree.reporters();
        let prepare = || {
            install(&reporters, shell)?;
            let folder = tempfile::TempDir::with_prefix_in("report-", worktree.cache())?;
            let row = |(path, lines): (&String, &Vec<usize>)| {
                format!(
                    "{path}\t{}\n",
                    lines
                        .iter()
                        .map(usize::to_string)
                        .collect::<Vec<_>>()
                        .join(",")
                )
            };
            fs::write(
                folder.path().join("watched"),
                question.watched.iter().map(row).collect::<String>(),
            )?;
            fs::write(folder.path().join("left-out"), question.left_out.join("\n"))?;
            std::io::Result::Ok((folder.path().metadata()?.modified()?, folder))
        };
        let (began, folder) = prepare().context("prepare the test reporters")?;
        shell.prepend("PATH", [reporters.join("bin")]);
        shell.prepend("PYTHONPATH", [reporters.clone()]);
        let preload = serde_json::Value::from(reporters.join("preload.cjs").to_string_lossy());
        let options = shell.path("NODE_OPTIONS").unwrap_or_default();
        shell.set(
            "NODE_OPTIONS",
            format!("--require {preload} {}", options.display()),
        );
        shell.set_for_checks("GIT_AGENT_REPORTS", folder.path());
        shell.set_for_checks("GIT_AGENT_ROOT", worktree.path());
        shell.unset("GIT_AGENT_REPORTING");
        match question.measures {
            true => shell.set("GIT_AGENT_MEASURE", "1"),
            false => shell.unset("GIT_AGENT_MEASURE"),
        }
        Ok(Self {
            worktree,
            question,
            folder,
            began,
        })
    }

    /// Reads the reports, and `output` for the runners that have none. Lines that were printed only
    /// for this are taken out of it.
    pub fn finish(self, output: &mut String) -> Result<Report> {
        let (mut report, root, question) = (Report::default(), self.worktree.path(), self.question);
        for path in file::children(self.folder.path()) {
            match path.extension().and_then(|kind| kind.to_str()) {
                Some("tsv") => formats::own(&read(&path), &mut report),
                Some("json") => report.tests.extend(formats::jest(&read(&path), root)),
                Some("cover") => report.coverage.add_go(&read(&path), question),
                _ => report
                    .coverage
                    .add_lcov(&read(&path.join("lcov.info")), question),
            }
        }
        report.tests.extend(prose::cargo(output));
        report.tests.extend(prose::go(output));
        *output = prose::without_go_progress(output);
        if report.tests.is_empty() {
            let is_new = |path: &PathBuf| {
                path.symlink_metadata()
                    .and_then(|data| data.modified())
                    .is_ok_and(|time| time >= self.began)
            };
            for path in self.worktree.untracked_xml()?.into_iter().filter(is_new) {
                report.tests.extend(formats::junit(&read(&path)));
            }
        }
        Ok(report)
    }
}

/// A check made the file, so it may be a link or a pipe.
fn read(path: &Path) -> String {
    let is_plain = path
        .symlink_metadata()
        .is_ok_and(|data| data.is_file() && data.len() <= MAX_REPORT_BYTES);
    let bytes = is_plain.then(|| fs::read(path).ok()).flatten();
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
}

/// Only a program that is installed gets a shim, since scripts look for them.
fn install(folder: &Path, shell: &Shell) -> std::io::Result<()> {
    let bin = folder.join("bin");
    let put = |path: &Path, text: &str| match read(path) == text {
        true => Ok(()),
        false => fs::write(path, text)
            .and_then(|()| fs::set_permissions(path, fs::Permissions::from_mode(0o755))),
    };
    fs::create_dir_all(&bin)?;
    SCRIPTS
        .into_iter()
        .try_for_each(|(name, text)| put(&folder.join(name), text))?;
    for name in RUNNERS {
        match shell.program(name) {
            Some(_) => put(&bin.join(name), SHIM)?,
            None => drop(fs::remove_file(bin.join(name))),
        }
    }
    Ok(())
}
