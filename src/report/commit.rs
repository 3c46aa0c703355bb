//! Commit messages. Every outside value is one line behind a prefix, so none can add a trailer.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::evidence::sections;
use crate::gate::Attested;
use crate::git::Commit;
use crate::record::{self, Decision, Evidence, Intent, TaskId, Tier};
use crate::text::{one_line, pattern, printable, shorten};

/// The most characters in a subject.
const SUBJECT_WIDTH: usize = 72;

const FULL_STOPS: [char; 2] = ['.', '。'];

/// How the repository words its subjects, which a `commit-msg` hook may enforce.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// As in "Add a limit".
    Plain,
    /// As in "feat: add a limit".
    Conventional,
}

/// Whether a subject starts with a conventional type, as `fix(parser)!: ` is one.
fn is_typed(subject: &str) -> bool {
    const TYPES: [&str; 11] = [
        "feat", "fix", "chore", "docs", "refactor", "test", "build", "ci", "perf", "style",
        "revert",
    ];
    subject
        .split_once(": ")
        .is_some_and(|(kind, _)| TYPES.contains(&kind.split(['(', '!']).next().unwrap_or(kind)))
}

/// Whether the file `name` at the root sets up a tool that asks for conventional commits. `text`
/// is called only for a file whose name does not settle it.
pub fn asks_for_types(name: &str, text: impl FnOnce() -> String) -> bool {
    const OWN_FILES: [&str; 3] = ["commitlint.config.", ".commitlintrc", ".cz."];
    let signs: &[_] = match name {
        "package.json" => &["\"commitlint\"", "@commitlint/config-conventional"],
        "pyproject.toml" => &["[tool.commitizen"],
        ".pre-commit-config.yaml" => &["conventional-pre-commit", "commitlint", "commitizen"],
        _ => return OWN_FILES.iter().any(|start| name.starts_with(start)),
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
    let mut text = String::new();
    for line in message.lines() {
        if line.chars().count() <= WIDTH {
            text += &format!("{line}\n");
            continue;
        }
        for (index, piece) in textwrap::wrap(line, &options).iter().enumerate() {
            // A fold must not bring what looks like a trailer to the start of a line.
            if index > 0 && ACTIVE.is_match(piece) {
                text += &format!("  > {}\n", piece.trim_start());
            } else {
                text += &format!("{piece}\n");
            }
        }
    }
    text
}

impl Style {
    /// The style that most of `subjects` have.
    pub fn of(subjects: &[String]) -> Self {
        let typed = subjects.iter().filter(|subject| is_typed(subject)).count();
        if typed * 2 > subjects.len() {
            Self::Conventional
        } else {
            Self::Plain
        }
    }

    /// `text` as a subject in this style. `kind` is its conventional type, such as `fix`.
    fn subject(self, kind: &str, text: &str) -> String {
        let line = one_line(text);
        let mut words = line
            .trim_start_matches(|c: char| !c.is_alphanumeric())
            .trim_end_matches(FULL_STOPS);
        if words.is_empty() {
            words = "change the code";
        }
        let (first, rest) = words.split_at(words.ceil_char_boundary(1));
        let subject = match self {
            Self::Plain => format!("{}{rest}", first.to_uppercase()),
            Self::Conventional => format!("{kind}: {}{rest}", first.to_lowercase()),
        };
        shorten(&subject, SUBJECT_WIDTH)
    }
}

fn trailer(key: &str, value: &str) -> String {
    format!("{key}: {}\n", shorten(value, 500))
}

fn task_trailer(id: &TaskId) -> String {
    trailer("Agent-Task", id.as_str())
}

/// What the newest turn asks for.
fn latest_request(intent: &Intent) -> &str {
    if let Some(turn) = intent.turns.last()
        && turn.trigger == record::Trigger::Revision
        && let Some(note) = &turn.note
    {
        return note;
    }
    &intent.request
}

/// The message of the commit that records an intent.
pub fn intent(intent: &Intent, tier: Tier, style: Style) -> String {
    let subject = style.subject(
        "chore",
        &format!("record intent of {}: {}", intent.id, latest_request(intent)),
    );
    let mut trailers = task_trailer(&intent.id);
    trailers += &trailer("Intent", &intent.understanding);
    for criterion in &intent.success_criteria {
        trailers += &trailer("Success-Criterion", &criterion.text);
    }
    for assumption in &intent.assumptions {
        trailers += &trailer("Assumption", assumption);
    }
    trailers += &trailer("Risk-Tier", &tier.to_string());
    folded(&format!("{subject}\n\n{trailers}"))
}

/// Whether a subject is that of a commit which holds only a task's records.
pub fn is_record(subject: &str) -> bool {
    let subject = subject.trim_start_matches("chore: ").to_lowercase();
    [
        "record intent",
        "record evidence",
        "record approval of ",
        "record rejection of ",
        "queue task",
    ]
    .iter()
    .any(|start| subject.starts_with(start))
}

/// The message of the commit that puts a task in the queue.
pub fn queued(intent: &Intent, style: Style) -> String {
    let subject = style.subject(
        "chore",
        &format!("queue task {}: {}", intent.id, intent.request),
    );
    format!("{subject}\n\n{}", task_trailer(&intent.id))
}

/// The trailer of a code commit whose writer had not finished.
const UNFINISHED: &str = "Agent-Work: unfinished";

/// Whether a code commit's message says that its writer had not finished.
pub fn is_unfinished(message: &str) -> bool {
    message.lines().any(|line| line == UNFINISHED)
}

/// What a change is seen to do.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    ChangesDocs,
    /// It adds a function or a type.
    AddsDefinition,
    /// A check fails without it, and it defines nothing new.
    RepairsCheck,
    Unknown,
}

/// What the message of a task's code commit is made from.
pub struct CodeMessage {
    /// The user's own message, which is taken as it is.
    pub typed: Option<String>,
    /// The writer's message. Without either, the request is the subject.
    pub written: Option<String>,
    pub effect: Effect,
    /// Whether the writer had finished. If not, a trailer says so.
    pub is_finished: bool,
}

/// The message of the commit that holds a task's code.
pub fn code(intent: &Intent, parts: &CodeMessage, style: Style) -> String {
    let mut message = match &parts.typed {
        Some(typed) => as_typed(typed),
        None => folded(&writers_text(intent, parts, style)),
    };
    message += &task_trailer(&intent.id);
    if !parts.is_finished {
        message += &format!("{UNFINISHED}\n");
    }
    message
}

/// The subject and the body that the writer's message gives, ready for our trailers to follow.
fn writers_text(intent: &Intent, parts: &CodeMessage, style: Style) -> String {
    const MOST_BODY_LINES: usize = 30;
    let written = printable(parts.written.as_deref().unwrap_or_default().trim());
    let mut lines = written.lines();
    let subject = code_subject(lines.next(), latest_request(intent), parts.effect, style);
    // Otherwise a subject could pass for the trailer that names the task.
    let mut message = subject.replace("Agent-Task:", "Agent-Task") + "\n\n";
    // The writer's text must not add a trailer of its own, or end the message before ours.
    let body: Vec<_> = lines
        .filter(|line| !ACTIVE.is_match(line))
        .take(MOST_BODY_LINES)
        .collect();
    let body = body.join("\n");
    if !body.trim().is_empty() {
        message += &format!("{}\n\n", body.trim());
    }
    message
}

/// The conventional type of a change that nobody has given one. `feat` makes a release tool raise
/// the minor version, so both the request and the code must speak for it.
fn conventional_type(request: &str, effect: Effect) -> &'static str {
    let request = request.to_lowercase();
    let mut words = request.split(|c: char| !c.is_alphanumeric());
    let asks_for_fix = words.any(|word| word.starts_with("fix")) || request.contains("修复");
    let asks_for_more = ["add ", "implement ", "support ", "添加", "新增"]
        .iter()
        .any(|verb| request.starts_with(verb));
    match effect {
        Effect::ChangesDocs => "docs",
        _ if asks_for_fix => "fix",
        Effect::RepairsCheck => "fix",
        Effect::AddsDefinition if asks_for_more => "feat",
        Effect::AddsDefinition | Effect::Unknown => "chore",
    }
}

/// The writer's own subject as far as the style allows it, or else one made of the request.
fn code_subject(written: Option<&str>, request: &str, effect: Effect, style: Style) -> String {
    let (kind, request) = match request.split_once(": ") {
        Some(parts) if style == Style::Conventional && is_typed(request) => parts,
        _ => (conventional_type(request, effect), request),
    };
    match written {
        Some(own) if own.starts_with(char::is_alphanumeric) && style == Style::Plain => {
            shorten(own.trim_end_matches(FULL_STOPS), SUBJECT_WIDTH)
        }
        Some(own) if is_typed(own) => {
            let (own_kind, text) = own.split_once(": ").unwrap_or_default();
            // A small model calls most things a feature.
            if own_kind.starts_with("feat") && kind.starts_with("fix") {
                style.subject(kind, text)
            } else {
                style.subject(own_kind, text)
            }
        }
        Some(own) => style.subject(kind, own),
        None => style.subject(kind, request),
    }
}

/// The message of the commit that records a run's evidence.
pub fn evidence(intent: &Intent, evidence: &Evidence, style: Style) -> String {
    let stop = record::word(evidence.stop_reason);
    let subject = style.subject(
        "chore",
        &format!("record evidence of {}: {stop}", intent.id),
    );
    let body = sections(Some(intent), evidence);
    let mut trailers = task_trailer(&intent.id);
    trailers += &trailer("Risk-Tier", &evidence.tier.to_string());
    trailers += &trailer("Stop-Reason", &stop);
    folded(&format!("{subject}\n\n{body}\n{trailers}"))
}

/// The message of the commit that records an approval or a rejection.
pub fn review(attested: &Attested, style: Style) -> String {
    let statement = &attested.statement;
    let (noun, key) = match statement.decision {
        Decision::Approve => ("approval", "Approved-By"),
        Decision::Reject => ("rejection", "Rejected-By"),
    };
    let subject = style.subject("chore", &format!("record {noun} of {}", statement.task));
    let mut trailers = task_trailer(&statement.task);
    trailers += &trailer(key, attested.reviewer());
    for code in &statement.waives {
        trailers += &trailer("Waived", &record::word(code));
    }
    format!("{subject}\n\n{trailers}")
}

/// The message of a squash by `identity`. `commits` are those that change code, oldest first, and
/// the first gives its subject unless the user has `typed` a message.
pub fn squash(
    branch: &str,
    commits: &[Commit],
    tasks: &[&TaskId],
    identity: &str,
    typed: Option<&str>,
    style: Style,
) -> String {
    let mut message = match typed {
        Some(typed) => as_typed(typed),
        None => summary_of(branch, commits, style),
    };
    for id in tasks {
        message += &task_trailer(id);
    }
    let writers: BTreeSet<_> = commits.iter().flat_map(Commit::writers).collect();
    for writer in writers {
        if writer != identity {
            message += &format!("Co-authored-by: {}\n", one_line(&writer));
        }
    }
    message
}

/// The first commit's subject, and a list of the others'.
fn summary_of(branch: &str, commits: &[Commit], style: Style) -> String {
    let mut subjects = commits
        .iter()
        .map(|commit| one_line(commit.message.lines().next().unwrap_or_default()));
    let subject = match subjects.next() {
        Some(first) if !first.is_empty() => first,
        _ => style.subject("chore", &format!("merge {branch}")),
    };
    let mut message = subject + "\n\n";
    for later in subjects {
        message += &format!("- {}\n", shorten(&later, SUBJECT_WIDTH));
    }
    message + "\n"
}

/// A message in the user's own words, ready for our trailers to follow.
fn as_typed(typed: &str) -> String {
    // Only we say which task a commit belongs to.
    let text = printable(typed.trim()).replace("Agent-Task:", "Agent-Task");
    // Git reads trailers from the last paragraph alone, so ours join those of the user.
    let ends_in_trailers = text
        .rsplit_once("\n\n")
        .is_some_and(|(_, last)| last.lines().all(|line| ACTIVE.is_match(line)));
    if ends_in_trailers {
        text + "\n"
    } else {
        text + "\n\n"
    }
}

/// The message of a merge commit.
pub fn merge(branch: &str, id: Option<&TaskId>, typed: Option<&str>, style: Style) -> String {
    let text = match typed {
        Some(typed) => as_typed(typed),
        None => style.subject("chore", &format!("merge {branch}")) + "\n\n",
    };
    text + &id.map(task_trailer).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_asked_for_as_new_and_defines_something_is_a_feature() {
        use Effect::*;
        for (written, request, effect, kind) in [
            (None, "Add a limit", AddsDefinition, "feat"),
            (None, "Add a missing null check", RepairsCheck, "fix"),
            (None, "Add a missing null check", Unknown, "chore"),
            (None, "Handle empty input", AddsDefinition, "chore"),
            (None, "Add a prefix", AddsDefinition, "feat"),
            (None, "Fix the crash", AddsDefinition, "fix"),
            (None, "Fix a typo", ChangesDocs, "docs"),
            (None, "perf(db): cache it", Unknown, "perf(db)"),
            (Some("feat: round up"), "Fix the rounding", Unknown, "fix"),
            (Some("refactor: split"), "Tidy up", Unknown, "refactor"),
        ] {
            let subject = code_subject(written, request, effect, Style::Conventional);
            assert_eq!(
                subject.split(": ").collect::<Vec<_>>()[0],
                kind,
                "{request}"
            );
            assert_eq!(subject.matches(": ").count(), 1, "{subject}");
        }
    }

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
