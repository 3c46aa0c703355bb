use super::*;

const TWO: &str =
    "import re\n\n\ndef a():\n    \"\"\"Doc.\"\"\"\n    return 1\n\n\n# Lead.\ndef b():\n    return 2\n";

fn rewrite(file: &str, reply: &str, request: &str) -> Result<String, String> {
    let lines: Vec<_> = file.lines().collect();
    apply(&lines, 0..lines.len(), reply, &Words::new(request, &[]))
}

#[test]
fn a_comment_in_place_of_code_is_refused() {
    for comment in [
        "# rest of the file unchanged",
        "// ... existing code ...",
        "# ...",
        "# 其余代码不变",
        "/* other methods remain the same */",
    ] {
        let refusal = rewrite(TWO, &format!("def a():\n    return 3\n{comment}\n"), "fix a").unwrap_err();
        assert!(refusal.contains("in place of real code"), "{comment}: {refusal}");
    }
    assert!(!elides("    # Other code calls this, so keep the rest of the name.") && !elides("    ..."));
}

#[test]
fn a_reply_with_one_function_replaces_only_that_function() {
    let expected = TWO.replace("import re\n", "import re\nimport os\n").replace("return 1", "return os");
    assert_eq!(rewrite(TWO, "import os\nimport io\ndef a():\n    return os\n", "fix a").unwrap(), expected);
    assert_eq!(
        rewrite(TWO, "def b():\n    return 3\n", "fix b").unwrap(),
        TWO.replace("return 2", "return 3")
    );
}

#[test]
fn a_reply_with_only_a_new_function_is_added_before_the_exports() {
    let file = "function a() {\n}\n\nmodule.exports = { a };\n";
    let expected = "function a() {\n}\n\nfunction b() {\n}\n\nmodule.exports = { a };\n";
    assert_eq!(rewrite(file, "function b() {\n}\n", "add b").unwrap(), expected);
}

#[test]
fn code_goes_only_when_the_request_says_so() {
    let without_b = "import re\n\n\ndef a():\n    \"\"\"Doc.\"\"\"\n    return 1\n";
    assert_eq!(rewrite(TWO, without_b, "remove b").unwrap(), without_b);
    assert_eq!(rewrite(TWO, without_b, "simplify a").unwrap(), TWO);
    assert_eq!(rewrite(TWO, "print(1)\n", "fix a").unwrap_err(), "it drops a");
    assert_eq!(
        rewrite("class A:\n  def b(s): 1\n  def c(s): 2\n", "class A:\n  def b(s): 3\n", "fix b")
            .unwrap_err(),
        "it drops c"
    );
    assert_eq!(rewrite(&"text\n".repeat(10), "text\n", "fix a typo").unwrap_err(), "it drops 9 of 10 lines");
    assert_eq!(rewrite(TWO, "\n", "fix a").unwrap_err(), "it is empty");
}

#[test]
fn tabs_stay_tabs() {
    let reply = "func a() {\n    if b {\n        c()\n    }\n}\n";
    assert_eq!(rewrite("func a() {\n\tc()\n}\n", reply, "fix a").unwrap(), reply.replace("    ", "\t"));
}

#[test]
fn a_method_keeps_its_depth_and_its_import_goes_to_the_top() {
    let file = ["import re", "class A:", "    def b(self):", "        return 1", "    def c(self): pass"];
    let new = apply(&file, 2..4, "import os\n\ndef b(self):\n    return os.sep\n", &Words::new("fix b", &[]));
    assert_eq!(
        new.unwrap(),
        "import re\nimport os\nclass A:\n    def b(self):\n        return os.sep\n    def c(self): pass\n"
    );
}

#[test]
fn no_reply_panics_or_loses_a_definition() {
    let mut random = fastrand::Rng::with_seed(3);
    let pieces = [
        "def a():",
        "def b():",
        "class C:",
        "    def d(self):",
        "    x = 1",
        "\ty",
        "",
        "'''",
        "}",
        "fn e() {",
        "# c",
        "import z",
        "\u{3000}字",
    ];
    let mut text = || {
        (0..random.usize(..10)).map(|_| format!("{}\n", random.choice(pieces).unwrap())).collect::<String>()
    };
    let names = |text: &str| {
        let lines: Vec<_> = text.lines().collect();
        outermost(&lines).into_iter().map(|d| d.name).collect::<Vec<_>>()
    };
    for _ in 0..3000 {
        let (file, reply) = (text(), text());
        if let Ok(new) = rewrite(&file, &reply, "fix it") {
            assert!(names(&file).iter().all(|name| new.contains(&format!(" {name}"))), "{file}---\n{reply}");
        }
    }
}

#[test]
fn a_verb_that_is_about_something_else_lets_nothing_go() {
    for request in ["replace spaces with dashes in b", "make b remove accents", "make b drop what a returns"]
    {
        assert_eq!(
            rewrite(TWO, "def b():\n    return 3\n", request).unwrap(),
            TWO.replace("return 2", "return 3")
        );
    }
    let script = "function a() {\n  1;\n}\n\nmodule.exports = { a };\n";
    assert_eq!(
        rewrite(script, "function a() {\n  2;\n}\n", "make a remove accents").unwrap(),
        script.replace('1', "2")
    );
}

#[test]
fn a_correct_whole_file_is_taken_as_it_is() {
    let cases = [
        (
            "@login_required\ndef index():\n    pass\n",
            "def index():\n    pass\n",
            "remove login_required from index",
        ),
        ("impl Stack {\n    fn a() {}\n}\n", "impl<T> Stack<T> {\n    fn a() {}\n}\n", "make Stack generic"),
        ("def recieve():\n    pass\n", "def receive():\n    pass\n", "fix the typo in the name recieve"),
        ("def h():\n    1\n\ndef a():\n    h()\n", "def a():\n    1\n", "inline the helper into a"),
        ("function a() {\n}\nmodule.exports = { a };\n", "export function a() {\n}\n", "use ES modules"),
        (
            "import os\n\ndef a():\n    os.sep\n",
            "from pathlib import Path\n\ndef a():\n    Path()\n",
            "use pathlib",
        ),
        ("A = 1 \\\n    2\n", "A = 1 \\\n    2\nall:\n\ttrue\n", "add a target"),
        ("func a() {\n\tb()\n}\n", "func a() {\n\tb(`\n    text`)\n}\n", "pass a text"),
        ("def a(s):\n    1\n", "def a(s):\n    # Empty strings stay unchanged\n    2\n", "fix a"),
    ];
    for (file, reply, request) in cases {
        assert_eq!(rewrite(file, reply, request).unwrap(), reply, "{request}");
    }
}

#[test]
fn an_import_that_the_reply_still_needs_is_kept() {
    let file = "from typing import List\n\ndef a(x: List):\n    return 1\n";
    assert_eq!(rewrite(file, "def a(x: List):\n    return 2\n", "fix a").unwrap(), file.replace('1', "2"));
}

#[test]
fn a_part_can_go_bring_a_long_import_and_repeat_no_other_part() {
    let file = ["import re", "", "def old():", "    pass", "", "def other():", "    pass"];
    let part = |reply, request| apply(&file, 2..4, reply, &Words::new(request, &[]));
    assert_eq!(part("", "remove old").unwrap(), "import re\n\ndef other():\n    pass\n");
    assert!(
        part("from a import (\n    b,\n)\n\ndef old():\n    b\n", "fix old")
            .unwrap()
            .starts_with("import re\nfrom a import (\n    b,\n)\n\ndef old")
    );
    assert!(
        part("def old():\n    1\ndef other():\n    2\n", "fix old").unwrap_err().contains("already defined")
    );
}

fn part(file: &str, scope: Range<usize>, reply: &str) -> Result<String, String> {
    apply(&file.lines().collect::<Vec<_>>(), scope, reply, &Words::new("fix b", &[]))
}

#[test]
fn a_method_that_comes_back_in_its_class_or_unindented_takes_only_its_own_place() {
    let file = "class A:\n    def b(s):\n        return 1\n    def c(s): pass\n";
    let wrapped = "class A:\n    def c(s): ...\n    def b(s):\n        return 2\n";
    assert_eq!(part(file, 1..3, wrapped).unwrap(), file.replace('1', "2"));
    assert_eq!(
        part(file, 1..3, "def b(s):\n    return '''x\ny'''").unwrap(),
        file.replace('1', "'''x\ny'''")
    );
    assert!(part(file, 1..3, "def b_fixed(s):\n    return 2").unwrap().contains("def b(s)"));
}

#[test]
fn an_import_goes_where_its_language_takes_it() {
    let go = "package m\n\nimport (\n\t\"os\"\n)\n\nvar x = 1\n\nfunc b() {\n}\n";
    let new = part(go, 8..10, "package m\n\nimport \"io\"\n\nfunc b() {\n}\n").unwrap();
    assert_eq!(new, go.replace("\n)\n", "\n)\nimport \"io\"\n"));
    let future = "from __future__ import annotations\n";
    let python = "import os\ndef b():\n    pass\n";
    assert_eq!(
        part(python, 1..3, &format!("{future}def b():\n    pass")).unwrap(),
        format!("{future}{python}")
    );
}
