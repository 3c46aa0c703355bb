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
        while let Some(name) = NAME.captures_at(text, at).and_then(|found| found.name("name")) {
            let arguments = literal::at_start(&text[name.end()..]).filter(|literal| literal.len() <= LONGEST);
            at = name.end() + arguments.map_or(1, str::len);
            found.push((
                name.start(),
                at,
                arguments
                    .map(|arguments| Self { name: name.as_str().into(), arguments: one_line(arguments) }),
            ));
        }
        let ends = found.iter().skip(1).map(|(start, ..)| *start).chain([text.len()]);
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
        static EMPTY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(?:an|the) empty (string|list|array)\b|^空(字符串|列表|数组)"));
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
        (END.is_match(&text[length..]) && length <= LONGEST).then(|| Self::Value(one_line(value)))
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
        let verb = r"(return|give|be|equal|say|read|show|print|yield|produce|become)";
        pattern(&format!(
            r"(?:{subject}(should|must|ought to|needs? to|has to) |^`? (to )?)((?<raise>raise|throw) (an? )?`?|{verb} )|\b(I|we) (would )?(expect|want)(ed)? |[,;.] [Ee]xpected:? |^`? (returns|gives|prints|says|shows|yields) [^\n]{{1,80}}? instead of |(^`?\s*|[，,]\s*(它|但)?)(应该?|应当|需要)((?<throw>抛出)|返回|得到|为|是)\s*"
        ))
    });
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| pattern(ARROW));
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\b(currently|now|today|but|wrong|incorrect|bug|instead|not|should|expected)\b|现在|目前|错|应",
        )
    });
    static ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([A-Z][A-Za-z]*)?(Error|Exception)(?-u:\b)"));

    let calls = Call::all_in(text);
    let expected = |index: usize| {
        // In "f(1) and f(2) should return 3", both share the ending.
        let is_joint = |after: &&str| ["and", ",", "和", "、"].contains(&after.trim_matches(['`', ' ']));
        let after = calls[index..].iter().map(|(_, after)| *after).find(|after| !is_joint(after))?;
        match WISH.captures(after).filter(|wish| wish.get_match().start() <= 100) {
            Some(wish) if wish.name("raise").or(wish.name("throw")).is_some() => {
                ERROR.find(&after[wish.get_match().end()..]).map(|name| Expected::Error(name.as_str().into()))
            }
            Some(wish) => Expected::value(&after[wish.get_match().end()..]),
            None => Expected::value(&after[PLAIN.find(after).filter(|_| !COMPLAINT.is_match(text))?.end()..]),
        }
    };
    (0..calls.len())
        .filter_map(|index| Some(Example { expected: expected(index)?, call: calls[index].0.clone() }))
        .collect()
}

/// Doctests, and calls with an arrow or "returns" after them.
pub fn in_documentation(text: &str) -> Vec<Example> {
    static RESULT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r"{ARROW}|^`?,? *(#|//)? *(should return|returns|gives) |^ *\n *"))
    });
    let example = |(call, after): (Call, &str)| {
        let result = RESULT.find(after)?;
        let is_doctest = text.contains(&format!(">>> {}", call.text()));
        let value = after[result.end()..].trim_end().trim_end_matches("\"\"\"");
        Some(Example {
            expected: Expected::value(value).filter(|_| is_doctest || !result.as_str().trim().is_empty())?,
            call,
        })
    };
    Call::all_in(text).into_iter().filter_map(example).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(examples: Vec<Example>) -> String {
        examples.iter().map(Example::text).collect::<Vec<_>>().join("; ").replace(" should return", "")
    }

    #[test]
    fn a_request_gives_what_it_wishes_for_and_never_what_it_complains_of() {
        for (request, expected) in [
            ("make `f('a b')` return `'a-b'` instead of 'ab'", "`f('a b')` 'a-b'"),
            ("f(1) gives 3 instead of 2.", "`f(1)` 2"),
            ("f(1) -> 3, should be 2", "`f(1)` 2"),
            ("f([]) and f([0]) blow up. They should give an empty list.", "`f([])` []; `f([0])` []"),
            ("add f: f(1) -> 2, f(2) -> [4]", "`f(1)` 2; `f(2)` [4]"),
            ("f(-1) must raise a ValueError", "`f(-1)` should raise ValueError"),
            ("f(\"甲\") 应该返回 \"乙\"。", "`f(\"甲\")` \"乙\""),
            ("bug: f(1) == 3", ""),
            ("f(1) returns 3", ""),
            ("f(1) should not return 3", ""),
            ("f(1) should return 3 items", ""),
            ("f(1) crashes. The limit should be 5", ""),
            ("f(x) should return 3, and len(f(1)) should be 2", ""),
        ] {
            let examples = in_request(request);
            assert!(
                examples.iter().all(|example| in_request(&example.text()) == [example.clone()]),
                "{request}"
            );
            assert_eq!(texts(examples), expected, "{request}");
        }
    }

    #[test]
    fn documentation_gives_its_doctests_and_arrows() {
        let text = "f(0)\n7\n>>> f(1)\n[1,\n 2]\n>>> f(2) == True\nf(3) # => 'c'\n>>> f(4)\n>>> f(5) % 2\n1\nf(6) returns None\"\"\"";
        assert_eq!(texts(in_documentation(text)), "`f(1)` [1, 2]; `f(2)` True; `f(3)` 'c'; `f(6)` None");
    }
}
