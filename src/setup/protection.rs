//! Finds the lines of a policy that protect less than they seem to.

use crate::audit::{self, Target};
use crate::config::{self, Globs, Policy};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::record::Tier;
use crate::text::{self, some_of};

/// Names the protected branches. Fails if the policy names only branches that do not exist.
pub fn branches(repo: &Repo) -> Result<String> {
    let (main, tip) = audit::main_branch(repo)?;
    let protected = Target::at(repo, &main, tip)?.policy.protected;
    if protected.is_empty() {
        return Ok(main);
    }
    let branches = [repo.branches()?, repo.origin_branches()?].concat();
    let (found, missing): (Vec<_>, Vec<_>) = protected.iter().partition(|name| {
        branches
            .iter()
            .any(|(branch, _)| config::names_branch(name, branch))
    });
    if found.is_empty() {
        return Err(Error::input(format!(
            "`protected` names {}, and there is no such branch, so the hooks guard none",
            some_of(&missing)
        ))
        .hint(format!("write `protected: [{main}]` in {}", config::PATH)));
    }
    let mut detail = some_of(&found);
    if !missing.is_empty() {
        detail += &format!("; no branch is called {}", some_of(&missing));
    }
    Ok(detail)
}

/// Counts the risk rules. Fails at one that misses files which it seems to be meant for.
pub fn risk_rules(repo: &Repo, target: &Target) -> Result<String> {
    let rules = &target.policy.risk;
    let mut detail = text::count(rules.len(), "rule");
    if rules.is_empty() {
        return Ok(detail);
    }
    let audit = RuleAudit {
        policy: &target.policy,
        files: repo
            .blobs(target.tip)?
            .into_iter()
            .map(|(path, _)| path)
            .collect(),
    };
    let mut unused = Vec::new();
    for rule in rules {
        for pattern in rule.paths.patterns() {
            let matched = audit.matching(pattern, str::to_owned);
            if matched.is_empty() {
                unused.push(format!("`{pattern}`"));
            }
            // A rule that lowers less than it seems to costs only a review.
            if rule.tier >= Tier::L3 {
                audit.require_right_depth(pattern, &matched)?;
                audit.require_right_case(pattern)?;
                audit.require_effect(pattern, rule.tier, &matched)?;
            }
        }
    }
    if !unused.is_empty() {
        detail += &format!("; no file matches {}", some_of(&unused));
    }
    Ok(detail)
}

/// A policy's risk rules, with the files to try them on.
struct RuleAudit<'a> {
    policy: &'a Policy,
    files: Vec<String>,
}

impl RuleAudit<'_> {
    /// Fails if `pattern` was written as in `.gitignore`, where a bare name matches at any depth.
    fn require_right_depth(&self, pattern: &str, matched: &[&str]) -> Result<()> {
        let name = pattern.trim_end_matches('/');
        // A path is taken to be meant from the root if it starts with a slash, or matches there.
        let is_from_root = name.contains('/') && (name.starts_with('/') || !matched.is_empty());
        if is_from_root {
            return Ok(());
        }
        let missed = self.without_rule(self.matching(&format!("**/{name}"), str::to_owned));
        if missed.is_empty() {
            return Ok(());
        }
        Err(Error::input(format!(
            "`{pattern}` counts from the root, and so misses {}",
            some_of(&missed)
        ))
        .hint(format!(
            "write `**/{name}` for every folder, or `/{name}` for the root alone"
        )))
    }

    fn require_right_case(&self, pattern: &str) -> Result<()> {
        let missed = self.without_rule(self.matching(pattern, str::to_lowercase));
        if missed.is_empty() {
            return Ok(());
        }
        let problem = format!("`{pattern}` differs in case from {}", some_of(&missed));
        Err(Error::input(problem).hint("spell it as the files are spelt"))
    }

    /// Fails if later rules give every file that `pattern` matches a lower tier.
    fn require_effect(&self, pattern: &str, tier: Tier, matched: &[&str]) -> Result<()> {
        let winners: Vec<(Tier, &str)> = matched
            .iter()
            .filter_map(|path| self.winning_rule(path))
            .collect();
        if let Some((_, later)) = winners.first()
            && winners.iter().all(|(winning_tier, _)| *winning_tier < tier)
        {
            let problem = format!("`{pattern}` has no effect, since the later `{later}` wins");
            return Err(Error::input(problem).hint("put the narrower rule last"));
        }
        Ok(())
    }

    /// The files that match `pattern`, once both have been through `normalise`.
    fn matching(&self, pattern: &str, normalise: fn(&str) -> String) -> Vec<&str> {
        let Ok(globs) = Globs::try_from(vec![normalise(pattern)]) else {
            return Vec::new();
        };
        let paths = self.files.iter().map(String::as_str);
        paths
            .filter(|path| globs.matching(&normalise(path)).is_some())
            .collect()
    }

    /// Those of `paths` that no rule matches.
    fn without_rule<'p>(&self, mut paths: Vec<&'p str>) -> Vec<&'p str> {
        paths.retain(|path| self.winning_rule(path).is_none());
        paths
    }

    /// The tier and the pattern of the last rule that matches `path`.
    fn winning_rule(&self, path: &str) -> Option<(Tier, &str)> {
        let mut last_first = self.policy.risk.iter().rev();
        last_first.find_map(|rule| Some((rule.tier, rule.paths.matching(path)?)))
    }
}
