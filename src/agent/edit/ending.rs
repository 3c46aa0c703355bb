//! Ends a reply early: when its function is whole, or when it starts to repeat itself.

use crate::agent::outline::{self, is_blank, mentions};

/// The longest run of lines whose repeats are noticed.
const LONGEST_LOOP: usize = 12;

/// How much of `code` to keep, once it has moved on from the function `name`. A helper or a
/// constant that it uses and the file lacks may follow it; examples, tests and other functions may not.
pub fn after_function(code: &str, name: &str, neighbours: &[String]) -> Option<usize> {
    let lines: Vec<_> = code.lines().collect();
    let definitions = outline::definitions(&lines, 0..lines.len());
    let mut following = definitions.iter().skip_while(|d| d.name != name);
    let mut end = following.next()?.lines.end;
    loop {
        let next = (end..lines.len()).find(|&at| !is_aside(lines[at]))?;
        let is_called = |name: &str| lines[..end].iter().any(|line| mentions(line, name));
        let kept: String = code.split_inclusive('\n').take(end).collect();
        // Indentation misleads inside brackets, and a reply that runs on loses nothing.
        let is_open = kept.matches(['(', '[', '{']).count() > kept.matches([')', ']', '}']).count()
            || kept.ends_with("\\\n");
        if is_open
            || outline::constant(lines[next])
                .is_some_and(|name| is_called(name) && name == name.to_uppercase())
        {
            return None;
        }
        match following
            .next()
            .filter(|d| d.header == next && is_called(&d.name) && !neighbours.contains(&d.name))
        {
            Some(helper) => end = helper.lines.end,
            None => return Some(kept.len()),
        }
    }
}

/// How much of `code` to keep, once it has a line that is no comment.
pub fn after_line(code: &str) -> Option<usize> {
    let mut end = 0;
    code.split_inclusive('\n').find_map(|line| {
        end += line.len();
        (!is_aside(line)).then_some(end)
    })
}

fn is_aside(line: &str) -> bool {
    is_blank(line)
        || ["#", "//", "/*", "* ", "*/", "@"].iter().any(|mark| line.trim_start().starts_with(mark))
}

/// Whether `code` ends in a loop of lines that `original` does not have. Lines that differ only in
/// their numbers count as equal, after more turns, since a table looks like that too.
pub fn repeats(code: &str, original: &str) -> bool {
    let lines: Vec<_> = code.lines().filter(|line| !is_blank(line)).collect();
    let without_digits = |line: &str| line.replace(|c: char| c.is_ascii_digit(), "");
    let loops = |period: usize, turns: usize, same: &dyn Fn(&str, &str) -> bool| {
        let Some(tail) = lines.len().checked_sub(period * turns).map(|start| &lines[start..]) else {
            return false;
        };
        tail[..period].iter().any(|line| line.contains(char::is_alphabetic))
            && tail.iter().zip(&tail[period..]).all(|(a, b)| same(a, b))
            && !original.contains(&tail[period..].join("\n"))
    };
    (1..=LONGEST_LOOP).any(|period| {
        loops(period, if period == 1 { 6 } else { 4 }, &|a, b| a == b)
            || loops(period, 16, &|a, b| without_digits(a) == without_digits(b) && !original.contains(b))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(code: &str) -> Option<&str> {
        after_function(code, "f", &["f".into(), "old".into()]).map(|length| &code[..length])
    }

    #[test]
    fn a_reply_ends_with_its_function_and_the_new_helpers_that_it_calls() {
        let function = "def f():\n    '''\nText\n'''\n    return g(old())\n";
        let helper = format!("{function}\n# Helps.\ndef g():\n    pass\n");
        for open in [function, &helper, &format!("{function}\n# Examples\n")] {
            assert_eq!(kept(open), None);
        }
        for more in ["\n# Examples\nprint(f())\n", "def old():\n", "def test_f():\n"] {
            assert_eq!(kept(&format!("{function}{more}")), Some(function));
            assert_eq!(kept(&format!("{helper}{more}")), Some(helper.as_str()));
        }
        assert_eq!(kept("fn f() {\n    1\n}\nfn main() {\n"), Some("fn f() {\n    1\n}\n"));
    }

    #[test]
    fn a_line_at_the_margin_does_not_end_a_function_that_goes_on() {
        for code in [
            "def f():\n    a()\n# log\n    b()\n",
            "def f():\n    a = [\n1,\n",
            "def f():\n    return STEP\n\nSTEP = 1\n",
            "function f() {\n  return `\n}\ntext\n",
            "func f() {\nouter:\n\tfor {\n",
        ] {
            assert_eq!(kept(code), None, "{code}");
        }
    }

    #[test]
    fn a_loop_is_noticed_and_a_table_or_a_copy_is_not() {
        let looping = "    if a:\n        b()\n".repeat(4);
        let table = |rows| (0..rows).map(|row| format!("    x{row} = {row}\n")).collect::<String>();
        assert!(repeats(&looping, "") && repeats(&table(16), ""));
        assert!(!repeats(&looping, &looping) && !repeats(&table(10), "") && !repeats(&table(30), &table(30)));
        assert!(!repeats(&"}\n".repeat(9), ""));
    }
}
