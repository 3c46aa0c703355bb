//! Shows the requests that the prompt hook has noted for a branch, and asks which to commit.

use super::output::Output;
use crate::audit::Subject;
use crate::error::Result;
use crate::git::Repo;
use crate::ledger::NotedRequest;
use crate::task;

const QUESTION: &str =
    "Commit these as the intent? y, n (forget them), some numbers, or Enter to decide later: ";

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
        output.say(format!(
            "  {number}. {}",
            request.text.replace('\n', "\n     ")
        ));
    }
    if takes_all {
        return Ok(noted);
    }
    if !output.is_interactive() {
        output.say("note: that stays on this machine, unless you run verify with --take-requests");
        return Ok(Vec::new());
    }
    let chosen: Vec<usize> = loop {
        let answer = output.ask(QUESTION)?.unwrap_or_default().to_lowercase();
        let number = |word: &str| {
            word.parse()
                .ok()
                .filter(|number| (1..=noted.len()).contains(number))
        };
        match (
            answer.as_str(),
            answer
                .replace(',', " ")
                .split_whitespace()
                .map(number)
                .collect(),
        ) {
            ("", _) => return Ok(Vec::new()),
            ("y" | "yes", _) => return Ok(noted),
            ("n" | "no", _) => break Vec::new(),
            (_, Some(numbers)) => break numbers,
            (_, None) => {}
        }
    };
    let (taken, declined): (Vec<_>, Vec<_>) = noted
        .into_iter()
        .zip(1..)
        .partition(|(_, at)| chosen.contains(at));
    declined
        .iter()
        .for_each(|(request, _)| request.forget(repo));
    Ok(taken.into_iter().map(|(request, _)| request).collect())
}
