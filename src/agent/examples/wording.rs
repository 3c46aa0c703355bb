//! Reads what a request or a docstring says that a call should do.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Call, Example, Expected};
use crate::text::pattern;

/// A wish that starts more bytes after a call than this is about something else.
const WISH_DISTANCE: usize = 100;

/// The pattern of `==`, `=>`, `->` and the like after a call, also within a comment.
const ARROW: &str = r"^`?\s*(#|//)?\s*(={1,3}>?|-{1,2}>|→|➞)\s*";

/// Words such as "should return". The group `bare` is a verb with no "should", `raise` and `throw`
/// ask for an exception, and `text` is a verb that speaks of text.
static WISH: LazyLock<Regex> = LazyLock::new(|| {
    let subject = r"(^`?\s*|[,;] (but |and )?| but |(?i:\b(it|they|that|this|which)) )";
    let verb = r"(return|give|be|equal|(?<text>say|read|show|print)|produce|become)";
    pattern(&format!(
        r"(?:{subject}(should|must|ought to|needs? to|has to) |^`? (to |(?<bare>)))((?<raise>raise|throw) (an? )?`?|{verb} )|\b(I|we) (would )?(expect|want)(ed)? |[,;.] [Ee]xpected:? |(^`?\s*|[，,]\s*(它|但)?)(应该?|应当|需要)((?<throw>抛出)|返回|得到|为|是)\s*"
    ))
});

/// Words such as "make" before a call. "f(1) and f(2) return 3" is a complaint without them.
static MAKES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(^|[.;:,] |\n|please |and )(make|let|have) (sure (that )?)?`?[\w.]*$")
});

/// A complaint such as "gives 3 instead of", which ends in the right value.
static INSTEAD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^`? (return|give|print|say|show|yield)s? [^\n]{1,80}? instead of "));

/// An arrow, which says nothing of whether the value after it is right or wrong.
static PLAIN: LazyLock<Regex> = LazyLock::new(|| pattern(ARROW));

/// Words that show that a request may speak of wrong results.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(currently|now|today|but|wrong|incorrect|bug|broken|fix\w*|fails?|instead|not|should|expected)\b|现在|目前|错|修|应",
    )
});

/// Words that show that a request speaks of results that it wants.
static SPECIFIES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\b(add|implement|write|create|make|change|want|so that)\b|实现|添加|编写|让|使")
});

/// The name of an exception.
static ERROR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([A-Z][A-Za-z]*)?(Error|Exception)(?-u:\b)"));

/// What may stand between a call and its result in documentation.
static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"{ARROW}|^`?,? *(#|//)? *(should return|returns|gives) |^ *\n *"
    ))
});

/// The examples that a request wishes for. It may also say what a call does now, so only the wording
/// of a wish counts.
pub fn in_request(text: &str) -> Vec<Example> {
    let calls = Call::all_in(text);
    let mut examples = Vec::new();
    let mut text_before = "";
    // In "f(1) and f(2) should return 3", both share the ending.
    for group in calls.split_inclusive(|(_, after)| !is_conjunction(after)) {
        let (first, _) = &group[0];
        let (_, ending) = group[group.len() - 1];
        // In "f(3) + f(4) should equal 25", the value is not that of either call.
        if !is_operator(text_before)
            && let Some(expected) = wished_for(text, first, ending)
        {
            examples.extend(group.iter().map(|(call, _)| Example {
                call: call.clone(),
                expected: expected.clone(),
            }));
        }
        text_before = ending;
    }
    examples
}

/// Whether the text between two calls only joins them.
fn is_conjunction(between: &str) -> bool {
    ["and", ",", "和", "、"].contains(&between.trim_matches(['`', ' ']))
}

/// Whether the text between two calls makes one expression of them.
fn is_operator(between: &str) -> bool {
    between.trim_matches([' ', '`']).len() <= 2
        && between.contains(['+', '-', '*', '/', '%', '=', '<', '&', '|'])
        && !between.contains('\n')
}

/// What `request` wants of the calls that start with `first` and are followed by `ending`.
fn wished_for(request: &str, first: &Call, ending: &str) -> Option<Expected> {
    let is_made = request
        .match_indices(&first.text())
        .any(|(at, _)| MAKES.is_match(&request[..at]));
    let wish = WISH.captures_iter(ending).find(|wish| {
        wish.get_match().start() <= WISH_DISTANCE && (is_made || wish.name("bare").is_none())
    });
    if let Some(wish) = wish {
        return object_of(&wish, &ending[wish.get_match().end()..]);
    }
    if let Some(complaint) = INSTEAD.find(ending) {
        return Expected::value(&ending[complaint.end()..]);
    }
    let arrow = PLAIN.find(ending)?;
    // In a bug report an arrow may point to the wrong result, so it counts only in a request that
    // asks for something and complains of nothing.
    if !SPECIFIES.is_match(request) || COMPLAINT.is_match(request) {
        return None;
    }
    Expected::value(&ending[arrow.end()..])
}

/// The result at the start of `rest`, which follows a match of [`WISH`].
fn object_of(wish: &Captures, rest: &str) -> Option<Expected> {
    if wish.name("raise").is_some() || wish.name("throw").is_some() {
        return Some(Expected::Error(ERROR.find(rest)?.as_str().into()));
    }
    let expected = Expected::value(rest)?;
    // What a call "shows" is text, whatever it looks like.
    let is_string = matches!(&expected, Expected::Value(value) if value.starts_with(['"', '\'']));
    if wish.name("text").is_some() && !is_string {
        return None;
    }
    Some(expected)
}

/// The examples in documentation: doctests, and calls with an arrow or "returns" after them.
pub fn in_documentation(text: &str) -> Vec<Example> {
    let mut examples: Vec<Example> = Vec::new();
    for (call, after) in Call::all_in(text) {
        let Some(expected) = documented_result(text, &call, after) else {
            continue;
        };
        // One call with two results depends on what was called before it, and so may any other.
        if examples
            .iter()
            .any(|other| other.call == call && other.expected != expected)
        {
            return Vec::new();
        }
        examples.push(Example { call, expected });
    }
    examples
}

/// The result that `documentation` gives in the text `after` a call.
fn documented_result(documentation: &str, call: &Call, after: &str) -> Option<Expected> {
    let link = RESULT.find(after)?;
    // Only in a doctest is the next line the result.
    let is_doctest = documentation.contains(&format!(">>> {}", call.text()));
    if link.as_str().trim().is_empty() && !is_doctest {
        return None;
    }
    // The last example may share its line with the quotes that close the docstring.
    Expected::value(after[link.end()..].trim_end().trim_end_matches("\"\"\""))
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
