//! Commit messages. Every outside value is one line behind a prefix, so none can add a trailer.

use std::collections::BTreeSet;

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
    const TYPES: [&str; 11] =
        ["feat", "fix", "chore", "docs", "refactor", "test", "build", "ci", "perf", "style", "revert"];
    subject
        .split_once(": ")
        .is_some_and(|(kind, _)| TYPES.contains(&kind.split(['(', '!']).next().unwrap_or(kind)))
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
        let text = text.trim_start_matches(|c: char| !c.is_alphanumeric()).trim_end_matches(['.', '。']);
        let text = if text.is_empty() { "change the code" } else { text };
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
    all.map(|(key, value)| format!("{key}: {}\n", shorten(&value, 500))).collect()
}

/// What the newest turn asks for.
fn ask(intent: &Intent) -> &str {
    let revision = intent.turns.last().filter(|turn| turn.trigger == record::Trigger::Revision);
    revision.and_then(|turn| turn.note.as_deref()).unwrap_or(&intent.request)
}

pub fn intent(intent: &Intent, tier: Tier, style: Style) -> String {
    let criteria =
        intent.success_criteria.iter().map(|criterion| ("Success-Criterion", criterion.text.clone()));
    let assumptions = intent.assumptions.iter().map(|assumption| ("Assumption", assumption.clone()));
    let others = [("Intent", intent.understanding.clone())].into_iter().chain(criteria).chain(assumptions);
    let trailers = trailers(&intent.id, others.chain([("Risk-Tier", tier.to_string())]));
    format!("{}\n\n{trailers}", style.subject("chore", &format!("record intent: {}", ask(intent))))
}

/// Whether a subject is that of a commit which holds only a task's records.
pub fn is_record(subject: &str) -> bool {
    let subject = subject.trim_start_matches("chore: ").to_lowercase();
    ["record intent: ", "record evidence: ", "record approval of ", "record rejection of ", "queue task: "]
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
    message.lines().any(|line| line == format!("{WORK}: unfinished"))
}

/// `written` is the writer's own message. Without one, the request is the subject.
pub fn code(intent: &Intent, written: Option<&str>, is_finished: bool, style: Style) -> String {
    const MOST_BODY_LINES: usize = 30;
    let ask = ask(intent);
    let kind = if ask.to_lowercase().contains("fix") || ask.contains("修复") { "fix" } else { "feat" };
    let written = printable(written.unwrap_or_default().trim());
    let mut lines = written.lines();
    let subject = match lines.next() {
        Some(own) if own.starts_with(char::is_alphanumeric) && (style == Style::Plain || is_typed(own)) => {
            shorten(own.trim_end_matches(['.', '。']), 72)
        }
        own => style.subject(kind, own.unwrap_or(ask)),
    };
    // Neither a trailer, which git-agent and forges act on, nor the line at which git stops reading.
    let is_active = pattern(r"^\s*(\w+(-\w+)+\s*:|---)");
    let body =
        lines.filter(|line| !is_active.is_match(line)).take(MOST_BODY_LINES).collect::<Vec<_>>().join("\n");
    let subject = subject.replace("Agent-Task:", "Agent-Task");
    let parts = [
        subject.as_str(),
        body.trim(),
        &trailers(&intent.id, (!is_finished).then(|| (WORK, "unfinished".into()))),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

pub fn evidence(intent: &Intent, evidence: &Evidence, style: Style) -> String {
    let stop = record::word(evidence.stop_reason);
    let subject = style.subject("chore", &format!("record evidence: {stop}"));
    let trailers = trailers(&intent.id, [("Risk-Tier", evidence.tier.to_string()), ("Stop-Reason", stop)]);
    format!("{subject}\n\n{}\n{trailers}", sections(Some(intent), evidence))
}

pub fn review(attested: &Attested, style: Style) -> String {
    let statement = &attested.statement;
    let (noun, key) = match statement.decision {
        Decision::Approve => ("approval", "Approved-By"),
        Decision::Reject => ("rejection", "Rejected-By"),
    };
    let waivers = statement.waives.iter().map(|code| ("Waived", record::word(code)));
    let trailers =
        trailers(&statement.task, [(key, attested.reviewer().to_owned())].into_iter().chain(waivers));
    format!("{}\n\n{trailers}", style.subject("chore", &format!("record {noun} of {}", statement.task)))
}

/// `commits` are those that change code, oldest first. The first gives its message.
pub fn squash(branch: &str, commits: &[Commit], tasks: &[&TaskId], identity: &str, style: Style) -> String {
    let subject = |commit: &Commit| one_line(commit.message.lines().next().unwrap_or_default());
    let first = commits.first().map(subject).filter(|subject| !subject.is_empty());
    let first = first.unwrap_or_else(|| style.subject("chore", &format!("merge {branch}")));
    let later: String =
        commits.iter().skip(1).map(|commit| format!("- {}\n", shorten(&subject(commit), 72))).collect();
    let people: BTreeSet<_> =
        commits.iter().flat_map(Commit::writers).filter(|one| one != identity).collect();
    let people = people.iter().map(|person| format!("Co-authored-by: {}\n", one_line(person)));
    let trailers: String = tasks.iter().map(|id| trailers(id, [])).chain(people).collect();
    format!("{first}\n\n{later}\n{trailers}")
}

pub fn merge(branch: &str, id: Option<&TaskId>, style: Style) -> String {
    let trailers = id.map(|id| trailers(id, [])).unwrap_or_default();
    format!("{}\n\n{trailers}", style.subject("chore", &format!("merge {branch}")))
}
