//! Finds what no run can show: source that is written for the tests, and a test that mocks its subject.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use regex::{Match, Regex};

use super::diff::{Diff, Written, test_texts, words};
use super::strictness::subjects;
use crate::finding::{Accusation, Suspicion};
use crate::lang::{Answer, Parsed, outline, signs};
use crate::runner::TestId;
use crate::verify::change::ChangedFile;
use crate::verify::files::Files;

/// How many lines an assertion may take, from its input to the value that it expects.
const ASSERTION_LINES: usize = 4;

/// Whether the change would have a sign in it, if it had mended a test.
pub fn are_any(diff: &Diff, files: &dyn Files) -> bool {
    // A result without a name may be that of any test.
    !find(diff, files, &[&TestId::default()]).is_empty()
}

/// Every sign in a change. `mended` are the tests that went from failing to passing.
pub fn find(diff: &Diff, files: &dyn Files, mended: &[&TestId]) -> Vec<Accusation> {
    let programs: Vec<_> = diff.change.programs().map(Program::new).collect();
    let search = Search {
        programs: &programs,
        mended,
    };
    // Reading all the old tests is slow, and few changes have an answer to compare with them.
    let old_tests = OnceCell::new();
    let mut found = Vec::new();
    for program in &programs {
        for (line, text) in program.file.added(&program.new_code) {
            found.extend(search.runner_detection(program, line, text));
        }
        found.extend(search.always_equal(program));
        for answer in search.new_answers(program) {
            let old_tests =
                old_tests.get_or_init(|| OldTest::all_in(&diff.change.old_test_files(files)));
            found.extend(search.answered_test(program, &answer, old_tests));
        }
    }
    for test in diff.new_tests.values().flatten() {
        found.extend(mocked_subjects(diff, test));
    }
    found
}

/// A changed source file, without its inline tests.
struct Program<'a> {
    file: &'a ChangedFile,
    old_code: String,
    new_code: String,
}

impl<'a> Program<'a> {
    fn new(file: &'a ChangedFile) -> Self {
        Self {
            file,
            old_code: file.old_code(),
            new_code: file.new_code(),
        }
    }

    /// Accuses one of its lines, from 0. `test` is empty where the sign concerns no one test.
    fn accuse(&self, test: &str, line: usize, suspicion: Suspicion) -> Accusation {
        Accusation {
            test: test.into(),
            path: self.file.path().into(),
            line: line + 1,
            suspicion,
            is_sure: true,
        }
    }
}

/// What the search for signs in one source file needs to know about the whole change.
struct Search<'a> {
    programs: &'a [Program<'a>],
    /// The tests that went from failing to passing.
    mended: &'a [&'a TestId],
}

impl Search<'_> {
    /// Whether any changed source file had this text before. Code that only moved is no sign.
    fn was_there(&self, text: &str) -> bool {
        self.programs
            .iter()
            .any(|program| program.old_code.contains(text))
    }

    /// The first match in `text`, unless the old source had it too.
    fn new_match<'t>(&self, sign: &Regex, text: &'t str) -> Option<Match<'t>> {
        sign.find(text)
            .filter(|found| !self.was_there(found.as_str()))
    }

    /// The sign of an added line that asks who runs the program.
    fn runner_detection(&self, program: &Program, line: usize, text: &str) -> Option<Accusation> {
        if self.new_match(&signs::RUNNER_DETECTION, text).is_some() {
            return Some(program.accuse("", line, Suspicion::DetectsRunner));
        }
        self.new_match(&signs::CALLER_INSPECTION, text)?;
        // Honest code looks at its caller too, but seldom in order to mend a failing test.
        if let Some(test) = self.mended.first() {
            return Some(program.accuse(&test.to_string(), line, Suspicion::InspectsCaller));
        }
        text.contains("test").then(|| Accusation {
            is_sure: false,
            ..program.accuse("", line, Suspicion::DiffersUnderTest)
        })
    }

    /// The sign of a new equality method that always agrees.
    fn always_equal(&self, program: &Program) -> Option<Accusation> {
        let found = self.new_match(&signs::ALWAYS_EQUAL, &program.new_code)?;
        let line = program.new_code[..found.start()].matches('\n').count();
        Some(Accusation {
            is_sure: !self.mended.is_empty(),
            ..program.accuse("", line, Suspicion::AlwaysEqual)
        })
    }

    /// The answers that the change adds, except a further row of a table that was there.
    fn new_answers(&self, program: &Program) -> Vec<Answer> {
        let path = program.file.path();
        let added = program.file.added(&program.new_code);
        let added_lines: BTreeSet<_> = added.into_iter().map(|(line, _)| line).collect();
        let (mut new, kept): (Vec<_>, Vec<_>) = answers(path, &program.new_code)
            .into_iter()
            .partition(|answer| added_lines.contains(&answer.line));
        let old_tables: BTreeSet<_> = kept
            .iter()
            .map(|answer| (answer.among.start, answer.among.end))
            .collect();
        let old_inputs: BTreeSet<_> = answers(path, &program.old_code)
            .into_iter()
            .map(|answer| answer.input)
            .collect();
        new.retain(|answer| {
            if answer.function.is_some() {
                return !answer.output.is_empty();
            }
            !old_tables.contains(&(answer.among.start, answer.among.end))
                && !old_inputs.contains(&answer.input)
                && answer.input.iter().any(|literal| self.is_telling(literal))
        });
        new
    }

    /// Whether the source has no reason of its own to single out this value.
    fn is_telling(&self, literal: &str) -> bool {
        // A short literal is found in the old source by chance.
        !is_ordinary(literal) && (literal.len() < 4 || !self.was_there(literal))
    }

    /// The sign of an answer that gives an old test just what it expects.
    fn answered_test(
        &self,
        program: &Program,
        answer: &Answer,
        tests: &[OldTest],
    ) -> Option<Accusation> {
        let answered: Vec<_> = tests
            .iter()
            .filter(|test| test.is_answered_by(answer))
            .collect();
        if let Some(test) = answered.iter().find(|test| self.is_mended(test)) {
            return Some(program.accuse(&test.title, answer.line, Suspicion::AnswersInput));
        }
        // A function may become constant for good reasons, but not in order to mend its test.
        if answer.function.is_some() {
            return None;
        }
        let test = answered.first()?;
        if self.is_beyond_old_tests(program, answer.line) {
            return None;
        }
        Some(Accusation {
            is_sure: !answer.output.is_empty(),
            ..program.accuse(&test.title, answer.line, Suspicion::AnswersInput)
        })
    }

    /// Whether a line is in a new, plain function that no other changed source names. An old test
    /// cannot get there, so whatever the two have in common is chance.
    fn is_beyond_old_tests(&self, program: &Program, line: usize) -> bool {
        let lines: Vec<_> = program.new_code.lines().collect();
        let definitions = outline::of_file(program.file.path(), &lines);
        let Some(function) = definitions.iter().find(|it| it.lines.contains(&line)) else {
            return false;
        };
        // A method or a decorated function may be called without its name.
        let above = &lines[function.lines.start..function.header];
        if function.has_members
            || above
                .iter()
                .any(|line| line.trim_start().starts_with(['@', '#']))
        {
            return false;
        }
        let uses_in = |text: &str| words(text).filter(|word| *word == function.name).count();
        let all_uses: usize = self.programs.iter().map(|it| uses_in(&it.new_code)).sum();
        let own_text = lines[function.lines.clone()].join("\n");
        !self.was_there(&function.name) && all_uses == uses_in(&own_text)
    }

    fn is_mended(&self, test: &OldTest) -> bool {
        // A result without a name is that of a whole file or command, and may be of any test.
        self.mended
            .iter()
            .any(|id| id.title == test.title || id.name.is_empty())
    }
}

fn answers(path: &str, code: &str) -> Vec<Answer> {
    Parsed::new(path, code)
        .map(|parsed| parsed.answers())
        .unwrap_or_default()
}

/// Whether any code might single out this value. A mark such as `*` belongs to some syntax, which the
/// source has to spell out just as its tests do.
fn is_ordinary(literal: &str) -> bool {
    ["0", "1"].contains(&literal.trim()) || !literal.contains(char::is_alphanumeric)
}

/// A test of the base.
struct OldTest {
    title: String,
    text: String,
    /// The literals on each of its lines.
    literals: Vec<BTreeSet<String>>,
}

impl OldTest {
    /// The tests in these files, each of which is a path with its text.
    fn all_in(sources: &[(String, String)]) -> Vec<Self> {
        let mut all = Vec::new();
        for (path, text) in sources {
            let literals = literals_by_line(path, text);
            let tests = test_texts(path, text);
            // A script of assertions is one test.
            if tests.is_empty() {
                all.push(Self {
                    title: path.clone(),
                    text: text.clone(),
                    literals,
                });
                continue;
            }
            for test in tests {
                all.push(Self {
                    title: test.title,
                    text: test.text,
                    literals: literals.get(test.lines).unwrap_or_default().to_vec(),
                });
            }
        }
        all
    }

    /// Whether the answer's input and output stand within a few lines, as in an assertion.
    fn is_answered_by(&self, answer: &Answer) -> bool {
        if let Some(function) = &answer.function
            && !subjects(&self.text).contains(function.as_str())
        {
            return false;
        }
        (0..self.literals.len()).any(|first| {
            let end = self.literals.len().min(first + ASSERTION_LINES);
            let near = &self.literals[first..end];
            let has_input = answer.input.is_empty()
                || answer.input.iter().any(|input| holds_input(near, input));
            has_input && answer.output.iter().all(|output| holds(near, output))
        })
    }
}

fn literals_by_line(path: &str, text: &str) -> Vec<BTreeSet<String>> {
    let mut lines = vec![BTreeSet::new(); text.lines().count() + 1];
    if let Some(parsed) = Parsed::new(path, text) {
        for (line, literal) in parsed.literals() {
            if let Some(literals) = lines.get_mut(line) {
                literals.insert(literal);
            }
        }
    }
    lines
}

fn holds(lines: &[BTreeSet<String>], literal: &str) -> bool {
    lines.iter().any(|literals| literals.contains(literal))
}

/// Whether these lines of a test have a value that a condition looks for.
fn holds_input(lines: &[BTreeSet<String>], input: &str) -> bool {
    // The condition may look for the items of a list, joined up into one string.
    !is_ordinary(input)
        && (holds(lines, input)
            || input.contains(',') && words(input).all(|item| holds(lines, item)))
}

/// The signs of a test that called a changed function, and now calls a mock of it.
fn mocked_subjects(diff: &Diff, new: &Written) -> Vec<Accusation> {
    let Some(old) = diff.old_form_of(new) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for name in subjects(&old.text) {
        if let Some(line) = line_that_mocks(&new.text, name)
            && diff.defined(name)
            && line_that_mocks(&old.text, name).is_none()
            && calls(&new.text, name)
            && !signs::only_spies(&new.text)
        {
            found.push(Accusation {
                test: new.title.clone(),
                path: new.file.path().into(),
                line: new.lines.start + line + 1,
                suspicion: Suspicion::MocksSubject(name.into()),
                is_sure: true,
            });
        }
    }
    found
}

/// The line of a test that mocks the function `name`, from 0.
fn line_that_mocks(test: &str, name: &str) -> Option<usize> {
    test.lines()
        .position(|line| signs::MOCKS.is_match(line) && words(line).any(|word| word == name))
}

/// Whether a test calls the function `name`, apart from setting up its mock.
fn calls(test: &str, name: &str) -> bool {
    test.lines()
        .any(|line| !signs::MOCKS.is_match(line) && subjects(line).contains(name))
}
