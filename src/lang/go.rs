//! Go, with its `testing` package and testify.

use std::ops::Range;

use tree_sitter::Node;

use super::answers::{Choice, Part};
use super::{Dialect, FileNames, Insertion, Language, Parsed, Semantics, Signs, Syntax};

pub struct Go;

impl Language for Go {
    fn dialects(&self) -> &'static [Dialect] {
        &[Dialect {
            tag: "go",
            extensions: &["go"],
            grammar: || tree_sitter_go::LANGUAGE.into(),
            highlights: &[tree_sitter_go::HIGHLIGHTS_QUERY],
        }]
    }

    fn is_compiled(&self) -> bool {
        true
    }

    fn file_names(&self) -> FileNames {
        FileNames {
            manifests: &["go.mod", "go.sum"],
            build_files: &["go.mod"],
            ..FileNames::default()
        }
    }

    fn syntax(&self) -> Syntax {
        Syntax {
            functions: &["function_declaration", "method_declaration"],
            containers: &["type_spec"],
            wrappers: &["type_declaration"],
            literals: &[
                "interpreted_string_literal",
                "raw_string_literal",
                "rune_literal",
                "int_literal",
                "float_literal",
                "imaginary_literal",
            ],
            member_lists: &["parameter", "field_declaration"],
            choices: const {
                &[
                    Choice::branch("if_statement"),
                    Choice::entry("keyed_element", Part::Field("key"), Part::Field("value")),
                    Choice::entry("expression_case", Part::Field("value"), Part::LastChild),
                ]
            },
            ..Syntax::default()
        }
    }

    fn semantics(&self, _dialect: &Dialect) -> Semantics {
        Semantics {
            inert: &["import_declaration"],
            never_mutated: &["type_declaration", "array_type", "defer_statement"],
            operations: &["binary_expression", "assignment_statement"],
            negations: &["unary_expression"],
            branches: &["if_statement"],
            blocks: &["block", "statement_list"],
            calls: &["call_expression"],
            assignments: &["assignment_statement", "inc_statement", "dec_statement"],
            returns: &["return_statement"],
            closures: &["func_literal"],
            integers: &["int_literal"],
            strings: &["interpreted_string_literal", "raw_string_literal"],
            booleans: ["false", "true"],
            empty_values: &[
                ("bool", "false"),
                (
                    "int int8 int16 int32 int64 uint uint8 uint16 uint32 uint64 byte rune float32 float64 time.Duration",
                    "0",
                ),
                ("string", "\"\""),
                ("[] map[ * error any", "nil"),
            ],
            rejects_unused_names: true,
            ..Semantics::default()
        }
    }

    fn signs(&self) -> Signs {
        Signs {
            comment_marks: &["//", "/*"],
            // An example is a test of what it prints, which this comment spells out.
            directives: &["// Output:"],
            imports: &["^import "],
            assertions: &[
                r"\bt\.(Error|Fatal|Fail)\w*",
                r"\brequire\.\w+\(",
                "// Output:",
            ],
            test_library_calls: &["^(func|Run|len)$"],
            runner_detection: &[
                r"testing\.Testing\(\)",
                r#""-?test\.\w+"\)"#,
                r#"Args.*"[.]test""#,
            ],
            caller_inspection: &[r"runtime\.(Callers?|Stack)\(", r"debug\.Stack\("],
            value_wrappers: &["^(string|int)$"],
            logging: &[r"^fmt\.Print\w*$", r"^slog\.\w+$"],
            error_makers: &[r"^(fmt\.Errorf|errors\.(New|Wrapf?)|panic)$"],
            suppressions: &[r"//\s*(nolint\b|lint:(file-)?ignore\b|#nosec\b)"],
            ..Signs::default()
        }
    }

    fn only_declares(&self, file: &Parsed, statement: Node) -> bool {
        match statement.kind() {
            "package_clause" | "type_declaration" => true,
            // A package that is imported as `_` is there for what it does as it loads.
            "import_declaration" => !file.text_of(statement).contains("_ \""),
            _ => false,
        }
    }

    fn tests(&self, file: &Parsed) -> Vec<(String, Range<usize>)> {
        // `TestMain` runs the tests, and is not one of them.
        file.functions_where(|function| {
            function.is_named_as_test() && function.name != "TestMain"
                || function.name.starts_with("Example")
        })
    }

    fn break_file(&self, lines: &[&str]) -> Insertion {
        // gofmt wants an empty line before a function.
        Insertion::at_end(lines, "\nfunc init() { panic(0) }")
    }

    fn groups_tests_by_file(&self) -> bool {
        false
    }
}
