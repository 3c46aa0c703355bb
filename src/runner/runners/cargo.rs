//! `cargo test`, whose printed output is read, since its format for programs is unstable.

pub(super) mod crates;
#[cfg(test)]
pub(super) mod workspace;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::printed::{MAX_ARGUMENT_BYTES, PrintedResults};
use crate::error::Result;
use crate::record::TestCounts;
use crate::runner::hooks::{Hook, Shim};
use crate::runner::reporting::RunOutput;
use crate::runner::summary::{NUMBER_FIRST, Words};
use crate::runner::{Report, Runner, Selection, Status, TestId};
use crate::text::pattern;

/// A test's line: its name, and the word for its result.
static TEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^test (.+?)(?: - should panic)? \.\.\. (\w*)"));

static ANNOUNCEMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^running \d+ tests?$"));

const RESULT_WORDS: [&str; 3] = ["ok", "FAILED", "ignored"];

/// A filter that matches no test, since no name has this character.
const NO_TEST: &str = "@";

pub struct Cargo;

impl Runner for Cargo {
    fn hooks(&self) -> Vec<Hook> {
        vec![Hook::Shim(Shim {
            program: "cargo",
            script: include_str!("cargo.sh"),
        })]
    }

    /// Gives the filters for nextest too. Each binary gets all of them, so none can ask for a group.
    fn select(&self, selection: &Selection) -> Vec<(&'static str, String)> {
        let Selection::Only(filters) = selection else {
            return Vec::new();
        };
        let mut words = BTreeSet::new();
        let mut has_doctest = false;
        let mut has_title = false;
        for filter in filters {
            // A doctest is called `src/lib.rs - add`, and rustdoc splits filters at spaces.
            let Some(word) = filter.name.split_whitespace().next() else {
                return Vec::new();
            };
            has_doctest |= word.contains('.');
            has_title |= filter.group.is_empty();
            // Another runner's title could pass for an option.
            if !word.starts_with('-') {
                words.insert(word);
            }
        }
        if words.is_empty() {
            words.insert(NO_TEST);
        }
        let words = Vec::from_iter(words).join(" ");
        // Cargo hands them on as separate arguments, but rustdoc and some wrappers take them as one.
        if words.len() > MAX_ARGUMENT_BYTES {
            return Vec::new();
        }
        let mut files = vec![("cargo-filters", words)];
        if has_doctest {
            files.push(("cargo-doctests", String::new()));
        } else if !has_title {
            files.push(("cargo-exact", String::new()));
        }
        files
    }

    fn ends_a_test(&self, line: &str) -> bool {
        TEST.is_match(line)
    }

    fn read_report(&self, run: &RunOutput, report: &mut Report) -> Result<()> {
        let results = read_output(run.printed);
        crates::add_usage(run, &results.groups(), &mut report.usage, |krate, group| {
            let name = group.split(' ').next().unwrap_or(group);
            krate.has_target(name)
        });
        results.add_to(report);
        Ok(())
    }

    /// Reads `test result: ok. 3 passed; 0 failed; 1 ignored`, which each test binary prints.
    fn read_summary(&self, output: &str) -> Option<TestCounts> {
        let words = Words {
            passed: &["passed"],
            failed: &["failed"],
            skipped: &["ignored"],
            total: &[],
        };
        let lines = output
            .lines()
            .filter(|line| line.starts_with("test result: "));
        words.count(&NUMBER_FIRST, lines)
    }

    fn is_missing(&self, command: &str, output: &str) -> bool {
        command.starts_with("cargo ") && output.contains("no such command")
    }

    fn noise(&self) -> &'static [&'static str] {
        &[
            r"^\s*(Compiling|Checking|Finished|Running|Locking|Updating|Download(ing|ed)|Blocking) ",
            r"^test .* \.\.\. ok$",
            r"RUST_BACKTRACE|^stack backtrace:|^\s+\d+: \S*::",
        ]
    }

    fn failure_headings(&self) -> &'static [&'static str] {
        &[r"^error(\[E\d+\])?: ", "panicked at "]
    }
}

/// Names the test that Rust's harness calls `name`, in the test binary `binary`.
pub(super) fn test_id(binary: &str, name: &str) -> TestId {
    // A doctest's name ends in its line, which moves.
    if let Some((doctest, _)) = name.split_once(" (line ") {
        return TestId::new(binary, doctest.trim_end_matches(" -"), "", "");
    }
    let title = name.rsplit("::").next().unwrap_or(name);
    TestId::new(binary, name, title, "")
}

/// The test binary whose output is being read.
#[derive(Default)]
struct Binary {
    group: String,
    tests: BTreeMap<TestId, Status>,
    /// Whether it has announced tests, and not yet summed them up.
    is_under_way: bool,
    has_summary: bool,
    has_failed: bool,
    /// The last test, if its line has no result. Tests that run one by one are named as they start.
    unfinished: Option<TestId>,
    is_in_failure_list: bool,
}

impl Binary {
    fn read(&mut self, line: &str) {
        if let Some(found) = TEST.captures(line) {
            let (_, [name, word]) = found.extract();
            let id = test_id(&self.group, name);
            let status = status(name, word);
            self.unfinished = (!RESULT_WORDS.contains(&word)).then(|| id.clone());
            let known = self.tests.entry(id).or_insert(status);
            *known = status.max(*known);
        } else if self.is_in_failure_list
            && let Some(name) = line.strip_prefix("    ")
            && let Some(status) = self.tests.get_mut(&test_id(&self.group, name))
        {
            *status = Status::Failed;
        } else if ANNOUNCEMENT.is_match(line) {
            self.is_under_way = true;
        } else if line.starts_with("test result: ") {
            self.is_under_way = false;
            self.has_summary = true;
        } else if line.starts_with("error: test failed, to rerun") {
            self.has_failed = true;
        }
        self.is_in_failure_list =
            line == "failures:" || (self.is_in_failure_list && line.starts_with("    "));
    }

    fn add_to(mut self, results: &mut PrintedResults) {
        results.has_started = true;
        if self.is_under_way || (self.has_failed && !self.has_summary) {
            results.is_cut_off = true;
            if let Some(id) = self.unfinished {
                self.tests.insert(id, Status::Failed);
            }
        }
        if self.has_failed && !self.tests.values().any(|status| status.is_failure()) {
            self.tests
                .insert(TestId::of_group(&self.group), Status::Broken);
        }
        results.tests.extend(self.tests);
    }
}

fn read_output(output: &str) -> PrintedResults {
    let mut binaries = Vec::<Binary>::new();
    for line in output.lines().flat_map(split_after_test) {
        if let Some(group) = group_started_by(line, &binaries) {
            binaries.push(Binary {
                group,
                ..Binary::default()
            });
        } else if let Some(binary) = binaries.last_mut() {
            binary.read(line);
        }
    }
    let mut results = PrintedResults::default();
    for binary in binaries {
        binary.add_to(&mut results);
    }
    results
}

/// Splits off what Cargo wrote on the line of a test whose binary ended inside it.
fn split_after_test(line: &str) -> Vec<&str> {
    if let Some(found) = TEST.captures(line)
        && let Some(word) = found.get(2)
        && matches!(word.as_str(), "" | "error")
    {
        return vec![&line[..word.start()], &line[word.start()..]];
    }
    vec![line]
}

/// The group of the test binary, or of the crate with doctests, that `line` announces.
///
/// A library and its program often share a name, and so do the tests of two crates. The later one
/// is then called `calc (src/main.rs)`, or else `calc (2)`. Cargo's order is always the same.
fn group_started_by(line: &str, earlier: &[Binary]) -> Option<String> {
    // The binary's path stands in parentheses. With `-v`, its whole command stands in backticks.
    static START: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^ +Running (?:(?:unittests )?(?<source>\S+) \()?",
            r".*/(?<name>[\w-]+)-[0-9a-f]{16}(?:\)?|(?: .*)?`)$"
        ))
    });
    if line.starts_with(' ')
        && let Some(name) = line.trim_start().strip_prefix("Doc-tests ")
    {
        return Some(name.into());
    }
    let found = START.captures(line)?;
    let name = &found["name"];
    let by_source = found
        .name("source")
        .map(|source| format!("{name} ({})", source.as_str()));
    let by_number = (2..).map(|number| format!("{name} ({number})"));
    std::iter::once(name.to_owned())
        .chain(by_source)
        .chain(by_number)
        .find(|group| earlier.iter().all(|binary| binary.group != *group))
}

/// The status of the test whose line is `test NAME ... WORD`.
fn status(name: &str, word: &str) -> Status {
    match word {
        "FAILED" => Status::Failed,
        "ignored" => Status::Skipped,
        // This is a doctest marked `no_run`.
        _ if name.ends_with(" - compile") => Status::Skipped,
        // A test's own output can stand in place of the word. If it failed, it is listed again later.
        _ => Status::Passed,
    }
}

#[cfg(test)]
mod tests {
    use super::workspace::{OWN_BUILD, workspace};
    use super::*;
    use crate::runner::RunOptions;
    use crate::runner::fixtures::{failing_fast, learning, only};
    use crate::runner::results::spelled;

    #[test]
    fn a_verbose_run_names_its_binaries_too() {
        for command in [
            "/r/target/debug/deps/calc-0123456789abcdef",
            "/r/target/debug/deps/calc-0123456789abcdef --test-threads 1",
            "CARGO=/bin/cargo /r/target/debug/deps/calc-0123456789abcdef",
        ] {
            let output = format!("     Running `{command}`\ntest a ... ok\n");
            assert_eq!(spelled(read_output(&output).tests), ["calc::a Passed"]);
        }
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
        assert_eq!(spelled(read_output(output).tests), expected);
    }

    fn cargo(arguments: &str) -> String {
        format!("{OWN_BUILD} cargo test {arguments}")
    }

    #[test]
    fn only_the_selected_tests_run_and_nothing_is_built_again() {
        let project = workspace();
        let run = project.run(&cargo("--workspace"), &learning());
        assert_eq!(run.users("app/src/lib.rs", None), "my_app::");
        assert_eq!(
            run.users("calc/src/lib.rs", None),
            "calc:: calc (src/main.rs):: my_app::"
        );

        let run = project.run(&cargo("-q -- --test-threads 1"), &only(&[("calc", "a")]));
        assert_eq!(
            run.results(),
            ["calc::a Passed", "calc (src/main.rs)::a Passed"]
        );
        assert!(!run.output.contains("Compiling") && !run.output.contains("Doc-tests"));

        let run = project.run(&cargo(""), &only(&[("", "runs")]));
        assert_eq!(run.results(), ["my_app::tests::runs Passed"]);

        let doctest = ("calc", "calc/src/lib.rs - half");
        let run = project.run(&cargo(""), &only(&[doctest]));
        assert_eq!(run.results(), ["calc::calc/src/lib.rs - half Passed"]);

        let run = project.run(&cargo("--lib"), &only(&[("calc", "")]));
        assert_eq!(run.results().len(), 3);

        // What the command leaves out stays out.
        let run = project.run(&cargo("--lib runs"), &only(&[("calc", "a")]));
        assert_eq!(run.results(), ["my_app::tests::runs Passed"]);

        let run = project.run(&cargo(""), &only(&[]));
        assert_eq!((run.status, run.results().len()), (Some(0), 0));
        assert!(run.report.has_started && !run.report.is_cut_off);
    }

    #[test]
    fn a_program_with_its_own_harness_is_given_no_names() {
        let project = workspace();
        let manifest = "[package]\nname = 'my-app'\n[[test]]\nname = 'own'\nharness = false\n";
        project.write("app/Cargo.toml", manifest);
        project.write(
            "app/tests/own.rs",
            "fn main() { assert_eq!(std::env::args().count(), 1) }",
        );
        let run = project.run(&cargo("-p my-app"), &only(&[("my_app", "tests::runs")]));
        assert_eq!((run.status, run.report.is_cut_off), (Some(0), false));
    }

    #[test]
    fn a_crash_cuts_tests_off_and_a_failure_does_not() {
        let project = workspace();
        let command = cargo("-p calc --tests -- --test-threads 1");
        project.write("calc/src/lib.rs", "#[test] fn a() { panic!() }");
        let run = project.run(&command, &RunOptions::default());
        assert_eq!(
            run.results(),
            ["calc::a Failed", "calc (src/main.rs)::a Passed"]
        );
        assert!(!run.report.is_cut_off);
        assert_eq!(
            project.run(&command, &failing_fast()).results(),
            ["calc::a Failed"]
        );

        project.write(
            "calc/src/lib.rs",
            "#[test] fn a() { std::process::exit(0) }",
        );
        let run = project.run(&command, &RunOptions::default());
        assert_eq!(run.results()[0], "calc::a Failed");
        assert!(run.report.is_cut_off);
    }
}
