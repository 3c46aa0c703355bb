//! A tiny project on which the runners' tests start the real runner.

use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use super::{Folders, Report, Reporting, RunOptions, Selection, TestFilter, Variable};

/// A folder of files, with a cache that its runs share.
pub struct Project {
    folder: TempDir,
}

/// How one command ended, and what its runners reported.
pub struct ReportedRun {
    pub status: Option<i32>,
    pub output: String,
    pub report: Report,
}

impl Project {
    /// Makes a project from each file's path and text.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self {
            folder: tempfile::tempdir().unwrap(),
        };
        fs::create_dir(project.path("root")).unwrap();
        fs::create_dir(project.path("scratch")).unwrap();
        for (path, text) in files {
            project.write(path, text);
        }
        project
    }

    pub fn root(&self) -> PathBuf {
        self.path("root")
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Runs a shell command with the reporters hooked in, as a check is run.
    pub fn run(&self, command: &str, options: &RunOptions) -> ReportedRun {
        let folders = Folders {
            root: self.root(),
            scripts: self.path("scripts"),
            scratch: self.path("scratch"),
        };
        let reporting = Reporting::start(folders, options, &has_program).unwrap();
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("exec 2>&1\n{command}")])
            .current_dir(self.root())
            .env("PYTHONDONTWRITEBYTECODE", "1");
        for variable in reporting.variables() {
            apply(variable, &mut shell);
        }
        let ended = shell.output().unwrap();
        let mut output = String::from_utf8_lossy(&ended.stdout).into_owned();
        let report = reporting.finish(&mut output, &|| Ok(Vec::new())).unwrap();
        // The test harness shows this only if the test fails.
        println!("$ {command}\n{output}");
        ReportedRun {
            status: ended.status.code(),
            output,
            report,
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }
}

impl ReportedRun {
    /// Spells each result as `group::name Status`.
    pub fn results(&self) -> Vec<String> {
        let tests = self.report.tests.iter();
        tests
            .map(|(id, status)| format!("{id} {status:?}"))
            .collect()
    }

    /// Spells the tests that use the function on these lines, from 0, as `group::name` with spaces
    /// between them. It is `all` if every test does, and `unknown` if the file was not seen.
    pub fn users(&self, path: &str, function: Option<Range<usize>>) -> String {
        match self.report.usage.tests_using(path, function) {
            None => "unknown".into(),
            Some(Selection::All) => "all".into(),
            Some(Selection::Only(filters)) => {
                let names: Vec<_> = filters
                    .iter()
                    .map(|test| format!("{}::{}", test.group, test.name))
                    .collect();
                names.join(" ")
            }
        }
    }
}

/// Options that select tests by group and name, either of which may be empty.
pub fn only(filters: &[(&str, &str)]) -> RunOptions {
    let filters = filters.iter().map(|(group, name)| TestFilter {
        group: (*group).into(),
        name: (*name).into(),
    });
    RunOptions {
        selection: filters.collect(),
        ..RunOptions::default()
    }
}

/// Options for a whole run that notes what each test uses.
pub fn learning() -> RunOptions {
    RunOptions {
        learns_usage: true,
        ..RunOptions::default()
    }
}

/// Options for a whole run that stops at the first failure.
pub fn failing_fast() -> RunOptions {
    RunOptions {
        fails_fast: true,
        ..RunOptions::default()
    }
}

fn has_program(name: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| folder.join(name).is_file())
}

fn apply(variable: &Variable, shell: &mut Command) {
    match variable {
        Variable::Set(name, value) => shell.env(name, value),
        Variable::Unset(name) => shell.env_remove(name),
        Variable::PrependFolder(name, folder) => {
            let mut folders = vec![folder.clone()];
            if let Some(others) = env::var_os(name) {
                folders.extend(env::split_paths(&others));
            }
            shell.env(name, env::join_paths(folders).unwrap())
        }
        Variable::PrependOption(name, option) => {
            let others = env::var(name).unwrap_or_default();
            shell.env(name, format!("{option} {others}"))
        }
    };
}
