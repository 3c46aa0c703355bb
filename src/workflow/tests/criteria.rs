//! Examples that run, invented tests and the one question.

use super::*;
use crate::record::{Origin, Outcome};

const NO_CHECKS: (&str, &[u8]) = (config::PATH, b"checks: {}\nlimits: {candidates: 2}");

#[test]
fn an_example_in_the_request_is_a_check_and_its_failure_says_what_came_back() {
    let mut repo = Fixture::new(&[NO_CHECKS]);
    let looping = "def slugify(text):\n    while True: pass";
    let replies =
        [&reading(&["slug.py"], &[]), looping, BAD, &review("on_course"), GOOD, &review("on_course")];
    let (task, prompts) = repo.task("slugify(\" it's $HOME \") should return \"it's $HOME\"", &replies);
    assert_eq!(task.listed.stop_reason, Some(StopReason::Verified));
    assert!(prompts[4].contains("but:\nit returns None"), "{}", prompts[4]);
    let result = &task.evidence.unwrap().verifier_result[0];
    assert_eq!((result.before, result.after), (Outcome::Failed, Outcome::Passed));
}

#[test]
fn examples_reach_into_packages_and_scripts_and_one_that_cannot_run_stays_words() {
    let files: [(&str, &[u8]); 6] = [
        NO_CHECKS,
        ("src/pkg/__init__.py", b""),
        (
            "src/pkg/a.py",
            b"def half(n):\n    '''\n    >>> half(1)\n    0.5\n    >>> half(4)\n    9\n    '''\n    pass\n",
        ),
        ("b.js", b"function twice(n) {\n  return n;\n}\nmodule.exports = { twice };\n"),
        ("c.js", b"function hidden(n) {\n  return n;\n}\n"),
        ("d.py", b"import not_installed\ndef thrice(n):\n    return n\n"),
    ];
    let half = "def half(n):\n    if n < 0: raise KeyError\n    return n / 2";
    for (request, path, code, checks) in [
        ("implement half. half(4) should be 2, and half(-1) must raise KeyError", "src/pkg/a.py", half, 3),
        ("twice(2) should return [4]", "b.js", "function twice(n) {\n  return [2 * n];\n}", 1),
        ("hidden(2) should return 4", "c.js", "function hidden(n) {\n  return 4;\n}", 0),
        ("thrice(2) should return 6", "d.py", "def thrice(n):\n    return 6", 0),
    ] {
        let mut repo = Fixture::new(&files);
        let (task, _) = repo.task(request, &[&reading(&[path], &[]), code, &review("on_course")]);
        let expected = if checks > 0 { StopReason::Verified } else { StopReason::Unverified };
        assert_eq!(
            (task.listed.stop_reason, task.intent.checks().count()),
            (Some(expected), checks),
            "{}",
            task.text()
        );
        assert!(
            task.intent.success_criteria.iter().any(|criterion| criterion.origin == Some(Origin::Request))
        );
    }
}

#[test]
fn an_invented_test_ranks_candidates_and_never_condemns_one() {
    let old = "import unittest\nfrom slug import slugify\n\nclass T(unittest.TestCase):\n    def test_plain(self):\n        assert slugify('a') == 'a'\n";
    let policy = b"checks: {test: python3 -m unittest}\nlimits: {candidates: 2}";
    let test = |wanted: &str| format!("def test_new(self):\n    assert slugify(' a ') == '{wanted}'");
    let (idle, left) = (test(" a "), GOOD.replace("strip", "lstrip"));
    for (wanted, is_kept) in [("a", true), ("nonsense", false)] {
        let mut repo = Fixture::new(&[("test_slug.py", old.as_bytes()), (config::PATH, policy)]);
        let replies = [&reading(&["slug.py"], &[]), &idle, &test(wanted), &left, GOOD, &review("on_course")];
        let (task, _) = repo.task("trim in slugify", &replies);
        assert_eq!(task.listed.stop_reason, Some(StopReason::Verified), "{}", task.text());
        let tests = String::from_utf8(repo.committed("test_slug.py")).unwrap();
        assert!(tests.starts_with(old) && tests.contains("    def test_new") == is_kept);
        assert!(task.text().contains("invented"));
        assert_eq!(task.evidence.unwrap().invented_tests == ["test_slug.py: test_new"], is_kept);
    }
}

const VAGUE: &str = "make slugify handle spaces";

fn settled(behaviour: &str) -> String {
    json!({"behaviour": behaviour, "assumption": "Spaces are plain."}).to_string()
}

#[test]
fn readings_that_run_differently_give_a_question_whose_answer_becomes_a_check() {
    let mut repo = Fixture::new(&[NO_CHECKS]);
    let calls = json!({"calls": ["slugify(open('x'))", "slugify('a')", "slugify(' a')"]}).to_string();
    let dashes = "def slugify(text):\n    return text.replace(' ', '-')";
    let replies = [
        &reading(&["slug.py"], &[]),
        &settled("They are trimmed."),
        &settled("Each becomes a dash."),
        &calls,
        GOOD,
        dashes,
    ];
    let (task, _) = repo.task(VAGUE, &replies);
    assert_eq!(
        (task.listed.stop_reason, task.listed.changed_files.len()),
        (Some(StopReason::NeedsAnswer), 0)
    );
    assert!(task.text().contains("  2. `slugify(' a')` should return '-a'"), "{}", task.text());

    let answer = |repo: &Fixture, words| revise(&repo.workspace, repo.subject(), words, Options::default());
    assert!(answer(&repo, "3").unwrap_err().message.contains("no choice 3"));
    repo.script(&[&reading(&["slug.py"], &[]), GOOD, dashes, &review("on_course")]);
    let task = answer(&repo, "2").unwrap();
    assert_eq!(
        (task.listed.stop_reason, task.intent.turns[1].trigger),
        (Some(StopReason::Verified), Trigger::Answer)
    );
    assert_eq!(repo.committed("slug.py"), format!("{dashes}\n").as_bytes());
}

#[test]
fn readings_that_agree_ask_nothing_and_yes_assumes_the_likelier() {
    let mut repo = Fixture::new(&[NO_CHECKS]);
    let first = [reading(&["slug.py"], &[]), settled("Outer blanks are trimmed.")];
    repo.script(&[&first[0], &first[1], &settled("The outer blanks are trimmed")]);
    assert_eq!(repo.propose(VAGUE).unwrap().intent.question, None);

    repo.script(&[&first[0], &first[1]]);
    let intent = Proposal::new(
        &repo.workspace,
        Request {
            text: VAGUE.into(),
            options: Options { assume: true, ..Options::default() },
            ..Request::default()
        },
    )
    .unwrap()
    .intent;
    assert_eq!((intent.question, intent.assumptions), (None, vec!["Outer blanks are trimmed.".into()]));
}

#[test]
fn an_answer_at_the_terminal_is_a_criterion_before_anything_is_committed() {
    let mut repo = Fixture::new(&[NO_CHECKS]);
    let understood = reading(&["slug.py"], &[]);
    repo.script(&[
        &understood,
        &settled("They are trimmed."),
        &settled("Each becomes a dash."),
        "{\"calls\": []}",
        &understood,
    ]);
    let mut proposal = repo.propose(VAGUE).unwrap();
    proposal.answer("2").unwrap();
    assert!(proposal.intent.open_question().is_none());
    assert_eq!(proposal.intent.success_criteria[0].text, "Each becomes a dash.");
}

#[test]
fn a_revision_may_rename_a_function_with_examples_and_keeps_to_the_listed_files() {
    let mut repo = Fixture::new(&[NO_CHECKS, ("old.py", SLUG.as_bytes())]);
    let both = reading(&["old.py", "slug.py"], &[]);
    repo.script(&[&both, GOOD, &review("on_course")]);
    let (text, files) = ("slugify(' a') should return 'a'".into(), vec!["old.py".into()]);
    Proposal::new(&repo.workspace, Request { text, files, id: Some("t".into()), ..Request::default() })
        .unwrap()
        .start()
        .unwrap();
    repo.script(&[&both, &GOOD.replace("slugify", "trim"), &review("on_course")]);
    let task = revise(&repo.workspace, repo.subject(), "rename slugify to trim", Options::default()).unwrap();
    assert_eq!((task.listed.changed_files, task.intent.checks().count()), (vec!["old.py".into()], 0));
    assert!(repo.committed("old.py").starts_with(b"def trim"));
}

#[test]
fn a_note_that_is_only_an_example_becomes_one_criterion() {
    let mut repo = Fixture::new(&[]);
    repo.task("trim in slugify", &[&reading(&["slug.py"], &[]), GOOD, &review("on_course")]);
    repo.script(&[&reading(&["slug.py"], &[]), &format!("{GOOD}.lower()"), &review("on_course")]);
    let task = revise(&repo.workspace, repo.subject(), "slugify('A') should return 'a'", Options::default());
    let criteria = task.unwrap().intent.success_criteria;
    let about: Vec<_> = criteria.iter().filter(|criterion| criterion.text.contains("'A'")).collect();
    assert!(matches!(about[..], [only] if only.check.is_some()), "{about:?}");
}
