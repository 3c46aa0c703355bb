//! JavaScript and TypeScript, with Jest, Vitest, Mocha, AVA and Node's own runner.

use std::ops::Range;

use tree_sitter::Node;

use super::answers::{Choice, Part};
use super::effects::parts;
use super::examples::{Caller, is_fraction, quoted};
use super::outline::Definition;
use super::syntax::{after_opening_brace, walk};
use super::test_settings::TestSettings;
use super::watch::Watched;
use super::{
    DefinitionKind, Dialect, FileNames, Insertion, Language, Parsed, Semantics, Signs, Syntax,
};
use crate::error::Result;

const HIGHLIGHTS: &[&str] = &[tree_sitter_javascript::HIGHLIGHT_QUERY];
/// TypeScript's query has only what it adds to JavaScript.
const TYPED_HIGHLIGHTS: &[&str] = &[
    tree_sitter_javascript::HIGHLIGHT_QUERY,
    tree_sitter_typescript::HIGHLIGHTS_QUERY,
];

/// The functions that declare a test, given its title.
const TEST_FUNCTIONS: [&str; 5] = ["test", "it", "xit", "xtest", "fit"];

pub struct JavaScript;

impl Language for JavaScript {
    fn dialects(&self) -> &'static [Dialect] {
        &[
            Dialect {
                tag: "javascript",
                extensions: &["js", "mjs", "cjs"],
                grammar: || tree_sitter_javascript::LANGUAGE.into(),
                highlights: HIGHLIGHTS,
            },
            Dialect {
                tag: "jsx",
                extensions: &["jsx"],
                grammar: || tree_sitter_javascript::LANGUAGE.into(),
                highlights: HIGHLIGHTS,
            },
            Dialect {
                tag: "typescript",
                extensions: &["ts", "mts", "cts"],
                grammar: || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
                highlights: TYPED_HIGHLIGHTS,
            },
            Dialect {
                tag: "tsx",
                extensions: &["tsx"],
                grammar: || tree_sitter_typescript::LANGUAGE_TSX.into(),
                highlights: TYPED_HIGHLIGHTS,
            },
        ]
    }

    fn file_names(&self) -> FileNames {
        FileNames {
            manifests: &[
                "package.json",
                "package-lock.json",
                "npm-shrinkwrap.json",
                "pnpm-lock.yaml",
                "yarn.lock",
                "bun.lock",
                "bun.lockb",
            ],
            tests: &["*.spec.*", "*.test-d.*"],
            test_support: &[
                "jest.*",
                "vitest.*",
                "vite.config.*",
                ".mocharc*",
                "mocha.*",
                "ava.config.*",
            ],
            build_files: &["package.json", "tsconfig.json"],
            declarations: &["*.d.ts", "*.d.mts", "*.d.cts"],
            test_settings: &[
                TestSettings {
                    file: "package.json",
                    keys: &["scripts", "jest", "mocha", "ava", "vitest"],
                },
                TestSettings {
                    file: "deno.json",
                    keys: &["tasks", "test"],
                },
            ],
        }
    }

    fn syntax(&self) -> Syntax {
        Syntax {
            functions: &[
                "function_declaration",
                "generator_function_declaration",
                "method_definition",
            ],
            containers: &[
                "class_declaration",
                "abstract_class_declaration",
                "interface_declaration",
                "enum_declaration",
                "type_alias_declaration",
            ],
            wrappers: &[
                "export_statement",
                "lexical_declaration",
                "variable_declaration",
                "expression_statement",
            ],
            annotations: &["decorator"],
            literals: &["string", "number", "template_string"],
            variables: &["template_substitution", "this"],
            member_lists: &["parameter", "property_signature"],
            choices: const {
                &[
                    Choice::branch("if_statement"),
                    Choice::branch("ternary_expression"),
                    Choice::entry("pair", Part::Field("key"), Part::Field("value")),
                    Choice::entry("switch_case", Part::Field("value"), Part::LastChild),
                ]
            },
        }
    }

    fn semantics(&self, dialect: &Dialect) -> Semantics {
        Semantics {
            inert: &[
                "import_statement",
                "type_annotation",
                "type_arguments",
                "type_parameters",
                "type_alias_declaration",
                "interface_declaration",
                "ambient_declaration",
                "function_signature",
                "accessibility_modifier",
            ],
            never_mutated: &["decorator", "literal_type", "enum_declaration"],
            operations: &["binary_expression", "augmented_assignment_expression"],
            negations: &["unary_expression"],
            branches: &["if_statement", "ternary_expression"],
            bindings: &["assignment_expression"],
            blocks: &["statement_block", "switch_case", "switch_default"],
            calls: &["call_expression", "new_expression"],
            assignments: &[
                "assignment_expression",
                "augmented_assignment_expression",
                "update_expression",
            ],
            returns: &["return_statement"],
            raises: &["throw_statement"],
            closures: &[
                "arrow_function",
                "function_expression",
                "generator_function",
            ],
            integers: &["number"],
            strings: &["string", "template_string"],
            lists: &["array"],
            booleans: ["false", "true"],
            // With the `!`, the type checker takes null for a value of any type.
            null: Some(if is_typed(dialect) { "null!" } else { "null" }),
            base_error: Some("Error"),
            empty_statement: "{}",
            ..Semantics::default()
        }
    }

    fn signs(&self) -> Signs {
        Signs {
            comment_marks: &["//", "/*"],
            imports: &["^import ", r"^const .*= require\("],
            assertions: &[r"\.should\b", r"\bt\.(is|equal|throws)\w*"],
            exact_matchers: &[r"\btoBe\("],
            vague_matchers: &[
                "toBe(Defined|Truthy|CloseTo|Greater|Less|InstanceOf|TypeOf)",
                "toContain",
                r"toMatch\(",
                r"expect\.any",
                r"\.not\.",
                r"assert\.(ok|not|match)",
                "typeof",
                r"\.includes\(",
            ],
            escapes: &[r"\.(fails|failing)\("],
            mocks: &[
                r"\b(spyOn|doMock|mock\.method)\(",
                r"^\s*\w+\.\w+ = (function|\(.*=>|\w+\.fn)",
            ],
            spies: &["spyOn"],
            spy_overrides: &[r"\.mock"],
            focus: &[
                // Each must start a statement, so that `model.fit(…)` and a mention in a string do not count.
                r"(?m)(^|[;{]|=>)\s*(it|test|describe|suite|context|specify)(\.\w+)*\.only(\.\w+)*\s*[(`]",
                r#"(?m)(^|[;{]|=>)\s*f(it|describe)(\.each\b|\(\s*["'`])"#,
                r#"(?m)(^|[;{]|=>)\s*(t\.)?(it|test|describe|suite)\(.*[{,]\s*only: *true\b"#,
            ],
            test_library_calls: &["^to(Be|Throw|Match|Have|Contain)", "^(it|function|each)$"],
            runner_detection: &[
                r"JEST_WORKER_ID|\bVITEST\w*|__vitest|NODE_TEST_CONTEXT|npm_lifecycle_event",
                r"typeof (global(This)?\.)?(jest|vi|it|describe|expect)\b",
                r"\bglobal(This)?( as any\))?\.(jest|it|describe|expect)\b",
                r"argv.*\b(mocha|jest|vitest)\b",
            ],
            caller_inspection: &[
                r#"NODE_ENV.*["']test"#,
                r#"env\.MODE.*["']test"#,
                r"Error\(\)\.stack",
                r#"require\(["'](node:)?assert"#,
            ],
            equality_tests: &[r"\.includes\("],
            logging: &[r"^console\.\w+$", r"^process\.emitWarning$"],
            suppressions: &[
                r"(//|/\*)\s*((es|ox)lint-disable|tslint:disable|biome-ignore|deno-lint-ignore)",
                r"(//|/\*)\s*@ts-(ignore|nocheck|expect-error)\b",
            ],
            ..Signs::default()
        }
    }

    fn only_declares(&self, file: &Parsed, statement: Node) -> bool {
        match statement.kind() {
            "empty_statement" | "hash_bang_line" => true,
            // An import without names is there for what it does as it loads.
            "import_statement" => statement
                .named_child(0)
                .is_some_and(|first| first.kind() != "string"),
            "export_statement" => exports_only_types(file, statement),
            kind => file.semantics.inert.contains(&kind),
        }
    }

    fn with_calls_watched(&self, file: &Parsed, functions: &[Watched]) -> Option<String> {
        let mut splices = Vec::new();
        for function in functions {
            if let Some((body, opening)) = watcher_call(file, function) {
                splices.push((body.start..body.start, opening));
                splices.push((body.end..body.end, "); }".into()));
            }
        }
        if splices.is_empty() {
            return None;
        }
        if is_typed(file.dialect) {
            // The watcher has no declared type, and a shebang must stay first.
            let shebang = file
                .root()
                .child(0)
                .filter(|first| first.kind() == "hash_bang_line");
            let top = shebang.map_or(0, |line| line.end_byte() + 1);
            splices.push((top..top, "// @ts-nocheck\n".into()));
        }
        Some(file.spliced(splices))
    }

    fn tests(&self, file: &Parsed) -> Vec<(String, Range<usize>)> {
        let mut tests = file.functions_where(Definition::is_named_as_test);
        file.walk(|node| {
            let Some(title) = test_title(file, node) else {
                return true;
            };
            tests.push((title, file.lines_of(node)));
            false
        });
        tests
    }

    fn other_definition(&self, node: Node) -> Option<DefinitionKind> {
        assigned_function(node).map(|_| DefinitionKind::Function)
    }

    fn docstring(&self, function: Node) -> Option<Range<usize>> {
        after_opening_brace(assigned_function(function).unwrap_or(function))
    }

    fn caller(
        &self,
        path: &str,
        _exists: &dyn Fn(&str) -> Result<bool>,
    ) -> Result<Option<Box<dyn Caller>>> {
        // The other dialects have to be compiled before Node can run them.
        if super::tag(path) != Some("javascript") {
            return Ok(None);
        }
        Ok(Some(Box::new(NodeModule { path: path.into() })))
    }

    fn break_file(&self, lines: &[&str]) -> Insertion {
        Insertion::at_end(lines, failure(lines))
    }
}

fn is_typed(dialect: &Dialect) -> bool {
    ["typescript", "tsx"].contains(&dialect.tag)
}

fn exports_only_types(file: &Parsed, export: Node) -> bool {
    if export.child(1).is_some_and(|word| word.kind() == "type") {
        return true;
    }
    parts(export).into_iter().all(|part| match part.kind() {
        "export_clause" => parts(part)
            .into_iter()
            .all(|name| file.text_of(name).starts_with("type ")),
        // This is the module that the names come from, which `export * from` has alone.
        "string" => export.named_child_count() > 1,
        kind => file.semantics.inert.contains(&kind),
    })
}

/// The bytes of a function's body, and the text before it that makes it the watcher's callback.
/// `None` if the body would mean something else there.
fn watcher_call(file: &Parsed, watched: &Watched) -> Option<(Range<usize>, String)> {
    let function = assigned_function(watched.node).unwrap_or(watched.node);
    let parameters = function
        .child_by_field_name("parameters")
        .or(function.child_by_field_name("parameter"))?;
    let body = function.child_by_field_name("body")?;
    let marks: Vec<_> = function
        .children(&mut function.walk())
        .map(|child| child.kind())
        .collect();
    let name = function
        .child_by_field_name("name")
        .map(|name| file.text_of(name));
    let names = bound_names(file, parameters);
    if marks.contains(&"*")
        || marks.contains(&"set")
        || name == Some("constructor")
        || redeclares(file, body, &names)
    {
        return None;
    }
    let has_receiver = match watched.node.kind() {
        "method_definition" | "field_definition" | "public_field_definition" => true,
        "pair" | "assignment_expression" => function.kind() != "arrow_function",
        _ => false,
    };
    let opening = format!(
        "{{ return globalThis.process.gitAgentWatch({}, globalThis, {}, [{}], {}() => ",
        watched.label,
        if has_receiver { "this" } else { "undefined" },
        names.join(", "),
        if marks.contains(&"async") {
            "async "
        } else {
            ""
        },
    );
    Some((body.byte_range(), opening))
}

/// The variables that parameters or a pattern declare, without those in defaults, keys and types.
fn bound_names<'a>(file: &Parsed<'a>, pattern: Node) -> Vec<&'a str> {
    let inner = match pattern.kind() {
        "identifier" | "shorthand_property_identifier_pattern" => {
            return vec![file.text_of(pattern)];
        }
        "formal_parameters" | "object_pattern" | "array_pattern" | "rest_pattern" => parts(pattern),
        "assignment_pattern" | "object_assignment_pattern" => {
            Vec::from_iter(pattern.child_by_field_name("left"))
        }
        "required_parameter" | "optional_parameter" => {
            Vec::from_iter(pattern.child_by_field_name("pattern"))
        }
        "pair_pattern" => Vec::from_iter(pattern.child_by_field_name("value")),
        _ => Vec::new(),
    };
    inner
        .into_iter()
        .flat_map(|part| bound_names(file, part))
        .collect()
}

/// Whether a body declares a parameter again with `var`. In a callback, that would hide its value.
fn redeclares(file: &Parsed, body: Node, parameters: &[&str]) -> bool {
    let mut declared = Vec::new();
    walk(body, |node| {
        let is_var = node
            .children(&mut node.walk())
            .any(|child| child.kind() == "var");
        if is_var {
            // A `for … in` loop has its variable on the left, and no declarator.
            declared.extend(node.child_by_field_name("left"));
            for declarator in parts(node) {
                declared.extend(declarator.child_by_field_name("name"));
            }
        }
        true
    });
    let mut names = declared
        .into_iter()
        .flat_map(|pattern| bound_names(file, pattern));
    names.any(|name| parameters.contains(&name))
}

/// The function that a variable, a field or a property is set to.
fn assigned_function(node: Node) -> Option<Node> {
    let field = match node.kind() {
        "variable_declarator" | "public_field_definition" | "field_definition" | "pair" => "value",
        "assignment_expression" => "right",
        _ => return None,
    };
    node.child_by_field_name(field)
        .filter(|value| ["arrow_function", "function_expression"].contains(&value.kind()))
}

/// The title of the test that `node` declares, without its quotes and backslashes.
fn test_title(file: &Parsed, node: Node) -> Option<String> {
    if node.kind() != "call_expression" {
        return None;
    }
    // Only the first name counts, so that `it.skip(…)` and `test.each(rows)(…)` are found too.
    let callee = file.text_of(node.child_by_field_name("function")?);
    if !TEST_FUNCTIONS.contains(&callee.split('.').next()?) {
        return None;
    }
    let title = node.child_by_field_name("arguments")?.named_child(0)?;
    if !["string", "template_string"].contains(&title.kind()) {
        return None;
    }
    let quoted = file.text_of(title);
    let unquoted = quoted.get(1..quoted.len().checked_sub(1)?)?;
    Some(unquoted.replace('\\', ""))
}

/// A statement that throws, with a semicolon if the file uses them.
///
/// Unlike `throw` it offends no linter: no code becomes unreachable, and there are no quotes.
fn failure(lines: &[&str]) -> &'static str {
    if lines.iter().any(|line| line.ends_with(';')) {
        "JSON.parse(String());"
    } else {
        "JSON.parse(String())"
    }
}

/// A file that Node can import, as an ES module or as CommonJS.
struct NodeModule {
    path: String,
}

impl Caller for NodeModule {
    fn command(&self, name: &str, script: &str) -> String {
        let file = serde_json::json!(format!("./{}", self.path));
        // A CommonJS file has its functions on the default export, or is that function itself.
        let code = format!(
            "import assert from \"node:assert\"; import * as m from {file}; \
             const {name} = m.{name} ?? m.default?.{name} ?? m.default; {script}"
        );
        format!("node --input-type=module -e {}", quoted(&code))
    }

    fn assert_returns(&self, call: &str, value: &str) -> String {
        if !is_fraction(value) {
            return format!("assert.deepStrictEqual(await {call}, {value})");
        }
        format!(
            "const r = await {call}; \
             assert.ok(typeof r == \"number\" && Math.abs(r - {value}) < 1e-9, `it returns ${{r}}`)"
        )
    }

    fn assert_raises(&self, call: &str, error: &str) -> String {
        // The async wrapper turns a plain throw into a rejection, so one form serves both kinds of
        // function.
        format!("await assert.rejects(async () => {call}, {{name: \"{error}\"}})")
    }
}
