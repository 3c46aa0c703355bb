//! The one cache of runs. Every run is kept while the process lasts, and most are stored too, so
//! that the next command or hook need not make them again. The stored ones lie where no check can write.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use super::{CheckRun, RunMode};
use crate::record::Outcome;
use crate::{file, runner};

/// A result can depend on what no key holds, such as the date or an unpinned package.
const SHELF_LIFE: Duration = Duration::from_hours(24);

/// All that tells one run from another within a process.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RunKey {
    /// The fingerprint of the tree, which leaves the task records out.
    pub code: String,
    pub command: String,
    pub mode: RunMode,
    pub kind: KeyKind,
}

/// Why a command is run on code on which it may have run before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KeyKind {
    Ordinary,
    /// To see whether the result is steady.
    Repeat,
    /// Without the user's files, to get output that may leave this machine.
    Confined,
    /// Both of those.
    ConfinedRepeat,
}

pub struct RunCache {
    pub by_key: HashMap<RunKey, Rc<CheckRun>>,
    /// The latest whole run of each command, which serves as its test map.
    pub latest: HashMap<String, Rc<CheckRun>>,
    /// The files that each command has opened in this worktree. They add up, since a build tool
    /// opens a file only in the first run that needs it. `None` once any may have been missed.
    pub opened: HashMap<String, Option<BTreeSet<String>>>,
    /// How long the first run of each example's command took.
    pub example_seconds: HashMap<String, f64>,
    /// How long each run has taken that this process has made.
    pub seconds: Vec<f64>,
    /// Holds the stored results, and the output that stays on this machine.
    pub folder: PathBuf,
    /// Whether results are stored, and stored ones believed.
    pub stores_results: bool,
}

impl RunCache {
    pub fn new(folder: PathBuf, stores_results: bool) -> Self {
        Self {
            by_key: HashMap::new(),
            latest: HashMap::new(),
            opened: HashMap::new(),
            example_seconds: HashMap::new(),
            seconds: Vec::new(),
            folder,
            stores_results,
        }
    }
}

/// The place of one stored run.
pub struct ResultFile(PathBuf);

impl ResultFile {
    /// For the run with this key, in this environment.
    pub fn of_run(folder: &Path, key: &RunKey, environment: &str) -> Self {
        Self::named(folder, (key, environment))
    }

    /// For the latest whole run of a command, on any tree.
    pub fn of_latest(folder: &Path, command: &str) -> Self {
        Self::named(folder, ("latest", command))
    }

    fn named(folder: &Path, key: impl std::fmt::Debug) -> Self {
        let program = (env!("CARGO_PKG_VERSION"), runner::scripts_digest());
        Self(
            folder
                .join(file::name_for((program, key)))
                .with_extension("json"),
        )
    }

    /// The run, unless it is too old to stand for a new one.
    pub fn read_recent(&self) -> Option<CheckRun> {
        if file::age(&self.0)? > SHELF_LIFE {
            return None;
        }
        self.read()
    }

    pub fn read(&self) -> Option<CheckRun> {
        let run = serde_json::from_slice(&file::read(&self.0).ok()?).ok()?;
        Some(CheckRun {
            is_kept: true,
            ..run
        })
    }

    pub fn write(&self, run: &CheckRun) {
        // A cache that cannot be written costs only time.
        if let Ok(json) = serde_json::to_vec(run) {
            let _ = file::replace(&self.0, &json);
        }
    }
}

/// Whether a run of a whole check may stand for a later one. A failure may do so only if its tests
/// can be run again by name, since no change is blamed on the word of a stored result.
pub fn is_worth_keeping(run: &CheckRun) -> bool {
    let has_failing_test = run.report.tests.failures().next().is_some();
    run.outcome == Outcome::Passed || has_failing_test && run.faults.is_empty()
}
