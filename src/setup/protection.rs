//! Finds the lines of a policy that protect less than they seem to.

use crate::audit::{self, Target};
use crate::config::{self, Globs};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::record::Tier;
use crate::text::{self, some_of};

pub fn branches(repo: &Repo) -> Result<String> {
    let (main, tip) = audit::main_branch(repo)?;
    let names = Target::at(repo, &main, tip)?.policy.protected;
    let all = [repo.branches()?, repo.origin_branches()?].concat();
    let exists = |name: &&String| {
        all.iter()
            .any(|(branch, _)| config::names_branch(name, branch))
    };
    let (found, missing): (Vec<_>, Vec<_>) = names.iter().partition(exists);
    match (&found[..], &missing[..]) {
        ([], []) => Ok(main),
        ([], _) => Err(Error::input(format!(
            "`protected` names {}, and there is no such branch, so the hooks guard none",
            some_of(&missing)
        ))
        .hint(format!("write `protected: [{main}]` in {}", config::PATH))),
        (_, []) => Ok(some_of(&found)),
        _ => Ok(format!(
            "{}; no branch is called {}",
            some_of(&found),
            some_of(&missing)
        )),
    }
}

pub fn risk_rules(repo: &Repo, target: &Target) -> Result<String> {
    let rules = &target.policy.risk;
    let files = if rules.is_empty() {
        Vec::new()
    } else {
        repo.blobs(target.tip)?
    };
    let matched = |pattern: &str, spell: fn(&str) -> String| -> Vec<&String> {
        let globs = Globs::try_from(vec![spell(pattern)]).ok();
        let fits = |path: &&String| {
            globs
                .as_ref()
                .is_some_and(|globs| globs.matching(&spell(path)).is_some())
        };
        files.iter().map(|(path, _)| path).filter(fits).collect()
    };
    let ruling = |path: &str| {
        rules
            .iter()
            .rev()
            .find_map(|rule| Some((rule.tier, rule.paths.matching(path)?)))
    };
    let mut idle = Vec::new();
    for rule in rules {
        for pattern in rule.paths.patterns() {
            let own = matched(pattern, str::to_owned);
            idle.extend(own.is_empty().then(|| format!("`{pattern}`")));
            // A rule that lowers less than it seems to costs only a review.
            if rule.tier < Tier::L3 {
                continue;
            }
            let problem = |what: String, fix: String| {
                Err(Error::input(format!("`{pattern}` {what}")).hint(fix))
            };
            let missed = |mut paths: Vec<&String>| {
                paths.retain(|path| ruling(path).is_none());
                (!paths.is_empty()).then(|| some_of(&paths))
            };
            let name = pattern.trim_end_matches('/');
            if let Some(paths) = missed(matched(&format!("**/{name}"), str::to_owned))
                .filter(|_| !name.contains('/') || own.is_empty() && !name.starts_with('/'))
            {
                return problem(
                    format!("counts from the root, and so misses {paths}"),
                    format!("write `**/{name}` for every folder, or `/{name}` for the root alone"),
                );
            }
            if let Some(paths) = missed(matched(pattern, str::to_lowercase)) {
                return problem(
                    format!("differs in case from {paths}"),
                    "spell it as the files are spelt".into(),
                );
            }
            let later: Option<Vec<_>> = own
                .iter()
                .map(|path| ruling(path).filter(|(tier, _)| *tier < rule.tier))
                .collect();
            if let Some((_, other)) = later.and_then(|later| later.first().copied()) {
                return problem(
                    format!("has no effect, since the later `{other}` wins"),
                    "put the narrower rule last".into(),
                );
            }
        }
    }
    let idle = if idle.is_empty() {
        String::new()
    } else {
        format!("; no file matches {}", some_of(&idle))
    };
    Ok(format!("{}{idle}", text::count(rules.len(), "rule")))
}
