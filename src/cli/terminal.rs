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
    let status = |words: &str| format!(r"^(?:Task [^:]+: |  Stopped: |[\w.-]+  +)({words})\b");
    let paints = [
        (status("verified"), GREEN),
        (status("checks_failed|off_intent|unfinished|error"), RED),
        (
            status("unverified|needs_answer|no_change|budget|interrupted"),
            YELLOW,
        ),
        (status("queued|admitted|running"), CYAN),
        (
            r"^(Allowed|Merged|Approved|ok|The evidence holds)\b".into(),
            GREEN,
        ),
        (
            r"^(Blocked|Rejected|FAIL|The evidence does not hold)\b".into(),
            RED,
        ),
        (r"^(L4)\b".into(), RED),
        (r"^(Turn \d+|Task [\w.-]+)".into(), YELLOW),
        (r"^(?:    )?(\+.*)".into(), GREEN),
        (r"^(?:    (-.*)|(-[^ ].*))".into(), RED),
        (r"^(?:    )?(@@.*?@@|=== .*)".into(), CYAN),
        (r"^(?:  )?([A-Z][A-Za-z ]+:|fix:)".into(), BOLD),
        (r"([█▁▂▃▄▅▆▇][█▁▂▃▄▅▆▇·]*)".into(), CYAN),
    ];
    paints.map(|(text, colour)| (pattern(&text), colour)).into()
});

/// `text` must be printable already.
pub fn paint(folder: &Path, text: String) -> String {
    if environment::text("NO_COLOR").is_some() || !git::wants_colour(folder) {
        return text;
    }
    let line = |line: &str| {
        let found = PAINTS.iter().find_map(|(words, colour)| {
            Some((words.captures(line)?.iter().flatten().nth(1)?, colour))
        });
        found.map_or(line.into(), |(part, colour)| {
            format!(
                "{}\x1b[{colour}m{}\x1b[m{}",
                &line[..part.start()],
                part.as_str(),
                &line[part.end()..]
            )
        })
    };
    text.split_inclusive('\n').map(line).collect()
}

/// Returns whether a pager has shown the text. One that fits the window gets none.
pub fn page(folder: &Path, text: &str) -> bool {
    let height = terminal_size::terminal_size().map_or(24, |(_, height)| usize::from(height.0));
    let Some(pager) = (text.lines().count() >= height)
        .then(|| git::pager(folder))
        .flatten()
    else {
        return false;
    };
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &pager]).stdin(Stdio::piped());
    command.envs(
        [("LESS", "FRX"), ("LV", "-c")]
            .into_iter()
            .filter(|(name, _)| !environment::is_set(name)),
    );
    // Ctrl-C is the pager's to handle, or the shell would get the terminal back while it runs.
    crate::interrupt::arm();
    let Ok(mut child) = command.spawn() else {
        return false;
    };
    // The reader may quit early.
    let _ = child
        .stdin
        .take()
        .map(|mut input| input.write_all(text.as_bytes()));
    child.wait().is_ok_and(|status| status.code() != Some(127))
}
