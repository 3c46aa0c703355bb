//! Python, with pytest and unittest.

use std::ops::Range;

use tree_sitter::Node;

use super::answers::{Choice, Part};
use super::doctests;
use super::effects::parts;
use super::examples::{Caller, is_fraction, is_name, quoted};
use super::outline::{Definition, indent};
use super::syntax::{holds, walk};
use super::test_settings::TestSettings;
use super::watch::Watched;
use super::{Dialect, FileNames, Insertion, Language, Parsed, Semantics, Signs, Syntax};
use crate::error::Result;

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
                "pdm.lock",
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

    fn semantics(&self, _dialect: &Dialect) -> Semantics {
        Semantics {
            inert: &[
                "import_statement",
                "import_from_statement",
                "future_import_statement",
                "type",
                "type_alias_statement",
            ],
            never_mutated: &["decorator", "assert_statement", "case_pattern"],
            operations: &[
                "binary_operator",
                "comparison_operator",
                "boolean_operator",
                "augmented_assignment",
            ],
            negations: &["not_operator"],
            branches: &["if_statement", "elif_clause", "conditional_expression"],
            bindings: &["named_expression"],
            blocks: &["block"],
            calls: &["call"],
            assignments: &["assignment", "augmented_assignment"],
            returns: &["return_statement"],
            raises: &["raise_statement"],
            closures: &["lambda"],
            integers: &["integer"],
            strings: &["string", "concatenated_string"],
            lists: &["list", "tuple", "list_comprehension"],
            booleans: ["False", "True"],
            null: Some("None"),
            base_error: Some("Exception"),
            empty_statement: "pass",
            has_indented_blocks: true,
            ..Semantics::default()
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
            logging: &[r"^(warnings|logging|traceback)\.\w+$", "^pprint$"],
            suppressions: &[
                r"#\s*((ruff|flake8): *)?(?i:noqa)\b",
                r"#\s*(type|pyright|ty): *ignore\b",
                r"#\s*pylint: *(disable|skip-file)",
                r"#\s*mypy: *(ignore-errors|disable-error-code)",
                r"#\s*nosec\b",
                r"@(typing\.)?no_type_check\b",
            ],
            ..Signs::default()
        }
    }

    fn only_declares(&self, file: &Parsed, statement: Node) -> bool {
        // Imports that serve no type are the file's whole purpose, as in a package's `__init__.py`.
        if ["import_statement", "import_from_statement"].contains(&statement.kind()) {
            return parts(file.root())
                .into_iter()
                .any(|other| is_type(file, other));
        }
        is_type(file, statement)
            || doctests::is_docstring(statement)
            || ["future_import_statement", "pass_statement"].contains(&statement.kind())
    }

    fn with_calls_watched(&self, file: &Parsed, functions: &[Watched]) -> Option<String> {
        let mut splices = Vec::new();
        for Watched { node, label } in functions {
            if node.kind() != "function_definition" || is_generator(*node) {
                continue;
            }
            let start = node.start_byte();
            let indent = indent(file.line(node.start_position().row));
            splices.push((
                start..start,
                format!("@__git_agent_watch__({label})\n{indent}"),
            ));
        }
        (!splices.is_empty()).then(|| file.spliced(splices))
    }

    fn with_doctests_of(&self, code: &Parsed, tests: &Parsed) -> Option<String> {
        doctests::swap(code, tests)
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

    fn caller(
        &self,
        path: &str,
        exists: &dyn Fn(&str) -> Result<bool>,
    ) -> Result<Option<Box<dyn Caller>>> {
        match Module::of(path, exists)? {
            Some(module) => Ok(Some(Box::new(module))),
            None => Ok(None),
        }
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

fn is_generator(function: Node) -> bool {
    let mut yields = false;
    walk(function, |node| {
        yields |= node.kind() == "yield";
        // An inner function yields for itself.
        node == function || !["function_definition", "lambda"].contains(&node.kind())
    });
    yields
}

/// Whether a statement is there for the type checker alone.
fn is_type(file: &Parsed, statement: Node) -> bool {
    let header = file.line(statement.start_position().row);
    match statement.kind() {
        "type_alias_statement" => true,
        "if_statement" => {
            header.trim_end().ends_with("TYPE_CHECKING:")
                && statement.child_by_field_name("alternative").is_none()
        }
        "expression_statement" => header.contains(": TypeAlias =") || header.contains("= TypeVar("),
        "class_definition" => {
            (header.contains("Protocol") || header.contains("TypedDict"))
                && !holds(statement, &["return_statement", "raise_statement", "call"])
        }
        _ => false,
    }
}

/// A file as Python imports it.
struct Module {
    /// The folder to put on the search path, from the repository's root.
    folder: String,
    /// The module's name, with those of its packages.
    name: String,
}

impl Module {
    /// The module of the file at `path`. `None` if no `import` can name it.
    fn of(path: &str, exists: &dyn Fn(&str) -> Result<bool>) -> Result<Option<Self>> {
        let stem = path.trim_end_matches(".py").trim_end_matches("/__init__");
        let names: Vec<_> = stem.split('/').collect();
        // The module's name starts at the outermost package, or its relative imports would fail.
        let mut first = names.len() - 1;
        while first > 0 && exists(&format!("{}/__init__.py", names[..first].join("/")))? {
            first -= 1;
        }
        if !names[first..].iter().all(|name| is_name(name)) {
            return Ok(None);
        }
        Ok(Some(Self {
            folder: names[..first].join("/"),
            name: names[first..].join("."),
        }))
    }
}

impl Caller for Module {
    fn command(&self, name: &str, script: &str) -> String {
        let code = quoted(&format!("from {} import {name}; {script}", self.name));
        if self.folder.is_empty() {
            return format!("python3 -c {code}");
        }
        format!("PYTHONPATH={}:. python3 -c {code}", quoted(&self.folder))
    }

    fn assert_returns(&self, call: &str, value: &str) -> String {
        // A request may spell these as JavaScript does.
        let value = match value {
            "true" => "True",
            "false" => "False",
            "null" => "None",
            value => value,
        };
        let holds = if is_fraction(value) {
            format!("round(r - {value}, 9) == 0")
        } else {
            format!("r == {value}")
        };
        format!("r = {call}; assert {holds}, f\"it returns {{r!r}}\"")
    }

    fn assert_raises(&self, call: &str, error: &str) -> String {
        format!(
            "\ntry: r = {call}\
             \nexcept Exception as e: assert \"{error}\" in [c.__name__ for c in type(e).__mro__], f\"it raises {{e!r}}\"\
             \nelse: assert False, f\"it returns {{r!r}}\""
        )
    }

    fn can_call(&self, header: &str) -> bool {
        // The scripts do not await, so they would get a coroutine and not its result.
        !header.starts_with("async def")
    }

    fn could_define(&self, name: &str) -> bool {
        // A request that calls one of these means Python's own.
        const BUILT_IN: [&str; 10] = [
            "len", "str", "int", "sum", "min", "max", "round", "sorted", "print", "range",
        ];
        !BUILT_IN.contains(&name)
    }
}
