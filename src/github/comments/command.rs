//! Finds the `/agent` command in a comment.

use crate::error::{Error, Result};
use crate::record::{self, Code};
use crate::text;

/// What a comment can ask for with `/agent`.
#[derive(Clone, Debug, PartialEq)]
pub enum SlashCommand {
    /// Carry out this request on a new branch.
    Task(String),
    /// Continue the task with this note, which may be empty.
    Revise(String),
    /// Run the checks, and commit the evidence.
    Verify,
    /// Approve the commit whose id starts with `commit`, and accept the blockers in `waives`.
    Approve { commit: String, waives: Vec<Code> },
    /// Block the pull request, for this reason.
    Reject(String),
    /// Judge the pull request again.
    Status,
    /// List the commands.
    Help,
}

impl SlashCommand {
    /// Whether it needs the work step, which runs the branch's code.
    pub fn runs_code(&self) -> bool {
        matches!(self, Self::Task(_) | Self::Revise(_) | Self::Verify)
    }
}

const PREFIX: &str = "/agent";

/// The start and the end of each piece of HTML in which a command does not count.
const HTML_BLOCKS: [(&str, &str); 3] = [
    ("<!--", "-->"),
    ("<pre", "</pre>"),
    ("<blockquote", "</blockquote>"),
];

/// The reply to `/agent help`.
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

/// Reads the first line that starts with `/agent` outside quotes, code and HTML comments, with all
/// that follows it.
pub fn find(body: &str) -> Option<Result<SlashCommand>> {
    let mut open_block: Option<MarkdownBlock> = None;
    let mut rest = body;
    for line in body.split_inclusive('\n') {
        if let Some(block) = &open_block {
            if block.ends_at(line) {
                open_block = None;
            }
        } else if starts_command(line) {
            return Some(parse(&rest.trim_start()[PREFIX.len()..]));
        } else {
            open_block = MarkdownBlock::opened_by(line);
        }
        rest = &rest[line.len()..];
    }
    None
}

/// A stretch of lines in which a command is only quoted.
enum MarkdownBlock<'a> {
    /// Code that was opened by this run of backticks or tildes.
    Fenced(&'a str),
    /// HTML that lasts until this text.
    Html(&'static str),
}

impl<'a> MarkdownBlock<'a> {
    /// Finds the block that `line` opens and leaves open.
    fn opened_by(line: &'a str) -> Option<Self> {
        if let Some(fence) = leading_fence(line) {
            return Some(Self::Fenced(fence));
        }
        for (start, end) in HTML_BLOCKS {
            if let Some((_, rest)) = line.rsplit_once(start)
                && !rest.contains(end)
            {
                return Some(Self::Html(end));
            }
        }
        None
    }

    /// Whether `line` is the block's last.
    fn ends_at(&self, line: &str) -> bool {
        match *self {
            // A closing fence is at least as long as the opening one, and stands alone.
            Self::Fenced(opening) => leading_fence(line)
                .is_some_and(|fence| fence.starts_with(opening) && fence == line.trim()),
            Self::Html(end) => line.contains(end),
        }
    }
}

/// Finds the three or more backticks or tildes with which `line` starts.
fn leading_fence(line: &str) -> Option<&str> {
    let line = line.trim_start_matches(' ');
    for mark in ['`', '~'] {
        let length = line.len() - line.trim_start_matches(mark).len();
        if length >= 3 {
            return Some(&line[..length]);
        }
    }
    None
}

/// Whether the first word of `line` is `/agent`.
fn starts_command(line: &str) -> bool {
    let unindented = line.trim_start_matches(' ');
    // Four spaces or a tab would make the line a block of code.
    let indent = line.len() - unindented.len();
    indent < 4 && unindented.split(char::is_whitespace).next() == Some(PREFIX)
}

/// Reads what follows `/agent`.
fn parse(words: &str) -> Result<SlashCommand> {
    let words = words.trim().replace("\r\n", "\n");
    let verb = words.split(char::is_whitespace).next().unwrap_or_default();
    let rest = &words[verb.len()..];
    match verb.to_lowercase().as_str() {
        "task" => required_text(rest, "request", verb).map(SlashCommand::Task),
        "revise" => Ok(SlashCommand::Revise(rest.trim().into())),
        "reject" => required_text(rest, "note", verb).map(SlashCommand::Reject),
        // Further lines are the reviewer's own remarks.
        "approve" => parse_approval(rest.lines().next().unwrap_or_default()),
        "verify" => Ok(SlashCommand::Verify),
        "status" => Ok(SlashCommand::Status),
        "help" | "" => Ok(SlashCommand::Help),
        _ => {
            let message = format!("there is no command `{}`", text::shorten(verb, 40));
            Err(Error::input(message).hint("`/agent help` lists them"))
        }
    }
}

/// Trims the request or note that follows `verb`, and fails if there is none.
fn required_text(text: &str, what: &str, verb: &str) -> Result<String> {
    match text.trim() {
        "" => Err(Error::input(format!("the {what} is missing"))
            .hint(format!("write it after `/agent {verb}`"))),
        text => Ok(text.into()),
    }
}

/// Reads `SHA [--waive CODE]...`.
fn parse_approval(line: &str) -> Result<SlashCommand> {
    let mut commit = None;
    let mut waives = Vec::new();
    // People write `--waive=CODE` too, and put ids in backticks.
    let mut words = line
        .split([' ', '\t', '=', '`'])
        .filter(|word| !word.is_empty());
    while let Some(word) = words.next() {
        if word == "--waive"
            && let Some(code) = words.next().and_then(Code::waivable)
        {
            waives.push(code);
        } else if commit.is_none() && is_commit_id(word) {
            commit = Some(word.to_lowercase());
        } else {
            let word = text::shorten(word, 50);
            return Err(bad_approval(&format!(
                "the approval is not understood at `{word}`"
            )));
        }
    }
    let commit = commit.ok_or_else(|| bad_approval("an approval must name a commit"))?;
    Ok(SlashCommand::Approve { commit, waives })
}

/// Whether `word` can be a commit's id, from git's short form up to a whole SHA-256.
fn is_commit_id(word: &str) -> bool {
    (7..=64).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Makes an error that shows how an approval is written.
fn bad_approval(message: &str) -> Error {
    let codes = Code::WAIVABLE.map(record::word).join(", ");
    Error::input(message).hint(format!(
        "write `/agent approve SHA` with the commit that you read, and `--waive CODE` for any of {codes}"
    ))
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
            SlashCommand::Revise("第二个\nthanks".into())
        );
        let approval = SlashCommand::Approve {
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
