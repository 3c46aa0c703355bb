//! Commit messages. Every outside value is one line behind a prefix, so none can add a trailer.

use super::sections;
use crate::gate::Attested;
use crate::record::{self, Decision, Evidence, Intent, TaskId, Tier};
use crate::text::{one_line, shorten};

/// How the repository words its subjects, which a `commit-msg` hook may enforce.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Conventional,
}

impl Style {
    pub fn of(subjects: &[String]) -> Self {
        const TYPES: [&str; 11] =
            ["feat", "fix", "chore", "docs", "refactor", "test", "build", "ci", "perf", "style", "revert"];
        let is_typed = |subject: &&String| {
            subject
                .split_once(": ")
                .is_some_and(|(kind, _)| TYPES.contains(&kind.split(['(', '!']).next().unwrap_or(kind)))
        };
        if subjects.iter().filter(is_typed).count() * 2 > subjects.len() {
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

pub fn queued(intent: &Intent, style: Style) -> String {
    format!(
        "{}\n\n{}",
        style.subject("chore", &format!("queue task: {}", intent.request)),
        trailers(&intent.id, [])
    )
}

pub fn code(intent: &Intent, style: Style) -> String {
    let ask = ask(intent);
    let kind = if ask.to_lowercase().contains("fix") || ask.contains("修复") { "fix" } else { "feat" };
    format!("{}\n\n{}", style.subject(kind, ask), trailers(&intent.id, []))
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

pub fn merge(branch: &str, id: Option<&TaskId>, style: Style) -> String {
    let trailers = id.map(|id| trailers(id, [])).unwrap_or_default();
    format!("{}\n\n{trailers}", style.subject("chore", &format!("merge {branch}")))
}
