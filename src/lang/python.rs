//! Python, with pytest and unittest.

use std::ops::Range;

use tree_sitter::Node;

use super::answers::{Choice, Part};
use super::outline::Definition;
use super::test_settings::TestSettings;
use super::{Dialect, FileNames, Insertion, Language, Parsed, Signs, Syntax};

/// A statement that fails with an error that no ordinary code expects.
const FAILURE: &str = "raise SystemError";

pub struct Python;

impl Language for Python {
    fn dialects(&self) -> &'static [Dialect] {
        &[Dialect {
            tag: "python",
            extensions: &["py", "pyi"],
            grammar: || tree_sitter_python::LANGUAGE.into(),
            highlights: &[tree_sitter_python::HIGHLIGHTS_QUERY],
        }]
    }

    fn file_names(&self) -> FileNames {
        FileNames {
            manifests: &[
                "requirements*.txt",
                "pyproject.toml",
                "uv.lock",
                "poetry.lock",
            ],
            test_support: &[
                "conftest.py*",
                "sitecustomize.py*",
                "pytest.*",
                ".pytest.*",
                "tox.ini*",
                "noxfile.py*",
                "*.ambr",
            ],
            build_files: &[
                "pyproject.toml",
                "setup.py",
                "setup.cfg",
                "tox.ini",
                "pytest.ini",
                "mypy.ini",
                "ruff.toml",
                "conftest.py",
                "noxfile.py",
            ],
            declarations: &["*.pyi"],
            test_settings: &[
                TestSettings {
                    file: "pyproject.toml",
                    keys: &["tool.pytest", "tool.tox"],
                },
                TestSettings {
                    file: "setup.cfg",
                    keys: &["tool:pytest"],
                },
            ],
            ..FileNames::default()
        }
    }

    fn syntax(&self) -> Syntax {
        Syntax {
            functions: &["function_definition"],
            containers: &["class_definition"],
            wrappers: &["decorated_definition"],
            annotations: &["decorator"],
            literals: &["string", "integer", "float"],
            variables: &["interpolation"],
            member_lists: &["parameter"],
            choices: const {
                &[
                    Choice::branch("if_statement"),
                    Choice::branch("elif_clause"),
                    Choice::entry("pair", Part::Field("key"), Part::Field("value")),
                    Choice::entry("case_clause", Part::Child(0), Part::Field("consequence")),
                    Choice::condition("conditional_expression", Part::Child(1), Part::Child(0)),
                ]
            },
        }
    }

    fn signs(&self) -> Signs {
        Signs {
            comment_marks: &["#"],
            imports: &["^import ", "^from (.* )?import "],
            assertions: &[r"\b(raises|warns)\("],
            exact_matchers: &[r"\bis (True|False|None)"],
            vague_matchers: &["Almost", "isinstance", "is not None", r" in [\[({]"],
            escapes: &[
                r"except( \(?(AssertionError|Exception|BaseException)[^:]*)?:",
                r"suppress\(",
                r"\bor True\b",
                r"\bif \(?False\b",
            ],
            mocks: &[
                r"\bpatch(\.object)?\(",
                r"setattr\(",
                r"^\s*\w+\.\w+ = lambda",
            ],
            shared_setup: &["scope="],
            test_library_calls: &["^(raises|parametrize|len)$"],
            runner_detection: &[
                "PYTEST_(CURRENT_TEST|VERSION)",
                r#"["']_?(pytest|unittest)["'].*sys\.(modules|argv)"#,
                r#"sys\.(modules|argv).*["']_?(pytest|unittest)"#,
            ],
            caller_inspection: &[
                r"inspect\.(stack|currentframe)",
                "_getframe",
                "extract_stack",
                r"^\s*(import|from) (pytest|unittest)\b",
                r"os\._exit\(",
            ],
            always_equal: &[r"def __eq__\(.*\s*return True"],
            equality_tests: &[" in "],
            value_wrappers: &["^int$"],
            ..Signs::default()
        }
    }

    fn tests(&self, file: &Parsed) -> Vec<(String, Range<usize>)> {
        file.functions_where(Definition::is_named_as_test)
    }

    fn docstring(&self, function: Node) -> Option<Range<usize>> {
        let colon = function
            .children(&mut function.walk())
            .find(|child| child.kind() == ":")?;
        let start = colon.end_position().row + 1;
        let first = function.child_by_field_name("body")?.named_child(0)?;
        if first.start_position().row < start {
            return None;
        }
        if first.kind() == "expression_statement" && first.named_child(0)?.kind() == "string" {
            return Some(start..first.end_position().row + 1);
        }
        Some(start..start)
    }

    fn break_function(&self, lines: &[&str], function: &Definition) -> Option<Insertion> {
        Insertion::after_signature(lines, function, ':', FAILURE)
    }

    fn break_file(&self, lines: &[&str]) -> Insertion {
        // A script may exit before its last line.
        let main = lines
            .iter()
            .position(|line| line.starts_with("if __name__"));
        Insertion {
            line: main.unwrap_or(lines.len()),
            text: FAILURE.into(),
        }
    }
}
