//! A change's verdict, from its facts and from what is known of its checks.

use serde::Serialize;

use crate::audit::Subject;
use crate::error::Result;
use crate::gate::{self, Facts, Mode, Notice, Twin, Verdict};
use crate::git::Repo;
use crate::github::api::State;
use crate::github::comments::annotations::Annotation;
use crate::github::jobs::handoff::{self, Checked};
use crate::report;

/// What the event says of the checks.
pub enum Checks {
    Unknown,
    /// Results that may be of an older commit. They count only where none are remembered.
    Earlier(Checked),
    /// Their job has ended for this commit, with results or without.
    Ran {
        head: String,
        checked: Option<Checked>,
    },
}

#[derive(Serialize)]
pub struct Posted {
    pub number: Option<u64>,
    pub commit: String,
    pub state: State,
    pub description: String,
    pub gate: Option<Verdict>,
}

/// Why the checks' results are missing.
#[derive(Clone, Copy, PartialEq)]
pub enum Awaiting {
    Running,
    Unusable,
    /// They ran against another base or policy. A person must restart them, since the end of a run
    /// that the workflow's own token has started is told to no workflow.
    Outdated,
}

impl Awaiting {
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
pub struct Judged {
    pub subject: Subject,
    pub facts: Facts,
    pub verdict: Verdict,
    pub awaiting: Option<Awaiting>,
    /// What the verdict rests on, or else the outdated results.
    pub checked: Option<Checked>,
    /// A notice for each review on GitHub that does not count.
    ignored_reviews: Vec<Notice>,
}

impl Judged {
    pub fn new(
        repo: &Repo,
        subject: Subject,
        mut facts: Facts,
        checks: &Checks,
        remembered: Option<Checked>,
        ignored_reviews: Vec<Notice>,
    ) -> Result<Self> {
        let (needed, basis) = (
            facts.needed(facts.own(subject.task.as_ref())),
            handoff::basis(repo, &subject)?,
        );
        let tree = facts.tree.clone();
        let results = |checked: &Checked| checked.results(&tree, &basis, &needed);
        let usable = || remembered.clone().filter(|own| results(own).is_some());
        let (candidate, missing) = match checks {
            Checks::Ran { head, checked } if *head == subject.tip.to_string() => {
                // Another pull request with this commit may have had them run, against its own base.
                let is_of_other_base = checked
                    .as_ref()
                    .is_some_and(|it| it.is_of(&tree) && results(it).is_none());
                (
                    usable().filter(|_| is_of_other_base).or(checked.clone()),
                    Awaiting::Unusable,
                )
            }
            Checks::Earlier(checked) => (usable().or(Some(checked.clone())), Awaiting::Running),
            _ => (remembered, Awaiting::Running),
        };
        let candidate =
            candidate.filter(|checked| checked.is_of(&tree) && facts.has_checks_to_run());
        facts.fresh = candidate.as_ref().and_then(results);
        let missing = if candidate.is_some() {
            Awaiting::Outdated
        } else {
            missing
        };
        let awaiting = (facts.has_checks_to_run() && facts.fresh.is_none()).then_some(missing);
        let checked = candidate.map(|checked| {
            checked
                .kept(&facts, &basis)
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

    pub fn annotations(&self) -> &[Annotation] {
        self.checked
            .as_ref()
            .map_or(&[], |checked| &checked.annotations)
    }

    pub fn posted(self, number: Option<u64>) -> Posted {
        let tier = self.verdict.tier();
        let (state, description) = match (self.awaiting, self.verdict.blockers().first()) {
            (Some(why @ Awaiting::Unusable), _) => (State::Error, why.reason().into()),
            (Some(why), _) => (State::Pending, why.reason().into()),
            (None, Some(blocker)) => (
                State::Failure,
                format!("Blocked at {tier}: {}", report::blocker_message(blocker)),
            ),
            (None, None) => (State::Success, format!("Allowed at {tier}")),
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
