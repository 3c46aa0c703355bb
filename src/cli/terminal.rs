//! What a result gets only at a terminal: colour, and a pager. Both follow git's settings.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use regex::Regex;

use super::environment;
use crate::git;
use crate::text::pattern;

const RED: &str = "31";
const GREEN: &str = "32";
const YELLOW: &str = "33";
const CYAN: &str = "36";
const BOLD: &str = "1";

/// Each pattern's first group gets its colour, and a line takes the first that fits. Outside text
/// never starts a line, so it cannot pass for one of these.
static PAINTS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    vec![
        (status("verified"), GREEN),
        (
            status("checks_failed|off_intent|unfinished|error|unreadable"),
            RED,
        ),
        (
            status("unverified|stale|needs_answer|no_change|budget|interrupted"),
            YELLOW,
        ),
        (status("queued|admitted|running"), CYAN),
        (
            pattern(r"^(Allowed|Merged|Approved|ok|The evidence holds)\b"),
            GREEN,
        ),
        (
            pattern(r"^(Blocked|Rejected|FAIL|The evidence does not hold)\b"),
            RED,
        ),
        (pattern(r"^(L4)\b"), RED),
        (pattern(r"^(Turn \d+|Task [\w.-]+)"), YELLOW),
        // These are the lines of a diff, which `replay` indents.
        (pattern(r"^(?:    )?(\+.*)"), GREEN),
        (pattern(r"^(?:    (-.*)|(-[^ ].*))"), RED),
        (pattern(r"^(?:    )?(@@.*?@@|=== .*)"), CYAN),
        // These are the headings, and the bars of `insights`.
        (pattern(r"^(?:  )?([A-Z][A-Za-z ]+:|fix:)"), BOLD),
        (pattern(r"([█▁▂▃▄▅▆▇][█▁▂▃▄▅▆▇·]*)"), CYAN),
    ]
});

/// Matches one of `words` where a summary, a replay or a list gives a task's status.
fn status(words: &str) -> Regex {
    pattern(&format!(
        r"^(?:Task [^:]+: |  Stopped: |[\w.-]+  +(?:merged|open|broken)  +)({words})\b"
    ))
}

/// Returns whether a pager has shown the text. One that fits the window gets none.
pub fn page(folder: &Path, text: &str) -> bool {
    let height = terminal_size::terminal_size().map_or(24, |(_, height)| usize::from(height.0));
    if text.lines().count() < height {
        return false;
    }
    let Some(pager) = git::pager(folder) else {
        return false;
    };
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &pager]).stdin(Stdio::piped());
    // Git gives its pagers the same defaults, which let colour through.
    for (name, default) in [("LESS", "FRX"), ("LV", "-c")] {
        if !environment::is_set(name) {
            command.env(name, default);
        }
    }
    // Ctrl-C is the pager's to handle, or the shell would get the terminal back while it runs.
    crate::interrupt::arm();
    let Ok(mut child) = command.spawn() else {
        return false;
    };
    if let Some(mut input) = child.stdin.take() {
        // The reader may quit early.
        let _ = input.write_all(text.as_bytes());
    }
    // The shell exits with 127 if the pager is not installed.
    child.wait().is_ok_and(|status| status.code() != Some(127))
}

/// Colours `text`, which must be printable already, unless the user wants no colour.
pub fn paint(folder: &Path, text: String) -> String {
    if environment::text("NO_COLOR").is_some() || !git::wants_colour(folder) {
        return text;
    }
    text.split_inclusive('\n').map(paint_line).collect()
}

/// Colours the part of a line that the first fitting pattern picks out.
fn paint_line(line: &str) -> String {
    for (words, colour) in PAINTS.iter() {
        // Group 0 is the whole match.
        if let Some(groups) = words.captures(line)
            && let Some(part) = groups.iter().flatten().nth(1)
        {
            let before = &line[..part.start()];
            let after = &line[part.end()..];
            return format!("{before}\x1b[{colour}m{}\x1b[m{after}", part.as_str());
        }
    }
    line.into()
}
