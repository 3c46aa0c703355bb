//! Shows the requests that the prompt hook has noted for a branch, and asks which to commit.

use super::output::Output;
use crate::audit::Subject;
use crate::error::Result;
use crate::git::Repo;
use crate::ledger::NotedRequest;
use crate::task;

const QUESTION: &str =
    "Commit these as the intent? y, n (forget them), some numbers, or Enter to decide later: ";

/// Returns the noted requests that are to be committed. With `takes_all`, nobody is asked.
pub fn choose(
    repo: &Repo,
    output: &Output,
    subject: &Subject,
    takes_all: bool,
) -> Result<Vec<NotedRequest>> {
    let noted = task::noted_requests(repo, subject)?;
    if noted.is_empty() {
        if takes_all {
            output.say(
                "note: no request is noted for this branch; `git agent init --agents` sets that up",
            );
        }
        return Ok(noted);
    }
    output.say("You asked your coding agent for this:");
    for (request, number) in noted.iter().zip(1..) {
        let indented = request.text.replace('\n', "\n     ");
        output.say(format!("  {number}. {indented}"));
    }
    if takes_all {
        return Ok(noted);
    }
    // A prompt may be private, so none is committed without consent.
    if !output.is_interactive() {
        output.say("note: that stays on this machine, unless you run verify with --take-requests");
        return Ok(Vec::new());
    }
    let Some(chosen) = ask_which(output, noted.len())? else {
        return Ok(Vec::new());
    };
    let mut taken = Vec::new();
    for (request, number) in noted.into_iter().zip(1..) {
        if chosen.contains(&number) {
            taken.push(request);
        } else {
            request.forget(repo);
        }
    }
    Ok(taken)
}

/// Asks until the answer is understood. Returns the chosen numbers, from 1 to `count`, or `None` if
/// the person wants to decide later.
fn ask_which(output: &Output, count: usize) -> Result<Option<Vec<usize>>> {
    loop {
        let answer = output.ask(QUESTION)?.unwrap_or_default().to_lowercase();
        let chosen = match answer.as_str() {
            "" => return Ok(None),
            "y" | "yes" => Some((1..=count).collect()),
            "n" | "no" => Some(Vec::new()),
            numbers => parse_numbers(numbers, count),
        };
        if chosen.is_some() {
            return Ok(chosen);
        }
    }
}

/// Reads numbers from 1 to `count`, between commas or spaces. Returns `None` if any word is
/// something else.
fn parse_numbers(text: &str, count: usize) -> Option<Vec<usize>> {
    text.replace(',', " ")
        .split_whitespace()
        .map(|word| {
            word.parse()
                .ok()
                .filter(|number| (1..=count).contains(number))
        })
        .collect()
}
