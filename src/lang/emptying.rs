//! Takes the bodies out of new functions, so that only their names are left.

use std::collections::BTreeSet;

use super::Parsed;

/// `text` with an empty body for each function that starts on one of `lines`. `None` if there is no
/// such function, or if its language would need a result of the right type.
pub fn with_functions_emptied(path: &str, text: &str, lines: &BTreeSet<usize>) -> Option<String> {
    if super::of(path)?.is_compiled() {
        return None;
    }
    let file = Parsed::new(path, text)?;
    let null = file.semantics.null?;
    let mut bodies = Vec::new();
    file.walk(|node| {
        let is_function = node.child_by_field_name("parameters").is_some()
            || node.child_by_field_name("parameter").is_some();
        if is_function
            && lines.contains(&node.start_position().row)
            && let Some(body) = node.child_by_field_name("body")
        {
            bodies.push(body.byte_range());
            return false;
        }
        true
    });
    if bodies.is_empty() {
        return None;
    }
    let mut emptied = text.to_owned();
    for body in bodies.into_iter().rev() {
        let has_braces = !file.semantics.has_indented_blocks && text[body.clone()].starts_with('{');
        emptied.replace_range(body, if has_braces { "{}" } else { null });
    }
    Some(emptied)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_functions_that_start_on_the_lines_lose_their_bodies() {
        let emptied = |path, text| with_functions_emptied(path, text, &BTreeSet::from([2, 3]));
        assert_eq!(
            emptied(
                "a.py",
                "def old():\n    return 1\nclass A:\n    def new(self):\n        return 2\n"
            )
            .unwrap(),
            "def old():\n    return 1\nclass A:\n    def new(self):\n        None\n"
        );
        assert_eq!(
            emptied(
                "a.js",
                "function old() { return 1 }\n\nfunction f(a) { return a }\nconst g = a => a\n"
            )
            .unwrap(),
            "function old() { return 1 }\n\nfunction f(a) {}\nconst g = a => null\n"
        );
        assert_eq!(
            emptied("a.py", "def old():\n    a = 1\n    return a\n"),
            None
        );
        assert_eq!(emptied("a.rs", "\n\nfn new() -> u8 { 1 }\n"), None);
    }
}
