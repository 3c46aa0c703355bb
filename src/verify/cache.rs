//! Keeps passing test runs, so that a base is not tested again for each change to it.
//!
//! They lie where no check can write. A failure is never kept: it may be flaky, and it is what a
//! proof rests on.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::checks::Run;
use crate::record::{Outcome, TestCounts};
use crate::runner::{Report, Status, TestId};
use crate::{file, text};

const OUTPUT_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
struct Kept {
    counts: Option<TestCounts>,
    tests: Vec<(TestId, Status)>,
    output: String,
}

/// The place of one command's result on one tree, in one environment.
pub struct Entry(PathBuf);

impl Entry {
    pub fn new(folder: &std::path::Path, tree: &str, command: &str, environment: &str) -> Self {
        let name = file::name_for((env!("CARGO_PKG_VERSION"), tree, command, environment));
        Self(folder.join(name).with_extension("json"))
    }

    pub fn read(&self) -> Option<Run> {
        let Kept {
            counts,
            tests,
            output,
        } = serde_json::from_slice(&std::fs::read(&self.0).ok()?).ok()?;
        let report = Report {
            tests: tests.into_iter().collect(),
            ..Report::default()
        };
        Some(Run {
            outcome: Outcome::Passed,
            tests: counts,
            report,
            seconds: 0.0,
            output,
            obstacles: Vec::new(),
        })
    }

    /// A cache that cannot be written costs only time.
    pub fn write(&self, run: &Run) {
        if run.outcome != Outcome::Passed || run.report.tests.is_empty() {
            return;
        }
        let tests = run
            .report
            .tests
            .iter()
            .map(|(id, status)| (id.clone(), status))
            .collect();
        let kept = Kept {
            counts: run.tests,
            tests,
            output: text::abridge(&run.output, OUTPUT_BYTES).into(),
        };
        let _ = serde_json::to_vec(&kept).map(|json| file::replace(&self.0, &json));
    }
}
