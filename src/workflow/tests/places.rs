//! Finding the file.

use super::*;

fn located(repo: &mut Fixture, request: &str) -> Vec<String> {
    repo.script(&[&reading(&[], &[])]);
    repo.propose(request).unwrap().intent.files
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
    for (name, (path, _)) in
        ["tidyUp", "parseAll", "to_text", "Render", "sum_up", "fold_in"].iter().zip(&files[1..])
    {
        assert_eq!(located(&mut repo, &format!("{name}() is wrong")), [*path]);
    }
}

#[test]
fn a_failing_check_shows_the_place_and_a_damaged_index_is_built_again() {
    let policy = b"checks: {test: 'echo \"line 2, in shorten\"; false'}";
    let mut repo = Fixture::new(&[(config::PATH, policy), ("z.py", b"def shorten():\n    pass\n")]);
    assert_eq!(located(&mut repo, "it crashes"), ["z.py"]);
    let cache = repo.workspace.repo.local_folder().join("index");
    let whole = fs::read(&cache).unwrap();
    fs::write(&cache, &whole[..whole.len() - 3]).unwrap();
    assert_eq!(located(&mut repo, "it crashes"), ["z.py"]);
    assert_eq!(fs::read(&cache).unwrap(), whole);
}
