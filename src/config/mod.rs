//! The team's policy, `.git-agent/config.yaml`. `docs/settings.md` describes every key.

mod projects;

use std::path::PathBuf;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

pub use projects::{ProjectRule, project_path};

use crate::error::{Error, Result};
use crate::record::{Check, CheckKind, FORMAT, Tier};
use crate::yaml;

pub const PATH: &str = ".git-agent/config.yaml";
/// A repository that has it is gated on GitHub.
pub const GITHUB_WORKFLOW: &str = ".github/workflows/git-agent.yml";

/// For the policy and the reviewers file; far above any real one.
pub const MAX_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    format: Option<u32>,
    pub protected: Vec<String>,
    pub setup: Option<String>,
    /// `None` leaves them to be detected.
    pub checks: Option<Checks>,
    /// `None` leaves them to be detected, unless there are `checks`.
    pub projects: Option<Vec<ProjectRule>>,
    pub tests: TestRules,
    pub risk: Vec<RiskRule>,
    pub review: ReviewRules,
    pub sandbox: SandboxRules,
    pub limits: Limits,
    pub generation: Generation,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Checks {
    pub lint: Option<String>,
    pub types: Option<String>,
    pub test: Option<String>,
    pub integration: Option<String>,
}

impl Checks {
    pub fn list(&self) -> Vec<Check> {
        let commands = [&self.lint, &self.types, &self.test, &self.integration];
        let check = |(name, command): (_, &Option<String>)| {
            Some(Check {
                name,
                command: command.clone()?,
                detected: false,
            })
        };
        CheckKind::OF_PROJECT
            .into_iter()
            .zip(commands)
            .filter_map(check)
            .collect()
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TestRules {
    pub old_failures: OldFailures,
}

/// What becomes of a change when only tests that failed on its base fail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OldFailures {
    #[default]
    Block,
    Allow,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RiskRule {
    pub paths: Globs,
    pub tier: Tier,
}

/// Patterns from the repository's root, where `*` stays within a folder and `**` crosses them.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl Globs {
    /// The pattern that matches `path`, or a folder above it.
    pub fn matching(&self, path: &str) -> Option<&str> {
        let mut places = std::path::Path::new(path).ancestors();
        let index =
            places.find_map(|place| self.set.matches(place).pop().filter(|_| place != ""))?;
        Some(&self.patterns[index])
    }

    pub fn matches_exactly(&self, path: &str) -> bool {
        self.set.is_match(path)
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        let mut set = GlobSetBuilder::new();
        for pattern in &patterns {
            let pattern = pattern.trim_start_matches("./").trim_matches('/');
            set.add(GlobBuilder::new(pattern).literal_separator(true).build()?);
        }
        Ok(Self {
            set: set.build()?,
            patterns,
        })
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewRules {
    pub deep: bool,
    pub allow_self: bool,
    pub model_raises_tier: bool,
}

impl Default for ReviewRules {
    fn default() -> Self {
        Self {
            deep: true,
            allow_self: false,
            model_raises_tier: false,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxRules {
    pub network: bool,
    /// Services on this machine's loopback.
    pub ports: Vec<u16>,
    /// Each is absolute, or starts with `~`.
    pub writable: Vec<PathBuf>,
    /// Unix sockets stay open under Landlock alone, although Docker's is then open too.
    pub sockets: bool,
    /// Variables that checks get although they look like secrets.
    pub env: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub rounds: u32,
    /// Rewrites of one function that the built-in model may draw.
    pub candidates: usize,
    /// The model's replies in one round.
    pub steps: usize,
    pub check_seconds: u64,
    /// The budget of one run: tokens read and written, and time from its intent to its evidence.
    pub tokens: Option<usize>,
    pub seconds: Option<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            rounds: 3,
            candidates: 36,
            steps: 60,
            check_seconds: 600,
            tokens: None,
            seconds: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Generation {
    pub max_new_tokens: usize,
    pub min_new_tokens: usize,
    pub temperature: f64,
    pub top_p: f64,
    pub repetition_penalty: f64,
    pub do_sample: bool,
    pub seed: u64,
}

impl Default for Generation {
    fn default() -> Self {
        Self {
            max_new_tokens: 2048,
            min_new_tokens: 0,
            temperature: 0.7,
            top_p: 0.8,
            repetition_penalty: 1.0,
            do_sample: true,
            seed: 0,
        }
    }
}

impl Policy {
    /// `branch` is where the file was read, for the error.
    pub fn parse(bytes: &[u8], branch: &str) -> Result<Self> {
        let broken = |problem: String| {
            let fix = match nearest_key(&problem) {
                Some(key) => {
                    format!("did you mean `{key}`? Correct the file and commit it on {branch}")
                }
                None => format!("correct the file and commit it on {branch}"),
            };
            Error::input(format!("{PATH} on {branch} is not valid: {problem}")).hint(fix)
        };
        let policy = yaml::parse::<Option<Self>>(bytes, MAX_BYTES)
            .map_err(broken)?
            .unwrap_or_default();
        policy
            .problem()
            .map_or(Ok(policy), |problem| Err(broken(problem)))
    }

    /// Whether `protected` names the branch, in full or by a pattern such as `release/*`.
    pub fn lists(&self, branch: &str) -> bool {
        self.protected.iter().any(|name| names_branch(name, branch))
    }

    fn problem(&self) -> Option<String> {
        if let Some(format) = self.format.filter(|&format| format > FORMAT) {
            return Some(format!(
                "it has format {format}, which needs a newer git-agent"
            ));
        }
        let of_projects = self
            .projects
            .iter()
            .flatten()
            .flat_map(|project| &project.checks);
        let mut checks = self.checks.iter().chain(of_projects).flat_map(Checks::list);
        let rules = [
            (
                checks.all(|check| !check.command.trim().is_empty()),
                "checks: a command is empty",
            ),
            (
                !self.sandbox.ports.contains(&0),
                "sandbox.ports must be from 1 to 65535",
            ),
            (
                self.sandbox
                    .writable
                    .iter()
                    .all(|path| path.is_absolute() || path.starts_with("~")),
                "sandbox.writable: each path must start with / or ~/",
            ),
            (self.limits.rounds > 0, "limits.rounds must be at least 1"),
            (
                (1..=256).contains(&self.limits.candidates),
                "limits.candidates must be from 1 to 256",
            ),
            (self.limits.steps > 0, "limits.steps must be at least 1"),
            (
                self.limits.check_seconds > 0,
                "limits.check_seconds must be at least 1",
            ),
            (
                self.limits.tokens != Some(0),
                "limits.tokens must be at least 1",
            ),
            (
                self.limits.seconds != Some(0),
                "limits.seconds must be at least 1",
            ),
        ];
        broken(rules)
            .or(self.generation.problem())
            .map(String::from)
            .or_else(|| projects::problem(self))
    }
}

impl Generation {
    pub fn problem(&self) -> Option<&'static str> {
        broken([
            (
                self.max_new_tokens > 0,
                "generation.max_new_tokens must be at least 1",
            ),
            (
                self.min_new_tokens <= self.max_new_tokens,
                "generation.min_new_tokens must not exceed max_new_tokens",
            ),
            (
                (0.0..=10.0).contains(&self.temperature),
                "generation.temperature must be from 0 to 10",
            ),
            (
                self.top_p > 0.0 && self.top_p <= 1.0,
                "generation.top_p must be above 0 and at most 1",
            ),
            (
                (0.1..=10.0).contains(&self.repetition_penalty),
                "generation.repetition_penalty must be from 0.1 to 10",
            ),
        ])
    }
}

pub fn names_branch(name: &str, branch: &str) -> bool {
    name == branch
        || name.contains('*')
            && globset::Glob::new(name).is_ok_and(|glob| glob.compile_matcher().is_match(branch))
}

/// The first rule that does not hold.
fn broken<const N: usize>(rules: [(bool, &'static str); N]) -> Option<&'static str> {
    rules
        .into_iter()
        .find(|(holds, _)| !holds)
        .map(|(_, problem)| problem)
}

/// Serde names the unknown key first, and then the known ones, all in backticks.
fn nearest_key(problem: &str) -> Option<&str> {
    let mut quoted = problem
        .split_once("unknown field")?
        .1
        .split('`')
        .skip(1)
        .step_by(2);
    let unknown = quoted.next()?;
    quoted.min_by_key(|known| strsim::damerau_levenshtein(unknown, known))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(text: &str) -> String {
        let error = Policy::parse(text.as_bytes(), "main").unwrap_err();
        format!("{} / {}", error.message, error.hint.unwrap())
    }

    #[test]
    fn a_misspelt_key_is_named_with_its_line_and_the_nearest_key() {
        let error = error("protected: [main]\nchecks:\n  tset: make test\n");
        assert!(
            error.contains("`tset`") && error.contains("line 3"),
            "{error}"
        );
        assert!(error.contains("did you mean `test`?"), "{error}");
    }

    #[test]
    fn values_that_cannot_work_are_refused() {
        assert!(error("limits: {rounds: 0}").contains("limits.rounds"));
        assert!(error("generation: {top_p: .nan}").contains("generation.top_p"));
        assert!(error("checks: {test: ' '}").contains("empty"));
        assert!(error("risk: [{paths: ['a/[b'], tier: L4}]").contains("a/[b"));
        assert!(error("projects: [{path: ../a}]").contains("inside the repository"));
        assert!(error("projects: [{path: a}, {path: ./a/}]").contains("twice"));
        assert!(error("projects: [{path: a, depends_on: [b]}]").contains("`b`"));
        assert!(error("checks: {test: x}\nprojects: [{path: .}]").contains("twice"));
        assert!(error("sandbox: {writable: [cache]}").contains("sandbox.writable"));
        assert!(error("format: 2").contains("format 2"));
    }

    #[test]
    fn an_invisible_cause_is_named_and_other_ways_of_saving_are_read() {
        assert!(error("checks:\n\ttest: make").contains("line 2 is indented with a tab"));
        assert!(error("setup:\u{A0}make").contains("line 1 has a no-break space"));
        assert!(error("```yaml\nsetup: make\n```").contains("line 1 is a Markdown fence"));
        let text = "\u{FEFF}limits:\r\n  rounds: 5\r\n";
        for bytes in [
            text.as_bytes().to_vec(),
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ] {
            assert_eq!(Policy::parse(&bytes, "main").unwrap().limits.rounds, 5);
        }
    }

    #[test]
    fn bombs_and_oversized_files_are_refused() {
        let paths = |items: String| {
            format!(
                "risk:\n- {{tier: L1, paths: &a [{}]}}\n{items}",
                vec!["x".repeat(1000); 500].join(",")
            )
        };
        assert!(error(&paths("- {tier: L1, paths: *a}\n".repeat(90))).contains("aliases expand"));
        assert!(error(&"[".repeat(500_000)).contains("nested"));
        assert!(error(&"#".repeat(MAX_BYTES + 1)).contains("the limit is"));
        assert_eq!(
            Policy::parse(b"checks: {lint: &all make, test: *all}", "main")
                .unwrap()
                .checks
                .unwrap()
                .test
                .unwrap(),
            "make"
        );
    }

    #[test]
    fn an_empty_file_means_the_defaults() {
        assert_eq!(
            Policy::parse(b"# nothing yet\n", "main")
                .unwrap()
                .limits
                .rounds,
            3
        );
    }

    #[test]
    fn a_pattern_covers_the_folder_that_it_names() {
        let globs = Globs::try_from(vec!["src/ledger/".to_owned(), "*.sql".to_owned()]).unwrap();
        assert_eq!(globs.matching("src/ledger/a/b.rs"), Some("src/ledger/"));
        assert_eq!(globs.matching("a.sql"), Some("*.sql"));
        assert_eq!(globs.matching("db/a.sql"), None);
    }
}
