//! The loop: edit, check and review while a retry is admitted, then commit the best attempt.

use super::conclusion::Attempt;
use super::turn::Turn;
use super::writer::{Feedback, Written};
use super::{admission, status};
use crate::agent::Previous;
use crate::checks;
use crate::error::{Error, Kind, Result};
use crate::record::StopReason;
use crate::report::Summary;
use crate::{interrupt, text};

/// Carries a committed intent to evidence.
pub fn write_and_conclude(mut turn: Turn) -> Result<Summary> {
    if turn.options.manual {
        return hand_over(turn);
    }
    let mut attempts = Vec::new();
    let rounds = rounds(&mut turn, &mut attempts);
    let best = admission::best(attempts, turn.options.with.is_some());
    let kept = best.as_ref().map(|best| best.tree);
    let outcome = conclude(&mut turn, best, rounds);
    if outcome.is_err() {
        kept.map(|tree| turn.rescue(tree)).transpose()?;
    }
    finish(turn, outcome)
}

fn rounds(turn: &mut Turn, attempts: &mut Vec<Attempt>) -> Result<()> {
    let events = turn.workspace.events().clone();
    let failure = check_before(turn)?;
    let limit = turn.options.rounds.unwrap_or(turn.subject.target.policy.limits.rounds);
    let mut feedback = None;
    while turn.rounds < limit {
        turn.rounds += 1;
        if turn.rounds > 1 {
            events.info(format!("Round {} of {limit}", turn.rounds));
        }
        let Written { tree, replies } = turn.write(&failure, feedback.as_ref())?;
        let (tree, problem) = match tree {
            Err(refusal) => {
                events.notice(&refusal);
                turn.remarks.push(format!("round {}: {refusal}", turn.rounds));
                (None, refusal)
            }
            Ok(tree) if turn.is_at_tip(tree)? || attempts.iter().any(|attempt| attempt.tree == tree) => {
                events.info("  nothing new");
                // A command would only do the same again. A model that copies itself starts afresh.
                if turn.options.with.is_some() {
                    break;
                }
                feedback = None;
                continue;
            }
            Ok(tree) => {
                let mut attempt = turn.check(tree)?;
                attempts.push(attempt.clone());
                if !attempt.results.iter().any(admission::is_mendable) {
                    attempt.review = turn.review(&attempt)?;
                    attempts.splice(attempts.len() - 1.., [attempt.clone()]);
                }
                let Some(problem) = admission::problem(&attempt) else { break };
                (Some(tree), problem)
            }
        };
        feedback = Some(Feedback { tree, previous: Previous { replies, problem } });
    }
    Ok(())
}

/// Runs the checks before any edit, and returns what a failing test says.
fn check_before(turn: &mut Turn) -> Result<String> {
    let mut failure = String::new();
    for check in turn.checks(turn.expected_tier()) {
        turn.bench.before(&check)?;
        let run = turn.bench.after(turn.subject.tip, &check)?;
        if run.outcome.is_failure() && check.name.is_about_the_task() {
            failure = format!(
                "At present {}",
                admission::describe_failure(&check.command, &checks::gist(&run.output))
            );
        }
    }
    Ok(failure)
}

/// Commits the best attempt and its evidence, also when `rounds` ended in an error.
fn conclude(turn: &mut Turn, best: Option<Attempt>, mut rounds: Result<()>) -> Result<Option<Error>> {
    let Some(mut best) = best else {
        rounds?;
        let unchanged = turn.check(turn.subject.tip)?;
        return turn.commit_evidence(unchanged, Some(StopReason::NoChange)).map(|()| None);
    };
    if rounds.is_ok() && best.review.is_none() && best.results.iter().any(admission::is_mendable) {
        rounds = turn.review(&best).map(|review| best.review = review);
    }
    interrupt::clear();
    let best = turn.commit_code(best)?;
    if rounds.is_ok() && best.stop_reason() != StopReason::ChecksFailed {
        rounds = turn.deep_review();
        interrupt::clear();
    }
    let error = rounds.err();
    turn.remarks.extend(error.as_ref().map(remark));
    turn.commit_evidence(best, error.as_ref().map(stop_reason))?;
    Ok(error)
}

/// Ends a turn. `outcome` is `Ok` if evidence is committed, with any error that it records.
pub fn finish(mut turn: Turn, outcome: Result<Option<Error>>) -> Result<Summary> {
    turn.save_transcript()?;
    let error = match outcome {
        Ok(error) => error,
        Err(error) => {
            interrupt::clear();
            turn.remarks.push(remark(&error));
            // If this fails too, the first error is the one to report.
            let recorded =
                turn.unchecked().and_then(|attempt| turn.commit_evidence(attempt, Some(stop_reason(&error))));
            recorded.map_err(|_| error.clone())?;
            Some(error)
        }
    };
    let (workspace, subject) = (turn.workspace, turn.subject.clone());
    drop(turn);
    // Judge what git stored, so that this verdict matches every later one.
    Ok(Summary { error, ..status::summary(workspace, &subject)? })
}

fn hand_over(turn: Turn) -> Result<Summary> {
    turn.save_transcript()?;
    let (workspace, subject) = (turn.workspace, turn.subject.clone());
    turn.hand_over()?;
    status::summary(workspace, &subject)
}

fn stop_reason(error: &Error) -> StopReason {
    if error.kind == Kind::Interrupted { StopReason::Interrupted } else { StopReason::Error }
}

fn remark(error: &Error) -> String {
    format!("the run stopped early: {}", text::shorten(&error.message, 300))
}
