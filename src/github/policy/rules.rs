//! `doctor --github`: whether the repository's settings make the gate binding.

use serde_json::{Value, json};

use crate::config::{self, GITHUB_WORKFLOW, Policy};
use crate::error::{Error, Result};
use crate::github::api::{Api, STATUS};
use crate::github::install::CHECKS;
use crate::setup::Diagnosis;
use crate::text::some_of;
use crate::yaml;

/// How far one branch is bound by the status.
#[derive(Default)]
struct Binding {
    is_required: bool,
    /// Nothing but Actions can give it.
    is_restricted: bool,
    /// What is merged is the very code that was checked.
    is_current: bool,
}

impl Binding {
    /// By its rulesets, and by its classic protection.
    fn of(api: &Api, branch: &str, actions: &Value) -> Result<Self> {
        let mut binding = Self::default();
        let mut add = |checks: &Value, source: &str, is_strict: bool| {
            for check in checks
                .as_array()
                .into_iter()
                .flatten()
                .filter(|check| check["context"] == STATUS)
            {
                binding.is_required = true;
                binding.is_restricted |= check[source] == *actions;
                binding.is_current |= is_strict;
            }
        };
        let rules = api.rules(branch)?;
        let has_queue = rules.iter().any(|rule| rule["type"] == "merge_queue");
        for settings in rules.iter().map(|rule| &rule["parameters"]) {
            let is_strict = has_queue || settings["strict_required_status_checks_policy"] == true;
            add(
                &settings["required_status_checks"],
                "integration_id",
                is_strict,
            );
        }
        let classic = &api.branch(branch)?["protection"]["required_status_checks"];
        if classic["enforcement_level"] != "off" && classic["checks"].is_array() {
            add(
                &classic["checks"],
                "app_id",
                has_queue || api.is_known_strict(branch)?,
            );
        }
        Ok(binding)
    }
}

/// The findings, and the ruleset that would mend them if any needs one. All is read from GitHub.
pub fn diagnose(api: &Api) -> Result<(Vec<Diagnosis>, Option<Value>)> {
    let main = api.about()?.default_branch;
    let policy = api
        .file(config::PATH)?
        .map(|bytes| Policy::parse(&bytes, &main))
        .transpose()?;
    let patterns = policy
        .map(|policy| policy.protected)
        .filter(|names| !names.is_empty())
        .unwrap_or(vec![main.clone()]);
    let mut branches = api.branch_names()?;
    branches.retain(|branch| {
        patterns
            .iter()
            .any(|pattern| config::names_branch(pattern, branch))
    });
    let actions = api.actions_app()?;
    let bindings = branches
        .iter()
        .map(|branch| Binding::of(api, branch, &actions))
        .collect::<Result<Vec<_>>>()?;

    let everywhere = |holds: fn(&Binding) -> bool, good: &str, bad: &str| {
        let lacking = branches
            .iter()
            .zip(&bindings)
            .filter(|(_, binding)| !holds(binding));
        match &lacking.map(|(branch, _)| branch).collect::<Vec<_>>()[..] {
            [] if branches.is_empty() => Err(Error::input(format!(
                "no branch is called {}",
                some_of(&patterns)
            ))
            .hint(format!("correct `protected` in {}", config::PATH))),
            [] => Ok(format!("{good} on {}", some_of(&branches))),
            lacking => Err(Error::input(format!("{bad} on {}", some_of(lacking)))
                .hint("add the ruleset below")),
        }
    };
    let results = [
        ("workflows", workflows(api, &main, &branches)),
        (
            "required",
            everywhere(
                |it| it.is_required,
                &format!("{STATUS} must pass"),
                &format!("{STATUS} is not required"),
            ),
        ),
        (
            "source",
            everywhere(
                |it| it.is_restricted,
                "only Actions can give it",
                "anyone with write access can give it",
            ),
        ),
        (
            "up to date",
            everywhere(
                |it| it.is_current,
                "a branch is checked with its base",
                "nothing shows that branches must be up to date",
            ),
        ),
    ];
    let is_bound = bindings
        .iter()
        .all(|it| it.is_required && it.is_restricted && it.is_current);
    Ok((
        results.map(Diagnosis::from).into(),
        (!is_bound).then(|| ruleset(&patterns, &actions)),
    ))
}

fn workflows(api: &Api, main: &str, branches: &[String]) -> Result<String> {
    let read = |path: &str| {
        let bytes = api.file(path)?.ok_or_else(|| {
            Error::input(format!("{main} lacks {path}"))
                .hint("run `git agent init --github`, commit and push")
        })?;
        yaml::parse::<Value>(&bytes, 1 << 20)
            .map_err(|problem| Error::input(format!("{path} cannot be read: {problem}")))
    };
    let (workflow, _) = (read(GITHUB_WORKFLOW)?, read(CHECKS)?);
    let watched = || {
        workflow["on"]["push"]["branches"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
    };
    let is_watched =
        |branch: &&String| watched().any(|pattern| config::names_branch(pattern, branch));
    match branches.iter().find(|branch| !is_watched(branch)) {
        Some(branch) => Err(Error::input(format!(
            "no pull request is judged again when {branch} moves"
        ))
        .hint(format!(
            "list it under `on.push.branches` in {GITHUB_WORKFLOW}"
        ))),
        None => Ok(format!("{main} has them")),
    }
}

fn ruleset(patterns: &[String], actions: &Value) -> Value {
    // A ruleset's `*` stops at a slash.
    let names =
        patterns.iter().map(
            |name| match name.strip_suffix("/*").or(name.strip_suffix("/**")) {
                Some(folder) => format!("refs/heads/{folder}/**/*"),
                None => format!("refs/heads/{name}"),
            },
        );
    let parameters = json!({
        "required_status_checks": [{"context": STATUS, "integration_id": actions}],
        "strict_required_status_checks_policy": true,
        "do_not_enforce_on_create": true,
    });
    json!({
        "name": "git-agent", "target": "branch", "enforcement": "active",
        "conditions": {"ref_name": {"include": names.collect::<Vec<_>>(), "exclude": []}},
        "rules": [{"type": "required_status_checks", "parameters": parameters}],
    })
}
