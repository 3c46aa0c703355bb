//! `doctor --github`: whether the repository's settings make the gate binding.

use serde_json::{Value, json};

use crate::config::{self, GITHUB_WORKFLOW, Policy};
use crate::error::{Error, Result};
use crate::github::api::{Api, STATUS};
use crate::github::install::CHECKS;
use crate::setup::Diagnosis;
use crate::text::some_of;
use crate::yaml;

/// A workflow file with more bytes than this is not read.
const LARGEST_WORKFLOW: usize = 1 << 20;

/// How far one branch is bound by the gate's status.
#[derive(Default)]
struct Binding {
    branch: String,
    /// Whether the status must pass before a merge.
    is_required: bool,
    /// Whether nothing but Actions can give the status.
    is_restricted: bool,
    /// Whether what is merged is the very code that was checked.
    is_current: bool,
}

impl Binding {
    /// Reads a branch's rulesets and its classic protection. `actions` is the id of the Actions
    /// app.
    fn of(api: &Api, branch: &str, actions: &Value) -> Result<Self> {
        let mut binding = Self {
            branch: branch.into(),
            ..Self::default()
        };
        let rules = api.rules(branch)?;
        // A merge queue checks each change together with its base, as a strict rule does.
        let has_queue = rules.iter().any(|rule| rule["type"] == "merge_queue");
        for rule in &rules {
            let settings = &rule["parameters"];
            let is_strict = has_queue || settings["strict_required_status_checks_policy"] == true;
            for check in gate_checks(&settings["required_status_checks"]) {
                binding.is_required = true;
                binding.is_restricted |= check["integration_id"] == *actions;
                binding.is_current |= is_strict;
            }
        }
        let classic = &api.branch(branch)?["protection"]["required_status_checks"];
        if classic["enforcement_level"] != "off" && classic["checks"].is_array() {
            let is_strict = has_queue || api.is_known_strict(branch)?;
            for check in gate_checks(&classic["checks"]) {
                binding.is_required = true;
                binding.is_restricted |= check["app_id"] == *actions;
                binding.is_current |= is_strict;
            }
        }
        Ok(binding)
    }

    /// Whether no way around the gate is left.
    fn is_complete(&self) -> bool {
        self.is_required && self.is_restricted && self.is_current
    }
}

/// Picks the gate's own status from a list of required checks.
fn gate_checks(checks: &Value) -> impl Iterator<Item = &Value> {
    let checks = checks.as_array().into_iter().flatten();
    checks.filter(|check| check["context"] == STATUS)
}

/// The protected branches, with the patterns that name them.
struct ProtectedBranches {
    patterns: Vec<String>,
    bindings: Vec<Binding>,
}

impl ProtectedBranches {
    /// Words whether `holds` is true of every branch, with `good`, or names those of which it is
    /// not, with `bad`.
    fn require(&self, holds: fn(&Binding) -> bool, good: &str, bad: &str) -> Result<String> {
        if self.bindings.is_empty() {
            let message = format!("no branch is called {}", some_of(&self.patterns));
            return Err(
                Error::input(message).hint(format!("correct `protected` in {}", config::PATH))
            );
        }
        let mut bound = Vec::new();
        let mut unbound = Vec::new();
        for binding in &self.bindings {
            if holds(binding) {
                bound.push(&binding.branch);
            } else {
                unbound.push(&binding.branch);
            }
        }
        if unbound.is_empty() {
            return Ok(format!("{good} on {}", some_of(&bound)));
        }
        Err(Error::input(format!("{bad} on {}", some_of(&unbound))).hint("add the ruleset below"))
    }
}

/// Returns the findings, and the ruleset that would repair them if any needs one. Everything is
/// read from GitHub, and nothing from the checkout.
pub fn diagnose(api: &Api) -> Result<(Vec<Diagnosis>, Option<Value>)> {
    let main = api.about()?.default_branch;
    let patterns = protected_patterns(api, &main)?;
    let mut branches = api.branch_names()?;
    branches.retain(|branch| is_named_by(&patterns, branch));
    let actions = api.actions_app()?;
    let mut bindings = Vec::new();
    for branch in &branches {
        bindings.push(Binding::of(api, branch, &actions)?);
    }
    let protected = ProtectedBranches { patterns, bindings };

    let required = protected.require(
        |binding| binding.is_required,
        &format!("{STATUS} must pass"),
        &format!("{STATUS} is not required"),
    );
    let restricted = protected.require(
        |binding| binding.is_restricted,
        "only Actions can give it",
        "anyone with write access can give it",
    );
    let current = protected.require(
        |binding| binding.is_current,
        "a branch is checked with its base",
        "nothing shows that branches must be up to date",
    );
    let findings = vec![
        Diagnosis::from(("workflows", check_workflows(api, &main, &branches))),
        Diagnosis::from(("required", required)),
        Diagnosis::from(("source", restricted)),
        Diagnosis::from(("up to date", current)),
    ];
    if protected.bindings.iter().all(Binding::is_complete) {
        return Ok((findings, None));
    }
    Ok((findings, Some(ruleset(&protected.patterns, &actions))))
}

/// Reads which branches the policy protects. Where it names none, that is the default branch.
fn protected_patterns(api: &Api, main: &str) -> Result<Vec<String>> {
    let mut patterns = match api.file(config::PATH)? {
        Some(bytes) => Policy::parse(&bytes, main)?.protected,
        None => Vec::new(),
    };
    if patterns.is_empty() {
        patterns.push(main.into());
    }
    Ok(patterns)
}

/// Whether any of the patterns matches `branch`.
fn is_named_by(patterns: &[impl AsRef<str>], branch: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| config::names_branch(pattern.as_ref(), branch))
}

/// Checks that the default branch has both workflows, and that they watch all of `branches`.
fn check_workflows(api: &Api, main: &str, branches: &[String]) -> Result<String> {
    let workflow = read_workflow(api, main, GITHUB_WORKFLOW)?;
    read_workflow(api, main, CHECKS)?;
    let filters = workflow["on"]["push"]["branches"].as_array();
    let watched: Vec<_> = filters
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    if let Some(branch) = branches
        .iter()
        .find(|branch| !is_named_by(&watched, branch))
    {
        let message = format!("no pull request is judged again when {branch} moves");
        let hint = format!("list it under `on.push.branches` in {GITHUB_WORKFLOW}");
        return Err(Error::input(message).hint(hint));
    }
    Ok(format!("{main} has them"))
}

/// Reads a workflow from the default branch.
fn read_workflow(api: &Api, main: &str, path: &str) -> Result<Value> {
    let bytes = api.file(path)?.ok_or_else(|| {
        Error::input(format!("{main} lacks {path}"))
            .hint("run `git agent init --github`, commit and push")
    })?;
    yaml::parse::<Value>(&bytes, LARGEST_WORKFLOW)
        .map_err(|problem| Error::input(format!("{path} cannot be read: {problem}")))
}

/// Writes the ruleset that makes the gate binding on the branches that `patterns` name.
fn ruleset(patterns: &[String], actions: &Value) -> Value {
    let refs: Vec<_> = patterns
        .iter()
        .map(|pattern| ref_pattern(pattern))
        .collect();
    let parameters = json!({
        "required_status_checks": [{"context": STATUS, "integration_id": actions}],
        "strict_required_status_checks_policy": true,
        "do_not_enforce_on_create": true,
    });
    json!({
        "name": "git-agent",
        "target": "branch",
        "enforcement": "active",
        "conditions": {"ref_name": {"include": refs, "exclude": []}},
        "rules": [{"type": "required_status_checks", "parameters": parameters}],
    })
}

/// Translates a pattern of the policy for a ruleset, whose `*` stops at a slash.
fn ref_pattern(pattern: &str) -> String {
    match pattern.strip_suffix("/*").or(pattern.strip_suffix("/**")) {
        Some(folder) => format!("refs/heads/{folder}/**/*"),
        None => format!("refs/heads/{pattern}"),
    }
}
