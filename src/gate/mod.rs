//! Decides whether a change may land.
//!
//! Nothing here reads a file, runs git or calls a model, so equal facts give equal verdicts on a
//! laptop and in CI. [`crate::audit`] gathers the facts.

pub mod checks;
pub mod risk;

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize};

use crate::record::{Check, CheckResult, Evidence, Intent, ReviewResult, Tier};
use crate::text::{self, one_line};
use checks::Shortfall;
use risk::Risk;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    NoEvidence,
    StaleEvidence,
    CheckFailed,
    NoChecks,
    OffIntent,
    ReviewRequired,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Blocker {
    pub code: Code,
    pub message: String,
    /// A command that moves things on.
    pub fix: String,
}

/// No blockers is a pass.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub tier: Tier,
    pub blockers: Vec<Blocker>,
    /// What a reader should know even about a pass.
    pub notices: Vec<String>,
}

impl Verdict {
    pub fn allowed(&self) -> bool {
        self.blockers.is_empty()
    }

    fn block(&mut self, code: Code, message: impl Into<String>, fix: String) {
        self.blockers.push(Blocker { code, message: message.into(), fix });
    }
}

impl Serialize for Verdict {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Verdict", 4)?;
        fields.serialize_field("allowed", &self.allowed())?;
        fields.serialize_field("tier", &self.tier)?;
        fields.serialize_field("blockers", &self.blockers)?;
        fields.serialize_field("notices", &self.notices)?;
        fields.end()
    }
}

pub struct TaskFacts {
    pub intent: Intent,
    pub evidence: Option<Evidence>,
}

pub struct Facts {
    /// What to call the change in a command, quoted for the shell.
    pub subject: String,
    pub risk: Risk,
    /// The target's checks.
    pub project_checks: Vec<Check>,
    /// The fingerprint of the judged tree.
    pub tree: String,
    /// The tasks that the change brings.
    pub tasks: Vec<TaskFacts>,
    /// Why each of its other records cannot be read.
    pub damaged: Vec<String>,
    /// The results of checks that were run for this verdict, in place of evidence.
    pub fresh: Option<Vec<CheckResult>>,
}

impl Facts {
    fn command(&self, verb: &str) -> String {
        format!("git agent {verb} {}", self.subject)
    }

    /// Recorded results that count for the judged tree; otherwise why none do.
    pub fn recorded(&self) -> Result<&[CheckResult], (Code, String)> {
        let mut refusal = (Code::NoEvidence, "no checks are recorded for this change".to_owned());
        let mut counting = Vec::new();
        for (intent, evidence) in
            self.tasks.iter().filter_map(|task| Some((&task.intent, task.evidence.as_ref()?)))
        {
            let ran = |check: &Check| {
                evidence.verifier_result.iter().any(|result| result.check.command == check.command)
            };
            let missing = checks::needed(&self.project_checks, self.risk.tier, intent.checks())
                .into_iter()
                .find(|check| !ran(check));
            match missing {
                _ if evidence.tree != self.tree && refusal.0 == Code::StaleEvidence => {}
                _ if evidence.tree != self.tree => {
                    refusal = (Code::StaleEvidence, "the code changed after its checks ran".into())
                }
                Some(check) => {
                    refusal = (
                        Code::StaleEvidence,
                        format!("the evidence lacks the check `{}`", one_line(&check.command)),
                    )
                }
                None => counting.push(evidence.verifier_result.as_slice()),
            }
        }
        counting
            .into_iter()
            .min_by_key(|results| checks::shortfalls(self.risk.tier, results).len())
            .ok_or(refusal)
    }

    /// Whether the tier asks for any check at all.
    pub fn needs_checks(&self) -> bool {
        self.risk.tier >= Tier::L2 || !checks::needed(&self.project_checks, self.risk.tier, []).is_empty()
    }
}

pub fn judge(facts: &Facts) -> Verdict {
    let mut verdict = Verdict { tier: facts.risk.tier, ..Verdict::default() };
    for problem in &facts.damaged {
        verdict.block(
            Code::NoEvidence,
            problem,
            format!("restore or remove that file, then {}", facts.command("verify")),
        );
    }
    match facts.fresh.as_deref().map_or_else(|| facts.recorded(), Ok) {
        Ok(results) => judge_results(facts, results, &mut verdict),
        Err((code, message)) if facts.needs_checks() => verdict.block(code, message, facts.command("verify")),
        Err(_) => {}
    }
    for task in &facts.tasks {
        let review = task.evidence.as_ref().and_then(|evidence| evidence.review.as_ref());
        if let Some(review) = review.filter(|review| review.review_result == ReviewResult::OffIntent) {
            let message = format!("the review found the change off its intent: {}", one_line(&review.notes));
            verdict.block(
                Code::OffIntent,
                message,
                format!("git agent revise {} \"what to change\"", task.intent.id),
            );
        }
    }
    let sensitive: Vec<_> =
        facts.risk.files.iter().filter(|file| file.tier == Tier::L4).map(|file| &file.path).collect();
    if !sensitive.is_empty() {
        let message = format!("a person must review {}", text::some_of(&sensitive));
        verdict.block(Code::ReviewRequired, message, facts.command("show"));
    }
    verdict
}

fn judge_results(facts: &Facts, results: &[CheckResult], verdict: &mut Verdict) {
    for shortfall in checks::shortfalls(facts.risk.tier, results) {
        match shortfall {
            Shortfall::Failed(result) => {
                let already = if result.was_already_failing() { ", as it did before the change" } else { "" };
                let message = format!("`{}` failed{already}", one_line(&result.check.command));
                let fix = match facts.tasks.iter().any(|task| task.intent.id.as_str() == facts.subject) {
                    true => format!("{} \"what to change\"", facts.command("revise")),
                    false => format!("commit a fix, then {}", facts.command("verify")),
                };
                verdict.block(Code::CheckFailed, message, fix);
            }
            Shortfall::Unavailable(result) => {
                let message =
                    format!("`{}` could not run: it is not installed", one_line(&result.check.command));
                verdict.block(
                    Code::CheckFailed,
                    message,
                    format!("install it, then {}", facts.command("verify")),
                );
            }
            Shortfall::NoTest => {
                let fix = format!(
                    "{} --check \"a command that fails without the change\"",
                    facts.command("verify")
                );
                verdict.block(Code::NoChecks, "no test ran on this change", fix);
            }
        }
    }
}
