//! Words where two writers' attempts differ, and what became of each attempt.

use super::{section, spoken};
use crate::finding::{Divergence, DivergenceKind};
use crate::record::{ComparedPair, PairResult, WinReason, WriterAttempt, WriterComparison};
use crate::runner::Call;
use crate::text::{count, one_line, shell_word, shorten};

/// The most characters that are quoted of a test or of its failure.
const QUOTED: usize = 200;

/// The call as it would be written. A method's test is named, since that made its receiver.
fn call_text(call: &Call) -> String {
    let name = call.function.rsplit("::").next().unwrap_or_default();
    let text = format!("`{name}({})`", call.arguments);
    if name.contains('.') && !call.title.is_empty() {
        format!("{text} in {}", call.title)
    } else {
        text
    }
}

fn outcome(call: &Call, for_value: &str, for_error: &str) -> String {
    let verb = if call.has_raised {
        for_error
    } else {
        for_value
    };
    format!("{verb} {}", call.result)
}

fn quoted(text: &str) -> String {
    format!("`{}`", shorten(&one_line(text).replace('`', "'"), QUOTED))
}

/// One difference in a line. `numbers` are those of the two attempts.
pub fn difference(divergence: &Divergence, numbers: [usize; 2]) -> String {
    match &divergence.kind {
        DivergenceKind::Call(calls) => format!(
            "{} {} in attempt {}, and {} in attempt {}",
            call_text(&calls[0]),
            outcome(&calls[0], "returns", "raises"),
            numbers[0],
            outcome(&calls[1], "returns", "raises"),
            numbers[1]
        ),
        DivergenceKind::Test {
            owner,
            name,
            failure,
            ..
        } => format!(
            "{name} of attempt {} fails on attempt {}: {}",
            numbers[*owner],
            numbers[1 - owner],
            quoted(failure)
        ),
    }
}

/// The question about a difference, where no model words it.
pub fn question(divergence: &Divergence) -> String {
    match &divergence.kind {
        DivergenceKind::Call(calls) => format!("What should {} do?", call_text(&calls[0])),
        DivergenceKind::Test { name, .. } => format!("What should happen in the test {name}?"),
    }
}

/// The answer that chooses one side of a difference, which is 0 or 1. It is worded as a criterion.
/// `gist` is the model's wording of it, and what was observed always follows.
pub fn choice(divergence: &Divergence, side: usize, gist: Option<&str>) -> String {
    let gist = gist.map(|gist| gist.trim_end_matches(['.', '。']).to_owned());
    match &divergence.kind {
        DivergenceKind::Call(calls) => {
            let call = &calls[side];
            let should = outcome(call, "should return", "should raise");
            let example = format!("{} {should}", call_text(call));
            match gist {
                Some(gist) => format!("{gist}: {example}"),
                None => example,
            }
        }
        DivergenceKind::Test {
            owner,
            name,
            failure,
            counterpart,
        } => {
            let own_test = if *owner == side {
                Some(&divergence.test_text)
            } else {
                counterpart.as_ref()
            };
            let (words, shown) = match own_test {
                Some(test) => ("This should pass".into(), test),
                None => (format!("{name} expects the wrong result"), failure),
            };
            format!("{}: {}", gist.unwrap_or(words), quoted(shown))
        }
    }
}

/// The section that says who wrote, how their attempts compare and why one was kept.
pub(super) fn writers(comparison: &WriterComparison) -> String {
    let mut lines: Vec<_> = comparison.attempts.iter().map(attempt_line).collect();
    lines.extend(comparison.pairs.iter().map(pair_line));
    if let Some(winner) = comparison.winner {
        let reason = win_reason(winner.reason);
        lines.push(format!("attempt {} is kept: {reason}", winner.attempt));
    }
    section("Writers", &lines)
}

fn attempt_line(attempt: &WriterAttempt) -> String {
    let mut outcome = spoken(attempt.stop_reason);
    if let Some(problem) = &attempt.problem {
        outcome += &format!(" ({problem})");
    }
    let mut facts = vec![outcome];
    match attempt.proven {
        0 => {}
        1 => facts.push("1 criterion proven".into()),
        proven => facts.push(format!("{proven} criteria proven")),
    }
    if attempt.mutants.tried > 0 {
        let tried = count(attempt.mutants.tried, "mutant");
        facts.push(format!("{} of {tried} caught", attempt.mutants.caught));
    }
    facts.push(count(attempt.lines, "line"));
    if attempt.cost.tokens() > 0 {
        facts.push(count(attempt.cost.tokens(), "token"));
    }
    facts.push(format!("{} s", attempt.seconds));
    format!(
        "attempt {}, by {}: {}",
        attempt.number,
        attempt.writer,
        facts.join(", ")
    )
}

fn pair_line(pair: &ComparedPair) -> String {
    let [first, second] = pair.attempts;
    let both = format!("attempts {first} and {second}");
    let difference = pair.differences.first().map_or("", String::as_str);
    let mut line = match pair.result {
        PairResult::Agree if pair.same_tests == 0 && pair.same_calls == 0 => {
            format!("{both} agree: they wrote the same code")
        }
        PairResult::Agree => {
            let mut grounds = Vec::new();
            if pair.same_tests > 0 {
                grounds.push(count(pair.same_tests, "new test"));
            }
            if pair.same_calls > 0 {
                grounds.push(count(pair.same_calls, "call"));
            }
            format!("{both} agree, in {}", grounds.join(" and "))
        }
        PairResult::Unknown => format!("{both} have no new test or call that runs on both"),
        PairResult::Open | PairResult::Settled => format!("{both} differ: {difference}"),
        PairResult::Immaterial => format!("{both} differ, and either will do: {difference}"),
    };
    if pair.skipped_tests > 0 {
        let tests = count(pair.skipped_tests, "test");
        line += &format!("; {tests} left out, for names or wording that only one has");
    }
    if let Some(ruling) = &pair.ruling {
        line += &format!(". The model says: {ruling}");
    }
    line
}

fn win_reason(reason: WinReason) -> &'static str {
    match reason {
        WinReason::Answer => "the answer chose it",
        WinReason::AnswerRewritten => "the answer chose it, and its writer wrote it again",
        WinReason::FollowsRequest => "where they differ, it does what the request says",
        WinReason::OnlyVerified => "no other is verified",
        WinReason::Criteria => "it proves more criteria",
        WinReason::Mutants => "its tests caught a greater share of their mutants",
        WinReason::Smaller => "it is the smaller change",
        WinReason::First => "the evidence is equal, and its writer is the first",
        WinReason::Nearest => "none is verified, and it came nearest",
    }
}

/// The evidence's line about a difference that nobody has decided.
pub fn undecided(difference: &str) -> String {
    format!("the request leaves this open, and nobody was asked: {difference}")
}

/// The commands that show the attempts which were not kept.
pub(super) fn other_attempts(comparison: &WriterComparison) -> String {
    let kept = comparison.winner.map(|winner| winner.attempt);
    let mut text = String::new();
    for attempt in &comparison.attempts {
        if let Some(name) = &attempt.reference
            && kept != Some(attempt.number)
        {
            let name = shell_word(&one_line(name.trim_start_matches("refs/")));
            text += &format!("To see attempt {}: git show {name}\n", attempt.number);
        }
    }
    text
}
