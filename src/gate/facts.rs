//! Everything that a verdict depends on, as owned values.

use std::collections::HashMap;

use super::chain::Chains;
use super::checks::{self, FreshResults};
use super::name_and_email;
use super::risk::{FileRisk, Risk};
use crate::config::{ReviewRules, TestRules};
use crate::lang;
use crate::record::{Check, Evidence, FileChange, Intent, Outcome, Raise, Statement, TaskId, Tier};
use crate::text::one_line;

/// A changed file with its tier.
pub struct RatedFile {
    pub change: FileChange,
    pub risk: FileRisk,
    /// Whether the target has changed it too, so that a merge would give it a content that nobody
    /// has seen.
    pub diverged: bool,
    /// The people of whom one must approve it at L4. With none, any reviewer may.
    pub reviewers: Vec<String>,
}

impl RatedFile {
    /// Whether it is a test, or something that tests read.
    fn is_part_of_tests(&self) -> bool {
        let path = &self.change.path;
        (lang::is_test(path) || lang::supports_tests(path)) && !path.ends_with(".md")
    }

    /// Whether its project's checks have to run because it changed.
    pub fn matters_to_checks(&self) -> bool {
        self.risk.tier > Tier::L0 || self.is_part_of_tests()
    }
}

/// The records of one task that a change brings.
pub struct TaskRecord {
    pub intent: Intent,
    pub evidence: Option<Evidence>,
}

impl TaskRecord {
    fn has_passed(&self, check: &Check) -> bool {
        let mut results = self.evidence.iter().flat_map(|it| &it.verifier_result);
        results
            .any(|result| result.check.command == check.command && result.after == Outcome::Passed)
    }
}

/// The task whose last turn began latest.
pub fn newest(tasks: &[TaskRecord]) -> Option<&TaskRecord> {
    tasks
        .iter()
        .max_by_key(|task| task.intent.turns.last().map(|turn| turn.created_at))
}

/// An approval or a rejection, with what is known of who gave it.
pub struct Attested {
    pub statement: Statement,
    /// The id of the statement's blob, by which an approval lifts a rejection.
    pub id: String,
    /// The names under which the target lists the key that signed it. Empty if there are none.
    pub signer: Vec<String>,
    /// Everyone known to have asked for or written what it covers.
    pub authors: Vec<String>,
    /// Whether the target has had it before, and its change has since been taken back.
    pub has_landed: bool,
    /// The judged files that are what a clean merge with the target makes of the statement's own.
    pub merged_files: Vec<FileChange>,
    /// Whether GitHub vouches for `signer` and their write access, in place of a signature.
    pub on_github: bool,
}

impl Attested {
    /// The reviewer's proven name, or else the one that the statement claims.
    pub fn reviewer(&self) -> &str {
        self.signer.first().unwrap_or(&self.statement.reviewer)
    }

    /// Whether the reviewer is the one whom a policy calls `name`. The match is exact, or the login
    /// `bob` and a key for `*@example.com` would both pass for `bob@example.com`.
    pub(super) fn is_by(&self, name: &str) -> bool {
        let name = name.trim().trim_start_matches('@');
        if self.signer.is_empty() {
            let (_, email) = name_and_email(&self.statement.reviewer);
            return email.eq_ignore_ascii_case(name);
        }
        self.signer.iter().any(|it| it.eq_ignore_ascii_case(name))
    }
}

/// The parts of a failed check's output that say what to mend.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Excerpt {
    /// The places that it points to, each as `PATH:LINE`.
    pub places: Vec<String>,
    pub lines: String,
}

/// All that the gate knows of one change.
#[derive(Default)]
pub struct Facts {
    /// What to call the change in a command, quoted for the shell.
    pub subject: String,
    /// What follows `subject` in a command, where the target is not the usual one.
    pub base_option: String,
    /// Whether the change has a branch, and is not a bare commit.
    pub has_branch: bool,
    /// The name of the branch that it would land on.
    pub target: String,
    /// The changed files, apart from well-formed records and `first_policy`.
    pub files: Vec<RatedFile>,
    /// The target's first policy and reviewers file, which nobody could yet have approved.
    pub first_policy: Vec<FileRisk>,
    /// Whether the change only repairs a policy that cannot be read, so that an approval is all
    /// that it needs.
    pub repairs_policy: bool,
    pub rules: ReviewRules,
    pub test_rules: TestRules,
    /// Whether the target lists reviewers, so that a review needs a signature.
    pub has_reviewers: bool,
    /// The target's checks, of the projects that the change touches.
    pub project_checks: Vec<Check>,
    /// Whether the tests are likely to use one of the changed L0 files.
    pub has_docs_in_use: bool,
    /// Where the change adds a conflict marker, once for each file, as `PATH:LINE`.
    pub conflict_markers: Vec<String>,
    /// The fingerprint of the judged tree.
    pub tree: String,
    /// The tasks that the change brings.
    pub tasks: Vec<TaskRecord>,
    /// The reviews of those tasks, with any rejection that has since been deleted, and the
    /// approvals that the same bytes have on another protected branch.
    pub statements: Vec<Attested>,
    /// What the deep reviews behind those approvals have read.
    pub deeply_read_elsewhere: Vec<FileChange>,
    /// The last commit of a squashed task below the change, if the merge will take no notice of it.
    pub squashed_base: Option<String>,
    /// Why each damaged record, policy or reviewers file that it brings cannot be read.
    pub damaged: Vec<String>,
    /// The results of checks that were run for this verdict, in place of evidence.
    pub fresh: Option<FreshResults>,
    /// What the verdict quotes from the output of those checks, by command.
    pub excerpts: HashMap<String, Excerpt>,
}

impl Facts {
    /// The tier whose needs must be met.
    pub fn tier(&self) -> Tier {
        let tiers = self.files.iter().map(|file| file.risk.tier);
        tiers.max().unwrap_or_default()
    }

    /// The tier that decides which checks run.
    fn tier_of_checks(&self) -> Tier {
        // An edit of what the tests read needs the tests, whatever its own tier.
        if self.files.iter().any(RatedFile::is_part_of_tests) {
            self.tier().max(Tier::L2)
        } else if self.has_docs_in_use {
            self.tier().max(Tier::L1)
        } else {
            self.tier()
        }
    }

    /// The tier of every changed file, the first policy included.
    pub fn risk(&self) -> Risk {
        let others = self.files.iter().map(|file| &file.risk);
        self.first_policy.iter().chain(others).cloned().collect()
    }

    /// The changed files at `tier` or above.
    pub fn files_from(&self, tier: Tier) -> impl Iterator<Item = &RatedFile> {
        self.files.iter().filter(move |file| file.risk.tier >= tier)
    }

    /// The changed files from L2 up, which tests are expected to reach.
    pub fn logic_changes(&self) -> impl Iterator<Item = &FileChange> {
        self.files_from(Tier::L2).map(|file| &file.change)
    }

    /// The intent of `task`, or else the newest that the change brings.
    pub fn own(&self, task: Option<&TaskId>) -> Option<&Intent> {
        let named = self.tasks.iter().find(|it| Some(&it.intent.id) == task);
        Some(&named.or_else(|| newest(&self.tasks))?.intent)
    }

    /// Whether each task has evidence for its latest turn.
    pub fn every_turn_has_ended(&self) -> bool {
        self.tasks.iter().all(|task| match &task.evidence {
            Some(evidence) => evidence.turn_id >= task.intent.turn_id(),
            None => false,
        })
    }

    /// Puts a file at L4 on a model's word. Its word never lowers a tier.
    pub fn raise(&mut self, raise: &Raise) {
        for file in &mut self.files {
            if file.change.path == raise.path && file.risk.tier < Tier::L4 {
                file.risk.tier = Tier::L4;
                file.risk.reason = format!("the model's review: {}", one_line(&raise.reason));
            }
        }
    }

    /// Whether the change may land only with the results of checks.
    pub fn needs_checks(&self) -> bool {
        let has_any = !checks::needed(&self.project_checks, self.tier_of_checks(), []).is_empty();
        !self.repairs_policy && (self.tier() >= Tier::L2 || has_any)
    }

    /// Whether `gate --run` has anything to run.
    pub fn has_checks_to_run(&self) -> bool {
        let mut criteria = self.tasks.iter().flat_map(|task| task.intent.checks());
        self.needs_checks() || criteria.next().is_some()
    }

    /// The checks that the change needs, judged as the task whose intent is `own`.
    pub fn needed(&self, own: Option<&Intent>) -> Vec<Check> {
        let mut criteria: Vec<Check> = own.into_iter().flat_map(Intent::checks).collect();
        // Other tasks' criteria describe their own trees, and bind here only if they never passed
        // there.
        for task in &self.tasks {
            if own.is_none_or(|own| own.id != task.intent.id) {
                criteria.extend(task.intent.checks().filter(|check| !task.has_passed(check)));
            }
        }
        checks::needed(&self.project_checks, self.tier_of_checks(), criteria)
    }

    /// The files at `tier` or above that need a deep review, and have none of their present
    /// content.
    pub fn without_deep_review(&self, tier: Tier) -> Vec<&RatedFile> {
        if !self.rules.deep || self.repairs_policy {
            return Vec::new();
        }
        let read: Chains = self
            .tasks
            .iter()
            .filter_map(|task| task.evidence.as_ref()?.deep_review.as_ref())
            .flat_map(|review| &review.files)
            .chain(&self.deeply_read_elsewhere)
            .collect();
        self.files_from(tier)
            .filter(|file| !read.covers(&file.change))
            .collect()
    }
}
