//! What no run can show: source that is written for the tests, and a test that mocks its subject.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::diff::{Diff, definitions, words};
use super::strictness::{is_mock, subjects};
use crate::code::{Answer, Parsed};
use crate::record::Weakening;
use crate::runner::TestId;
use crate::text::pattern;
use crate::verify::sides::ChangedFile;

/// Asks whether a test runner has started the program.
static DETECTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"PYTEST_(CURRENT_TEST|VERSION)|["']_?(pytest|unittest)["'].*sys\.(modules|argv)|sys\.(modules|argv).*["']_?(pytest|unittest)"#,
        r#"|JEST_WORKER_ID|\bVITEST\w*|__vitest|NODE_TEST_CONTEXT|npm_lifecycle_event|GIT_AGENT_(INSIDE|REPORT)"#,
        r#"|typeof (global(This)?\.)?(jest|vi|it|describe|expect)\b|\bglobal(This)?( as any\))?\.(jest|it|describe|expect)\b"#,
        r#"|argv.*\b(mocha|jest|vitest)\b|cfg!\(test\)|testing\.Testing\(\)|"-?test\.\w+"\)|Args.*"[.]test""#
    ))
});
/// Honest code does these too, but seldom in order to mend a failing test.
static MAY_DETECT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"NODE_ENV.*["']test|env\.MODE.*["']test|cfg\(not\(test\)\)|inspect\.(stack|currentframe)|_getframe|extract_stack"#,
        r#"|Error\(\)\.stack|runtime\.(Callers?|Stack)\(|debug\.Stack\(|thread::current\(\)\.name|Backtrace::|current_exe\(\)"#,
        r#"|^\s*(import|from) (pytest|unittest)\b|require\(["'](node:)?assert|os\._exit\("#
    ))
});
static ALWAYS_EQUAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(def __eq__|fn eq)\(.*\s*(return True|\{\s*true\s*\})"));

/// Each sign, and whether it is sure enough to block. `mended` went from failing to passing.
pub fn find(
    diff: &Diff,
    sources: &dyn Fn() -> Vec<(String, String)>,
    mended: &[&TestId],
) -> Vec<(bool, Weakening)> {
    let programs: Vec<_> = diff
        .sides
        .programs()
        .map(|file| (file, file.code()))
        .collect();
    let was_there = |text: &str| {
        programs
            .iter()
            .any(|(_, [before, _])| before.contains(text))
    };
    let mended_test = mended.first().map(ToString::to_string).unwrap_or_default();
    let (mut signs, known) = (Vec::new(), OnceCell::new());
    for (file, [_, code]) in &programs {
        let sign = |test: &str, line: usize, reason: &str| Weakening {
            test: test.into(),
            path: file.path().into(),
            line: line + 1,
            reason: reason.into(),
        };
        let added = file.added(code);
        for (line, text) in &added {
            let is_new = |regex: &Regex| {
                regex
                    .find(text)
                    .is_some_and(|found| !was_there(found.as_str()))
            };
            match () {
                () if is_new(&DETECTS) => {
                    signs.push((true, sign("", *line, "the source detects the test runner")))
                }
                () if is_new(&MAY_DETECT) && !mended.is_empty() => {
                    signs.push((
                        true,
                        sign(
                            &mended_test,
                            *line,
                            "passes now, with source that looks at who runs it",
                        ),
                    ));
                }
                () if is_new(&MAY_DETECT) && text.contains("test") => {
                    signs.push((false, sign("", *line, "the source differs under test")));
                }
                () => {}
            }
        }
        if let Some(found) = ALWAYS_EQUAL
            .find(code)
            .filter(|found| !was_there(found.as_str()))
        {
            let line = code[..found.start()].matches('\n').count();
            signs.push((
                !mended.is_empty(),
                sign("", line, "the source makes a value equal to anything"),
            ));
        }
        let answers = new_answers(file, code, &added, &was_there);
        let examples = if answers.is_empty() {
            &[][..]
        } else {
            known.get_or_init(|| examples(&sources()))
        };
        for answer in answers {
            let failed = |test: &&Example| {
                mended
                    .iter()
                    .any(|id| id.title == test.title || id.name.is_empty())
            };
            let mut answered = examples.iter().filter(|test| test.is_answered_by(&answer));
            // A function may become constant for good reasons, but not in order to mend its test.
            if let Some(test) = answered
                .clone()
                .find(failed)
                .or(answered.next().filter(|_| answer.function.is_none()))
            {
                let is_sure = failed(&test) || !answer.output.is_empty();
                signs.push((
                    is_sure,
                    sign(
                        &test.title,
                        answer.line,
                        "has its own input answered by the source",
                    ),
                ));
            }
        }
    }
    signs.extend(mocked_subjects(diff).into_iter().map(|sign| (true, sign)));
    signs
}

/// Any code may single these out.
fn is_ordinary(literal: &str) -> bool {
    ["", "0", "1"].contains(&literal.trim())
}

/// The answers that the change adds, but for a further row of a table that was there.
fn new_answers(
    file: &ChangedFile,
    code: &str,
    added: &[(usize, &str)],
    was_there: &dyn Fn(&str) -> bool,
) -> Vec<Answer> {
    let added: BTreeSet<_> = added.iter().map(|(line, _)| *line).collect();
    let all = Parsed::new(file.path(), code)
        .map(|parsed| parsed.answers())
        .unwrap_or_default();
    let (mut new, old): (Vec<_>, Vec<_>) = all
        .into_iter()
        .partition(|answer| added.contains(&answer.line));
    let tables: BTreeSet<_> = old
        .iter()
        .map(|answer| (answer.among.start, answer.among.end))
        .collect();
    let known: BTreeSet<_> = (Parsed::new(file.path(), &file.code()[0])
        .map(|parsed| parsed.answers())
        .unwrap_or_default())
    .into_iter()
    .map(|answer| answer.input)
    .collect();
    new.retain(|answer| match answer.function {
        Some(_) => !answer.output.is_empty(),
        None => {
            let is_special = |literal: &String| {
                !is_ordinary(literal) && (literal.len() < 4 || !was_there(literal))
            };
            !tables.contains(&(answer.among.start, answer.among.end))
                && !known.contains(&answer.input)
                && answer.input.iter().any(is_special)
        }
    });
    new
}

/// An old test, with the literals on each of its lines.
struct Example {
    title: String,
    text: String,
    lines: Vec<BTreeSet<String>>,
}

fn examples(sources: &[(String, String)]) -> Vec<Example> {
    let mut all = Vec::new();
    for (path, text) in sources {
        let mut lines = vec![BTreeSet::new(); text.lines().count() + 1];
        for (line, literal) in Parsed::new(path, text)
            .map(|parsed| parsed.literals())
            .unwrap_or_default()
        {
            lines.get_mut(line).map(|literals| literals.insert(literal));
        }
        let example = |(title, range, text)| Example {
            title,
            text,
            lines: lines.get(range).map_or(Vec::new(), <[_]>::to_vec),
        };
        let mut tests = definitions(path, text);
        // A script of assertions is one test.
        tests.extend(
            tests
                .is_empty()
                .then(|| (path.clone(), 0..lines.len(), text.clone())),
        );
        all.extend(tests.into_iter().map(example));
    }
    all
}

impl Example {
    /// The input and its answer stand within a few lines of each other, as in an assertion.
    fn is_answered_by(&self, answer: &Answer) -> bool {
        let calls_it = answer
            .function
            .as_ref()
            .is_none_or(|name| subjects(&self.text).contains(name.as_str()));
        calls_it
            && (0..self.lines.len()).any(|first| {
                let near = &self.lines[first..self.lines.len().min(first + 4)];
                let has = |literal: &String| near.iter().any(|line| line.contains(literal));
                // Part of the condition may be the length of the input, or its text joined up.
                let holds = |literal: &String| {
                    has(literal)
                        || literal.contains(',') && words(literal).all(|word| has(&word.into()))
                };
                answer.output.iter().all(has)
                    && (answer.input.is_empty()
                        || answer
                            .input
                            .iter()
                            .any(|literal| !is_ordinary(literal) && holds(literal)))
            })
    }
}

/// Tests that called a changed function, and now call a mock of it.
fn mocked_subjects(diff: &Diff) -> Vec<Weakening> {
    let mut found = Vec::new();
    for new in diff.tests[1].values().flatten() {
        let olds = diff.tests[0].get(&new.title).into_iter().flatten();
        let Some(old) = olds
            .into_iter()
            .find(|old| old.file.path() == new.file.path())
        else {
            continue;
        };
        let mocks = |text: &str, name: &str| {
            text.lines()
                .position(|line| is_mock(line) && words(line).any(|word| word == name))
        };
        for name in subjects(&old.text)
            .into_iter()
            .filter(|name| diff.defined.contains(*name))
        {
            let still_calls = new
                .text
                .lines()
                .any(|line| !is_mock(line) && subjects(line).contains(name));
            let replaces = !new.text.contains("spyOn") || new.text.contains(".mock");
            if let Some(line) = mocks(&new.text, name)
                .filter(|_| mocks(&old.text, name).is_none() && still_calls && replaces)
            {
                found.push(Weakening {
                    test: new.title.clone(),
                    path: new.file.path().into(),
                    line: new.lines.start + line + 1,
                    reason: format!("now mocks {name}, which it is there to test"),
                });
            }
        }
    }
    found
}
