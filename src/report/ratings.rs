//! What the gate would have asked of past commits, and which rules would have asked most.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde::Serialize;

use crate::gate::risk::{self, FileRisk, Risk};
use crate::git::Commit;
use crate::record::Tier;
use crate::text::{count, one_line, shorten, some_of};

const LISTED: usize = 10;

#[derive(Serialize)]
pub struct RatedCommit {
    commit: String,
    subject: String,
    #[serde(flatten)]
    risk: Risk,
}

impl RatedCommit {
    pub fn new(commit: &Commit, risk: Risk) -> Self {
        let subject = commit.message.lines().next().unwrap_or_default().into();
        Self {
            commit: commit.id.to_string(),
            subject,
            risk,
        }
    }

    fn sensitive(&self) -> impl Iterator<Item = &FileRisk> {
        self.risk.files.iter().filter(|file| file.tier == Tier::L4)
    }
}

#[derive(Serialize)]
struct Rule {
    reason: String,
    commits: usize,
    paths: Vec<String>,
}

#[derive(Serialize)]
pub struct Ratings {
    /// How many commits have each.
    tiers: BTreeMap<Tier, usize>,
    /// Those that gave L4, the most frequent first.
    rules: Vec<Rule>,
    /// The files that a policy could lower, and that were alone in asking for a review more than once.
    lowerable: Vec<Rule>,
    commits: Vec<RatedCommit>,
}

/// Counts the commits under each key. `of` gives a commit's files, each with its key.
fn tally<'a>(
    commits: &'a [RatedCommit],
    of: impl Fn(&'a RatedCommit) -> Vec<(&'a str, &'a FileRisk)>,
) -> Vec<Rule> {
    let mut all = BTreeMap::<_, (&str, BTreeSet<_>, BTreeSet<_>)>::new();
    for commit in commits {
        for (key, file) in of(commit) {
            let (_, commits, paths) =
                all.entry(key)
                    .or_insert((&file.reason, BTreeSet::new(), BTreeSet::new()));
            commits.insert(&commit.commit);
            paths.insert(file.path.clone());
        }
    }
    let rule = |(reason, commits, paths): (&str, BTreeSet<_>, BTreeSet<_>)| Rule {
        reason: reason.into(),
        commits: commits.len(),
        paths: Vec::from_iter(paths),
    };
    let mut rules: Vec<_> = all.into_values().map(rule).collect();
    rules.sort_by_key(|rule| Reverse(rule.commits));
    rules
}

impl Ratings {
    pub fn new(commits: Vec<RatedCommit>) -> Self {
        let mut tiers = BTreeMap::new();
        commits
            .iter()
            .for_each(|commit| *tiers.entry(commit.risk.tier).or_default() += 1);
        let rules = tally(&commits, |commit| {
            commit
                .sensitive()
                .map(|file| (file.reason.as_str(), file))
                .collect()
        });
        let mut lowerable = tally(&commits, |commit| {
            match commit.sensitive().collect::<Vec<_>>()[..] {
                [file] if risk::pinned(&file.path).is_none() => vec![(file.path.as_str(), file)],
                _ => Vec::new(),
            }
        });
        lowerable.retain(|file| file.commits > 1);
        lowerable.truncate(LISTED);
        Self {
            tiers,
            rules,
            lowerable,
            commits,
        }
    }

    pub fn text(&self) -> String {
        let (all, reviewed) = (
            self.commits.len(),
            self.tiers.get(&Tier::L4).copied().unwrap_or_default(),
        );
        let mut text = format!(
            "{reviewed} of {} would have needed a person's review\n",
            count(all, "commit")
        );
        for (tier, commits) in &self.tiers {
            let _ = writeln!(text, "{commits:>6}  {}", super::tier(*tier));
        }
        text += if self.rules.is_empty() {
            ""
        } else {
            "\nThe rules that asked most often:\n"
        };
        for rule in self.rules.iter().take(LISTED) {
            let _ = writeln!(
                text,
                "{:>6}  {}\n        {}",
                rule.commits,
                one_line(&rule.reason),
                some_of(&rule.paths)
            );
        }
        text += if reviewed == 0 {
            ""
        } else {
            "\nThe latest of those commits:\n"
        };
        for commit in self
            .commits
            .iter()
            .filter(|commit| commit.risk.tier == Tier::L4)
            .take(LISTED)
        {
            let _ = writeln!(
                text,
                "  {:.9} {}",
                commit.commit,
                shorten(&commit.subject, 72)
            );
        }
        if !self.lowerable.is_empty() {
            let _ = writeln!(
                text,
                "\nKeep the lines for files that need no review, and add them to {}:\nrisk:",
                crate::config::PATH
            );
        }
        for file in &self.lowerable {
            // JSON's strings are YAML too.
            let pattern = serde_json::Value::from(globset::escape(&file.paths.concat()));
            let _ = writeln!(
                text,
                "  - {{paths: [{pattern}], tier: L3}}  # spares {}",
                count(file.commits, "review")
            );
        }
        text
    }
}
