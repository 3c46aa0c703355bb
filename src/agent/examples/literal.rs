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
    // Inside brackets, a name may only be a keyword argument or an object's key.
    static BETWEEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^([\s,:]|[A-Za-z_][A-Za-z0-9_]* ?(?<mark>[=:]))"));
    let (mut at, mut closers) = (0, Vec::new());
    loop {
        let rest = &text[at..];
        let next = rest.chars().next()?;
        at += match "([{".find(next) {
            Some(kind) => {
                closers.push([')', ']', '}'][kind]);
                1
            }
            None if closers.pop_if(|closer| *closer == next).is_some() => 1,
            None => match ATOM.find(rest) {
                Some(atom) => atom.end(),
                None => {
                    let between = BETWEEN.captures(rest)?;
                    let place = between
                        .name("mark")
                        .map(|mark| if mark.as_str() == "=" { ')' } else { '}' });
                    closers
                        .last()
                        .filter(|&&closer| place.is_none_or(|place| place == closer))?;
                    between[0].len()
                }
            },
        };
        if closers.is_empty() {
            return Some(&text[..at]);
        }
    }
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
