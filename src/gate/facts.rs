//! Everything that a verdict depends on, as owned values.

use super::checks::{self, Results};
use super::risk::{FileRisk, Risk};
use crate::config::{OldFailures, ReviewRules};
use crate::paths;
use crate::record::{
    Check, CheckResult, Code, Evidence, FileChange, Intent, Outcome, Raise, Reach, Statement,
    TaskId, Tier,
};
use crate::text::one_line;

pub struct File {
    pub change: FileChange,
    pub risk: FileRisk,
    /// The target has changed it too, so a merge would give it a content that nobody has seen.
    pub diverged: bool,
}

impl File {
    /// Whether it is a test, or something that tests read.
    fn judges(&self) -> bool {
        let path = &self.change.path;
        (paths::is_test(path) || paths::supports_tests(path)) && !path.ends_with(".md")
    }

    pub fn matters_to_checks(&self) -> bool {
        self.risk.tier > Tier::L0 || self.judges()
    }
}

pub struct Task {
    pub intent: Intent,
    pub evidence: Option<Evidence>,
}

pub fn newest(tasks: &[Task]) -> Option<&Task> {
    tasks
        .iter()
        .max_by_key(|task| task.intent.turns.last().map(|turn| turn.created_at))
}

pub struct Attested {
    pub statement: Statement,
    /// The id of its blob.
    pub id: String,
    /// The names under which the target lists the key that signed it. Empty if there are none.
    pub signer: Vec<String>,
    /// Everyone known to have asked for or written what it covers.
    pub authors: Vec<String>,
    /// The target has had it before, and its change has since been taken back.
    pub has_landed: bool,
    /// GitHub vouches for `signer` and their write access, in place of a signature.
    pub on_github: bool,
}

pub struct Facts {
    /// What to call the change in a command, quoted for the shell.
    pub subject: String,
    /// Follows `subject` where the target is not the usual one.
    pub base_option: String,
    pub has_branch: bool,
    /// The judged tree is a checkout as it is, so a fix needs no commit.
    pub is_checkout: bool,
    pub target: String,
    pub files: Vec<File>,
    /// The first policy and reviewers, which nobody could yet have approved.
    pub founding: Vec<FileRisk>,
    /// The change only mends a policy that cannot be read, so an approval is all that it needs.
    pub mends_policy: bool,
    pub rules: ReviewRules,
    pub old_failures: OldFailures,
    pub has_reviewers: bool,
    /// The target's checks, of the projects that the change touches.
    pub project_checks: Vec<Check>,
    /// The fingerprint of the judged tree.
    pub tree: String,
    /// The tasks that the change brings.
    pub tasks: Vec<Task>,
    /// Their statements, with any rejection that has since been deleted.
    pub statements: Vec<Attested>,
    /// Why a record, policy or reviewers file that it brings cannot be read.
    pub damaged: Vec<String>,
    /// The results of checks that were run for this verdict, in place of evidence.
    pub fresh: Option<(Vec<CheckResult>, Reach)>,
    /// Whether what anyone could have written, such as an unsigned approval, may count.
    pub trusts_claims: bool,
}

impl Facts {
    /// The tier whose needs must be met.
    pub fn tier(&self) -> Tier {
        self.files
            .iter()
            .map(|file| file.risk.tier)
            .max()
            .unwrap_or_default()
    }

    /// An edit of what the tests read needs the tests, whatever its own tier.
    fn tier_of_checks(&self) -> Tier {
        let edits_tests = self.files.iter().any(File::judges);
        self.tier()
            .max(if edits_tests { Tier::L2 } else { Tier::L0 })
    }

    pub fn risk(&self) -> Risk {
        self.founding
            .iter()
            .chain(self.files.iter().map(|file| &file.risk))
            .cloned()
            .collect()
    }

    pub fn files_from(&self, tier: Tier) -> impl Iterator<Item = &File> {
        self.files.iter().filter(move |file| file.risk.tier >= tier)
    }

    /// The changed files from L2 up, which tests are expected to reach.
    pub fn logic_changes(&self) -> impl Iterator<Item = &FileChange> {
        self.files_from(Tier::L2).map(|file| &file.change)
    }

    pub(super) fn command(&self, verb: &str) -> String {
        format!("git agent {verb} {}{}", self.subject, self.base_option)
    }

    /// The intent of `task`, or else the newest that the change brings.
    pub fn own(&self, task: Option<&TaskId>) -> Option<&Intent> {
        let named = self
            .tasks
            .iter()
            .find(|other| Some(&other.intent.id) == task);
        named
            .or_else(|| newest(&self.tasks))
            .map(|task| &task.intent)
    }

    pub fn every_turn_has_ended(&self) -> bool {
        let has_ended = |task: &Task| {
            task.evidence
                .as_ref()
                .is_some_and(|e| e.turn_id >= task.intent.turn_id())
        };
        self.tasks.iter().all(has_ended)
    }

    /// A model's opinion can put a file at L4, and never below what the rules say.
    pub fn raise(&mut self, Raise { path, reason }: &Raise) {
        for file in self
            .files
            .iter_mut()
            .filter(|file| file.change.path == *path && file.risk.tier < Tier::L4)
        {
            (file.risk.tier, file.risk.reason) = (
                Tier::L4,
                format!("the model's review: {}", one_line(reason)),
            );
        }
    }

    /// Whether `gate --run` has anything to run.
    pub fn has_checks_to_run(&self) -> bool {
        self.needs_checks()
            || self
                .tasks
                .iter()
                .any(|task| task.intent.checks().next().is_some())
    }

    /// The checks that the change needs, judged as the task with this intent. Other tasks' criteria
    /// describe their own trees, and bind here only if they never passed there.
    pub fn needed(&self, own: Option<&Intent>) -> Vec<Check> {
        let others = self
            .tasks
            .iter()
            .filter(|task| own.is_none_or(|own| own.id != task.intent.id));
        let unmet = others.flat_map(|task| {
            let results = || {
                task.evidence
                    .iter()
                    .flat_map(|evidence| &evidence.verifier_result)
            };
            task.intent.checks().filter(move |check| {
                !results().any(|r| r.check.command == check.command && r.after == Outcome::Passed)
            })
        });
        checks::needed(
            &self.project_checks,
            self.tier_of_checks(),
            own.into_iter().flat_map(Intent::checks).chain(unmet),
        )
    }

    /// Recorded results that count for the judged tree; otherwise why none do.
    pub fn recorded(&self) -> Result<Results<'_>, (Code, String)> {
        let tier = self.tier();
        let mut refusal = (
            Code::NoEvidence,
            "no checks are recorded for this change".to_owned(),
        );
        let mut counting = Vec::new();
        for (intent, evidence) in self
            .tasks
            .iter()
            .filter_map(|task| Some((&task.intent, task.evidence.as_ref()?)))
        {
            let ran = |check: &Check| {
                evidence
                    .verifier_result
                    .iter()
                    .any(|result| result.check.command == check.command)
            };
            let missing = self
                .needed(Some(intent))
                .into_iter()
                .find(|check| !ran(check));
            match missing {
                _ if evidence.tree != self.tree && refusal.0 == Code::StaleEvidence => {}
                _ if evidence.tree != self.tree => {
                    refusal = (
                        Code::StaleEvidence,
                        "the code changed after its checks ran".into(),
                    )
                }
                _ if evidence.turn_id < intent.turn_id() => {
                    refusal = (
                        Code::StaleEvidence,
                        format!("turn {} of {} has not ended", intent.turn_id(), intent.id),
                    )
                }
                Some(check) => {
                    refusal = (
                        Code::StaleEvidence,
                        format!(
                            "the evidence lacks the check `{}`",
                            one_line(&check.command)
                        ),
                    )
                }
                None if self.old_failures == OldFailures::Block
                    && evidence
                        .verifier_result
                        .iter()
                        .any(|result| result.by_test.tolerated) =>
                {
                    refusal = (
                        Code::StaleEvidence,
                        "the policy no longer lets old failures stand".into(),
                    )
                }
                None => counting.push(Results {
                    checks: &evidence.verifier_result,
                    unreached: &evidence.unreached.files,
                }),
            }
        }
        counting
            .into_iter()
            .min_by_key(|results| checks::shortfalls(tier, *results).len())
            .ok_or(refusal)
    }

    /// Whether the change needs any check at all.
    pub fn needs_checks(&self) -> bool {
        let has_any = !checks::needed(&self.project_checks, self.tier_of_checks(), []).is_empty();
        !self.mends_policy && (self.tier() >= Tier::L2 || has_any)
    }

    /// The files from `tier` up that no deep review has read as they are now.
    pub fn without_deep_review(&self, tier: Tier) -> Vec<&File> {
        let reviews = self
            .tasks
            .iter()
            .filter_map(|task| task.evidence.as_ref()?.deep_review.as_ref());
        let read: super::chain::Chains = reviews.flat_map(|review| &review.files).collect();
        let applies = self.rules.deep && !self.mends_policy;
        self.files_from(tier)
            .filter(|file| applies && !read.covers(&file.change))
            .collect()
    }
}
