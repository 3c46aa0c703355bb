//! Java, with JUnit.

use std::ops::Range;

use tree_sitter::Node;

use super::answers::Choice;
use super::syntax::holds;
use super::{Dialect, FileNames, Language, Parsed, Semantics, Signs, Syntax};

pub struct Java;

impl Language for Java {
    fn dialects(&self) -> &'static [Dialect] {
        &[Dialect {
            tag: "java",
            extensions: &["java"],
            grammar: || tree_sitter_java::LANGUAGE.into(),
            highlights: &[tree_sitter_java::HIGHLIGHTS_QUERY],
        }]
    }

    fn is_compiled(&self) -> bool {
        true
    }

    fn file_names(&self) -> FileNames {
        // These list dependencies too, but the build itself fetches those, so none is a manifest
        // that would have to be installed first.
        FileNames {
            build_files: &[
                "pom.xml",
                "build.gradle",
                "build.gradle.kts",
                "settings.gradle",
                "settings.gradle.kts",
            ],
            ..FileNames::default()
        }
    }

    fn syntax(&self) -> Syntax {
        Syntax {
            functions: &["method_declaration", "constructor_declaration"],
            containers: &[
                "class_declaration",
                "interface_declaration",
                "enum_declaration",
                "record_declaration",
            ],
            literals: &[
                "string_literal",
                "character_literal",
                "decimal_integer_literal",
                "hex_integer_literal",
                "octal_integer_literal",
                "binary_integer_literal",
                "decimal_floating_point_literal",
                "hex_floating_point_literal",
                "null_literal",
                "class_literal",
            ],
            variables: &["this"],
            member_lists: &["parameter", "field_declaration"],
            choices: const {
                &[
                    Choice::branch("if_statement"),
                    Choice::branch("ternary_expression"),
                ]
            },
            ..Syntax::default()
        }
    }

    fn semantics(&self, _dialect: &Dialect) -> Semantics {
        Semantics {
            inert: &["import_declaration"],
            inert_annotations: &[
                "@Override",
                "@SuppressWarnings",
                "@Deprecated",
                "@Nullable",
                "@NonNull",
            ],
            never_mutated: &["annotation", "assert_statement", "switch_label"],
            operations: &["binary_expression", "assignment_expression"],
            negations: &["unary_expression"],
            branches: &["if_statement", "ternary_expression"],
            bindings: &["instanceof_expression", "assignment_expression"],
            blocks: &["block", "constructor_body", "switch_block_statement_group"],
            calls: &["method_invocation", "object_creation_expression"],
            assignments: &["assignment_expression", "update_expression"],
            returns: &["return_statement"],
            raises: &["throw_statement"],
            closures: &["lambda_expression"],
            integers: &["decimal_integer_literal"],
            strings: &["string_literal"],
            booleans: ["false", "true"],
            empty_values: &[
                ("boolean", "false"),
                ("byte char short int long float double", "0"),
                ("", "null"),
            ],
            base_error: Some("RuntimeException"),
            empty_statement: "{}",
            ..Semantics::default()
        }
    }

    fn signs(&self) -> Signs {
        // JUnit's assertions are spelt as in many libraries, and so are among the shared signs.
        Signs {
            comment_marks: &["//", "/*"],
            imports: &["^import "],
            logging: &[r"^System\.(out|err)\.print\w*$", r"\.printStackTrace$"],
            suppressions: &[
                r"@Suppress(FB)?Warnings\b",
                r"//\s*(NOPMD|NOSONAR|CHECKSTYLE: ?OFF)\b",
            ],
            ..Signs::default()
        }
    }

    fn only_declares(&self, _file: &Parsed, statement: Node) -> bool {
        match statement.kind() {
            "package_declaration" | "import_declaration" | "module_declaration" => true,
            "interface_declaration" | "annotation_type_declaration" => {
                !holds(statement, &["block", "variable_declarator"])
            }
            _ => false,
        }
    }

    fn tests(&self, file: &Parsed) -> Vec<(String, Range<usize>)> {
        file.functions_where(|function| {
            function.is_named_as_test()
                || file
                    .lines_above(function)
                    .iter()
                    .any(|line| line.contains("@Test"))
        })
    }
}
