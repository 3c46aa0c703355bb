//! The loop: rounds of candidates and a review while a retry is admitted, then the best is committed.

use super::admission::{self, Candidate};
use super::conclusion::Attempt;
use super::round::{Search, Tally};
use super::status;
use super::turn::Turn;
use crate::agent::Previous;
use crate::error::{Error, Kind, Result};
use crate::record::{RetryDecision, Round, StopReason};
use crate::report::Summary;
use crate::{interrupt, text};

/// Carries a committed intent to evidence.
pub fn write_and_conclude(mut turn: Turn) -> Result<Summary> {
    if turn.intent.open_question().is_some() {
        let recorded = turn.unchecked(turn.subject.tip);
        let recorded =
            recorded.and_then(|attempt| turn.commit_evidence(attempt, Some(StopReason::NeedsAnswer)));
        return finish(turn, recorded.map(|()| None));
    }
    if turn.options.manual {
        return hand_over(turn);
    }
    let (rounds, best) = match prepare(&mut turn) {
        Ok(mut search) => (rounds(&mut turn, &mut search), search.best),
        Err(error) => (Err(error), None),
    };
    let kept = best.as_ref().map(|best| best.attempt.tree);
    let outcome = conclude(&mut turn, best, rounds);
    if outcome.is_err() {
        kept.map(|tree| turn.rescue(tree)).transpose()?;
    }
    finish(turn, outcome)
}

/// Goes on with a turn whose code is already committed. More is written only if that fails.
pub fn pick_up(mut turn: Turn) -> Result<Summary> {
    turn.bench.note_examples(&turn.intent);
    let outcome = match turn.check(turn.subject.tip) {
        Ok(attempt) if !turn.options.manual && attempt.results.iter().any(admission::is_mendable) => {
            return write_and_conclude(turn);
        }
        Ok(mut attempt) => {
            let reviewed = turn.review(&attempt).map(|review| attempt.review = review);
            review_and_record(&mut turn, attempt, reviewed)
        }
        Err(error) => Err(error),
    };
    finish(turn, outcome)
}

/// Fixes what the candidates will be judged by, before any is written.
fn prepare(turn: &mut Turn) -> Result<Search> {
    turn.bench.note_examples(&turn.intent);
    let checks = turn.checks(turn.expected_tier());
    let start = turn.bench.start(turn.subject.tip, &turn.intent, checks)?;
    let tests = turn.invent_tests(&start)?;
    Ok(Search::new(start, tests))
}

fn rounds(turn: &mut Turn, search: &mut Search) -> Result<()> {
    let limit = turn.options.rounds.unwrap_or(turn.subject.target.policy.limits.rounds);
    loop {
        turn.rounds += 1;
        let mut tally = Tally::default();
        let played =
            search.round(turn, &mut tally).and_then(|()| review(turn, &mut tally, search.best.as_ref()));
        let round = settle(turn, search, tally, limit - turn.rounds);
        played?;
        let decision = round.decision;
        turn.decisions.push(round);
        let why_not = match decision {
            RetryDecision::Retry => {
                turn.workspace.events().info(format!("Round {} of {limit}", turn.rounds + 1));
                continue;
            }
            RetryDecision::Done | RetryDecision::OutOfRounds => break,
            RetryDecision::OffIntent => "the review finds the direction wrong",
            RetryDecision::Environment => "the environment is at fault, and no edit could mend that",
            RetryDecision::NoProgress => "the last one made no progress",
        };
        turn.workspace.events().info(format!("No further round: {why_not}"));
        turn.remarks.push(format!("no further round was admitted: {why_not}"));
        break;
    }
    if !search.tests.is_empty()
        && search.best.as_ref().is_some_and(|best| best.failure.is_none() && best.invented.is_none())
    {
        turn.remarks.push(
            "the change fails a test that the model invented, which was left out; either may be wrong".into(),
        );
    }
    Ok(())
}

/// Has a round's best reviewed, if that could change what is kept.
fn review(turn: &mut Turn, tally: &mut Tally, best: Option<&Candidate>) -> Result<()> {
    let matters = |new: &&mut Candidate| {
        best.is_none_or(|best| {
            new.standing() < best.standing() || new.failure.is_none() || turn.options.with.is_some()
        })
    };
    match tally.best.as_mut().filter(matters) {
        Some(new) => new.attempt.review = turn.review(&new.attempt)?,
        None => tally.best = None,
    }
    Ok(())
}

/// Keeps the better attempt, and decides on another round and what it is told.
fn settle(turn: &mut Turn, search: &mut Search, tally: Tally, rounds_left: u32) -> Round {
    let by_command = turn.options.with.is_some();
    let feedback = |of: &Candidate| Some(Previous { replies: of.replies.clone(), problem: of.problem()? });
    // A command goes on from its latest attempt, and may be on its way as long as that is new.
    let latest = tally.best.as_ref().filter(|_| by_command).map(feedback);
    let kept = tally.best.filter(|new| new.beats(search.best.as_ref(), by_command));
    let made_progress = if by_command { latest.is_some() } else { kept.is_some() || turn.rounds == 1 };
    let (number, approach) = kept.as_ref().map_or((None, None), |kept| (Some(kept.number), kept.approach));
    search.best = kept.or(search.best.take());

    let best = search.best.as_ref();
    if let Some(refusal) = tally.refusal.as_ref().filter(|_| best.is_none()) {
        turn.remarks.push(format!("round {}: {}", turn.rounds, refusal.problem));
    }
    search.feedback = latest.flatten().or(best.and_then(feedback)).or(tally.refusal);
    Round {
        candidates: tally.candidates,
        duplicates: tally.duplicates,
        refused: tally.refused,
        kept: number,
        approach,
        failure: best.and_then(|best| Some(best.failure.as_ref()?.0)),
        decision: admission::decide(best, made_progress, rounds_left),
    }
}

/// Commits the best attempt and its evidence, also when `rounds` ended in an error.
fn conclude(turn: &mut Turn, best: Option<Candidate>, mut rounds: Result<()>) -> Result<Option<Error>> {
    interrupt::clear();
    let Some(best) = best.map(|best| unless_worse(turn, best)).transpose()?.flatten() else {
        rounds?;
        let unchanged = turn.check(turn.subject.tip)?;
        return turn.commit_evidence(unchanged, Some(StopReason::NoChange)).map(|()| None);
    };
    let mut attempt = best.attempt;
    if rounds.is_ok() && best.failure.is_some() {
        match turn.check(attempt.tree) {
            Ok(whole) => attempt = Attempt { review: attempt.review, ..whole },
            Err(error) => rounds = Err(error),
        }
        interrupt::clear();
    }
    let attempt = turn.commit_code(attempt)?;
    turn.invented = best.invented;
    review_and_record(turn, attempt, rounds)
}

/// `attempt` is committed, and `rounds` is how the work on it ended.
fn review_and_record(turn: &mut Turn, attempt: Attempt, mut rounds: Result<()>) -> Result<Option<Error>> {
    if rounds.is_ok() && attempt.stop_reason() != StopReason::ChecksFailed {
        rounds = turn.deep_review();
    }
    interrupt::clear();
    let error = rounds.err();
    turn.remarks.extend(error.as_ref().map(remark));
    turn.commit_evidence(attempt, error.as_ref().map(stop_reason))?;
    Ok(error)
}

/// The model's revision does not replace code that does better by the checks.
fn unless_worse(turn: &mut Turn, best: Candidate) -> Result<Option<Candidate>> {
    let has_code = turn.earlier.as_ref().is_some_and(|earlier| !earlier.changed_files.is_empty());
    if has_code
        && best.failure.is_some()
        && turn.options.model_writes()
        && turn.screen(turn.subject.tip)?.standing() < best.standing()
    {
        turn.remarks.push("the revision did worse by the checks than the code before it, which stays".into());
        turn.rescue(best.attempt.tree)?;
        return Ok(None);
    }
    Ok(Some(best))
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
            let recorded = turn
                .unchecked(turn.subject.tip)
                .and_then(|attempt| turn.commit_evidence(attempt, Some(stop_reason(&error))));
            recorded.map_err(|_| error.clone())?;
            Some(error)
        }
    };
    let (workspace, subject) = (turn.workspace, turn.subject.clone());
    drop(turn);
    // Judge what git stored, so that this verdict matches every later one.
    let error = error.filter(|error| error.kind != Kind::Budget);
    Ok(Summary { error, ..status::summary_of_own(workspace, &subject)? })
}

fn hand_over(turn: Turn) -> Result<Summary> {
    turn.save_transcript()?;
    let (workspace, subject) = (turn.workspace, turn.subject.clone());
    turn.hand_over()?;
    status::summary_of_own(workspace, &subject)
}

pub fn stop_reason(error: &Error) -> StopReason {
    match error.kind {
        Kind::Interrupted => StopReason::Interrupted,
        Kind::Budget => StopReason::Budget,
        Kind::Input | Kind::Failure => StopReason::Error,
    }
}

pub fn remark(error: &Error) -> String {
    format!("the run stopped early: {}", text::shorten(&error.message, 300))
}
