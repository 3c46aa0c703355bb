//! Reduces a check's output to what a reader needs.

use std::sync::LazyLock;

use regex::Regex;

use super::runners;
use crate::text::pattern;

/// The lines that are noise whichever runner printed them.
const COMMON_NOISE: [&str; 3] = [
    // Blank lines, rules and underlinings.
    r"^\s*[-=_~^.]*\s*$",
    // Frames inside Node.
    r"^\s*(at )?.*\(?node:[a-z_/]+:\d+",
    // Frames outside the worktree, whose paths the scrubber has shortened.
    r"^\s+(at|from|#) …/",
];

/// The parts of a line that differ from run to run.
const VARYING: [&str; 5] = [
    // Durations.
    r";? (finished )?in \d+\.\d+s",
    r" \(\d+(\.\d+)? ?m?s\)",
    r"\t\d+\.\d+s",
    // An object's address.
    r" at 0x[0-9a-f]+",
    // A thread's id, which follows its quoted name.
    r"(?<quote>') \(\d+\)",
];

/// Drops runners' progress lines and frames inside the runtime, and everything that differs from
/// run to run, so that the same failure gives the model the same prompt.
pub fn strip_noise(output: &str) -> String {
    static NOISY_LINE: LazyLock<Regex> = LazyLock::new(|| {
        let mut patterns = COMMON_NOISE.to_vec();
        for runner in runners::ALL {
            patterns.extend_from_slice(runner.noise());
        }
        pattern(&patterns.join("|"))
    });
    static VARYING_PART: LazyLock<Regex> = LazyLock::new(|| pattern(&VARYING.join("|")));

    let kept: Vec<_> = output
        .lines()
        .filter(|line| !NOISY_LINE.is_match(line))
        .map(|line| VARYING_PART.replace_all(line.trim_end(), "$quote"))
        .collect();
    kept.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passing_subtests_and_progress_are_dropped() {
        let tap =
            "    # Subtest: a\n    ok 1 - a\n      type: 'test'\n    not ok 2 - b\n    1..2\n";
        assert_eq!(
            strip_noise(&format!("{tap}tests/a.py ..F [ 50%]\n..s. [100%]\n")),
            "    not ok 2 - b"
        );
    }

    #[test]
    fn the_same_failure_reads_the_same_on_every_run() {
        let run = |id, time| {
            strip_noise(&format!(
                "   Compiling a v0.1.0\ntest b ... ok\n\nthread 't' ({id}) panicked\n  left: 1\n1 failed; finished in {time}s\n"
            ))
        };
        assert_eq!(run(12, "0.00"), "thread 't' panicked\n  left: 1\n1 failed");
        assert_eq!(run(12, "0.00"), run(345, "1.25"));
    }
}
