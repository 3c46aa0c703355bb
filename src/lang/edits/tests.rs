use super::*;

/// The line of each reversal, with its text.
fn taken_back(path: &str, before: &str, after: &str) -> Vec<(usize, String)> {
    let found = reversals(path, before, after).into_iter();
    found.map(|one| (one.line, one.text)).collect()
}

#[test]
fn each_edit_is_taken_back_alone_in_any_language() {
    for (path, before) in [
        ("a.py", "def f():\n    return 1\ndef g():\n    return 2\n"),
        (
            "a.js",
            "function f() {\n  return 1; }\nfunction g() {\n  return 2; }\n",
        ),
        ("a.rs", "fn f() -> u8 {\n  1 }\nfn g() -> u8 {\n  2 }\n"),
        (
            "a.go",
            "package a; func f() int {\n return 1 }\nfunc g() int {\n return 2 }\n",
        ),
        (
            "A.java",
            "class A { int f() {\n return 1; }\nint g() {\n return 2; } }\n",
        ),
        ("a.rb", "def f\n  1 end\ndef g\n  2 end\n"),
        (
            "a.php",
            "function f() {\n  return 1; }\nfunction g() {\n  return 2; }\n",
        ),
        ("a.yaml", "f:\n  a: 1\ng:\n  a: 2"),
    ] {
        let after = before.replace('1', "3").replace('2', "4");
        assert_eq!(
            taken_back(path, before, &after),
            [(1, after.replace('3', "1")), (3, after.replace('4', "2"))],
            "{path}"
        );
    }
}

#[test]
fn a_line_that_is_altered_beside_another_edit_is_taken_back_first() {
    let before = "def f(a):\n    return round(a, 2)\n";
    let guard = "def f(a):\n    if a is None:\n        return 0\n";
    let after = format!("{guard}    return round(a, 1)\n");
    let without_rounding = format!("{guard}    return round(a, 2)\n");
    assert_eq!(
        taken_back("a.py", before, &after),
        [(3, without_rounding), (1, before.into())]
    );
}

#[test]
fn a_line_whose_old_form_needs_a_lost_name_is_not_taken_back_alone() {
    let before = "def f(a):\n    total = sum(a)\n    return total + 100\n";
    let after = "def f(a):\n    totals = max(a) - min(a) if a else 0\n    return totals + 100\n";
    assert_eq!(taken_back("a.py", before, after), [(1, before.into())]);
}

#[test]
fn hunks_that_need_each_other_are_one_edit() {
    for (path, before, after, line) in [
        (
            "a.py",
            "a = 1\ndef f():\n    return 2\n",
            "RATE = 3\na = 1\ndef f():\n    return RATE\n",
            3,
        ),
        (
            "a.py",
            "import math\ndef f(a):\n    return math.floor(a)\n",
            "def f(a):\n    return a\n",
            1,
        ),
        (
            "a.js",
            "function f() {\na();\nb();\nc();\n}\n",
            "function f() {\nif (a) {\na();\nb();\n}\nc();\n}\n",
            1,
        ),
        (
            "a.rb",
            "def f\n  check\n  load\n  save\nend\n",
            "def f\n  load\n  save\n  check\nend\n",
            1,
        ),
        (
            "a.go",
            "package a\nfunc f(s string) string {\n\treturn s\n}\n",
            "package a\nimport \"strings\"\nfunc f(s string) string {\n\treturn strings.ToLower(s)\n}\n",
            3,
        ),
    ] {
        assert_eq!(taken_back(path, before, after), [(line, before.into())]);
    }
}

#[test]
fn edits_that_no_test_could_need_are_left_out() {
    for (path, before, after) in [
        (
            "a.py",
            "def f(a):\n    raise ValueError('a')\n",
            "import os\n\ndef f(\n    a: int,\n) -> None:\n    '''Doc.'''\n    log.debug(a)  # Why.\n    raise ValueError(f\"b {a}\")\n",
        ),
        (
            "a.ts",
            "function f(a) { return 'a' }\n",
            "type A = 1;\nfunction f(a: A): string {\n  console.log(a);\n  return \"a\";\n}\n",
        ),
        (
            "a.js",
            "function f() {\n}\nmodule.exports = { f };\n",
            "function f() {\n}\nfunction g() {\n  f();\n}\nmodule.exports = { f, g };\n",
        ),
        (
            "a.rs",
            "fn f() {}\n#[test]\nfn t() { a(1); }\n",
            "/// Doc.\n#[inline]\npub fn f() { debug!(\"a\"); }\n#[test]\nfn t() { a(2); }\n",
        ),
        (
            "a.go",
            "package a\nfunc f() {\n}\n",
            "package a\nfunc f() {\n\tlog.Printf(\"a\")\n}\nfunc g() {\n\tf()\n}\n",
        ),
        (
            "A.java",
            "class A {\nvoid f() {}\nvoid unused() {}\n}\n",
            "import a.B;\nclass A {\n@Override\nvoid f() {}\n}\n",
        ),
        (
            "a.rb",
            "def f\n  raise 'a'\nend\n",
            "def f\n  puts 1\n  raise 'b'\nend\n",
        ),
        ("a.sql", "select 1;\n", "-- Why.\n\nselect   1;\n"),
        ("a.py", "", "a = 1\n"),
    ] {
        assert_eq!(taken_back(path, before, after), [], "{after}");
    }
}

#[test]
fn indentation_and_quotes_can_be_the_whole_edit() {
    let before = "def f(a):\n    for b in a:\n        g(b)\n        h(1)\n";
    for after in [before.replace("    h", "h"), before.replace('1', "'1'")] {
        assert_eq!(taken_back("a.py", before, &after), [(3, before.into())]);
    }
}

#[test]
fn a_removed_last_statement_is_placed_in_its_function() {
    let before = "def f():\n    a()\n    b()\n\ndef g():\n    b()\n";
    let after = "def f():\n    a()\n\ndef g():\n    b()\n";
    assert_eq!(taken_back("a.py", before, after), [(1, before.into())]);
}
