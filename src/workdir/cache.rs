//! The one cache of runs. Every run is kept while the process lasts, and passing test runs are also
//! stored, so that a base is not tested again for each change to it.
//!
//! The stored ones lie where no check can write. A failure is never stored: it may be flaky, and it
//! is what a proof rests on.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{CheckRun, RunMode};
use crate::record::{Outcome, TestCounts};
use crate::runner::{Report, Status, TestId};
use crate::{file, text};

const STORED_OUTPUT_BYTES: usize = 64 << 10;

/// All that tells one run from another within a process.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RunKey {
    /// The fingerprint of the tree, which leaves the task records out.
    pub code: String,
    pub command: String,
    pub mode: RunMode,
    pub kind: KeyKind,
}

/// Why a command is run on code on which it may have run before.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum KeyKind {
    Ordinary,
    /// To see whether the result is steady.
    Repeat,
    /// Without the user's files, to get output that may leave this machine.
    Confined,
}

pub struct RunCache {
    pub by_key: HashMap<RunKey, Rc<CheckRun>>,
    /// How long the first run of each example's command took.
    pub example_seconds: HashMap<String, f64>,
    /// Holds the stored results, and the output that stays on this machine.
    pub folder: PathBuf,
    /// Whether results are stored, and stored ones believed.
    pub stores_results: bool,
}

impl RunCache {
    pub fn new(folder: PathBuf, stores_results: bool) -> Self {
        Self {
            by_key: HashMap::new(),
            example_seconds: HashMap::new(),
            folder,
            stores_results,
        }
    }

    /// How long each run took.
    pub fn seconds(&self) -> impl Iterator<Item = f64> {
        self.by_key.values().map(|run| run.seconds)
    }
}

/// What is stored of a passing run.
#[derive(Serialize, Deserialize)]
struct StoredResult {
    counts: Option<TestCounts>,
    tests: Vec<(TestId, Status)>,
    output: String,
}

/// The file for one command's result on one tree, in one environment.
pub struct ResultFile(PathBuf);

impl ResultFile {
    pub fn new(folder: &Path, code: &str, command: &str, environment: &str) -> Self {
        let name = file::name_for((env!("CARGO_PKG_VERSION"), code, command, environment));
        Self(folder.join(name).with_extension("json"))
    }

    pub fn read(&self) -> Option<CheckRun> {
        let stored: StoredResult = serde_json::from_slice(&file::read(&self.0).ok()?).ok()?;
        Some(CheckRun {
            counts: stored.counts,
            report: Report {
                tests: stored.tests.into_iter().collect(),
                ..Report::default()
            },
            private_output: stored.output,
            ..CheckRun::with_outcome(Outcome::Passed)
        })
    }

    /// Stores the run, if it passed and named its tests.
    pub fn write(&self, run: &CheckRun) {
        if run.outcome != Outcome::Passed || run.report.tests.is_empty() {
            return;
        }
        let tests = run.report.tests.iter();
        let stored = StoredResult {
            counts: run.counts,
            tests: tests.map(|(id, status)| (id.clone(), status)).collect(),
            output: text::abridge(&run.private_output, STORED_OUTPUT_BYTES).into(),
        };
        // A cache that cannot be written costs only time.
        if let Ok(json) = serde_json::to_vec(&stored) {
            let _ = file::replace(&self.0, &json);
        }
    }
}
