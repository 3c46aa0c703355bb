//! Swaps the examples in Python's docstrings, which doctest runs as tests.

use std::collections::BTreeMap;

use tree_sitter::Node;

use super::Parsed;
use super::effects::parts;

/// `code` with the examples of `tests`. `None` if both have the same.
pub fn swap(code: &Parsed, tests: &Parsed) -> Option<String> {
    let own = first_statements(code);
    let wanted = first_statements(tests);
    let own_examples = examples(code, &own);
    let wanted_examples = examples(tests, &wanted);
    if own_examples == wanted_examples {
        return None;
    }
    let mut splices = Vec::new();
    for (owner, &first) in &own {
        if own_examples.get(owner) == wanted_examples.get(owner) {
            continue;
        }
        // An empty docstring stays, since it may be all that a function has.
        let mut docstring = "\"\"";
        if wanted_examples.contains_key(owner) {
            docstring = tests.text_of(wanted[owner]);
        }
        if is_docstring(first) {
            splices.push((first.byte_range(), docstring.to_string()));
            continue;
        }
        let start = first.start_byte();
        let before = &code.text()[start - first.start_position().column..start];
        let text = if before.trim().is_empty() {
            format!("{docstring}\n{before}")
        } else {
            format!("{docstring}; ")
        };
        splices.push((start..start, text));
    }
    Some(code.spliced(splices))
}

/// The first statement of each definition by its full name, and of the module by the empty name.
fn first_statements<'t>(file: &'t Parsed) -> BTreeMap<String, Node<'t>> {
    let mut bodies = vec![(String::new(), file.root())];
    for (name, node) in file.named_nodes() {
        bodies.extend(node.child_by_field_name("body").map(|body| (name, body)));
    }
    let mut firsts = BTreeMap::new();
    for (name, body) in bodies {
        let Some(&first) = parts(body).first() else {
            continue;
        };
        // A property's setter has the name of its getter, and the getter has the docstring.
        if !firsts.get(&name).copied().is_some_and(is_docstring) {
            firsts.insert(name, first);
        }
    }
    firsts
}

pub fn is_docstring(statement: Node) -> bool {
    statement.kind() == "expression_statement"
        && statement
            .named_child(0)
            .is_some_and(|inner| inner.kind() == "string")
}

/// The lines of the examples in each docstring that has some.
fn examples<'a>(
    file: &Parsed<'a>,
    firsts: &BTreeMap<String, Node>,
) -> BTreeMap<String, Vec<&'a str>> {
    let mut found: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (owner, &first) in firsts.iter().filter(|(_, first)| is_docstring(**first)) {
        let mut in_example = false;
        for line in file.text_of(first).trim_matches(['"', '\'']).lines() {
            // An example goes on until an empty line.
            in_example = (in_example || line.contains(">>>")) && !line.trim().is_empty();
            if in_example {
                found.entry(owner.clone()).or_default().push(line.trim());
            }
        }
    }
    found
}
