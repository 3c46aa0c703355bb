//! Rust, whose tests may stand in the source file and in its documentation.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use similar::{DiffTag, TextDiff};
use tree_sitter::Node;

use super::answers::{Choice, Part};
use super::effects::parts;
use super::syntax::holds;
use super::test_settings::TestSettings;
use super::{
    DefinitionKind, Dialect, FileNames, InlineTests, Insertion, Language, Parsed, Semantics, Signs,
    SplitFile, Syntax,
};
use crate::text::pattern;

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

    fn is_compiled(&self) -> bool {
        true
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

    fn only_declares(&self, _file: &Parsed, statement: Node) -> bool {
        const DECLARATIONS: [&str; 10] = [
            "attribute_item",
            "inner_attribute_item",
            "use_declaration",
            "extern_crate_declaration",
            "mod_item",
            "struct_item",
            "enum_item",
            "union_item",
            "type_item",
            "trait_item",
        ];
        const CODE: [&str; 5] = [
            "function_item",
            "const_item",
            "static_item",
            "macro_invocation",
            "macro_definition",
        ];
        DECLARATIONS.contains(&statement.kind()) && !holds(statement, &CODE)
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
        for (module, item) in test_items(text) {
            let test = &text[item.clone()];
            file.code += &text[copied..item.start];
            // The test's line breaks stay, so that the code after it keeps its line numbers.
            file.code.extend(test.matches('\n'));
            let test = format!("\n{test}\n");
            file.tests += &test;
            *file.by_module.entry(module).or_default() += &test;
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
        with_tests_in_modules(&joined, tests_from)
    }
}

/// `code` with tests at the end of the modules that they came from. Those of a module that it lacks
/// are left out, as the tests of a file that it lacks would be.
fn with_tests_in_modules(code: &str, tests_from: &SplitFile) -> String {
    // The path only selects the grammar.
    let Some(file) = Parsed::new("a.rs", code) else {
        return code.into();
    };
    let mut ends = vec![(String::new(), code.len())];
    for (name, node) in file.named_nodes() {
        if node.kind() == "mod_item" && file.text_of(node).ends_with('}') {
            ends.push((name, node.end_byte() - 1));
        }
    }
    let mut splices = Vec::new();
    for (module, end) in ends {
        if let Some(tests) = tests_from.by_module.get(&module) {
            splices.push((end..end, tests.clone()));
        }
    }
    file.spliced(splices)
}

/// The bytes of each outermost item that exists only for tests, with its attributes, after the full
/// name of its module.
fn test_items(text: &str) -> Vec<(String, Range<usize>)> {
    let Some(file) = Parsed::new("a.rs", text) else {
        return Vec::new();
    };
    if is_marked_inside(&file, file.root()) {
        return vec![(String::new(), 0..text.len())];
    }
    let mut items = Vec::new();
    let mut modules = vec![(String::new(), file.root())];
    while let Some((module, body)) = modules.pop() {
        // An item's attributes are the nodes before it, so these two carry over until it comes.
        let mut item_start = None;
        let mut is_test = false;
        for node in body.named_children(&mut body.walk()) {
            // Any comment may stand between an attribute and its item, but only documentation is
            // part of the item.
            if node.kind().ends_with("comment") {
                if node.child_by_field_name("outer").is_some() {
                    item_start.get_or_insert(node.start_byte());
                }
                continue;
            }
            let start = *item_start.get_or_insert(node.start_byte());
            if node.kind() == "attribute_item" {
                is_test |= marks_test(&file, node);
                continue;
            }
            let inner = inline_module(&file, node);
            if is_test || inner.is_some_and(|(_, body)| is_marked_inside(&file, body)) {
                items.push((module.clone(), start..node.end_byte()));
            } else if let Some((name, body)) = inner {
                let full_name = format!("{module}.{name}");
                modules.push((full_name.trim_start_matches('.').into(), body));
            }
            item_start = None;
            is_test = false;
        }
    }
    items.sort_by_key(|(_, bytes)| bytes.start);
    items
}

/// The name and the body of a module that is written out in the file.
fn inline_module<'a, 't>(file: &Parsed<'a>, node: Node<'t>) -> Option<(&'a str, Node<'t>)> {
    if node.kind() != "mod_item" {
        return None;
    }
    let name = file.text_of(node.child_by_field_name("name")?);
    Some((name, node.child_by_field_name("body")?))
}

/// Whether a file or a module's body says `#![cfg(test)]`.
fn is_marked_inside(file: &Parsed, body: Node) -> bool {
    parts(body)
        .into_iter()
        .any(|node| node.kind() == "inner_attribute_item" && marks_test(file, node))
}

/// Whether an attribute makes its item a test, or has it compiled for tests alone.
fn marks_test(file: &Parsed, attribute: Node) -> bool {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^#!?\[(cfg\((all\(([^()]*,)?)?test[,)]",
            r"|(\w+::)*((\w+_)?test|rstest|proptest|test_case|quickcheck)[\](])",
        ))
    });
    MARK.is_match(&file.text_of(attribute).replace(char::is_whitespace, ""))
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
    fn nested_tests_go_back_into_their_own_module() {
        let version = |n| {
            Rust.split(&format!("mod a {{\nmod b {{\n/// Doc.\n#[tokio::test]\nasync fn t() {{ {n} }}\nfn f() {{ {n} }}\n}}\nmod c {{ #![cfg(test)] fn u() {{ {n} }} }}\n}}\n"))
        };
        assert_eq!(
            version(1).code,
            "mod a {\nmod b {\n\n\n\nfn f() { 1 }\n}\n\n}\n"
        );
        assert_eq!(
            Rust.join(&version(1), &version(2)),
            "mod a {\nmod b {\n\n\n\nfn f() { 1 }\n\n/// Doc.\n#[tokio::test]\nasync fn t() { 2 }\n}\n\n\nmod c { #![cfg(test)] fn u() { 2 } }\n}\n"
        );
    }

    #[test]
    fn only_what_is_compiled_for_tests_alone_is_taken_out() {
        for mark in [
            "#![cfg(test)]",
            "#[cfg(all(unix, test))]",
            "#[rstest]",
            "#[sqlx::test(a)]",
        ] {
            assert_eq!(
                Rust.split(&format!("{mark} fn f() {{}}")).code,
                "",
                "{mark}"
            );
        }
        for mark in [
            "#[cfg(not(test))]",
            "#[cfg(any(test, unix))]",
            "#[cfg_attr(test, a)]",
            "#[latest]",
        ] {
            assert_eq!(
                Rust.split(&format!("{mark} fn f() {{}}")).tests,
                "",
                "{mark}"
            );
        }
    }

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
