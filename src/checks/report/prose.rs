//! Reads what Cargo, nextest and Go print. Their formats for programs are unstable, or would
//! replace the output that people and models read.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{Status, TestId};
use crate::text::pattern;

fn rust_test(group: &str, name: &str) -> TestId {
    // A doctest's name ends in its line, which moves.
    match name.split_once(" (line ") {
        Some((name, _)) => TestId::new(group, name.trim_end_matches(" -"), "", ""),
        None => TestId::new(group, name, name.rsplit("::").next().unwrap_or(name), ""),
    }
}

pub fn cargo(output: &str) -> Vec<(TestId, Status)> {
    static BINARY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^ +(?:Running .*/([\w-]+)-[0-9a-f]{16}\)?|Doc-tests (\S+))$"));
    static TEST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^test (.+?)(?: - should panic)? \.\.\. (\w*)"));
    static NEXTEST: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^ +(?:TRY \d+ )?([A-Z-]+) \[[^\]]*\] +(?:\([^)]*\) +)?(\S+) (\S+)$")
    });
    let (mut group, mut tests, mut nextest) = (String::new(), BTreeMap::new(), BTreeMap::new());
    let (mut all, mut lists_failures) = (Vec::new(), false);
    for line in output.lines() {
        if let Some(found) = BINARY.captures(line) {
            group = found
                .get(1)
                .or(found.get(2))
                .map_or("", |name| name.as_str())
                .into();
            all.extend(std::mem::take(&mut tests));
        } else if let Some(found) = TEST.captures(line).filter(|_| !group.is_empty()) {
            // A test's own output can stand in place of the word. Failures are listed again below.
            let status = match &found[2] {
                "FAILED" => Status::Failed,
                "ignored" => Status::Skipped,
                // A doctest marked `no_run`.
                _ if found[1].ends_with(" - compile") => Status::Skipped,
                _ => Status::Passed,
            };
            let known = tests.entry(rust_test(&group, &found[1])).or_insert(status);
            *known = status.max(*known);
        } else if let Some(found) = NEXTEST.captures(line) {
            let status = match &found[1] {
                "PASS" | "LEAK" | "FLAKY" => Status::Passed,
                "SKIP" => Status::Skipped,
                "SLOW" | "START" | "RETRY" | "TERMINATING" => continue,
                _ => Status::Failed,
            };
            nextest.insert(rust_test(&found[2], &found[3]), status);
        } else if let Some(name) = line.strip_prefix("    ").filter(|_| lists_failures) {
            tests
                .entry(rust_test(&group, name))
                .and_modify(|status| *status = Status::Failed);
        }
        lists_failures = line == "failures:" || lists_failures && line.starts_with("    ");
    }
    all.into_iter().chain(tests).chain(nextest).collect()
}

static GO_RESULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:^=== (RUN) +|--- (PASS|FAIL|SKIP): )([^\s/]+)(\S*)(?: \([\d.]+s\))?$")
});

pub fn go(output: &str) -> Vec<(TestId, Status)> {
    static PACKAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(ok  |FAIL)\t(\S+)"));
    let (mut all, mut tests, mut says_pass) = (Vec::new(), BTreeMap::new(), false);
    for line in output.lines() {
        if let Some(found) = GO_RESULT.captures(line) {
            // One that starts and never ends has taken the process with it.
            let status = match found.get(2).map(|word| word.as_str()) {
                Some("PASS") => Status::Passed,
                Some("SKIP") => Status::Skipped,
                _ => Status::Failed,
            };
            tests.insert((found[3].to_owned(), found[4].to_owned()), status);
            says_pass = false;
        } else if let Some(found) = PACKAGE.captures(line) {
            let has_failed = &found[1] == "FAIL";
            if has_failed && !tests.values().any(|status| status.is_failure()) {
                all.push((TestId::new(&found[2], "", "", ""), Status::Broken));
            }
            // Where the package's own runner says PASS, a failure is one that a test printed.
            tests.retain(|_, status| has_failed || !says_pass || !status.is_failure());
            let results = std::mem::take(&mut tests).into_iter();
            all.extend(results.map(|((name, case), status)| {
                (TestId::new(&found[2], &name, &name, &case), status)
            }));
        }
        says_pass |= line == "PASS";
    }
    all
}

pub fn without_go_progress(output: &str) -> String {
    let is_progress = |line: &str| {
        [
            "=== RUN ",
            "=== PAUSE ",
            "=== CONT ",
            "=== NAME ",
            "--- PASS: ",
        ]
        .iter()
        .any(|mark| line.trim_start().starts_with(mark))
    };
    output
        .split_inclusive('\n')
        .filter(|line| !is_progress(line))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spoken(results: Vec<(TestId, Status)>) -> Vec<String> {
        results
            .into_iter()
            .map(|(id, status)| format!("{id} {status:?}"))
            .collect()
    }

    #[test]
    fn cargo_names_tests_by_binary_and_doctests_without_their_line() {
        let output = "     Running unittests src/lib.rs (target/debug/deps/calc-0123456789abcdef)\n\
            test t::a ... ok\ntest t::b - should panic ... noise\ntest t::c ... ignored, slow\n\
            failures:\n    t::b\n\n   Doc-tests calc\ntest src/lib.rs - add (line 3) ... FAILED\n";
        let expected = [
            "calc::t::a Passed",
            "calc::t::b Failed",
            "calc::t::c Skipped",
            "calc::src/lib.rs - add Failed",
        ];
        assert_eq!(spoken(cargo(output)), expected);
        let retried = "  TRY 1 FAIL [   0.004s] calc t::a\n  TRY 2 PASS [   0.004s] (1/2) calc t::a\n     SIGSEGV [   0.1s] calc t::b\n";
        assert_eq!(
            spoken(cargo(retried)),
            ["calc::t::a Passed", "calc::t::b Failed"]
        );
    }

    #[test]
    fn go_keeps_a_failure_that_the_exit_status_hides_and_drops_one_that_a_test_printed() {
        let run = "=== RUN   TestA\n=== RUN   TestA/x\n--- FAIL: TestA (0.00s)\n    --- SKIP: TestA/x (0.00s)\n";
        assert_eq!(
            spoken(go(&format!("{run}FAIL\nok  \tm\t0.1s\n"))),
            ["m::TestA Failed", "m::TestA/x Skipped"]
        );
        assert_eq!(
            spoken(go(&format!("{run}PASS\nok  \tm\t0.1s\n"))),
            ["m::TestA/x Skipped"]
        );
        assert_eq!(spoken(go("FAIL\tm [build failed]\n")), ["m Broken"]);
    }
}
