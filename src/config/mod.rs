//! The team's policy, `.git-agent/config.yaml`. `docs/settings.md` describes every key.

mod globs;
mod projects;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use globs::{Globs, names_branch};
pub use projects::{ProjectRule, project_path};

use crate::error::{Error, Result};
use crate::record::{Check, CheckKind, FORMAT, Tier};
use crate::yaml;

/// Where the policy is, from the repository's root.
pub const PATH: &str = ".git-agent/config.yaml";

/// Where our workflow is. A repository that has it is gated on GitHub.
pub const GITHUB_WORKFLOW: &str = ".github/workflows/git-agent.yml";

/// The most bytes that the policy or the reviewers file may have. No real one comes near it.
pub const MAX_BYTES: usize = 1 << 20;

/// What a team has decided about its checks, its reviews and its tasks.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// The version of the file's format, by which an older program knows to refuse it.
    format: Option<u32>,
    /// The names or patterns of the branches that the gate guards.
    pub protected: Vec<String>,
    /// The command that prepares each fresh worktree.
    pub setup: Option<String>,
    /// The checks of the repository's root. `None` leaves them to be detected.
    pub checks: Option<Checks>,
    /// The folders with checks of their own. `None` leaves them to be detected, unless there are
    /// `checks`.
    pub projects: Option<Vec<ProjectRule>>,
    pub tests: TestRules,
    pub risk: Vec<RiskRule>,
    /// The names of the project's own functions that decide who may do what.
    pub access_functions: Vec<String>,
    pub review: ReviewRules,
    pub merge: MergeRules,
    pub sandbox: SandboxRules,
    pub limits: Limits,
    pub generation: GenerationSettings,
}

/// The shell command for each kind of check.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Checks {
    pub lint: Option<String>,
    pub types: Option<String>,
    pub test: Option<String>,
    pub integration: Option<String>,
}

impl Checks {
    /// The checks that have a command, the quick kinds first.
    pub fn list(&self) -> Vec<Check> {
        let commands = [&self.lint, &self.types, &self.test, &self.integration];
        let mut checks = Vec::new();
        for (name, command) in CheckKind::OF_PROJECT.into_iter().zip(commands) {
            if let Some(command) = command {
                checks.push(Check {
                    name,
                    command: command.clone(),
                    detected: false,
                });
            }
        }
        checks
    }
}

/// How the results of tests are judged.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TestRules {
    pub old_failures: OldFailures,
    /// What becomes of a change to code that never had a test.
    pub untested: Severity,
    /// What becomes of a change with a surviving mutant, an unasserted difference or an unproven criterion.
    pub unproven: Severity,
}

/// Whether some kind of finding keeps a change from landing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    #[default]
    Allow,
    Block,
}

/// What becomes of a change when only tests that failed on its base fail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OldFailures {
    #[default]
    Block,
    Allow,
}

/// The tier that a team gives to some paths.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RiskRule {
    pub paths: Globs,
    pub tier: Tier,
    /// The people of whom one must approve these paths, by address or by login on GitHub.
    #[serde(default)]
    pub reviewers: Vec<String>,
}

/// What a change's review takes, and who may give it.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewRules {
    /// Whether the tiers that call for a model's deep review get one.
    pub deep: bool,
    /// Whether people may approve their own changes.
    pub allow_self: bool,
    /// Whether a model's opinion of the risk may raise a task's tier.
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

/// How `merge` lands a change.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MergeRules {
    /// Whether a change lands as one commit.
    pub squash: bool,
    /// Whether its local branch is deleted afterwards.
    pub delete_branch: bool,
}

/// What the sandbox lets checks reach beyond their worktree.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxRules {
    /// Whether checks may use the network.
    pub network: bool,
    /// The ports of the services on this machine's loopback that checks may connect to.
    pub ports: Vec<u16>,
    /// Further paths that checks may write to. Each is absolute, or starts with `~`.
    pub writable: Vec<PathBuf>,
    /// Whether Unix sockets stay open under Landlock alone, although Docker's is then open too.
    pub sockets: bool,
    /// The variables that checks get although they look like secrets.
    pub env: Vec<String>,
}

impl SandboxRules {
    fn problem(&self) -> Option<&'static str> {
        if self.ports.contains(&0) {
            Some("sandbox.ports must be from 1 to 65535")
        } else if self
            .writable
            .iter()
            .any(|path| !path.is_absolute() && !path.starts_with("~"))
        {
            Some("sandbox.writable: each path must start with / or ~/")
        } else {
            None
        }
    }
}

/// How much work one run of a task may take.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// How many times a writer may propose a change and have it checked.
    pub rounds: u32,
    /// How many rewrites of one function the built-in model may draw.
    pub candidates: usize,
    /// How many replies the model may give in one round. Without it, that follows from its context.
    pub steps: Option<usize>,
    /// How long one check may run.
    pub check_seconds: u64,
    /// How many tokens a run may read and write.
    pub tokens: Option<usize>,
    /// How long a run may take from its intent to its evidence.
    pub seconds: Option<u64>,
}

impl Limits {
    fn problem(&self) -> Option<&'static str> {
        if self.rounds == 0 {
            Some("limits.rounds must be at least 1")
        } else if !(1..=256).contains(&self.candidates) {
            Some("limits.candidates must be from 1 to 256")
        } else if self.steps == Some(0) {
            Some("limits.steps must be at least 1")
        } else if self.check_seconds == 0 {
            Some("limits.check_seconds must be at least 1")
        } else if self.tokens == Some(0) {
            Some("limits.tokens must be at least 1")
        } else if self.seconds == Some(0) {
            Some("limits.seconds must be at least 1")
        } else {
            None
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            rounds: 3,
            candidates: 36,
            steps: None,
            check_seconds: 600,
            tokens: None,
            seconds: None,
        }
    }
}

/// The settings for generating that a person has given, in the policy or for one task. The keys
/// mean what they do in Hugging Face's `generate`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GenerationSettings {
    pub max_new_tokens: Option<usize>,
    min_new_tokens: Option<usize>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    repetition_penalty: Option<f64>,
    do_sample: Option<bool>,
    pub seed: Option<u64>,
}

impl GenerationSettings {
    /// These settings, with those of `other` where they have none.
    pub fn or(&self, other: &Self) -> Self {
        Self {
            max_new_tokens: self.max_new_tokens.or(other.max_new_tokens),
            min_new_tokens: self.min_new_tokens.or(other.min_new_tokens),
            temperature: self.temperature.or(other.temperature),
            top_p: self.top_p.or(other.top_p),
            repetition_penalty: self.repetition_penalty.or(other.repetition_penalty),
            do_sample: self.do_sample.or(other.do_sample),
            seed: self.seed.or(other.seed),
        }
    }

    /// Whether the person wants every reply sampled, and not only those that we would sample.
    pub fn asks_for_sampling(&self) -> bool {
        self.do_sample
            .unwrap_or(self.temperature.is_some() || self.top_p.is_some())
    }

    /// Fills in the defaults.
    pub fn complete(&self) -> Generation {
        let usual = Generation::default();
        Generation {
            max_new_tokens: self.max_new_tokens.unwrap_or(usual.max_new_tokens),
            min_new_tokens: self.min_new_tokens.unwrap_or(usual.min_new_tokens),
            temperature: self.temperature.unwrap_or(usual.temperature),
            top_p: self.top_p.unwrap_or(usual.top_p),
            repetition_penalty: self.repetition_penalty.unwrap_or(usual.repetition_penalty),
            do_sample: self.do_sample.unwrap_or(usual.do_sample),
            seed: self.seed.unwrap_or(usual.seed),
            given: *self,
        }
    }
}

/// How a model samples one reply.
#[derive(Clone, Debug, Serialize)]
pub struct Generation {
    pub max_new_tokens: usize,
    pub min_new_tokens: usize,
    pub temperature: f64,
    pub top_p: f64,
    pub repetition_penalty: f64,
    pub do_sample: bool,
    pub seed: u64,
    /// What a person has chosen of these. It is sent even to a model that we would leave alone.
    #[serde(skip)]
    pub given: GenerationSettings,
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
            given: GenerationSettings::default(),
        }
    }
}

impl Generation {
    /// The first value that cannot work, as a sentence for the user.
    pub fn problem(&self) -> Option<&'static str> {
        // Each range is tested by what it contains, so that NaN is outside it.
        if self.max_new_tokens == 0 {
            Some("generation.max_new_tokens must be at least 1")
        } else if self.min_new_tokens > self.max_new_tokens {
            Some("generation.min_new_tokens must not exceed max_new_tokens")
        } else if !(0.0..=10.0).contains(&self.temperature) {
            Some("generation.temperature must be from 0 to 10")
        } else if self.top_p == 0.0 || !(0.0..=1.0).contains(&self.top_p) {
            Some("generation.top_p must be above 0 and at most 1")
        } else if !(0.1..=10.0).contains(&self.repetition_penalty) {
            Some("generation.repetition_penalty must be from 0.1 to 10")
        } else {
            None
        }
    }
}

impl Policy {
    /// Reads a policy and checks its values. An error names `branch` as the place to mend it.
    pub fn parse(bytes: &[u8], branch: &str) -> Result<Self> {
        // A file with nothing but comments is YAML's null, and means the defaults.
        let policy = yaml::parse::<Option<Self>>(bytes, MAX_BYTES)
            .map_err(|problem| invalid(&problem, branch))?
            .unwrap_or_default();
        match policy.problem() {
            Some(problem) => Err(invalid(&problem, branch)),
            None => Ok(policy),
        }
    }

    /// Whether `protected` names the branch, in full or by a pattern such as `release/*`.
    pub fn lists(&self, branch: &str) -> bool {
        self.protected.iter().any(|name| names_branch(name, branch))
    }

    /// The people of whom one must approve `path` at L4. A later rule that names nobody leaves an
    /// earlier rule's reviewers in force.
    pub fn reviewers_of(&self, path: &str) -> Option<&[String]> {
        let mut rules = self.risk.iter().rev();
        let rule =
            rules.find(|rule| !rule.reviewers.is_empty() && rule.paths.matching(path).is_some())?;
        Some(&rule.reviewers)
    }

    /// The first value that cannot work, as a sentence for the user.
    fn problem(&self) -> Option<String> {
        for rule in &self.risk {
            if !rule.reviewers.is_empty() && rule.tier != Tier::L4 {
                return Some("risk: only L4 needs an approval, so a rule with `reviewers` must have `tier: L4`".into());
            }
            if rule.reviewers.iter().any(|name| name.trim().is_empty()) {
                return Some("risk: a reviewer's name is empty".into());
            }
        }
        if let Some(format) = self.format
            && format > FORMAT
        {
            return Some(format!(
                "it has format {format}, which needs a newer git-agent"
            ));
        }
        if self.has_empty_command() {
            return Some("checks: a command is empty".into());
        }
        self.sandbox
            .problem()
            .or(self.limits.problem())
            .or(self.generation.complete().problem())
            .map(String::from)
            .or_else(|| projects::problem(self))
    }

    /// Whether a check's command is blank, and so would always pass.
    fn has_empty_command(&self) -> bool {
        let of_projects = self
            .projects
            .iter()
            .flatten()
            .flat_map(|project| &project.checks);
        let mut checks = self.checks.iter().chain(of_projects).flat_map(Checks::list);
        checks.any(|check| check.command.trim().is_empty())
    }
}

/// The error for a policy with this problem.
fn invalid(problem: &str, branch: &str) -> Error {
    let fix = match nearest_key(problem) {
        Some(key) => format!("did you mean `{key}`? Correct the file and commit it on {branch}"),
        None => format!("correct the file and commit it on {branch}"),
    };
    Error::input(format!("{PATH} on {branch} is not valid: {problem}")).hint(fix)
}

/// The known key that is most like the unknown one that a problem is about, if it is about one.
fn nearest_key(problem: &str) -> Option<&str> {
    // Serde names the unknown key first, and then the known ones, all in backticks.
    let (_, keys) = problem.split_once("unknown field")?;
    let mut quoted = keys.split('`').skip(1).step_by(2);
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
        assert!(error("risk: [{paths: [a], tier: L3, reviewers: [bob]}]").contains("tier: L4"));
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
