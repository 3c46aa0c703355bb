//! Words what deserves a look at some line of a change.

use crate::finding::{Difference, Doubt, DoubtKind, MutantEdit};
use crate::record::{FindingKind, LineFinding};
use crate::runner::Call;
use crate::text::{self, one_line, shorten};

/// More findings than this would not be read.
const MOST: usize = 20;
/// The most characters that are quoted of code.
const CODE_LENGTH: usize = 60;

/// The doubts as they are recorded, the weightiest first.
pub fn findings(doubts: &[Doubt]) -> Vec<LineFinding> {
    let mut findings = Vec::new();
    for doubt in doubts {
        let (kind, message) = words(&doubt.kind);
        let finding = LineFinding {
            kind,
            path: doubt.path.clone(),
            line: doubt.line,
            message: shorten(&one_line(&message), 300),
        };
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }
    findings.sort_by_key(|finding| finding.kind);
    findings.truncate(MOST);
    findings
}

/// The heading of a finding that is shown at its line.
pub fn title(kind: FindingKind) -> &'static str {
    match kind {
        FindingKind::Hindered => "Skipped in the sandbox",
        FindingKind::LostStrength => "Test catches less",
        FindingKind::Unasserted => "Unasserted difference",
        FindingKind::Survivor => "Surviving mutant",
        FindingKind::UndeclaredImport => "Undeclared import",
        FindingKind::Suppression => "Silenced check",
        FindingKind::NeverTested | FindingKind::Unrun => "Not tested",
    }
}

fn words(doubt: &DoubtKind) -> (FindingKind, String) {
    match doubt {
        DoubtKind::Hindered(obstacle) => (
            FindingKind::Hindered,
            format!("a test was skipped, perhaps because {obstacle}"),
        ),
        DoubtKind::LostStrength {
            test,
            path,
            line,
            edit,
        } => (
            FindingKind::LostStrength,
            format!(
                "{test} used to fail {} on line {line} of {path}, and now no test does",
                with(edit)
            ),
        ),
        DoubtKind::Unasserted(found) => (
            FindingKind::Unasserted,
            format!("{}, and no test asserts that", difference(found)),
        ),
        DoubtKind::Survivor(edit) => (
            FindingKind::Survivor,
            format!("{}, no test fails", with(edit)),
        ),
        DoubtKind::UndeclaredImport(package) => (
            FindingKind::UndeclaredImport,
            format!("{package} is still imported, and a fresh install will no longer have it"),
        ),
        DoubtKind::Suppression(mark) => (
            FindingKind::Suppression,
            format!("a check is silenced here, by `{mark}`"),
        ),
        DoubtKind::LooserSettings(command) => (
            FindingKind::Suppression,
            format!("`{command}` fails with the settings as they were"),
        ),
        DoubtKind::TestNeverRuns(title) => (
            FindingKind::Unrun,
            format!("the new test {title} is not among those that the checks run"),
        ),
        DoubtKind::NeverTested => (
            FindingKind::NeverTested,
            "no test uses this file, and none did before".into(),
        ),
        DoubtKind::Unrun { function, lines } => {
            let noun = if lines.len() == 1 { "line" } else { "lines" };
            let mut message = format!("no test ran {noun} {}", text::ranges(lines));
            if let Some(function) = function {
                message += &format!(", in {function}");
            }
            (FindingKind::Unrun, message)
        }
    }
}

fn with(edit: &MutantEdit) -> String {
    match edit {
        MutantEdit::Emptied => "with the new functions emptied".into(),
        MutantEdit::TakenBack => "with this edit taken back".into(),
        MutantEdit::Replaced {
            original,
            replacement,
        } if replacement.is_empty() => format!("without `{}`", code(original)),
        MutantEdit::Replaced {
            original,
            replacement,
        } => format!(
            "with `{}` in place of `{}`",
            code(replacement),
            code(original)
        ),
    }
}

fn code(text: &str) -> String {
    shorten(&one_line(text), CODE_LENGTH)
}

/// One call, with what it gave before and what it gives now.
pub fn difference(difference: &Difference) -> String {
    let Difference {
        function,
        before,
        after,
        ..
    } = difference;
    let call = format!("{function}({})", after.arguments);
    if before.result == after.result && before.has_raised == after.has_raised {
        // They differ somewhere beyond what is shown of them.
        let what = if after.has_raised {
            "raises another"
        } else {
            "gives another"
        };
        return format!("{call} now {what} {}", after.result);
    }
    let old = outcome(before, "gave", "raised");
    format!(
        "{call} {old}, and now {}",
        outcome(after, "gives", "raises")
    )
}

fn outcome(call: &Call, for_value: &str, for_error: &str) -> String {
    let verb = if call.has_raised {
        for_error
    } else {
        for_value
    };
    format!("{verb} {}", call.result)
}

/// What a writer is asked to do about findings and unproven criteria, each of which is one line.
pub fn request_for_tests(lines: &[String]) -> String {
    let mut text = "The checks pass, but they would not notice if this were wrong:\n".to_owned();
    for line in lines {
        text += &format!("- {}\n", one_line(line));
    }
    text + "For each, add a test, or take the edit back if it was not asked for. \
            Where no test can tell the difference, leave it."
}
