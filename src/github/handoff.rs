//! What the job that runs code leaves for the job that holds the token.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Context, Result};
use crate::gate::Facts;
use crate::record::{ByTest, Check, CheckResult, Outcome, Reach, TestCounts};

const FILE: &str = "result.json";
const MAX_BYTES: u64 = 1 << 20;
/// More would not fit in a comment, and one is enough to block.
const MOST_UNREACHED: usize = 20;
const MOST_TESTS: usize = 3;

#[derive(Default, Serialize, Deserialize)]
pub struct Handoff {
    pub checked: Option<Checked>,
    /// What kept a command from being done, with its hint.
    pub error: Option<(String, Option<String>)>,
}

impl Handoff {
    pub fn bundle(folder: &Path) -> PathBuf {
        folder.join("task.bundle")
    }

    /// `None` for whatever is not one.
    pub fn read(folder: &Path) -> Option<Self> {
        let path = folder.join(FILE);
        path.symlink_metadata().ok().filter(|data| data.is_file() && data.len() <= MAX_BYTES)?;
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let json = serde_json::to_vec(self).context("write JSON")?;
        crate::file::replace(&folder.join(FILE), &json).context(format!("write to {}", folder.display()))
    }
}

/// What `gate --run` found on a tree.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checked {
    tree: String,
    results: Vec<Ran>,
    unreached: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Ran {
    /// Its hash, since a comment has little room.
    command: String,
    before: Outcome,
    after: Outcome,
    tests: Option<TestCounts>,
    #[serde(default, skip_serializing_if = "ByTest::is_empty")]
    by_test: ByTest,
}

fn hash(check: &Check) -> String {
    format!("{:.16x}", Sha256::digest(&check.command))
}

impl Checked {
    fn new(tree: &str, (results, reach): &(Vec<CheckResult>, Reach)) -> Self {
        let ran = |r: &CheckResult| Ran {
            command: hash(&r.check),
            before: r.before,
            after: r.after,
            tests: r.tests,
            by_test: r.by_test.clone().cut_to(MOST_TESTS),
        };
        let unreached = reach.files.iter().take(MOST_UNREACHED).map(|path| crate::text::shorten(path, 200));
        Self { tree: tree.into(), results: results.iter().map(ran).collect(), unreached: unreached.collect() }
    }

    /// `None` where no check has run.
    pub fn of(facts: &Facts) -> Option<Self> {
        facts.fresh.as_ref().map(|fresh| Self::new(&facts.tree, fresh))
    }

    /// The results of the `needed` checks, if every one of them ran on `tree`.
    pub fn results(&self, tree: &str, needed: &[Check]) -> Option<(Vec<CheckResult>, Reach)> {
        let result = |check: &Check| {
            let &Ran { before, after, tests, ref by_test, .. } =
                self.results.iter().find(|ran| ran.command == hash(check))?;
            Some(CheckResult {
                check: check.clone(),
                before,
                after,
                tests,
                by_test: by_test.clone(),
                seconds: 0.0,
                output: String::new(),
                obstacles: Vec::new(),
            })
        };
        let reach = Reach { files: self.unreached.clone(), ..Reach::default() };
        Some((needed.iter().map(result).collect::<Option<_>>().filter(|_| self.tree == tree)?, reach))
    }
}
