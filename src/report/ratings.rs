//! The tiers of one change, and what the gate would have asked of past commits.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::gate::risk::{FileRisk, Risk};
use crate::git::Commit;
use crate::record::Tier;
use crate::text::{count, one_line, shorten, some_of};

/// The most rules, commits or files that each list shows.
const MOST_SHOWN: usize = 10;

/// A past commit with the tier of each file that it changed.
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
}

/// A rule or a file that would have asked for reviews.
#[derive(Serialize)]
struct ReviewCause {
    reason: String,
    /// In how many commits it would have.
    commits: usize,
    paths: Vec<String>,
}

/// What `risk --history` reports.
#[derive(Serialize)]
pub struct Ratings {
    /// How many commits have each tier.
    tiers: BTreeMap<Tier, usize>,
    /// The rules that gave L4, the most frequent first.
    rules: Vec<ReviewCause>,
    /// The files that a policy could lower, and that were alone in asking for a review more than
    /// once.
    lowerable: Vec<ReviewCause>,
    commits: Vec<RatedCommit>,
}

/// The commits and paths that have been counted under one key.
#[derive(Default)]
struct Tally<'a> {
    /// The reason of the first file.
    reason: Option<&'a str>,
    commits: BTreeSet<&'a str>,
    paths: BTreeSet<&'a str>,
}

impl<'a> Tally<'a> {
    fn add(&mut self, commit: &'a RatedCommit, file: &'a FileRisk) {
        self.reason.get_or_insert(&file.reason);
        self.commits.insert(&commit.commit);
        self.paths.insert(&file.path);
    }
}

fn most_frequent_first(tallies: BTreeMap<&str, Tally>) -> Vec<ReviewCause> {
    let mut causes: Vec<_> = tallies
        .into_values()
        .map(|tally| ReviewCause {
            reason: tally.reason.unwrap_or_default().into(),
            commits: tally.commits.len(),
            paths: tally.paths.into_iter().map(String::from).collect(),
        })
        .collect();
    causes.sort_by_key(|cause| Reverse(cause.commits));
    causes
}

impl Ratings {
    /// Adds up `commits`, which are the newest first. Only a path that `may_be_lowered` is suggested.
    pub fn new(commits: Vec<RatedCommit>, may_be_lowered: impl Fn(&str) -> bool) -> Self {
        let mut tiers = BTreeMap::new();
        let mut by_reason = BTreeMap::<&str, Tally>::new();
        let mut by_path = BTreeMap::<&str, Tally>::new();
        for commit in &commits {
            *tiers.entry(commit.risk.tier).or_default() += 1;
            let files = commit.risk.files.iter();
            let sensitive: Vec<_> = files.filter(|file| file.tier == Tier::L4).collect();
            for &file in &sensitive {
                by_reason.entry(&file.reason).or_default().add(commit, file);
            }
            // Lowering a file spares a review only if no other file asked for it.
            if let [file] = sensitive[..] {
                by_path.entry(&file.path).or_default().add(commit, file);
            }
        }
        let rules = most_frequent_first(by_reason);
        let mut lowerable = most_frequent_first(by_path);
        lowerable.retain(|file| file.commits > 1 && may_be_lowered(&file.paths[0]));
        lowerable.truncate(MOST_SHOWN);
        Self {
            tiers,
            rules,
            lowerable,
            commits,
        }
    }

    /// Whether there was no commit to rate.
    pub fn is_empty(&self) -> bool {
        self.commits.is_empty()
    }

    /// How many of the commits would have needed a review.
    pub fn reviewed(&self) -> usize {
        self.tiers.get(&Tier::L4).copied().unwrap_or_default()
    }

    /// That number in a sentence.
    pub fn headline(&self) -> String {
        let all = count(self.commits.len(), "commit");
        format!(
            "{} of {all} would have needed a person's review",
            self.reviewed()
        )
    }

    /// The report as a terminal shows it.
    pub fn text(&self) -> String {
        let mut text = self.headline() + "\n";
        for (tier, commits) in &self.tiers {
            text += &format!("{commits:>6}  {}\n", super::tier(*tier));
        }
        if self.reviewed() == 0 {
            return text;
        }
        text += "\nThe rules that asked most often:\n";
        for rule in self.rules.iter().take(MOST_SHOWN) {
            text += &format!("{:>6}  {}\n", rule.commits, one_line(&rule.reason));
            text += &format!("        {}\n", some_of(&rule.paths));
        }
        text += "\nThe latest of those commits:\n";
        let sensitive = self.commits.iter().filter(|it| it.risk.tier == Tier::L4);
        for commit in sensitive.take(MOST_SHOWN) {
            let subject = shorten(&commit.subject, 72);
            text += &format!("  {:.9} {subject}\n", commit.commit);
        }
        text + &self.suggested_rules()
    }

    fn suggested_rules(&self) -> String {
        if self.lowerable.is_empty() {
            return String::new();
        }
        let mut text = format!(
            "\nKeep the lines for files that need no review, and add them to {}:\nrisk:\n",
            crate::config::PATH
        );
        for file in &self.lowerable {
            // JSON's strings are YAML too.
            // A lowerable entry has exactly one path, which is escaped because the policy reads it
            // as a glob.
            let pattern = serde_json::Value::from(globset::escape(&file.paths.concat()));
            let spared = count(file.commits, "review");
            text += &format!("  - {{paths: [{pattern}], tier: L3}}  # spares {spared}\n");
        }
        text
    }
}

/// Each changed file's tier and the whole change's, as `risk` prints them.
pub fn risk(risk: &Risk) -> String {
    let mut text = String::new();
    for file in &risk.files {
        text += &format!("{}  {}: {}\n", file.tier, one_line(&file.path), file.reason);
    }
    let files = count(risk.files.len(), "changed file");
    format!("{text}{} in {files}\n", super::tier(risk.tier))
}
