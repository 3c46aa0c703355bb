//! Rust, whose tests may stand in the source file and in its documentation.

use std::ops::Range;

use similar::{DiffTag, TextDiff};
use tree_sitter::Node;

use super::answers::{Choice, Part};
use super::outline::Definition;
use super::test_settings::TestSettings;
use super::{
    DefinitionKind, Dialect, FileNames, InlineTests, Insertion, Language, Parsed, Semantics, Signs,
    SplitFile, Syntax,
};

pub struct Rust;

impl Language for Rust {
    fn dialects(&self) -> &'static [Dialect] {
        &[Dialect {
            tag: "rust",
            extensions: &["rs"],
            grammar: || tree_sitter_rust::LANGUAGE.into(),
            highlights: &[tree_sitter_rust::HIGHLIGHTS_QUERY],
        }]
    }

    fn file_names(&self) -> FileNames {
        FileNames {
            manifests: &["Cargo.toml", "Cargo.lock"],
            test_support: &["nextest.toml*", ".cargo/config.toml"],
            build_files: &["cargo.toml", "build.rs"],
            test_settings: &[TestSettings {
                file: "Cargo.toml",
                keys: &[
                    "test",
                    "lib.test",
                    "lib.doctest",
                    "lib.harness",
                    "package.autotests",
                    "profile.test",
                ],
            }],
            ..FileNames::default()
        }
    }

    fn syntax(&self) -> Syntax {
        Syntax {
            functions: &["function_item", "macro_definition"],
            containers: &["struct_item", "enum_item", "trait_item", "impl_item"],
            annotations: &["attribute_item"],
            literals: &[
                "string_literal",
                "raw_string_literal",
                "char_literal",
                "integer_literal",
                "float_literal",
                "negative_literal",
            ],
            variables: &["self"],
            member_lists: &["parameter", "field_declaration", "enum_variant"],
            choices: const {
                &[
                    Choice::branch("if_expression"),
                    Choice::entry("match_arm", Part::Field("pattern"), Part::Field("value")),
                ]
            },
            ..Syntax::default()
        }
    }

    fn semantics(&self, _dialect: &Dialect) -> Semantics {
        Semantics {
            inert: &["use_declaration", "visibility_modifier"],
            inert_annotations: &[
                "#[allow",
                "#[expect",
                "#[inline",
                "#[must_use",
                "#[derive",
                "#[doc",
                "#[deprecated",
            ],
            never_mutated: &[
                "attribute_item",
                "inner_attribute_item",
                "macro_invocation",
                "macro_definition",
                "array_type",
                "type_arguments",
                "enum_item",
            ],
            operations: &[
                "binary_expression",
                "compound_assignment_expr",
                "range_expression",
            ],
            negations: &["unary_expression"],
            branches: &["if_expression"],
            bindings: &["let_condition"],
            blocks: &["block"],
            calls: &["call_expression", "macro_invocation"],
            assignments: &["assignment_expression", "compound_assignment_expr"],
            returns: &["return_expression"],
            closures: &["closure_expression"],
            integers: &["integer_literal"],
            strings: &["string_literal", "raw_string_literal"],
            booleans: ["false", "true"],
            empty_values: &[
                ("bool", "false"),
                ("u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize", "0"),
                ("f32 f64", "0.0"),
                ("String", "String::new()"),
                ("&str", "\"\""),
                ("Option<", "None"),
                (
                    "Vec< HashMap< HashSet< BTreeMap< BTreeSet<",
                    "Default::default()",
                ),
            ],
            returns_last_expression: true,
            ..Semantics::default()
        }
    }

    fn signs(&self) -> Signs {
        Signs {
            comment_marks: &["//", "/*"],
            directives: &["#["],
            imports: &["^use "],
            assertions: &[r"\bpanic!"],
            exact_matchers: &["assert_eq"],
            vague_matchers: &["assert_ne", r"is_(ok|some|empty)\("],
            escapes: &["catch_unwind", r"#\[should_panic\]"],
            test_library_calls: &["^(len|unwrap|Some|Ok)$"],
            runner_detection: &[r"cfg!\(test\)"],
            caller_inspection: &[
                r"cfg\(not\(test\)\)",
                r"thread::current\(\)\.name",
                "Backtrace::",
                r"current_exe\(\)",
            ],
            always_equal: &[r"fn eq\(.*\s*\{\s*true\s*\}"],
            equality_tests: &["matches!", r"\.eq"],
            value_wrappers: &["^(Some|Ok|None|from|into|to_string|to_owned|vec)$"],
            logging: &[r"^((log|tracing)::)?(trace|debug|info|warn|error|e?print(ln)?|dbg)!$"],
            error_makers: &[
                r"\.(expect|context)$",
                "^(panic|unreachable|bail|ensure|anyhow)!$",
                "^Err$",
            ],
            suppressions: &[r"#!?\[(cfg_attr\(.*)?(allow|expect)\("],
            ..Signs::default()
        }
    }

    fn tests(&self, file: &Parsed) -> Vec<(String, Range<usize>)> {
        // The marks are loose, so that `#[tokio::test]` and `#[rstest]` count too.
        file.functions_where(|function| {
            function.is_named_as_test()
                || file
                    .lines_above(function)
                    .iter()
                    .any(|line| line.contains("test]") || line.contains("::test("))
                || file.line(function.header).contains("#[test]")
        })
    }

    fn other_definition(&self, node: Node) -> Option<DefinitionKind> {
        // `mod name;` only points at another file.
        let is_module = node.kind() == "mod_item" && node.child_by_field_name("body").is_some();
        is_module.then_some(DefinitionKind::Container)
    }

    fn definition_name(&self, node: Node, name: &str) -> String {
        if node.kind() == "impl_item" {
            format!("impl {name}")
        } else {
            name.into()
        }
    }

    fn break_function(&self, lines: &[&str], function: &Definition) -> Option<Insertion> {
        // A bare `panic!()` would make the rest unreachable, and warnings may be errors.
        Insertion::after_signature(lines, function, '{', "if true { panic!() }")
    }

    fn break_file(&self, lines: &[&str]) -> Insertion {
        Insertion::at_end(lines, "compile_error!(\"probe\");")
    }

    fn inline_tests(&self) -> Option<&'static dyn InlineTests> {
        Some(&Rust)
    }
}

impl InlineTests for Rust {
    fn split(&self, text: &str) -> SplitFile {
        let mut file = SplitFile::default();
        let mut copied = 0;
        for item in test_items(text) {
            let test = &text[item.clone()];
            file.code += &text[copied..item.start];
            // The test's line breaks stay, so that the code after it keeps its line numbers.
            file.code.extend(test.matches('\n'));
            file.tests += &format!("\n{test}\n");
            copied = item.end;
        }
        file.code += &text[copied..];
        file
    }

    /// The examples in the documentation are tests too, so they come from `tests_from`.
    fn join(&self, code_from: &SplitFile, tests_from: &SplitFile) -> String {
        let diff = TextDiff::from_lines(&tests_from.code, &code_from.code);
        let mut joined = String::new();
        for step in diff.ops() {
            let with_tests = &diff.old_slices()[step.old_range()];
            let with_code = &diff.new_slices()[step.new_range()];
            if step.tag() == DiffTag::Replace && is_edited_example(with_tests, with_code) {
                joined += &with_tests.concat();
            } else {
                joined += &with_code.concat();
            }
        }
        joined + &tests_from.tests
    }
}

/// The bytes of each outermost item that exists only for tests, with its attributes.
fn test_items(text: &str) -> Vec<Range<usize>> {
    const TEST_ATTRIBUTES: [&str; 3] = ["#[cfg(test)", "#[cfg(all(test,", "#[test]"];
    // The path only selects the grammar.
    let Some(file) = Parsed::new("a.rs", text) else {
        return Vec::new();
    };
    let root = file.root();
    let mut items = Vec::new();
    // An item's attributes are the nodes before it, so these two carry over until the item comes.
    let mut item_start = None;
    let mut is_test = false;
    for node in root.children(&mut root.walk()) {
        // A comment may stand between an attribute and its item, and must not be taken for the
        // item.
        if node.kind().ends_with("comment") {
            continue;
        }
        let start = *item_start.get_or_insert(node.start_byte());
        if node.kind() == "attribute_item" {
            let attribute = file.text_of(node).replace(' ', "");
            is_test |= TEST_ATTRIBUTES.iter().any(|own| attribute.starts_with(own));
            continue;
        }
        if is_test {
            items.push(start..node.end_byte());
        }
        item_start = None;
        is_test = false;
    }
    items
}

/// Whether two versions of some lines are documentation, in which the first has an example.
fn is_edited_example(example: &[&str], other: &[&str]) -> bool {
    let is_documentation = example.iter().chain(other).all(|line| {
        let text = line.trim_start();
        text.starts_with("///") || text.starts_with("//!")
    });
    let has_example = fences(example) > 0 || example.iter().any(|line| line.contains("assert"));
    // With another number of fences, swapping the lines could leave a code block open.
    is_documentation && has_example && fences(example) == fences(other)
}

/// How many of these lines open or close a code block.
fn fences(lines: &[&str]) -> usize {
    lines.iter().filter(|line| line.contains("```")).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_example_that_was_told_not_to_run_runs_again() {
        let version =
            |mark| Rust.split(&format!("/// ```{mark}\n/// f();\n/// ```\nfn f() {{}}\n"));
        assert_eq!(
            Rust.join(&version("no_run"), &version("")),
            version("").code
        );
    }

    #[test]
    fn code_gets_another_versions_tests_and_examples() {
        let version = |n| {
            Rust.split(&format!(
                "/// assert!(f() == {n});\n#[inline]\nfn f() -> u8 {{ {n} }}\n#[cfg(test)]\nmod t {{\n{n}\n}}\nfn g() {{}}\n"
            ))
        };
        assert_eq!(
            Rust.join(&version(2), &version(1)),
            "/// assert!(f() == 1);\n#[inline]\nfn f() -> u8 { 2 }\n\n\n\n\nfn g() {}\n\n#[cfg(test)]\nmod t {\n1\n}\n"
        );
    }
}
