//! Decides whether a change may land.
//!
//! Nothing here reads a file, runs git or calls a model, so equal facts give equal verdicts on a
//! laptop and in CI. [`crate::audit`] gathers the facts.

mod chain;
pub mod checks;
mod facts;
mod reviews;
pub mod risk;

use serde::Serialize;
use serde::ser::SerializeStruct;

pub use facts::{Attested, Facts, File, Task, newest};
pub use reviews::{Reviews, is_same_person, name_and_email};

use crate::config;
use crate::record::{self, Code, ReviewResult, Tier};
use crate::text::{self, one_line};
use checks::{Results, Shortfall};

/// One setting can weaken a whole suite. The evidence lists the others.
const MOST_WEAKENED: usize = 5;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Blocker {
    pub code: Code,
    pub message: String,
    /// A command that moves things on.
    pub fix: String,
    /// A reviewer's way past it, where there is one.
    pub alternative: Option<String>,
    /// The change has brought it about, and an edit can mend it.
    #[serde(skip)]
    pub is_writers: bool,
    /// What a failed check printed, in a verdict on a checkout.
    #[serde(skip)]
    pub output: String,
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

    fn block(&mut self, code: Code, message: impl Into<String>, fix: String) -> &mut Blocker {
        let (message, output) = (message.into(), String::new());
        self.blockers.push_mut(Blocker {
            code,
            message,
            fix,
            alternative: None,
            is_writers: false,
            output,
        })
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

pub fn judge(facts: &Facts) -> Verdict {
    let reviews = Reviews::of(facts);
    let founding = facts.founding.iter().map(|file| file.tier);
    let mut verdict = Verdict {
        tier: founding.fold(facts.tier(), Tier::max),
        ..Verdict::default()
    };
    for file in &facts.founding {
        verdict.notices.push(format!(
            "{} has no policy yet, so the first {} needs no approval",
            facts.target, file.path
        ));
    }
    for problem in &facts.damaged {
        verdict.block(
            Code::NoEvidence,
            problem,
            format!(
                "correct or remove that file, commit, then {}",
                facts.command("verify")
            ),
        );
    }
    let fresh = facts.fresh.as_ref().map(|(checks, reach)| Results {
        checks,
        unreached: &reach.files,
    });
    match fresh.map_or_else(|| facts.recorded(), Ok) {
        Ok(results) if !facts.mends_policy => judge_results(facts, results, &mut verdict),
        Err((code, message)) if facts.needs_checks() => {
            verdict.block(code, message, facts.command("verify"));
        }
        _ => {}
    }
    judge_intents(facts, &reviews, &mut verdict);
    judge_deep_review(facts, &mut verdict);
    judge_reviews(facts, &reviews, &mut verdict);
    let Verdict {
        blockers, notices, ..
    } = &mut verdict;
    blockers.retain(|blocker| {
        let Some((reviewer, uncovered)) = reviews.waiver(blocker.code) else {
            return true;
        };
        let (code, is_waived) = (record::word(blocker.code), uncovered.is_empty());
        let notice = match is_waived {
            true => format!("{reviewer} waived {code}: {}", blocker.message),
            false => {
                format!(
                    "{reviewer}'s waiver of {code} does not cover {} as it is now",
                    paths(uncovered)
                )
            }
        };
        notices.extend((!notices.contains(&notice)).then_some(notice));
        !is_waived
    });
    for blocker in blockers.iter_mut() {
        let waive = Code::WAIVABLE
            .contains(&blocker.code)
            .then(|| format!(" --waive {}", record::word(blocker.code)));
        let option = waive.or([Code::OffIntent, Code::Unfinished]
            .contains(&blocker.code)
            .then(String::new));
        blocker.alternative = option.map(|option| facts.command("approve") + &option);
    }
    if !facts.has_branch && !blockers.is_empty() {
        notices.push(format!(
            "records need a branch, so use a branch's name in those commands: git branch NAME {}",
            facts.subject
        ));
    }
    verdict
}

fn paths<'a>(files: impl IntoIterator<Item = &'a File>) -> String {
    text::some_of(
        &files
            .into_iter()
            .map(|file| &file.change.path)
            .collect::<Vec<_>>(),
    )
}

fn judge_results(facts: &Facts, results: Results, verdict: &mut Verdict) {
    for result in results.checks.iter().filter(|result| result.is_excused()) {
        verdict.notices.push(format!(
            "`{}` did not work before the change either, and no policy requires it",
            one_line(&result.check.command)
        ));
    }
    for notice in results
        .checks
        .iter()
        .flat_map(|result| result.by_test.notices())
    {
        verdict
            .notices
            .extend(Some(one_line(&notice)).filter(|notice| !verdict.notices.contains(notice)));
    }
    let mend = |note: &str| match facts
        .tasks
        .iter()
        .any(|task| task.intent.id.as_str() == facts.subject)
    {
        _ if facts.is_checkout => note.into(),
        true => format!("git agent revise {} \"{note}\"", facts.subject),
        false => format!("commit a fix, then {}", facts.command("verify")),
    };
    let mut weakened = 0;
    for shortfall in checks::shortfalls(facts.tier(), results) {
        match shortfall {
            Shortfall::Failed(result) => {
                let already = if result.was_already_failing() {
                    ", as it did before the change"
                } else {
                    ""
                };
                let message = format!(
                    "`{}` failed{already}{}",
                    result.check.command,
                    result.by_test.failures()
                );
                let note = if facts.is_checkout {
                    "make the code pass it"
                } else {
                    "what to change"
                };
                let blocker = verdict.block(Code::CheckFailed, one_line(&message), mend(note));
                blocker.is_writers = !result.was_already_failing();
                blocker
                    .output
                    .extend(facts.is_checkout.then_some(result.output.as_str()));
                let obstacles = result.obstacles.iter().take(5);
                verdict.notices.extend(
                    obstacles.map(|why| one_line(&format!("it may have failed because {why}"))),
                );
            }
            Shortfall::Weakened(weakening) => {
                weakened += 1;
                if weakened <= MOST_WEAKENED {
                    let fix = mend("put the test back, and make the code pass it");
                    verdict
                        .block(Code::TestsWeakened, one_line(&weakening.to_string()), fix)
                        .is_writers = true;
                }
            }
            Shortfall::Unavailable(result) => {
                let message = format!(
                    "`{}` could not run: it is not installed",
                    one_line(&result.check.command)
                );
                let again = if facts.is_checkout {
                    "git agent check".into()
                } else {
                    facts.command("verify")
                };
                verdict.block(
                    Code::CheckFailed,
                    message,
                    format!("install it, then {again}"),
                );
            }
            Shortfall::NoTest | Shortfall::Unreached(_) => {
                let message = match shortfall {
                    Shortfall::Unreached(paths) => {
                        format!("no test is shown to reach {}", text::some_of(paths))
                    }
                    _ => "no test ran on this change".into(),
                };
                let is_writers = matches!(shortfall, Shortfall::Unreached(_));
                let fix = match facts.is_checkout {
                    true if is_writers => "add a test that fails without the change".into(),
                    true => format!(
                        "name the project's tests in {}, on {}",
                        config::PATH,
                        facts.target
                    ),
                    false => format!(
                        "{} --check \"a command that fails without the change\"",
                        facts.command("verify")
                    ),
                };
                verdict.block(Code::NoChecks, message, fix).is_writers = is_writers;
            }
        }
    }
}

fn judge_intents(facts: &Facts, reviews: &Reviews, verdict: &mut Verdict) {
    for task in facts.tasks.iter().filter(|task| !reviews.accept(task)) {
        let Some(evidence) = &task.evidence else {
            continue;
        };
        let revise = format!("git agent revise {} \"what to change\"", task.intent.id);
        if let Some(review) = evidence
            .review
            .as_ref()
            .filter(|r| r.review_result == ReviewResult::OffIntent)
        {
            let message = format!(
                "the review found the change off its intent: {}",
                one_line(&review.notes)
            );
            verdict.block(Code::OffIntent, message, revise.clone());
        }
        if let Some(reason) = &evidence.unfinished {
            let fix = if evidence.stop_reason.is_early() {
                format!("git agent run {}", task.intent.id)
            } else {
                revise
            };
            verdict.block(
                Code::Unfinished,
                format!("the task is unfinished: {}", one_line(reason)),
                fix,
            );
        }
    }
}

fn judge_deep_review(facts: &Facts, verdict: &mut Verdict) {
    let missing = facts.without_deep_review(Tier::L3);
    let required: Vec<_> = missing
        .iter()
        .copied()
        .filter(|file| file.risk.tier == Tier::L4)
        .collect();
    let command = format!("{} --model default", facts.command("verify"));
    if !required.is_empty() {
        verdict.block(
            Code::DeepReviewMissing,
            format!("no deep review has read {}", paths(required)),
            command,
        );
    } else if !missing.is_empty() {
        verdict
            .notices
            .push(format!("a deep review is advised: {command}"));
    }
}

fn judge_reviews(facts: &Facts, reviews: &Reviews, verdict: &mut Verdict) {
    let chains = reviews.chains();
    let (diverged, settled): (Vec<_>, Vec<_>) =
        facts.files_from(Tier::L4).partition(|file| file.diverged);
    let unapproved = settled
        .into_iter()
        .filter(|file| !chains.covers(&file.change));
    let (void, unseen): (Vec<_>, Vec<_>) =
        unapproved.partition(|file| chains.knows(&file.change.path));
    let approve = facts.command("approve");
    if !diverged.is_empty() {
        let message = format!(
            "{} has changed {} too, so nobody has seen the merged content",
            facts.target,
            paths(diverged)
        );
        let fix = format!(
            "rebase the branch on {}, then {} and {approve}",
            facts.target,
            facts.command("verify")
        );
        verdict.block(Code::ReviewRequired, message, fix);
    }
    if !void.is_empty() {
        verdict.block(
            Code::ReviewRequired,
            format!("the approval is void: {} changed after it", paths(void)),
            approve.clone(),
        );
    }
    if !unseen.is_empty() {
        let why = if let [file] = unseen[..] {
            format!(": {}", file.risk.reason)
        } else {
            String::new()
        };
        verdict.block(
            Code::ReviewRequired,
            format!("a person must review {}{why}", paths(unseen)),
            approve.clone(),
        );
    }
    for rejection in &reviews.rejections {
        let (reviewer, note) = (
            one_line(rejection.reviewer()),
            rejection.statement.note.as_deref().unwrap_or_default(),
        );
        verdict.block(
            Code::Rejected,
            format!("{reviewer} rejected it: {}", one_line(note)),
            format!("once that is settled, {reviewer} runs {approve}"),
        );
    }
    for attested in &facts.statements {
        let reviewer = attested.reviewer();
        let notice = match attested.flaw(facts) {
            Some(flaw) => format!("a review by {reviewer} does not count: {flaw}"),
            None if attested.statement.decision == record::Decision::Reject => continue,
            None if attested.on_github => format!("{reviewer} approved it on GitHub"),
            None if facts.has_reviewers => {
                format!(
                    "{reviewer} signed an approval of {}",
                    attested.statement.task
                )
            }
            None => format!(
                "{reviewer} approved {}; nobody's identity was checked",
                attested.statement.task
            ),
        };
        if !verdict.notices.contains(&notice) {
            verdict.notices.push(notice);
        }
    }
}
