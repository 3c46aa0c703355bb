//! A change's verdict, from its facts and from what is known of its checks.

use serde::Serialize;

use crate::audit::Subject;
use crate::error::Result;
use crate::gate::checks::FreshResults;
use crate::gate::{self, Facts, Mode, Notice, Twin, Verdict};
use crate::git::Repo;
use crate::github::api::CommitState;
use crate::github::comments::annotations::Annotation;
use crate::github::jobs::handoff::{self, Checked};
use crate::record::Check;
use crate::report;

/// What the event says of the checks.
pub enum KnownChecks {
    /// It says nothing of them.
    Unknown,
    /// It has results that may be of an older commit. They count only where none are remembered.
    Earlier(Checked),
    /// Their job has ended for this commit, with results or without.
    Ran {
        head: String,
        checked: Option<Checked>,
    },
}

/// A status that was set on a commit.
#[derive(Serialize)]
pub struct Posted {
    /// The pull request, or `None` for a merge group.
    pub number: Option<u64>,
    pub commit: String,
    pub state: CommitState,
    pub description: String,
    /// The verdict, or `None` while the checks' results are missing.
    pub gate: Option<Verdict>,
}

/// Why the checks' results are missing.
#[derive(Clone, Copy, PartialEq)]
pub enum Awaiting {
    /// They have not ended yet.
    Running,
    /// Their job ended without a result for this code.
    Unusable,
    /// They ran against another base or policy. A person must restart them, since the end of a run
    /// that the workflow's own token has started is told to no workflow.
    Outdated,
}

impl Awaiting {
    /// Words it for the status and the comment.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Running => "Waiting for the checks",
            Self::Unusable => {
                "The checks gave no usable result: read their log, and run them again"
            }
            Self::Outdated => {
                "The base has changed, so the checks must run again. If they do not, close and reopen the pull request"
            }
        }
    }
}

/// The verdict of `gate --run`, as far as it is known.
pub struct JudgedChange {
    pub subject: Subject,
    pub facts: Facts,
    pub verdict: Verdict,
    /// Why the verdict is not final, if it is not.
    pub awaiting: Option<Awaiting>,
    /// The results that the verdict rests on, or else the outdated ones.
    pub checked: Option<Checked>,
    /// A notice for each review on GitHub that does not count.
    ignored_reviews: Vec<Notice>,
}

impl JudgedChange {
    /// Judges a change with the results that the event brings, or else with the `remembered` ones.
    pub fn new(
        repo: &Repo,
        subject: Subject,
        mut facts: Facts,
        checks: &KnownChecks,
        remembered: Option<Checked>,
        ignored_reviews: Vec<Notice>,
    ) -> Result<Self> {
        let wanted = WantedResults {
            tree: facts.tree.clone(),
            basis: handoff::basis(repo, &subject)?,
            checks: facts.needed(facts.own(subject.task.as_ref())),
        };
        let head = subject.tip.to_string();
        let mut candidate = None;
        if facts.has_checks_to_run() {
            candidate = wanted
                .choose(checks, &head, remembered)
                .filter(|checked| checked.is_of(&wanted.tree));
        }
        facts.fresh = candidate
            .as_ref()
            .and_then(|checked| wanted.found_in(checked));
        let awaiting = if !facts.has_checks_to_run() || facts.fresh.is_some() {
            None
        } else if candidate.is_some() {
            Some(Awaiting::Outdated)
        } else if matches!(checks, KnownChecks::Ran { head: ran_on, .. } if *ran_on == head) {
            Some(Awaiting::Unusable)
        } else {
            Some(Awaiting::Running)
        };
        // Outdated results are kept without their contents, so that the next verdict knows why it
        // waits.
        let checked = candidate.map(|checked| {
            checked
                .kept(&facts, &wanted.basis)
                .unwrap_or_else(|| checked.emptied())
        });
        let mode = Mode::PullRequest {
            ignored_reviews: &ignored_reviews,
            twin: None,
        };
        let verdict = gate::judge(&facts, mode);
        Ok(Self {
            subject,
            facts,
            verdict,
            awaiting,
            checked,
            ignored_reviews,
        })
    }

    /// Judges again, now that the pull request `number` is known to share this one's status.
    pub fn include_twin(&mut self, number: u64, twin: &Self) {
        if self.awaiting.is_none() && twin.awaiting.is_some() {
            self.awaiting = Some(Awaiting::Running);
        }
        let mode = Mode::PullRequest {
            ignored_reviews: &self.ignored_reviews,
            twin: Some(Twin {
                number,
                verdict: &twin.verdict,
            }),
        };
        self.verdict = gate::judge(&self.facts, mode);
    }

    /// Lists what the checks showed about single lines.
    pub fn annotations(&self) -> &[Annotation] {
        self.checked
            .as_ref()
            .map_or(&[], |checked| &checked.annotations)
    }

    /// Turns the verdict into a status, for the pull request `number` or for a merge group.
    pub fn posted(self, number: Option<u64>) -> Posted {
        let tier = self.verdict.tier();
        let (state, description) = match (self.awaiting, self.verdict.blockers().first()) {
            (Some(why @ Awaiting::Unusable), _) => (CommitState::Error, why.reason().into()),
            (Some(why), _) => (CommitState::Pending, why.reason().into()),
            (None, Some(blocker)) => (
                CommitState::Failure,
                format!("Blocked at {tier}: {}", report::blocker_message(blocker)),
            ),
            (None, None) => (CommitState::Success, format!("Allowed at {tier}")),
        };
        let gate = self.awaiting.is_none().then_some(self.verdict);
        Posted {
            number,
            commit: self.subject.tip.to_string(),
            state,
            description,
            gate,
        }
    }
}

/// What results must be about, to count for a verdict.
struct WantedResults {
    tree: String,
    basis: String,
    checks: Vec<Check>,
}

impl WantedResults {
    /// Returns the results in `checked`, if they are the wanted ones.
    fn found_in(&self, checked: &Checked) -> Option<FreshResults> {
        checked.results(&self.tree, &self.basis, &self.checks)
    }

    /// Chooses between the event's results and the remembered ones, for the commit `head`.
    fn choose(
        &self,
        checks: &KnownChecks,
        head: &str,
        remembered: Option<Checked>,
    ) -> Option<Checked> {
        let is_remembered_usable = remembered
            .as_ref()
            .is_some_and(|checked| self.found_in(checked).is_some());
        match checks {
            KnownChecks::Ran {
                head: ran_on,
                checked,
            } if ran_on == head => {
                let checked = checked.as_ref()?;
                // Another pull request with this commit may have had them run, against its own
                // base.
                let is_of_other_base =
                    checked.is_of(&self.tree) && self.found_in(checked).is_none();
                if is_of_other_base && is_remembered_usable {
                    remembered
                } else {
                    Some(checked.clone())
                }
            }
            KnownChecks::Earlier(checked) if !is_remembered_usable => Some(checked.clone()),
            _ => remembered,
        }
    }
}
