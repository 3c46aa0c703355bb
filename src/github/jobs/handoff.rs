//! What the job that runs code leaves for the job that holds the token.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::audit::Subject;
use crate::config;
use crate::error::{Context, Result};
use crate::gate::Facts;
use crate::gate::checks::FreshResults;
use crate::git::Repo;
use crate::github::comments::annotations::{self, Annotation};
use crate::record::{ByTest, Check, CheckResult, LineFinding, Outcome, Reach, TestCounts};

const FILE: &str = "result.json";
/// A larger file is not read, since untrusted code may have written it.
const MAX_BYTES: u64 = 1 << 20;
/// How many unreached files are kept. More would not fit in a comment, and one is enough to block.
const MOST_UNREACHED: usize = 20;
/// How many tests are kept in each list of a result.
const MOST_TESTS: usize = 3;

/// The work step's result. Its commits, if it made any, are in a bundle beside it.
#[derive(Default, Serialize, Deserialize)]
pub struct Handoff {
    /// The results of the checks, if any ran.
    pub checked: Option<Checked>,
    /// The message and the hint of the error that kept a command from being done.
    pub error: Option<(String, Option<String>)>,
}

impl Handoff {
    /// Returns the path of the git bundle with the task's commits.
    pub fn bundle(folder: &Path) -> PathBuf {
        folder.join("task.bundle")
    }

    /// Reads the result in `folder`. Returns `None` if it is missing or is anything but a result.
    pub fn read(folder: &Path) -> Option<Self> {
        let path = folder.join(FILE);
        // A link could lead to any file of the job that holds the token.
        let metadata = path.symlink_metadata().ok()?;
        if !metadata.is_file() || metadata.len() > MAX_BYTES {
            return None;
        }
        serde_json::from_slice(&crate::file::read(path).ok()?).ok()
    }

    /// Leaves the result in `folder`.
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
    /// The fingerprint of the tree that was checked.
    tree: String,
    results: Vec<BriefResult>,
    /// The changed files that no test reached, and that the tests should.
    unreached: Vec<String>,
    /// The changed files that no test reached, and that never had one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    never_tested: Vec<String>,
    /// What the sandbox withheld from skipped tests, where changed code was left unrun.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hindered_by: Option<String>,
    /// The findings that a policy can block on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    findings: Vec<LineFinding>,
    /// The hash that [`basis`] gave when the checks ran. Results without one are outdated.
    #[serde(default)]
    basis: String,
    #[serde(default)]
    pub annotations: Vec<Annotation>,
}

/// Hashes what results depend on besides the tree: the code that it is compared with, and the
/// policy.
pub fn basis(repo: &Repo, subject: &Subject) -> Result<String> {
    let compared_with = repo.fingerprint(subject.merge_base(repo)?)?;
    let policy = repo.read(subject.target.tip, config::PATH)?;
    let mut hash = Sha256::new_with_prefix(compared_with);
    hash.update(policy.unwrap_or_default());
    Ok(format!("{:.16x}", hash.finalize()))
}

/// As much of one check's result as a verdict needs.
#[derive(Clone, Serialize, Deserialize)]
struct BriefResult {
    /// The hash of the command, since a comment has little room.
    command: String,
    before: Outcome,
    after: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
    tests: Option<TestCounts>,
    #[serde(default, skip_serializing_if = "ByTest::is_empty")]
    by_test: ByTest,
}

impl BriefResult {
    /// Cuts a result down.
    fn of(result: &CheckResult) -> Self {
        Self {
            command: hash(&result.check),
            before: result.before,
            after: result.after,
            cause: result.cause.as_deref().map(short),
            tests: result.tests,
            by_test: result.by_test.clone().cut_to(MOST_TESTS),
        }
    }

    /// Makes a whole result again, given the check whose hash this has.
    fn expand(&self, check: &Check) -> CheckResult {
        CheckResult {
            cause: self.cause.clone(),
            tests: self.tests,
            by_test: self.by_test.clone(),
            ..CheckResult::new(check.clone(), self.before, self.after)
        }
    }
}

fn short(text: &str) -> String {
    crate::text::shorten(text, 200)
}

fn some_paths(paths: &[String]) -> Vec<String> {
    paths
        .iter()
        .take(MOST_UNREACHED)
        .map(|path| short(path))
        .collect()
}

/// Hashes a check's command.
fn hash(check: &Check) -> String {
    format!("{:.16x}", Sha256::digest(&check.command))
}

impl Checked {
    /// Cuts the fresh results in `facts` down to what a comment has room for. Returns `None` where
    /// no check has run.
    fn new(facts: &Facts, basis: &str, annotations: &[Annotation]) -> Option<Self> {
        let FreshResults {
            checks,
            reach,
            findings,
        } = facts.fresh.as_ref()?;
        let lacking_proof = findings.iter().filter(|it| it.kind.is_lack_of_proof());
        let findings = lacking_proof.take(MOST_TESTS).map(|finding| LineFinding {
            path: short(&finding.path),
            message: short(&finding.message),
            ..*finding
        });
        Some(Self {
            tree: facts.tree.clone(),
            results: checks.iter().map(BriefResult::of).collect(),
            unreached: some_paths(&reach.missed()),
            never_tested: some_paths(&reach.never_tested),
            hindered_by: reach.hindered_by.first().map(|obstacle| short(obstacle)),
            findings: findings.collect(),
            basis: basis.into(),
            annotations: annotations::admitted(annotations, facts),
        })
    }

    /// Records the checks that have just run, if any have.
    pub fn of(repo: &Repo, subject: &Subject, facts: &Facts) -> Result<Option<Self>> {
        let basis = basis(repo, subject)?;
        Ok(Self::new(facts, &basis, &annotations::of(repo, facts)))
    }

    /// Keeps as much of it as a comment has room for, and `facts` have a use for.
    pub fn kept(&self, facts: &Facts, basis: &str) -> Option<Self> {
        Self::new(facts, basis, &self.annotations)
    }

    /// Drops the results, so that it says only that this tree was once checked.
    pub fn emptied(self) -> Self {
        Self {
            results: Vec::new(),
            unreached: Vec::new(),
            never_tested: Vec::new(),
            hindered_by: None,
            findings: Vec::new(),
            basis: String::new(),
            annotations: Vec::new(),
            ..self
        }
    }

    /// Whether it is about the tree with this fingerprint.
    pub fn is_of(&self, tree: &str) -> bool {
        self.tree == tree
    }

    /// Returns the results of the `needed` checks, if every one of them ran on `tree` and `basis`.
    pub fn results(&self, tree: &str, basis: &str, needed: &[Check]) -> Option<FreshResults> {
        if !self.is_of(tree) || self.basis != basis {
            return None;
        }
        let mut results = Vec::new();
        for check in needed {
            let command = hash(check);
            let brief = self.results.iter().find(|brief| brief.command == command)?;
            results.push(brief.expand(check));
        }
        let reach = Reach {
            files: [&self.unreached[..], &self.never_tested].concat(),
            never_tested: self.never_tested.clone(),
            hindered_by: self.hindered_by.iter().cloned().collect(),
            ..Reach::default()
        };
        Some(FreshResults {
            checks: results,
            reach,
            findings: self.findings.clone(),
        })
    }
}
