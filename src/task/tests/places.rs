//! Finding the file.

use super::*;

/// The file that the model is shown first.
fn located(repo: &mut Fixture, request: &str) -> [String; 1] {
    let model = repo.script(&[&intent()]);
    repo.propose(request).unwrap();
    let prompt = &model.prompts()[0];
    [prompt
        .split_once("Files that may matter: ")
        .unwrap()
        .1
        .split([',', '\n'])
        .next()
        .unwrap()
        .into()]
}

#[test]
fn the_file_that_defines_a_name_outranks_those_that_use_it_in_every_language() {
    let files: [(&str, &[u8]); 8] = [
        (
            "users.py",
            b"# def tidyUp\ntidyUp(to_text(Render(), parseAll(), sum_up(), fold_in()))\ndef wrong(): pass\n",
        ),
        ("a.js", b"exports.tidyUp = (x) => x;\n"),
        ("b.ts", b"class B {\n  parseAll<T>(\n    a: T,\n  ) {}\n}\n"),
        ("c.rs", b"impl C {\n    pub(crate) const fn to_text() {}\n}\n"),
        ("d.go", b"package d\nfunc (d *D) Render() {}\n"),
        ("E.java", b"class E {\n  static int sum_up(int a)\n      throws X { return a; }\n}\n"),
        ("f.rb", b"def fold_in\nend\n"),
        ("data.py", b"\0tidyUp"),
    ];
    let mut repo = Fixture::new(&files);
    for (name, (path, _)) in [
        "tidyUp", "parseAll", "to_text", "Render", "sum_up", "fold_in",
    ]
    .iter()
    .zip(&files[1..])
    {
        assert_eq!(located(&mut repo, &format!("{name}() is wrong")), [*path]);
    }
}

#[test]
fn a_function_that_the_request_names_is_shown_and_a_guess_is_only_pointed_to() {
    let filler = "# Nothing.\n".repeat(300);
    let code = format!(
        "def cut_one():\n    return 1\ndef cut_two():\n    return 2\ndef guess():\n    return padding\n{filler}"
    );
    let mut repo = Fixture::new(&[("slug.py", code.as_bytes())]);
    let model = repo.script(&[&intent()]);
    repo.propose("cut_one and cut_two leave padding").unwrap();
    let opening = &model.prompts()[0];
    assert!(opening.contains("return 1") && opening.contains("return 2"));
    assert!(opening.contains("\nslug.py 5-6 guess") && !opening.contains("return padding"));
}

#[test]
fn a_failing_check_shows_the_place_and_a_damaged_index_is_built_again() {
    let policy = b"checks: {test: 'echo \"line 2, in shorten\"; false'}";
    let mut repo = Fixture::new(&[
        (config::PATH, policy),
        ("z.py", b"def shorten():\n    pass\n"),
    ]);
    assert_eq!(located(&mut repo, "it crashes"), ["z.py"]);
    let cache = repo.workspace.repo.local_folder().join("index");
    let whole = fs::read(&cache).unwrap();
    fs::write(&cache, &whole[..whole.len() - 3]).unwrap();
    assert_eq!(located(&mut repo, "it crashes"), ["z.py"]);
    assert_eq!(fs::read(&cache).unwrap(), whole);
}

#[test]
fn of_a_large_file_the_model_first_sees_one_function_and_then_an_outline_or_a_range() {
    let filler = |range: std::ops::Range<u32>| {
        range
            .map(|n| format!("def other_{n}():\n    return {n}\n\n\n"))
            .collect::<String>()
    };
    let file = |function: &str| format!("{}{function}\n\n{}", filler(0..500), filler(500..1000));
    let mut repo = Fixture::new(&[("slug.py", file(SLUG).as_bytes())]);
    let reads = call("read", json!({"path": "slug.py"}))
        + &call("read", json!({"path": "slug.py", "start": 5, "end": 6}));
    let (task, prompts) = repo.task(
        "trim in slugify",
        &[&reads, &intent(), &writes(GOOD), &review("on_course")],
    );
    assert!(prompts[0].contains(SLUG.trim()) && prompts[0].len() < 3000);
    assert!(prompts[1].contains("other_2 9-10") && prompts[1].contains("def other_1():"));
    assert_eq!(
        steps(&task)[..2],
        ["read slug.py: its outline", "read slug.py:5-6"]
    );
    assert_eq!(
        repo.committed("slug.py"),
        file(&format!("{GOOD}\n")).as_bytes()
    );
}
