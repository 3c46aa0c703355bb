//! What the stop hook says to a coding agent, and to the person who works with it.

use super::verdict::{blockers_for_person, notices_for_person};
use crate::error::Error;
use crate::gate::{Notice, Verdict};
use crate::text::{printable, some_of};

const NOT_DONE: &str = "git-agent checked your work, and it is not done.";

const NOT_PROVEN: &str = "git-agent checked your work, and has a doubt.";

const WAY_OUT: &str = "Mend this, and the checks run again when you stop. If you cannot, or the user asked for \
                       it, change nothing more and tell the user plainly what is still wrong: you may then stop.";

/// Tells the person of blockers that went out of sight.
pub const LEFT_UNDONE: &str = "git-agent: work was left undone before someone else edited the checkout, and is \
                               no longer counted\n  fix: git agent check\n";

/// Sends an agent back to repair `blockers`.
pub fn not_done(blockers: &str) -> String {
    format!("{NOT_DONE}\n\n{blockers}\n{WAY_OUT}")
}

/// Sends an agent back to answer `doubts` with tests.
pub fn not_proven(doubts: &str) -> String {
    format!("{NOT_PROVEN}\n\n{doubts}\n\n{WAY_OUT}")
}

/// Whether a prompt is our own reason for sending the agent back. Some clients pass that through
/// the prompt hook, with words of their own around it.
pub fn is_reason(prompt: &str) -> bool {
    (prompt.contains(NOT_DONE) || prompt.contains(NOT_PROVEN)) && prompt.contains(WAY_OUT)
}

/// Tells the person of the `blockers` that the agent has given up on.
pub fn given_up(blockers: &str) -> String {
    format!("git-agent: the agent stopped, and this is not done\n{blockers}")
}

/// The part of a verdict that only a person can act on.
pub fn for_person(verdict: &Verdict) -> String {
    let mut text = String::new();
    let blockers = blockers_for_person(verdict);
    if !blockers.is_empty() {
        text += &format!("git-agent: before this can be merged\n{blockers}");
    }
    text + &worth_knowing(verdict, Notice::is_about_the_checks)
}

/// What has become of the tests that were there before, such as one with a new expected value.
pub fn about_tests(verdict: &Verdict) -> String {
    worth_knowing(verdict, |notice| matches!(notice, Notice::Tests(_)))
}

fn worth_knowing(verdict: &Verdict, is_wanted: fn(&Notice) -> bool) -> String {
    let notices = notices_for_person(verdict, is_wanted);
    if notices.is_empty() {
        return notices;
    }
    format!("git-agent: worth knowing\n{notices}")
}

/// Names the large untracked files that a failing check may have missed.
pub fn left_out(paths: &[String]) -> String {
    printable(&format!(
        "  note: the checks ran without these large untracked files: {}. `git add` any that they need\n",
        some_of(paths)
    ))
}

/// Tells the person of files that changed during a turn, and were not put down to the agent.
pub fn unclaimed(paths: &[String]) -> String {
    printable(&format!(
        "git-agent: not counted as the agent's work, since none of its tools was seen to change them: {}\n  \
         fix: git agent check\n",
        some_of(paths)
    ))
}

/// Tells the person why there is no verdict.
pub fn not_checked(error: &Error) -> String {
    let fix = error.hint.as_deref().unwrap_or("git agent check");
    printable(&format!(
        "git-agent: this work was not checked: {error}\n  fix: {fix}\n"
    ))
}
