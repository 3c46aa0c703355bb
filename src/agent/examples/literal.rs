//! Recognises literal values of Python and JavaScript. Nothing else from a request, a docstring or a
//! model gets into an example's command, so none of them can run code through it.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// The literal that `text` starts with: a number, a string, a keyword, or brackets around those.
pub fn at_start(text: &str) -> Option<&str> {
    static ATOM: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"^(-?(\d+(_\d+)*(\.\d+)?|\.\d+)([eE][-+]?\d+)?\b|"([^"\\\n]|\\.)*"|'([^'\\\n]|\\.)*'|(True|False|None|true|false|null|undefined)\b)"#,
        )
    });
    let mut at = 0;
    let mut closers = Vec::new();
    loop {
        let rest = &text[at..];
        let next = rest.chars().next()?;
        if let Some(closer) = closer_of(next) {
            closers.push(closer);
            at += 1;
        } else if closers.last() == Some(&next) {
            closers.pop();
            at += 1;
        } else if let Some(atom) = ATOM.find(rest) {
            at += atom.end();
        } else {
            at += separator_length(rest, *closers.last()?)?;
        }
        if closers.is_empty() {
            return Some(&text[..at]);
        }
    }
}

fn closer_of(opener: char) -> Option<char> {
    match opener {
        '(' => Some(')'),
        '[' => Some(']'),
        '{' => Some('}'),
        _ => None,
    }
}

/// The length of what `text` starts with, if that may stand between literals in brackets that
/// `closer` ends.
fn separator_length(text: &str, closer: char) -> Option<usize> {
    static BETWEEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^([\s,:]|[A-Za-z_][A-Za-z0-9_]* ?(?<mark>[=:]))"));
    let between = BETWEEN.captures(text)?;
    // A name may only be a keyword argument or an object's key.
    let is_allowed = match between.name("mark").map(|mark| mark.as_str()) {
        None => true,
        Some("=") => closer == ')',
        Some(_) => closer == '}',
    };
    is_allowed.then_some(between[0].len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_literals_are_recognised() {
        for literal in [
            "-1.5e3",
            r#""a \" )""#,
            "([1, (2,)], gnu=True)",
            "{a: null, '字': [.5]}",
        ] {
            assert_eq!(at_start(&format!("{literal}. More")), Some(literal));
        }
        for code in [
            "",
            "(x)",
            "(open('f'))",
            "(f'{x}')",
            "(`${x}`)",
            "(1 + 2)",
            "[1)",
            "(lambda: 1)",
            "(a=>1)",
            "('a'.b)",
            "3rd",
        ] {
            assert_eq!(at_start(code), None, "{code}");
        }
    }
}
