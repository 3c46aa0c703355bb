//! Finds the `/agent` command in a comment.

use crate::error::{Error, Result};
use crate::record::{self, Code};
use crate::text;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Task(String),
    Revise(String),
    Verify,
    Approve { commit: String, waives: Vec<Code> },
    Reject(String),
    Status,
    Help,
}

pub const HELP: &str = "\
| Command | Does |
|---|---|
| `/agent task REQUEST` | writes the change on a new branch, and opens a pull request for it |
| `/agent revise NOTE` | continues the task with your note and the new comments on lines, or answers its question |
| `/agent verify` | runs the checks and the deep review, and commits the evidence |
| `/agent approve SHA` | approves that commit's content; `--waive CODE` accepts a blocker |
| `/agent reject NOTE` | blocks the pull request until you approve it |
| `/agent status` | judges it again |

Only people with write access give commands. Their ordinary review counts too, unless they wrote the change.";

/// The first line that starts with `/agent` outside quotes, code and HTML comments, with all that
/// follows it.
pub fn find(body: &str) -> Option<Result<Command>> {
    let (mut closer, mut at) = (None::<&str>, 0);
    for line in body.split_inclusive('\n') {
        let (start, bare) = (at, line.trim_start_matches(' '));
        at += line.len();
        let fence =
            ['`', '~'].map(|mark| &bare[..bare.len() - bare.trim_start_matches(mark).len()]);
        let fence = fence.into_iter().find(|fence| fence.len() >= 3);
        let block = [
            ("<!--", "-->"),
            ("<pre", "</pre>"),
            ("<blockquote", "</blockquote>"),
        ];
        match closer {
            Some(end) if end.ends_with('>') => closer = closer.filter(|_| !line.contains(end)),
            Some(end) => {
                closer = closer.filter(|_| {
                    !fence.is_some_and(|fence| fence.starts_with(end) && fence == bare.trim())
                })
            }
            None if line.len() - bare.len() < 4
                && bare.split_whitespace().next() == Some("/agent")
                && bare.starts_with('/') =>
            {
                return Some(parse(&body[start..].trim_start()["/agent".len()..]));
            }
            None => {
                let is_left_open = |(start, end): &(&str, &str)| {
                    line.rsplit_once(start)
                        .is_some_and(|(_, rest)| !rest.contains(end))
                };
                closer = fence.or(block.into_iter().find(is_left_open).map(|(_, end)| end));
            }
        }
    }
    None
}

fn parse(words: &str) -> Result<Command> {
    let words = words.trim().replace("\r\n", "\n");
    let (verb, rest) = words
        .split_once(char::is_whitespace)
        .unwrap_or((&words, ""));
    let text = |what: &str| match rest.trim() {
        "" => Err(Error::input(format!("the {what} is missing"))
            .hint(format!("write it after `/agent {verb}`"))),
        text => Ok(text.to_owned()),
    };
    match verb.to_lowercase().as_str() {
        "task" => text("request").map(Command::Task),
        "revise" => Ok(Command::Revise(rest.trim().into())),
        "reject" => text("note").map(Command::Reject),
        "approve" => approval(words[verb.len()..].lines().next().unwrap_or_default()),
        "verify" => Ok(Command::Verify),
        "status" => Ok(Command::Status),
        "help" | "" => Ok(Command::Help),
        _ => Err(
            Error::input(format!("there is no command `{}`", text::shorten(verb, 40)))
                .hint("`/agent help` lists them"),
        ),
    }
}

fn approval(line: &str) -> Result<Command> {
    let usage = format!(
        "write `/agent approve SHA` with the commit that you read, and `--waive CODE` for any of {}",
        Code::WAIVABLE.map(record::word).join(", ")
    );
    let (mut commit, mut waives) = (None, Vec::new());
    let mut words = line
        .split([' ', '\t', '=', '`'])
        .filter(|word| !word.is_empty());
    while let Some(word) = words.next() {
        let is_sha =
            (7..=64).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        match (word == "--waive")
            .then(|| words.next().and_then(Code::waivable))
            .flatten()
        {
            Some(code) => waives.push(code),
            None if is_sha && commit.is_none() => commit = Some(word.to_lowercase()),
            None => {
                return Err(Error::input(format!(
                    "the approval is not understood at `{}`",
                    text::shorten(word, 50)
                ))
                .hint(usage));
            }
        }
    }
    let commit =
        commit.ok_or_else(|| Error::input("an approval must name a commit").hint(usage))?;
    Ok(Command::Approve { commit, waives })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_code_and_hidden_text_hold_no_command() {
        let fenced = [
            "```\n/agent verify\n```",
            "````\n```\n/agent verify",
            "~~~sh\n```\n/agent verify",
        ];
        let others = [
            "> /agent verify",
            "    /agent verify",
            "\t/agent verify",
            "try /agent verify",
            "/agents",
        ];
        for body in fenced
            .into_iter()
            .chain(others)
            .chain(["`/agent verify`", "a <!--\n/agent verify\n-->"])
        {
            assert!(find(body).is_none(), "{body}");
        }
    }

    #[test]
    fn a_command_may_follow_a_quote_and_takes_the_rest_of_the_comment() {
        let found = |body| find(body).unwrap().unwrap();
        assert_eq!(
            found("> Which?\r\n```\nx\n```\r\n/agent revise 第二个\r\nthanks"),
            Command::Revise("第二个\nthanks".into())
        );
        let approval = Command::Approve {
            commit: "abcdef0".into(),
            waives: vec![Code::NoChecks],
        };
        assert_eq!(
            found("/agent approve `ABCDEF0` --waive=no_checks\nNice."),
            approval
        );
        for wrong in [
            "/agent approve",
            "/agent approve abc",
            "/agent approve abcdef0 --waive rejected",
            "/agent task",
            "/agent go",
        ] {
            assert!(find(wrong).unwrap().is_err(), "{wrong}");
        }
    }
}
