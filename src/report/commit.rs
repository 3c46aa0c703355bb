//! Commit messages. Every outside value is one line behind a prefix, so none can add a trailer.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::sections;
use crate::gate::Attested;
use crate::git::Commit;
use crate::record::{self, Decision, Evidence, Intent, TaskId, Tier};
use crate::text::{one_line, pattern, printable, shorten};

/// How the repository words its subjects, which a `commit-msg` hook may enforce.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Conventional,
}

fn is_typed(subject: &str) -> bool {
    const TYPES: [&str; 11] = [
        "feat", "fix", "chore", "docs", "refactor", "test", "build", "ci", "perf", "style",
        "revert",
    ];
    subject
        .split_once(": ")
        .is_some_and(|(kind, _)| TYPES.contains(&kind.split(['(', '!']).next().unwrap_or(kind)))
}

/// Whether a file at the root sets up a tool that asks for conventional commits.
pub fn asks_for_types(name: &str, text: impl FnOnce() -> String) -> bool {
    let signs: &[_] = match name {
        "package.json" => &["\"commitlint\"", "@commitlint/config-conventional"],
        "pyproject.toml" => &["[tool.commitizen"],
        ".pre-commit-config.yaml" => &["conventional-pre-commit", "commitlint", "commitizen"],
        _ => {
            return ["commitlint.config.", ".commitlintrc", ".cz."]
                .iter()
                .any(|start| name.starts_with(start));
        }
    };
    let text = text();
    signs.iter().any(|sign| text.contains(sign))
}

/// A trailer, which git-agent and forges act on, or the line at which git stops reading.
static ACTIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(\w+(-\w+)+\s*:|---)"));

/// Folds the lines that are too long for commitlint. An indented line continues a trailer.
fn folded(message: &str) -> String {
    const WIDTH: usize = 100;
    // Leaves room for the mark below.
    let options = textwrap::Options::new(WIDTH - 2)
        .subsequent_indent("  ")
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let fold = |line: &str| match line.chars().count() <= WIDTH {
        true => format!("{line}\n"),
        false => {
            let piece = |(at, piece): (usize, Cow<str>)| match at > 0 && ACTIVE.is_match(&piece) {
                true => format!("  > {}\n", piece.trim_start()),
                false => format!("{piece}\n"),
            };
            textwrap::wrap(line, &options)
                .into_iter()
                .enumerate()
                .map(piece)
                .collect()
        }
    };
    message.lines().map(fold).collect()
}

impl Style {
    pub fn of(subjects: &[String]) -> Self {
        if subjects.iter().filter(|subject| is_typed(subject)).count() * 2 > subjects.len() {
            Self::Conventional
        } else {
            Self::Plain
        }
    }

    fn subject(self, kind: &str, text: &str) -> String {
        let text = one_line(text);
        let text = text
            .trim_start_matches(|c: char| !c.is_alphanumeric())
            .trim_end_matches(['.', '。']);
        let text = if text.is_empty() {
            "change the code"
        } else {
            text
        };
        let (first, rest) = text.split_at(text.ceil_char_boundary(1));
        let subject = match self {
            Self::Plain => format!("{}{rest}", first.to_uppercase()),
            Self::Conventional => format!("{kind}: {}{rest}", first.to_lowercase()),
        };
        shorten(&subject, 72)
    }
}

fn trailers<'a>(id: &TaskId, others: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let all = [("Agent-Task", id.to_string())].into_iter().chain(others);
    all.map(|(key, value)| format!("{key}: {}\n", shorten(&value, 500)))
        .collect()
}

/// What the newest turn asks for.
fn ask(intent: &Intent) -> &str {
    let revision = intent
        .turns
        .last()
        .filter(|turn| turn.trigger == record::Trigger::Revision);
    revision
        .and_then(|turn| turn.note.as_deref())
        .unwrap_or(&intent.request)
}

pub fn intent(intent: &Intent, tier: Tier, style: Style) -> String {
    let criteria = intent
        .success_criteria
        .iter()
        .map(|criterion| ("Success-Criterion", criterion.text.clone()));
    let assumptions = intent
        .assumptions
        .iter()
        .map(|assumption| ("Assumption", assumption.clone()));
    let others = [("Intent", intent.understanding.clone())]
        .into_iter()
        .chain(criteria)
        .chain(assumptions);
    let trailers = trailers(&intent.id, others.chain([("Risk-Tier", tier.to_string())]));
    folded(&format!(
        "{}\n\n{trailers}",
        style.subject("chore", &format!("record intent: {}", ask(intent)))
    ))
}

/// Whether a subject is that of a commit which holds only a task's records.
pub fn is_record(subject: &str) -> bool {
    let subject = subject.trim_start_matches("chore: ").to_lowercase();
    [
        "record intent: ",
        "record evidence: ",
        "record approval of ",
        "record rejection of ",
        "queue task: ",
    ]
    .iter()
    .any(|start| subject.starts_with(start))
}

pub fn queued(intent: &Intent, style: Style) -> String {
    format!(
        "{}\n\n{}",
        style.subject("chore", &format!("queue task: {}", intent.request)),
        trailers(&intent.id, [])
    )
}

const WORK: &str = "Agent-Work";

/// Whether a code commit's message says that its writer had not finished.
pub fn is_unfinished(message: &str) -> bool {
    message
        .lines()
        .any(|line| line == format!("{WORK}: unfinished"))
}

/// `written` is the writer's own message. Without one, the request is the subject.
pub fn code(intent: &Intent, written: Option<&str>, is_finished: bool, style: Style) -> String {
    const MOST_BODY_LINES: usize = 30;
    let ask = ask(intent);
    let kind = if ask.to_lowercase().contains("fix") || ask.contains("修复") {
        "fix"
    } else {
        "feat"
    };
    let written = printable(written.unwrap_or_default().trim());
    let mut lines = written.lines();
    let subject = match lines.next() {
        Some(own) if own.starts_with(char::is_alphanumeric) && style == Style::Plain => {
            shorten(own.trim_end_matches(['.', '。']), 72)
        }
        Some(own) if is_typed(own) => {
            let (kind, text) = own.split_once(": ").unwrap_or_default();
            style.subject(kind, text)
        }
        own => style.subject(kind, own.unwrap_or(ask)),
    };
    let body = lines
        .filter(|line| !ACTIVE.is_match(line))
        .take(MOST_BODY_LINES)
        .collect::<Vec<_>>()
        .join("\n");
    let subject = subject.replace("Agent-Task:", "Agent-Task");
    let parts = [
        subject.as_str(),
        body.trim(),
        &trailers(
            &intent.id,
            (!is_finished).then(|| (WORK, "unfinished".into())),
        ),
    ];
    folded(
        &parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n"),
    )
}

pub fn evidence(intent: &Intent, evidence: &Evidence, style: Style) -> String {
    let stop = record::word(evidence.stop_reason);
    let subject = style.subject("chore", &format!("record evidence: {stop}"));
    let trailers = trailers(
        &intent.id,
        [
            ("Risk-Tier", evidence.tier.to_string()),
            ("Stop-Reason", stop),
        ],
    );
    folded(&format!(
        "{subject}\n\n{}\n{trailers}",
        sections(Some(intent), evidence)
    ))
}

pub fn review(attested: &Attested, style: Style) -> String {
    let statement = &attested.statement;
    let (noun, key) = match statement.decision {
        Decision::Approve => ("approval", "Approved-By"),
        Decision::Reject => ("rejection", "Rejected-By"),
    };
    let waivers = statement
        .waives
        .iter()
        .map(|code| ("Waived", record::word(code)));
    let trailers = trailers(
        &statement.task,
        [(key, attested.reviewer().to_owned())]
            .into_iter()
            .chain(waivers),
    );
    format!(
        "{}\n\n{trailers}",
        style.subject("chore", &format!("record {noun} of {}", statement.task))
    )
}

/// `commits` are those that change code, oldest first. The first gives its message.
pub fn squash(
    branch: &str,
    commits: &[Commit],
    tasks: &[&TaskId],
    identity: &str,
    style: Style,
) -> String {
    let subject = |commit: &Commit| one_line(commit.message.lines().next().unwrap_or_default());
    let first = commits
        .first()
        .map(subject)
        .filter(|subject| !subject.is_empty());
    let first = first.unwrap_or_else(|| style.subject("chore", &format!("merge {branch}")));
    let later: String = commits
        .iter()
        .skip(1)
        .map(|commit| format!("- {}\n", shorten(&subject(commit), 72)))
        .collect();
    let people: BTreeSet<_> = commits
        .iter()
        .flat_map(Commit::writers)
        .filter(|one| one != identity)
        .collect();
    let people = people
        .iter()
        .map(|person| format!("Co-authored-by: {}\n", one_line(person)));
    let trailers: String = tasks
        .iter()
        .map(|id| trailers(id, []))
        .chain(people)
        .collect();
    format!("{first}\n\n{later}\n{trailers}")
}

pub fn merge(branch: &str, id: Option<&TaskId>, style: Style) -> String {
    let trailers = id.map(|id| trailers(id, [])).unwrap_or_default();
    format!(
        "{}\n\n{trailers}",
        style.subject("chore", &format!("merge {branch}"))
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folded_line_fits_and_never_starts_a_trailer() {
        let long = format!(
            "Intent: {} Agent-Task: other {}",
            "a".repeat(88),
            "b".repeat(200)
        );
        let message = folded(&long);
        assert!(message.lines().all(|line| line.len() <= 100), "{message}");
        assert!(
            message
                .lines()
                .skip(1)
                .all(|line| line.starts_with("  ") && !ACTIVE.is_match(line))
        );
        assert!(message.contains("\n  > Agent-Task: other"), "{message}");
    }
}
