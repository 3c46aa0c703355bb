//! What the job that runs code leaves for the job that holds the token.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::audit::Subject;
use crate::config;
use crate::error::{Context, Result};
use crate::gate::Facts;
use crate::git::Repo;
use crate::github::comments::annotations::{self, Annotation};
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
        path.symlink_metadata()
            .ok()
            .filter(|data| data.is_file() && data.len() <= MAX_BYTES)?;
        serde_json::from_slice(&crate::file::read(path).ok()?).ok()
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        // It is uploaded, and the job that posts it does not know this job's secrets.
        let mut json = serde_json::to_value(self).context("write JSON")?;
        crate::secrets::scrub_json(&mut json);
        crate::file::replace(&folder.join(FILE), json.to_string().as_bytes())
            .context(format!("write to {}", folder.display()))
    }
}

/// What `gate --run` found on a tree.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checked {
    tree: String,
    results: Vec<Ran>,
    unreached: Vec<String>,
    /// See [`basis`]. Results without one are outdated.
    #[serde(default)]
    basis: String,
    #[serde(default)]
    pub annotations: Vec<Annotation>,
}

/// What results depend on besides the tree: the code that it is compared with, and the policy.
pub fn basis(repo: &Repo, subject: &Subject) -> Result<String> {
    let mut hash = Sha256::new_with_prefix(repo.fingerprint(subject.fork(repo)?)?);
    hash.update(
        repo.read(subject.target.tip, config::PATH)?
            .unwrap_or_default(),
    );
    Ok(format!("{:.16x}", hash.finalize()))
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
    fn new(
        facts: &Facts,
        (results, reach): &(Vec<CheckResult>, Reach),
        basis: &str,
        annotations: &[Annotation],
    ) -> Self {
        let ran = |r: &CheckResult| Ran {
            command: hash(&r.check),
            before: r.before,
            after: r.after,
            tests: r.tests,
            by_test: r.by_test.clone().cut_to(MOST_TESTS),
        };
        let unreached = reach
            .files
            .iter()
            .take(MOST_UNREACHED)
            .map(|path| crate::text::shorten(path, 200));
        Self {
            tree: facts.tree.clone(),
            results: results.iter().map(ran).collect(),
            unreached: unreached.collect(),
            basis: basis.into(),
            annotations: annotations::admitted(annotations, facts),
        }
    }

    /// `None` where no check has run.
    pub fn of(repo: &Repo, subject: &Subject, facts: &Facts) -> Result<Option<Self>> {
        let (basis, annotations) = (basis(repo, subject)?, annotations::of(repo, facts));
        Ok(facts
            .fresh
            .as_ref()
            .map(|fresh| Self::new(facts, fresh, &basis, &annotations)))
    }

    /// As much of it as a comment has room for, and `facts` have a use for.
    pub fn kept(&self, facts: &Facts, basis: &str) -> Option<Self> {
        facts
            .fresh
            .as_ref()
            .map(|fresh| Self::new(facts, fresh, basis, &self.annotations))
    }

    /// Says only that this tree was once checked.
    pub fn emptied(self) -> Self {
        Self {
            results: Vec::new(),
            unreached: Vec::new(),
            basis: String::new(),
            annotations: Vec::new(),
            ..self
        }
    }

    pub fn is_of(&self, tree: &str) -> bool {
        self.tree == tree
    }

    /// The results of the `needed` checks, if every one of them ran on `tree` and `basis`.
    pub fn results(
        &self,
        tree: &str,
        basis: &str,
        needed: &[Check],
    ) -> Option<(Vec<CheckResult>, Reach)> {
        let result = |check: &Check| {
            let &Ran {
                before,
                after,
                tests,
                ref by_test,
                ..
            } = self.results.iter().find(|ran| ran.command == hash(check))?;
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
        let reach = Reach {
            files: self.unreached.clone(),
            ..Reach::default()
        };
        let results = needed.iter().map(result).collect::<Option<_>>()?;
        (self.is_of(tree) && self.basis == basis).then_some((results, reach))
    }
}
