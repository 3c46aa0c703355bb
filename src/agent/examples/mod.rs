//! Finds the examples in a request or a docstring: a call with literal arguments, and its result.
//!
//! A wrong example would condemn correct code, so a sentence that could be read in two ways gives none.

mod callable;
mod literal;

use std::sync::LazyLock;

use regex::Regex;

pub use callable::Callable;

use crate::text::pattern;

const LONGEST: usize = 300;

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub name: String,
    /// With their parentheses.
    pub arguments: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expected {
    Value(String),
    /// An exception of this name.
    Error(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Example {
    pub call: Call,
    pub expected: Expected,
}

impl Call {
    /// Each call in `text`, with the text between it and the next.
    pub fn all_in(text: &str) -> Vec<(Self, &str)> {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?:^|[^A-Za-z0-9_(])(?<name>[A-Za-z_][A-Za-z0-9_]*)\("));
        let (mut found, mut at) = (Vec::new(), 0);
        while let Some(name) = NAME
            .captures_at(text, at)
            .and_then(|found| found.name("name"))
        {
            let arguments =
                literal::at_start(&text[name.end()..]).filter(|literal| literal.len() <= LONGEST);
            at = name.end() + arguments.map_or(1, str::len);
            found.push((
                name.start(),
                at,
                arguments.map(|arguments| Self {
                    name: name.as_str().into(),
                    arguments: one_line(arguments),
                }),
            ));
        }
        let ends = found
            .iter()
            .skip(1)
            .map(|(start, ..)| *start)
            .chain([text.len()]);
        found
            .iter()
            .zip(ends)
            .filter_map(|((_, at, call), end)| Some((call.clone()?, &text[*at..end])))
            .collect()
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.name, self.arguments)
    }

    /// Whether two spellings are of the same call.
    pub fn is_like(&self, other: &Self) -> bool {
        let plain = |call: &Self| call.text().replace(", ", ",").replace('\'', "\"");
        plain(self) == plain(other)
    }
}

/// Line breaks can only stand between the items of a literal.
fn one_line(literal: &str) -> String {
    literal.lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

impl Expected {
    /// The value that `text` starts with, if a sentence could end after it. "3 items" is no value.
    pub fn value(text: &str) -> Option<Self> {
        static EMPTY: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"^(?:an|the) empty (string|list|array)\b|^空(字符串|列表|数组)")
        });
        static END: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"^`?( *(\n|$|#|//)|[.,;!?](\s|$)|[。，；、)]|而不是| (and|but|instead|not|rather|because|since|so|too|again)\b)",
            )
        });
        let text = text.trim_start_matches('`');
        let (value, length) = match EMPTY.find(text) {
            Some(empty) if empty.as_str().ends_with(['g', '串']) => ("\"\"", empty.end()),
            Some(empty) => ("[]", empty.end()),
            None => literal::at_start(text).map(|literal| (literal, literal.len()))?,
        };
        let goes_on = text[length..]
            .strip_prefix([',', '、', '，'])
            .is_some_and(|rest| literal::at_start(rest.trim_start()).is_some());
        (END.is_match(&text[length..]) && !goes_on && length <= LONGEST)
            .then(|| Self::Value(one_line(value)))
    }
}

impl Example {
    /// As a criterion. [`in_request`] reads it back.
    pub fn text(&self) -> String {
        match &self.expected {
            Expected::Value(value) => format!("`{}` should return {value}", self.call.text()),
            Expected::Error(name) => format!("`{}` should raise {name}", self.call.text()),
        }
    }
}

const ARROW: &str = r"^`?\s*(#|//)?\s*(={1,3}>?|-{1,2}>|→|➞)\s*";

/// A request may also say what a call does now, so only the wording of a wish counts.
pub fn in_request(text: &str) -> Vec<Example> {
    static WISH: LazyLock<Regex> = LazyLock::new(|| {
        let subject = r"(^`?\s*|[,;] (but |and )?| but |(?i:\b(it|they|that|this|which)) )";
        let verb = r"(return|give|be|equal|(?<text>say|read|show|print)|produce|become)";
        pattern(&format!(
            r"(?:{subject}(should|must|ought to|needs? to|has to) |^`? (to |(?<bare>)))((?<raise>raise|throw) (an? )?`?|{verb} )|\b(I|we) (would )?(expect|want)(ed)? |[,;.] [Ee]xpected:? |(^`?\s*|[，,]\s*(它|但)?)(应该?|应当|需要)((?<throw>抛出)|返回|得到|为|是)\s*"
        ))
    });
    // "f(1) and f(2) return 3" is a complaint, unless something makes them.
    static MAKES: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)(^|[.;:,] |\n|please |and )(make|let|have) (sure (that )?)?`?[\w.]*$")
    });
    static INSTEAD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^`? (return|give|print|say|show|yield)s? [^\n]{1,80}? instead of ")
    });
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| pattern(ARROW));
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\b(currently|now|today|but|wrong|incorrect|bug|broken|fix\w*|fails?|instead|not|should|expected)\b|现在|目前|错|修|应",
        )
    });
    static SPECIFIES: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\b(add|implement|write|create|make|change|want|so that)\b|实现|添加|编写|让|使",
        )
    });
    static ERROR: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^([A-Z][A-Za-z]*)?(Error|Exception)(?-u:\b)"));

    let calls = Call::all_in(text);
    let expected = |index: usize| {
        // In "f(1) and f(2) should return 3", both share the ending.
        let is_joint =
            |after: &&str| ["and", ",", "和", "、"].contains(&after.trim_matches(['`', ' ']));
        let after = calls[index..]
            .iter()
            .map(|(_, after)| *after)
            .find(|after| !is_joint(after))?;
        let first = (0..index)
            .rev()
            .take_while(|&before| is_joint(&calls[before].1))
            .last()
            .unwrap_or(index);
        let is_operand = |before: &str| {
            before.trim_matches([' ', '`']).len() <= 2
                && before.contains(['+', '-', '*', '/', '%', '=', '<', '&', '|'])
                && !before.contains('\n')
        };
        if first > 0 && is_operand(calls[first - 1].1) {
            return None;
        }
        let is_made = text
            .match_indices(&calls[first].0.text())
            .any(|(at, _)| MAKES.is_match(&text[..at]));
        let is_wish = |wish: &regex::Captures| {
            wish.get_match().start() <= 100 && (is_made || wish.name("bare").is_none())
        };
        match WISH.captures_iter(after).find(is_wish) {
            Some(wish) if wish.name("raise").or(wish.name("throw")).is_some() => ERROR
                .find(&after[wish.get_match().end()..])
                .map(|name| Expected::Error(name.as_str().into())),
            // What a call "shows" is text, whatever it looks like.
            Some(wish) => Expected::value(&after[wish.get_match().end()..]).filter(|value| {
                wish.name("text").is_none()
                    || matches!(value, Expected::Value(value) if value.starts_with(['"', '\'']))
            }),
            None if INSTEAD.is_match(after) => {
                Expected::value(&after[INSTEAD.find(after)?.end()..])
            }
            None => Expected::value(
                &after[PLAIN
                    .find(after)
                    .filter(|_| SPECIFIES.is_match(text) && !COMPLAINT.is_match(text))?
                    .end()..],
            ),
        }
    };
    (0..calls.len())
        .filter_map(|index| {
            Some(Example {
                expected: expected(index)?,
                call: calls[index].0.clone(),
            })
        })
        .collect()
}

/// Doctests, and calls with an arrow or "returns" after them.
pub fn in_documentation(text: &str) -> Vec<Example> {
    static RESULT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"{ARROW}|^`?,? *(#|//)? *(should return|returns|gives) |^ *\n *"
        ))
    });
    let example = |(call, after): (Call, &str)| {
        let result = RESULT.find(after)?;
        let is_doctest = text.contains(&format!(">>> {}", call.text()));
        let value = after[result.end()..].trim_end().trim_end_matches("\"\"\"");
        Some(Example {
            expected: Expected::value(value)
                .filter(|_| is_doctest || !result.as_str().trim().is_empty())?,
            call,
        })
    };
    let all: Vec<_> = Call::all_in(text).into_iter().filter_map(example).collect();
    // One call with two results depends on what was called before it.
    let has_state = all.iter().any(|a| {
        all.iter()
            .any(|b| a.call == b.call && a.expected != b.expected)
    });
    if has_state { Vec::new() } else { all }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(examples: Vec<Example>) -> String {
        examples
            .iter()
            .map(Example::text)
            .collect::<Vec<_>>()
            .join("; ")
            .replace(" should return", "")
    }

    #[test]
    fn a_request_gives_what_it_wishes_for_and_never_what_it_complains_of() {
        for (request, expected) in [
            (
                "make `f('a b')` return `'a-b'` instead of 'ab'",
                "`f('a b')` 'a-b'",
            ),
            ("f(1) gives 3 instead of 2.", "`f(1)` 2"),
            ("f(1) -> 3, should be 2", "`f(1)` 2"),
            (
                "f([]) and f([0]) blow up. They should give an empty list.",
                "`f([])` []; `f([0])` []",
            ),
            ("add f: f(1) -> 2, f(2) -> [4]", "`f(1)` 2; `f(2)` [4]"),
            (
                "f(-1) must raise a ValueError",
                "`f(-1)` should raise ValueError",
            ),
            ("f(\"甲\") 应该返回 \"乙\"。", "`f(\"甲\")` \"乙\""),
            (
                "f(1) and f(2) give 3. They should give 4.",
                "`f(1)` 4; `f(2)` 4",
            ),
            ("Make f(1) and f(2) give 3", "`f(1)` 3; `f(2)` 3"),
            ("negative numbers make f(-1) return 3.", ""),
            ("f is broken: f(2) == 5", ""),
            ("f(7) should return 3, 1", ""),
            ("f(3) + f(4) should equal 25", ""),
            ("f(5) should show 5.00, and f(6) should yield [0]", ""),
            ("bug: f(1) == 3", ""),
            ("f(1) returns 3", ""),
            ("f(1) should not return 3", ""),
            ("f(1) should return 3 items", ""),
            ("f(1) crashes. The limit should be 5", ""),
            ("f(x) should return 3, and len(f(1)) should be 2", ""),
        ] {
            let examples = in_request(request);
            assert!(
                examples
                    .iter()
                    .all(|example| in_request(&example.text()) == [example.clone()]),
                "{request}"
            );
            assert_eq!(texts(examples), expected, "{request}");
        }
    }

    #[test]
    fn documentation_gives_its_doctests_and_arrows() {
        let text = "f(0)\n7\n>>> f(1)\n[1,\n 2]\n>>> f(2) == True\nf(3) # => 'c'\n>>> f(4)\n>>> f(5) % 2\n1\nf(6) returns None\"\"\"";
        assert_eq!(
            texts(in_documentation(text)),
            "`f(1)` [1, 2]; `f(2)` True; `f(3)` 'c'; `f(6)` None"
        );
        assert!(in_documentation(">>> f()\n1\n>>> f()\n2\n").is_empty());
    }
}
