//! Reduces a check's output to what a reader needs.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// Drops runners' progress lines and frames inside the runtime, and everything that differs from
/// run to run, so that the same failure gives the model the same prompt.
pub fn strip_noise(output: &str) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^\s*(Compiling|Checking|Finished|Running|Locking|Updating|Download(ing|ed)|Blocking) ",
            r"|^\s*[-=_~^.]*\s*$|duration_ms|^\s*(at )?.*\(?node:[a-z_/]+:\d+|^\s*(ok \d+ |✔ )|^test .* \.\.\. ok$",
            r"|RUST_BACKTRACE|^stack backtrace:|^\s+\d+: \S*::|^\s+at …/|^TAP version|^\s*# Subtest|^\s*(Start at|Duration|Time:) ",
            r"|^\s*(1\.\.\d+|type: '(test|suite)')$|^(\S+ )?[.sxXFE]+ +\[ *\d+%\]$"
        ))
    });
    static VARYING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r";? (finished )?in \d+\.\d+s| \(\d+(\.\d+)? ?m?s\)|\t\d+\.\d+s| at 0x[0-9a-f]+|(?<quote>') \(\d+\)",
        )
    });
    let lines = output.lines().filter(|line| !NOISE.is_match(line));
    lines
        .map(|line| VARYING.replace_all(line.trim_end(), "$quote"))
        .collect::<Vec<_>>()
        .join("\n")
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
